"""Held-out scores side by side, with a paired interval for the blend's gain over each baseline."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.core.library import Library
from blender.core.threads import each
from blender.evaluation.cross_validation import HeldOut
from blender.metrics import Scorer

DRAWS = 20
T_95 = 2.09  # Student's t for DRAWS - 1 degrees of freedom
SPLIT_ROWS = 20_000  # from here a twentieth of the rows is enough to score on its own
HALVES = 2 * DRAWS  # drawn from fewer rows; they overlap, so each tells less
CELLS_FOR_HALVES = 10 * DRAWS  # enough for the halves to differ
FEWEST_DEFINED = DRAWS // 2  # subsets with a score, below which there is no interval


@dataclass(frozen=True)
class Gain:
    """The blend against one baseline. A positive gain is an improvement, whichever way the metric runs."""

    baseline: float
    gain: float
    low: float | None  # the 95% interval
    high: float | None

    @property
    def within_noise(self) -> bool:
        return self.low is None or self.high is None or self.low <= 0 <= self.high


def compare(scorer: Scorer, library: Library, repeats: list[HeldOut], seed: int) -> tuple[float, dict[str, Gain]]:
    """The blend's held-out score, averaged over the repeats, and its gains.

    The interval comes from how the gain varies over subsets of the rows, which works for any metric. A subset that
    holds the share f of the rows departs from the whole with (1 - f) / f times the whole's variance. Groups, and
    stretches of time, are taken or left whole.
    """
    assert library.y is not None
    y, weight, first = library.y, library.weight, repeats[0]
    names = list(first.answers)  # the blend, then the baselines

    def scores(held: HeldOut, rows: Array | slice) -> list[float]:
        index = held.index[rows]
        truth, weights = y.take(index, axis=1), None if weight is None else weight[index]
        if weights is not None and not weights.any():
            return [np.nan] * len(names)
        return [scorer.score(truth, held.answers[name][:, rows], weights) for name in names]

    whole = np.array([scores(held, slice(None)) for held in repeats])
    subsets = _subsets(library, first.index, np.random.default_rng(seed))
    cells = 0 if scorer.metric.custom else len(first.index)  # 0 keeps a user's function on one thread
    parts = np.array(each(lambda rows: scores(first, rows), subsets, cells=cells)).reshape(-1, len(names))
    shares = np.array([len(rows) / len(first.index) for rows in subsets])

    sign = 1 if scorer.metric.greater_is_better else -1
    gains, means = {}, whole.mean(axis=0)
    for column, name in enumerate(names[1:], 1):
        gain = float(sign * (means[0] - means[column]))
        departures = parts[:, 0] - parts[:, column] - whole[0, 0] + whole[0, column]
        gains[name] = Gain(float(means[column]), gain, *_interval(gain, departures, shares))
    return float(means[0]), gains


def _interval(gain: float, departures: Array, shares: Array) -> tuple[float | None, float | None]:
    variances = departures**2 * shares / (1 - shares)
    variances = variances[np.isfinite(variances)]
    if len(variances) < FEWEST_DEFINED:
        return None, None
    margin = T_95 * float(variances.mean()) ** 0.5
    return gain - margin, gain + margin


def _subsets(library: Library, index: Array, random: np.random.Generator) -> list[Array]:
    """Positions among the held-out rows: disjoint parts of many rows, or random halves of few."""
    if len(index) >= SPLIT_ROWS:
        cell = _cells(library, index, DRAWS, random)
        subsets = np.split(np.argsort(cell, kind="stable"), np.cumsum(np.bincount(cell))[:-1])
    else:
        cell = _cells(library, index, CELLS_FOR_HALVES, random)
        subsets = []
        for _ in range(HALVES):
            is_taken = random.permutation(cell.max() + 1) % 2 == 1
            subsets.append(np.flatnonzero(is_taken[cell]))
    return [rows for rows in subsets if 0 < len(rows) < len(index)]


def _cells(library: Library, index: Array, cells: int, random: np.random.Generator) -> Array:
    """Each row's cell, of those that subsets are made from."""
    if library.time is not None:
        moment = np.unique(library.time[index], return_inverse=True)[1]
        return (moment * DRAWS // (moment.max() + 1)).astype(np.int16)
    if library.groups is not None:
        return (random.permutation(library.groups.max() + 1) % cells).astype(np.int16)[library.groups[index]]
    return random.integers(cells, size=len(index), dtype=np.int16)
