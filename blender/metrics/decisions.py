"""The step from fused scores to what a submission holds. Labels and items come out as indices into the classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from blender.core.arrays import Array
from blender.core.spaces import normalised
from blender.core.task import Task

if TYPE_CHECKING:
    from blender.metrics import Metric

NOISE = 1e-12  # scores this close to a boundary are on it, and take the earlier class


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
        if (self.low is not None and scores.min() < self.low) or (self.high is not None and scores.max() > self.high):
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
        what = "threshold" if self.cuts.shape[1] == 1 else "cut points"
        return f"{what} {', '.join(f'{cut:.4g}' for cut in self.cuts.ravel()[:12])}" if self.learned else ""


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
        return "" if self.factors is None else f"class factors {', '.join(f'{f:.3g}' for f in self.factors[:12])}"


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


def plain_decision(task: Task, metric: Metric | None, labels: bool = False, depth: int = 0) -> Decision:
    """The decision that learns nothing. Without a metric, `labels` and `depth` say what the sample holds."""
    answer = metric.answer if metric and metric.answer else "label" if labels else "list" if depth else None
    k = (metric.k if metric else 0) or depth
    if task.kind == "lists":
        return FirstItems(1 if answer == "label" else k or None)
    if answer == "list" and task.probabilities:
        return TopClasses(k or len(task.outputs))
    if answer == "label" and task.kind == "multiclass":
        return Likeliest()
    if answer == "label" and task.classes:
        grades = task.grades if task.kind == "regression" else np.arange(2.0)
        return Cuts((grades[None, 1:] + grades[None, :-1]) / 2)
    if task.probabilities:
        return Clip(0.0, 1.0, normalise=task.kind == "multiclass" and metric is not None and not metric.order_only)
    return Clip(0.0) if metric and metric.space == "log1p" else Clip()
