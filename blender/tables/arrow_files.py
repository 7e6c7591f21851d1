"""Parquet and Feather."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from blender.tables import cells
from blender.tables.cells import Column
from blender.tables.table import Table, check_size
from blender.tables.typed import TypedTable


def open_parquet(path: Path) -> list[Table]:
    return [_open(path, "parquet")]


def open_feather(path: Path) -> list[Table]:
    return [_open(path, "ipc")]


def _open(path: Path, file_format: str) -> Table:
    import pyarrow.dataset

    dataset = pyarrow.dataset.dataset(str(path), format=file_format)
    rows, titles = dataset.count_rows(), dataset.schema.names
    check_size(rows, len(titles))
    index, ranges = [], {}
    for level in (dataset.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(level, str):
            index.append(level)
            continue
        # pandas keeps an evenly spaced index in the metadata, and not as a column.
        title, numbers = str(level["name"] or ""), range(level["start"], level["stop"], level["step"])
        if len(numbers) == rows and title not in titles and (title or numbers != range(rows)):
            index.append(title)
            ranges[title] = numbers
    index = [title for title in index if title in titles or title in ranges]
    return ArrowFile(path.as_posix(), [*ranges, *titles], index=tuple(index), rows=rows, dataset=dataset, ranges=ranges)


@dataclass(eq=False)
class ArrowFile(TypedTable):
    dataset: Any = None
    ranges: dict[str, range] = field(default_factory=dict)

    def _columns(self, titles: list[str], rows: int | None = None) -> list[Column]:
        stored = [title for title in dict.fromkeys(titles) if title not in self.ranges]
        if rows is None:
            table = self.dataset.to_table(columns=stored)
        else:
            table = self.dataset.head(rows, columns=stored, batch_size=rows)
        columns = {title: cells.from_arrow(table[title]) for title in stored}
        for title in self.ranges.keys() & titles:
            numbers = self.ranges[title][:rows]
            columns[title] = np.arange(numbers.start, numbers.stop, numbers.step)
        return [columns[title] for title in titles]

    def categories(self, title: str) -> tuple[str, ...]:
        kind = None if title in self.ranges else self.dataset.schema.field(title).type
        if kind is None or not (pa.types.is_dictionary(kind) and kind.ordered):
            return ()
        return tuple(map(str, self.dataset.head(1, columns=[title])[title].chunk(0).dictionary.to_pylist()))
