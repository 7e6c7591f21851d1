"""A table, whose titles and first rows are known before any column is read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from blender.core.arrays import Array
from blender.core.errors import BlendError, unknown
from blender.tables import cells
from blender.tables.cells import Column
from blender.tables.titles import title_key

CellKind = Literal["fraction", "whole", "text", "array", "empty"]
HEAD_ROWS = 200
MOST_COLUMNS = 20_000
KIND_CELLS = 30  # enough to tell numbers from text


class NotATable(BlendError):
    """A file that holds no rows, and is skipped whatever its name says."""


@dataclass(eq=False)
class Table:
    """A format implements `_head`, `_read` and `estimated_rows`."""

    name: str  # a file's path, or what the caller calls an object in memory
    titles: list[str]  # distinct; without a header they are "0", "1", ...
    header: bool = True
    separator: str = ","
    is_array: bool = False  # it has no header because its format has none
    in_memory: bool = False
    rows: int = 0  # where the format tells it without reading
    part: str = ""  # the keys that it was made from, in a file that holds several tables
    index: tuple[str, ...] = ()  # the columns that were a pandas index
    default_index: bool = False  # a pandas object whose index is 0, 1, 2, ...
    unreadable: tuple[str, ...] = ()  # columns that are there, but pickled
    _heads: dict[str, list[str]] = field(default_factory=dict)
    _kinds: dict[str, CellKind] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.name

    def _head(self, title: str) -> list[str]:
        raise NotImplementedError

    def _read(self, texts: list[str], values: list[str]) -> list[Column]:
        raise NotImplementedError

    @property
    def estimated_rows(self) -> float:
        raise NotImplementedError

    def dtype(self, title: str) -> np.dtype[Any] | None:
        """The type in which the caller holds a column in memory."""
        return None

    def categories(self, title: str) -> tuple[str, ...]:
        """The order of a column's values, if its type gives them one."""
        return ()

    def read(self, texts: Sequence[str], values: Sequence[str] = ()) -> list[Column]:
        """The columns `texts` exactly as written, then `values` as numbers where they are numbers."""
        with reading():
            return self._read(list(texts), list(values))

    def head(self, title: str) -> list[str]:
        """A column's first cells, as text."""
        if title not in self._heads:
            with reading():
                self._heads[title] = self._head(title)
        return self._heads[title]

    def head_numbers(self, title: str) -> Array:
        """NaN where a cell is not a plain number."""
        return np.array([cells.to_number(cell) for cell in self.head(title)])

    def kind(self, title: str) -> CellKind:
        """What a column's first cells hold."""
        if title not in self._kinds:
            self._kinds[title] = _kind_of(self.head(title))
        return self._kinds[title]

    def of_kind(self, titles: Sequence[str], *kinds: CellKind) -> list[str]:
        return [title for title in titles if self.kind(title) in kinds]

    @cached_property
    def _titles_by_key(self) -> dict[str, str]:
        return {title_key(title): title for title in reversed(self.titles)} | {title: title for title in self.titles}

    def find(self, name: str) -> str | None:
        """The title that is this name, in whatever letter case and spacing."""
        title = self._titles_by_key.get(name, self._titles_by_key.get(title_key(name)))
        return title if self.header or title in self.index else None

    def without(self, *groups: Sequence[str]) -> list[str]:
        """The other titles."""
        taken = set().union(*groups)
        return [title for title in self.titles if title not in taken]

    def find_all(self, names: Sequence[str]) -> list[str]:
        """Empty unless it has every one."""
        found = [title for name in names if (title := self.find(name)) is not None]
        return found if len(found) == len(names) else []

    def lacks(self, name: str) -> BlendError:
        return BlendError(f"{self} lacks a column. {unknown('column', name, self.titles)}")


def _kind_of(head: list[str]) -> CellKind:
    present = [cell for cell in head if cell.casefold() not in cells.MISSING]
    if not present:
        return "empty"
    if 2 * sum(map(cells.is_number, present[:KIND_CELLS])) > len(present[:KIND_CELLS]):
        return "fraction" if any(map(cells.is_fraction, present)) else "whole"
    return "array" if present[0].startswith("[") else "text"


def check_size(rows: int, columns: int) -> None:
    if not rows or not columns:
        raise NotATable("it is empty.")
    if columns > MOST_COLUMNS:
        raise NotATable(f"it has {columns:,} columns; the limit is {MOST_COLUMNS:,}.")


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except (BlendError, MemoryError):
        raise
    except UnicodeDecodeError:
        raise BlendError("it is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except Exception as error:  # each parser has its own family of errors for damaged bytes
        cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
        remedy = "Save it as CSV in UTF-8." if "UTF8" in cause else "Mend it, or save it again."
        raise BlendError(f"it cannot be read ({cause}). {remedy}") from None
