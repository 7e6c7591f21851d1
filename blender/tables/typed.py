"""What tables whose columns have types share: NumPy files, Parquet, Feather and objects in memory."""

from __future__ import annotations

from dataclasses import dataclass, field

from blender.tables import cells
from blender.tables.cells import Column
from blender.tables.table import HEAD_ROWS, Table

WIDE_COLUMNS = 100
WIDE_HEAD_ROWS = 20  # fewer first rows are enough where there are so many columns


@dataclass(eq=False)
class TypedTable(Table):
    def _columns(self, titles: list[str], rows: int | None = None) -> list[Column]:
        """The first `rows` cells of each, or all."""
        raise NotImplementedError

    @property
    def estimated_rows(self) -> float:
        return self.rows

    def _head(self, title: str) -> list[str]:
        (column,) = self._columns([title], HEAD_ROWS if len(self.titles) < WIDE_COLUMNS else WIDE_HEAD_ROWS)
        return ["" if value is None else str(value) for value in column.tolist()]

    def _read(self, texts: list[str], values: list[str]) -> list[Column]:
        columns = self._columns(texts + values)
        as_text = [cells.text(column).fill_null("") for column in columns[: len(texts)]]
        return as_text + [self._values(*pair) for pair in zip(columns[len(texts) :], values, strict=True)]

    def _values(self, column: Column, title: str) -> Column:
        """A file may hold numbers as text. In memory, text is what the caller meant."""
        return cells.parsed(column, title) if cells.is_text(column) and not self.in_memory else column


@dataclass(eq=False)
class HeldTable(TypedTable):
    """Its columns are in memory already."""

    held: dict[str, Column] = field(default_factory=dict)

    def _columns(self, titles: list[str], rows: int | None = None) -> list[Column]:
        return [self.held[title] if rows is None else self.held[title][:rows] for title in titles]
