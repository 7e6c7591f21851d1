"""Arrays, Series, frames and plain lists as columns. Nothing here changes or needlessly copies what it is given."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.reading import cells
from blender.reading.cells import Column
from blender.reading.typed import array_column


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns")


def to_column(value: Any) -> Column:
    """One value for each row; the value may itself be a list of items."""
    if is_frame(value) or getattr(value, "ndim", 1) == 2:
        columns = list(frame_columns(value).values())
        if len(columns) != 1:
            raise BlendError(f"it has {len(columns)} columns, and one is needed.")
        return columns[0]
    if str(getattr(value, "dtype", "")).startswith("period"):
        return np.asarray(value.astype("int64"))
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
    rows = isinstance(value, list | tuple) and value and all(isinstance(r, list | tuple | np.ndarray) for r in value)
    if rows and len(set(map(len, value))) == 1 and len(value[0]):
        value = np.asarray(value)
    if getattr(value, "ndim", 1) != 2:
        return {"0": to_column(value)}
    array = np.asarray(value)
    return {str(c): to_column(column) for c, column in enumerate(array.T)}


def stacked(columns: list[Array]) -> Array:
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


def index_columns(value: Any) -> dict[str, Column]:
    """The levels of a pandas object's index, unless it is the default one."""
    index: Any = getattr(value, "index", None)
    if not hasattr(index, "nlevels"):
        return {}
    if index.name is None and index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index))):
        return {}
    titles = [name or ("id" if index.nlevels == 1 else f"level_{level}") for level, name in enumerate(index.names)]
    return {str(title): to_column(index.get_level_values(level)) for level, title in enumerate(titles)}
