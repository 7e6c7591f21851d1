"""The file that gives the submission its look: the sample, or without one a typical test file."""

from __future__ import annotations

import os
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from blender.core.arrays import Array
from blender.core.errors import BlendError, about, count, some
from blender.core.form import Form
from blender.reading import cells, columns, names, sheets
from blender.reading.cells import Column
from blender.reading.formats import open_table
from blender.reading.ids import IdPool, id_columns, widened
from blender.reading.objects import frame_columns
from blender.reading.rows import RowSet
from blender.reading.survey import Survey, is_meant, role_of
from blender.reading.tables import Table
from blender.reading.typed import in_memory
from blender.reading.walk import File


@dataclass
class Template:
    table: Table
    ids: list[int]
    values: list[int]
    is_sample: bool = True
    long: bool = False
    carried: tuple[int, ...] = ()  # text beside the numbers to fill in, copied from the sample

    @classmethod
    def of(cls, table: Table, known_ids: list[str], targets: list[str]) -> Template:
        with about(table):
            ids = table.find_all(known_ids) or widened(table, id_columns(table, known_ids, targets))
        values = [c for c, name in enumerate(table.names) if c not in ids and not names.is_row_number(name)]
        if not ids and len(values) < len(table.names):  # an index that is part of the format
            ids = [next(c for c in range(len(table.names)) if c not in values)]
        if not values:
            raise BlendError(f"{table} has no column beside its id. Check --id and --sample.")
        numeric = [column for column in values if table.look(column) in ("whole", "fraction")]
        carried = tuple(c for c in values if numeric and c not in numeric and not names.is_prediction(table.names[c]))
        return cls(table, ids, [column for column in values if column not in carried], carried=carried)

    def titles(self, columns: list[int]) -> tuple[str, ...]:
        return tuple(self.table.names[column] for column in columns)

    @property
    def form(self) -> Form:
        table, columns = self.table, self.titles(sorted([*self.ids, *self.carried, *self.values]))
        return Form(
            columns,
            self.titles([*self.ids, *self.carried]),
            table.header or table.is_array,
            table.separator,
            long=self.long,
        )

    def load(self, pool: IdPool) -> tuple[RowSet, dict[str, Any], list[Column]]:
        """Its rows, its id columns and its value columns, all as text."""
        with about(self.table):
            copied = [*self.ids, *self.carried]
            columns = self.table.load(copied + self.values, [])
            keys = columns[: len(self.ids)]
            rows = RowSet(str(self.table), len(columns[0]), pool.add(keys) if keys else None)
            if rows.ids and len(rows.ids.repeated):
                raise BlendError(
                    f"it repeats {count(len(rows.ids.repeated), 'id')} ({rows.shown(rows.ids.repeated)}). "
                    "Name the id's columns with --id, or give another --sample."
                )
        return rows, dict(zip(self.titles(copied), columns, strict=False)), columns[len(copied) :]

    def id_values(self) -> dict[str, Array]:
        """The numeric ids of a frame in memory, which go back to the caller as numbers."""
        held = getattr(self.table, "columns", None)
        return {self.table.names[c]: held[c] for c in self.ids if cells.is_numeric(held[c])} if held else {}

    def holds_lists(self) -> bool:
        """Items that change places between rows, or numbered columns of distinct items; 'Class 1' is a label."""
        table = self.table
        if self.long or not self.values or any(table.look(column) == "fraction" for column in self.values):
            return self.long
        head = [table.head[column] for column in self.values]
        if len(head) == 1:
            rows = [cell.split() for cell in head[0]]
            places = {(item, place) for row in rows for place, item in enumerate(row)}
            moved = len(places) > len({item for item, _ in places}) or len(places) > 2 * len(rows)
            return moved and 10 * sum(len(row) > 1 for row in rows) >= 8 * len(rows)
        numbered = len({re.sub(r"\d+", "", name) for name in self.titles(self.values)}) == 1
        distinct = all(len(set(row)) == len(row) for row in zip(*head, strict=True))
        return len(head) > 2 and numbered and distinct and table.header

    def outputs(self, others: list[Table], lists: bool) -> tuple[str, ...]:
        """The names of what is to be predicted. A test file's columns may instead be its models, or its folds."""
        titles = self.titles(self.values)
        if self.long or (len(titles) == 1 and not self.table.header):
            return ()
        if self.is_sample or len(titles) == 1 or lists:
            return titles
        header = sorted(map(names.same, self.table.names))
        twins = sum(sorted(map(names.same, table.names)) == header for table in others if role_of(table) != "oof")
        classes = columns.sums_to_one(np.stack([self.table.head_numbers(column) for column in self.values]))
        folds = all(names.without_fold(name) is not None for name in titles)
        return titles if not folds and (classes or twins > 1) else ()


