"""The averages that a stack can be moved toward, where they are the steadier."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import TINY, Array
from blender.core.plan import Blocks
from blender.core.spaces import Space
from blender.methods.averages import Average
from blender.methods.objectives import averaging_objective, averaging_space, stacking_loss, stacking_space
from blender.methods.problem import Problem
from blender.methods.stack.blend import Correction
from blender.methods.stack.linear import Linear, distances
from blender.postprocess import Scaling, fit_scaling
from blender.solvers import Batch, Objective, newton

L2_PENALTY = 10  # toward equal weights: a prior standard deviation of about 0.3
TOLERANCE = 0.3  # in units of one row's loss
AVERAGE_ROWS = 30_000  # enough for weights that are not negative
FAR = 2  # times the typical member's distance from the median
INTERCEPT_STEPS = 8


@dataclass(frozen=True)
class AverageCorrection(Correction):
    average: Average
    calibration: Scaling | None
    space: Space  # the stack's

    def predict(self, batch: Batch, raw_prediction: Array) -> Array:
        average = self.space.to(self.average.predict(batch))
        if self.calibration is not None:
            average = self.calibration.slope * average + self.calibration.intercept
        return average - raw_prediction

    def weight_change(self, linear: Linear) -> Array:
        slope = 1.0 if self.calibration is None else float(self.calibration.slope.mean())
        return slope * self.average.weights - linear.weights


def weighted_average(problem: Problem, blocks: Blocks) -> AverageCorrection:
    return problem.shared(("average", blocks), lambda: _fit_weighted_average(problem, blocks))


def _fit_weighted_average(problem: Problem, blocks: Blocks) -> AverageCorrection:
    """Probabilities are averaged as they are, not as log-odds, and then calibrated; both by their likelihood."""
    rows, space = problem.rows(blocks).subsample_of_source(AVERAGE_ROWS), stacking_space(problem)
    if not problem.task.probabilities:
        objective = averaging_objective(problem, rows)
        row_loss = objective.evaluate(problem.equal_weights)[0] / len(rows)
        return AverageCorrection(_penalised_average(objective, L2_PENALTY * row_loss), None, space)
    objective = averaging_objective(problem, rows, problem.task.likelihood(averaging_space(problem)))
    average = _penalised_average(objective, L2_PENALTY)
    calibration = fit_scaling(problem.task, rows.join(average.predict), rows.y, rows.weight, space=space)
    return AverageCorrection(average, calibration, space)


def plain_average(problem: Problem, blocks: Blocks) -> Correction:
    return problem.shared(("plain average", blocks), lambda: _fit_plain_average(problem, blocks))


def _fit_plain_average(problem: Problem, blocks: Blocks) -> Correction:
    """Equal weights, but for members that lie far from the rest. It takes nothing from the labels but its level."""
    rows, space = problem.rows(blocks).subsample_of_source(), stacking_space(problem)
    loss = stacking_loss(problem, rows)
    weights = 1 / np.maximum(distances(problem), FAR)
    average = Average(weights / weights.sum(), averaging_space(problem))
    raw_prediction, target = space.to(rows.join(average.predict)), problem.task.spread_out(rows.y)
    intercept = np.zeros((len(target), 1))
    for _ in range(INTERCEPT_STEPS):
        terms = loss.terms(raw_prediction + intercept, target, rows.weight)
        step = terms.gradient.sum(axis=1, keepdims=True) / (terms.hessian.sum(axis=1, keepdims=True) + TINY)
        intercept -= np.clip(step, -1, 1) if problem.task.probabilities else step  # Newton overshoots in log-odds
    slope = np.ones((1 if problem.task.exclusive else len(target), 1))
    return AverageCorrection(average, Scaling(space, slope, intercept), space)


def _penalised_average(objective: Objective, strength: float) -> Average:
    equal, l2_penalty = np.full(objective.members, 1 / objective.members), np.full(objective.members, strength)
    weights = newton.minimise(objective, equal, newton.simplex, l2_penalty, equal, tolerance=TOLERANCE)
    return Average(weights, objective.space)
