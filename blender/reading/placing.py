"""Which rows each loaded file describes, and putting its predictions in those rows' order."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from blender.core.arrays import Array
from blender.core.errors import BlendError, count, some
from blender.core.threads import each
from blender.reading import cells, ids, labels, names, sheets
from blender.reading.columns import Layout
from blender.reading.found import Raw
from blender.reading.names import Role
from blender.reading.rows import RowSet, as_oof, as_test
from blender.reading.sheets import Sheet
from blender.reading.survey import Survey, is_meant, role_of
from blender.reading.template import Template

R = TypeVar("R")
NEARLY = 0.5  # a file with this share of the rows is meant for them


def test_rows(survey: Survey, template: Template | None, loaded: list[Sheet], train: RowSet | None) -> RowSet | None:
    """The sample's rows; or, without a sample that fits, the rows that most test files have."""
    found, sample = survey.found, template if template and template.is_sample else None
    usual = _usual_test_file(loaded, train, sample is not None)
    if sample:
        rows, found.test_ids, found.sample = sample.load(survey.pool)
        found.id_values = sample.id_values()
        found.inputs.append(rows.source)
        # Code competitions have a few dummy rows, and some samples list the training rows too.
        stand_in = usual and (2 * rows.rows < usual.rows or (train and rows.rows == usual.rows + train.rows))
        if not stand_in or any(rows.is_exactly(sheet) for sheet in loaded):
            found.sample_file = str(sample.table.file.path) if sample.table.file.path.is_file() else None
            found.notes.append(f"Sample: {rows.source}, {count(rows.rows, 'row')}")
            if rows.ids is None and usual and usual.rows == rows.rows:
                rows.ids = usual.ids
            return rows
        found.notes.append(
            f"Sample: {rows.source} gives the header only; its {rows.rows:,} rows are not the test files'"
        )
    if usual is None or found.form is None:
        return None
    if usual.ids and len(usual.ids.repeated) > 0.1 * usual.rows:
        raise BlendError(
            f"{usual}: its ids repeat ({usual.ids.shown(usual.ids.repeated[0])}). Name all id columns with --id."
        )
    keyed = usual if usual.ids else next(iter(listed_ids(survey, "test", usual.rows)), None)
    found.test_ids, found.id_values = {}, {}
    if keyed is None or keyed.ids is None:
        if sample and sample.ids:
            raise BlendError(
                f"{usual} has {usual.rows:,} rows and no ids, and the sample has other rows. Check --sample."
            )
        if usual.index is not None and found.form.id_columns:
            found.test_ids = {found.form.id_columns[0]: usual.index}
        return RowSet.of(usual)
    if not sample and keyed.id_names != found.form.id_columns:
        found.form = replace(found.form, columns=keyed.id_names + found.form.value_columns, id_columns=keyed.id_names)
    columns = (
        keyed.table.load(survey.ids_of(keyed.table) or [0], []) if not found.shape.lists else []
    )  # as they were written
    if not columns or len(columns[0]) != keyed.rows:
        columns = ids.split(keyed.ids.keys, len(keyed.id_names))
    found.test_ids = dict(zip(found.form.id_columns, columns, strict=False))
    return RowSet(str(keyed), keyed.rows, keyed.ids)


def _usual_test_file(loaded: list[Sheet], train: RowSet | None, has_sample: bool) -> Sheet | None:
    def in_train(sheet: Sheet) -> bool:
        return train is not None and train.share(sheet) >= NEARLY

    tests = [s for s in loaded if role_of(s.table) == "test" or not (role_of(s.table) or in_train(s))]
    tests = [sheet for sheet in tests if is_meant(sheet.table) or role_of(sheet.table)] or tests
    sizes, sets = Counter(s.rows for s in tests), Counter(s.ids.among for s in tests if s.ids)

    def support(sheet: Sheet) -> tuple[int, int, int]:
        return sizes[sheet.rows], sets[sheet.ids.among] if sheet.ids and not len(sheet.ids.repeated) else 0, sheet.rows

    usual = max(tests, key=support, default=None)
    for rival in tests if usual and not has_sample else ():
        assert usual is not None
        alike = rival.table.names == usual.table.names and role_of(rival.table) == role_of(usual.table)
        if alike and sizes[rival.rows] == sizes[usual.rows] and abs(rival.rows - usual.rows) > 0.02 * usual.rows + 1:
            raise BlendError(
                f"{usual} and {rival} describe different rows. Say which are the test rows with --sample or --exclude."
            )
    return usual


