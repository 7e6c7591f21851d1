"""Greedy selection with replacement (Caruana et al., 2004): each step moves the blend toward or from one model."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from blender.core.arrays import TINIEST, Array
from blender.solvers.newton import LEAST_EIGENVALUE, Step

STEPS_PER_QUADRATIC = 50  # before the loss is expanded again
MEMBER_DISCOUNT = 200  # a step on a member adds no parameter, so it need gain only this many times less than a new one
LONG_STEPS = (0.5, 0.25)
SHORT_STEPS = (0.12, 0.06, 0.03, 0.015)
ROUNDS_PER_SIZE = 8
LEAST_GAIN = 1e-5  # of the score: less does not show on a leaderboard

# What rounding may leave of:
ZERO_WEIGHT = 1e-10  # a dropped member's weight,
SOLE_MEMBER = 1e-9  # the distance of an only member's weight from 1,
LEAST_REST = 1e-12  # and the others' weights together.


def on_quadratic(most_models: int, entry_gain: float, negative: bool) -> Step:
    """Greedy steps on a quadratic model of the loss, where every model's best step size has a closed form.

    A new model must gain `entry_gain`, so that the blend stays small.
    """

    def step(hessian: Array, gradient: Array, weights: Array) -> Array:
        weights, gradient, diagonal = weights.copy(), gradient.copy(), np.diag(hessian)
        hessian_weights = hessian @ weights
        least_curvature = LEAST_EIGENVALUE * diagonal.max() + TINIEST
        for _ in range(STEPS_PER_QUADRATIC):
            # The first and second derivative along the line from the blend to each model.
            derivative = gradient - gradient @ weights
            curvature = np.maximum(diagonal - 2 * hessian_weights + hessian_weights @ weights, least_curvature)
            dropping_size = -np.abs(weights) / np.maximum(1 - weights, LEAST_REST)
            size = np.minimum(np.maximum(-derivative / curvature, -1.0 if negative else dropping_size), 1)
            gain = -size * (derivative + size * curvature / 2)

            needed = entry_gain if np.count_nonzero(weights) < most_models else np.inf
            gain[(weights == 0) & (gain <= needed)] = 0
            gain[np.abs(weights - 1) < SOLE_MEMBER] = 0
            best = int(gain.argmax())
            if gain[best] <= entry_gain / MEMBER_DISCOUNT:
                break
            change = size[best] * (hessian[best] - hessian_weights)
            gradient += change
            hessian_weights += change
            weights = _moved(weights, best, size[best])
        return weights

    return step


def on_score(error: Callable[[Array], float], start: Array, most_models: int, negative: bool, near: bool) -> Array:
    """Greedy steps on any score, by trial, with ever shorter steps. Only improvements are kept.

    A start that is `near` the optimum skips the long steps.
    """
    weights, lowest = start, error(start)
    sizes = SHORT_STEPS if near else LONG_STEPS + SHORT_STEPS
    for size in sizes:
        for _ in range(ROUNDS_PER_SIZE):
            trials = list(_neighbours(weights, size, most_models, negative))
            errors = [error(trial) for trial in trials]
            if not errors or min(errors) >= lowest - LEAST_GAIN * abs(lowest):
                break
            weights, lowest = trials[int(np.argmin(errors))], min(errors)
    return weights


def _neighbours(weights: Array, size: float, most_models: int, negative: bool) -> Iterator[Array]:
    """One step toward each model that may move, then one step from each."""
    movable = np.abs(weights - 1) > SOLE_MEMBER
    if np.count_nonzero(weights) >= most_models:
        movable &= weights != 0
    models = np.flatnonzero(movable).tolist()
    for model in models:
        yield _moved(weights, model, size)
    for model in models:
        if negative:
            yield _moved(weights, model, -size)
        elif weights[model] > 0:
            dropping_size = weights[model] / (weights[model] - 1)
            yield _moved(weights, model, max(-size, dropping_size))


def _moved(weights: Array, model: int, size: float) -> Array:
    weights = weights * (1 - size)
    weights[model] += size
    weights[np.abs(weights) < ZERO_WEIGHT] = 0
    return weights
