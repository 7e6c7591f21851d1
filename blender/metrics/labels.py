"""Scores of hard labels, from counts per class. Leading axes are kept, so many thresholds are scored at once."""

from __future__ import annotations

import numpy as np

from blender.core.arrays import Array, average
from blender.core.confusion import Counts
from blender.metrics.numbers import mse

LEAST_CHANCE_ERROR = 1e-12  # below it labels and answers are one constant, up to rounding, and kappa is not defined


def _ratio(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.inf)


def _f1_of_each(counts: Counts) -> Array:
    return _ratio(2 * counts.correct, counts.predicted + counts.true)


def accuracy(counts: Counts) -> Array:
    return _ratio(counts.correct.sum(-1), counts.true.sum(-1))


def balanced_accuracy(counts: Counts) -> Array:
    return _ratio(_ratio(counts.correct, counts.true).sum(-1), (counts.true > 0).sum(-1))


def f1(counts: Counts) -> Array:
    return _f1_of_each(counts)[..., -1]


def f1_macro(counts: Counts) -> Array:
    return _ratio(_f1_of_each(counts).sum(-1), (counts.predicted + counts.true > 0).sum(-1))


def f1_micro(counts: Counts) -> Array:
    return _ratio(2 * counts.correct.sum(-1), (counts.predicted + counts.true).sum(-1))


def f1_weighted(counts: Counts) -> Array:
    return _ratio((_f1_of_each(counts) * counts.true).sum(-1), counts.true.sum(-1))


def mcc(counts: Counts) -> Array:
    correct, predicted, true = counts
    total = true.sum(-1)
    variances = np.maximum(total**2 - (predicted**2).sum(-1), 0) * np.maximum(total**2 - (true**2).sum(-1), 0)
    return _ratio(correct.sum(-1) * total - (predicted * true).sum(-1), np.sqrt(variances))


def kappa(counts: Counts) -> Array:
    """Cohen's kappa, which for two classes is the quadratic one."""
    total = counts.true.sum(-1)
    chance = (counts.predicted * counts.true).sum(-1)
    return _ratio(counts.correct.sum(-1) * total - chance, total**2 - chance)


def qwk(y: Array, answer: Array, weight: Array | None) -> float:
    """Quadratic kappa of grades, distance being the difference of their values."""
    chance = average(y * y, weight) + average(answer * answer, weight)
    chance -= 2 * average(y, weight) * average(answer, weight)
    return 1 - mse(y, answer, weight) / chance if chance > LEAST_CHANCE_ERROR else np.nan
