"""The linear stack: one free weight per model and an intercept per column, in log-odds or the metric's space."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.batches import Batch
from blender.library import Array
from blender.methods.objectives import glimpse, pivot, stacking_loss, stacking_space
from blender.problem import Problem
from blender.solvers import newton
from blender.solvers.objective import Objective
from blender.solvers.ridge import best_penalty
from blender.spaces import Space
from blender.validation import Blocks

PENALTIES = np.logspace(-0.5, 4.5, 21)  # one over the prior variance of a typical model's weight
PILOT_PENALTY = 30
import os

POWER = float(os.environ.get("POWER", 0.5))
HOME = float(os.environ.get("HOME_", 0))
KK = float(os.environ.get("KK", 1))


@dataclass(frozen=True)
class Linear:
    space: Space
    weights: Array
    intercept: Array  # (columns, 1)
    penalty: float

    def eta(self, batch: Batch) -> Array:
        design = batch.design(self.space)
        return design.centre * self.weights.sum() + design.shift(self.weights) + self.intercept


def fit_linear(problem: Problem, blocks: Blocks) -> Linear:
    return problem.shared(("linear", blocks), lambda: _fit(problem, blocks)[0])


def penalised_objective(problem: Problem, blocks: Blocks) -> tuple[Objective, Array, Array]:
    """The stack's objective, its optimum and its penalties, for asking what a change of members would do."""
    return _fit(problem, blocks)[1:]


def distances(problem: Problem) -> Array:
    """Each member's typical distance from the members' median, over the typical member's."""

    def measure() -> Array:
        gaps = glimpse(problem).thin(3).join(lambda batch: batch.design(stacking_space(problem)).gaps)
        middle = np.sort(gaps, axis=0)[(problem.members - 1) // 2 : problem.members // 2 + 1].mean(axis=0)
        sizes = (gaps - middle).std(axis=2).mean(axis=1, dtype=float)
        return np.maximum(sizes / (np.median(sizes) or sizes.max() or 1.0), 0.3)

    return problem.shared("distances", measure)


def _fit(problem: Problem, blocks: Blocks) -> tuple[Linear, Objective, Array, Array]:
    """The penalty pulls the weights toward an average of the members, not toward 0, and holds far-off ones harder."""
    rows, space, members = problem.rows(blocks), stacking_space(problem), problem.members
    centre, distance = pivot(problem, space), distances(problem)
    home = distance**-HOME / (distance**-HOME).sum()
    # Parameters: each member's scaled departure from the home average, that average's stretch, the intercepts.
    basis = np.eye(members + 1 + len(centre))
    basis[:members, :members] = (np.eye(members) - home[:, None]) / distance**POWER
    basis[:members, members] = home
    prior = np.zeros(len(basis))
    prior[:members] = home * distance**POWER * 0
    objective = Objective(rows, space, stacking_loss(problem, rows), basis, centre)
    prior[:members] = -(distance**POWER) / members  # undoes the plain mean that the objective starts from

    hessian = objective.hessian(prior)
    penalty = np.diag(hessian) / len(rows)  # one row's worth keeps stretch and intercepts finite
    if problem.task.probabilities:
        penalty[:members] = PILOT_PENALTY
        pilot = newton.minimise(objective, prior, newton.free, penalty, prior, hessian, tolerance=members)
    else:
        penalty[:members] = np.diag(hessian)[:members].mean() * 1e-3
        pilot = newton.minimise(objective, prior, newton.free, penalty, prior, hessian, tolerance=members)

    hessian = objective.hessian(pilot)
    steady = np.linalg.inv(newton.steadied(hessian + np.diag(penalty)))
    dispersion = float(np.vdot(steady, objective.gradient_noise(pilot)) / (np.vdot(steady, hessian) + 1e-300)) + 1e-100
    pull = hessian @ (pilot - prior) - objective.evaluate(pilot)[1]
    strength = KK * _evidence(
        hessian + np.diag(penalty * (np.arange(len(basis)) >= members)), pull, members, dispersion
    )
    penalty[:members] = strength
    theta = newton.minimise(objective, pilot, newton.free, penalty, prior, hessian)

    shifts, stretch, intercept = np.split(basis @ theta, [members, members + 1])
    weights = shifts - shifts.mean() + (1 + stretch) / members
    linear = Linear(space, weights, intercept[:, None] - stretch * centre, strength / dispersion)
    return linear, objective, theta, penalty


def _evidence(hessian: Array, pull: Array, members: int, dispersion: float) -> float:
    """The penalty on the first `members` parameters, with the others solved out."""
    own, rest = slice(members), slice(members, None)
    link = np.linalg.solve(newton.steadied(hessian[rest, rest]), hessian[rest, own]).T
    values, vectors = np.linalg.eigh(hessian[own, own] - link @ hessian[rest, own])
    return best_penalty(values, (pull[own] - link @ pull[rest]) @ vectors, dispersion, PENALTIES * dispersion)
