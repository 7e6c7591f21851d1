"""Tables whose columns have types: Parquet, Feather, NumPy files and arrays in memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from blender.core.arrays import Array
from blender.reading import cells, names
from blender.reading.cells import Column
from blender.reading.dialect import HEAD_ROWS
from blender.reading.tables import MOST_COLUMNS, NotATable, Table, reading
from blender.reading.walk import File

UNMARKED_BYTES = 1 << 28  # a larger train.npz or test.npz holds features


@dataclass(eq=False)
class Columnar(Table):
    """Parquet or Feather."""

    dataset: Any = None

    @classmethod
    def open(cls, file: File, suffix: str) -> Table:
        import pyarrow.dataset

        dataset = pyarrow.dataset.dataset(str(file.path), format="parquet" if suffix in (".parquet", ".pq") else "ipc")
        if len(dataset.schema) > MOST_COLUMNS or not dataset.count_rows():
            raise NotATable(f"it has no rows, or more than {MOST_COLUMNS:,} columns.")
        return cls(file, dataset.schema.names, _LazyHead(dataset), dataset=dataset)

    @property
    def estimated_rows(self) -> float:
        return self.dataset.count_rows()

    def _load(self, ids: list[int], values: list[int]) -> list[Column]:
        table = self.dataset.to_table(columns=[self.names[column] for column in dict.fromkeys(ids + values)])
        return _typed([cells.from_arrow(table[self.names[column]]) for column in ids + values], len(ids))


class _LazyHead(list[list[str]]):
    """A column's first cells are read when they are asked for: a feature table may have thousands of columns."""

    def __init__(self, dataset: Any) -> None:
        super().__init__([] for _ in dataset.schema)
        self.dataset = dataset

    def __getitem__(self, column: Any) -> Any:
        if not super().__getitem__(column):
            with reading():
                first = self.dataset.head(HEAD_ROWS, columns=[self.dataset.schema.names[column]], batch_size=HEAD_ROWS)
                self[column] = _head_text(cells.from_arrow(first.column(0)))
        return super().__getitem__(column)


@dataclass(eq=False)
class InMemory(Table):
    columns: list[Column] = field(default_factory=list)

    @property
    def is_array(self) -> bool:
        return not self.header

    @property
    def estimated_rows(self) -> float:
        return len(self.columns[0])

    def _load(self, ids: list[int], values: list[int]) -> list[Column]:
        chosen = [self.columns[column] for column in ids + values]
        return _typed([np.array(column) if isinstance(column, np.memmap) else column for column in chosen], len(ids))


def in_memory(file: File, columns: dict[str, Column], header: bool = True, part: str = "") -> Table:
    if not columns or not len(next(iter(columns.values()))):
        raise NotATable("it has no rows.")
    head = [_head_text(column[: HEAD_ROWS if len(columns) < 100 else 20]) for column in columns.values()]
    return InMemory(file, list(columns), head, header, part=part, columns=list(columns.values()))


def _head_text(column: Column) -> list[str]:
    values = column.tolist()
    return ["" if value is None else str(value) for value in values]


def _typed(columns: list[Column], ids: int) -> list[Column]:
    keys = [cells.text(column).fill_null("") for column in columns[:ids]]
    return keys + [cells.parsed(c, "of text") if getattr(c, "type", None) == pa.string() else c for c in columns[ids:]]


def load_npy(path: Path) -> Array:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        if "objects" in str(error).lower() or "pickle" in str(error):
            raise NotATable(
                "it holds pickled objects, which are never opened. If it is yours, convert it: "
                f"np.save({str(path)!r}, np.array(np.load({str(path)!r}, allow_pickle=True).tolist()))"
            ) from None
        raise


def _rows_are_classes(array: Array) -> bool:
    return array.dtype.kind == "f" and bool(np.allclose(array[:3].sum(axis=1), 1, atol=0.01))


def array_columns(prefix: str, array: Array, folds_first: bool = False) -> dict[str, Column]:
    if folds_first and array.ndim == 3 and array.dtype.kind == "f" and len(array) <= 30 and array.shape[2] <= 1_000:
        array = array.mean(axis=0)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiubUS":
        raise NotATable(f"it is a {array.dtype} array of shape {array.shape}, not (rows,) or (rows, columns).")
    if (
        array.ndim == 2
        and len(array) <= 100
        and array.shape[1] >= max(50, 10 * len(array))
        and not _rows_are_classes(array)
    ):
        array = array.T  # a few folds or models stacked as rows
    if array.ndim == 2 and array.shape[1] > MOST_COLUMNS:
        raise NotATable(f"it has {array.shape[1]:,} columns; the limit is {MOST_COLUMNS:,}.")
    if array.ndim == 1:
        return {prefix or "0": array_column(array)}
    return {f"{prefix}_{c}" if prefix else str(c): array_column(array[:, c]) for c in range(array.shape[1])}


def array_column(array: Array) -> Column:
    if array.dtype.kind in "fiu":
        return array if array.dtype.isnative and array.dtype != np.float16 else array.astype(float)
    return cells.from_arrow(pa.array(array, from_pandas=True))


def npz_tables(file: File) -> list[Table]:
    """Arrays of one length make a table, so that OOF and test arrays may share a file with their ids and labels."""
    with np.load(file.path, allow_pickle=False) as archive:
        labels = [file.stem, *file.below[1:], *archive.files]
        may_be_side = names.role(file.stem, ()) and file.path.stat().st_size < UNMARKED_BYTES
        if not (file.named or file.role or may_be_side or any(map(names.says_prediction, labels))):
            raise NotATable("neither its name nor its keys mention predictions.")
        groups: dict[tuple[int, bool], dict[str, Column]] = {}
        for key in archive.files:
            try:
                array = archive[key]
                columns = array_columns(key, array) if array.ndim else {}
            except ValueError:  # pickled, or not a table: the other keys may still be predictions
                continue
            if columns:
                place = len(next(iter(columns.values()))), names.has(key, names.TEST_WORDS)
                groups.setdefault(place, {}).update(columns)
    if not groups:
        raise NotATable("it holds no plain arrays of rows.")
    return [
        in_memory(file, columns, part="test" if test else "oof" if any(names.role(k, ()) for k in columns) else "")
        for (_, test), columns in groups.items()
    ]
