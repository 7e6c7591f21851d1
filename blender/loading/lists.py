"""Top-N lists as arrays of item numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blender.core.arrays import NO_ITEM, Array
from blender.core.errors import BlendError
from blender.core.form import SPACED
from blender.core.limits import MOST_ITEMS, check_memory
from blender.tables import Column, cells
from blender.tables.table import HEAD_ROWS

NUMPY_SCALAR = r"np\.\w+\(([^()]*)\)"  # as NumPy 2 prints the items of list(array)
PADDING = "-1"


class Items(NamedTuple):
    flat: Column  # row after row
    lengths: Array  # of each row's list


def items_of(columns: Sequence[Column], split: bool, classes: Sequence[str] = ()) -> Items:
    """From lists in a cell (if `split`), an item to a column, or a score for each of `classes`."""
    first, rows = columns[0], len(columns[0])
    if classes or not all(map(cells.is_whole, columns)):
        return _ranked_classes(columns, classes)
    if len(columns) > 1:
        by_row = np.arange(rows * len(columns)).reshape(-1, rows).T.ravel()
        return Items(cells.concatenate(columns).take(by_row), np.full(rows, len(columns)))
    if cells.is_numeric(first) or (cells.is_text(first) and not split):
        return Items(first, np.ones(rows, int))
    if cells.is_text(first):
        if list_style(first.slice(0, HEAD_ROWS).to_pylist()) != SPACED:
            first = pc.replace_substring_regex(first, NUMPY_SCALAR, r"\1")
            first = pc.replace_substring_regex(first, r"""[\[\],;|'"]""", " ")
        first = pc.utf8_trim_whitespace(first)
        first = pc.utf8_split_whitespace(pc.if_else(pc.equal(first, ""), None, first))
    return Items(cells.from_arrow(pc.list_flatten(first)), pc.list_value_length(first).fill_null(0).to_numpy())


def _ranked_classes(columns: Sequence[Column], classes: Sequence[str]) -> Items:
    if len(columns) != len(classes):
        raise BlendError("it holds scores that belong to no named items. Give lists, or a column for each class.")
    scores = np.stack([cells.numbers(column, "of scores") for column in columns], axis=1)
    order = np.where(np.isnan(scores).any(axis=1, keepdims=True), -1, np.argsort(-scores, axis=1, kind="stable"))
    return Items(cells.take(pa.array(classes), order.ravel()), np.full(len(scores), len(classes)))


def list_style(texts: Sequence[str | None]) -> tuple[str, str, str]:
    """What stands before, between and after the items, where it is not just spaces: ['a', 'b'] or a|b."""
    present = [re.sub(NUMPY_SCALAR, r"\1", text) for text in texts if text]
    marked = [text for text in present if re.search(r"^\[|[,;|]", text)]
    if 2 * len(marked) <= len(present):
        return SPACED
    parts = re.fullmatch(r"""(\[?['"]?)[^,;|\s'"]+?(['"]?[,;|\s]\s*['"]?).*?(['"]?\]?)""", max(marked, key=len))
    return (parts[1], parts[2], parts[3]) if parts else ("[", ", ", "]")


def encode_lists(lists: Sequence[Items]) -> tuple[list[str], list[Array]]:
    """The sorted items of all lists, and each one's (depth, rows) indices into them."""
    depth = max(int(lengths.max()) for _, lengths in lists)
    if depth > MOST_ITEMS:
        raise BlendError(f"A list has {depth:,} items; the limit is {MOST_ITEMS:,}. Keep the best of each row.")
    check_memory(sum(np.int32().itemsize * len(lengths) * float(lengths.max()) for _, lengths in lists))
    items, codes = cells.encode([flat for flat, _ in lists])
    arrays = []
    for flat, (_, lengths) in zip(codes, lists, strict=True):
        array = np.full((len(lengths), max(lengths.max(), 1)), NO_ITEM, np.int32)
        array[np.arange(array.shape[1]) < lengths[:, None]] = flat
        arrays.append(np.ascontiguousarray(array.T))
    return items, arrays


def without_padding(lists: Array, items: list[str], y: Array | None) -> Array:
    """Arrays fill short lists up with -1. It is an item only if it is a label, or a list goes on after it."""
    if PADDING not in items or len(lists) == 1 or (y is not None and (y == items.index(PADDING)).any()):
        return lists
    padded = lists == items.index(PADDING)
    if (padded[:-1] & ~padded[1:] & (lists[1:] != NO_ITEM)).any():
        return lists
    return np.where(padded, NO_ITEM, lists)


def without_repeats(lists: Array) -> Array:
    ordered = -np.sort(-lists, axis=0)
    ordered[1:][ordered[1:] == ordered[:-1]] = NO_ITEM
    return -np.sort(-ordered, axis=0)
