"""Arrays, Series, frames and plain lists as tables. Nothing here changes or needlessly copies what it is given."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from blender.core.errors import BlendError, about
from blender.tables import cells
from blender.tables.cells import Column
from blender.tables.table import check_size
from blender.tables.typed import HeldTable


@dataclass(eq=False)
class Frame(HeldTable):
    given: Any = None

    def _original(self, title: str) -> Any:
        if title in self.index:
            return self.held[title]
        return _frame_items(self.given)[title] if is_frame(self.given) else self.given

    def dtype(self, title: str) -> np.dtype[Any] | None:
        original = self._original(title)
        return np.asarray(original[:1] if isinstance(original, list) else original).dtype

    def categories(self, title: str) -> tuple[str, ...]:
        kind = getattr(self._original(title), "dtype", None)
        return tuple(map(str, kind.categories)) if kind is not None and getattr(kind, "ordered", False) else ()


def is_frame(value: Any) -> bool:
    """Of pandas, polars or Arrow."""
    return hasattr(value, "columns")


def frame_table(name: str, value: Any) -> Frame:
    """A pandas index becomes the first columns. Without a name, its title is empty."""
    with about(name):
        columns = _columns_of(value)
        rows = len(next(iter(columns.values()), ()))
        check_size(rows, len(columns))
    series_name = getattr(value, "name", None) if not is_frame(value) else None
    if isinstance(series_name, str) and series_name:
        columns = {series_name: columns["0"]}
    named = is_frame(value) or "0" not in columns
    levels = _index_levels(value)
    index = {title: column for title, column in levels.items() if title not in columns}
    return Frame(
        name,
        [*index, *columns],
        header=named,
        is_array=not named,
        in_memory=True,
        index=tuple(index),
        default_index=_has_default_index(value),
        rows=rows,
        held=index | columns,
        given=value,
    )


def _frame_items(frame: Any) -> dict[str, Any]:
    names = frame.column_names if isinstance(frame, pa.Table | pa.RecordBatch) else list(frame.columns)
    if len(set(map(str, names))) < len(names):
        raise BlendError("two of its columns have the same name. Rename one.")
    return {str(name): frame[name] for name in names}


def _columns_of(value: Any) -> dict[str, Column]:
    """A frame's columns by name; an array's are numbered."""
    if is_frame(value):
        return {title: _to_column(column) for title, column in _frame_items(value).items()}
    if _is_list_of_even_rows(value):
        value = np.asarray(value)
    if getattr(value, "ndim", 1) != 2:
        return {"0": _to_column(value)}
    return {str(place): _to_column(column) for place, column in enumerate(np.asarray(value).T)}


def _is_list_of_even_rows(value: Any) -> bool:
    if not (isinstance(value, list | tuple) and all(isinstance(row, list | tuple | np.ndarray) for row in value)):
        return False
    lengths = set(map(len, value))
    return len(lengths) == 1 and 0 not in lengths


def _to_column(value: Any) -> Column:
    """One value for each row; the value may itself be a list of items."""
    kind = getattr(value, "dtype", None)
    if str(kind).startswith("period"):
        return np.asarray(value.astype("int64"))
    if isinstance(value, str | bytes) or not hasattr(value, "__len__"):
        raise BlendError(f"it is a {type(value).__name__}; give an array, a Series or a DataFrame.")
    if getattr(value, "ndim", 1) != 1:
        raise BlendError(f"its shape is {value.shape}; give (rows,) or (rows, columns).")
    try:
        if isinstance(kind, np.dtype) and kind.kind != "O":
            return cells.from_numpy(np.asarray(value))
        if hasattr(value, "to_arrow"):  # polars
            value = value.to_arrow()
        if isinstance(value, pa.Array | pa.ChunkedArray):
            return cells.from_arrow(value)
        try:
            return cells.from_arrow(pa.array(value, from_pandas=True))
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # mixed types
            return pa.array([None if item is None or item != item else str(item) for item in value], pa.string())
    except (pa.ArrowException, TypeError) as error:
        raise BlendError(f"its values are neither numbers nor labels ({error}).") from None


def _has_index(value: Any) -> bool:
    return hasattr(getattr(value, "index", None), "nlevels")


def _has_default_index(value: Any) -> bool:
    if not _has_index(value) or value.index.name is not None or value.index.dtype.kind != "i":
        return False
    return np.array_equal(value.index, np.arange(len(value)))


def _index_levels(value: Any) -> dict[str, Column]:
    if not _has_index(value):
        return {}
    index = value.index
    if index.nlevels > 1:
        titles = [f"level_{level}" if name is None else str(name) for level, name in enumerate(index.names)]
        return {title: _to_column(index.get_level_values(level)) for level, title in enumerate(titles)}
    return {"" if index.name is None else str(index.name): _to_column(index)}
