"""The thresholds, class factors and cut points that maximise a label metric.

`expected` holds the labels' expected values, in the shape of the scores.
"""

from __future__ import annotations

import numpy as np

from blender.core.arrays import TINIEST, Array, average, subsample
from blender.core.confusion import Counts, CountScore
from blender.core.decisions import Cuts, Likeliest
from blender.core.spaces import normalised
from blender.core.task import Task
from blender.solvers.isotonic import isotonic_steps

BELOW_ALL = 1e-9  # how far under the lowest score the threshold lies that calls every row positive

FACTOR_SEARCH_ROWS = 40_000  # each class costs a pass over them, three times
_COARSE = np.exp(np.linspace(-1.5, 1.5, 7))
FACTOR_GRIDS = (_COARSE, _COARSE**0.5, np.exp(np.linspace(-0.3, 0.3, 7)))  # what a factor is multiplied by, in turn
TIE_BREAK = 1e-9  # among equal scores, the smallest change wins

KAPPA_ROUNDS = 8  # of a fixed-point iteration
LEAST_KAPPA = 0.05  # limits the stretch of useless scores
OUT_OF_REACH = 1e9  # the cut point of a grade that no score should get lies this far beyond them


def best_thresholds(
    score: CountScore, scores: Array, expected: Array, weight: Array | None, shared: bool = False
) -> Cuts:
    """A threshold for each yes-or-no column, or one that all columns share."""
    weight = _or_ones(weight, scores)
    if shared:
        weight = np.tile(weight, len(scores))
        scores, expected = scores.reshape(1, -1), expected.reshape(1, -1)
    cuts = []
    for column, labels in zip(scores, expected, strict=True):
        thresholds, values = threshold_curve(score, column, labels, weight)
        cuts.append([thresholds[values.argmax()]])
    return Cuts(np.array(cuts, dtype=float), learned=True)


def threshold_curve(score: CountScore, scores: Array, y: Array, weight: Array) -> tuple[Array, Array]:
    """Every threshold that splits the scores differently, and the metric there. `y` may hold probabilities."""
    levels, level = np.unique(scores, return_inverse=True)
    predicted_negative = np.concatenate([[0], np.cumsum(np.bincount(level, weight))])
    false_negative = np.concatenate([[0], np.cumsum(np.bincount(level, weight * y))])
    total, positives = predicted_negative[-1], false_negative[-1]
    correct = np.stack([predicted_negative - false_negative, positives - false_negative], axis=1)
    predicted = np.stack([predicted_negative, total - predicted_negative], axis=1)
    true = np.broadcast_to([total - positives, positives], correct.shape)
    thresholds = np.concatenate([[levels[0] - BELOW_ALL], (levels[1:] + levels[:-1]) / 2, levels[-1:]])
    return thresholds, score(Counts(correct, predicted, true))


def best_class_factors(score: CountScore, scores: Array, expected: Array, weight: Array | None) -> Likeliest:
    """Coordinate search, from the better of no factors and one over each class's frequency."""
    weight = _or_ones(weight, scores)
    sample = subsample(len(weight), FACTOR_SEARCH_ROWS)
    expected = expected[:, sample] * weight[sample]
    scores, weight = scores[:, sample].clip(TINIEST), weight[sample]
    classes, rows, true = len(scores), np.arange(len(weight)), expected.sum(axis=1)

    def value(answer: Array) -> float:
        correct = np.bincount(answer, expected[answer, rows], classes)
        return float(score(Counts(correct, np.bincount(answer, weight, classes), true)))

    starts = [np.ones(classes), true.mean() / np.maximum(true, 1)]
    factors = max(starts, key=lambda start: value((scores * start[:, None]).argmax(axis=0)))
    scaled = np.ascontiguousarray(scores.T) * factors
    for grid in FACTOR_GRIDS:
        for chosen in range(classes):
            own = scaled[:, chosen].copy()
            scaled[:, chosen] = 0
            rival = scaled.argmax(axis=1)
            rival_score = scaled[rows, rival]
            values = [value(np.where(own * change > rival_score, chosen, rival)) for change in grid]
            best = float(grid[np.argmax(values - TIE_BREAK * np.abs(np.log(grid)))])
            factors[chosen] *= best
            scaled[:, chosen] = own * best
    return Likeliest(factors / factors.min())


def best_cut_points(task: Task, scores: Array, expected: Array, y: Array, weight: Array | None) -> Cuts:
    """For quadratic kappa, from estimates of the grade or the grades' probabilities. The grades must rise."""
    weight, grades = _or_ones(weight, scores), task.grades
    if task.exclusive:
        squares = grades[None] ** 2 @ expected
        scores, expected = grades[None] @ normalised(scores), grades[None] @ expected
    else:
        squares = y.astype(float) ** 2
    cuts = [_cut_points(grades, *column, weight) for column in zip(scores, expected, squares, strict=True)]
    return Cuts(np.array(cuts), grades if task.exclusive else None, learned=True)


def _cut_points(grades: Array, scores: Array, expected: Array, squares: Array, weight: Array) -> Array:
    """Kappa is highest when the expected grade is stretched about its mean by 1 / kappa, and then rounded."""
    knots, values = isotonic_steps(scores, expected, weight)
    midpoints = (grades[1:] + grades[:-1]) / 2
    mean = average(expected, weight)
    variance = average(squares, weight) - mean**2
    kappa = 1.0
    for _ in range(KAPPA_ROUNDS):
        boundaries = mean + kappa * (midpoints - mean)
        cuts = np.interp(boundaries, values, knots, knots[0] - OUT_OF_REACH, knots[-1] + OUT_OF_REACH)
        answer = grades[np.searchsorted(cuts, scores)] - mean
        covariance = average(answer * (expected - mean), weight)
        kappa = max(2 * covariance / (variance + average(answer**2, weight) + TINIEST), LEAST_KAPPA)
    return cuts


def _or_ones(weight: Array | None, scores: Array) -> Array:
    return np.ones(scores.shape[1]) if weight is None else weight
