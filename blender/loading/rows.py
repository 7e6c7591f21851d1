"""Alignment: where a source's rows lie among the training rows or the test rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from blender.core.arrays import Array, subsample
from blender.core.errors import BlendError, about, count, some
from blender.core.manifest import Source
from blender.loading.sources import columns_of, count_rows, ids_of, table_of
from blender.tables import Catalog, Column, Ids, cells

Positions = Array | slice | None  # of a source's rows, in the order wanted; -1 is a row that it lacks, None is all
MOST_REPEATS = 100  # of cross-validation
FEWEST_REPEATED = 0.1  # repeated validation predicts many rows again; a smaller share of repeats is a fault


@dataclass(frozen=True, eq=False)
class Rows:
    """The training rows or the test rows, as the source that defines them lists them."""

    catalog: Catalog
    source: Source
    count: int
    ids: Ids | None
    each_once: bool  # every source must have each of the rows, once, and no others
    selection: Positions = None  # the rows to give, and their order

    @classmethod
    def for_test(cls, source: Source, catalog: Catalog) -> Rows:
        with about(source.file):
            ids = ids_of(source, catalog)
            rows = cls(catalog, source, len(ids) if ids else count_rows(source, catalog), ids, True)
            if ids and len(ids.repeated):
                raise BlendError(
                    f"it repeats {count(len(ids.repeated), 'id')} ({_shown(ids, ids.repeated)}). "
                    "Name all of the id's columns with --id, or give another --sample."
                )
        return rows

    @classmethod
    def for_training(cls, labels: Sequence[Source], catalog: Catalog) -> Rows:
        """All rows that have a label. They are given in id order, so that a file's row order cannot change a fit."""
        with about(labels[0].file):
            every = [ids for source in labels if (ids := ids_of(source, catalog))]
            if len(every) < len(labels):
                return cls(catalog, labels[0], count_rows(labels[0], catalog), None, False)
        if len({len(source.id) for source in labels}) > 1:
            raise BlendError(f"{some(source.file for source in labels)}: their ids have different numbers of columns.")
        ids = every[0] if len(every) == 1 else catalog.pooled([pa.concat_arrays([own.keys for own in every])])
        if len(ids.repeated):
            ids = catalog.pooled([ids.keys.take(np.delete(np.arange(len(ids)), ids.repeated))])
        order = catalog.remember(("order", ids), lambda: cells.in_order(ids.keys))
        return cls(catalog, labels[0], len(ids), ids, False, None if _is_rising(order) else order)

    def __str__(self) -> str:
        return self.source.file

    def subsample(self, most: int) -> Rows:
        """Evenly spaced rows, for a look at the values."""
        every = subsample(self.count, most)
        return replace(self, selection=self.selection[every] if isinstance(self.selection, np.ndarray) else every)

    def places(self, source: Source) -> Array | None:
        """Where each of a source's rows lies here (-1: nowhere), or None if nothing says so."""
        if ids := ids_of(source, self.catalog):
            if ids is self.ids:
                return np.arange(self.count)
            return ids.places_in(self.ids) if self.ids else None
        if source.row_number is None:
            return np.arange(self.count) if count_rows(source, self.catalog) == self.count else None
        numbers = self.catalog.ids(table_of(source, self.catalog), [source.row_number]).numbers
        if numbers is None:
            return None
        places = numbers - source.first_row
        return np.where((places >= 0) & (places < self.count), places, -1)

    def share(self, source: Source) -> float:
        """The share of the source's rows that are these rows."""
        if self.are_in_order(source):
            return 1.0
        places = self.places(source)
        return 0.0 if places is None else float((places >= 0).mean())

    def are_those_of(self, source: Source) -> bool:
        return count_rows(source, self.catalog) == self.count and self.share(source) == 1

    def read(self, source: Source) -> list[list[Column]]:
        """The source's columns on these rows: once, or for repeated validation once for each repeat."""
        columns = columns_of(source, self.catalog)
        return [[cells.take(column, positions) for column in columns] for positions in self.positions(source)]

    def positions(self, source: Source) -> list[Positions]:
        if self.are_in_order(source):
            return [self.selection]
        places, times = self._places_and_times(source)
        found = []
        remaining = np.flatnonzero(places >= 0)
        for repeat in range(times.max(), 0, -1):
            positions = np.full(self.count, -1)
            positions[places[remaining]] = remaining
            found.append(cells.take(positions, self.selection))
            if repeat > 1:
                remaining = remaining[positions[places[remaining]] != remaining]
        return found

    def _places_and_times(self, source: Source) -> tuple[Array, Array]:
        """Also how many times the source has each of the rows."""
        places = self.places(source)
        if places is None or (places.max() < 0 and not self.each_once):
            raise BlendError(self.why_unmatched(source))
        times = np.bincount(places[places >= 0], minlength=self.count)
        if self.each_once:
            self._check_each_once(source, places, times)
        elif times.max() > MOST_REPEATS or 0 < (times > 1).sum() < FEWEST_REPEATED * (times > 0).sum():
            repeated = np.flatnonzero(times > 1)
            raise BlendError(
                f"it repeats {count(len(repeated), 'id')} ({_shown(self.ids, repeated)}). "
                "Keep one row for each id, or name all of the id's columns with --id."
            )
        return places, times

    def are_in_order(self, source: Source) -> bool:
        if source.by_position:
            return count_rows(source, self.catalog) == self.count
        return self.ids is not None and ids_of(source, self.catalog) is self.ids

    def check(self, source: Source) -> None:
        """Raises unless the source has each of the rows, once."""
        if not self.are_in_order(source):
            self._places_and_times(source)

    def why_unmatched(self, source: Source) -> str:
        ids, rows = ids_of(source, self.catalog), count_rows(source, self.catalog)
        if self.each_once:
            remedy = "Save it again with every test row."
        elif self.catalog.is_file(source.file):
            remedy = "Give the labels of its rows with --train and --target, or check --id."
        else:
            remedy = "Give one prediction for each label, with the same ids or index."
        if ids and self.ids:
            return f"its ids ({ids.shown(0)}, ...) are not those of {self} ({self.ids.shown(0)}, ...). {remedy}"
        if ids:
            return f"it has {count(rows, 'row')} with ids, but {self} has {self.count:,} without. {remedy}"
        return f"it has {count(rows, 'row')} and no ids, but {self} has {self.count:,}. {remedy}"

    def _check_each_once(self, source: Source, places: Array, times: Array) -> None:
        lacking, strangers, repeated = (np.flatnonzero(rows) for rows in (times == 0, places < 0, times > 1))
        faults = []
        if len(lacking) and not (source.is_long and len(lacking) < len(places)):  # there, an empty list has no row
            faults.append(f"it lacks {count(len(lacking), 'id')} of {self} ({_shown(self.ids, lacking)})")
        if len(strangers):
            own = _shown(ids_of(source, self.catalog), strangers)
            faults.append(f"it has {count(len(strangers), 'id')} not in {self} ({own})")
        if len(repeated):
            faults.append(f"it repeats {count(len(repeated), 'id')} ({_shown(self.ids, repeated)})")
        if faults:
            raise BlendError(
                "; ".join(faults) + ". Save it again with each test id once, spelled the same, or check --id."
            )


def _shown(ids: Ids | None, rows: Array) -> str:
    first = some(ids.shown(row) if ids else f"row {row + 1}" for row in rows[:3].tolist())
    return f"{first}, ..." if len(rows) > 3 else first


def _is_rising(order: Array) -> bool:
    return bool((order[1:] > order[:-1]).all())
