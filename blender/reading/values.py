"""Cells as the arrays that a task calls for."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blender.core.arrays import NO_ITEM, Array
from blender.core.errors import BlendError, count, some
from blender.core.form import SPACED
from blender.core.spaces import normalised
from blender.core.task import Task
from blender.reading import cells
from blender.reading.cells import Column
from blender.reading.columns import Shape
from blender.reading.found import Raw
from blender.reading.limits import MOST_ITEMS, check_memory
from blender.reading.objects import stacked


def predictions(raw: Raw, task: Task, shape: Shape) -> tuple[Array, bool]:
    """A model's (columns, rows) array, NaN where it has no prediction, and whether it holds hard labels."""
    given, width = raw.columns, len(task.outputs)
    per_class = len(task.targets) == 1 and len(given) == len(task.classes) > 1
    if task.kind == "multiclass" and len(given) == 1:
        codes = class_codes(given[0], task.classes)
        return np.where(codes == NO_ITEM, np.nan, codes == np.arange(width)[:, None]).astype(np.float32), True
    if len(given) != width and not per_class:
        needed = f"{count(width, 'column')} ({some(task.outputs)})"
        raise BlendError(
            f"it has {count(len(given), 'column')} of predictions, and {needed} needed. Check --target and --metric."
        )
    if per_class and task.kind == "binary" and cells.is_whole(given[0]) and not cells.is_whole(given[1]):
        said, confidence = class_codes(given[0], task.classes), cells.numbers(given[1], "of predictions")
        return np.where(said == 1, confidence, 1 - confidence)[None], False
    if task.kind == "binary" and not per_class and all(map(cells.is_whole, given)) and not _blank(given):
        try:
            return np.stack([_as_float(class_codes(column, task.classes)) for column in given]), True
        except BlendError:
            if not all(map(cells.is_numeric, given)):  # whole numbers may still be ranks or percentages
                raise
    values = stacked([cells.numbers(column, "of predictions") for column in given])
    if per_class and task.kind == "binary":
        positive = shape.outputs.index(task.classes[1]) if task.classes[1] in shape.outputs else 1
        pair = values[[positive]], values[[1 - positive]]
        return pair[0] if not np.nanmin(values) < -0.01 else pair[0] - pair[1], False
    if per_class and task.kind == "regression":
        return task.grades[None] @ normalised(values), False
    return values, bool(task.classes) and all(map(cells.is_whole, given)) and not (
        task.probabilities and (values > 1).any()
    )


def _blank(given: list[Column]) -> bool:
    return any(cells.absent(column).all() for column in given)


def _as_float(codes: Array) -> Array:
    return np.where(codes == NO_ITEM, np.nan, codes)


def class_codes(column: Column, classes: tuple[str, ...]) -> Array:
    """By name; else whatever the letter case; else True for Yes; else 0, 1, ... for classes that are words."""
    if not cells.is_whole(column):
        raise BlendError(
            f"it holds one number a row, but there are {len(classes)} classes. Give a probability for each, or labels."
        )
    if not (cells.is_numeric(column) or pa.types.is_string(column.type)):
        raise BlendError("it holds lists, and the metric takes one label a row. Use a metric of lists, such as map@3.")
    names, (codes,) = cells.encode([column])
    known = {cells.label_key(name): place for place, name in enumerate(classes)}
    known |= {name: place for place, name in enumerate(classes)}
    places = [known.get(name, known.get(cells.label_key(name))) for name in names]
    if None in places and len(classes) == 2:
        places = [cells.truth_value(name) for name in names]
    if None in places and set(names) <= set(map(str, range(len(classes)))) and not any(c.isdecimal() for c in classes):
        places = [int(name) for name in names]
    if None in places:
        strangers = [name for name in names if cells.label_key(name) not in known]
        raise BlendError(
            f"it holds {some(strangers)}, but the classes are {some(classes, 8)}. Spell them as the labels do."
        )
    return np.array([*places, NO_ITEM])[codes]


