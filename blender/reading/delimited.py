"""CSV and its relatives, plain or compressed, parsed by Arrow."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import zipfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.reading import cells, dialect
from blender.reading.cells import Column
from blender.reading.dialect import HEAD_ROWS
from blender.reading.tables import MOST_COLUMNS, NotATable, Table
from blender.reading.walk import COMPRESSED, File

HEAD_BYTES = 4_000_000
MOST_UNPACKED_BYTES = 4 << 30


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


@dataclass(eq=False)
class Delimited(Table):
    skip: int = 0
    width: int = 0

    @classmethod
    def open(cls, file: File) -> Table:
        with _stream(file.path) as stream:
            start = stream.read(16_384)
            while (
                start.count(b"\n") + start.count(b"\r") < 40
                and len(start) < HEAD_BYTES
                and (more := stream.read(len(start)))
            ):
                start += more
            whole = not stream.read(1)
        if b"\0" in start:
            raise BlendError("it is not UTF-8 text. Save it as CSV in UTF-8.")
        # Only the columns that are loaded must be valid; a stray byte in a feature is of no concern.
        lines = list(islice(io.StringIO(start.decode("utf-8-sig", "replace"), newline=""), HEAD_ROWS + 1))
        if not "".join(lines).strip():
            raise NotATable("it is empty.")
        found = dialect.sniff(lines if whole or len(lines) == 1 else lines[:-1])
        if not found.rows:
            raise NotATable("it has no rows.")
        if found.width > MOST_COLUMNS:
            raise NotATable(f"it has {found.width:,} columns; the limit is {MOST_COLUMNS:,}.")
        head = [list(column) for column in zip(*found.rows, strict=True)]
        header = found.header or [str(column) for column in range(found.width)]
        while len(head) > 1 and not any(head[-1]) and not (found.header and header[-1]):  # a separator ends each line
            head, header = head[:-1], header[:-1]
        return cls(file, header, head, found.header is not None, found.separator, skip=found.skip, width=found.width)

    @property
    def estimated_rows(self) -> float:
        size = self.file.path.stat().st_size * (3 if self.file.path.suffix.lower() in COMPRESSED else 1)
        return size / sum(len(column[-1]) + 1 for column in self.head)

    def _load(self, ids: list[int], values: list[int]) -> list[Column]:
        floats = {column for column in values if self.look(column) == "fraction"} - set(ids)
        try:
            table = self._parse(ids + values, floats, lenient=False)
        except pa.ArrowInvalid as error:  # as text, the odd cell can be read another way or named
            if "parse error" in str(error) and "\ufffd" in str(error):  # Arrow cannot show such a row to `odd_row`
                raise BlendError("it is not UTF-8 text. Save it as CSV in UTF-8.") from None
            table = self._parse(ids + values, set(), lenient=True)
        columns = [table[str(column)].combine_chunks() for column in ids + values]
        columns[: len(ids)] = [pc.utf8_trim_whitespace(column) for column in columns[: len(ids)]]
        for place, column in enumerate(values, len(ids)):
            if columns[place].type == pa.string():
                columns[place] = cells.parsed(columns[place], self.names[column], self.separator == ";")
            else:
                columns[place] = columns[place].to_numpy(zero_copy_only=False)
        if ids and (blank := _blank_rows(columns)) is not None:
            return [cells.take(column, np.flatnonzero(~blank)) for column in columns]
        return columns

    def _parse(self, wanted: list[int], floats: set[int], lenient: bool) -> Any:
        def odd_row(row: Any) -> str:
            return "error" if row.text.strip(self.separator + ' \t"\r\x1a') else "skip"

        source: Any = str(self.file.path)
        if self.file.path.suffix.lower() in COMPRESSED:
            with _stream(self.file.path) as stream:
                source = pa.BufferReader(stream.read(MOST_UNPACKED_BYTES))
                if stream.read(1):
                    raise BlendError(f"it unpacks to more than {MOST_UNPACKED_BYTES >> 30} GB. Unpack it first.")
        titles = [str(column) for column in range(self.width)]
        return pyarrow.csv.read_csv(
            source,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 21, skip_rows=self.skip, column_names=titles),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=lenient, invalid_row_handler=odd_row if lenient else None
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=[titles[column] for column in dict.fromkeys(wanted)],
                column_types={titles[c]: pa.float64() if c in floats else pa.string() for c in wanted},
            ),
        )


def _blank_rows(columns: list[Column]) -> Array | None:
    """Rows of separators alone, which spreadsheets leave behind. Without an id such a row may be a missing value."""
    blank = pc.equal(columns[0], "").to_numpy(zero_copy_only=False)
    for column in columns[1:] if blank.any() else ():
        blank &= (
            cells.absent(column)
            if cells.is_numeric(column)
            else cells.absent(pc.if_else(pc.equal(column, ""), None, column))
        )
    return blank if blank.any() else None
