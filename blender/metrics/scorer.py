"""A metric bound to a task: the one path from answers to a score."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blender.core.arrays import NO_ITEM, Array
from blender.core.decisions import Decision
from blender.core.task import Task
from blender.metrics.decisions import plain_decision
from blender.metrics.record import Metric, Truth


@dataclass
class Scorer:
    metric: Metric
    task: Task
    label_values: Array | None = None  # the classes as a user's own function expects them

    @cached_property
    def plain(self) -> Decision:
        return plain_decision(self.task, self.metric)

    def truth(self, y: Array, weight: Array | None) -> Truth:
        return Truth(self.task, y, weight, self.label_values)

    def score(self, y: Array, answers: Array, weight: Array | None = None) -> float:
        """The score of what a submission would hold, with its natural sign; NaN where it is not defined."""
        return self.metric.score(self.truth(y, weight), answers)

    def plain_score(self, y: Array, scores: Array, weight: Array | None = None) -> float:
        return self.score(y, self.plain.apply(scores), weight)

    def error(self, score: float) -> float:
        return error_of(score, self.metric.greater_is_better)


def error_of(score: float, greater_is_better: bool) -> float:
    """A score turned so that lower is better, and an undefined one is worst."""
    if np.isnan(score):
        return np.inf
    return -score if greater_is_better else score


def shown(array: Array, values: Array | None = None) -> Array:
    """An inner (columns, rows) array as users hold it: rows first, one column flat, indices as their `values`."""
    if values is not None:
        indices = array.astype(np.intp)
        array = values[indices]
        if (indices == NO_ITEM).any():
            array = array.astype(object)
            array[indices == NO_ITEM] = None
    return (array[0] if len(array) == 1 else array.T).copy()