def labels(raw: Raw, task: Task) -> Array:
    """The labels as floats, NaN where one is missing."""
    if task.kind == "regression":
        return stacked([cells.numbers(column, "of labels") for column in raw.columns]).astype(float, copy=False)
    if task.kind == "multiclass" and len(raw.columns) > 1:
        return np.stack(raw.columns).argmax(axis=0)[None].astype(float)
    if len(raw.columns) < len(task.targets):  # several true items in a cell
        items, (lists,) = item_codes([_items(raw, (), split=True)])
        places = np.append(class_codes(pa.array(items), task.targets), NO_ITEM)[lists]
        return (places[:, None] == np.arange(len(task.targets))[:, None]).any(axis=0).astype(float)
    return np.stack([_as_float(class_codes(column, task.classes)) for column in raw.columns])


def item_lists(raws: list[Raw], shape: Shape) -> tuple[list[str], list[Array]]:
    """The sorted items of all lists, and each one's (depth, rows) indices into them."""
    found = []
    for raw in raws:
        try:
            found.append(_items(raw, shape.outputs, shape.lists))
        except BlendError as error:
            raise BlendError(f"{raw.place}: {error}") from None
    return item_codes(found)


def _items(raw: Raw, classes: tuple[str, ...], split: bool) -> tuple[Column, Array]:
    """All items, row after row, and the number in each row."""
    first, rows = raw.columns[0], len(raw.columns[0])
    if not all(map(cells.is_whole, raw.columns)):
        if len(raw.columns) != len(classes):
            raise BlendError("it holds scores that belong to no named items. Give lists, or a column for each class.")
        scores = np.stack(raw.columns, axis=1)
        order = np.where(np.isnan(scores).any(axis=1, keepdims=True), -1, np.argsort(-scores, axis=1, kind="stable"))
        return cells.take(pa.array(classes), order.ravel()), np.full(rows, len(classes))
    if len(raw.columns) > 1:
        if all(map(cells.is_numeric, raw.columns)):
            return np.stack(raw.columns, axis=1).ravel(), np.full(rows, len(raw.columns))
        by_row = np.arange(rows * len(raw.columns)).reshape(-1, rows).T.ravel()
        return pa.concat_arrays([*map(cells.text, raw.columns)]).take(by_row), np.full(rows, len(raw.columns))
    if cells.is_numeric(first) or (pa.types.is_string(first.type) and not split):
        return first, np.ones(rows, int)
    if pa.types.is_string(first.type):
        if list_style(first.slice(0, 200).to_pylist()) != SPACED:
            first = pc.utf8_trim_whitespace(pc.replace_substring_regex(first, r"""[\[\],;|'"]""", " "))
        first = pc.utf8_split_whitespace(pc.if_else(pc.equal(first, ""), None, pc.utf8_trim_whitespace(first)))
    return cells.from_arrow(pc.list_flatten(first)), pc.list_value_length(first).fill_null(0).to_numpy()


def list_style(texts: list[str | None]) -> tuple[str, str, str]:
    """What stands before, between and after the items, where it is not just spaces: ['a', 'b'] or a|b."""
    marked = [text for text in texts if text and re.search(r"^\[|[,;|]", text)]
    if 2 * len(marked) <= len(texts):
        return SPACED
    parts = re.fullmatch(r"""(\[?['"]?)[^,;|\s'"]+?(['"]?[,;|\s]\s*['"]?).*?(['"]?\]?)""", max(marked, key=len))
    return (parts[1], parts[2], parts[3]) if parts else ("[", ", ", "]")


def item_codes(lists: list[tuple[Column, Array]]) -> tuple[list[str], list[Array]]:
    depth = max(int(lengths.max()) for _, lengths in lists)
    if depth > MOST_ITEMS:
        raise BlendError(f"A list has {depth:,} items; the limit is {MOST_ITEMS:,}. Keep the best of each row.")
    check_memory(sum(4.0 * len(lengths) * lengths.max() for _, lengths in lists))
    items, codes = cells.encode([flat for flat, _ in lists])
    arrays = []
    for flat, (_, lengths) in zip(codes, lists, strict=True):
        array = np.full((len(lengths), max(lengths.max(), 1)), NO_ITEM, np.int32)
        array[np.arange(array.shape[1]) < lengths[:, None]] = flat
        arrays.append(np.ascontiguousarray(array.T))
    return items, arrays


def without_repeats(lists: Array) -> Array:
    ordered = -np.sort(-lists, axis=0)
    ordered[1:][ordered[1:] == ordered[:-1]] = NO_ITEM
    return -np.sort(-ordered, axis=0)
