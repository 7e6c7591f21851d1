"""CSV and its relatives, plain or compressed, parsed by Arrow."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import zipfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.tables import cells, dialect
from blender.tables.cells import Column
from blender.tables.table import NotATable, Table, check_size
from blender.tables.titles import distinct

COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
FIRST_BYTES = 16_384
MOST_HEAD_BYTES = 4_000_000
FEWEST_HEAD_ROWS = 30  # more than any title has
MOST_UNPACKED_BYTES = 4 << 30
BLOCK_BYTES = 1 << 21
LONG_ROW_BLOCK_BYTES = 1 << 26  # Arrow needs each row to fit in a block
USUAL_COMPRESSION = 3
NOT_UTF8 = "it is not UTF-8 text. Save it as CSV in UTF-8."


def _stream(path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix != ".zip":
        opener: Any = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}.get(suffix, open)
        return opener(path, "rb")
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX") and not name.endswith("/")]
        if len(members) != 1 or not members[0].lower().endswith((".csv", ".tsv", ".txt", path.stem.lower())):
            raise NotATable("it is an archive of something other than one CSV file.")
        return archive.open(members[0])


def open_delimited(path: Path) -> list[Table]:
    found = _sniff(path)
    check_size(len(found.rows), found.width)
    head = [list(column) for column in zip(*found.rows, strict=True)]
    header = found.header or [str(column) for column in range(found.width)]
    while len(head) > 1 and not any(head[-1]) and not (found.header and header[-1]):  # a separator ends each line
        head, header = head[:-1], header[:-1]
    titles = distinct(header)
    table = Delimited(path.as_posix(), titles, found.header is not None, found.separator)
    table.skip, table.width, table.first_cells = found.skip, found.width, dict(zip(titles, head, strict=True))
    return [table]


def _sniff(path: Path) -> dialect.Dialect:
    """From as much of the file as holds a few dozen rows."""
    with _stream(path) as stream:
        start, size = b"", FIRST_BYTES
        while True:
            start += stream.read(size - len(start))
            if b"\0" in start:
                raise BlendError(NOT_UTF8)
            # Only the columns that are read must be valid; a stray byte in a feature is of no concern.
            lines = list(io.StringIO(start.decode("utf-8-sig", "replace"), newline=""))
            complete = len(start) < size
            found = dialect.sniff(lines, complete)
            if complete or len(found.rows) >= FEWEST_HEAD_ROWS or size >= MOST_HEAD_BYTES:
                return found
            size *= 4


@dataclass(eq=False)
class Delimited(Table):
    skip: int = 0  # lines before the first row of data
    width: int = 0  # cells in a line
    first_cells: dict[str, list[str]] = field(default_factory=dict)

    @property
    def _compressed(self) -> bool:
        return self.name.lower().endswith(COMPRESSED)

    @property
    def estimated_rows(self) -> float:
        size = Path(self.name).stat().st_size * (USUAL_COMPRESSION if self._compressed else 1)
        return size / sum(len(column[-1]) + 1 for column in self.first_cells.values())

    def _head(self, title: str) -> list[str]:
        return self.first_cells[title]

    def _read(self, texts: list[str], values: list[str]) -> list[Column]:
        types = dict.fromkeys(texts + values, pa.string())
        floats = dict.fromkeys(set(self.of_kind(values, "fraction")) - set(texts), pa.float64())
        try:
            parsed = self._parse(types | floats, lenient=False)
        except pa.ArrowInvalid as error:  # as text, the odd cell can be read another way or named
            if "parse error" in str(error) and "\ufffd" in str(error):  # Arrow cannot show such a row to `odd_row`
                raise BlendError(NOT_UTF8) from None
            parsed = self._parse(types, lenient=True)
        if _blank_rows(list(parsed.values())).any() and self._real_rows is not None:
            parsed = {title: column.take(self._real_rows) for title, column in parsed.items()}
        return [pc.utf8_trim_whitespace(parsed[title]) for title in texts] + [
            self._values(parsed[title], title) for title in values
        ]

    def _values(self, column: Any, title: str) -> Column:
        if column.type == pa.string():
            return cells.parsed(column, title, comma_is_decimal=self.separator == ";")
        return column.to_numpy(zero_copy_only=False)

    @cached_property
    def _real_rows(self) -> Array | None:
        """Without the rows of separators alone that spreadsheets leave behind.

        In a table of nothing but scores, such a row is a missing prediction, and stays.
        """
        if len(self.titles) == 1 or not self.of_kind(self.titles, "whole", "text"):
            return None
        everything = self._parse(dict.fromkeys(self.titles, pa.binary()), lenient=True)
        return np.flatnonzero(~_blank_rows(list(everything.values())))

    def _parse(self, types: dict[str, Any], lenient: bool) -> dict[str, Any]:
        def odd_row(row: Any) -> str:
            return "error" if row.text.strip(self.separator + ' \t"\r\x1a') else "skip"

        source: Any = self.name
        if self._compressed:
            with _stream(Path(self.name)) as stream:
                source = pa.BufferReader(stream.read(MOST_UNPACKED_BYTES))
                if stream.read(1):
                    raise BlendError(f"it unpacks to more than {MOST_UNPACKED_BYTES >> 30} GB. Unpack it first.")
        numbers = {title: str(place) for place, title in enumerate(self.titles) if title in types}
        table = pyarrow.csv.read_csv(
            source,
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=LONG_ROW_BLOCK_BYTES if lenient else BLOCK_BYTES,
                skip_rows=self.skip,
                column_names=[str(place) for place in range(self.width)],
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=lenient, invalid_row_handler=odd_row if lenient else None
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(numbers.values()),
                column_types={number: types[title] for title, number in numbers.items()},
            ),
        )
        return {title: table[number].combine_chunks() for title, number in numbers.items()}


def _blank_rows(columns: list[Any]) -> Array:
    blank = np.ones(len(columns[0]), bool)
    for column in sorted(columns, key=lambda column: column.null_count):
        if pa.types.is_floating(column.type):
            empty = column.is_null()
        else:
            empty = pc.equal(pc.binary_length(column), 0)
        blank &= empty.to_numpy(zero_copy_only=False)
        if not blank.any():
            break
    return blank
