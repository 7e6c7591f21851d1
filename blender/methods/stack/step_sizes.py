"""How much of each correction to take, judged on rows that it did not train on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from blender.core.arrays import TINIEST, TINY, Array
from blender.core.losses import Loss
from blender.solvers import Rows, newton

PRIOR_DEVIATION = 0.2  # of a step from its usual value
NEWTON_STEPS = 2  # corrections are small, so the loss is nearly quadratic in their sizes


class _Expansion(NamedTuple):
    """The loss as a function of the step sizes, near some point."""

    value: float
    gradient: Array
    hessian: Array
    dispersion: float  # the loss over this is a log-likelihood


def fit_step_sizes(loss: Loss, held: Rows, predictions: list[Array], prior_mean: Array) -> tuple[Array, float]:
    """Non-negative steps near the prior mean, and the log-likelihood that they gain on the held rows.

    Each batch's `predictions` are the linear stack's and then the corrections': (1 + corrections, columns, rows).
    """
    steps = np.zeros(len(prior_mean))
    current = start = _expand(loss, held, predictions, steps)
    for _ in range(NEWTON_STEPS):
        hessian = current.hessian / start.dispersion + np.eye(len(steps)) / PRIOR_DEVIATION**2
        gradient = current.gradient / start.dispersion + (steps - prior_mean) / PRIOR_DEVIATION**2
        steps = newton.non_negative(hessian, gradient, steps)
        current = _expand(loss, held, predictions, steps)
    return steps, (start.value - current.value) / start.dispersion


def _expand(loss: Loss, held: Rows, predictions: list[Array], steps: Array) -> _Expansion:
    gradient, hessian = np.zeros(len(steps)), np.zeros((len(steps), len(steps)))
    value = squared_gradients = second_derivatives = 0.0
    for batch, stacked in zip(held.batches, predictions, strict=True):
        linear, corrections = stacked[0], stacked[1:]
        terms = batch.terms(loss, linear + np.tensordot(steps, corrections, 1))
        value += terms.value
        gradient += np.tensordot(corrections, terms.gradient, 2)
        if loss.coupled:  # a softmax ignores what all classes gain alike
            probabilities = terms.hessian / (terms.hessian.sum(axis=0) + TINIEST)
            corrections = corrections - (corrections * probabilities).sum(axis=1, keepdims=True)
        hessian += np.tensordot(corrections * terms.hessian, corrections, ((1, 2), (1, 2)))
        squared_gradients += (terms.gradient**2).sum()
        second_derivatives += loss.hessian_diagonal(terms).sum()
    return _Expansion(value, gradient, hessian, float(squared_gradients / (second_derivatives + TINIEST) + TINY))
