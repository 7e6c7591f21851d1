"""Scores of numbers and probabilities. Each takes one column: (truth, answer, row weights or None)."""

from __future__ import annotations

import numpy as np

from blender.core.arrays import TINIEST, Array, average
from blender.core.spaces import ranks

LOG_FLOOR = 1e-15  # Kaggle's clip, which keeps the log loss of a wrong certainty finite
HALF = (0.5 - 1e-12, 0.5 + 1e-12)  # from both sides, so that a median between two values is found despite rounding


def mse(y: Array, p: Array, weight: Array | None) -> float:
    error = p - y
    if weight is None:
        return float(error @ error / len(error))
    return average(error * error, weight)


def rmse(y: Array, p: Array, weight: Array | None) -> float:
    return mse(y, p, weight) ** 0.5


def rmsle(y: Array, p: Array, weight: Array | None) -> float:
    return rmse(np.log1p(y), np.log1p(np.maximum(p, 0)), weight)


def mae(y: Array, p: Array, weight: Array | None) -> float:
    return average(np.abs(p - y), weight)


def medae(y: Array, p: Array, weight: Array | None) -> float:
    errors = np.abs(p - y)
    if weight is None:
        return float(np.median(errors))
    order = np.argsort(errors)
    total = np.cumsum(weight[order])
    middle = [np.searchsorted(total, total[-1] * half) for half in HALF]
    return float(errors[order[middle]].mean())


def r2(y: Array, p: Array, weight: Array | None) -> float:
    variance = average((y - average(y, weight)) ** 2, weight)
    return 1 - mse(y, p, weight) / variance if variance else np.nan


def mape(y: Array, p: Array, weight: Array | None) -> float:
    return average(np.abs(p - y) / np.maximum(np.abs(y), np.finfo(float).eps), weight)


def smape(y: Array, p: Array, weight: Array | None) -> float:
    size = (np.abs(p) + np.abs(y)) / 2
    return average(np.abs(p - y) / np.where(size > 0, size, 1), weight)


def pearson(y: Array, p: Array, weight: Array | None) -> float:
    """A constant answer scores 0."""
    y, p = y - average(y, weight), p - average(p, weight)
    deviations = (average(y * y, weight) * average(p * p, weight)) ** 0.5
    return average(y * p, weight) / deviations if deviations else 0.0


def spearman(y: Array, p: Array, weight: Array | None) -> float:
    return pearson(ranks(y, weight), ranks(p, weight), weight)


def logloss(y: Array, p: Array, weight: Array | None) -> float:
    return _mean_negative_log(abs(1 - y - p), weight)


def class_logloss(y: Array, p: Array, weight: Array | None) -> float:
    """Of all classes at once: `y` is (1, rows) of class indices and `p` (classes, rows)."""
    return _mean_negative_log(np.take_along_axis(p, y, axis=0)[0], weight)


def _mean_negative_log(p_true: Array, weight: Array | None) -> float:
    floored = np.maximum(p_true, LOG_FLOOR)
    return -average(np.log(floored), weight)


def class_brier(y: Array, p: Array, weight: Array | None) -> float:
    """The sum over classes, as in scikit-learn."""
    return average((p * p).sum(axis=0) - 2 * np.take_along_axis(p, y, axis=0)[0] + 1, weight)


def auc(y: Array, p: Array, weight: Array | None) -> float:
    """From the positives' mean rank (Mann-Whitney); a tie counts half. `p` is not negative."""
    share = average(y, weight)
    if not 0 < share < 1:
        return np.nan
    if weight is None:
        mean_rank = _mean_positive_rank(y, p)
    else:
        mean_rank = average(ranks(p, weight), weight * y)
    return (mean_rank - share / 2) / (1 - share)


def _mean_positive_rank(y: Array, p: Array) -> float:
    # Non-negative floats sort like their bits and leave the sign bit free. With the label shifted into it, one
    # plain sort, several times quicker than an argsort, orders scores and labels together.
    keys = np.ascontiguousarray(p, dtype=float).view(np.uint64) << np.uint64(1)
    keys |= y > 0
    keys.sort()
    positives = np.flatnonzero(keys.astype(np.uint8) & 1 == 1)
    # Where classes tie, the negatives came first; half of those pairs are given back.
    last = np.flatnonzero(keys[1:] ^ keys[:-1] == 1)
    negatives_tied = last + 1 - np.searchsorted(keys, keys[last])
    positives_tied = np.searchsorted(keys, keys[last + 1], side="right") - last - 1
    return float((positives.sum() - negatives_tied @ positives_tied / 2) / len(positives) + 0.5) / len(keys)


def gini(y: Array, p: Array, weight: Array | None) -> float:
    """Normalised Gini; for two classes it is 2 AUC - 1."""
    centred = y - average(y, weight)
    best = average(centred * ranks(y, weight), weight)
    return average(centred * ranks(p, weight), weight) / best if best else np.nan


def average_precision(y: Array, p: Array, weight: Array | None) -> float:
    order = np.argsort(-p)
    weight = np.ones(len(y)) if weight is None else weight[order]
    ends = np.flatnonzero(np.append(np.diff(p[order]) != 0, True))
    true_positives = np.cumsum(y[order] * weight)[ends]
    if not true_positives[-1]:
        return np.nan
    precision = true_positives / np.maximum(np.cumsum(weight)[ends], TINIEST)
    return float(np.diff(true_positives, prepend=0) @ precision / true_positives[-1])
