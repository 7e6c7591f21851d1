"""A metric bound to a task: the one path from answers to a score."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blender.core.arrays import NO_ITEM, Array
from blender.core.errors import BlendError
from blender.core.task import Task
from blender.metrics import Metric, labels, lists, numbers
from blender.metrics.decisions import Decision, plain_decision

POOLED_OVER_TARGETS = (labels.f1_macro, labels.f1_micro, labels.f1_weighted)


@dataclass
class Scorer:
    metric: Metric
    task: Task
    label_values: Array | None = None  # the classes as a user's own function expects them

    @cached_property
    def plain(self) -> Decision:
        return plain_decision(self.task, self.metric)

    def score(self, y: Array, answers: Array, weight: Array | None = None) -> float:
        """The score of what a submission would hold, with its natural sign; NaN where it is not defined."""
        metric = self.metric
        if metric.custom:
            return self._custom(y, answers, weight)
        if metric.answer == "label":
            return self._of_labels(self.codes(y), answers, weight)
        if metric.answer == "list":
            if self.task.kind == "binary":
                y = np.where(y > 0, np.arange(len(y))[:, None], NO_ITEM)
            rows = metric.score(lists.hits_of(y, answers, metric.k), (y != NO_ITEM).sum(axis=0))
            return numbers.average(rows, weight)
        if metric.of_classes and self.task.kind == "multiclass":
            return metric.of_classes(y, answers, weight)
        return _mean([metric.score(*column, weight) for column in zip(self.task.spread_out(y), answers, strict=True)])

    def plain_score(self, y: Array, scores: Array, weight: Array | None = None) -> float:
        return self.score(y, self.plain.apply(scores), weight)

    def error(self, score: float) -> float:
        """A score turned so that lower is better, and an undefined one is worst."""
        return np.inf if np.isnan(score) else -score if self.metric.greater_is_better else score

    def codes(self, y: Array) -> Array:
        """Labels as indices into the classes."""
        return np.searchsorted(self.task.grades, y) if self.task.kind == "regression" else y.astype(np.intp)

    def _of_labels(self, y: Array, answers: Array, weight: Array | None) -> float:
        score, pairs = self.metric.score, list(zip(y, answers, strict=False))
        if score is labels.kappa:
            grades = self.task.grades
            return _mean([labels.qwk(grades[truth], grades[answer], weight) for truth, answer in pairs])
        if score is labels.accuracy:
            return numbers.average((y == answers).all(axis=0), weight)
        counts = [labels.Counts.of(*pair, weight, len(self.task.classes)) for pair in pairs]
        if self.task.kind == "binary" and len(y) > 1 and score in POOLED_OVER_TARGETS:
            return float(score(labels.Counts(*np.array(counts)[:, :, 1].T)))
        return _mean([float(score(column)) for column in counts])

    def _custom(self, y: Array, answers: Array, weight: Array | None) -> float:
        values = np.array(self.task.classes) if self.label_values is None else self.label_values
        truth = shown(y, None if self.task.kind == "regression" else values)
        answer = shown(answers, values if answers.dtype.kind == "i" else None)
        extra = {} if weight is None else {"sample_weight": weight.copy()}
        try:
            return float(self.metric.score(truth, answer, **extra))
        except Exception as error:
            raise BlendError(
                f"The metric {self.metric.name} failed on {answer.dtype} answers of shape {answer.shape}: {error}\n"
                "It is called as metric(y_true, y_pred), with sample_weight= if there are row weights. "
                'Add answer="label" or answer="list" if it expects those and not scores.'
            ) from error


def shown(array: Array, values: Array | None = None) -> Array:
    """An inner (columns, rows) array as users hold it: rows first, one column flat, indices as their `values`."""
    if values is not None:
        codes = array.astype(np.intp)
        array = np.where(codes == NO_ITEM, None, values[codes]) if (codes == NO_ITEM).any() else values[codes]  # type: ignore[call-overload]
    return (array[0] if len(array) == 1 else array.T).copy()


def _mean(scores: list[float]) -> float:
    defined = [score for score in scores if not np.isnan(score)]
    return sum(defined) / len(defined) if defined else np.nan
