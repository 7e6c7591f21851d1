"""The two files that the others are read against: the sample submission and the labels."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from blender.errors import BlendError, count, some, unknown
from blender.library import Form
from blender.reading import cells, names, pieces, values
from blender.reading.cells import Column
from blender.reading.columns import Layout, Shape
from blender.reading.found import Raw
from blender.reading.ids import IdPool, id_columns, widened
from blender.reading.pieces import RowSet, Sheet
from blender.reading.tables import Table, about

MOST_CLASS_COLUMNS = 5_000


@dataclass
class Template:
    """The sample, or without one a test file: it gives the submission's look."""

    table: Table
    ids: list[int]
    values: list[int]

    @classmethod
    def of(cls, table: Table, known_ids: list[str], targets: list[str]) -> Template:
        with about(table):
            ids = id_columns(table, known_ids, targets)
            ids = ids if known_ids and ids else widened(table, ids)
        values = [c for c, name in enumerate(table.names) if c not in ids and not names.is_row_number(name)]
        if not ids and len(values) < len(table.names):  # an index that is part of the format
            ids = [next(c for c in range(len(table.names)) if c not in values)]
        return cls(table, ids, values)

    def titles(self, columns: list[int]) -> tuple[str, ...]:
        return tuple(self.table.names[column] for column in columns)

    @property
    def form(self) -> Form:
        columns = self.titles(sorted(self.ids + self.values))
        return Form(columns, self.titles(self.ids), self.table.header, self.table.separator)

    def load(self, pool: IdPool) -> tuple[RowSet, dict[str, Any], list[Column]]:
        """Its rows, its id columns and its value columns, all as text."""
        with about(self.table):
            columns = self.table.load(self.ids + self.values, [])
            keys = columns[: len(self.ids)]
            rows = RowSet(str(self.table), len(columns[0]), pool.add(keys) if keys else None)
            if rows.ids and len(rows.ids.repeated):
                raise BlendError(
                    f"it repeats {count(len(rows.ids.repeated), 'id')} ({rows.shown(rows.ids.repeated)}). "
                    "Name the id's columns with --id, or give another --sample."
                )
        return rows, dict(zip(self.titles(self.ids), keys, strict=True)), columns[len(self.ids) :]

    def holds_lists(self) -> bool:
        """Items that change places between rows, or numbered columns of distinct items; 'Class 1' is a label."""
        table, head = self.table, [self.table.head[column] for column in self.values]
        if any(table.look(column) == "fraction" for column in self.values):
            return False
        if len(head) == 1:
            rows = [cell.split() for cell in head[0]]
            places = {(item, place) for row in rows for place, item in enumerate(row)}
            moved = len(places) > len({item for item, _ in places}) or len(places) > 2 * len(rows)
            return moved and 10 * sum(len(row) > 1 for row in rows) >= 8 * len(rows)
        numbered = len({re.sub(r"\d+", "", name) for name in self.titles(self.values)}) == 1
        distinct = all(len(set(row)) == len(row) for row in zip(*head, strict=True))
        return len(head) > 2 and numbered and distinct and table.header


def choose_sample(tables: list[Table]) -> tuple[Table | None, list[Table]]:
    """The sample, and all the tables that are named like it."""
    ranked = [(rank, table) for table in tables if (rank := names.sample_rank(table.file.stem)) is not None]
    ranked = [(rank, table) for rank, table in ranked if not table.file.role]
    if not ranked:
        return None, []
    best = sorted((table for rank, table in ranked if rank == min(r for r, _ in ranked)), key=lambda t: len(str(t)))
    others = [table for table in best if (table.names, table.head[0][:20]) != (best[0].names, best[0].head[0][:20])]
    if others:
        raise BlendError(f"{some([best[0], *others])} could each be the sample submission. Name one with --sample.")
    return best[0], [table for _, table in ranked]


def target_columns(table: Table, ids: list[int], given: list[str], hints: list[tuple[str, ...]]) -> list[int]:
    """A labels file's targets: those given; those that a submission's header names, or lists the classes of; a
    conventional name; or its only other column."""
    if given:
        found = [table.find(name) for name in given]
        return [] if None in found else [column for column in found if column is not None]
    free = [c for c, n in enumerate(table.names) if c not in ids and not (names.is_row_number(n) or names.is_fold(n))]
    for hint in hints:
        named = [column for name in hint if (column := table.find(name)) in free and column is not None]
        if named and len(named) == len(hint):
            return named
        if len(hint) > 1:
            classes = {cells.label_key(name) for name in hint} | {
                names.words(name)[-1] for name in hint if name.strip("_ ")
            }
            listing = [c for c in free if 1 < len(own := set(map(cells.label_key, table.head[c]))) and own <= classes]
            listing = [c for c in listing if table.look(c) == "text"] or listing
            if len(listing) == 1:
                return listing
    usual = [c for c in free if table.header and names.only(table.names[c], names.LABEL_WORDS | names.TRUTH_WORDS)]
    if len(usual) == 1 or len(free) == 1:
        return usual or free
    return free if not table.header and names.has(table.file.stem, names.LABEL_WORDS) else []


