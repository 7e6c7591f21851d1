"""Learning a decision: thresholds, class factors and cut points.

A label metric is jagged, and its maximum on a few thousand rows is mostly noise. So the decision maximises the metric
that the calibrated scores expect. The observed labels are mixed in with a share that grows with the rows, which
corrects a calibration of the wrong shape once there are enough rows to show it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.spaces import normalised
from blender.metrics import labels
from blender.metrics.decisions import Cuts, Decision, Likeliest
from blender.metrics.labels import Counts
from blender.metrics.numbers import average
from blender.metrics.scorer import Scorer
from blender.postprocess.calibration import rising_steps, scaling

HALF_TRUST_ROWS = 50_000  # at this many rows the observed labels count as much as the calibrated scores
SEARCH_ROWS = 100_000
FACTOR_STEPS = (np.exp(np.linspace(-1.5, 1.5, 7)), np.exp(np.linspace(-0.3, 0.3, 7)))


def learn_decision(scorer: Scorer, scores: Array, y: Array, weight: Array | None) -> Decision:
    task, metric = scorer.task, scorer.metric
    if task.kind == "lists" or (task.kind == "regression" and metric.score is not labels.kappa):
        return scorer.plain
    weight = np.ones(y.shape[1]) if weight is None else weight
    if metric.custom:
        return _tried_threshold(scorer, scores, y, weight) if task.kind == "binary" else scorer.plain
    if task.kind != "binary" and metric.score is labels.kappa:
        return _cut_points(scorer, scores, y, weight)
    calibration = scaling(task, scores, y, weight)
    expected = _mixed(calibration.apply(scores), task.spread_out(y))
    if task.kind == "multiclass":
        rows = subsample(len(weight), SEARCH_ROWS)
        return _class_factors(
            metric.score, scores[:, rows].clip(1e-300), expected[:, rows] * weight[rows], weight[rows]
        )
    score = labels.f1 if len(y) > 1 and metric.name.startswith("f1") else metric.score
    if len(y) > 1 and metric.score is labels.f1_micro:
        scores, expected, weight = scores.reshape(1, -1), expected.reshape(1, -1), np.tile(weight, len(y))
    cuts = [[_threshold(score, *column, weight)] for column in zip(scores, expected, strict=True)]
    return Cuts(np.array(cuts), learned=True)


def _mixed(calibrated: Array, observed: Array) -> Array:
    trust = observed.shape[-1] / (observed.shape[-1] + HALF_TRUST_ROWS)
    return (1 - trust) * calibrated + trust * observed


def threshold_curve(score: Callable[[Counts], Array], scores: Array, y: Array, weight: Array) -> tuple[Array, Array]:
    """Every threshold that splits the scores differently, and the metric there. `y` may hold probabilities."""
    levels, level = np.unique(scores, return_inverse=True)
    said_no = np.concatenate([[0], np.cumsum(np.bincount(level, weight))])
    missed = np.concatenate([[0], np.cumsum(np.bincount(level, weight * y))])
    total, positives = said_no[-1], missed[-1]
    hits = np.stack([said_no - missed, positives - missed], axis=1)
    true = np.broadcast_to([total - positives, positives], hits.shape)
    thresholds = np.concatenate([[levels[0] - 1e-9], (levels[1:] + levels[:-1]) / 2, levels[-1:]])
    return thresholds, score(Counts(hits, np.stack([said_no, total - said_no], axis=1), true))


def _threshold(score: Callable[[Counts], Array], scores: Array, expected: Array, weight: Array) -> float:
    thresholds, values = threshold_curve(score, scores, expected, weight)
    return float(thresholds[values.argmax()])


def _tried_threshold(scorer: Scorer, scores: Array, y: Array, weight: Array) -> Decision:
    """A user's function takes real labels, so it is tried at a few thresholds."""
    given = None if (weight == 1).all() else weight
    options = [Cuts(np.array([[cut]]), learned=True) for cut in np.quantile(scores, np.linspace(0.01, 0.99, 33))]
    return min([scorer.plain, *options], key=lambda cuts: scorer.error(scorer.score(y, cuts.apply(scores), given)))


def _class_factors(score: Callable[[Counts], Array], scores: Array, expected: Array, weight: Array) -> Decision:
    """Coordinate search, from the better of no factors and one over each class's frequency."""
    classes, rows, true = len(scores), np.arange(scores.shape[1]), expected.sum(axis=1)

    def value(answer: Array) -> float:
        hits = np.bincount(answer, expected[answer, rows], classes)
        return float(score(Counts(hits, np.bincount(answer, weight, classes), true)))

    starts = [np.ones(classes), true.mean() / np.maximum(true, 1)]
    factors = max(starts, key=lambda start: value((scores * start[:, None]).argmax(axis=0)))
    scaled = np.ascontiguousarray(scores.T) * factors
    for steps in (FACTOR_STEPS[0], FACTOR_STEPS[0] ** 0.5, FACTOR_STEPS[1]):
        for chosen in range(classes):
            own = scaled[:, chosen].copy()
            scaled[:, chosen] = 0
            rival = scaled.argmax(axis=1)
            bar = scaled[rows, rival]
            values = [value(np.where(own * step > bar, chosen, rival)) - 1e-9 * abs(np.log(step)) for step in steps]
            best = float(steps[values.index(max(values))])
            factors[chosen] *= best
            scaled[:, chosen] = own * best
    return Likeliest(factors / factors.min())


def _cut_points(scorer: Scorer, scores: Array, y: Array, weight: Array) -> Decision:
    """Kappa is highest when the expected grade is stretched about its mean by 1 / kappa, and then rounded."""
    task, grades = scorer.task, scorer.task.grades
    order = np.argsort(grades)
    if (order != np.arange(len(grades))).any():
        return scorer.plain
    expected = scaling(task, scores, y, weight).apply(scores)
    if task.kind == "multiclass":
        scores, expected, y = grades[None] @ normalised(scores), grades[None] @ expected, grades[y]
    middles, cuts = (grades[1:] + grades[:-1]) / 2, []
    for column, soft, truth in zip(scores, _mixed(expected, y), y, strict=True):
        knots, values = rising_steps(column, soft, weight)
        mean, kappa = average(truth, weight), 1.0
        spread = average((truth - mean) ** 2, weight)
        for _ in range(8):
            points = np.interp(mean + kappa * (middles - mean), values, knots, knots[0] - 1e9, knots[-1] + 1e9)
            answer = grades[np.searchsorted(points, column)] - mean
            agreement = 2 * average(answer * (soft - mean), weight) / (spread + average(answer**2, weight) + 1e-300)
            kappa = max(agreement, 0.05)
        cuts.append(points)
    return Cuts(np.array(cuts), grades if task.kind == "multiclass" else None, learned=True)
