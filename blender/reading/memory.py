"""Predictions handed over in memory. Frames align by their id column or index, and classes by column name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from blender.core.arrays import Array
from blender.core.errors import BlendError, about, some
from blender.core.form import Form
from blender.core.options import Options
from blender.reading import cells, columns, names
from blender.reading.cells import Column
from blender.reading.columns import Shape
from blender.reading.extras import column_options, feature_names, given_extras, given_features
from blender.reading.found import Found, Raw
from blender.reading.ids import IdPool
from blender.reading.labels import shape_of
from blender.reading.objects import frame_columns, index_columns, is_frame
from blender.reading.rows import RowSet, as_oof, as_test
from blender.reading.sheets import Sheet, averaged
from blender.reading.tables import Table
from blender.reading.template import Template, given_sample
from blender.reading.typed import in_memory
from blender.reading.walk import File

FILE_OPTIONS = {"train", "oof", "test", "exclude", "models"}


@dataclass
class Given:
    """One array, Series or frame."""

    place: str
    columns: dict[str, Column]
    ids: dict[str, Column]  # its id columns, or an index that is not the default one
    indexed: bool  # a pandas object, whose default index may still mean something
    named: bool
    from_index: bool  # its ids are its index, and not a column

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values())))


def read_memory(
    oof: Any, test: Any, y: Any, options: Options, numbers: bool, lists: bool, shape: Shape | None = None
) -> Found:
    for option in options.given() & FILE_OPTIONS | set(column_options(options)):
        raise BlendError(
            f"{option}= names files or their columns. With predictions in memory, pass the values themselves."
        )
    if (oof is None) != (y is None):
        raise BlendError("oof= and y= go together: the OOF predictions are scored against the labels. Give both.")
    found, pool = Found(), IdPool()
    oofs, tests = _models(oof, "oof", options), _models(test, "test", options)
    if not (oofs or tests):
        raise BlendError("There are no models. Give oof= and test= as dicts from a model's name to its predictions.")
    sample = None
    if options.sample is not None:
        sample = Template.of(given_sample(options.sample), options.id, options.target)
        found.form = sample.form
    first = next(iter((tests or oofs).values()))
    headers = sample.titles(sample.values) if sample else tuple(first.columns) if len(first.columns) > 1 else ()
    if options.metric is None and not lists and not all(map(cells.is_numeric, first.columns.values())):
        table = in_memory(File(Path(), Path()), first.columns)
        lists = table.look(0) == "array" or Template(table, [], list(range(len(table.names)))).holds_lists()

    if y is None:
        found.shape = shape or shape_of((), [], headers or tuple(options.target), numbers, lists)
        known = shape or numbers or (sample and len(headers) > 1) or len(first.columns) == 1
        if not known and (classes := columns.class_columns(in_memory(File(Path(), Path()), first.columns), [])):
            found.shape = Shape(headers if sample else tuple(options.target), classes, True, lists)
    else:
        labels = _given(y, "y", options)
        targets = tuple(options.target or (labels.columns if labels.named else ()))
        if is_frame(y) and options.target:
            labels.columns = {name: labels.columns[name] for name in targets if name in labels.columns}
        size = len(labels.columns)
        if not size or len(targets) != size:
            if options.target:
                raise BlendError(f"target= names {some(options.target)}, which does not fit the columns of y.")
            targets = ("target",) if size == 1 else headers if len(headers) == size else tuple(labels.columns)
        found.label_type = np.asarray(
            y[[*labels.columns]] if is_frame(y) and options.target else y[:1] if isinstance(y, list) else y
        ).dtype
        found.text_labels = all(getattr(column, "type", None) == pa.string() for column in labels.columns.values())
        found.labels = Raw(list(labels.columns.values()), "y")
        found.shape = shape_of(targets, found.labels.columns, headers if sample or first.named else (), numbers, lists)
        if found.shape.of_classes and not first.named:
            found.shape = _with_unseen_classes(found.shape, len(first.columns))
        if found.text_labels and len(found.shape.outputs) > 2 and found.shape.of_classes:
            found.shape = replace(found.shape, outputs=tuple(sorted(found.shape.outputs)))  # as scikit-learn sorts them
        train = _place_oofs(oofs, labels, found, pool)
        found.extras = given_extras(options, train, None)
        if options.features is not None:
            found.train_features = given_features(options, 0, train, None)
    if tests:
        rows, positions = _place_tests(tests, sample, found, pool)
        if options.features is not None and not (shape and feature_names(options)):
            found.test_features = given_features(options, 1, rows, None, positions)
        if (
            y is None
            and isinstance(test, Mapping)
            and getattr(next(iter(test.values())), "dtype", None) == np.dtype(bool)
        ):
            found.label_type = np.dtype(bool)
    return found


def _with_unseen_classes(shape: Shape, width: int) -> Shape:
    """Classes 0, 1 and 3 beside four columns: class 2 has no row."""
    numbered = [str(number) for number in range(width)]
    return (
        replace(shape, outputs=tuple(numbered))
        if len(shape.outputs) > 2 and set(shape.outputs) < set(numbered)
        else shape
    )


def _given(value: Any, place: str, options: Options) -> Given:
    with about(place):
        found = frame_columns(value)
        if not found or not len(next(iter(found.values()))):
            raise BlendError("it is empty.")
    wanted = set(map(names.same, options.id or ["id"]))
    ids = {name: found.pop(name) for name in list(found) if names.same(name) in wanted and len(found) > 1}
    from_index = not ids
    ids, indexed = ids or index_columns(value), hasattr(getattr(value, "index", None), "nlevels")
    name = getattr(value, "name", None) if not is_frame(value) else None
    if isinstance(name, str):
        found = {name: found["0"]}
    return Given(place, found, ids, indexed, is_frame(value) or isinstance(name, str), from_index)


def _models(side: Any, name: str, options: Options) -> dict[str, Given]:
    if side is None:
        return {}
    if isinstance(side, Mapping):
        return {str(key): _given(value, f"{name}[{key!r}]", options) for key, value in side.items()}
    if not (is_frame(side) or getattr(side, "ndim", 0) == 2):
        raise BlendError(
            f"{name}= takes a dict from model name to predictions, or a DataFrame with a column per model."
        )
    wide = _given(side, name, options)
    return {key: replace(wide, place=f"{name}[{key!r}]", columns={key: column}) for key, column in wide.columns.items()}


def _sheet(given: Given, shape: Shape, pool: IdPool, seen: dict[int, Any]) -> Sheet:
    """With its columns in the order of the classes or targets."""
    values, by_name = list(given.columns.values()), len(given.columns) == 1
    if len(values) > 1 and given.named:
        table = in_memory(File(Path(), Path()), given.columns)
        layout = columns.layout(table, [], shape)
        groups, by_name = layout.groups, layout.by_name
        if len(groups) != 1:
            raise BlendError(f"its columns ({some(given.columns)}) are not one model's. Give each model its own entry.")
        values = [averaged([values[c] for c in folds]) for folds in zip(*groups[0].parts, strict=True)]
    if given.ids and id(given.ids) not in seen:  # the columns of one wide frame share their ids
        seen[id(given.ids)] = pool.add([cells.text(column).fill_null("") for column in given.ids.values()])
    return Sheet(
        Table(File(Path(), Path()), [], []),
        given.rows,
        seen.get(id(given.ids)),
        tuple(given.ids),
        models={"": values},
        by_name=by_name,
    )


def _place_oofs(oofs: dict[str, Given], labels: Given, found: Found, pool: IdPool) -> RowSet:
    seen: dict[int, Any] = {}
    keyed = labels if labels.ids else next((g for g in oofs.values() if g.ids and g.rows == labels.rows), labels)
    ids = _sheet(replace(keyed, named=False), found.shape, pool, seen).ids
    train = RowSet("y", labels.rows, ids if ids and not len(ids.repeated) else None)
    found.train_ids = {name: cells.text(column) for name, column in labels.ids.items()}
    for name, given in oofs.items():
        raw = Raw([], given.place)
        with found.noting(raw):
            sheet = _sheet(given, found.shape, pool, seen)
            places = train.places(sheet)
            if places is not None and places.max() < 0 and given.from_index:
                places = np.arange(train.rows) if sheet.rows == train.rows else None
            if given.indexed and labels.indexed and bool(given.ids) != bool(labels.ids):
                places = _likelier(places, _by_default_index(given, labels), sheet, labels)
            if places is None or places.max() < 0:
                raise BlendError(
                    f"it has {sheet.rows:,} rows and y has {train.rows:,}, and no ids match. Give one for each label."
                )
            raw.columns = as_oof(sheet, places, train, None).models[""]
            found.oof[name] = replace(raw, by_name=sheet.by_name)
    return train


def _by_default_index(given: Given, labels: Given) -> np.ndarray | None:
    """Where a model's rows lie if the default index on one side counts as ids."""
    numbers = next(iter((given.ids or labels.ids).values()))
    size = labels.rows if given.ids else given.rows
    if not cells.is_numeric(numbers) or numbers.dtype.kind != "i" or numbers.min() < 0 or numbers.max() >= size:
        return None
    if given.ids:
        return numbers
    places = np.full(size, -1)
    places[numbers] = np.arange(labels.rows)
    return places


