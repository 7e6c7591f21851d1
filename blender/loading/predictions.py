"""A model's cells, and the labels', as the arrays that a task calls for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blender.core.arrays import NO_ITEM, Array
from blender.core.classes import match_classes
from blender.core.errors import BlendError, count, some
from blender.core.manifest import Source
from blender.core.scales import Scale
from blender.core.spaces import normalised
from blender.core.task import Task
from blender.loading import lists
from blender.loading.folds import join_folds
from blender.loading.rows import Rows
from blender.tables import Column, cells

LEAST_CONFIDENCE = 0.499  # the likelier of two classes has one half, less rounding


@dataclass(frozen=True)
class Predictions:
    """A model's (columns, rows) numbers on the scale that they were saved on; NaN where it has none."""

    values: Array
    hard: bool = False  # labels, not scores
    per_class: bool = False  # a column for each class, in the task's order
    of_negative: bool = False  # one column, which is the negative class's

    def for_task(self, task: Task, scale: Scale) -> Array:
        """On the target's scale, with the task's columns."""
        if scale.transform == "counts" and not self.per_class:
            raise BlendError("the scale `counts` needs a column for each class. Give a factor in its place.")
        values = scale.convert(self.values, self.per_class)
        if self.of_negative:
            return 1 - values
        if not self.per_class or task.exclusive:
            return values
        if task.positive is not None:
            return np.ascontiguousarray(values[1:])
        return np.where(np.isnan(values[:1]), np.nan, task.grades[None] @ normalised(values))


def read_predictions(sources: Sequence[Source], task: Task, rows: Rows) -> Predictions:
    folds = [_in_task_order(source, columns, task) for source in sources for columns in rows.read(source)]
    holds = {tuple(sorted(_places(source, task))) for source in sources}
    if len(set(map(len, folds))) > 1 or len(holds - {()}) > 1:
        raise BlendError("its folds do not have the same columns. Save them alike, or list them as separate models.")
    places = max(holds)
    columns = _joined(folds, rows, labels=task.probabilities and not places)
    width = len(task.outputs)

    one_for_each_target = task.probabilities and not places and len(columns) == len(task.targets)
    if one_for_each_target and (task.exclusive or all(_may_be_labels(column, task) for column in columns)):
        labels = np.stack([_class_codes(column, task.classes) for column in columns])
        return Predictions(np.where(np.isnan(labels), np.nan, task.spread_out(labels)), True, task.exclusive)
    per_class = _is_per_class(len(columns), task)
    if len(columns) != width and not per_class:
        raise BlendError(
            f"it has {count(len(columns), 'column')} of predictions, and {count(width, 'column')} "
            f"({some(task.outputs)}) needed. Check --target and --metric."
        )
    values = cells.stacked([cells.numbers(column, "of predictions") for column in columns])
    hard = bool(task.classes) and all(map(cells.is_whole, columns))
    if hard and task.probabilities:
        hard = not ((values > 1) | (values < 0)).any()
    return Predictions(values, hard, per_class, of_negative=_is_one_of_two(len(columns), task) and places == (0,))


def _joined(folds: list[list[Column]], rows: Rows, labels: bool) -> list[Column]:
    return [join_folds(parts, labels, partial=not rows.each_once) for parts in zip(*folds, strict=True)]


def _is_per_class(columns: int, task: Task) -> bool:
    return len(task.targets) == 1 and columns == len(task.classes) > 1


def _is_one_of_two(columns: int, task: Task) -> bool:
    return task.positive is not None and columns == len(task.targets) == 1


def _places(source: Source, task: Task) -> list[int]:
    """Of the source's columns among the task's classes or targets; empty if it does not say what they hold."""
    if not source.holds or source.layout != "columns":
        return []
    columns = len(source.columns)
    if task.numeric and columns == len(task.targets) == 1:  # it can only be the target's
        return []
    names = task.classes if _is_per_class(columns, task) or _is_one_of_two(columns, task) else task.outputs
    places = match_classes(source.holds, names)
    if len(set(places)) != columns or len(places) != columns:
        raise BlendError(
            f"its columns ({some(source.columns)}) are said to hold {some(source.holds)}. "
            "Name one class or target for each."
        )
    return places


def _in_task_order(source: Source, columns: list[Column], task: Task) -> list[Column]:
    if source.layout == "confidence":
        return [_from_confidence(columns, task)]
    places = _places(source, task)
    return [columns[place] for place in np.argsort(places)] if places else columns


def _from_confidence(columns: list[Column], task: Task) -> Array:
    if len(columns) != 2 or task.positive is None:
        raise BlendError("a label with its confidence needs two columns and two classes. Save the probabilities.")
    label, confidence = _class_codes(columns[0], task.classes), cells.numbers(columns[1], "of confidence")
    if (confidence < LEAST_CONFIDENCE).any():
        raise BlendError(
            "its score starts as the confidence in its label, but later falls below one half. "
            "Save the positive class's probability alone."
        )
    return np.where(np.isnan(label), np.nan, np.where(label == 1, confidence, 1 - confidence))


def _may_be_labels(column: Column, task: Task) -> bool:
    """Whole numbers that are not the classes may still be ranks or percentages."""
    if not cells.is_numeric(column):
        return True
    return cells.is_whole(column) and are_classes(column, task.classes)


def are_classes(column: Column, classes: Sequence[str]) -> bool:
    try:
        return bool(match_classes(cells.encode([column])[0], classes))
    except BlendError:
        return False


def _class_codes(column: Column, classes: Sequence[str]) -> Array:
    """Each cell's place among the classes, as a float so that a missing one can be NaN."""
    if not cells.is_whole(column):
        raise BlendError(
            f"it holds one number a row, but there are {len(classes)} classes. Give a probability for each, or labels."
        )
    if not (cells.is_numeric(column) or cells.is_text(column)):
        raise BlendError("it holds lists, and the metric takes one label a row. Use a metric of lists, such as map@3.")
    names, (codes,) = cells.encode([column])
    return np.array([*match_classes(names, classes), np.nan])[codes]


def read_cells(sources: Sequence[Source], rows: Rows) -> list[Column]:
    """Labels or lists, or any other columns that are not scores."""
    return _joined([columns for source in sources for columns in rows.read(source)], rows, labels=True)


def read_labels(sources: Sequence[Source], task: Task, rows: Rows) -> Array:
    """As floats, NaN where one is missing. Not for lists, whose items are coded together with the models'."""
    columns = read_cells(sources, rows)
    if sources[0].has_lists:  # the true items, of which each is a target or a class
        items, (true,) = lists.encode_lists([lists.items_of(columns, split=True)])
        places = np.array([*match_classes(items, task.outputs), NO_ITEM])[true]
        if task.exclusive:
            return np.where(places[:1] == NO_ITEM, np.nan, places[:1])
        return (places[:, None] == np.arange(len(task.targets))[:, None]).any(axis=0).astype(float)
    if task.exclusive and len(columns) == len(task.classes):  # one-hot
        return cells.stacked([cells.numbers(column, "of labels") for column in columns]).argmax(axis=0)[None] * 1.0
    if len(columns) != len(task.targets):
        raise BlendError(
            f"it gives {count(len(columns), 'column')} of labels for {some(task.targets)}. Check --target."
        )
    if task.numeric:
        return cells.stacked([cells.numbers(column, "of labels") for column in columns]).astype(float, copy=False)
    return np.stack([_class_codes(column, task.classes) for column in columns])
