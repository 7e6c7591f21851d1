"""A column's cells as numbers or as names. A column is a NumPy array of numbers, or Arrow text (or lists of it)."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blender.core.arrays import NO_ITEM, Array
from blender.core.errors import BlendError

Column = Any
MISSING = ("", "na", "nan", "n/a", "#n/a", "<na>", "null", "none", "-", "?")
NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"
DECIMAL_COMMA = r"^[-+]?(\d+|\d{1,3}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?$"
THOUSANDS = r"^[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?$"
UNBREAKABLE = "(\\d)[\u00a0\u202f](\\d\\d\\d)"
_NUMBER_CELL = re.compile(r"[-+]?(\d[\d,\u00a0\u202f]*\.?\d*|\.\d+)([eE][-+]?\d+)?")
_WHOLE_CELL = re.compile(r"[-+]?\d+([.,]0*)?")
QUICK_ROWS = 64  # a column of scores nearly always shows a fraction this early


def is_number(cell: str) -> bool:
    """In any of the spellings that `parsed` reads."""
    return _NUMBER_CELL.fullmatch(cell) is not None


def is_fraction(cell: str) -> bool:
    if not is_number(cell) or _WHOLE_CELL.fullmatch(cell):
        return False
    return "e+" not in cell or not to_number(cell).is_integer()  # np.savetxt writes 300 as 3.000e+02


def to_number(cell: str) -> float:
    """NaN unless the cell is a plain number, with a decimal point or comma."""
    try:
        return float(cell.replace(",", ".")) if is_number(cell) else np.nan
    except ValueError:
        return np.nan


def is_numeric(column: Column) -> bool:
    return isinstance(column, np.ndarray)


def is_text(column: Column) -> bool:
    return not is_numeric(column) and pa.types.is_string(column.type)


def is_whole(column: Column) -> bool:
    """Text and whole numbers may be labels; fractions are not."""
    if not is_numeric(column) or column.dtype.kind != "f":
        return True
    return not any((part > np.floor(part)).any() for part in (column[:QUICK_ROWS], column))


def from_arrow(array: Any) -> Column:
    """A column of a typed file or frame."""
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    kind = array.type
    if pa.types.is_dictionary(kind):
        return from_arrow(array.dictionary_decode())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return array.to_numpy(zero_copy_only=False)
    if pa.types.is_boolean(kind):
        return pc.if_else(array, "True", "False")
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return array
    if pa.types.is_duration(kind):
        return from_arrow(array.cast(pa.int64()))
    if pa.types.is_timestamp(kind):
        return pc.replace_substring_regex(array.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
    return array.cast(pa.string())


def from_numpy(array: Array) -> Column:
    if array.dtype.kind not in "fiu":
        return from_arrow(pa.array(array, from_pandas=True))
    return array if array.dtype.isnative and array.dtype != np.float16 else array.astype(float)


def text(column: Column) -> Any:
    """The items of a list are joined by spaces."""
    if is_numeric(column):
        return pa.array(column, from_pandas=True).cast(pa.string())
    return column if is_text(column) else pc.binary_join(column.cast(pa.list_(pa.string())), " ")


def parsed(cells: Any, name: str, comma_is_decimal: bool = False) -> Column:
    """Text as numbers if that is what it is, without changing what any whole number says (007 stays text)."""
    cells = pc.utf8_trim_whitespace(cells)
    missing = pc.is_in(pc.utf8_lower(cells), pa.array(MISSING))
    present = pc.if_else(missing, None, cells)
    try:
        return _cast(present)
    except pa.ArrowInvalid:
        pass
    if _any(present, UNBREAKABLE):  # French and Nordic thousands; an ordinary space would separate a list's items
        return parsed(pc.replace_substring_regex(cells, UNBREAKABLE, r"\1\2"), name, comma_is_decimal=True)
    if _all(present, r"^[-+]?[\d.,eE+-]+$") and pc.any(pc.match_substring(present, ",")).as_py():
        decimal, grouped = _all(present, DECIMAL_COMMA), _all(present, THOUSANDS)
        example = present.filter(pc.match_substring(present, ","))[0]
        if decimal and grouped and not comma_is_decimal:
            raise BlendError(
                f"column {name} holds {example}, where the comma may be a decimal mark or separate thousands. "
                "Save numbers with a decimal point and no thousands separator."
            )
        if decimal:
            return _cast(pc.replace_substring(pc.replace_substring(present, ".", ""), ",", "."))
        if grouped:
            return _cast(pc.replace_substring(present, ",", ""))
    fractions = pc.sum(pc.match_substring_regex(present, r"^[-+]?[$€£]?\d*[.,]\d+([eE][-+]?\d+)? ?%?$")).as_py() or 0
    if 2 * fractions >= len(present) - present.null_count > 0:
        numbers(present, name)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _cast(cells: Any) -> Column:
    if not _all(cells, r"^-?\d+$"):
        if pc.any(pc.match_substring_regex(cells, r"^\d+[eE]\d+$")).as_py() and not _any(cells, r"\."):
            return cells  # codes such as 3e2; `numbers` still reads them where numbers are wanted
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if _any(cells, r"^-?0\d|\d{16}"):
        return cells
    return cells.cast(pa.int64()).to_numpy(zero_copy_only=False)


def _all(cells: Any, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(cells, pattern)).as_py() is not False


def _any(cells: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def numbers(column: Column, name: str) -> Array:
    """Floats, with NaN for a missing cell."""
    if is_numeric(column):
        return column if column.dtype in (np.float32, np.float64) else column.astype(float)
    if not is_text(column):
        raise BlendError(f"column {name} holds lists where numbers are needed. Save one number to a cell.")
    lowered = pc.utf8_lower(column)
    for number, words in (("1", ["true", "yes"]), ("0", ["false", "no"])):
        column = pc.if_else(pc.is_in(lowered, pa.array(words)), number, column)
    row = pc.index(pc.match_substring_regex(column, NUMBER), False).as_py()
    if row >= 0:
        raise BlendError(
            f"column {name} holds {column[row].as_py()[:40]!r} in row {row + 1:,}, which is not a number. "
            "Save plain numbers there, or check --metric."
        )
    return column.cast(pa.float64()).to_numpy(zero_copy_only=False)


def whole_numbers(names: Any) -> Array | None:
    """Text as integers, if that loses nothing."""
    try:
        values = names.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return values.to_numpy() if not names.null_count and values.cast(names.type).equals(names) else None


def absent(column: Column) -> Array:
    return np.isnan(column) if is_numeric(column) else column.is_null().to_numpy(zero_copy_only=False)


def take(column: Column, positions: Array | slice | None) -> Column:
    """The cells at these positions; -1 gives a missing cell, and None the column as it is."""
    if positions is None:
        return column
    if isinstance(positions, slice):
        return column[positions]
    lacking = positions < 0
    if not is_numeric(column):
        return column.take(pa.array(positions, mask=lacking))
    return np.where(lacking, np.nan, column[positions]) if lacking.any() else column[positions]


def concatenate(columns: Sequence[Column]) -> Column:
    if all(map(is_numeric, columns)):
        return np.concatenate(columns)
    if any(map(is_numeric, columns)) or len({column.type for column in columns}) > 1:
        columns = [text(column) for column in columns]
    return pa.concat_arrays(columns)


def stacked(columns: Sequence[Array]) -> Array:
    """Columns as one (columns, rows) array. If they are those of a caller's array, it is that array, transposed."""
    first = columns[0]
    if len(columns) == 1:
        return np.ascontiguousarray(first)[None]
    starts = np.array([column.ctypes.data for column in columns])
    views = first.base is not None and all(c.base is first.base and c.strides == first.strides for c in columns)
    if views and (np.diff(starts) == first.itemsize).all():
        shape, strides = (len(columns), len(first)), (first.itemsize, first.strides[0])
        return np.lib.stride_tricks.as_strided(first, shape, strides, writeable=False)
    return np.stack(columns)


