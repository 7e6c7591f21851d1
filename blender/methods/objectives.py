"""The space and the loss that a problem is fitted in, as its metric and its task declare them."""

from __future__ import annotations

import numpy as np

from blender.core.losses import Loss
from blender.core.spaces import Space
from blender.methods.problem import Problem
from blender.metrics import LossContext
from blender.solvers import Objective, Rows

# How widely a loss's kink is rounded off, in typical errors.
AVERAGING_SMOOTHING = 0.05  # these weights are to be the best for the metric
STACKING_SMOOTHING = 0.2  # a stack generalises better with more

LARGEST_FLOOR = 1e-4  # a model's claim of 1 in a million says little more than one of 1 in 10,000


def averaging_space(problem: Problem) -> Space:
    return Space(problem.metric.space)


def averaging_objective(problem: Problem, rows: Rows, loss: Loss | None = None) -> Objective:
    """Over weights that sum to 1, in the metric's own space, and unless another is given, under its own loss."""
    space, columns = averaging_space(problem), len(problem.task.outputs)
    if loss is None:
        loss = problem.metric.loss(_context(problem, rows, space, AVERAGING_SMOOTHING))
    weights_only = np.eye(problem.members + 1 + columns, problem.members)
    return Objective(rows, space, loss, weights_only, np.zeros((columns, 1)))


def stacking_space(problem: Problem) -> Space:
    if problem.task.probabilities:
        return problem.task.link(min(LARGEST_FLOOR, 1 / len(problem.source)))
    return averaging_space(problem)


def stacking_loss(problem: Problem, rows: Rows) -> Loss:
    return problem.metric.stacking_loss(_context(problem, rows, stacking_space(problem), STACKING_SMOOTHING))


def _context(problem: Problem, rows: Rows, space: Space, smoothing: float) -> LossContext:
    return LossContext(space, smoothing, rows, problem.rows(problem.everything), problem.memo)
