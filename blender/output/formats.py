"""Tables as the bytes of a file."""

from __future__ import annotations

import gzip
import io
import zipfile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from blender.core import files
from blender.core.errors import BlendError
from blender.tables.cells import whole_numbers

Columns = dict[str, Any]  # Arrow arrays by name
SUFFIXES = (".csv", ".csv.gz", ".zip", ".parquet")
COMPRESSION_LEVEL = 4  # higher levels take much longer, and gain little on digits


def csv_bytes(columns: Columns, header: bool = True, separator: str = ",") -> bytes:
    """Floats in their shortest exact form, and quotes only where they are needed.

    Arrow's own writer quotes all text or none, and some leaderboards take quotes for part of the id.
    """
    lines = pc.binary_join_element_wise(*(_cells(column, separator) for column in columns.values()), _text(separator))
    body = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), _text("\n"))[0].as_buffer()
    first_line = ""
    if header:
        first_line = separator.join(_cells(pa.array(list(columns), pa.string()), separator).to_pylist()) + "\n"
    return b"".join([first_line.encode(), body, b"\n"])


def _cells(column: Any, separator: str) -> Any:
    cells = column.cast(pa.large_string()).fill_null("")
    if pa.types.is_floating(column.type):
        return cells
    needs_quotes = pc.match_substring_regex(cells, f'["\r\n{separator}]')
    if not pc.any(needs_quotes).as_py():
        return cells
    quoted = pc.binary_join_element_wise(_text('"'), pc.replace_substring(cells, '"', '""'), _text('"'), _text(""))
    return pc.if_else(needs_quotes, quoted, cells)


def _text(value: str) -> Any:
    return pa.scalar(value, pa.large_string())


def check_output_name(path: Path) -> None:
    if not path.name.lower().endswith(SUFFIXES):
        raise BlendError(f"-o {path}: end the name with one of {', '.join(SUFFIXES)}.")
    if fault := files.name_fault(path):
        raise BlendError(f"-o {path} cannot be written: {fault}. Choose another name.")


def packed(path: Path, csv: bytes, columns: Columns) -> bytes:
    """In the format that the name asks for, without time stamps, so that equal runs give equal bytes."""
    name = path.name.lower()
    if name.endswith(".gz"):
        return gzip.compress(csv, compresslevel=COMPRESSION_LEVEL, mtime=0)
    if name.endswith(".zip"):
        return _zipped(path.stem.removesuffix(".csv") + ".csv", csv)
    if name.endswith(".parquet"):
        return _parquet(columns)
    return csv


def _zipped(name: str, content: bytes) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, COMPRESSION_LEVEL)
    return buffer.getvalue()


def _parquet(columns: Columns) -> bytes:
    import pyarrow.parquet

    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pa.table({name: _typed(column) for name, column in columns.items()}), buffer)
    return buffer.getvalue()


def _typed(column: Any) -> Any:
    """Ids and labels are text inside the package, and Parquet should hold whole numbers as such."""
    numbers = whole_numbers(column) if pa.types.is_string(column.type) else None
    return column if numbers is None else numbers