def plain_names(cells: Any) -> Any:
    """1 and 1.0 are one name."""
    return pc.replace_substring_regex(cells, r"^(-?\d+)\.0*$", r"\1")


def in_order(names: Any) -> Array:
    """The order that sorts names: by value if all are numbers, else as text."""
    try:
        keys = pa.table({"value": names.cast(pa.float64()), "text": names})
    except pa.ArrowInvalid:
        keys = pa.table({"text": names})
    return pc.sort_indices(keys, [(key, "ascending") for key in keys.column_names]).to_numpy().astype(np.intp)


def encode(columns: Sequence[Column]) -> tuple[list[str], list[Array]]:
    """The sorted names in all columns, and each cell's index among them (NO_ITEM if it is missing)."""
    coded = [pc.dictionary_encode(_hashable(column)) for column in columns]
    own_names = [plain_names(part.dictionary.cast(pa.string())) for part in coded]
    everything = pc.dictionary_encode(pa.concat_arrays(own_names))
    order = in_order(everything.dictionary)
    place = np.argsort(order).astype(np.int32)[everything.indices.to_numpy()]
    maps = np.split(place, np.cumsum([len(names) for names in own_names])[:-1])
    indices = [
        np.append(m, np.int32(NO_ITEM))[p.indices.fill_null(-1).to_numpy()] for m, p in zip(maps, coded, strict=True)
    ]
    return everything.dictionary.take(order).to_pylist(), indices


def codes(column: Column) -> Array:
    """Each cell's place among the column's own sorted values."""
    return encode([column])[1][0]


def _hashable(column: Column) -> Any:
    if not is_numeric(column):
        return text(column)
    array = pa.array(column + 0, from_pandas=True)  # adding 0 turns -0.0 into 0.0
    whole = column.dtype.kind == "f" and is_whole(column) and not (np.abs(column) > 2**53).any()
    return array.cast(pa.int64()) if whole else array
