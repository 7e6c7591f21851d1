"""Every model's OOF and test predictions, as its entry in the manifest describes them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from blender.core.arrays import NO_ITEM, Array, subsample
from blender.core.errors import BlendError, about, count, some
from blender.core.library import Side
from blender.core.manifest import Manifest, SideEntry, SideName
from blender.core.remarks import Problem
from blender.core.task import Task
from blender.core.threads import each
from blender.loading import lists
from blender.loading.predictions import read_cells, read_labels, read_predictions
from blender.loading.rows import Rows
from blender.tables import cells

R = TypeVar("R")
Key = tuple[str, SideName]  # a model's name, and one of its sides
PLACEHOLDERS = (0, -1)  # what people fill an array with before the folds fill it
SCANNED_ROWS = 5_000  # a block of placeholders large enough to matter shows in this many rows
WORK_PER_ROW = 10  # matching a row by its id costs about as much as this many sums, which decides whether threads pay
ROWS_PER_CLASS = 10  # with this many training rows to an item, the labels show every item that there is
MOST_RARE_CLASSES = 0.01
MOST_STRANGE_ITEMS = 0.05


@dataclass(frozen=True)
class Sides:
    task: Task  # for lists, with the items
    sides: dict[Key, Side]
    y: Array | None
    problems: list[Problem]


def read_sides(manifest: Manifest, rows: Mapping[SideName, Rows]) -> Sides:
    entries = {(model.name, name): entry for model in manifest.models for name, entry in model.sides.items()}
    if manifest.task.lists:
        return _read_lists(manifest, entries, rows)
    sides, problems = _each_side(entries, rows, lambda entry, own: _read_scores(entry, manifest.task, own))
    y = None
    if "oof" in rows:
        with about(manifest.labels[0].file):
            y = read_labels(manifest.labels, manifest.task, rows["oof"])
    return Sides(manifest.task, sides, y, problems)


def _each_side(
    entries: Mapping[Key, SideEntry], rows: Mapping[SideName, Rows], read: Callable[[SideEntry, Rows], R]
) -> tuple[dict[Key, R], list[Problem]]:
    def attempt(key: Key) -> R | Problem:
        entry, own = entries[key], rows[key[1]]
        try:
            return read(entry, own)
        except BlendError as error:
            return Problem(_faulty_place(entry, own), str(error), _files(entry, own))

    most_rows = max(own.count for own in rows.values())
    work = WORK_PER_ROW * most_rows if any(own.ids for own in rows.values()) else most_rows
    results = dict(zip(entries, each(attempt, entries, cells=work), strict=True))
    problems = [result for result in results.values() if isinstance(result, Problem)]
    return {key: result for key, result in results.items() if not isinstance(result, Problem)}, problems


def _faulty_place(entry: SideEntry, rows: Rows) -> str:
    """Of a model's folds, the one that cannot be aligned, if there is one."""
    for source in entry.sources:
        try:
            rows.read(source)
        except BlendError:
            return source.file
    return entry.place


def _files(entry: SideEntry, rows: Rows) -> tuple[str, ...]:
    return tuple(dict.fromkeys(source.file for source in entry.sources if rows.catalog.is_file(source.file)))


def _read_scores(entry: SideEntry, task: Task, rows: Rows) -> Side:
    saved = read_predictions(entry.sources, task, rows)
    side = Side(saved.for_task(task, entry.scale), entry, _files(entry, rows), saved.hard)
    missing = None
    if np.isnan(side.bounds[0]):
        missing = np.asarray(np.isnan(side.values).any(axis=0))
    if rows.each_once:
        _refuse_gaps(missing, rows)
        return side
    blank = None if saved.hard else _blank_rows(saved.values)
    folds = _folds(entry, rows)
    if missing is None and blank is None and folds is None:
        return side  # with its bounds computed
    return replace(side, missing=missing, blank=blank, folds=folds)


