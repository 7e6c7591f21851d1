"""Maps from scores to calibrated ones. None of them reverses the order."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.core.spaces import PLAIN, Space, log_odds, normalised
from blender.core.task import Task
from blender.metrics.numbers import average
from blender.solvers import newton
from blender.solvers.batches import rows_of
from blender.solvers.losses import Logistic, Loss, Softmax, Squared
from blender.solvers.objective import Objective

LEAST_SLOPE = 1e-3
FLOOR = 1e-6
RAW_SHARE = 1e-3  # of the raw score kept beside an isotonic fit, so that its flat steps still rank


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
    if how == "isotonic":
        pairs = zip(scores, task.spread_out(y), strict=True)
        steps = [rising_steps(*pair, weight, prior_rows=1.0 * task.probabilities) for pair in pairs]
        return Isotonic([knots for knots, _ in steps], [values for _, values in steps], task.kind == "multiclass")
    return scaling(task, scores, y, weight, intercept=how == "platt")


def scaling(
    task: Task, scores: Array, y: Array, weight: Array | None, intercept: bool = True, space: Space | None = None
) -> Scaling:
    space = space or (log_odds(task, FLOOR) if task.probabilities else PLAIN)
    loss: Loss = Softmax() if task.kind == "multiclass" else Logistic() if task.kind == "binary" else Squared()

    def line(scores: Array, y: Array) -> tuple[float, Array]:
        scores = _within(scores, space)
        pivot = space.to(scores).mean(axis=1, keepdims=True) * intercept
        basis = np.eye(2 + len(scores))[:, 1 : None if intercept else 2]
        objective = Objective(rows_of(task, [scores], y, weight), space, loss, basis, pivot)
        start = np.zeros(basis.shape[1])
        one_row = np.diag(objective.hessian(start)) / y.shape[1]
        theta = basis @ newton.minimise(objective, start, _rising, one_row)
        return 1 + theta[1], theta[2:, None] - theta[1] * pivot

    parts = [slice(None)] if task.kind == "multiclass" else [slice(c, c + 1) for c in range(len(scores))]
    slopes, intercepts = zip(*(line(scores[part], y[part]) for part in parts), strict=True)
    return Scaling(space, np.array(slopes)[:, None], np.concatenate(intercepts))


def rising_steps(scores: Array, target: Array, weight: Array | None, prior_rows: float = 0) -> tuple[Array, Array]:
    """The mean score and mean target of each step of the isotonic regression.

    `prior_rows` average rows join each step, so that a step without a positive does not claim a probability of 0.
    """
    from scipy.optimize import isotonic_regression

    weight = np.ones(len(scores)) if weight is None else weight + 1e-12
    levels, level = np.unique(scores, return_inverse=True)
    mass = np.bincount(level, weight)
    fit = isotonic_regression(np.bincount(level, weight * target) / mass, weights=mass)
    values = (fit.x[fit.blocks[:-1]] * fit.weights + prior_rows * average(target, weight)) / (fit.weights + prior_rows)
    middle = np.searchsorted(fit.x[fit.blocks[:-1]], average(target, weight))
    values[:middle] = np.minimum.accumulate(values[:middle][::-1])[::-1]  # the prior must not undo the order
    values[middle:] = np.maximum.accumulate(values[middle:])
    return np.add.reduceat(levels * mass, fit.blocks[:-1]) / fit.weights, values


def _within(scores: Array, space: Space) -> Array:
    return scores if space == PLAIN else np.clip(scores, 0, 1)


def _rising(hessian: Array, gradient: Array, theta: Array) -> Array:
    """A Newton step that keeps the slope, 1 + theta[0], positive."""
    best = newton.free(hessian, gradient, theta)
    if best[0] < LEAST_SLOPE - 1:
        best[0] = LEAST_SLOPE - 1
        if len(theta) > 1:
            best[1:] = newton.free(hessian[1:, 1:], gradient[1:] + hessian[1:, 0] * (best[0] - theta[0]), theta[1:])
    return best
