"""Which decision a metric wants: the plain one, and the learners that records carry."""

from __future__ import annotations

import numpy as np

from blender.core.arrays import Array
from blender.core.confusion import CountScore
from blender.core.decisions import Decision
from blender.core.task import Task
from blender.metrics.labels import f1, kappa
from blender.metrics.record import Answer, DecisionLearner, Metric, Truth
from blender.metrics.scoring import is_multilabel
from blender.solvers import thresholds


def plain_decision(task: Task, metric: Metric | None, labels: bool = False, depth: int = 0) -> Decision:
    """The decision that learns nothing. Without a metric, `labels` and `depth` say what the sample holds."""
    answer: Answer | None = None
    if metric and metric.answer:
        answer = metric.answer
    elif labels:
        answer = "label"
    elif depth:
        answer = "list"

    if answer == "label" and (decision := task.label_decision()):
        return decision
    if answer == "list" and (decision := task.list_decision(metric.k if metric and metric.k else depth)):
        return decision
    if metric is None:
        return task.score_decision(non_negative=False, normalise=False)
    # Dividing each row by its sum would change the order within a column.
    return task.score_decision(metric.non_negative, normalise=not metric.order_only)


def maximising(score: CountScore) -> DecisionLearner:
    """Thresholds for yes-or-no targets, and factors for several classes."""

    def learn(truth: Truth, scores: Array, expected: Array) -> Decision | None:
        if truth.task.exclusive:
            return thresholds.best_class_factors(score, scores, expected, truth.weight)
        if truth.task.binary_columns:
            return thresholds.best_thresholds(score, scores, expected, truth.weight)
        return None

    return learn


def maximising_averaged_f1(score: CountScore, pooled: bool = False) -> DecisionLearner:
    """Over several targets, the average is highest where each one's F1 is, or with `pooled` counts their joint F1."""

    def learn(truth: Truth, scores: Array, expected: Array) -> Decision | None:
        if is_multilabel(truth):
            return thresholds.best_thresholds(f1, scores, expected, truth.weight, shared=pooled)
        return maximising(score)(truth, scores, expected)

    return learn


def maximising_kappa(truth: Truth, scores: Array, expected: Array) -> Decision | None:
    task = truth.task
    if task.binary_columns:
        return thresholds.best_thresholds(kappa, scores, expected, truth.weight)
    if not (np.diff(task.grades) >= 0).all():
        return None
    return thresholds.best_cut_points(task, scores, expected, truth.y, truth.weight)
