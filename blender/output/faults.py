"""What a leaderboard would refuse in a submission's ids and values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blender.core.arrays import NO_ITEM, Array
from blender.core.errors import count
from blender.metrics import Metric
from blender.output.formats import Columns
from blender.tables import cells
from blender.tables.ids import JOINER

SHOWN_ROWS = 5  # enough to see a pattern, on one line
SHOWN_CHARACTERS = 40  # of a cell


@dataclass(frozen=True)
class Fault:
    kind: str
    message: str
    rows: tuple[int, ...] = ()  # the first few, counted from 1 below the header


def row_faults(rows: int, wanted: int) -> list[Fault]:
    return [] if rows == wanted else [Fault("rows", f"It has {count(rows, 'row')}, and should have {wanted:,}.")]


def id_faults(id_columns: list[Any], sample_columns: list[Any]) -> list[Fault]:
    """Any order of rows is accepted."""
    ids, wanted = (pc.binary_join_element_wise(*columns, JOINER) for columns in (id_columns, sample_columns))
    if ids.equals(wanted):
        return []
    repeats = pc.index_in(ids, ids).to_numpy() != np.arange(len(ids))
    return [
        *_faults("ids", pc.invert(pc.is_in(ids, wanted)), "the id is not in the sample", ids),
        *_faults("ids", repeats, "the id is a repeat", ids),
        *_faults("ids", pc.invert(pc.is_in(wanted, ids)), "of the sample the id is missing from the file", wanted),
    ]


def value_faults(columns: Columns, sample: Columns, metric: Metric | None) -> list[Fault]:
    """Of the columns that hold answers, as text or as numbers. The sample's cells, if given, show what is expected."""
    faults, numeric_columns = [], []
    for name, column in columns.items():
        numbers = None
        if not pa.types.is_string(column.type):
            numbers = column.to_numpy(zero_copy_only=False)
            faults += _faults("missing", np.isnan(numbers), f"{name} is missing")
        elif _should_be_numbers(sample.get(name), metric):
            numbers, unparsed = _parse_numbers(name, pc.ascii_trim_whitespace(column.fill_null("")))
            faults += unparsed
        else:
            faults += _text_faults(name, column.fill_null(""), sample.get(name), metric, len(columns))
        if numbers is not None:
            faults += _number_faults(name, numbers, column, metric)
            numeric_columns.append(numbers)
    if metric and metric.answer == "probability" and not metric.order_only and len(numeric_columns) > 1:
        faults += _faults("range", np.sum(numeric_columns, axis=0) == 0, "every probability is 0")
    if metric and metric.answer == "list" and len(columns) > 1:
        codes = np.sort(cells.encode([column.cast(pa.string()) for column in columns.values()])[1], axis=0)
        repeated = (codes[1:] == codes[:-1]) & (codes[1:] != NO_ITEM)
        faults += _faults("list", repeated.any(axis=0), "an item is repeated")
    return faults


def _is_number(column: Any) -> Any:
    return pc.match_substring_regex(column, cells.NUMBER)


def _should_be_numbers(sample: Any, metric: Metric | None) -> bool:
    answer = metric.answer if metric else None
    if answer in ("number", "probability"):
        return True
    return answer != "list" and sample is not None and bool(pc.all(_is_number(sample)).as_py())


def _parse_numbers(name: str, column: Any) -> tuple[Array, list[Fault]]:
    """The numbers, with NaN for each cell that is none, and the faults of those cells."""
    missing, valid = pc.is_in(pc.utf8_lower(column), pa.array(cells.MISSING)), _is_number(column)
    faults = _faults("missing", missing, f"{name} is missing")
    faults += _faults("kind", pc.invert(pc.or_(valid, missing)), f"{name} is not a number", column)
    return pc.if_else(valid, column, None).cast(pa.float64()).to_numpy(zero_copy_only=False), faults


def _number_faults(name: str, numbers: Array, column: Any, metric: Metric | None) -> list[Fault]:
    faults = _faults("infinite", np.isinf(numbers), f"{name} is infinite")
    if metric is None:
        return faults
    finite = np.where(np.isfinite(numbers), numbers, 0)
    if metric.answer == "probability" and not metric.order_only:
        faults += _faults("range", (finite < 0) | (finite > 1), f"{name} is outside [0, 1]", column)
    if metric.non_negative:
        faults += _faults("range", finite < 0, f"{name} is negative", column)
    if metric.answer == "label":
        what = f"{name} is a fraction, and {metric.name} needs labels"
        faults += _faults("kind", finite != np.round(finite), what, column)
    return faults


def _text_faults(name: str, column: Any, sample: Any, metric: Metric | None, width: int) -> list[Fault]:
    missing = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(column)), pa.array(["", "nan"]))
    faults = _faults("missing", missing, f"{name} is missing")
    if metric is None:
        return faults
    if metric.answer == "label" and sample is not None and not pc.any(_is_number(sample)).as_py():
        faults += _faults("kind", _is_number(column), f"{name} is a number, where the sample has names", column)
    if metric.answer == "list" and width == 1:
        faults += _list_faults(name, column, metric)
    return faults


def _list_faults(name: str, column: Any, metric: Metric) -> list[Fault]:
    lists = pc.utf8_split_whitespace(column)
    items, rows = pc.list_flatten(lists), pc.list_parent_indices(lists).to_numpy()
    # With the row in the high bits and the item's code in the low, one sort puts a row's repeats side by side.
    keys = np.sort(rows << 32 | pc.dictionary_encode(items).indices.to_numpy())
    repeated, fractions = np.zeros((2, len(column)), bool)
    repeated[keys[1:][keys[1:] == keys[:-1]] >> 32] = True
    fractions[rows[pc.match_substring_regex(items, r"^0\.\d+$").to_numpy(zero_copy_only=False)]] = True
    faults = []
    if metric.k:
        too_long = pc.greater(pc.list_value_length(lists), metric.k)
        faults += _faults("list", too_long, f"{name} has more than {metric.k} items", column)
    faults += _faults("list", repeated, f"{name} repeats an item", column)
    faults += _faults("kind", fractions, f"{name} holds a probability, and {metric.name} needs items", column)
    return faults


def _faults(kind: str, bad: Any, what: str, column: Any = None) -> list[Fault]:
    """One fault for the rows that the mask `bad` marks, or none. With `column`, the message shows their cells."""
    if not isinstance(bad, np.ndarray):
        bad = bad.fill_null(False).to_numpy(zero_copy_only=False)
    rows = np.flatnonzero(bad)
    if not len(rows):
        return []
    first = rows[:SHOWN_ROWS].tolist()
    shown = ", ".join(_row_and_cell(row, column) for row in first)
    return [Fault(kind, f"In {count(len(rows), 'row')} {what}; first: {shown}.", tuple(row + 1 for row in first))]


def _row_and_cell(row: int, column: Any) -> str:
    if column is None:
        return str(row + 1)
    cell = str(column[row]).replace(JOINER, " / ")
    return f"{row + 1} ({cell[:SHOWN_CHARACTERS]!r})"
