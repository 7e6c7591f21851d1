"""Arrays are (columns, rows) everywhere inside the package, so that each column is contiguous."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
NO_ITEM = -1  # pads a list that is shorter than its array


def subsample(rows: int, most: int) -> slice:
    """Evenly spaced rows, at most `most` of them. The step is odd, so it cannot fall in with alternating rows."""
    return slice(None, None, max(-(-rows // most), 1) | 1)


def take_rows(values: Array, index: Array) -> Array:
    """Of a (columns, rows) array, which may be a transposed view of the caller's own."""
    if values.flags.c_contiguous:
        return values.take(index, axis=1, mode="clip")
    return np.ascontiguousarray(
        values.T.take(index, axis=0, mode="clip").T if values.flags.f_contiguous else values[:, index]
    )
