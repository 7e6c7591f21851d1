"""A table's predictions, loaded."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.reading import cells, names
from blender.reading.cells import Column
from blender.reading.columns import Layout
from blender.reading.ids import IdPool, Ids
from blender.reading.tables import Table


@dataclass(eq=False)
class Sheet:
    """The loaded columns of one table."""

    table: Table
    rows: int
    ids: Ids | None = None
    id_names: tuple[str, ...] = ()
    index: Any = None  # a saved index, as text
    models: dict[str, list[Column]] = field(default_factory=dict)
    truth: list[Column] = field(default_factory=list)
    extras: dict[str, Column] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)  # columns that were not taken for models
    by_name: bool = True
    fault: str = ""  # what is wrong with its columns, which matters only if its rows are the right ones

    def __str__(self) -> str:
        return str(self.table)

    def taken(self, positions: Array | None) -> Sheet:
        """Its rows at these positions, -1 being a row that it lacks."""
        if positions is None:
            return self
        return replace(
            self,
            rows=len(positions),
            ids=None,
            models={label: [cells.take(c, positions) for c in columns] for label, columns in self.models.items()},
            truth=[cells.take(column, positions) for column in self.truth],
            extras={name: cells.take(column, positions) for name, column in self.extras.items()},
        )


def load(table: Table, ids: list[int], layout: Layout, extras: dict[str, int], pool: IdPool) -> Sheet:
    index = [] if ids else [c for c, name in enumerate(table.names) if table.header and names.is_row_number(name)][:1]
    wanted = [column for group in layout.groups for part in group.parts for column in part]
    wanted = list(dict.fromkeys([*wanted, *layout.truth, *extras.values()]))
    loaded = table.load(ids + index, wanted)
    keys, values = loaded[: len(ids + index)], dict(zip(wanted, loaded[len(ids + index) :], strict=True))
    sheet = Sheet(table, len(loaded[0]), id_names=tuple(table.names[column] for column in ids), dropped=layout.dropped)
    if not sheet.rows:
        raise BlendError("it has no rows.")
    sheet.ids, sheet.index = pool.add(keys) if ids else None, keys[0] if index else None
    for group in layout.groups:
        label = group.label if group.label not in sheet.models else f"{group.label}_{len(sheet.models)}"
        sheet.models[label] = [averaged([values[c] for c in folds]) for folds in zip(*group.parts, strict=True)]
    sheet.by_name = layout.by_name
    sheet.truth = [values[column] for column in layout.truth]
    sheet.extras = {name: values[column] for name, column in extras.items()}
    return sheet


def averaged(folds: list[Column], partial: bool = True) -> Column:
    """The mean of a model's folds; with `partial`, of those that have the row. Text takes the commonest cell."""
    if len(folds) == 1:
        return folds[0]
    if all(map(cells.is_numeric, folds)) and not all(map(cells.is_whole, folds)):
        values = np.stack(folds, dtype=float)
        if not partial:
            return values.mean(axis=0)
        present = ~np.isnan(values)
        return np.where(present.any(axis=0), np.nansum(values, axis=0) / np.maximum(present.sum(axis=0), 1), np.nan)
    labels, codes = cells.encode(folds)
    stacked = np.sort(np.stack(codes), axis=0)
    votes = np.stack([(stacked == row).sum(axis=0) * (row >= 0) for row in stacked])
    winners = np.take_along_axis(stacked, votes.argmax(axis=0)[None], axis=0)[0]
    if all(map(cells.is_numeric, folds)):
        return cells.take(np.array(labels, dtype=float), winners)
    return cells.take(pa.array(labels, pa.string()), winners)


def long_columns(table: Table) -> tuple[int, int, int] | None:
    """The user, item and score (or rank) columns, if the table has a row for each item of each user."""
    columns = [c for c, name in enumerate(table.names) if not (names.is_row_number(name) or names.is_fold(name))]
    if len(columns) not in (3, 4):
        return None
    user, item, *scores = columns
    pairs = set(zip(table.head[user], table.head[item], strict=True))
    repeats = len(set(table.head[user])) < len(table.head[user]) or names.only(
        table.names[scores[-1]], {"score", "rank"}
    )
    numeric = all(table.look(column) in ("fraction", "whole") for column in scores)
    if not (repeats and numeric and table.look(item) in ("whole", "text") and 2 * len(pairs) > len(table.head[user])):
        return None
    scores = [c for c in scores if not names.has(table.names[c], names.LABEL_WORDS | names.TRUTH_WORDS)] or scores
    return user, item, next((column for column in scores if table.look(column) == "fraction"), scores[-1])


def load_long(table: Table, user: int, item: int, score: int | None, pool: IdPool) -> Sheet:
    """Each user's items as a list, best first; equal scores go by the item's name. Without a score, they are truth."""
    users, items, *scores = table.load([user, item], [] if score is None else [score])
    value = cells.numbers(scores[0], "of scores") if scores else np.zeros(len(users))
    if np.isnan(value).any():
        raise BlendError(
            f"the score in row {int(np.isnan(value).argmax()) + 1:,} is missing. Fill it in, or drop the row."
        )
    rising = score is not None and names.has(table.names[score], {"rank", "position", "pos"})
    coded = pc.dictionary_encode(users)
    owner = coded.indices.to_numpy()
    order = np.lexsort((cells.encode([items])[1][0], value if rising else -value, owner))
    offsets = np.concatenate([[0], np.cumsum(np.bincount(owner))]).astype(np.int32)
    lists = pa.ListArray.from_arrays(offsets, items.take(order))
    sheet = Sheet(table, len(lists), pool.add([coded.dictionary]), (table.names[user],))
    sheet.models, sheet.truth = ({}, [lists]) if score is None else ({"": [lists]}, [])
    return sheet