def _likelier(
    by_position: np.ndarray | None, by_index: np.ndarray | None, sheet: Sheet, labels: Given
) -> np.ndarray | None:
    """A default index may be row ids or may mean nothing. The reading that agrees with the labels is the right one."""
    if by_position is None or by_index is None:
        return by_index if by_position is None else by_position
    guess, truth = (cells.encode([column])[1][0] for column in (sheet.models[""][-1], [*labels.columns.values()][-1]))
    return max((by_index, by_position), key=lambda places: abs(columns.correlation(guess, truth[places])))


def _place_tests(
    tests: dict[str, Given], sample: Template | None, found: Found, pool: IdPool
) -> tuple[RowSet, Array | None]:
    """Returns the test rows, and where the first model with ids holds them, since features follow that model."""
    tests = _default_indexes_as_ids(tests)
    seen: dict[int, Any] = {}
    keyed = next((given for given in tests.values() if given.ids), next(iter(tests.values())))
    first = _sheet(replace(keyed, named=False), found.shape, pool, seen)
    if sample:
        rows, found.test_ids, found.sample = sample.load(pool)
        found.id_values = sample.id_values()
        found.sample_file = str(sample.table.file.path) if sample.table.file.path.is_file() else None
    else:
        rows = RowSet(keyed.place, keyed.rows, first.ids if first.ids and not len(first.ids.repeated) else None)
        found.test_ids = {name: cells.text(column).fill_null("") for name, column in keyed.ids.items()}
        found.id_values = {name: column for name, column in keyed.ids.items() if cells.is_numeric(column)}
        found.form = Form((*keyed.ids, *(found.shape.targets or ("target",))), tuple(keyed.ids))
    for name, given in tests.items():
        raw = Raw([], given.place)
        with found.noting(raw):
            sheet = _sheet(given, found.shape, pool, seen)
            if sample and rows.share(sheet) < 1 and given.from_index and list(given.ids) == ["id"]:
                sheet.ids = None  # an unnamed index left over from slicing
            raw.columns = as_test(sheet, rows).models[""]
            found.test[name] = replace(raw, by_name=sheet.by_name)
    places = rows.places(first) if rows.is_exactly(first) else None
    return rows, None if places is None else rows.positions(places)


def _default_indexes_as_ids(tests: dict[str, Given]) -> dict[str, Given]:
    """Beside an index that shuffles 0, 1, 2, ..., the default index holds ids too, as it does for pandas."""
    for given in tests.values():
        numbers: Any = next(iter(given.ids.values()), None)
        if given.from_index and cells.is_numeric(numbers) and np.array_equal(np.sort(numbers), np.arange(given.rows)):
            ids = {next(iter(given.ids)): np.arange(given.rows)}
            return {
                n: replace(g, ids=ids) if g.indexed and not g.ids and g.rows == given.rows else g
                for n, g in tests.items()
            }
    return tests
