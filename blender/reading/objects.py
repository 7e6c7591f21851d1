"""Arrays, Series, frames and plain lists as columns. Nothing here changes or needlessly copies what it is given."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from blender.errors import BlendError
from blender.library import Array
from blender.reading import cells
from blender.reading.cells import Column
from blender.reading.tables import array_column

TRANSPOSE_ROWS = 4_096


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns")


def to_column(value: Any) -> Column:
    """One value for each row; the value may itself be a list of items."""
    if is_frame(value) or getattr(value, "ndim", 1) == 2:
        columns = list(frame_columns(value).values())
        if len(columns) != 1:
            raise BlendError(f"it has {len(columns)} columns, and one is needed.")
        return columns[0]
    try:
        if isinstance(getattr(value, "dtype", None), np.dtype) and value.dtype.kind != "O":
            if value.ndim != 1:
                raise BlendError(f"its shape is {value.shape}; give (rows,) or (rows, columns).")
            return array_column(np.asarray(value))
        if isinstance(value, str | bytes) or not hasattr(value, "__len__"):
            raise BlendError(f"it is a {type(value).__name__}; give an array, a Series or a DataFrame.")
        try:
            return cells.from_arrow(pa.array(value, from_pandas=True))
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # mixed types
            return pa.array([None if item is None or item != item else str(item) for item in value], pa.string())
    except (pa.ArrowException, TypeError) as error:
        raise BlendError(f"its values are neither numbers nor labels ({error}).") from None


def frame_columns(value: Any) -> dict[str, Column]:
    """A table's columns by name; an array's are numbered."""
    if is_frame(value):
        titles = [str(name) for name in value.columns]
        if len(set(titles)) < len(titles):
            raise BlendError("two of its columns have the same name. Rename one.")
        return {title: to_column(value[name]) for title, name in zip(titles, value.columns, strict=True)}
    if isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple | np.ndarray):
        if len(set(map(len, value))) == 1 and isinstance(next(iter(value[0]), None), float):
            value = np.asarray(value)
    if getattr(value, "ndim", 1) != 2:
        return {"0": to_column(value)}
    array = np.asarray(value)
    return {str(c): to_column(column) for c, column in enumerate(array.T)}


def stacked(columns: list[Array]) -> Array:
    """Columns as one contiguous (columns, rows) array. A block at a time, since they are often views across rows."""
    if len(columns) == 1:
        return np.ascontiguousarray(columns[0])[None]
    result = np.empty((len(columns), len(columns[0])), np.result_type(*{column.dtype for column in columns}))
    for start in range(0, result.shape[1], TRANSPOSE_ROWS * 8):
        for row, column in zip(result, columns, strict=True):
            row[start : start + TRANSPOSE_ROWS * 8] = column[start : start + TRANSPOSE_ROWS * 8]
    return result
