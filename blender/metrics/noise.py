"""How much a difference between two scores varies by chance, from subsets of the rows. It works for any metric.

A subset that holds the share f of the rows departs from the whole with (1 - f) / f times the whole's variance.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blender.core.arrays import Array
from blender.core.threads import each
from blender.metrics.scorer import Scorer

DRAWS = 20
SPLIT_ROWS = 20_000  # from here a twentieth of the rows is enough to score on its own
HALVES = 2 * DRAWS  # drawn from fewer rows; they overlap, so each tells less
CELLS_FOR_HALVES = 10 * DRAWS  # enough for the halves to differ
FEWEST_DEFINED = DRAWS // 2  # subsets with a score, below which the variance is not known


@dataclass(frozen=True)
class Subsets:
    """Of some scored rows: disjoint parts of many rows, or random halves of few."""

    scorer: Scorer
    y: Array
    weight: Array | None
    parts: list[Array]

    @classmethod
    def draw(cls, scorer: Scorer, y: Array, weight: Array | None, clusters: Array | None, seed: int) -> Subsets:
        """Rows of one cluster depend on each other, and are taken or left together."""
        random, rows = np.random.default_rng(seed), y.shape[1]
        cells = DRAWS if rows >= SPLIT_ROWS else CELLS_FOR_HALVES
        if clusters is None:
            cell = random.integers(cells, size=rows, dtype=np.int16)
        else:
            cell = (random.permutation(clusters.max() + 1) % cells).astype(np.int16)[clusters]
        if rows >= SPLIT_ROWS:
            parts = np.split(np.argsort(cell, kind="stable"), np.cumsum(np.bincount(cell))[:-1])
        else:
            parts = [np.flatnonzero(random.permutation(cell.max() + 1)[cell] % 2) for _ in range(HALVES)]
        usable = [part for part in parts if 0 < len(part) < rows and (weight is None or weight[part].any())]
        return cls(scorer, y, weight, usable)

    def departures(self, answers: Array) -> Array:
        """Each subset's score less the whole's, scaled to have the variance of the whole's."""

        def score(place: int) -> float:
            y, weight = self._labels[place]
            return self.scorer.score(y, answers.take(self.parts[place], axis=1), weight)

        rows = self.y.shape[1]
        cells = 0 if self.scorer.metric.custom else rows  # 0 keeps a user's function on one thread
        shares = np.array([y.shape[1] / rows for y, _ in self._labels])
        scores = np.array(each(score, range(len(self.parts)), cells=cells))
        return (scores - self.scorer.score(self.y, answers, self.weight)) * np.sqrt(shares / (1 - shares))

    @cached_property
    def _labels(self) -> list[tuple[Array, Array | None]]:
        weight = self.weight
        return [(self.y.take(part, axis=1), None if weight is None else weight[part]) for part in self.parts]


def variance(departures: Array) -> float:
    """Of a score or, given the difference of two scores' departures, of their difference. NaN if it is not known."""
    defined = departures[np.isfinite(departures)]
    return float(np.mean(defined**2)) if len(defined) >= FEWEST_DEFINED else np.nan
