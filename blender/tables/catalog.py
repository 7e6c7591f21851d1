"""The tables of one run. Each is opened once and each column read once, though discovery and loading both ask."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from blender.core.errors import BlendError
from blender.core.threads import Memo
from blender.tables.cells import Column
from blender.tables.formats import open_file
from blender.tables.ids import IdPool, Ids
from blender.tables.table import Table

R = TypeVar("R")


class Catalog:
    def __init__(self, in_memory: Iterable[Table] = ()) -> None:
        self._in_memory = {table.name: table for table in in_memory}
        self._memo, self._pool = Memo(), IdPool()
        self._values: dict[tuple[Table, str], Column] = {}
        self._ids: dict[tuple[Table, tuple[str, ...]], Ids] = {}
        self._rows: dict[Table, int] = {}

    def is_file(self, name: str) -> bool:
        return name not in self._in_memory

    def tables(self, name: str) -> list[Table]:
        """Those of an object in memory, or of a file."""
        if name in self._in_memory:
            return [self._in_memory[name]]
        path = Path(name).expanduser()
        if not name.isprintable() and name != name.encode(errors="replace").decode():
            raise BlendError("its name is not UTF-8 text. Rename it.")
        if not path.is_file():
            raise BlendError("there is no such file.")
        return self._memo.get(path, lambda: open_file(path))

    def table(self, name: str, titles: Sequence[str]) -> Table:
        """The one that has these columns."""
        tables = self.tables(name)
        for table in tables:
            if set(table.titles).issuperset(titles):
                return table
        absent = next(title for title in titles if title not in tables[0].titles)
        raise BlendError(
            f"it has no column {absent!r}. Name its columns as they are now: {', '.join(tables[0].titles[:12])}."
        )

    def fetch(self, table: Table, ids: Sequence[str], values: Sequence[str]) -> None:
        """Read, in one pass, those of these columns that have not been read."""
        new_ids = () if (table, tuple(ids)) in self._ids else tuple(ids)
        new_values = [title for title in dict.fromkeys(values) if (table, title) not in self._values]
        if not (new_ids or new_values):
            return
        columns = table.read(new_ids, new_values)
        if not len(columns[0]):
            raise BlendError("it has no rows.")
        self._rows[table] = len(columns[0])
        if new_ids:
            self._ids.setdefault((table, new_ids), self._pool.add(columns[: len(new_ids)]))
        for title, column in zip(new_values, columns[len(new_ids) :], strict=True):
            self._values[table, title] = column

    def has_read(self, table: Table) -> bool:
        return table in self._rows

    def values(self, table: Table, titles: Sequence[str]) -> list[Column]:
        self.fetch(table, (), titles)
        return [self._values[table, title] for title in titles]

    def ids(self, table: Table, titles: Sequence[str]) -> Ids:
        self.fetch(table, titles, ())
        return self._ids[table, tuple(titles)]

    def texts(self, table: Table, titles: Sequence[str]) -> list[Any]:
        """Exactly as they were written."""
        return self._memo.get((table, tuple(titles)), lambda: table.read(titles)) if titles else []

    def rows(self, table: Table) -> int:
        if not table.rows and table not in self._rows:
            self.fetch(table, table.titles[:1], ())
        return table.rows or self._rows[table]

    def pooled(self, columns: Sequence[Any]) -> Ids:
        """Ids that are no table's own column."""
        return self._pool.add(columns)

    def remember(self, key: Hashable, compute: Callable[[], R]) -> R:
        """Something costly that is made from columns."""
        return self._memo.get(key, compute)
