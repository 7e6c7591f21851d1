"""The smooth losses that metrics are fitted by. A record holds a factory, which scales its loss to the rows at hand."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blender.core.arrays import TINY, Array
from blender.core.losses import Loss, SquaredError
from blender.core.spaces import Space
from blender.core.task import Task
from blender.core.threads import Memo
from blender.metrics.smooth_auc import SmoothAuc
from blender.solvers import Rows

HESSIAN_FLOOR = 0.02  # over the typical error: limits Newton's step where all errors are large
WEIGHT_STEPS_PER_DOUBLING = 4  # column weights are rounded, so that folds get equal losses and share Gram matrices
LARGEST_LOG = 200  # of an answer whose square must stay finite
ROUNDING = 1e-14
LEAST_SIZE = 1e-12  # makes SMAPE's 0 / 0 equal to 0


@dataclass(frozen=True)
class LossContext:
    """The fit that a loss is wanted for."""

    space: Space  # of the raw predictions
    smoothing: float  # the width over which to round off a kink, in typical errors
    training_rows: Rows
    all_rows: Rows  # held-out ones too, so their labels must not be read
    memo: Memo  # shared by all folds

    @property
    def task(self) -> Task:
        return self.all_rows.source.task

    def sample(self) -> tuple[Array, Array]:
        """The members' mean, as a raw prediction, and the target, on a subsample of the training rows."""
        rows = self.training_rows.subsample_of_source()
        return rows.mean_prediction(self.space), self.task.spread_out(rows.y)


LossFactory = Callable[[LossContext], Loss]


def likelihood(context: LossContext) -> Loss:
    """The task's own: log loss, for probabilities."""
    return context.task.likelihood(context.space)


def either(*, probabilities: LossFactory, numbers: LossFactory) -> LossFactory:
    """For a metric that takes both kinds of predictions."""

    def factory(context: LossContext) -> Loss:
        return probabilities(context) if context.task.probabilities else numbers(context)

    return factory


def smooth_auc(context: LossContext) -> Loss:
    def build() -> Loss:
        predictions = context.all_rows.subsample_of_source().mean_prediction(context.space)
        return SmoothAuc.covering(predictions, len(context.all_rows))

    return context.memo.get(SmoothAuc, build)


def squared_error(context: LossContext) -> Loss:
    return SquaredError(context.space)


def root_squared_error(context: LossContext) -> Loss:
    """For a mean of RMSEs, whose derivative weighs each column's squared error by one over that column's RMSE."""
    if len(context.task.outputs) == 1:
        return SquaredError(context.space)
    prediction, target = context.sample()
    return _squared_error_over(context.space, (prediction - context.space.to(target)).std(axis=1))


def relative_squared_error(context: LossContext) -> Loss:
    """For a mean of R2s, which weighs each column's squared error by one over its target's variance."""
    if len(context.task.outputs) == 1:
        return SquaredError(context.space)
    _, target = context.sample()
    return _squared_error_over(context.space, context.space.to(target).var(axis=1))


def _squared_error_over(space: Space, divisors: Array) -> Loss:
    # A column without any error or variance would take all the weight, and has nothing to teach.
    divisors = np.where(divisors > ROUNDING * divisors.max(), divisors, divisors.max()) + TINY
    steps = np.round(WEIGHT_STEPS_PER_DOUBLING * np.log2(divisors.min() / divisors))
    return SquaredError(space, tuple(2 ** (steps / WEIGHT_STEPS_PER_DOUBLING)))


@dataclass(frozen=True)
class AbsoluteError(Loss):
    """|error|, rounded off near 0 (pseudo-Huber). A subclass defines another error."""

    typical_errors: tuple[float, ...]  # of each column
    smoothing: float

    @classmethod
    def scaled(cls, context: LossContext) -> Loss:
        """The factory."""
        errors, _ = cls.error(*context.sample())
        typical = np.abs(errors).mean(axis=1)
        return cls(tuple(np.where(typical > 0, typical, 1)), context.smoothing)

    @staticmethod
    def error(raw_prediction: Array, target: Array) -> tuple[Array, Array | float]:
        """The signed error and its derivative."""
        return raw_prediction - target, 1.0

    def pointwise(self, raw_prediction: Array, target: Array) -> tuple[Array, Array, Array]:
        error, derivative = self.error(raw_prediction, target)
        typical = np.array(self.typical_errors)[:, None]
        value = np.sqrt(error * error + (self.smoothing * typical) ** 2)
        # The true hessian sits on the few rows near 0. That of a smoothing over half a typical error has about its
        # mean, and far less noise.
        width_squared = typical**2 / 4
        wide = error * error + width_squared
        hessian = width_squared / (wide * np.sqrt(wide)) + HESSIAN_FLOOR / typical
        return value, error / value * derivative, hessian * derivative * derivative


@dataclass(frozen=True)
class PercentageError(AbsoluteError):
    @staticmethod
    def error(raw_prediction: Array, target: Array) -> tuple[Array, Array | float]:
        derivative = 1 / np.where(target != 0, np.abs(target), np.inf)
        return (raw_prediction - target) * derivative, derivative


@dataclass(frozen=True)
class SymmetricError(AbsoluteError):
    """SMAPE's error, of a raw prediction in signed-log space."""

    @staticmethod
    def error(raw_prediction: Array, target: Array) -> tuple[Array, Array | float]:
        answer = Space("signed-log").back(np.clip(raw_prediction, -LARGEST_LOG, LARGEST_LOG))
        size = np.abs(answer) + np.abs(target) + LEAST_SIZE
        error = 2 * (answer - target) / size
        return error, (2 - error * np.sign(answer)) / size * (1 + np.abs(answer))
