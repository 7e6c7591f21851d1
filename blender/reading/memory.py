"""Predictions handed over in memory. Frames align by their id column or index, and classes by column name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from blender.errors import BlendError, some
from blender.library import Form
from blender.options import Options
from blender.reading import cells, columns, names
from blender.reading.cells import Column
from blender.reading.columns import Shape
from blender.reading.extras import column_options, given_extras, given_features
from blender.reading.found import Found, Raw
from blender.reading.ids import IdPool
from blender.reading.labels import shape_of
from blender.reading.objects import frame_columns, is_frame, to_column
from blender.reading.rows import RowSet, as_oof, as_test
from blender.reading.sheets import Sheet, averaged
from blender.reading.tables import about, in_memory
from blender.reading.template import Template, given_sample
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
        if not (shape or numbers or (sample and len(headers) > 1)) and len(first.columns) > 1:
            if classes := columns.class_columns(in_memory(File(Path(), Path()), first.columns), []):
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
        _place_oofs(oofs, labels, found, pool)
        found.extras = given_extras(options, labels.rows, None)
        if options.features is not None:
            given_features(options, found, labels.rows)
    if y is None and options.features is not None:
        with about("features="):
            found.test_features = {} if isinstance(options.features, list) else frame_columns(options.features)
    if tests:
        _place_tests(tests, sample, found, pool)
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
    index = getattr(value, "index", None)
    indexed = hasattr(index, "nlevels")
    if not ids and index is not None and indexed and not _is_default(index):
        ids = {
            str(index.names[level] or "id"): to_column(index.get_level_values(level)) for level in range(index.nlevels)
        }
    name = getattr(value, "name", None) if not is_frame(value) else None
    if isinstance(name, str):
        found = {name: found["0"]}
    return Given(place, found, ids, indexed, is_frame(value) or isinstance(name, str))


def _is_default(index: Any) -> bool:
    return index.name is None and index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))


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
    values = list(given.columns.values())
    if len(values) > 1 and given.named:
        table = in_memory(File(Path(), Path()), given.columns)
        groups = columns.layout(table, [], shape).groups
        if len(groups) != 1:
            raise BlendError(f"its columns ({some(given.columns)}) are not one model's. Give each model its own entry.")
        values = [averaged([values[c] for c in folds]) for folds in zip(*groups[0].parts, strict=True)]
    if given.ids and id(given.ids) not in seen:  # the columns of one wide frame share their ids
        seen[id(given.ids)] = pool.add([cells.text(column).fill_null("") for column in given.ids.values()])
    return Sheet(None, given.rows, seen.get(id(given.ids)), tuple(given.ids), models={"": values})  # type: ignore[arg-type]


def _place_oofs(oofs: dict[str, Given], labels: Given, found: Found, pool: IdPool) -> None:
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
            if places is not None and places.max() < 0 and not is_id_column(given):
                places = np.arange(train.rows) if sheet.rows == train.rows else None
            if given.indexed and labels.indexed and bool(given.ids) != bool(labels.ids):
                places = _likelier(places, _by_default_index(given, labels), sheet, labels)
            if places is None or places.max() < 0:
                raise BlendError(
                    f"it has {sheet.rows:,} rows and y has {train.rows:,}, and no ids match them up. Give a row for each label."
                )
            raw.columns = as_oof(sheet, places, train, None).models[""]
            found.oof[name] = raw


def is_id_column(given: Given) -> bool:
    return bool(given.ids) and not given.indexed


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


def _place_tests(tests: dict[str, Given], sample: Template | None, found: Found, pool: IdPool) -> None:
    seen: dict[int, Any] = {}
    keyed = next((given for given in tests.values() if given.ids), next(iter(tests.values())))
    if sample:
        rows, found.test_ids, found.sample = sample.load(pool)
        found.id_values = sample.id_values()
    else:
        rows = RowSet(keyed.place, keyed.rows, _sheet(replace(keyed, named=False), found.shape, pool, seen).ids)
        found.test_ids = {name: cells.text(column).fill_null("") for name, column in keyed.ids.items()}
        found.id_values = {name: column for name, column in keyed.ids.items() if cells.is_numeric(column)}
        found.form = Form((*keyed.ids, *(found.shape.targets or ("target",))), tuple(keyed.ids))
        if rows.ids and len(rows.ids.repeated):
            rows.ids = None
    for name, given in tests.items():
        raw = Raw([], given.place)
        with found.noting(raw):
            sheet = _sheet(given, found.shape, pool, seen)
            if sample and not rows.share(sheet) and list(given.ids) == ["id"] and given.indexed:
                sheet.ids = None  # an index left over from slicing
            raw.columns = as_test(sheet, rows).models[""]
            found.test[name] = raw
