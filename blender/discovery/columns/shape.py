"""What one model's predictions are expected to look like, from the labels and the submission's columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from blender.core.classes import class_key, one_spelling, usual_order
from blender.core.task import Task
from blender.loading import lists as item_lists
from blender.tables import Column, Table, cells

MOST_CLASS_COLUMNS = 5_000
MOST_SPELLINGS = 6  # of two classes, as in yes, Yes and YES


@dataclass(frozen=True)
class Shape:
    targets: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()  # the classes or targets, if a model may have a column for each
    of_classes: bool = False
    lists: bool = False
    several_true: bool = False  # a label is a list of the outputs
    features: frozenset[str] = frozenset()  # the keys of titles that are known not to be predictions
    sorted_classes: tuple[str, ...] = ()  # where the labels give the classes an order of their own

    @classmethod
    def of_task(cls, task: Task, lists: bool) -> Shape:
        if len(task.targets) > 1:
            return cls(task.targets, task.targets, lists=lists)
        if task.exclusive:
            return cls(task.targets, task.classes, True, lists)
        if task.probabilities:  # which of the two is positive does not change how a model saved them
            return cls(task.targets, usual_order(sorted_names(task.classes)), True, lists)
        return (
            cls(task.targets, task.classes, bool(task.classes), lists)
            if not task.lists
            else cls(task.targets, lists=lists)
        )

    @property
    def unnamed_order(self) -> tuple[str, ...]:
        """Of columns that do not say what they hold: sorted, as scikit-learn gives them."""
        return self.sorted_classes or self.outputs


def sorted_names(classes: Sequence[str]) -> tuple[str, ...]:
    return tuple(classes[place] for place in cells.in_order(pa.array(classes, pa.string())))


def shape_without_labels(outputs: tuple[str, ...], lists: bool) -> Shape:
    return Shape(outputs, outputs if len(outputs) > 1 else (), lists=lists)


def shape_of_labels(targets: tuple[str, ...], truth: list[Column], numbers: bool, lists: bool) -> Shape:
    if len(truth) > 1:
        return Shape(targets, targets, lists=lists)
    (column,) = truth
    if numbers or not cells.is_whole(column):
        return Shape(targets, lists=lists)
    if cells.is_numeric(column) or (cells.is_text(column) and not lists):
        classes = tuple(cells.encode(truth)[0])
    else:
        items, (true,) = item_lists.encode_lists([item_lists.items_of(truth, split=True)])
        classes = tuple(items)
        if len(true) > 1:
            return Shape(targets, classes if len(classes) <= MOST_CLASS_COLUMNS else (), True, True, several_true=True)
    if len(classes) <= MOST_SPELLINGS and len(one_spelling(classes)) == 2:
        classes = one_spelling(classes)
    return Shape(targets, usual_order(classes) if len(classes) <= MOST_CLASS_COLUMNS else (), True, lists)


def with_unseen_classes(classes: tuple[str, ...], listed: Sequence[str]) -> tuple[str, ...]:
    """The sample's columns, or a model's, may list a class that has no training row."""
    spelled = {class_key(name): name for name in classes}
    if not spelled or not set(map(class_key, listed)) > set(spelled):
        return classes
    return sorted_names([spelled.get(class_key(name), name) for name in listed])


def class_orders(classes: tuple[str, ...], table: Table, title: str, column: Column) -> tuple[tuple[str, ...], ...]:
    """The classes in their own order, and as they are sorted."""
    if table.in_memory and cells.is_text(column) and len(classes) > 2:
        classes = tuple(sorted(classes))  # scikit-learn sorts "10" before "2"
    ordered = tuple(name for name in table.categories(title) if name in classes)
    return usual_order(ordered) if len(ordered) == len(classes) else classes, classes
