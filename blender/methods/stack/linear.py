"""The linear stack: one free weight per model and an intercept per column, in log-odds or the metric's space."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import TINIEST, TINY, Array
from blender.core.plan import Blocks
from blender.core.spaces import Space
from blender.methods import dependence
from blender.methods.objectives import stacking_loss, stacking_space
from blender.methods.problem import Problem
from blender.solvers import Batch, Objective, newton, ridge

PENALTIES = np.logspace(-0.5, 5.5, 25)  # one over the prior variance of a typical model's weight
PILOT_PENALTY = 30  # of a first, rough fit, near which the evidence is worked out
LEAST_DISTANCE = 0.3  # so that the median model itself is not left without a penalty
CLUSTERED_ROWS = 50_000  # with more, the penalty hardly matters
MOST_PASSES = 3
TRUSTED_SPENT = 0.1  # effective parameters for each label: with more, a fit's residuals say little of the noise
MOST_SPENT = 0.95
DISTANCE_STEP = 3  # every third row of the usual subsample: a median over members costs a sort in each
SPACE_WORDS = {"plain": "predictions", "logit": "log-odds", "softmax": "log-probabilities"}


@dataclass(frozen=True)
class Linear:
    space: Space
    weights: Array
    intercept: Array  # (columns, 1)
    penalty: float

    def raw_prediction(self, batch: Batch) -> Array:
        design = batch.design(self.space)
        return design.mean * self.weights.sum() + design.weighted_gaps(self.weights) + self.intercept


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
        of_gaps, stretch, intercept = np.split(self.basis @ theta, [members, members + 1])
        weights = of_gaps - of_gaps.mean() + (1 + stretch) / members
        return Linear(self.space, weights, intercept[:, None] - stretch * self.pivot, self.penalty)


def optimum(problem: Problem, blocks: Blocks) -> Optimum:
    return problem.shared(("linear", blocks), lambda: _fit(problem, blocks))


def fit_linear(problem: Problem, blocks: Blocks) -> Linear:
    fitted = optimum(problem, blocks)
    return fitted.linear(fitted.theta)


def describe(problem: Problem, linear: Linear) -> str:
    what = SPACE_WORDS.get(linear.space.name, "logs")
    description = f"linear stack of {problem.members} models' {what}, L2 strength {linear.penalty:.3g}"
    if problem.metric.custom:
        stand_in = "log loss" if problem.task.probabilities else "squared error"
        description += f", fitted by {stand_in} since {problem.metric.name} gives no gradient"
    return description


def distances(problem: Problem) -> Array:
    """Each member's typical distance from the members' median, over the typical member's."""

    def measure() -> Array:
        rows = problem.rows(problem.everything).subsample_of_source().every(DISTANCE_STEP)
        gaps = rows.join(lambda batch: batch.design(stacking_space(problem)).gaps)
        middle = slice((problem.members - 1) // 2, problem.members // 2 + 1)
        median = np.sort(gaps, axis=0)[middle].mean(axis=0)  # quicker than np.median on so short an axis
        sizes = (gaps - median).std(axis=2).mean(axis=1, dtype=float)
        return np.maximum(sizes / (np.median(sizes) or sizes.max() or 1.0), LEAST_DISTANCE)

    return problem.shared("distances", measure)


def _fit(problem: Problem, blocks: Blocks) -> Optimum:
    """A pilot fit, the penalty that the evidence favours there, and the fit under that penalty."""
    rows, space, members = problem.rows(blocks), stacking_space(problem), problem.members
    pivot = problem.shared("pivot", lambda: _typical_prediction(problem))
    basis, prior_mean = _parameters(distances(problem), len(pivot))
    objective = Objective(rows, space, stacking_loss(problem, rows), basis, pivot)

    hessian = objective.hessian(prior_mean)
    l2_penalty = np.diag(hessian) / len(rows)  # one row's worth keeps stretch and intercepts finite
    if problem.task.probabilities:
        l2_penalty[:members] = PILOT_PENALTY
    else:  # the loss has the target's units
        l2_penalty[:members] = PILOT_PENALTY * l2_penalty[:members].mean()
    pilot = newton.minimise(
        objective, prior_mean, newton.unconstrained, l2_penalty, prior_mean, hessian, tolerance=members
    )

    theta, cluster = pilot, None
    if len(problem.source) <= CLUSTERED_ROWS:
        cluster = dependence.clusters(problem, blocks)
    for _ in range(MOST_PASSES):
        hessian = objective.hessian(theta)
        dispersion, spent = _dispersion(hessian, objective.gradient_covariance(theta), l2_penalty, rows.y.size)
        if cluster is not None:
            dispersion *= _design_effect(objective, theta, hessian + np.diag(l2_penalty), cluster)
        gradient_at_prior = objective.evaluate(theta)[1] - hessian @ (theta - prior_mean)
        l2_penalty[:members] = 0
        strength = _best_penalty(hessian + np.diag(l2_penalty), gradient_at_prior, members, dispersion)
        l2_penalty[:members] = strength
        theta = newton.minimise(objective, theta, newton.unconstrained, l2_penalty, prior_mean, hessian)
        if spent < TRUSTED_SPENT:
            break
    return Optimum(space, basis, pivot, theta, hessian + np.diag(l2_penalty), dispersion, strength / dispersion)


def _typical_prediction(problem: Problem) -> Array:
    rows = problem.rows(problem.everything).subsample_of_source()
    return rows.mean_prediction(stacking_space(problem)).mean(axis=1, keepdims=True)


def _parameters(distance: Array, columns: int) -> tuple[Array, Array]:
    """The basis and the prior mean. The penalty shrinks toward an average that trusts distant members less, not to 0.

    The parameters are each member's standardised departure from that average, its stretch, and the intercepts.
    """
    members = len(distance)
    prior_weights = 1 / distance / (1 / distance).sum()
    basis = np.eye(members + 1 + columns)
    basis[:members, :members] = (np.eye(members) - prior_weights[:, None]) / distance
    basis[:members, members] = prior_weights
    prior_mean = np.zeros(len(basis))
    prior_mean[:members] = -distance / members  # at 0 the objective is at the plain mean
    return basis, prior_mean


def _dispersion(hessian: Array, gradient_covariance: Array, l2_penalty: Array, labels: int) -> tuple[float, float]:
    """How much noisier the gradient is than a true likelihood's, in the directions that the fit can move.

    Also returns the effective parameters for each label. They shrink a fit's own residuals, which is made up for as in
    generalised cross-validation.
    """
    inverse = np.linalg.inv(newton.jittered(hessian + np.diag(l2_penalty)))
    parameters = float(np.vdot(inverse, hessian))
    spent = min(parameters / labels, MOST_SPENT)
    return max(float(np.vdot(inverse, gradient_covariance)) / (parameters + TINIEST) / (1 - spent) ** 2, TINY), spent


def _design_effect(objective: Objective, theta: Array, hessian: Array, cluster: Array) -> float:
    """How many dependent rows say as much about the weights as one independent row would."""
    own = slice(objective.members)
    inverse = np.linalg.inv(newton.jittered(hessian[own, own]))
    clustered = np.vdot(inverse, objective.clustered_covariance(theta, cluster)[own, own])
    independent = np.vdot(inverse, objective.gradient_covariance(theta)[own, own])
    return max(float(clustered / (independent + TINIEST)), 1.0)


def _best_penalty(hessian: Array, gradient: Array, members: int, dispersion: float) -> float:
    """For the first `members` parameters, with the others solved out (the Schur complement)."""
    own, rest = slice(members), slice(members, None)
    coupling = np.linalg.solve(newton.jittered(hessian[rest, rest]), hessian[rest, own]).T
    curvatures, vectors = np.linalg.eigh(hessian[own, own] - coupling @ hessian[rest, own])
    gradients = (gradient[own] - coupling @ gradient[rest]) @ vectors
    return ridge.best_penalty(curvatures, gradients, dispersion, PENALTIES * dispersion)