def given_sample(sample: Any) -> Table:
    if isinstance(sample, str | os.PathLike):
        return open_table(os.fspath(sample), "--sample")
    with about("sample="):
        return in_memory(File(Path("sample="), Path()), frame_columns(sample))


def find_template(survey: Survey, lists: bool) -> tuple[Template | None, bool]:
    """Also whether the predictions are lists, which without a metric the files must tell."""
    options = survey.options
    sample = _named_sample(survey) if options.sample is None else given_sample(options.sample)
    alike = [t for t in survey.tables if names.sample_rank(t.file.stem) is not None and not t.file.role]
    survey.set_aside([sample, *alike] if sample else [])
    every = [sample, *survey.tables] if sample else survey.tables
    for name in options.id:
        if every and all(table.find(name) is None for table in every):
            raise every[0].lacks("--id", name)

    models = [t for t in survey.tables if role_of(t) != "oof" and names.labels_rank(t.file.stem) is None]
    models = [t for t in models if is_meant(t)] or [t for t in models if not names.is_test_features(t.file.stem)]
    models = [t for t in models if role_of(t) == "test"] or models
    template = Template.of(sample, options.id, options.target) if sample else None
    typical = _as_template(_commonest(models), survey, lists) if models else None
    if options.metric is None and not lists:
        scored_pairs = template and typical and typical.long and len(template.ids) > 1  # the sample wants the scores
        lists = not scored_pairs and any(one.holds_lists() for one in (template, typical) if one)
    if template := template or typical:
        survey.found.form = template.form
        survey.id_names = template.titles(template.ids) if template.table.header or len(template.ids) > 1 else ()
    return template, lists


def _as_template(table: Table, survey: Survey, lists: bool) -> Template | None:
    if long := sheets.long_columns(table):
        named = names.has(table.names[long[1]], names.ITEM_WORDS) and names.has(table.names[long[2]], {"score", "rank"})
        if lists or (named and survey.options.metric is None and survey.options.method == "auto"):
            return Template(table, [long[0]], list(long[1:]), is_sample=False, long=True)
    try:
        return replace(Template.of(table, survey.options.id, survey.options.target), is_sample=False, carried=())
    except BlendError:
        return None  # it is reported later, with the other bad files


def _named_sample(survey: Survey) -> Table | None:
    ranked = {
        t: rank for t in survey.tables if (rank := names.sample_rank(t.file.stem)) is not None and not t.file.role
    }
    best = sorted((table for table, rank in ranked.items() if rank == min(ranked.values())), key=lambda t: len(str(t)))
    others = [table for table in best if (table.names, table.head[0][:20]) != (best[0].names, best[0].head[0][:20])]
    if others:
        raise BlendError(f"{some([best[0], *others])} could each be the sample submission. Name one with --sample.")
    return best[0] if best else None


def _commonest(tables: list[Table]) -> Table:
    """A table with the commonest header; of equally common ones, the narrowest."""
    counts = Counter(tuple(map(names.same, table.names)) for table in tables)
    return max(tables, key=lambda t: (len(t.names) > 1, counts[tuple(map(names.same, t.names))], -len(t.names)))
