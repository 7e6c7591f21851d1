"""The named metrics. A new one is a record in `METRICS`; the functions above it hold what each family shares."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from blender.core.arrays import Array
from blender.core.confusion import CountScore
from blender.core.task import Regression, Task
from blender.metrics import labels, lists, losses, numbers
from blender.metrics.decisions import maximising, maximising_averaged_f1, maximising_kappa
from blender.metrics.losses import AbsoluteError, LossFactory, PercentageError, SymmetricError
from blender.metrics.record import Metric
from blender.metrics.scoring import (
    Formula,
    exact_match,
    over_classes,
    per_column,
    per_list,
    per_target,
    quadratic_kappa,
)

MOST_K = 10_000  # the hits of K items in every row must fit in memory

# The stand-in of metrics that have no gradient: good probabilities, or good estimates of a grade, serve any decision.
CALIBRATED_SCORES = losses.either(probabilities=losses.likelihood, numbers=losses.relative_squared_error)


def _is_numeric(task: Task) -> bool:
    return task.numeric


def _has_class_probabilities(task: Task) -> bool:
    return task.probabilities and task.coded_labels


def _has_labels(task: Task) -> bool:
    return bool(task.classes) and (task.coded_labels or task.numeric)


def _has_items_to_rank(task: Task) -> bool:
    return task.coded_labels and (task.lists or task.exclusive or len(task.targets) > 1)


def of_numbers(name: str, formula: Formula, loss: LossFactory, **differences: Any) -> Metric:
    """An error, averaged over the targets. Here and below, `differences` are fields that depart from the family's."""
    usual = Metric(
        name=name,
        answer="number",
        greater_is_better=False,
        score=per_column(formula),
        suits=_is_numeric,
        loss=loss,
        stacking_loss=loss,
        task=Regression,
    )
    return replace(usual, **differences)


def correlation(name: str, formula: Formula, order_only: bool) -> Metric:
    """Least squares gives the most correlated linear blend, which is near the best average."""
    usual = of_numbers(name, formula, losses.relative_squared_error)
    return replace(usual, greater_is_better=True, searched=True, scale_free=True, order_only=order_only)


def proper_score(name: str, formula: Formula, of_classes: Formula, loss: LossFactory) -> Metric:
    """It is best at the true probabilities, as the likelihood is, which a stack uses for being convex in log-odds."""
    return Metric(
        name=name,
        answer="probability",
        greater_is_better=False,
        score=per_column(formula, of_classes),
        suits=_has_class_probabilities,
        loss=loss,
        stacking_loss=losses.likelihood,
    )


def of_order(name: str, formula: Formula, loss: LossFactory, **differences: Any) -> Metric:
    """Of how each column ranks the rows. A stack's calibrated scores rank them as well as they can be ranked."""
    usual = Metric(
        name=name,
        answer="probability",
        greater_is_better=True,
        score=per_column(formula),
        suits=_has_class_probabilities,
        loss=loss,
        stacking_loss=CALIBRATED_SCORES,
        order_only=True,
        scale_free=True,
    )
    return replace(usual, **differences)


def of_labels(name: str, formula: CountScore, **differences: Any) -> Metric:
    """Of a confusion matrix. The blend aims at calibrated scores, and the decision at the metric."""
    usual = Metric(
        name=name,
        answer="label",
        greater_is_better=True,
        score=per_target(formula),
        suits=_has_labels,
        loss=CALIBRATED_SCORES,
        stacking_loss=CALIBRATED_SCORES,
        learn_decision=maximising(formula),
        of_counts=formula,
    )
    return replace(usual, **differences)


def averaged_f1(name: str, formula: CountScore, pooled: bool = False) -> Metric:
    return of_labels(name, formula, score=over_classes(formula), learn_decision=maximising_averaged_f1(formula, pooled))


def of_lists(stem: str, formula: Callable[[Array, Array], Array], k: int = 0) -> Metric:
    """Of each row's first K items. Class probabilities are fitted by their likelihood; lists are always searched."""

    def with_length(text: str) -> Metric:
        if not (text.isdecimal() and 1 <= int(text) <= MOST_K):
            raise ValueError(f"give the lists' length, from 1 to {MOST_K:,}, as in {stem}@3")
        return of_lists(stem, formula, int(text))

    return Metric(
        name=f"{stem}@{k or 'K'}",
        answer="list",
        greater_is_better=True,
        score=per_list(formula, k),
        suits=_has_items_to_rank,
        loss=losses.likelihood,
        stacking_loss=losses.likelihood,
        with_parameter=with_length,
        k=k,
    )


METRICS = {
    metric.name: metric
    for metric in [
        of_order("auc", numbers.auc, losses.smooth_auc, averages_ranks=True),
        of_order(
            "gini",
            numbers.gini,
            losses.either(probabilities=losses.smooth_auc, numbers=losses.relative_squared_error),
            suits=lambda task: _has_class_probabilities(task) or task.numeric,
            averages_ranks=True,
            ordinal=True,
        ),
        of_order("average_precision", numbers.average_precision, losses.likelihood, searched=True),
        proper_score("logloss", numbers.logloss, numbers.class_logloss, losses.likelihood),
        proper_score("brier", numbers.mse, numbers.class_brier, losses.squared_error),
        of_labels("accuracy", labels.accuracy, score=exact_match, plain_is_best=True),
        of_labels("balanced_accuracy", labels.balanced_accuracy),
        of_labels("f1", labels.f1, suits=lambda task: _has_labels(task) and task.binary_columns),
        averaged_f1("f1_macro", labels.f1_macro),
        averaged_f1("f1_micro", labels.f1_micro, pooled=True),
        averaged_f1("f1_weighted", labels.f1_weighted),
        of_labels("mcc", labels.mcc),
        of_labels("qwk", labels.kappa, score=quadratic_kappa, learn_decision=maximising_kappa, ordinal=True),
        of_numbers("rmse", numbers.rmse, losses.root_squared_error),
        of_numbers("mse", numbers.mse, losses.squared_error),
        of_numbers("mae", numbers.mae, AbsoluteError.scaled),
        of_numbers("medae", numbers.medae, AbsoluteError.scaled, searched=True),
        of_numbers("r2", numbers.r2, losses.relative_squared_error, greater_is_better=True),
        of_numbers("rmsle", numbers.rmsle, losses.root_squared_error, space="log1p", non_negative=True),
        of_numbers("mape", numbers.mape, PercentageError.scaled),
        of_numbers("smape", numbers.smape, SymmetricError.scaled, space="signed-log"),
        correlation("pearson", numbers.pearson, order_only=False),
        correlation("spearman", numbers.spearman, order_only=True),
        of_lists("map", lists.average_precision),
        of_lists("mrr", lists.reciprocal_rank),
        of_lists("ndcg", lists.ndcg),
        of_lists("recall", lists.recall),
    ]
}
ALIASES = {"roc_auc": "auc", "log_loss": "logloss", "mlogloss": "logloss", "mcrmse": "rmse", "macro_f1": "f1_macro"}
