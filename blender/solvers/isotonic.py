"""Isotonic regression, reduced to its steps."""

from __future__ import annotations

import numpy as np

from blender.core.arrays import Array, average

LEAST_WEIGHT = 1e-12  # SciPy's isotonic regression refuses a weight of 0


def isotonic_steps(scores: Array, target: Array, weight: Array | None, prior_rows: float = 0) -> tuple[Array, Array]:
    """The mean score and mean target of each step of the isotonic regression, with `prior_rows` average rows added."""
    from scipy.optimize import isotonic_regression

    weight = np.ones(len(scores)) if weight is None else weight + LEAST_WEIGHT
    levels, level = np.unique(scores, return_inverse=True)
    mass = np.bincount(level, weight)
    fit = isotonic_regression(np.bincount(level, weight * target) / mass, weights=mass)
    starts, overall = fit.blocks[:-1], average(target, weight)
    values = (fit.x[starts] * fit.weights + prior_rows * overall) / (fit.weights + prior_rows)
    # The prior moves small steps furthest, and must not undo the order on either side of the mean.
    middle = np.searchsorted(fit.x[starts], overall)
    values[:middle] = np.minimum.accumulate(values[:middle][::-1])[::-1]
    values[middle:] = np.maximum.accumulate(values[middle:])
    return np.add.reduceat(levels * mass, starts) / fit.weights, values