def _refuse_gaps(missing: Array | None, rows: Rows) -> None:
    if missing is not None and missing.any():
        gaps = np.flatnonzero(missing)
        first = some(rows.ids.shown(row) if rows.ids else f"row {row + 1}" for row in gaps[:3].tolist())
        raise BlendError(f"{count(len(gaps), 'prediction')} missing ({first}). Predict every test row.")


def _blank_rows(values: Array) -> dict[int, Array] | None:
    scanned = values[0, subsample(values.shape[1], SCANNED_ROWS)]
    blank = {value: (values == value).all(axis=0) for value in PLACEHOLDERS if (scanned == value).any()}
    return {value: rows for value, rows in blank.items() if rows.any() and not rows.all()} or None


def _folds(entry: SideEntry, rows: Rows) -> Array | None:
    """Not of repeated validation, where a row is in several folds."""
    sources = [source.with_columns(source.fold) for source in entry.sources if source.fold is not None]
    if not sources or any(len(rows.positions(source)) > 1 for source in sources):
        return None
    return cells.codes(read_cells(sources, rows)[0])


def _read_lists(manifest: Manifest, entries: Mapping[Key, SideEntry], rows: Mapping[SideName, Rows]) -> Sides:
    def read(entry: SideEntry, own: Rows) -> lists.Items:
        first = entry.sources[0]
        return lists.items_of(read_cells(entry.sources, own), first.has_lists, first.holds)

    found, problems = _each_side(entries, rows, read)
    every = list(found.values())
    if manifest.labels:  # without OOFs they still show which items exist
        with about(manifest.labels[0].file):
            training = rows.get("oof") or Rows.for_training(manifest.labels, rows["test"].catalog)
            every.append(lists.items_of(read_cells(manifest.labels, training), manifest.labels[0].has_lists))
    if not found:
        return Sides(manifest.task, {}, None, problems)
    items, arrays = lists.encode_lists(every)
    y = lists.without_repeats(arrays.pop()) if manifest.labels else None
    sides = {}
    for key, values in zip(found, arrays, strict=True):
        entry, own = entries[key], rows[key[1]]
        missing = _rows_without_list(entry, values, own)
        values = lists.without_padding(values, items, y)
        try:
            if own.each_once:
                _refuse_gaps(missing, own)
                _refuse_strange_items(values, y, items)
            sides[key] = Side(values, entry, _files(entry, own), hard=True, missing=missing)
        except BlendError as error:
            problems.append(Problem(entry.place, str(error), _files(entry, own)))
    return Sides(replace(manifest.task, classes=tuple(items)), sides, y if "oof" in rows else None, problems)


def _rows_without_list(entry: SideEntry, values: Array, rows: Rows) -> Array | None:
    """An empty list is a prediction too, unless the row is absent or most lists are empty."""
    empty = (values == NO_ITEM).all(axis=0)
    if not empty.any():
        return None
    if not entry.sources[0].has_lists or empty.all() or (empty.mean() > 0.5 and not rows.each_once):
        return empty
    if rows.each_once or entry.sources[0].is_long:
        return None
    absent = np.ones(rows.count, bool)
    for source in entry.sources:
        for positions in rows.positions(source):
            absent &= positions < 0 if isinstance(positions, np.ndarray) else False
    return absent if absent.any() else None


def _refuse_strange_items(values: Array, y: Array | None, items: list[str]) -> None:
    """Where the labels show all classes, an item outside them is a misspelling, such as a name with a space."""
    if y is None:
        return
    sizes = np.bincount(y[y != NO_ITEM], minlength=len(items))
    classes = np.count_nonzero(sizes)
    if sizes.sum() <= ROWS_PER_CLASS * classes or (sizes == 1).sum() > MOST_RARE_CLASSES * classes:
        return
    listed = values[values != NO_ITEM]
    strange = sizes[listed] == 0
    if strange.mean() > MOST_STRANGE_ITEMS:
        raise BlendError(
            f"its lists hold {some(items[item] for item in np.unique(listed[strange]))}, which are not among the "
            "labels. Spell items as the labels do, without spaces inside them."
        )
