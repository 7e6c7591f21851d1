"""1 - AUC as a smooth loss, in time linear in the rows.

Scores go to log-odds and onto a grid. Each class's histogram, blurred, gives the share of the other class that a
row is ranked wrongly against, and so every row's value and slope by lookup.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blender.core.arrays import Array
from blender.solvers.batches import Batch, Rows
from blender.solvers.losses import Loss

BINS = 512
REACH = 8  # half the grid, in standard deviations of the log-odds
FLOOR = 1e-5


def _log_odds(eta: Array) -> tuple[Array, Array]:
    """With their derivative."""
    p = np.clip(eta, 0, 1)
    above, below = p + FLOOR, 1 + FLOOR - p
    return np.log(above / below), 1 / (above * below)


@dataclass(frozen=True, eq=False)
class SmoothAuc(Loss):
    lows: Array  # (columns, 1): where each grid starts
    widths: Array  # of a bin
    blur: float  # in bins

    @classmethod
    def around(cls, centre: Array, rows: int) -> SmoothAuc:
        odds = _log_odds(centre)[0]
        spread = odds.std(axis=1, keepdims=True) + 1e-3
        blur = 1.5 * rows**-0.2 * BINS / (2 * REACH)  # the usual rate for a kernel's width
        return cls(odds.mean(axis=1, keepdims=True) - REACH * spread, spread * 2 * REACH / BINS, blur)

    @cached_property
    def kernels(self) -> tuple[Array, Array]:
        """A step and a bump. The step joins two widths so that their biases, which favour a wide spread, cancel."""
        distance = np.arange(-BINS, BINS + 1) / self.blur
        step = np.array([0.5 + math.erf(d / math.sqrt(2)) - math.erf(d / 2) / 2 for d in distance])
        return step, np.exp(-(distance**2) / 2) / (self.blur * math.sqrt(2 * math.pi))

    def place(self, eta: Array) -> tuple[Array, Array, Array]:
        """Each cell's bin among all columns' bins, how far into it the cell lies, and the derivative of that."""
        odds, rate = _log_odds(eta)
        position = np.clip((odds - self.lows) / self.widths, 0, BINS - 1e-6)
        bins = position.astype(np.intp)
        return bins + 2 * (BINS + 1) * np.arange(len(eta))[:, None], position - bins, rate / self.widths

    def at(self, rows: Rows, etas: list[Array]) -> Loss:
        size = 2 * (BINS + 1) * len(self.lows)

        def histogram(batch: Batch, eta: Array) -> Array:
            bins, into, _ = self.place(eta)
            bins = (bins + (BINS + 1) * batch.target.astype(np.intp)).ravel()
            weight = None if batch.weight is None else np.broadcast_to(batch.weight, eta.shape).ravel()
            upper = np.bincount(bins, into.ravel() if weight is None else into.ravel() * weight, size)
            return np.bincount(bins, weight, size) - upper + np.roll(upper, 1)

        counts = np.sum(rows.map(histogram, etas), axis=0).reshape(-1, 2, BINS + 1)
        totals = np.maximum(counts.sum(axis=2, keepdims=True), 1e-9)
        below, density = (
            np.apply_along_axis(np.convolve, 2, counts / totals, kernel, "valid") for kernel in self.kernels
        )
        shares = totals / totals.sum(axis=1, keepdims=True)
        wrong = np.stack([below[:, 1], 1 - below[:, 0]], axis=1) / shares
        # Near the optimum the curvature is f0 f1 / f, if the log-odds are about calibrated.
        bend = density.prod(axis=1) / ((density * shares).sum(axis=1) + 1e-12) * self.widths
        return _Lookup(self, wrong.ravel(), np.repeat(bend, 2, axis=0).ravel())


@dataclass(frozen=True, eq=False)
class _Lookup(Loss):
    grid: SmoothAuc
    wrong: Array
    bend: Array

    def cells(self, eta: Array, target: Array) -> tuple[Array, Array, Array]:
        bins, into, rate = self.grid.place(eta)
        bins += (BINS + 1) * target.astype(np.intp)
        rise = np.diff(self.wrong)[bins]
        # Every pair is seen from both of its rows: the values count it twice, the slopes once for each.
        return (self.wrong[bins] + into * rise) / 2, rise * rate, self.bend[bins] * rate * rate
