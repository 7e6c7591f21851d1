"""Discovery: from paths to the models that lie there. Content decides which rows a file describes, names the rest."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blender.errors import BlendError, count, some
from blender.library import Finding, Form
from blender.options import Options, flag
from blender.reading import anchors, cells, columns, names, pairing, pieces
from blender.reading.anchors import Template
from blender.reading.columns import Layout, Shape
from blender.reading.extras import column_options, feature_names, given_extras, given_features
from blender.reading.found import Found, Raw
from blender.reading.ids import JOINER, IdPool, id_columns
from blender.reading.limits import check_files
from blender.reading.memory import frame_table
from blender.reading.names import Role
from blender.reading.pieces import NEARLY, RowSet, Sheet
from blender.reading.survey import is_meant, looks_like_models, role_of, survey
from blender.reading.tables import Table, about, open_table
from blender.runtime import each


def read_folder(
    paths: Sequence[str],
    options: Options,
    numbers: bool,
    lists: bool,
    shape: Shape | None = None,
    recorded: Sequence[str] = (),
) -> Found:
    """`numbers` and `lists` are what the metric or the method already says about the predictions.

    A recipe knows their `shape`; then no labels are looked for. If its `recorded` files are all there, no others are read.
    """
    found = Found()
    Discovery(survey(paths, options, found, recorded), options, found, lists).read(numbers, shape)
    if not (found.oof or found.test):
        found.stop_on_problems()
        skipped = "".join(f"\n  {file}: {why}" for file, why in list(found.skipped.items())[:10])
        raise BlendError(
            f"No predictions were found in {some(paths)}. Give the folder that holds the OOF and test files, "
            f"or mark them with --oof and --test.{skipped and ' Skipped:'}{skipped}"
        )
    return found


@dataclass
class Discovery:
    tables: list[Table]  # those that may still be predictions
    options: Options
    found: Found
    lists: bool
    pool: IdPool = field(default_factory=IdPool)
    sample: Template | None = None
    template: Template | None = None
    labels: Sheet | None = None
    test_features: list[Table] = field(default_factory=list)

    def read(self, numbers: bool, shape: Shape | None) -> None:
        self.find_template()
        if shape:
            self.found.shape = shape
            self.set_aside([table for table in self.tables if role_of(table) == "oof"])
        else:
            self.find_labels(numbers)
        sheets = self.load()
        if self.labels and self.labels.table in self.tables:
            own = [sheet for sheet in sheets if sheet.truth and role_of(sheet.table) != "test"]
            self.labels = replace(anchors.united([self.labels, *own], self.pool), extras=self.labels.extras)
        train = RowSet(str(self.labels), self.labels.rows, self.labels.ids) if self.labels else None
        test = self.test_rows(sheets, train)
        roles = {sheet: self.role(sheet, train, test) for sheet in sheets}
        oofs = self.place_oofs([sheet for sheet in sheets if roles[sheet] == "oof"], train)
        tests = self.place_tests([sheet for sheet in sheets if roles[sheet] == "test"], test)
        self.pair(oofs, tests)
        self.read_features(test)

    def skip(self, table: Table, why: str) -> None:
        self.found.skipped[str(table)] = why

    def refuse(self, table: Table, message: str) -> None:
        self.found.refuse(str(table), message, (str(table),))

    def set_aside(self, tables: Sequence[Table]) -> None:
        files = {table.file.path.resolve() for table in tables if not table.part}
        self.tables = [table for table in self.tables if table.file.path.resolve() not in files]

    def ids_of(self, table: Table) -> list[int]:
        known = self.options.id or (self.template.titles(self.template.ids) if self.template else ())
        known = known if self.options.id or not self.template or self.template.table.header or not table.header else ()
        return id_columns(table, known, [*self.options.target, *self.found.shape.targets])

    def find_template(self) -> None:
        options, given = self.options, self.options.sample
        if given is None:
            table, alike = anchors.choose_sample(self.tables)
        else:
            table = open_table(os.fspath(given), "--sample") if isinstance(given, str | Path) else frame_table(given)
            alike = [table, *(t for t in self.tables if names.sample_rank(t.file.stem) == 0 and not t.file.role)]
        self.set_aside(alike)
        if table:
            for name in options.id if table.header else ():
                if table.find(name) is None and not any(other.find(name) is not None for other in self.tables):
                    raise anchors.missing_column("--id", name, table)
            self.sample = self.template = Template.of(table, options.id, options.target)
        else:
            for name in options.id:
                if self.tables and all(table.find(name) is None for table in self.tables):
                    raise anchors.missing_column("--id", name, self.tables[0])
            models = [t for t in self.tables if role_of(t) != "oof" and names.labels_rank(t.file.stem) is None]
            models = [t for t in models if is_meant(t)] or [t for t in models if t.file.stem.casefold() != "test"]
            models = [t for t in models if role_of(t) == "test"] or models
            if models:
                table = anchors.commonest(models)
                long = pieces.long_columns(table)
                if long and (
                    self.lists
                    or names.has(table.names[long[1]], names.ITEM_WORDS)
                    and names.has(table.names[long[2]], {"score", "rank"})
                ):
                    self.template, self.lists = Template(table, [long[0]], list(long[1:])), True
                    self.found.form = replace(self.template.form, long=True)
                else:
                    try:
                        self.template = Template.of(table, options.id, options.target)
                    except BlendError:
                        return  # reported with the other bad files
        if self.template:
            self.found.form = self.found.form or self.template.form
            self.lists = self.lists or (self.options.metric is None and self.holds_lists())

    def holds_lists(self) -> bool:
        models = [table for table in self.tables if is_meant(table)][:3]
        others = (
            Template(t, ids, [c for c in range(len(t.names)) if c not in ids])
            for t in models
            for ids in [self.ids_of(t)]
        )
        return any(template.holds_lists() for template in [self.template, *others] if template)

    def find_labels(self, numbers: bool) -> None:
        """Sets `labels`, and the shape that models must have."""
        template, options = self.template, self.options
        headers = (
            template.titles(template.values) if template and not (self.found.form and self.found.form.long) else ()
        )
        if template and not self.sample:  # a test file's columns may be models or folds, not outputs
            twins = sum(
                sorted(map(names.same, t.names)) == sorted(map(names.same, template.table.names))
                for t in self.tables
                if role_of(t) != "oof"
            )
            head = np.stack([template.table.head_numbers(column) for column in template.values]) if headers else None
            folds = all(names.without_fold(name) is not None for name in headers)
            if len(headers) > 1 and (
                folds or (twins < 2 and head is not None and not columns.sums_to_one(head) and not self.lists)
            ):
                headers = ()
        self.found.own_header = bool(headers and template and template.table.header)
        hints = [headers] if headers and template and template.table.header else []
        choice = self.labels_file(hints) or self.labels_within(hints) or self.labels_unnamed(hints)
        if options.target and not choice and any(role_of(table) == "oof" for table in self.tables):
            table = next((t for t in self.tables if names.labels_rank(t.file.stem) is not None), self.tables[0])
            raise anchors.missing_column("--target", options.target[0], table)
        if choice is None:
            shape = anchors.shape_of((), [], tuple(options.target) or headers, numbers, self.lists)
            if not numbers and not (self.sample and len(headers) > 1):
                tables = [table for table in self.tables if role_of(table) != "oof" and len(table.names) > 1][:20]
                if classes := next((c for t in tables if (c := columns.class_columns(t, self.ids_of(t)))), ()):
                    shape = Shape(shape.targets * (len(shape.targets) == 1), classes, True, self.lists)
            self.found.shape = shape
            return
        table, ids, targets = choice
        extras = {
            option: column
            for option, name in column_options(options).items()
            if (column := table.find(name)) is not None
        }
        self.labels = anchors.load_labels(table, ids, targets, extras, self.pool, self.lists)
        titles = tuple(table.names[column] for column in targets)
        if not table.header or names.is_truth(titles[0]):
            titles = headers if len(headers) == len(titles) and hints else tuple(map(names.without_truth, titles))
        shape = anchors.shape_of(titles, self.labels.truth, headers if self.sample else (), numbers, self.lists)
        features = [name for c, name in enumerate(table.names) if c not in targets and table not in self.tables]
        features = [name for name in features if not names.is_fold(name) and not names.is_prediction(name)]
        self.found.shape = replace(
            shape, features=frozenset(map(names.same, [*features, *column_options(options).values()]))
        )

    def labels_file(self, hints: list[tuple[str, ...]]) -> tuple[Table, list[int], list[int]] | None:
        options = self.options
        if options.train:
            ranked = [(0, open_table(options.train, "--train"))]
        else:
            partnered = {names.key(table.file.stem) for table in self.tables if role_of(table) == "test"}
            ranked = [
                (rank, table)
                for table in self.tables
                if (rank := names.labels_rank(table.file.stem)) is not None and not table.file.role
                if not (rank and is_meant(table))
                and not (rank and names.key(table.file.stem) in partnered and len(table.names) < 4)
            ]
        tests = [table for table in self.tables if table.file.stem.casefold() == "test" and table.header]
        choices = []
        for rank, table in ranked:
            own = [name for name in table.names if tests and tests[0].find(name) is None and not names.is_fold(name)]
            more = [tuple(own)] if len(own) == 1 else []
            ids = id_columns(
                table,
                options.id or (self.template.titles(self.template.ids) if self.template else ()),
                [*options.target, *(n for h in hints for n in h)],
            )
            if targets := anchors.target_columns(table, ids, options.target, hints + more):
                choices.append((rank, len(table.file.path.parts), table, ids, targets))
        if options.train and not choices and options.target:
            raise anchors.missing_column("--target", some(options.target), ranked[0][1])
        plain = [table for rank, table in ranked if rank == 0]
        if (
            not choices
            and plain
            and (
                options.train
                or (not self.labels_within(hints) and any(role_of(t) == "oof" and is_meant(t) for t in self.tables))
            )
        ):
            raise BlendError(
                f"{plain[0]}: which column is the target? Name it with --target; it has {some(plain[0].names, 8)}."
            )
        self.set_aside(plain + [choice[2] for choice in choices if choice[0] == 0 or len(choice[2].names) > 2])
        if not choices:
            return None
        choices.sort(key=lambda choice: choice[:2])
        best = self.likeliest_labels([choice[2:] for choice in choices[:6]])
        self.set_aside([best[0]])
        return best

    def likeliest_labels(self, choices: list[tuple[Table, list[int], list[int]]]) -> tuple[Table, list[int], list[int]]:
        """Of several label files, the first; unless OOFs without ids follow the rows of another."""
        oof = next((t for t in self.tables if role_of(t) == "oof" and is_meant(t) and not self.ids_of(t)), None)
        if oof is None or len(choices) == 1:
            return choices[0]

        def agreement(choice: tuple[Table, list[int], list[int]]) -> float:
            try:
                truth, guess = choice[0].load([], choice[2][:1])[0], oof.load([], [len(oof.names) - 1])[0]
            except BlendError:
                return -1
            if len(truth) != len(guess):
                return -1
            codes = [cells.encode([column])[1][0] for column in (truth, guess)]
            return float(abs(columns.correlation(*codes)) > 4 / len(truth) ** 0.5)

        return max(choices, key=agreement)

    def labels_within(self, hints: list[tuple[str, ...]]) -> tuple[Table, list[int], list[int]] | None:
        tables = [table for table in self.tables if role_of(table) != "test" and is_meant(table)]
        targets = self.options.target or [name for hint in hints for name in hint]
        ids = {
            table: id_columns(
                table, self.options.id or (self.template.titles(self.template.ids) if self.template else ()), targets
            )
            for table in tables
        }
        within = anchors.embedded_targets(tables, ids, targets)
        return next(
            ((table, ids[table], truth) for table, truth in sorted(within.items(), key=lambda item: not ids[item[0]])),
            None,
        )

    def labels_unnamed(self, hints: list[tuple[str, ...]]) -> tuple[Table, list[int], list[int]] | None:
        """A file such as sales.csv: it has the target's column, and nothing says that it is a prediction."""
        targets = self.options.target or [name for hint in hints for name in hint]
        if not targets or not any(role_of(table) == "oof" for table in self.tables):
            return None
        ours = set(self.template.table.head[self.template.ids[0]]) if self.template and self.template.ids else set()
        tables = [t for t in self.tables if not (is_meant(t) or role_of(t)) and None not in map(t.find, targets)]
        tables = [t for t in tables if not any(ours.intersection(t.head[column]) for column in self.ids_of(t))]
        if len(tables) != 1:
            return None
        self.set_aside(tables)
        return tables[0], self.ids_of(tables[0]), anchors.target_columns(tables[0], [], targets, [])

    def load(self) -> list[Sheet]:
        shape, wanted = self.found.shape, column_options(self.options)
        plans: list[tuple[Table, list[int], Layout | tuple[int, int, int]]] = []
        for table in self.tables:
            try:
                long = pieces.long_columns(table) if shape.lists else None
                ids = self.ids_of(table)
                if role_of(table) == "test" and not is_meant(table):
                    self.test_features.append(table)
                if role_of(table) == "oof" and not self.labels and names.has(table.file.stem, names.OOF_WORDS):
                    self.skip(table, "an OOF, but no labels were found; name them with --train")
                elif long and (is_meant(table) or self.found.form and self.found.form.long or len(table.names) == 3):
                    plans.append((table, [], long))
                elif why := looks_like_models(table, ids, shape):
                    self.skip(table, why)
                elif (layout := columns.layout(table, ids, shape)).groups:
                    plans.append((table, ids, layout))
                else:
                    self.skip(table, "it has no column of predictions")
            except BlendError as error:
                plans.append((table, self.ids_of(table), error))  # type: ignore[arg-type]
        check_files([(t, sum(len(p) for g in l.groups for p in g.parts)) for t, _, l in plans if isinstance(l, Layout)])

        def one(plan: tuple[Table, list[int], Layout | tuple[int, int, int]]) -> Sheet | BlendError:
            table, ids, layout = plan
            try:
                if isinstance(layout, BlendError):
                    sheet = pieces.load(table, ids, Layout([], [len(table.names) - 1]), {}, self.pool)
                    sheet.fault = str(layout)
                    return sheet
                if not isinstance(layout, Layout):
                    return pieces.load_long(table, *layout, self.pool)
                extras = {option: column for option, name in wanted.items() if (column := table.find(name)) is not None}
                extras |= {} if layout.fold is None else {"file_folds": layout.fold}
                return pieces.load(table, ids, layout, extras, self.pool)
            except BlendError as error:
                return error

        sheets = []
        for (table, _, layout), sheet in zip(plans, each(one, plans, "Reading"), strict=True):
            if isinstance(sheet, BlendError):
                like_sample = self.template and list(map(names.same, table.names)) == list(
                    map(names.same, self.template.table.names)
                )
                (self.refuse if is_meant(table) or like_sample else self.skip)(table, str(sheet))
            else:
                sheets.append(sheet)
                sheet.dropped = layout.dropped if isinstance(layout, Layout) else []
        return sheets

    def test_rows(self, sheets: list[Sheet], train: RowSet | None) -> RowSet | None:
        """The sample's rows; or, without a sample that fits, the rows that most test files have."""
        found = self.found
        tests = [
            s
            for s in sheets
            if role_of(s.table) == "test" or not (role_of(s.table) or (train and train.share(s) >= NEARLY))
        ]
        tests = [sheet for sheet in tests if is_meant(sheet.table) or role_of(sheet.table)] or tests
        votes = Counter(sheet.rows for sheet in tests)
        sets = Counter(sheet.ids.among for sheet in tests if sheet.ids)
        usual = max(
            tests,
            key=lambda s: (
                votes[s.rows],
                bool(s.ids and not len(s.ids.repeated)),
                sets[s.ids.among] if s.ids else 0,
                s.rows,
            ),
            default=None,
        )
        if self.sample:
            rows, found.test_ids, found.sample = self.sample.load(self.pool)
            found.inputs.append(rows.source)
            fits = usual is None or any(rows.is_exactly(sheet) for sheet in sheets)
            dummy = usual is not None and 2 * rows.rows < usual.rows
            padded = usual is not None and train is not None and rows.rows == usual.rows + train.rows
            if fits or not (dummy or padded):
                found.notes.append(f"Sample: {rows.source}, {count(rows.rows, 'row')}")
                if rows.ids is None and usual and usual.ids and usual.rows == rows.rows:
                    rows.ids = usual.ids
                return rows
            found.notes.append(
                f"Sample: {rows.source} gives the header only, since its {rows.rows:,} rows are not the test files'"
            )
        if usual is None:
            return None
        rivals = [
            s for s in tests if votes[s.rows] == votes[usual.rows] and abs(s.rows - usual.rows) > NEARLY * usual.rows
        ]
        if (
            rivals
            and not self.sample
            and is_meant(rivals[0].table)
            and names.same(rivals[0].table.names[-1]) == names.same(usual.table.names[-1])
            and not role_of(usual.table)
        ):
            raise BlendError(
                f"{usual} and {rivals[0]} describe different rows. Say which are the test rows with --sample or --test."
            )
        rows, found.test_ids = RowSet(str(usual), usual.rows, usual.ids), {}
        keyed = usual if usual.ids else self.test_index(usual.rows)
        if keyed and keyed.ids:
            rows.ids = keyed.ids
            titles = self.sample.titles(self.sample.ids) if self.sample else keyed.id_names
            found.test_ids = dict(zip(titles, _id_text(keyed), strict=False))
            if not self.sample and found.form and keyed.id_names != found.form.id_columns:
                found.form = replace(
                    found.form,
                    columns=keyed.id_names + found.form.value_columns,
                    id_columns=keyed.id_names,
                    header=keyed.table.header,
                )
        elif self.sample and self.sample.ids:
            raise BlendError(
                f"{usual} has {usual.rows:,} rows and no ids, and the sample has other rows. Give the right --sample."
            )
        if not self.sample and usual.table.file.path.suffix in (".npy", ".npz") and found.form:
            found.form = replace(found.form, header=True)
        return rows

    def test_index(self, rows: int) -> Sheet | None:
        """Arrays without ids and without a sample take theirs from the table of test features."""
        for table in self.test_features:
            if (ids := self.ids_of(table)) and (
                sheet := pieces.load(table, ids, Layout([]), {}, self.pool)
            ).rows == rows:
                return sheet
        return None

    def role(self, sheet: Sheet, train: RowSet | None, test: RowSet | None) -> Role | None:
        table, named = sheet.table, role_of(sheet.table)
        if table.file.role:
            return table.file.role
        in_train, in_test = (rows.share(sheet) if rows else 0.0 for rows in (train, test))
        is_train, is_test = (
            rows is not None and sheet.rows == rows.rows and share == 1
            for rows, share in ((train, in_train), (test, in_test))
        )
        if is_train and is_test:
            if named or sheet.truth or names.says_prediction(table.file.stem):
                return named or ("oof" if sheet.truth else "test")
            self.refuse(
                table,
                "the training and test rows have the same ids or count, so it could be either. Mark it with --oof or --test.",
            )
            return None
        if is_test and not (named == "oof" and in_train == 1):
            return "test"
        if is_train and not (named == "test" and in_test >= NEARLY):
            return "oof"
        if min(in_train, in_test) >= NEARLY:
            return named or "oof"
        if in_train >= NEARLY or (train and in_train * sheet.rows >= NEARLY * train.rows and named != "test"):
            return "oof"
        if test and in_test * sheet.rows >= NEARLY * test.rows and (named != "oof" or sheet.ids is None):
            return "test"
        if is_meant(table) and named != "oof" and test and abs(sheet.rows - test.rows) <= max(1, 0.02 * test.rows):
            return "test"  # nearly right, so it stops the run
        if is_meant(table) and named == "test" and in_test >= NEARLY and sheet.ids:
            return "test"
        if named == "oof" and is_meant(table):
            return "oof"
        self.skip(table, f"its {count(sheet.rows, 'row')} are neither the training nor the test rows")
        return None

    def place_oofs(self, sheets: list[Sheet], train: RowSet | None) -> list[Sheet]:
        found, labels = self.found, self.labels
        if labels and not sheets:  # they still tell the classes and the scale
            found.labels = Raw(labels.truth, str(labels))
        if labels is None or train is None or not sheets:
            for sheet in sheets:
                self.skip(sheet.table, "an OOF, but no labels were found; name them with --train")
            return []
        keyed = [sheet for sheet in sheets if sheet.ids and sheet.rows == train.rows]
        if train.ids is None and keyed:  # labels without ids: only files that agree on an order can be in theirs
            ours = keyed[0].ids
            if ours and not all(s.ids and (s.ids.places_in(ours) == np.arange(s.rows)).all() for s in keyed):
                raise BlendError(
                    f"{labels} has no ids, and the OOF files ({some(keyed, 2)}) differ in row order. Give --train a file with ids."
                )
        found.order = _id_order(train)
        ordered = labels.taken(found.order)
        place = f"{labels}, column {some(found.shape.targets)}"
        found.labels = Raw(ordered.truth, place, (str(labels),))
        if train.ids:
            found.train_ids = dict(
                zip(
                    labels.id_names,
                    _split_keys(cells.take(train.ids.keys, found.order), len(labels.id_names)),
                    strict=True,
                )
            )
        placed, strays = [], []

        def one(sheet: Sheet) -> Sheet | str | None:
            places = train.places(sheet)
            if places is None or places.max() < 0:
                return None
            try:
                return pieces.as_oof(sheet, places, train, found.order)
            except BlendError as error:
                return str(error)

        for sheet, result in zip(sheets, each(one, sheets), strict=True):
            if result is None:
                strays.append(sheet)
            elif sheet.fault or isinstance(result, str):
                self.refuse(sheet.table, sheet.fault or str(result))
            elif (
                not (sheet.ids and train.ids)
                and result.truth
                and anchors.contradicts(result.truth[0], ordered.truth[0])
            ):
                self.refuse(
                    sheet.table,
                    f"it has no ids, and its own labels are not in the order of {labels}. Save it with an id column.",
                )
            else:
                placed.append(result)
                if extra := round(sheet.rows * (1 - train.share(sheet))):
                    found.notes.append(f"Dropped {count(extra, 'row')} of {sheet} whose ids are not in {labels}")
            sheet.models = {} if result is not sheet else sheet.models  # frees the copy in the file's own order
        for sheet in strays:
            cause = (
                f"none of its ids is in {labels}"
                if sheet.ids and train.ids
                else f"it has {count(sheet.rows, 'row')} and no ids, but {labels} has {train.rows:,}"
            )
            if placed:
                self.skip(sheet.table, cause)
            else:
                self.refuse(
                    sheet.table, f"{cause}. Give the labels of its rows with --train and --target, or check --id."
                )
        if placed:
            found.notes.append(f"Labels: {place}, {count(train.rows, 'row')}")
            found.inputs.append(str(labels))
            if loose := [sheet for sheet in sheets if not (sheet.ids and train.ids) and sheet not in strays]:
                found.notes.append(f"Aligned by position, for want of ids: {some(loose, 2)}")
            self.read_extras([ordered, *placed], train)
        return placed

    def read_extras(self, sheets: list[Sheet], train: RowSet) -> None:
        found = self.found
        found.file_folds = {str(sheet): sheet.extras["file_folds"] for sheet in sheets if "file_folds" in sheet.extras}
        for option, name in column_options(self.options).items():
            sheet = next((sheet for sheet in sheets if option in sheet.extras), None)
            if sheet is None:
                raise anchors.missing_column(flag(option), name, sheets[0].table)
            found.extras[option] = Raw([sheet.extras[option]], f"{sheet}, column {name}")
        found.extras |= given_extras(self.options, train.rows, found.order)

    def place_tests(self, sheets: list[Sheet], test: RowSet | None) -> list[Sheet]:
        def one(sheet: Sheet) -> Sheet | str:
            assert test is not None
            try:
                return sheet.fault or pieces.as_test(sheet, test)
            except BlendError as error:
                return str(error)

        placed = []
        for sheet, result in zip(sheets, each(one, sheets), strict=True):
            if isinstance(result, str):
                self.refuse(sheet.table, result)
            else:
                placed.append(result)
        if test and test.ids and (loose := [sheet for sheet in sheets if sheet.ids is None and sheet.index is None]):
            self.found.notes.append(f"In the order of {test.source}, for want of ids: {some(loose, 2)}")
        return placed

    def pair(self, oofs: list[Sheet], tests: list[Sheet]) -> None:
        found, sheets = self.found, [*oofs, *tests]
        if not sheets:
            return
        for sheet in sheets:
            if errors := [name for name in sheet.dropped if names.has(name, names.ERROR_WORDS)]:
                found.findings.append(
                    Finding(
                        "leak",
                        None,
                        f"{sheet}: not taken for models, since they may give the target away: {some(errors)}.",
                    )
                )
            if others := [name for name in sheet.dropped if name not in errors]:
                found.notes.append(f"Not predictions, in {sheet}: {some(others)}")
        base = os.path.commonpath([sheet.table.file.path.parent.resolve() for sheet in sheets])
        if self.options.models:
            pairing.as_listed(self.options.models, oofs, tests, found)
        else:
            pairing.pair(
                pairing.pieces_of(oofs, base, True, found.notes),
                pairing.pieces_of(tests, base, False, found.notes),
                found,
            )
        # A lone file that nothing marks as a prediction must at least have the submission's column.
        expected = set(map(names.same, found.shape.targets + (found.form.value_columns if found.form else ())))
        unsure = {
            str(s)
            for s in sheets
            if s.table.header and not is_meant(s.table) and not expected & set(map(names.same, s.table.names))
        }
        for side, other in ((found.oof, found.test), (found.test, found.oof)):
            for name in [name for name, raw in side.items() if name not in other and raw.files[0] in unsure]:
                found.skipped[side.pop(name).files[0]] = "nothing marks it as a prediction; --oof or --test would"
        found.inputs += [file for side in (found.oof, found.test) for raw in side.values() for file in raw.files]

    def read_features(self, test: RowSet | None) -> None:
        wanted, found = feature_names(self.options), self.found
        if not wanted:
            if self.labels and self.options.features is not None:
                given_features(self.options, found, self.labels.rows)
            return
        if self.labels:
            table = self.labels.table
            for name in wanted:
                if table.find(name) is None or name in found.shape.targets:
                    raise anchors.missing_column("--features", name, table)
            with about(table):
                found.train_features = self.features_of(table, wanted).taken(found.order).extras
        if test:
            table = next((t for t in self.test_features if None not in map(t.find, wanted)), None)
            if table is None:
                raise BlendError(
                    f"--features: no test.csv with the columns {some(wanted)} was found. Add its path to the command."
                )
            with about(table):
                found.test_features = pieces.as_test(self.features_of(table, wanted), test).extras
            found.inputs.append(str(table))
            found.skipped.pop(str(table), None)

    def features_of(self, table: Table, wanted: list[str]) -> Sheet:
        extras = {name: column for name in wanted if (column := table.find(name)) is not None}
        return pieces.load(table, self.ids_of(table), Layout([]), extras, self.pool)


def _id_text(sheet: Sheet) -> list[pa.Array]:
    assert sheet.ids is not None
    return _split_keys(sheet.ids.keys, len(sheet.id_names))


def _split_keys(keys: pa.Array, parts: int) -> list[pa.Array]:
    return [keys] if parts == 1 else [pc.list_element(pc.split_pattern(keys, JOINER), part) for part in range(parts)]


def _id_order(train: RowSet) -> np.ndarray | None:
    """Training rows are held in id order, so that the order of a file's rows cannot change a fit."""
    order = None if train.ids is None else cells.in_order(train.ids.keys)
    return None if order is None or (order[1:] > order[:-1]).all() else order
