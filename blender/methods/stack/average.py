"""The way from the stack to a calibrated weighted average, which is the steadier of the two where rows are few."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.core.spaces import Space
from blender.methods.averages import Average
from blender.methods.objectives import averaging_objective, averaging_space
from blender.methods.stack.blend import Correction
from blender.methods.stack.corrections import Learner, LinearFit
from blender.postprocess import Scaling, fit_scaling
from blender.solvers import Batch, Objective, newton

L2_PENALTY = 10  # toward equal weights: a prior standard deviation of about 0.3
TOLERANCE = 0.3  # in units of one row's loss: loose, since only a part of the step is taken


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


def fit_average(fit: LinearFit) -> Correction:
    """Probabilities are averaged as they are, not as log-odds, and then calibrated; both by their likelihood."""
    problem, rows, space = fit.problem, fit.rows, fit.linear.space
    if not problem.task.probabilities:
        objective = averaging_objective(problem, rows)
        row_loss = objective.evaluate(problem.equal_weights)[0] / len(rows)
        return AverageCorrection(_penalised_average(objective, L2_PENALTY * row_loss), None, space)
    objective = averaging_objective(problem, rows, problem.task.likelihood(averaging_space(problem)))
    average = _penalised_average(objective, L2_PENALTY)
    calibration = fit_scaling(problem.task, rows.join(average.predict), rows.y, rows.weight, space=space)
    return AverageCorrection(average, calibration, space)


def _penalised_average(objective: Objective, strength: float) -> Average:
    equal, l2_penalty = np.full(objective.members, 1 / objective.members), np.full(objective.members, strength)
    weights = newton.minimise(objective, equal, newton.simplex, l2_penalty, equal, tolerance=TOLERANCE)
    return Average(weights, objective.space)


AVERAGE = Learner("weighted average", fit_average, prior_step=0.15)
