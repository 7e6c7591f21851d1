"""Discovery: from paths to the models that lie there. Content decides which rows a file describes, names the rest."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from blender.core.errors import BlendError, about, some
from blender.core.findings import Finding
from blender.core.options import Options, flag
from blender.reading import extras, labels, names, pairing, placing, sheets
from blender.reading.columns import Layout, Shape
from blender.reading.found import Found, Raw
from blender.reading.loading import NO_LABELS, load_sheets
from blender.reading.rows import RowSet, as_test
from blender.reading.sheets import Sheet
from blender.reading.survey import Survey, is_meant, role_of, survey
from blender.reading.tables import Table
from blender.reading.template import find_template


def read_folder(
    paths: Sequence[str],
    options: Options,
    numbers: bool,
    lists: bool,
    shape: Shape | None = None,
    recorded: Sequence[str] = (),
) -> Found:
    """`numbers` and `lists` are what the metric or the method already says about the predictions.

    A recipe knows their `shape` and has `recorded` their files; then no labels are looked for.
    """
    seen = survey(paths, options, recorded)
    try:
        _discover(seen, numbers, lists, shape)
    except BlendError:
        seen.found.stop_on_problems()  # an unreadable file is the likelier cause
        raise
    found = seen.found
    if not (found.oof or found.test):
        found.stop_on_problems()
        raise BlendError(
            f"No predictions were found in {some(paths)}. Give the folder that holds the OOF and test files, "
            f"or mark them with --oof and --test.{found.skipped_lines()}"
        )
    return found


def _discover(seen: Survey, numbers: bool, lists: bool, shape: Shape | None) -> None:
    found, truth = seen.found, None
    template, lists = find_template(seen, lists)
    if shape:
        found.shape = shape
        seen.tables = [table for table in seen.tables if role_of(table) != "oof"]
    else:
        outputs = template.outputs(seen.tables, lists) if template else ()
        found.own_header = bool(outputs and template and template.table.header)
        truth = labels.find_labels(seen, outputs, bool(template and template.is_sample), numbers, lists)

    loaded = load_sheets(seen, labelled=truth is not None)
    truth = truth and _labels_that_fit(seen, truth, loaded)
    train = RowSet.of(truth) if truth else None
    test = placing.test_rows(seen, template, loaded, train)
    roles = {sheet: placing.role(seen, sheet, train, test) for sheet in loaded}
    oofs, tests = ([sheet for sheet in loaded if roles[sheet] == side] for side in ("oof", "test"))

    if truth and oofs:
        oofs = placing.place_oofs(seen, oofs, truth)
        _read_extras(seen, truth, oofs)
        found.inputs.append(str(truth))
    else:
        found.labels = Raw(truth.truth, str(truth)) if truth else None  # they still tell the classes and the scale
        for sheet in oofs:
            seen.skip(sheet.table, NO_LABELS)
        oofs = []
    tests = placing.place_tests(seen, tests, test) if test else []
    _pair(seen, oofs, tests)
    _read_features(seen, truth if oofs else None, test)


def _labels_that_fit(seen: Survey, truth: Sheet, loaded: list[Sheet]) -> Sheet:
    """The OOF files' own labels serve if they are all there is, or if no OOF fits the labels file."""
    oofs = [sheet for sheet in loaded if role_of(sheet.table) != "test" and is_meant(sheet.table)]
    carrying = [sheet for sheet in oofs if len(sheet.truth) >= len(truth.truth)]
    if truth.table in seen.tables:
        return replace(labels.united([truth, *carrying], seen.pool), extras=truth.extras)
    if not carrying or seen.options.train or any(placing.fits(sheet, truth) for sheet in oofs):
        return truth
    seen.found.notes.append(f"Labels: no OOF fits the rows of {truth}, so the OOF files' own are used")
    own = labels.united(carrying, seen.pool)
    return replace(own, truth=own.truth[: len(truth.truth)])


def _read_extras(seen: Survey, truth: Sheet, oofs: list[Sheet]) -> None:
    found = seen.found
    found.file_folds = {str(sheet): sheet.extras["file_folds"] for sheet in oofs if "file_folds" in sheet.extras}
    for option, name in extras.column_options(seen.options).items():
        sheet = next((sheet for sheet in [truth.taken(found.order), *oofs] if option in sheet.extras), None)
        if sheet is None:
            raise truth.table.lacks(flag(option), name)
        found.extras[option] = Raw([sheet.extras[option]], f"{sheet}, column {name}")
    found.extras |= extras.given_extras(seen.options, RowSet.of(truth), found.order)


def _pair(seen: Survey, oofs: list[Sheet], tests: list[Sheet]) -> None:
    found, both = seen.found, oofs + tests
    for sheet in both:
        if errors := [name for name in sheet.dropped if names.has(name, names.ERROR_WORDS)]:
            message = f"{sheet}: columns that may give the target away are not taken for models: {some(errors)}."
            found.findings.append(Finding("leak", None, message))
        if others := [name for name in sheet.dropped if name not in errors]:
            found.notes.append(f"Not predictions, in {sheet}: {some(others)}")
    if seen.options.models:
        pairing.as_listed(seen.options.models, oofs, tests, found)
    elif both:
        base = os.path.commonpath([sheet.table.file.path.parent.resolve() for sheet in both])
        pairing.pair(
            pairing.pieces_of(oofs, base, True, found.notes), pairing.pieces_of(tests, base, False, found.notes), found
        )
    # A lone file that nothing marks as a prediction must at least have the submission's column.
    expected = set(map(names.same, found.shape.targets + (found.form.value_columns if found.form else ())))
    tables = (sheet.table for sheet in both if sheet.table.header and not is_meant(sheet.table))
    unsure = {str(table) for table in tables if expected.isdisjoint(map(names.same, table.names))}
    for side, other in ((found.oof, found.test), (found.test, found.oof)):
        for name in [name for name, raw in side.items() if name not in other and raw.files[0] in unsure]:
            found.skipped[side.pop(name).files[0]] = "nothing marks it as a prediction; --oof or --test would"
    found.inputs += [file for side in (found.oof, found.test) for raw in side.values() for file in raw.files]


def _read_features(seen: Survey, truth: Sheet | None, test: RowSet | None) -> None:
    wanted, found = extras.feature_names(seen.options), seen.found

    def load(table: Table) -> Sheet:
        columns = dict(zip(wanted, table.find_all(wanted), strict=True))
        return sheets.load(table, seen.ids_of(table), Layout([]), columns, seen.pool)

    if not wanted:
        if truth and seen.options.features is not None:
            found.train_features = extras.given_features(seen.options, 0, RowSet.of(truth), found.order)
        if test and seen.options.features is not None:
            found.test_features = extras.given_features(seen.options, 1, test, None)
        return
    if truth:
        for name in wanted:
            if truth.table.find(name) is None:
                raise truth.table.lacks("--features", name)
            if names.same(name) in map(names.same, found.shape.targets):
                raise BlendError(f"--features: {name} is the target, which would leak it. Leave it out.")
        with about(truth):
            found.train_features = load(truth.table).taken(found.order).extras
    if test:
        table = next((t for t in seen.tables if role_of(t) == "test" and not is_meant(t) and t.find_all(wanted)), None)
        if table is None:
            raise BlendError(f"--features: no test.csv with the columns {some(wanted)} was found. Add it as a PATH.")
        with about(table):
            found.test_features = as_test(load(table), test).extras
        found.inputs.append(str(table))
        found.skipped.pop(str(table), None)
