"""Learning a decision: a threshold, class factors or cut points, as the metric asks.

A label metric is jagged, and its maximum on a few thousand rows is mostly noise. So the decision maximises the metric
that the calibrated scores expect. The observed labels are mixed in with a share that grows with the rows, which
corrects a calibration of the wrong shape once there are enough rows to show it.
"""

from __future__ import annotations

import numpy as np

from blender.core.arrays import Array
from blender.core.decisions import Decision
from blender.metrics import Scorer, Truth
from blender.postprocess.calibration import fit_scaling

HALF_TRUST_ROWS = 50_000  # at this many rows the observed labels count as much as the calibrated scores
PRIOR_ROWS = 200  # the training rows count as this many test rows, so that a token test file decides nothing


def learn_decision(scorer: Scorer, scores: Array, y: Array, weight: Array | None) -> Decision:
    """The metric's best decision for these fused scores; the plain one where there is nothing to learn."""
    learner = scorer.metric.learn_decision
    if learner is None or scorer.task.lists:
        return scorer.plain
    truth = scorer.truth(y, weight)
    return learner(truth, scores, _expected_labels(truth, scores)) or scorer.plain


def decision_for_test(scorer: Scorer, scores: Array, y: Array, test_scores: Array) -> Decision:
    """The decision that is expected to be best on the test rows, given class probabilities that were fitted as such.

    The best threshold or class factors depend on how common each class is, which the test scores show without labels.
    """
    assert scorer.metric.learn_decision is not None
    rows = scores.shape[1]
    pooled = np.concatenate([test_scores, scores], axis=1)
    weight = np.concatenate([np.ones(test_scores.shape[1]), np.full(rows, min(PRIOR_ROWS / rows, 1))])
    # Cut points are stretched by one over the correlation with the grades, so there the slope must be right too.
    expected = fit_scaling(scorer.task, scores, y, None).apply(pooled) if scorer.metric.ordinal else pooled
    unlabelled = scorer.truth(y[:, :0], weight)
    return scorer.metric.learn_decision(unlabelled, pooled, expected) or scorer.plain


def _expected_labels(truth: Truth, scores: Array) -> Array:
    calibrated = fit_scaling(truth.task, scores, truth.y, truth.weight).apply(scores)
    rows = scores.shape[1]
    trust = rows / (rows + HALF_TRUST_ROWS)
    return (1 - trust) * calibrated + trust * truth.task.spread_out(truth.y)
