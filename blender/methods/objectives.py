"""Which space and loss a problem is fitted in."""

from __future__ import annotations

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.spaces import Space, log_odds
from blender.methods.problem import Problem
from blender.metrics import numbers
from blender.solvers import losses
from blender.solvers.batches import Rows
from blender.solvers.losses import Loss
from blender.solvers.objective import Objective
from blender.solvers.smooth_auc import SmoothAuc

ABSOLUTE_LOSSES = {"absolute": losses.Absolute, "percentage": losses.Percentage, "symmetric": losses.Symmetric}
GLIMPSE_ROWS = 20_000
TIGHT_ROUNDING = 0.05  # for weights that are to be the best for the metric; a stack generalises better with more


def averaging_objective(problem: Problem, rows: Rows, likelihood: bool = False) -> Objective:
    """Over weights that sum to 1, in the metric's own space. `likelihood` asks for log loss under any class metric."""
    task, metric, space = problem.task, problem.scorer.metric, Space(problem.scorer.metric.space)
    loss: Loss
    if not task.probabilities:
        loss = _regression_loss(problem, rows, space, TIGHT_ROUNDING)
    elif likelihood or metric.loss not in ("auc", "squared"):
        loss = losses.Mixture(task.kind == "multiclass")
    elif metric.loss == "auc":
        loss = problem.shared("auc", lambda: SmoothAuc.around(_centres(problem, space), len(problem.source)))
    else:
        loss = losses.Squared()
    columns = len(task.outputs)
    basis = np.eye(problem.members + 1 + columns, problem.members)
    return Objective(rows, space, loss, basis, np.zeros((columns, 1)))


def stacking_space(problem: Problem) -> Space:
    """Log-odds are floored: a model's claim of 1 in a million says little more than one of 1 in 10,000."""
    if problem.task.probabilities:
        return log_odds(problem.task, min(1e-4, 1 / len(problem.source)))
    return Space(problem.scorer.metric.space)


def stacking_loss(problem: Problem, rows: Rows) -> Loss:
    if problem.task.probabilities:
        return losses.Softmax() if problem.task.kind == "multiclass" else losses.Logistic()
    return _regression_loss(problem, rows, stacking_space(problem), losses.Absolute.rounding)


def pivot(problem: Problem, space: Space) -> Array:
    return problem.shared(("pivot", space), lambda: _centres(problem, space).mean(axis=1, keepdims=True))


def glimpse(problem: Problem, rows: Rows | None = None) -> Rows:
    """A sample for rough statistics. Without `rows` it spans all blocks, so its labels must not be read."""
    return (rows or problem.rows(problem.everything)).thin(subsample(len(problem.source), GLIMPSE_ROWS).step)


def _centres(problem: Problem, space: Space) -> Array:
    return glimpse(problem).join(lambda batch: batch.design(space).centre)


def _regression_loss(problem: Problem, rows: Rows, space: Space, rounding: float) -> Loss:
    metric = problem.scorer.metric
    name = "absolute" if metric.score is numbers.medae else metric.loss
    if name not in ABSOLUTE_LOSSES and len(problem.task.outputs) == 1:
        return losses.Squared(space)
    sample = glimpse(problem, rows)
    centre = sample.join(lambda batch: batch.design(space).centre)
    if name in ABSOLUTE_LOSSES:
        sizes = np.abs(ABSOLUTE_LOSSES[name]().error(centre, sample.y)[0]).mean(axis=1)
        return ABSOLUTE_LOSSES[name](tuple(np.where(sizes > 0, sizes, 1)), rounding)
    # A mean over columns of RMSE or R2 weighs each column's squared error by the derivative of that function.
    target = space.to(sample.y)
    sizes = (target.var(axis=1) if metric.greater_is_better else (centre - target).std(axis=1)) + 1e-100
    factors = np.ones(len(sizes)) if metric.score is numbers.mse else sizes.min() / sizes
    return losses.Squared(space, tuple(2 ** (np.round(4 * np.log2(factors)) / 4)))  # rounded, for folds to share
