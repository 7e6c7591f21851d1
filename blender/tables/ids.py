"""Ids, and where one table's rows lie among another's."""

from __future__ import annotations

import re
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
from blender.tables import cells, dates

JOINER = "\x1f"  # between the parts of an id of several columns
EXPONENT = r"\d(\.\d+)?e\+(0\d|1[0-5])"  # of a number that a float holds exactly
MOST_COMPARED_SETS = 4  # a folder has few sets of ids of one length: the training rows', the test rows', a stray


def joined(columns: Sequence[Any]) -> Any:
    """One key for each row."""
    keys = [_respelled(column) if len(column) else column for column in columns]
    return keys[0] if len(keys) == 1 else pc.binary_join_element_wise(*keys, JOINER)


def _respelled(column: Any) -> Any:
    """Ids are text, but programs rewrite whole columns on the way: 7 as 7.0, 100000 as 1e+05, dates in any style."""
    first = column[0].as_py()
    if first.endswith(".0") and pc.all(pc.ends_with(column, ".0")).as_py():
        return cells.plain_names(column)
    if re.fullmatch(rf"\d+|{EXPONENT}", first) and ord("+") in np.frombuffer(column.buffers()[2], np.uint8):
        return _without_exponents(column)
    return dates.in_iso(column) if dates.is_respelled(first) else column


def _without_exponents(column: Any) -> Any:
    """R shortens round numbers, and np.savetxt writes them all so."""
    short = pc.match_substring_regex(column, f"^{EXPONENT}$")
    try:
        numbers = column.filter(short).cast(pa.float64()).cast(pa.int64())
    except pa.ArrowInvalid:  # they are not whole numbers
        return column
    return pc.replace_with_mask(column, short, numbers.cast(pa.string()))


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

    def columns(self, parts: int) -> list[Any]:
        """The keys, cut into the columns that they were joined from."""
        if parts == 1:
            return [self.keys]
        return [pc.list_element(pc.split_pattern(self.keys, JOINER), part) for part in range(parts)]

    @cached_property
    def numbers(self) -> Array | None:
        """The ids as integers, if that is what they are."""
        try:
            return self.keys.cast(pa.int64()).to_numpy()
        except pa.ArrowInvalid:
            return None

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
        self._known: list[Ids] = []
        self._lock = Lock()

    def add(self, columns: Sequence[Any]) -> Ids:
        """The same ids in the same order as a known set give that very object."""
        keys = joined(columns)
        with self._lock:
            known = [ids for ids in self._known if len(ids) == len(keys)][:MOST_COMPARED_SETS]
            if not known:
                return self._new(keys)
        for ids in known:
            if ids.keys.equals(keys):
                return ids
        for ids in known:
            if (places := _places(keys, ids.keys)).min() >= 0:
                return Ids(ids.among, places)
        with self._lock:
            return self._new(keys)

    def _new(self, keys: Any) -> Ids:
        self._known.append(Ids(IdSet(keys)))
        return self._known[-1]
