"""Smooth losses of a blend `eta`, which is (columns, rows) in the space where members are combined."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blender.core.arrays import Array
from blender.core.spaces import PLAIN, Space, softmax
from blender.solvers.batches import Batch, Rows


class Terms(NamedTuple):
    """Per cell, with row weights applied. The curvature is never negative, and need only be about right."""

    value: float
    slope: Array
    curvature: Array


class Loss:
    coupled = False  # the curvature is a row's class probabilities p, and stands for diag(p) - pp'

    def at(self, rows: Rows, etas: list[Array]) -> Loss:
        """The loss as a sum over rows, for a loss that compares rows with each other."""
        return self

    def cells(self, eta: Array, target: Array) -> tuple[Array, Array, Array]:
        raise NotImplementedError

    def terms(self, eta: Array, batch: Batch) -> Terms:
        parts = self.cells(eta, batch.target)
        value, slope, curvature = parts if batch.weight is None else (part * batch.weight for part in parts)
        return Terms(float(value.sum()), slope, curvature)

    def diagonal(self, terms: Terms) -> Array:
        """Each cell's own second derivative."""
        curvature = terms.curvature
        return curvature * (1 - curvature / (curvature.sum(axis=0) + 1e-300)) if self.coupled else curvature


@dataclass(frozen=True)
class Squared(Loss):
    space: Space = PLAIN
    factors: tuple[float, ...] = (1.0,)  # of the columns

    def cells(self, eta: Array, target: Array) -> tuple[Array, Array, Array]:
        error, factors = eta - self.space.to(target), np.array(self.factors)[:, None]
        slope = error * factors
        return slope * error / 2, slope, np.broadcast_to(factors, eta.shape)


@dataclass(frozen=True)
class Absolute(Loss):
    """|error|, rounded off near 0 (pseudo-Huber). `sizes` is each column's typical error."""

    sizes: tuple[float, ...] = (1.0,)
    rounding: float = 0.2

    def error(self, eta: Array, target: Array) -> tuple[Array, Array | float]:
        """The signed error and its derivative."""
        return eta - target, 1.0

    def cells(self, eta: Array, target: Array) -> tuple[Array, Array, Array]:
        (error, rate), sizes = self.error(eta, target), np.array(self.sizes)[:, None]
        value = np.sqrt(error * error + (self.rounding * sizes) ** 2)
        # The true curvature sits on the few rows near 0. A wider bump has about its mean, and far less noise.
        wide = error * error + sizes**2 / 4
        return value, error / value * rate, (sizes**2 / 4 / (wide * np.sqrt(wide)) + 0.02 / sizes) * rate * rate


@dataclass(frozen=True)
class Percentage(Absolute):
    def error(self, eta: Array, target: Array) -> tuple[Array, Array | float]:
        rate = 1 / np.where(target != 0, np.abs(target), np.inf)
        return (eta - target) * rate, rate


@dataclass(frozen=True)
class Symmetric(Absolute):
    """SMAPE's error, of a blend in signed-log space."""

    def error(self, eta: Array, target: Array) -> tuple[Array, Array | float]:
        answer = Space("signed-log").back(np.clip(eta, -200, 200))
        size = np.abs(answer) + np.abs(target) + 1e-12
        error = 2 * (answer - target) / size
        return error, (2 - error * np.sign(answer)) / size * (1 + np.abs(answer))


@dataclass(frozen=True)
class Logistic(Loss):
    def cells(self, eta: Array, target: Array) -> tuple[Array, Array, Array]:
        size = np.abs(eta)
        odds = np.exp(-size)
        likelier = 1 / (1 + odds)
        value = (eta + size) / 2 - target * eta - np.log(likelier)
        return value, np.copysign(likelier - 0.5, eta) + (0.5 - target), odds * likelier * likelier


@dataclass(frozen=True)
class Softmax(Loss):
    coupled = True

    def cells(self, eta: Array, target: Array) -> tuple[Array, Array, Array]:
        p = softmax(eta)
        return -np.log((p * target).sum(axis=0) + 1e-300), p - target, p


@dataclass(frozen=True)
class Mixture(Loss):
    """Log loss of averaged probabilities. Below the floor it goes on as a line, for weights that are negative."""

    multiclass: bool
    floor: float = 1e-6

    def cells(self, eta: Array, target: Array) -> tuple[Array, Array, Array]:
        sign = target if self.multiclass else 2 * target - 1
        given = (eta * target).sum(axis=0) if self.multiclass else 1 - target + sign * eta
        safe = np.maximum(given, self.floor)
        slope = -sign / safe
        return (safe - given) / self.floor - np.log(safe), slope, slope * slope
