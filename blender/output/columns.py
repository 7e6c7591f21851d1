"""Answers, scores and labels as the columns of a table."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blender.core.arrays import NO_ITEM, Array
from blender.core.form import SPACED, Form
from blender.core.task import Task
from blender.output.formats import Columns


def submission_columns(task: Task, form: Form, ids: Columns, answers: Array) -> Columns:
    """The table that the leaderboard wants."""
    if form.long:
        rows, values = _long_lists(task, form, answers)
        ids = {name: column.take(rows) for name, column in ids.items()}
    elif answers.dtype.kind == "f":
        values = _numbers(task, form, answers)
    elif form.labels:
        values = _labels(task, form, answers)
    elif len(form.value_columns) > 1:
        values = _item_columns(_names(task, form), answers, len(form.value_columns))
    else:
        values = [_joined_lists(_names(task, form), answers, form.list_style)]
    columns = ids | dict(zip(form.value_columns, values, strict=True))
    return {name: columns[name] for name in form.columns if name in columns}


def score_columns(task: Task, ids: Columns, scores: Array) -> Columns:
    """Fused scores in the layout of a model's file."""
    if task.lists:
        return ids | {task.targets[0]: _joined_lists(pa.array(task.classes, pa.string()), scores, SPACED)}
    return ids | {name: pa.array(column) for name, column in zip(task.outputs, scores, strict=True)}


def label_columns(task: Task, ids: Columns, y: Array) -> Columns:
    if not task.probabilities:
        return score_columns(task, ids, y)
    names = pa.array(task.classes)
    return ids | {target: names.take(codes.astype(int)) for target, codes in zip(task.targets, y, strict=True)}


def _names(task: Task, form: Form) -> Any:
    """What the answers are indices into. With several targets of two classes, a list names the likeliest targets."""
    if task.positive is not None and not form.labels:
        return pa.array(form.spelling or task.targets, pa.string())
    return pa.array(form.spelling or task.classes, pa.string())


def _numbers(task: Task, form: Form, answers: Array) -> list[Any]:
    if task.positive is not None and len(form.value_columns) > len(answers):  # a column for each of the two classes
        answers = np.concatenate([1 - answers, answers])
    return [pa.array(answers[output]) for output in form.outputs]


def _labels(task: Task, form: Form, answers: Array) -> list[Any]:
    if len(form.value_columns) > len(answers):  # one-hot
        return [pa.array((answers[0] == output).astype(np.int8)) for output in form.outputs]
    names = _names(task, form)
    return [names.take(answers[output]) for output in form.outputs]


def _long_lists(task: Task, form: Form, lists: Array) -> tuple[Array, list[Any]]:
    """A line for each item: the row that it belongs to, and the columns of items and of their ranks or scores."""
    rows, places = np.nonzero(lists.T != NO_ITEM)
    wants_ranks = "rank" in form.value_columns[-1].casefold()
    order = places + 1 if wants_ranks else len(lists) - places
    return rows, [_names(task, form).take(lists[places, rows]), pa.array(order)]


def _item_columns(names: Any, lists: Array, width: int) -> list[Any]:
    padded = np.full((width, lists.shape[1]), NO_ITEM)
    padded[: len(lists)] = lists[:width]
    return [names.take(pa.array(items, mask=items == NO_ITEM)) for items in padded]


def _joined_lists(names: Any, lists: Array, style: tuple[str, str, str]) -> Any:
    before, between, after = style
    present = lists.T != NO_ITEM
    offsets = np.concatenate([[0], np.cumsum(present.sum(axis=1))])
    joined = pc.binary_join(pa.LargeListArray.from_arrays(offsets, names.take(lists.T[present])), between)
    return pc.binary_join_element_wise(before, joined, after, "") if before else joined
