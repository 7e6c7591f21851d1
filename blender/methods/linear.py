"""The linear stack: one free weight per model and an intercept per column, in log-odds or the metric's space."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.core.plan import Blocks
from blender.core.spaces import Space
from blender.methods.objectives import glimpse, pivot, stacking_loss, stacking_space
from blender.methods.problem import Problem
from blender.solvers import newton
from blender.solvers.batches import Batch
from blender.solvers.objective import Objective
from blender.solvers.ridge import best_penalty

PENALTIES = np.logspace(-0.5, 5.5, 25)  # one over the prior variance of a typical model's weight
PILOT_PENALTY = 30
NEAREST = 0.3  # the least distance that a member is given, so that the median model itself is not set free


@dataclass(frozen=True)
class Linear:
    space: Space
    weights: Array
    intercept: Array  # (columns, 1)
    penalty: float

    def eta(self, batch: Batch) -> Array:
        design = batch.design(self.space)
        return design.centre * self.weights.sum() + design.shift(self.weights) + self.intercept


@dataclass(frozen=True)
class Optimum:
    """A fitted linear stack in the solver's terms, for asking what a change to it would cost."""

    space: Space
    basis: Array
    pivot: Array
    theta: Array
    hessian: Array  # penalty included
    dispersion: float  # the loss over this is a log-likelihood
    penalty: float

    def linear(self, theta: Array) -> Linear:
        members = len(self.basis) - 1 - len(self.pivot)
        shifts, stretch, intercept = np.split(self.basis @ theta, [members, members + 1])
        weights = shifts - shifts.mean() + (1 + stretch) / members
        return Linear(self.space, weights, intercept[:, None] - stretch * self.pivot, self.penalty)


def optimum(problem: Problem, blocks: Blocks) -> Optimum:
    return problem.shared(("linear", blocks), lambda: _fit(problem, blocks))


def fit_linear(problem: Problem, blocks: Blocks) -> Linear:
    fitted = optimum(problem, blocks)
    return fitted.linear(fitted.theta)


def distances(problem: Problem) -> Array:
    """Each member's typical distance from the members' median, over the typical member's."""

    def measure() -> Array:
        gaps = glimpse(problem).thin(3).join(lambda batch: batch.design(stacking_space(problem)).gaps)
        middle = np.sort(gaps, axis=0)[(problem.members - 1) // 2 : problem.members // 2 + 1].mean(axis=0)
        sizes = (gaps - middle).std(axis=2).mean(axis=1, dtype=float)
        return np.maximum(sizes / (np.median(sizes) or sizes.max() or 1.0), NEAREST)

    return problem.shared("distances", measure)


def _fit(problem: Problem, blocks: Blocks) -> Optimum:
    """Members are standardised by their distance, and the penalty pulls toward an average of them, not toward 0."""
    rows, space, members = problem.rows(blocks), stacking_space(problem), problem.members
    centre, distance = pivot(problem, space), distances(problem)
    home = 1 / distance / (1 / distance).sum()
    # Parameters: each member's standardised departure from the home average, that average's stretch, the intercepts.
    basis = np.eye(members + 1 + len(centre))
    basis[:members, :members] = (np.eye(members) - home[:, None]) / distance
    basis[:members, members] = home
    prior = np.zeros(len(basis))
    prior[:members] = -distance / members  # the objective starts from the plain mean
    objective = Objective(rows, space, stacking_loss(problem, rows), basis, centre)

    hessian = objective.hessian(prior)
    penalty = np.diag(hessian) / len(rows)  # one row's worth keeps stretch and intercepts finite
    penalty[:members] = PILOT_PENALTY if problem.task.probabilities else PILOT_PENALTY * penalty[:members].mean()
    pilot = newton.minimise(objective, prior, newton.free, penalty, prior, hessian, tolerance=members)

    hessian, noise = objective.hessian(pilot), objective.gradient_noise(pilot)
    inverse = np.linalg.inv(newton.steadied(hessian + np.diag(penalty)))
    dispersion = max(float(np.vdot(inverse, noise) / (np.vdot(inverse, hessian) + 1e-300)), 1e-100)
    pull = hessian @ (pilot - prior) - objective.evaluate(pilot)[1]
    penalty[:members] = 0
    penalty[:members] = strength = _evidence(hessian + np.diag(penalty), pull, members, dispersion)
    theta = newton.minimise(objective, pilot, newton.free, penalty, prior, hessian)
    return Optimum(space, basis, centre, theta, hessian + np.diag(penalty), dispersion, strength / dispersion)


def _evidence(hessian: Array, pull: Array, members: int, dispersion: float) -> float:
    """The penalty on the first `members` parameters, with the others solved out."""
    own, rest = slice(members), slice(members, None)
    link = np.linalg.solve(newton.steadied(hessian[rest, rest]), hessian[rest, own]).T
    values, vectors = np.linalg.eigh(hessian[own, own] - link @ hessian[rest, own])
    return best_penalty(values, (pull[own] - link @ pull[rest]) @ vectors, dispersion, PENALTIES * dispersion)
