"""Held-out scores side by side, with a paired interval for the blend's gain over each baseline."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.core.library import Library
from blender.core.threads import each
from blender.evaluation.cross_validation import HeldOut
from blender.metrics.scorer import Scorer

DRAWS = 20
T_95 = 2.09  # Student's t for DRAWS - 1 degrees of freedom
SPLIT_ROWS = 20_000  # from here a twentieth of the rows is enough to score on its own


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
    y, weight, names = library.y, library.weight, list(repeats[0].answers)

    def scores(held: HeldOut, rows: Array | slice) -> list[float]:
        index = held.index[rows]
        truth, weights = y.take(index, axis=1), None if weight is None else weight[index]
        if weights is not None and not weights.any():
            return [np.nan] * len(names)
        return [scorer.score(truth, held.answers[name][:, rows], weights) for name in names]

    whole = np.array([scores(held, slice(None)) for held in repeats])
    sign, held = 1 if scorer.metric.greater_is_better else -1, repeats[0]
    random = np.random.default_rng(seed)
    large = len(held.index) >= SPLIT_ROWS
    cell = _cells(library, held.index, DRAWS if large else 10 * DRAWS, random)
    if large:
        subsets = np.split(np.argsort(cell, kind="stable"), np.cumsum(np.bincount(cell))[:-1])
    else:
        subsets = [np.flatnonzero((random.permutation(cell.max() + 1) % 2)[cell]) for _ in range(2 * DRAWS)]
    subsets = [rows for rows in subsets if 0 < len(rows) < len(cell)]
    cells = 0 if scorer.metric.custom else len(cell)
    parts = np.array(each(lambda rows: scores(held, rows), subsets, cells=cells)).reshape(-1, len(names))
    shares = np.array([len(rows) / len(cell) for rows in subsets])

    gains, means = {}, whole.mean(axis=0)
    for column, name in enumerate(names[1:], 1):
        departures = (parts[:, 0] - parts[:, column] - whole[0, 0] + whole[0, column]) ** 2 * shares / (1 - shares)
        departures = departures[np.isfinite(departures)]
        gain = float(sign * (means[0] - means[column]))
        margin = T_95 * float(departures.mean()) ** 0.5 if len(departures) >= DRAWS / 2 else None
        bounds = (None, None) if margin is None else (gain - margin, gain + margin)
        gains[name] = Gain(float(means[column]), gain, *bounds)
    return float(means[0]), gains


def _cells(library: Library, index: Array, cells: int, random: np.random.Generator) -> Array:
    """Each row's cell, of those that subsets are made from."""
    if library.time is not None:
        moment = np.unique(library.time[index], return_inverse=True)[1]
        return (moment * DRAWS // (moment.max() + 1)).astype(np.int16)
    if library.groups is not None:
        return (random.permutation(library.groups.max() + 1) % cells).astype(np.int16)[library.groups[index]]
    return random.integers(cells, size=len(index), dtype=np.int16)
