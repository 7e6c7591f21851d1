"""What a smooth loss is, and the negative log-likelihoods of the tasks.

A raw prediction is a blend in the space where its members are combined. It is (columns, rows), like the target.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from blender.core.arrays import TINIEST, Array
from blender.core.spaces import PLAIN, Space, softmax

LINEAR_BELOW = 1e-6  # negative weights can push a probability under 0, so below this the log loss goes on as a line


class Terms(NamedTuple):
    """A loss on some rows, with row weights applied: its sum, and its derivatives in each cell."""

    value: float
    gradient: Array
    hessian: Array


class Loss:
    """A subclass defines `pointwise`."""

    quadratic: ClassVar[bool] = False  # the hessian is constant, so one pass over the rows serves a whole fit
    coupled: ClassVar[bool] = False  # the hessian is a row's class probabilities p, and stands for diag(p) - pp'

    def pointwise(self, raw_prediction: Array, target: Array) -> tuple[Array, Array, Array]:
        """The loss of each cell or row, and its gradient and hessian by each cell of the raw prediction.

        The hessian must not be negative, and need only be about right: it decides how fast a solver converges.
        """
        raise NotImplementedError

    def terms(self, raw_prediction: Array, target: Array, weight: Array | None) -> Terms:
        value, gradient, hessian = self.pointwise(raw_prediction, target)
        if weight is not None:
            value, gradient, hessian = value * weight, gradient * weight, hessian * weight
        return Terms(float(value.sum()), gradient, hessian)

    def hessian_diagonal(self, terms: Terms) -> Array:
        """Each cell's own second derivative."""
        if not self.coupled:
            return terms.hessian
        return terms.hessian * (1 - terms.hessian / (terms.hessian.sum(axis=0) + TINIEST))


@dataclass(frozen=True)
class SquaredError(Loss):
    space: Space = PLAIN  # of the raw prediction, to which the target is brought
    column_weights: tuple[float, ...] = (1.0,)

    quadratic = True

    def pointwise(self, raw_prediction: Array, target: Array) -> tuple[Array, Array, Array]:
        error = raw_prediction - self.space.to(target)
        weights = np.array(self.column_weights)[:, None]
        gradient = error * weights
        return gradient * error / 2, gradient, np.broadcast_to(weights, raw_prediction.shape)


@dataclass(frozen=True)
class LogisticLoss(Loss):
    """The log loss of log-odds."""

    def pointwise(self, raw_prediction: Array, target: Array) -> tuple[Array, Array, Array]:
        # Worked from the likelier class's side, where exp cannot overflow.
        size = np.abs(raw_prediction)
        odds_against = np.exp(-size)
        likelier = 1 / (1 + odds_against)
        value = (raw_prediction + size) / 2 - target * raw_prediction - np.log(likelier)
        gradient = np.copysign(likelier - 0.5, raw_prediction) + (0.5 - target)
        return value, gradient, odds_against * likelier * likelier


@dataclass(frozen=True)
class SoftmaxLoss(Loss):
    """The log loss of the classes' log-probabilities, for a one-hot target."""

    coupled = True

    def pointwise(self, raw_prediction: Array, target: Array) -> tuple[Array, Array, Array]:
        p = softmax(raw_prediction)
        return -np.log((p * target).sum(axis=0) + TINIEST), p - target, p


@dataclass(frozen=True)
class BinaryLogLoss(Loss):
    """The log loss of probabilities."""

    def pointwise(self, raw_prediction: Array, target: Array) -> tuple[Array, Array, Array]:
        sign = 2 * target - 1
        return _negative_log(1 - target + sign * raw_prediction, sign)


@dataclass(frozen=True)
class MulticlassLogLoss(Loss):
    """The log loss of the classes' probabilities, for a one-hot target."""

    def pointwise(self, raw_prediction: Array, target: Array) -> tuple[Array, Array, Array]:
        return _negative_log((raw_prediction * target).sum(axis=0), target)


def _negative_log(p_true: Array, derivative: Array) -> tuple[Array, Array, Array]:
    """Of the true label's probability, given that probability's derivative by each cell."""
    floored = np.maximum(p_true, LINEAR_BELOW)
    gradient = -derivative / floored
    return (floored - p_true) / LINEAR_BELOW - np.log(floored), gradient, gradient * gradient
