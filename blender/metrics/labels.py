"""Scores of hard labels, from counts per class. Leading axes are kept, so many thresholds are scored at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from blender.core.arrays import Array
from blender.metrics.numbers import average, mse


class Counts(NamedTuple):
    """Each is (..., classes)."""

    hits: Array
    said: Array
    true: Array

    @classmethod
    def of(cls, y: Array, answer: Array, weight: Array | None, classes: int) -> Counts:
        right = y == answer
        hits = np.bincount(y, right if weight is None else right * weight, classes)
        return cls(hits, np.bincount(answer, weight, classes) * 1.0, np.bincount(y, weight, classes) * 1.0)


def _ratio(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.inf)


def _f1_of_each(counts: Counts) -> Array:
    return _ratio(2 * counts.hits, counts.said + counts.true)


def accuracy(counts: Counts) -> Array:
    return _ratio(counts.hits.sum(-1), counts.true.sum(-1))


def balanced_accuracy(counts: Counts) -> Array:
    return _ratio(_ratio(counts.hits, counts.true).sum(-1), (counts.true > 0).sum(-1))


def f1(counts: Counts) -> Array:
    return _f1_of_each(counts)[..., -1]


def f1_macro(counts: Counts) -> Array:
    return _ratio(_f1_of_each(counts).sum(-1), (counts.said + counts.true > 0).sum(-1))


def f1_micro(counts: Counts) -> Array:
    return _ratio(2 * counts.hits.sum(-1), (counts.said + counts.true).sum(-1))


def f1_weighted(counts: Counts) -> Array:
    return _ratio((_f1_of_each(counts) * counts.true).sum(-1), counts.true.sum(-1))


def mcc(counts: Counts) -> Array:
    hits, said, true = counts
    total = true.sum(-1)
    spread = np.maximum(total**2 - (said**2).sum(-1), 0) * np.maximum(total**2 - (true**2).sum(-1), 0)
    return _ratio(hits.sum(-1) * total - (said * true).sum(-1), np.sqrt(spread))


def kappa(counts: Counts) -> Array:
    """Cohen's kappa, which for two classes is the quadratic one."""
    total = counts.true.sum(-1)
    chance = (counts.said * counts.true).sum(-1)
    return _ratio(counts.hits.sum(-1) * total - chance, total**2 - chance)


def qwk(y: Array, answer: Array, weight: Array | None) -> float:
    """Quadratic kappa of grades, distance being the difference of their values."""
    chance = average(y * y, weight) + average(answer * answer, weight)
    chance -= 2 * average(y, weight) * average(answer, weight)
    return 1 - mse(y, answer, weight) / chance if chance > 1e-12 else np.nan
