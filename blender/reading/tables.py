"""A table, whose names and first rows are known before any column is loaded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from blender.core.arrays import Array
from blender.core.errors import BlendError, unknown
from blender.reading import cells, dialect, names
from blender.reading.cells import Column
from blender.reading.walk import File

Look = Literal["fraction", "whole", "text", "array", "empty"]
MOST_COLUMNS = 20_000


class NotATable(BlendError):
    """A file that holds no predictions, and is skipped whatever its name says."""


@dataclass(eq=False)
class Table:
    file: File
    names: list[str]
    head: list[list[str]]  # the first cells of each column, as text
    header: bool = True
    separator: str = ","
    part: str = ""  # of a file that holds several tables
    _looks: dict[int, Look] = field(default_factory=dict)

    def __str__(self) -> str:
        return str(self.file)

    def load(self, ids: Sequence[int], values: Sequence[int]) -> list[Column]:
        """The columns `ids` as text, exactly as written, then `values` as numbers where they are numbers."""
        with reading():
            return self._load(list(ids), list(values))

    def _load(self, ids: list[int], values: list[int]) -> list[Column]:
        raise NotImplementedError

    @property
    def estimated_rows(self) -> float:
        raise NotImplementedError

    def find(self, name: str) -> int | None:
        if not self.header:
            return None
        if name in self.names:
            return self.names.index(name)
        return next((c for c, own in enumerate(self.names) if names.same(own) == names.same(name)), None)

    def find_all(self, titles: Sequence[str]) -> list[int]:
        """Empty unless it has every one."""
        found = [column for title in titles if (column := self.find(title)) is not None]
        return found if len(found) == len(titles) else []

    def others(self, ids: Sequence[int]) -> list[int]:
        """The columns that are neither ids, row numbers nor folds."""
        plain = (c for c, name in enumerate(self.names) if not (names.is_row_number(name) or names.is_fold(name)))
        return [column for column in plain if column not in ids]

    def lacks(self, option: str, title: str) -> BlendError:
        return BlendError(f"{option}: {self} lacks this column. {unknown('column', title, self.names)}")

    @property
    def is_array(self) -> bool:
        """It has no header because its format has none."""
        return False

    def look(self, column: int) -> Look:
        if column not in self._looks:
            found = [cell for cell in self.head[column] if cell.casefold() not in cells.MISSING]
            numeric = sum(map(dialect.is_number, found[:30]))
            if not found:
                self._looks[column] = "empty"
            elif 2 * numeric > len(found[:30]):
                self._looks[column] = "fraction" if any(map(dialect.is_fraction, found)) else "whole"
            else:
                self._looks[column] = "array" if found[0].startswith("[") else "text"
        return self._looks[column]

    def head_numbers(self, column: int) -> Array:
        """NaN where a cell is not a plain number."""
        texts = [
            cell.replace(",", ".") if "." not in cell and cell.count(",") == 1 else cell for cell in self.head[column]
        ]
        return np.array(
            [
                float(cell) if dialect.is_number(cell) and "," not in cell and cell.isascii() else np.nan
                for cell in texts
            ]
        )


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