def embedded_targets(tables: list[Table], ids: dict[Table, list[int]], targets: list[str]) -> dict[Table, list[int]]:
    """The truth inside OOF files: a column named as such, or the one plain column beside the predictions."""
    result = {}
    for table in tables:
        titles = table.names
        free = [
            c for c, n in enumerate(titles) if c not in ids[table] and not (names.is_row_number(n) or names.is_fold(n))
        ]
        plain = [c for c in free if not names.is_prediction(titles[c]) and not names.has(titles[c], names.ERROR_WORDS)]
        marked = {names.key(titles[c]) for c in free if names.is_prediction(titles[c])}
        for truth in (
            [c for c in free if names.is_truth(titles[c])],
            [c for name in targets if (c := table.find(name)) is not None and c in free],  # type: ignore[misc]
            [c for c in plain if names.only(titles[c], names.LABEL_WORDS) and not re.search(r"\d", titles[c])][:1],
            [c for c in plain if names.key(titles[c]) in marked],
            plain if marked and len(plain) == 1 else [],
        ):
            if table.header and truth and len(truth) < len(free) and table.look(truth[0]) != "array":
                if any(names.is_prediction(titles[c]) or table.look(c) == "fraction" for c in set(free) - set(truth)):
                    result[table] = truth
                    break
    return result


def load_labels(
    table: Table, ids: list[int], targets: list[int], extras: dict[str, int], pool: IdPool, lists: bool
) -> Sheet:
    with about(table):
        sheet = pieces.load(table, ids, Layout([], targets), extras, pool)
        if sheet.ids and len(repeated := sheet.ids.repeated):
            if lists and len(ids) == len(targets) == 1:
                return pieces.load_long(table, ids[0], targets[0], None, pool)
            if not names.is_id(sheet.id_names[0]) and len(ids) == 1:
                return replace(sheet, ids=None, id_names=())
            raise BlendError(
                f"it repeats {count(len(repeated), 'id')} ({RowSet('', 0, sheet.ids).shown(repeated)}). "
                "Keep one row for each id, or name all of the id's columns with --id."
            )
    return sheet


def united(sheets: list[Sheet], pool: IdPool) -> Sheet:
    """The labels of all rows that any of the sheets has, as per-fold OOF files need."""
    first = max(sheets, key=lambda sheet: (sheet.ids is not None, sheet.rows))
    if first.ids is None:
        return first
    ours = first.ids
    others = [s for s in sheets if s.ids and len(s.truth) == len(first.truth) and s.ids.places_in(ours).min() < 0]
    if not others and not len(ours.repeated):
        return first
    ids = pool.add([pa.concat_arrays([sheet.ids.keys for sheet in [first, *others] if sheet.ids])])
    kept = np.delete(np.arange(len(ids)), ids.repeated)
    truth = [
        np.concatenate(parts) if all(map(cells.is_numeric, parts)) else pa.concat_arrays([*map(cells.text, parts)])
        for parts in zip(*(sheet.truth for sheet in [first, *others]), strict=True)
    ]
    return Sheet(
        first.table,
        len(kept),
        pool.add([ids.keys.take(kept)]),
        first.id_names,
        truth=[cells.take(c, kept) for c in truth],
    )


def shape_of(
    targets: tuple[str, ...], truth: list[Column], columns: tuple[str, ...], numbers: bool, lists: bool
) -> Shape:
    """What a model should look like, from the labels and the submission's value `columns`."""
    if not truth:
        return Shape(columns, columns if len(columns) > 1 else (), lists=lists)
    if len(truth) > 1:
        return Shape(targets, targets, lists=lists)
    if numbers or not cells.is_whole(truth[0]):
        return Shape(targets, lists=lists)
    if lists and not cells.is_numeric(truth[0]):
        items, (codes,) = values.item_lists([Raw(truth, "the labels")], Shape(lists=True))
        if len(codes) > 1:
            return Shape(targets, tuple(items) * (len(items) <= MOST_CLASS_COLUMNS), True, lists, several_true=True)
        truth = [pa.array(items)]
    classes = cells.encode(truth)[0]
    if len(classes) == 2:
        classes.sort(key=lambda name: cells.truth_value(name) == 1)
    keys = {cells.label_key(name): name for name in classes}
    if len(columns) > len(classes) and set(map(cells.label_key, columns)) > set(keys):  # a class with no training row
        classes = cells.encode([pa.array([keys.get(cells.label_key(name), name) for name in columns])])[0]
    return Shape(targets, tuple(classes) if len(classes) <= MOST_CLASS_COLUMNS else (), of_classes=True, lists=lists)


def commonest(tables: list[Table]) -> Table:
    """A table with the commonest header; of equally common ones, the narrowest."""
    counts = Counter(tuple(map(names.same, table.names)) for table in tables)
    return max(tables, key=lambda t: (len(t.names) > 1, counts[tuple(map(names.same, t.names))], -len(t.names)))


def missing_column(option: str, name: str, table: Table) -> BlendError:
    return BlendError(f"{option}: {table} lacks this column. {unknown('column', name, table.names)}")


def contradicts(own: Column, labels: Column) -> bool:
    """A file's copy of the labels may be scaled or recoded, but must then still follow them row by row."""
    both = np.flatnonzero(~cells.absent(own) & ~cells.absent(labels))[:50_000]
    ours, theirs = (cells.encode([cells.take(column, both)])[1][0].astype(np.int64) for column in (own, labels))
    if len(both) < 2 or (ours == theirs).mean() > 0.99:
        return False
    if cells.is_numeric(own) and cells.is_numeric(labels) and min(ours.max(), theirs.max()) > 20:
        return bool(np.corrcoef(ours, theirs)[0, 1] < 0.9)
    finer, coarser = (ours, theirs) if ours.max() > theirs.max() else (theirs, ours)
    return len(np.unique(finer * (coarser.max() + 1) + coarser)) > 1.2 * (finer.max() + 1)
