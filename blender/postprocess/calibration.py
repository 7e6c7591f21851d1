"""Maps from scores to calibrated ones. None of them reverses the order."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.core.losses import Loss
from blender.core.spaces import PLAIN, Space, normalised
from blender.core.task import Regression, Task
from blender.solvers import Objective, Rows, Source, isotonic_steps, newton

LEAST_SLOPE = 1e-3  # positive, so that even useless scores keep their order
FLOOR = 1e-6  # keeps the log-odds of a certainty finite
RAW_SHARE = 1e-3  # of the raw score kept beside an isotonic fit, so that its flat steps still rank
PRIOR_ROWS = 1.0  # average rows added to each isotonic step, so that one without a positive does not claim 0


class Calibration:
    def apply(self, scores: Array) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class Scaling(Calibration):
    """A line in log-odds (Platt, 1999), or without the intercept a temperature (Guo et al., 2017)."""

    space: Space
    slope: Array  # (columns or 1, 1)
    intercept: Array  # (columns, 1)

    def apply(self, scores: Array) -> Array:
        return self.space.back(self.slope * self.space.to(_within(scores, self.space)) + self.intercept)


@dataclass(frozen=True)
class Isotonic(Calibration):
    """Straight lines between the centres of the isotonic regression's steps, for each column."""

    knots: list[Array]
    values: list[Array]
    normalise: bool

    def apply(self, scores: Array) -> Array:
        fitted = np.stack([np.interp(*column) for column in zip(scores, self.knots, self.values, strict=True)])
        mixed = (1 - RAW_SHARE) * fitted + RAW_SHARE * scores
        return normalised(mixed) if self.normalise else mixed


def calibrate(how: str, task: Task, scores: Array, y: Array, weight: Array | None) -> Calibration:
    if how != "isotonic":
        return fit_scaling(task, scores, y, weight, intercept=how == "platt")
    prior_rows = PRIOR_ROWS if task.probabilities else 0.0
    steps = [isotonic_steps(*column, weight, prior_rows) for column in zip(scores, task.spread_out(y), strict=True)]
    return Isotonic([knots for knots, _ in steps], [values for _, values in steps], task.exclusive)


def fit_scaling(
    task: Task, scores: Array, y: Array, weight: Array | None, intercept: bool = True, space: Space | None = None
) -> Scaling:
    """By maximum likelihood. Each column gets its own slope, unless the columns are classes that share one."""
    space = space or task.link(FLOOR)
    loss, target = task.likelihood(space), task.spread_out(y)
    if task.exclusive:
        column_groups = [slice(None)]
    else:
        column_groups = [slice(column, column + 1) for column in range(len(scores))]
    lines = [_fit_line(scores[group], target[group], weight, space, loss, intercept) for group in column_groups]
    slopes, intercepts = zip(*lines, strict=True)
    return Scaling(space, np.array(slopes)[:, None], np.concatenate(intercepts))


def _fit_line(
    scores: Array, target: Array, weight: Array | None, space: Space, loss: Loss, intercept: bool
) -> tuple[float, Array]:
    """One slope and each column's intercept: a linear blend of a single member, whose weight is fixed."""
    scores = _within(scores, space)
    columns, size = scores.shape
    if intercept:
        basis, pivot = np.eye(2 + columns)[:, 1:], space.to(scores).mean(axis=1, keepdims=True)
    else:
        basis, pivot = np.eye(2 + columns)[:, 1:2], np.zeros((columns, 1))
    source = Source(Regression(()), [scores])  # the target has the shape of the scores already
    objective = Objective(Rows.for_training(source, np.arange(size), target, weight), space, loss, basis, pivot)
    start = np.zeros(basis.shape[1])
    l2_penalty = np.diag(objective.hessian(start)) / size  # one row's worth keeps separable classes finite
    coefficients = basis @ newton.minimise(objective, start, _step_with_positive_slope, l2_penalty)
    stretch, intercepts = coefficients[1], coefficients[2:, None]
    return 1 + stretch, intercepts - stretch * pivot


def _within(scores: Array, space: Space) -> Array:
    return scores if space == PLAIN else np.clip(scores, 0, 1)


def _step_with_positive_slope(hessian: Array, gradient: Array, theta: Array) -> Array:
    """The slope is 1 + theta[0]."""
    best = newton.unconstrained(hessian, gradient, theta)
    if best[0] < LEAST_SLOPE - 1:
        best[0] = LEAST_SLOPE - 1
        if len(theta) > 1:
            remaining = gradient[1:] + hessian[1:, 0] * (best[0] - theta[0])
            best[1:] = newton.unconstrained(hessian[1:, 1:], remaining, theta[1:])
    return best
