"""Greedy selection with replacement (Caruana et al., 2004): each step moves the blend toward or from one model."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from blender.core.arrays import Array
from blender.solvers.newton import Step

STEPS_PER_EXPANSION = 50
STRIDES = (0.5, 0.25, 0.12, 0.06, 0.03, 0.015)
ROUNDS_PER_STRIDE = 8
LEAST_GAIN = 1e-5  # of the score


def on_quadratic(most_models: int, entry_gain: float, negative: bool) -> Step:
    """Greedy steps on a quadratic model of the loss, where every model's best stride has a closed form.

    A new model must gain `entry_gain`, so that the blend stays small.
    """

    def step(hessian: Array, gradient: Array, weights: Array) -> Array:
        weights, gradient, diagonal = weights.copy(), gradient.copy(), np.diag(hessian)
        pushed = hessian @ weights
        for _ in range(STEPS_PER_EXPANSION):
            slope = gradient - gradient @ weights
            bend = np.maximum(diagonal - 2 * pushed + pushed @ weights, 1e-9 * diagonal.max() + 1e-300)
            emptying = -np.abs(weights) / np.maximum(1 - weights, 1e-12)  # the stride that drops a member
            stride = np.maximum(-slope / bend, -1.0 if negative else emptying)
            stride[stride > 1] = 1
            gain = -stride * (slope + stride * bend / 2)
            bar = entry_gain if np.count_nonzero(weights) < most_models else np.inf
            gain[((weights == 0) & (gain <= bar)) | (np.abs(weights - 1) < 1e-9)] = 0
            best = int(gain.argmax())
            if gain[best] <= entry_gain / 200:
                break
            change = stride[best] * (hessian[best] - pushed)
            gradient += change
            pushed += change
            weights = _toward(weights, best, stride[best])
        return weights

    return step


def on_score(error: Callable[[Array], float], start: Array, most_models: int, negative: bool, near: bool) -> Array:
    """Greedy steps on any score, by trial, with ever shorter strides. Only improvements are kept.

    A start that is `near` the optimum skips the long strides.
    """
    weights, lowest = start, error(start)
    for stride in STRIDES[2 * near :]:
        for _ in range(ROUNDS_PER_STRIDE):
            room = np.count_nonzero(weights) < most_models
            models = np.flatnonzero(((weights != 0) | room) & (np.abs(weights - 1) > 1e-9))
            moves = [(model, stride) for model in models.tolist()]
            for model in (models if negative else models[weights[models] > 0]).tolist():
                moves.append((model, -stride if negative else max(-stride, weights[model] / (weights[model] - 1))))
            trials = [_toward(weights, *move) for move in moves]
            errors = [error(trial) for trial in trials]
            if not errors or min(errors) >= lowest - LEAST_GAIN * abs(lowest):
                break
            weights, lowest = trials[int(np.argmin(errors))], min(errors)
    return weights


def _toward(weights: Array, model: int, stride: float) -> Array:
    weights = weights * (1 - stride)
    weights[model] += stride
    weights[np.abs(weights) < 1e-10] = 0
    return weights
