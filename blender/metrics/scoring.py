"""Ways to make a formula for one column, one confusion matrix or one list into the score of a whole task."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from blender.core.arrays import NO_ITEM, Array, average
from blender.core.confusion import Counts, CountScore
from blender.metrics import labels, lists
from blender.metrics.record import Score, Truth

Formula = Callable[[Array, Array, Array | None], float]  # (truth, answer, row weights)


def per_column(formula: Formula, of_classes: Formula | None = None) -> Score:
    """The mean over columns. `of_classes` takes its place where the columns are the classes of one label."""

    def score(truth: Truth, answers: Array) -> float:
        if of_classes and truth.task.exclusive:
            return of_classes(truth.y, answers, truth.weight)
        columns = zip(truth.task.spread_out(truth.y), answers, strict=True)
        return _mean_of_defined([formula(target, answer, truth.weight) for target, answer in columns])

    return score


def per_target(formula: CountScore) -> Score:
    """The mean over targets, each with its own confusion matrix."""

    def score(truth: Truth, answers: Array) -> float:
        return _mean_of_defined([float(formula(counts)) for counts in _counts(truth, answers)])

    return score


def over_classes(formula: CountScore) -> Score:
    """For an average over classes. As in scikit-learn, several yes-or-no targets count as one class each."""

    def score(truth: Truth, answers: Array) -> float:
        if not is_multilabel(truth):
            return per_target(formula)(truth, answers)
        of_positives: Array = np.array(_counts(truth, answers))[:, :, 1]
        return float(formula(Counts(*of_positives.T)))

    return score


def exact_match(truth: Truth, answers: Array) -> float:
    """The share of rows with every target right."""
    return average((truth.task.class_indices(truth.y) == answers).all(axis=0), truth.weight)


def quadratic_kappa(truth: Truth, answers: Array) -> float:
    grades = truth.task.grades
    return _mean_of_defined(
        [labels.qwk(grades[y], grades[answer], truth.weight) for y, answer in _pairs(truth, answers)]
    )


def per_list(formula: Callable[[Array, Array], Array], k: int) -> Score:
    """The mean over rows, of the first `k` items."""

    def score(truth: Truth, answers: Array) -> float:
        items = truth.task.true_items(truth.y)
        return average(formula(lists.hits_of(items, answers, k), (items != NO_ITEM).sum(axis=0)), truth.weight)

    return score


def is_multilabel(truth: Truth) -> bool:
    return truth.task.binary_columns and len(truth.y) > 1


def _pairs(truth: Truth, answers: Array) -> list[tuple[Array, Array]]:
    """Each target's labels and answers. Of several true items, a single answer is held against the first."""
    return list(zip(truth.task.class_indices(truth.y), answers, strict=False))


def _counts(truth: Truth, answers: Array) -> list[Counts]:
    return [Counts.of(y, answer, truth.weight, len(truth.task.classes)) for y, answer in _pairs(truth, answers)]


def _mean_of_defined(scores: list[float]) -> float:
    defined = [score for score in scores if not np.isnan(score)]
    return sum(defined) / len(defined) if defined else np.nan
