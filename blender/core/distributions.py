"""Comparing the distributions of two sets of predictions, whose rows need not be the same."""

from __future__ import annotations

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.statistics import MAX_MAGNITUDE

LEVELS = np.linspace(0.025, 0.975, 21)  # without the tails, where a few wild values lie
COMPARED_ROWS = 2_000
FEWEST_ROWS = 20  # with fewer, a spread means little, and only a glaring mismatch counts
SAME_RANGE = 0.25  # of the range; the extremes of two samples of one distribution seldom differ by more
LEAST_SPREAD = 1e-3  # of the values' size, so that a constant has a distance too


def bounded(values: Array) -> Array:
    """Some of the rows, small enough to be squared."""
    return np.clip(values[:, subsample(values.shape[1], COMPARED_ROWS)].astype(float), -MAX_MAGNITUDE, MAX_MAGNITUDE)


def quantiles(values: Array) -> Array:
    """Of each column, ignoring NaN. Conversions of scale are monotone, so they apply to these as to the values."""
    ordered = np.sort(bounded(values), axis=1)
    present = np.maximum((~np.isnan(ordered)).sum(axis=1, keepdims=True), 1)
    found = ordered[np.arange(len(ordered))[:, None], (LEVELS * present).astype(int)]
    return np.where(np.isnan(found), 0.0, found)


def medians(of_quantiles: Array) -> Array:
    return of_quantiles[:, len(LEVELS) // 2, None]


def distance(own: Array, reference: Array, rows: int) -> float:
    """Between quantiles: the gap in units of the reference's spread, plus the log ratio of the spreads.

    Under 1 for like distributions. `rows` is how many `own` was taken from.
    """
    own, reference = (np.clip(each, -MAX_MAGNITUDE, MAX_MAGNITUDE) for each in (own, reference))
    least = LEAST_SPREAD * np.abs(reference).mean() + 1 / MAX_MAGNITUDE
    own_spread, spread = (np.abs(each - medians(each)).mean(axis=1) + least for each in (own, reference))
    ratio = np.abs(np.log(own_spread / spread)) if rows >= FEWEST_ROWS else 0
    return float((np.abs(own - reference).mean(axis=1) / spread + ratio).mean())


def same_range(test: tuple[float, float], oof: tuple[float, float]) -> bool:
    """Another scale would move the lowest or the highest value, so where neither moved no more need be compared."""
    slack = SAME_RANGE * (oof[1] - oof[0])
    return bool(abs(test[0] - oof[0]) < slack and abs(test[1] - oof[1]) < slack)


def drift(test: Array, oof: Array, rows: int) -> float:
    """The distance of a model's test quantiles from its OOF's. A few rows anywhere near the OOF's range have none."""
    low, high = oof.min(), oof.max()
    margin = (high - low) / 2
    lowest = max(low - margin, low / 3) if low > 0 else low - margin  # a positive quantity does not shrink to nothing
    if rows < FEWEST_ROWS and test.max() >= lowest and test.min() <= high + margin:
        return 0.0
    return distance(test, oof, rows)


def are_probabilities(values: Array) -> bool:
    """A linear model's overshoot is allowed for: most values must lie in [0, 1], and nearly all close to it."""
    outside = (np.abs(values - 0.5) > 0.8).mean()
    return bool(outside <= 0.05 and abs(np.median(values) - 0.5) <= 0.55)
