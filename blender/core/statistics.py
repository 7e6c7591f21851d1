"""Statistics that several stages share."""

from __future__ import annotations

import numpy as np

from blender.core.arrays import Array

MIN_ROWS = 30  # for a mean to be about normal, so that its z-score can be trusted
MAX_COLUMNS = 300  # the assignment problem takes cubic time
CLEAR_Z = 5.0  # beyond chance, even for the best of many tries
FEW_COLUMNS = 6  # of their 720 orders, none reaches CLEAR_Z by chance
HELD_OUT_Z = 2.5  # for one order, on half the rows
MIN_CORRELATION = 0.1  # on many rows, a correlation too small to matter is still significant
MAX_MAGNITUDE = 1e100  # squares of this can be summed without overflow
WINSOR_QUANTILES = (0.01, 0.99)  # a few extreme rows can fake a correlation, or hide one


def correlation(first: Array, second: Array) -> float:
    """Pearson's correlation of two vectors; 0 if either is constant or holds a NaN."""
    if len(first) <= 2:  # any two points lie on a line
        return 0.0
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.corrcoef(first, second)[0, 1]))


def winsorised(values: Array) -> Array:
    """Of (..., rows)."""
    low, high = np.quantile(values, WINSOR_QUANTILES, axis=-1, keepdims=True)
    return np.clip(values, low, high)


def best_column_order(values: Array, truth: Array) -> tuple[int, ...]:
    """For each column of `truth`, the column of `values` that predicts it; empty unless clearly out of order.

    Both are (columns, rows). The order maximises the sum of correlations, and must beat the given one in a paired test.
    """
    finite = np.isfinite(values).all(axis=0)
    columns, rows = len(values), int(finite.sum())
    if not 1 < columns <= MAX_COLUMNS or rows < MIN_ROWS:
        return ()
    if not finite.all():
        values, truth = values[:, finite], truth[:, finite]
    values, truth = standardised(values), standardised(truth)
    correlations = truth @ values.T / rows
    given = np.arange(columns)
    if (correlations.argmax(axis=1) == given).all():
        return ()
    order = _assignment(correlations)
    moved = np.flatnonzero(order != given)
    if _gain_z(values, truth, order) <= CLEAR_Z or correlations[moved, order[moved]].mean() <= MIN_CORRELATION:
        return ()

    # Among many columns, some order gains much by chance. It does not gain on other rows.
    first = np.random.default_rng(0).random(rows) < 0.5
    of_first = _assignment(truth[:, first] @ values[:, first].T)
    if columns > FEW_COLUMNS and _gain_z(values[:, ~first], truth[:, ~first], of_first) <= HELD_OUT_Z:
        return ()
    return tuple(order.tolist())


def _assignment(gains: Array) -> Array:
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    return np.asarray(linear_sum_assignment(gains, maximize=True)[1])


def _gain_z(values: Array, truth: Array, order: Array) -> float:
    gains = (truth * (values[order] - values)).sum(axis=0)
    return float(gains.mean() * len(gains) ** 0.5 / (gains.std() + 1 / MAX_MAGNITUDE))


def standardised(values: Array) -> Array:
    """Each column's z-scores; zeros for a constant column."""
    values = np.clip(values, -MAX_MAGNITUDE, MAX_MAGNITUDE)
    return (values - values.mean(axis=1, keepdims=True)) / (values.std(axis=1, keepdims=True) + 1 / MAX_MAGNITUDE)