def listed_ids(survey: Survey, side: Role, rows: int) -> list[Sheet]:
    """The ids of files such as test_ids.npy or test.csv, in whose order arrays were made. The former come first."""
    found = []
    for table in survey.tables:
        stem = table.file.stem
        sidecar = names.has(stem, names.ID_WORDS) and not names.key(stem)[1:] and len(table.names) == 1
        if (sidecar and role_of(table) in (side, None)) or (side == "test" and names.is_test_features(stem)):
            columns = [0] if sidecar else survey.ids_of(table)
            with contextlib.suppress(BlendError):
                if columns and (sheet := sheets.load(table, columns, Layout([]), {}, survey.pool)).rows == rows:
                    found.append(replace(sheet, id_names=sheet.id_names if table.header else ("id",)))
    return sorted(found, key=lambda sheet: len(sheet.table.names) > 1)


def _lend_ids(survey: Survey, loaded: list[Sheet], side: Role, rows: RowSet) -> None:
    """Arrays follow a list of these very ids that lies beside them, or else any such list."""
    bare = [sheet for sheet in loaded if sheet.ids is None and sheet.index is None and sheet.rows == rows.rows]
    lists = [own for own in listed_ids(survey, side, rows.rows) if rows.is_exactly(own)] if bare and rows.ids else []
    for sheet in bare if lists else ():
        lender = min(lists, key=lambda own: own.table.file.path.parent != sheet.table.file.path.parent)
        if lender.ids and rows.ids and rows.positions(lender.ids.places_in(rows.ids)) is not None:
            sheet.ids = lender.ids
            survey.found.notes.append(f"Ids for {sheet} are taken from {lender}")


def role(survey: Survey, sheet: Sheet, train: RowSet | None, test: RowSet | None) -> Role | None:
    """Ids and row counts decide. Names settle a tie, and make a nearly right file a fault instead of a stranger."""
    table, named, meant = sheet.table, role_of(sheet.table), is_meant(sheet.table)
    if table.file.role:
        return table.file.role
    in_train, in_test = (rows.share(sheet) if rows else 0.0 for rows in (train, test))
    is_train, is_test = (rows is not None and rows.is_exactly(sheet) for rows in (train, test))
    if is_train and is_test:
        if named or sheet.truth or names.says_prediction(table.file.stem):
            return named or ("oof" if sheet.truth else "test")
        survey.refuse(table, "it fits the training rows and the test rows alike. Mark it with --oof or --test.")
        return None
    if is_test and not (named == "oof" and in_train == 1):
        return "test"
    if is_train and not (named == "test" and in_test >= NEARLY):
        return "oof"
    if min(in_train, in_test) >= NEARLY:
        return named or "oof"
    if in_train >= NEARLY or (train and in_train * sheet.rows >= NEARLY * train.rows and named != "test"):
        return "oof"
    if test and named != "oof":
        as_many = abs(sheet.rows - test.rows) <= max(1, 0.02 * test.rows)
        if in_test * sheet.rows >= NEARLY * test.rows or (meant and (as_many or (in_test >= NEARLY and sheet.ids))):
            return "test"
    if named == "oof" and meant:
        return "oof"
    survey.skip(table, f"its {count(sheet.rows, 'row')} are neither the training nor the test rows")
    return None


def fits(sheet: Sheet, truth: Sheet) -> bool:
    """Its rows can be found among the labels', and its own copy of the labels does not say otherwise."""
    train = RowSet.of(truth)
    if (places := train.places(sheet)) is None or places.max() < 0:
        return False
    return bool(sheet.ids and train.ids) or not (
        sheet.truth and labels.contradicts(sheet.truth[0], cells.take(truth.truth[0], places))
    )


