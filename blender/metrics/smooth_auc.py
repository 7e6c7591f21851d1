"""1 - AUC as a smooth loss, in time linear in the rows.

Scores go to log-odds and onto a grid. Each class's histogram, blurred, gives the share of the other class that a
row is ranked wrongly against, and so every row's loss and gradient by lookup.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blender.core.arrays import Array
from blender.core.losses import Loss
from blender.solvers import Batch, PairwiseLoss, Rows

BINS = 512
POINTS = BINS + 1  # of one class in one column
HALF_RANGE = 8  # of the grid, in standard deviations of the log-odds
BANDWIDTH = 1.5  # standard deviations, times rows^(-1/5) as usual for a kernel

# Floors that keep these finite:
FLOOR = 1e-5  # the log-odds of a certainty,
LEAST_DEVIATION = 1e-3  # the grid of a constant prediction,
LEAST_CLASS_WEIGHT = 1e-9  # the histogram of an absent class,
LEAST_DENSITY = 1e-12  # and the hessian where no row lies.
LAST_POSITION = BINS - 1e-6  # still inside the last bin


def _log_odds(probabilities: Array) -> tuple[Array, Array]:
    """With their derivative."""
    p = np.clip(probabilities, 0, 1)
    above, below = p + FLOOR, 1 + FLOOR - p
    return np.log(above / below), 1 / (above * below)


@dataclass(frozen=True, eq=False)
class SmoothAuc(PairwiseLoss):
    lows: Array  # (columns, 1): where each grid starts
    widths: Array  # of a bin
    bandwidth: float  # in bins

    @classmethod
    def covering(cls, probabilities: Array, rows: int) -> SmoothAuc:
        """With a grid that suits predictions like these, and a bandwidth that suits so many rows."""
        log_odds = _log_odds(probabilities)[0]
        deviation = log_odds.std(axis=1, keepdims=True) + LEAST_DEVIATION
        lows = log_odds.mean(axis=1, keepdims=True) - HALF_RANGE * deviation
        return cls(lows, deviation * 2 * HALF_RANGE / BINS, BANDWIDTH * rows**-0.2 * BINS / (2 * HALF_RANGE))

    @cached_property
    def kernels(self) -> tuple[Array, Array]:
        """A step and a bump. The step joins two widths so that their biases, which favour a wide spread, cancel."""
        distance = np.arange(-BINS, BINS + 1) / self.bandwidth
        step = np.array([0.5 + math.erf(d / math.sqrt(2)) - math.erf(d / 2) / 2 for d in distance])
        return step, np.exp(-(distance**2) / 2) / (self.bandwidth * math.sqrt(2 * math.pi))

    def locate(self, probabilities: Array, target: Array) -> tuple[Array, Array, Array]:
        """Each cell's bin in the flattened (columns, classes, points), how far into it it is, and that's derivative."""
        log_odds, derivative = _log_odds(probabilities)
        position = np.clip((log_odds - self.lows) / self.widths, 0, LAST_POSITION)
        bins = position.astype(np.intp)
        fraction = position - bins
        bins += 2 * POINTS * np.arange(len(bins))[:, None]
        bins += POINTS * target.astype(np.intp)
        return bins, fraction, derivative / self.widths

    def around(self, rows: Rows, raw_predictions: list[Array]) -> Loss:
        counts = np.sum(rows.map(self._histogram, raw_predictions), axis=0).reshape(-1, 2, POINTS)
        totals = np.maximum(counts.sum(axis=2, keepdims=True), LEAST_CLASS_WEIGHT)
        step, bump = self.kernels
        share_below = np.apply_along_axis(np.convolve, 2, counts / totals, step, "valid")
        density = np.apply_along_axis(np.convolve, 2, counts / totals, bump, "valid")
        class_shares = totals / totals.sum(axis=1, keepdims=True)
        misranked = np.stack([share_below[:, 1], 1 - share_below[:, 0]], axis=1) / class_shares
        # Near the optimum the hessian is f0 f1 / f, if the log-odds are about calibrated.
        hessian = density.prod(axis=1) / ((density * class_shares).sum(axis=1) + LEAST_DENSITY) * self.widths
        return _Lookup(self, misranked.ravel(), np.repeat(hessian, 2, axis=0).ravel())

    def _histogram(self, batch: Batch, probabilities: Array) -> Array:
        """Each cell's weight is shared between the points on either side of it."""
        bins, fraction, _ = self.locate(probabilities, batch.target)
        bins, upper_weight, weight = bins.ravel(), fraction.ravel(), None
        if batch.weight is not None:
            weight = np.broadcast_to(batch.weight, probabilities.shape).ravel()
            upper_weight = upper_weight * weight
        size = 2 * POINTS * len(self.lows)
        upper = np.bincount(bins, upper_weight, size)
        return np.bincount(bins, weight, size) - upper + np.roll(upper, 1)


@dataclass(frozen=True, eq=False)
class _Lookup(Loss):
    grid: SmoothAuc
    misranked: Array
    hessian: Array

    def pointwise(self, raw_prediction: Array, target: Array) -> tuple[Array, Array, Array]:
        bins, fraction, derivative = self.grid.locate(raw_prediction, target)
        rise = np.diff(self.misranked)[bins]
        # Every pair is seen from both of its rows: the values count it twice, the gradients once for each.
        value = (self.misranked[bins] + fraction * rise) / 2
        return value, rise * derivative, self.hessian[bins] * derivative * derivative
