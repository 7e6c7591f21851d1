"""Evenly spaced rows of every model, standardised, with the covariances that most checks start from."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blender.audit.moments import correlation_matrix, covariance_matrix
from blender.core.arrays import Array, subsample
from blender.core.library import Library, Model, Side
from blender.core.task import Task

MAX_ROWS = 6_000  # a correlation's standard error is then about 0.01
COLUMNS_PER_CUT = 8  # to bound the cost, 16 columns get half the rows, 24 a third, and so on
MIN_ROWS_AFTER_CUT = 500  # a standard error of under 0.05
MAX_REFERENCE_MODELS = 25  # the median of more is no steadier, only slower
# Values are clipped to this many times the labels' largest z-score, plus a margin, so that no stray row rules a sum.
CLIP_FACTOR = 2
CLIP_MARGIN = 3


@dataclass(frozen=True)
class Subsample:
    """Every column has one origin and one unit, the same for OOFs, test predictions and labels."""

    task: Task
    oof_models: list[Model]
    test_models: list[Model]
    oof: Array  # (oof_models, columns, rows)
    test: Array  # (test_models, columns, test_rows)
    y: Array  # (columns, rows); without labels, the median test prediction
    origin: Array  # (columns, 1): the mean of `y` as given
    unit: Array  # (columns, 1): its standard deviation, or 1 for probabilities
    covariance: Array  # of the OOFs; the last row and column are the labels'

    @classmethod
    def of(cls, library: Library) -> Subsample:
        """Of the library's sound models."""
        task, sound = library.task, library.sound
        columns = len(task.outputs)
        max_rows = max(MAX_ROWS // max(columns // COLUMNS_PER_CUT, 1), MIN_ROWS_AFTER_CUT)
        oof = _stacked([model.oof for model in sound if model.oof], columns, max_rows)
        test = _stacked([model.test for model in sound if model.test], columns, max_rows)

        if len(oof) and library.y is not None:
            reference = task.spread_out(library.y[:, subsample(library.y.shape[1], max_rows)])
        elif len(test):
            reference = np.median(test[:MAX_REFERENCE_MODELS], axis=0)
        else:
            reference = np.zeros((columns, 1))
        y, origin, unit = _standardise(reference, [oof, test], task)

        covariance = covariance_matrix(np.concatenate([oof, y[None]])) if len(oof) else np.zeros((1, 1))
        oof_models = [model for model in sound if model.oof]
        test_models = [model for model in sound if model.test]
        return cls(task, oof_models, test_models, oof, test, y, origin, unit, covariance)

    @property
    def rows(self) -> int:
        return self.oof.shape[2]

    @property
    def test_rows(self) -> int:
        return self.test.shape[2]

    @cached_property
    def correlation(self) -> Array:
        """Of the OOFs; the last row and column are the labels'."""
        return correlation_matrix(self.covariance)

    @property
    def oof_covariance(self) -> Array:
        return self.covariance[:-1, :-1]

    @property
    def oof_correlation(self) -> Array:
        return self.correlation[:-1, :-1]

    @property
    def label_correlation(self) -> Array:
        """Of each OOF with the labels."""
        return self.correlation[-1, :-1]

    @cached_property
    def test_covariance(self) -> Array:
        return covariance_matrix(self.test)

    @property
    def test_correlation(self) -> Array:
        return correlation_matrix(self.test_covariance)

    def without(self, names: Container[str | None]) -> Subsample:
        in_oof = [index for index, model in enumerate(self.oof_models) if model.name not in names]
        in_test = [index for index, model in enumerate(self.test_models) if model.name not in names]
        if len(in_oof) == len(self.oof_models) and len(in_test) == len(self.test_models):
            return self
        with_labels = [*in_oof, -1]
        return replace(
            self,
            oof_models=[self.oof_models[index] for index in in_oof],
            test_models=[self.test_models[index] for index in in_test],
            oof=self.oof[in_oof],
            test=self.test[in_test],
            covariance=self.covariance[np.ix_(with_labels, with_labels)],
        )

    def with_values(self, oof: Array, test: Array) -> Subsample:
        return replace(self, oof=oof, test=test, covariance=covariance_matrix(np.concatenate([oof, self.y[None]])))

    def paired(self) -> Subsample:
        """Of the models that have both sides, so that an index means the same model in `oof` and in `test`."""
        models = [*self.oof_models, *self.test_models]
        return self.without({model.name for model in models if not (model.oof and model.test)})


def _stacked(sides: list[Side], columns: int, max_rows: int) -> Array:
    """A copy, as (sides, columns, rows)."""
    if not sides:
        return np.empty((0, columns, 0))
    return np.array([side.values[:, subsample(side.values.shape[1], max_rows)] for side in sides], dtype=float)


def _standardise(reference: Array, stacks: list[Array], task: Task) -> tuple[Array, Array, Array]:
    """Standardises `stacks` in place by `reference`. Returns the standardised reference, the origin and the unit."""
    origin = reference.mean(axis=1, keepdims=True)
    unit = np.ones_like(origin)
    if task.numeric:
        deviation = reference.std(axis=1, keepdims=True)
        unit = np.where(deviation > 0, deviation, 1)
    reference = (reference - origin) / unit
    limit = CLIP_FACTOR * np.abs(reference).max() + CLIP_MARGIN
    for stack in stacks:
        stack -= origin
        if task.numeric:
            stack /= unit
            np.clip(stack, -limit, limit, out=stack)
    return reference, origin, unit