def place_oofs(survey: Survey, oofs: list[Sheet], truth: Sheet) -> list[Sheet]:
    """Training rows are held in id order, so that the order of a file's rows cannot change a fit."""
    found, train = survey.found, RowSet.of(truth)
    keyed = [sheet.ids for sheet in oofs if sheet.ids and sheet.rows == train.rows and train.ids is None]
    if not all((own.places_in(keyed[0]) == np.arange(train.rows)).all() for own in keyed[1:]):
        raise BlendError(f"{truth} has no ids, and the OOF files differ in row order. Give --train a file with ids.")
    found.order = _id_order(train)
    _lend_ids(survey, oofs, "oof", train)

    def place(sheet: Sheet) -> Sheet | str | None:
        if not fits(sheet, truth):
            return None
        try:
            return sheet.fault or as_oof(sheet, train.places(sheet), train, found.order)  # type: ignore[arg-type]
        except BlendError as error:
            return str(error)

    results = dict(zip(oofs, _in_turn(place, oofs), strict=True))
    placed = {sheet: result for sheet, result in results.items() if isinstance(result, Sheet)}
    for sheet, result in results.items():
        if result is None:
            _misfit(survey, sheet, truth, alone=not placed)
        elif isinstance(result, str):
            survey.refuse(sheet.table, result)
        elif extra := round(sheet.rows * (1 - train.share(sheet))):
            found.notes.append(f"Dropped {count(extra, 'row')} of {sheet} whose ids are not in {truth}")
    place_of_labels = f"{truth}, column {some(found.shape.targets)}"
    found.labels = Raw(truth.taken(found.order).truth, place_of_labels, (str(truth),))
    if train.ids:
        keys = cells.take(train.ids.keys, found.order)
        found.train_ids = dict(zip(truth.id_names, ids.split(keys, len(truth.id_names)), strict=True))
    found.notes.append(f"Labels: {place_of_labels}, {count(train.rows, 'row')}")
    if loose := [sheet for sheet in placed if not (sheet.ids and train.ids)]:
        found.by_position = True
        found.notes.append(f"Aligned with the labels by position, for want of ids: {some(loose, 1)}")
    return list(placed.values())


def _misfit(survey: Survey, sheet: Sheet, truth: Sheet, alone: bool) -> None:
    """Beside sound OOFs, one of other rows is skipped; one with the right number of rows is a fault."""
    remedy = "Give the labels of its rows with --train and --target, or check --id."
    if sheet.ids and truth.ids:
        cause = f"its ids ({sheet.ids.shown(0)}, ...) are not those of {truth} ({truth.ids.shown(0)}, ...)"
    elif sheet.rows == truth.rows:
        cause, remedy = (
            f"it has no ids, and its own labels are not in the order of {truth}",
            "Save it with an id column.",
        )
    else:
        cause = f"it has {count(sheet.rows, 'row')} and no ids, but {truth} has {truth.rows:,}"
    if alone or sheet.rows == truth.rows:
        survey.refuse(sheet.table, f"{cause}. {remedy}")
    else:
        survey.skip(sheet.table, cause)


def _id_order(train: RowSet) -> Array | None:
    order = None if train.ids is None else cells.in_order(train.ids.keys)
    return None if order is None or (order[1:] > order[:-1]).all() else order


def place_tests(survey: Survey, tests: list[Sheet], test: RowSet) -> list[Sheet]:
    def place(sheet: Sheet) -> Sheet | str:
        try:
            return sheet.fault or as_test(sheet, test)
        except BlendError as error:
            return str(error)

    _lend_ids(survey, tests, "test", test)
    results = _in_turn(place, tests)
    for sheet, result in zip(tests, results, strict=True):
        if isinstance(result, str):
            survey.refuse(sheet.table, result)
    if test.ids and (loose := [sheet for sheet in tests if sheet.ids is None and sheet.index is None]):
        survey.found.notes.append(f"Aligned with the test rows by position, for want of ids: {some(loose, 1)}")
    return [result for result in results if isinstance(result, Sheet)]


def _in_turn(place: Callable[[Sheet], R], loaded: list[Sheet]) -> list[R]:
    """Each sheet's predictions in its own order are freed as soon as they have been placed."""

    def one(sheet: Sheet) -> R:
        result = place(sheet)
        if result is not sheet:
            sheet.models = {}
        return result

    return each(one, loaded, cells=10 * max((sheet.rows for sheet in loaded), default=0))
