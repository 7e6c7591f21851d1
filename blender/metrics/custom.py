"""A user's function as a metric."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from blender.core.arrays import Array
from blender.core.decisions import Cuts, Decision
from blender.core.errors import BlendError
from blender.core.task import Regression
from blender.metrics import losses
from blender.metrics.record import Answer, Metric, Score, Truth
from blender.metrics.scorer import error_of, shown

TRIED_QUANTILES = np.linspace(0.01, 0.99, 33)  # of the scores, as thresholds: few, since the function may be slow


def custom_metric(function: Callable[..., Any], greater_is_better: bool, answer: Answer | None) -> Metric:
    """Its loss is not known. A likelihood gives the stack and a start, and weights are searched on the function."""
    name = getattr(function, "__name__", "custom")
    score = partial(_call, function, name)
    # Over several targets, a score that rises is taken to be like R2, and one that falls like RMSE.
    of_numbers = losses.relative_squared_error if greater_is_better else losses.root_squared_error
    stand_in = losses.either(probabilities=losses.likelihood, numbers=of_numbers)
    return Metric(
        name=name,
        answer=answer,
        greater_is_better=greater_is_better,
        score=score,
        suits=lambda task: True,
        loss=stand_in,
        stacking_loss=stand_in,
        searched=True,
        learn_decision=partial(_try_thresholds, score, greater_is_better) if answer == "label" else None,
        task=Regression if answer == "number" else None,
        custom=True,
    )


def _call(function: Callable[..., Any], name: str, truth: Truth, answers: Array) -> float:
    classes = np.array(truth.task.classes) if truth.label_values is None else truth.label_values
    y_true = shown(truth.y, classes if truth.task.coded_labels else None)
    y_pred = shown(answers, classes if answers.dtype.kind == "i" else None)
    keywords = {} if truth.weight is None else {"sample_weight": truth.weight.copy()}
    try:
        return float(function(y_true, y_pred, **keywords))
    except Exception as error:
        raise BlendError(
            f"The metric {name} failed on {y_pred.dtype} answers of shape {y_pred.shape}: {error}\n"
            "It is called as metric(y_true, y_pred), with sample_weight= if there are row weights. "
            'Add answer="label" or answer="list" if it expects those and not scores.'
        ) from error


def _try_thresholds(
    score: Score, greater_is_better: bool, truth: Truth, scores: Array, expected: Array
) -> Decision | None:
    """The function takes real labels and not expected ones, so it is tried at a few thresholds."""
    plain = truth.task.label_decision()
    if plain is None or not truth.task.binary_columns:
        return None
    tried = [plain, *(Cuts(np.array([[cut]]), learned=True) for cut in np.quantile(scores, TRIED_QUANTILES))]
    return min(tried, key=lambda decision: error_of(score(truth, decision.apply(scores)), greater_is_better))
