"""Arrays are (columns, rows) everywhere inside the package, so that each column is contiguous."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
NO_ITEM = -1  # pads a list that is shorter than its array
# Added to a divisor that may be 0, and too small to change any other.
TINY = 1e-100  # where the quotient is squared or scaled further
TINIEST = 1e-300


def subsample(rows: int, most: int) -> slice:
    """Evenly spaced rows, at most `most` of them. The step is odd, so it cannot fall in with alternating rows."""
    step = math.ceil(rows / most)
    if step % 2 == 0:
        step += 1
    return slice(None, None, step)


def take_rows(values: Array, index: Array) -> Array:
    """Of a (columns, rows) array, which may be a transposed view of the caller's own."""
    if values.flags.c_contiguous:
        return values.take(index, axis=1, mode="clip")
    if values.flags.f_contiguous:
        return np.ascontiguousarray(values.T.take(index, axis=0, mode="clip").T)
    return np.ascontiguousarray(values[:, index])


def average(values: Array, weight: Array | None) -> float:
    return float(values.mean() if weight is None else values @ weight / weight.sum())
