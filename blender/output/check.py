"""Would the leaderboard accept this file?"""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blender import metrics
from blender.core.arrays import Array
from blender.core.errors import BlendError, about, count, some
from blender.metrics import Metric
from blender.reading import cells
from blender.reading.formats import open_table
from blender.reading.ids import JOINER
from blender.reading.template import Template

FIRST_ROWS = 5


@dataclass(frozen=True)
class Fault:
    kind: str
    message: str
    rows: tuple[int, ...] = ()  # the first few, counted from 1 below the header


def check(file: str | os.PathLike[str], sample: str | os.PathLike[str], metric: str | None = None) -> list[Fault]:
    """The faults of a submission file against the sample; none means that it is acceptable."""
    if not all(isinstance(path, str | os.PathLike) for path in (file, sample)):
        raise BlendError("check reads files, as the leaderboard does. Save the frames, and give their paths.")
    known = metrics.named(metric) if metric else None
    template = Template.of(open_table(os.fspath(sample), "--sample"), [], [])
    with about(sample):
        wanted = dict(zip(template.table.names, template.table.load(range(len(template.table.names)), []), strict=True))
    if not os.path.isfile(file):
        raise BlendError(f"{file}: there is no such file.")
    try:
        table = open_table(os.fspath(file), "FILE")
        with about(file):
            columns = table.load(range(len(table.names)), [])
    except BlendError as error:
        return [Fault("unreadable", str(error))]

    model, faults = template.table, []
    if table.separator != model.separator and len(model.names) > 1:
        faults.append(
            Fault("separator", f"Its separator is {table.separator!r}, and the sample's {model.separator!r}.")
        )
    if getattr(table, "skip", 0) > max(getattr(model, "skip", 0), table.header):
        faults.append(Fault("header", "It has lines above its header."))
    if (table.header, table.names) != (model.header, model.names):
        ours, theirs = (
            some(t.names, 12) if t.header else f"absent, with {count(len(t.names), 'column')}" for t in (table, model)
        )
        faults.append(Fault("header", f"Its header is {ours}; the sample's is {theirs}."))
    places = [table.find(name) for name in model.names]
    if None in places and len(table.names) != len(model.names):
        return faults
    by_name = columns if None in places else [columns[place] for place in places if place is not None]
    answers = {
        name: column
        for at, (name, column) in enumerate(zip(model.names, by_name, strict=True))
        if at not in template.carried
    }
    return faults + table_faults(answers, wanted, template.titles(template.ids), known)


def table_faults(
    columns: dict[str, Any], sample: dict[str, Any], ids: tuple[str, ...], metric: Metric | None
) -> list[Fault]:
    """Of columns that are named as the sample's. The sample may hold its ids alone."""
    faults = []
    rows, wanted = (len(next(iter(table.values()))) if table else None for table in (columns, sample))
    if wanted is not None and rows != wanted:
        faults.append(Fault("rows", f"It has {rows:,} rows, and the sample {wanted:,}."))
    if ids and sample:
        faults += _id_faults(
            *(pc.binary_join_element_wise(*(t[name] for name in ids), JOINER) for t in (columns, sample))
        )
    values = {name: column for name, column in columns.items() if name not in ids}
    numbers = []
    for name, column in values.items():
        found, parsed = _value_faults(name, column, sample.get(name), metric, len(values))
        faults += found
        numbers += [] if parsed is None else [parsed]
    if metric and metric.of_classes and len(numbers) > 1:
        faults += _fault("range", np.sum(numbers, axis=0) == 0, "every probability is 0")
    if metric and metric.answer == "list" and len(values) > 1:
        codes = np.sort(cells.encode([column.cast(pa.string()) for column in values.values()])[1], axis=0)
        faults += _fault("list", ((codes[1:] == codes[:-1]) & (codes[1:] >= 0)).any(axis=0), "an item is repeated")
    return faults


