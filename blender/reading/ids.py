"""Which columns are the id, and where one file's rows lie among another's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blender.core.arrays import Array
from blender.core.threads import Memo
from blender.reading import cells, dates, names
from blender.reading.tables import Table

JOINER = "\x1f"
MOSTLY = 0.9
RESERVED = names.PREDICTION_WORDS | names.OOF_WORDS | names.TRUTH_WORDS | names.LABEL_WORDS | names.FOLD_WORDS


def id_columns(table: Table, known: Sequence[str], values: Sequence[str] = ()) -> list[int]:
    """The columns named `known`; else a unique column named like an id; else a unique first one that may be an id.

    `values` names columns that are certainly not ids.
    """
    if found := table.find_all(known):
        return found
    if len(table.names) == 1:
        return []
    taken = {table.find(name) for name in values}
    columns = [c for c, name in enumerate(table.names) if c not in taken and not names.is_row_number(name)]
    if len(known) > 1 and not table.header:
        return columns[: len(known)] if not table.is_array else []
    named = [c for c in columns if names.is_id(table.names[c]) and _unique(table, c)]
    edges = columns[: 2 if len(columns) == 2 else 1] if len(columns) > 1 or taken - {None} else []
    plain = [c for c in edges if not names.has(table.names[c], RESERVED) and table.look(c) in ("whole", "text")]
    if table.is_array:  # its whole numbers are ids only beside fractions
        plain = [
            c
            for c in plain
            if table.look(len(table.names) - 1) == "fraction" and not set(table.head[c]) <= {"0.0", "1.0"}
        ]
    # A saved index that is no row number is an id that lost its name.
    index = [c for c, name in enumerate(table.names) if names.is_row_number(name) and table.look(c) == "text"]
    return (named or [c for c in plain if _unique(table, c)] or index)[:1]


def widened(table: Table, ids: list[int]) -> list[int]:
    """The id of a file that sets the rows, judged on all of them: further columns join it until rows are distinct."""
    plain = [c for c, name in enumerate(table.names) if table.look(c) != "fraction" and not names.is_row_number(name)]
    spare = [column for column in plain if column not in ids][:3]
    if len(table.names) <= 2 or not spare or table.is_array:
        return ids
    for extra in range(0 if ids else 2, len(spare) + 1):
        chosen = sorted(ids + spare[:extra])
        if len(chosen) < len(table.names):
            keys = joined(table.load(chosen, []))
            if len(pc.unique(keys)) >= (len(keys) if extra else MOSTLY * len(keys)):
                return chosen
    return ids


def _unique(table: Table, column: int) -> bool:
    head = table.head[column]
    return len(set(head)) >= min(MOSTLY * len(head), max(len(head) - 1, min(len(head), 2)))


def joined(columns: Sequence[Any]) -> Any:
    """One key for each row."""
    keys = [_respelled(column) if len(column) else column for column in columns]
    return keys[0] if len(keys) == 1 else pc.binary_join_element_wise(*keys, JOINER)


def split(keys: Any, parts: int) -> list[Any]:
    return [keys] if parts == 1 else [pc.list_element(pc.split_pattern(keys, JOINER), part) for part in range(parts)]


def _respelled(column: Any) -> Any:
    """Ids are text, but programs rewrite whole columns on the way: 7 as 7.0, and dates in their own style."""
    first = column[0].as_py()
    if first.endswith(".0") and pc.all(pc.ends_with(column, ".0")).as_py():
        return cells.plain_names(column)
    return dates.in_iso(column) if dates.is_respelled(first) else column


@dataclass(eq=False)
class IdSet:
    """The ids of one or more files. Files that list the same ids share it, and each keeps only its own order."""

    keys: Any
    memo: Memo = field(default_factory=Memo)

    def places_in(self, other: IdSet) -> Array:
        """Each key's first place in `other`, or -1."""
        return self.memo.get(other, lambda: _places(self.keys, other.keys))


def _places(keys: Any, among: Any) -> Array:
    return pc.index_in(keys, among).fill_null(-1).to_numpy()


@dataclass(eq=False)
class Ids:
    among: IdSet
    order: Array | None = None  # each row's place in the set; None if the rows are the set as it stands

    def __len__(self) -> int:
        return len(self.among.keys if self.order is None else self.order)

    @property
    def keys(self) -> Any:
        return cells.take(self.among.keys, self.order)

    def shown(self, row: int) -> str:
        return self.among.keys[int(row if self.order is None else self.order[row])].as_py().replace(JOINER, " / ")

    @cached_property
    def repeated(self) -> Array:
        """The rows whose id stood in an earlier row."""
        return np.flatnonzero(self.places_in(self) != np.arange(len(self)))

    @cached_property
    def _rows(self) -> Array:
        """The first row of each key of the set, then -1."""
        rows = np.full(len(self.among.keys) + 1, -1, np.int32)
        rows[slice(-2, None, -1) if self.order is None else self.order[::-1]] = np.arange(len(self))[::-1]
        return rows

    def places_in(self, other: Ids) -> Array:
        """Each row's place in `other`, or -1."""
        places = self.among.places_in(other.among)
        return other._rows[places if self.order is None else places[self.order]]


class IdPool:
    """Keeps one copy of each set of ids, however many files repeat it: ids take more room than predictions."""

    def __init__(self) -> None:
        self._sets: list[IdSet] = []
        self._lock = Lock()

    def add(self, columns: Sequence[Any]) -> Ids:
        keys = joined(columns)
        with self._lock:
            known = [ids for ids in self._sets if len(ids.keys) == len(keys)][:4]
            if not known:
                self._sets.append(IdSet(keys))
                return Ids(self._sets[-1])
        for ids in known:
            if ids.keys.equals(keys):
                return Ids(ids)
        for ids in known:
            if (places := _places(keys, ids.keys)).min() >= 0:
                return Ids(ids, places)
        with self._lock:
            self._sets.append(IdSet(keys))
            return Ids(self._sets[-1])


def row_numbers(column: Any, rows: int) -> Array | None:
    """A saved index as positions among `rows` rows, if it can be that."""
    try:
        numbers = column.cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    numbers = numbers - (len(numbers) == rows == numbers.max())  # R counts from 1
    return numbers if numbers.min() >= 0 and numbers.max() < rows and np.bincount(numbers).max() == 1 else None
