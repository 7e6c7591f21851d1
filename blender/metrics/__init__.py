"""One record per metric: its score, direction, the space to blend in, a smooth loss and the decision."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from blender.core.arrays import Array
from blender.core.errors import BlendError, unknown
from blender.core.options import Options
from blender.core.spaces import SpaceName
from blender.core.task import Regression, Task
from blender.metrics import labels, lists, numbers

Answer = Literal["number", "probability", "label", "list"]
LossName = Literal["squared", "absolute", "percentage", "symmetric", "log", "auc"]
MOST_K = 10_000


@dataclass(frozen=True)
class Metric:
    name: str
    answer: Answer | None  # what the submission holds; None for a user's function that takes scores as they are
    score: Callable[..., Any]
    greater_is_better: bool
    loss: LossName | None = None  # a smooth stand-in for solvers; without one, weights are searched on the score
    space: SpaceName = "plain"
    of_classes: Callable[..., float] | None = None  # the multiclass score, if it is not the mean over classes
    order_only: bool = False  # unchanged by any rising function of the answers
    tuned: bool = False  # the best decision is not the plain one
    k: int = 0
    custom: bool = False

    @property
    def task(self) -> type[Task] | None:
        """The kind of task that the metric implies; None where the data must tell."""
        return Regression if self.answer == "number" else None

    @property
    def scale_free(self) -> bool:
        """Unchanged when the answers are stretched or shifted."""
        return self.order_only or self.score is numbers.pearson

    @property
    def non_negative(self) -> bool:
        """Defined only for labels and answers of 0 or more."""
        return self.space == "log1p"

    @property
    def ordinal(self) -> bool:
        """It treats numeric labels as quantities, so that one column of whole numbers is an estimate of them."""
        return self.score in (labels.kappa, numbers.gini)


def _of_labels(name: str, score: Callable[[labels.Counts], Array], tuned: bool = True) -> Metric:
    return Metric(name, "label", score, True, "log", tuned=tuned)


METRICS = {
    metric.name: metric
    for metric in [
        Metric("auc", "probability", numbers.auc, True, "auc", order_only=True),
        Metric("gini", "probability", numbers.gini, True, "auc", order_only=True),
        Metric("average_precision", "probability", numbers.average_precision, True, order_only=True),
        Metric("logloss", "probability", numbers.logloss, False, "log", of_classes=numbers.class_logloss),
        Metric("brier", "probability", numbers.mse, False, "squared", of_classes=numbers.class_brier),
        _of_labels("accuracy", labels.accuracy, tuned=False),
        _of_labels("balanced_accuracy", labels.balanced_accuracy),
        _of_labels("f1", labels.f1),
        _of_labels("f1_macro", labels.f1_macro),
        _of_labels("f1_micro", labels.f1_micro),
        _of_labels("f1_weighted", labels.f1_weighted),
        _of_labels("mcc", labels.mcc),
        _of_labels("qwk", labels.kappa),
        Metric("rmse", "number", numbers.rmse, False, "squared"),
        Metric("mse", "number", numbers.mse, False, "squared"),
        Metric("mae", "number", numbers.mae, False, "absolute"),
        Metric("medae", "number", numbers.medae, False),
        Metric("r2", "number", numbers.r2, True, "squared"),
        Metric("rmsle", "number", numbers.rmsle, False, "squared", space="log1p"),
        Metric("mape", "number", numbers.mape, False, "percentage"),
        Metric("smape", "number", numbers.smape, False, "symmetric", space="signed-log"),
        Metric("pearson", "number", numbers.pearson, True),
        Metric("spearman", "number", numbers.spearman, True, order_only=True),
        Metric("map@K", "list", lists.average_precision, True, "log"),
        Metric("mrr@K", "list", lists.reciprocal_rank, True, "log"),
        Metric("ndcg@K", "list", lists.ndcg, True, "log"),
        Metric("recall@K", "list", lists.recall, True, "log"),
    ]
}
ALIASES = {"roc_auc": "auc", "log_loss": "logloss", "mlogloss": "logloss", "mcrmse": "rmse", "macro_f1": "f1_macro"}


def metric_of(options: Options) -> Metric | None:
    if callable(options.metric):
        if options.direction is None:
            raise BlendError('A metric function needs its direction: add direction="maximize" or "minimize".')
        name = getattr(options.metric, "__name__", "custom")
        tuned, greater = options.answer == "label", options.direction == "maximize"
        return Metric(name, options.answer, options.metric, greater, tuned=tuned, custom=True)
    if options.direction or options.answer:
        raise BlendError("direction= and answer= describe a metric function. Leave them out with a named metric.")
    return None if options.metric is None else named(options.metric)


def named(text: str) -> Metric:
    name, at, k = text.strip().lower().replace("-", "_").partition("@")
    name = ALIASES.get(name, name)
    if f"{name}@K" in METRICS:
        if not (k.isdecimal() and 1 <= int(k) <= MOST_K):
            raise BlendError(f"--metric {text}: give the lists' length, from 1 to {MOST_K:,}, as in {name}@3.")
        return replace(METRICS[f"{name}@K"], name=f"{name}@{int(k)}", k=int(k))
    if at or name not in METRICS:
        raise unknown("metric", text, METRICS)
    return METRICS[name]


def suits(metric: Metric, task: Task) -> bool:
    several = len(task.targets) > 1
    if metric.custom:
        return True
    match metric.answer:
        case "number":
            return task.kind == "regression"
        case "probability":
            return task.probabilities or (task.kind == "regression" and metric.score is numbers.gini)
        case "label":
            return bool(task.classes) and (metric.score is not labels.f1 or task.kind == "binary")
    return task.kind in ("multiclass", "lists") or (task.kind == "binary" and several)


def suited(task: Task) -> str:
    """The metrics that fit a task, for a message."""
    return ", ".join(name for name, metric in METRICS.items() if suits(metric, task))