def _fault(kind: str, bad: Any, what: str, column: Any = None) -> list[Fault]:
    rows = np.flatnonzero(bad if isinstance(bad, np.ndarray) else bad.fill_null(False).to_numpy(zero_copy_only=False))
    if not len(rows):
        return []
    first = rows[:FIRST_ROWS].tolist()
    shown = [
        f"{row + 1}" + (f" ({str(column[row]).replace(JOINER, ' / ')[:40]!r})" if column is not None else "")
        for row in first
    ]
    return [
        Fault(kind, f"In {count(len(rows), 'row')} {what}; first: {', '.join(shown)}.", tuple(row + 1 for row in first))
    ]


def _id_faults(ours: Any, theirs: Any) -> list[Fault]:
    if ours.equals(theirs):
        return []
    repeats = pc.index_in(ours, ours).to_numpy() != np.arange(len(ours))
    return [
        *_fault("ids", pc.invert(pc.is_in(ours, theirs)), "the id is not in the sample", ours),
        *_fault("ids", repeats, "the id is a repeat", ours),
        *_fault("ids", pc.invert(pc.is_in(theirs, ours)), "of the sample the id is missing from the file", theirs),
    ]


def _value_faults(
    name: str, column: Any, sample: Any, metric: Metric | None, width: int
) -> tuple[list[Fault], Array | None]:
    answer, numbers = metric.answer if metric else None, None
    if pa.types.is_string(column.type):
        column = column.fill_null("")
        looks_numeric = sample is not None and pc.all(pc.match_substring_regex(sample, cells.NUMBER)).as_py()
        numeric = answer in ("number", "probability") or (looks_numeric and answer != "list")
        missing = pc.is_in(pc.utf8_lower(column), pa.array(cells.MISSING if numeric else ["", "nan"]))
        faults = _fault("missing", missing, f"{name} is missing")
        if numeric:
            valid = pc.match_substring_regex(column, cells.NUMBER)
            faults += _fault("kind", pc.invert(pc.or_(valid, missing)), f"{name} is not a number", column)
            numbers = pc.if_else(valid, column, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
        elif answer == "label" and sample is not None:
            number = pc.match_substring_regex(column, cells.NUMBER)
            if not pc.any(pc.match_substring_regex(sample, cells.NUMBER)).as_py():
                faults += _fault("kind", number, f"{name} is a number, where the sample has names", column)
        elif metric and answer == "list" and width == 1:
            faults += _list_faults(name, column, metric)
    else:
        numbers = column.to_numpy(zero_copy_only=False)
        faults = _fault("missing", np.isnan(numbers), f"{name} is missing")
    if numbers is not None:
        faults += _fault("infinite", np.isinf(numbers), f"{name} is infinite")
        finite = np.where(np.isfinite(numbers), numbers, 0)
        if metric and answer == "probability" and not metric.order_only:
            faults += _fault("range", (finite < 0) | (finite > 1), f"{name} is outside [0, 1]", column)
        if metric and metric.space == "log1p":
            faults += _fault("range", finite < 0, f"{name} is negative", column)
        if metric and answer == "label":
            faults += _fault(
                "kind", finite != np.round(finite), f"{name} is a fraction, and {metric.name} needs labels", column
            )
    return faults, numbers


def _list_faults(name: str, column: Any, metric: Metric) -> list[Fault]:
    lists = pc.utf8_split_whitespace(column)
    items, rows = pc.list_flatten(lists), pc.list_parent_indices(lists).to_numpy()
    codes = pc.dictionary_encode(items).indices.to_numpy()
    keys = np.sort(rows << 32 | codes)
    repeated, fractions = np.zeros((2, len(column)), bool)
    repeated[keys[1:][keys[1:] == keys[:-1]] >> 32] = True
    fractions[rows[pc.match_substring_regex(items, r"^0\.\d+$").to_numpy(zero_copy_only=False)]] = True
    return [
        *_fault(
            "list",
            pc.greater(pc.list_value_length(lists), metric.k or 2**30),
            f"{name} has more than {metric.k} items",
            column,
        ),
        *_fault("list", repeated, f"{name} repeats an item", column),
        *_fault("kind", fractions, f"{name} holds a probability, and {metric.name} needs items", column),
    ]
