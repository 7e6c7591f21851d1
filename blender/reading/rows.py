"""Where a sheet's rows lie among the training rows or the test rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import Array
from blender.core.errors import BlendError, count, some
from blender.reading import cells
from blender.reading.ids import IdPool, Ids, row_numbers
from blender.reading.sheets import Sheet


@dataclass(eq=False)
class RowSet:
    """The training rows or the test rows, in the order of the file that defines them."""

    source: str
    rows: int
    ids: Ids | None = None

    def places(self, sheet: Sheet) -> Array | None:
        """Where each of a sheet's rows lies here (-1: nowhere), or None if nothing says so."""
        if sheet.ids is not None and self.ids is not None:
            return sheet.ids.places_in(self.ids)
        if sheet.index is not None:
            numbers = row_numbers(sheet.index, self.rows)
            restarted = numbers is not None and sheet.rows < self.rows and (numbers == np.arange(sheet.rows)).all()
            if numbers is not None and not restarted:
                return numbers
            if self.ids is not None and not restarted:
                places = IdPool().add([sheet.index]).places_in(self.ids)
                if places.min() >= 0 and np.bincount(places).max() == 1:
                    return places
        return np.arange(self.rows) if sheet.rows == self.rows else None

    def share(self, sheet: Sheet) -> float:
        """The share of the sheet's rows that are these rows."""
        places = self.places(sheet)
        return 0.0 if places is None else float((places >= 0).mean())

    @classmethod
    def of(cls, sheet: Sheet) -> RowSet:
        return cls(str(sheet), sheet.rows, sheet.ids)

    def is_exactly(self, sheet: Sheet) -> bool:
        return sheet.rows == self.rows and self.share(sheet) == 1

    def positions(self, places: Array) -> Array | None:
        """For each row here, the sheet's row (-1: none). None if the sheet is in this very order."""
        if len(places) == self.rows and (places[1:] > places[:-1]).all() and places[0] == 0:
            return None
        positions = np.full(self.rows + 1, -1)
        positions[places] = np.arange(len(places))
        return positions[:-1]

    def shown(self, rows: Array) -> str:
        return some([self.ids.shown(row) if self.ids else f"row {row + 1}" for row in rows[:3]]) + ", ..." * (
            len(rows) > 3
        )


def as_test(sheet: Sheet, test: RowSet) -> Sheet:
    """In the order of the test rows, of which it must have each once."""
    places = test.places(sheet)
    if places is None:
        raise BlendError(
            f"it has {count(sheet.rows, 'row')} and no ids, but {test.source} has {test.rows:,}. "
            "Save it again with every test row."
        )
    positions, faults = test.positions(places), []
    if positions is not None:
        lacking, strangers = np.flatnonzero(positions < 0), np.flatnonzero(places < 0)
        own = RowSet.of(sheet)
        if len(lacking):
            faults.append(f"it lacks {count(len(lacking), 'id')} of {test.source} ({test.shown(lacking)})")
        if len(strangers):
            faults.append(f"it has {count(len(strangers), 'id')} not in {test.source} ({own.shown(strangers)})")
        if sheet.ids and len(sheet.ids.repeated):
            faults.append(f"it repeats {count(len(sheet.ids.repeated), 'id')} ({own.shown(sheet.ids.repeated)})")
    if faults:
        raise BlendError("; ".join(faults) + ". Save it again with each test id once, spelled the same, or check --id.")
    return sheet.taken(positions)


def as_oof(sheet: Sheet, places: Array, train: RowSet, order: Array | None) -> Sheet:
    """In the training rows' `order`. A row predicted several times, as in repeated folds, gets the mean."""
    positions = train.positions(places)
    if positions is not None and (positions >= 0).sum() < (known := places >= 0).sum():
        times = np.bincount(places[known], minlength=train.rows)
        if not all(cells.is_numeric(c) and not cells.is_whole(c) for model in sheet.models.values() for c in model):
            raise BlendError(f"it repeats ids ({train.shown(np.flatnonzero(times > 1))}). Keep one row for each id.")

        def mean(column: Array) -> Array:
            return (np.bincount(places[known], column[known], train.rows) / np.maximum(times, 1))[places]

        sheet = replace(sheet, models={k: [mean(c) for c in model] for k, model in sheet.models.items()}, extras={})
    return sheet.taken(positions if order is None else order if positions is None else positions[order])
