"""The step from fused scores to what a submission holds. Labels and items come out as indices into the classes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.core.spaces import normalised

NOISE = 1e-12  # scores this close to a boundary are on it, and take the earlier class
MOST_DESCRIBED = 12  # numbers in a description, which must fit a line


class Decision:
    gives_lists = False

    def apply(self, scores: Array) -> Array:
        raise NotImplementedError

    def describe(self) -> str:
        """In words, where the decision was learned."""
        return ""


@dataclass(frozen=True)
class Clip(Decision):
    low: float | None = None
    high: float | None = None
    normalise: bool = False

    def apply(self, scores: Array) -> Array:
        scores = scores.astype(float, copy=False)
        too_low = self.low is not None and scores.min() < self.low
        too_high = self.high is not None and scores.max() > self.high
        if too_low or too_high:  # most scores need no copy
            scores = np.clip(scores, self.low, self.high)
        return normalised(scores) if self.normalise else scores


@dataclass(frozen=True)
class Cuts(Decision):
    """The class is the number of cut points below the score: a threshold, or the steps between grades."""

    cuts: Array  # (columns or 1, classes - 1)
    grades: Array | None = None  # turns class probabilities into an expected grade first
    learned: bool = False

    def apply(self, scores: Array) -> Array:
        if self.grades is not None:
            scores = (self.grades[:, None] * normalised(scores)).sum(axis=0, keepdims=True)
        cuts = np.broadcast_to(self.cuts + NOISE * np.abs(self.cuts), (len(scores), self.cuts.shape[1]))
        return np.stack([np.searchsorted(*column) for column in zip(cuts, scores, strict=True)])

    def describe(self) -> str:
        if not self.learned:
            return ""
        what = "threshold" if self.cuts.shape[1] == 1 else "cut points"
        return f"{what} " + ", ".join(f"{cut:.4g}" for cut in self.cuts.ravel()[:MOST_DESCRIBED])


@dataclass(frozen=True)
class Likeliest(Decision):
    """The class with the highest score times its factor."""

    factors: Array | None = None

    def apply(self, scores: Array) -> Array:
        if self.factors is not None:
            scores = scores * self.factors[:, None]
        best = scores.max(axis=0)
        return (scores >= best - NOISE * np.abs(best)).argmax(axis=0)[None]

    def describe(self) -> str:
        if self.factors is None:
            return ""
        return "class factors " + ", ".join(f"{factor:.3g}" for factor in self.factors[:MOST_DESCRIBED])


@dataclass(frozen=True)
class TopClasses(Decision):
    k: int
    gives_lists = True

    def apply(self, scores: Array) -> Array:
        return np.argsort(-scores, axis=0, kind="stable")[: self.k]


@dataclass(frozen=True)
class FirstItems(Decision):
    k: int | None
    gives_lists = True

    def apply(self, scores: Array) -> Array:
        return scores[: self.k]
