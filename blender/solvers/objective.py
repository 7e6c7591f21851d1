"""The loss of a linear blend on some rows, with its gradient and Hessian.

The raw prediction is  mean + gaps . w + (mean - pivot) * stretch + intercept,  with coefficients
(w, stretch, intercepts) = basis @ theta. Through the basis a caller chooses which exist and how they are scaled.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from blender.core.arrays import TINIEST, Array
from blender.core.losses import Loss
from blender.core.spaces import Space
from blender.solvers.batches import Batch, Design, Rows

HESSIAN_ROWS = 20_000  # only the speed of convergence depends on the Hessian, so a subsample serves
HESSIAN_ROWS_PER_MEMBER = 40  # at the least, or its small eigenvalues are far too small


class PairwiseLoss(Loss):
    """A loss that compares rows with each other. `weights` and `hill-climb` can minimise it; a stack cannot."""

    def around(self, rows: Rows, raw_predictions: list[Array]) -> Loss:
        """A sum over rows with the same value and gradient at these predictions, which are given batch by batch."""
        raise NotImplementedError


class _Quadratic(NamedTuple):
    """A quadratic function, by its value and derivatives at 0."""

    value: float
    gradient: Array
    hessian: Array


@dataclass
class Objective:
    rows: Rows
    space: Space
    loss: Loss
    basis: Array  # (members + 1 + columns, parameters)
    pivot: Array  # (columns, 1): a typical mean, which keeps stretch and intercept apart
    _last: tuple[Array, tuple[float, Array]] | None = None  # a solver often resumes where another stopped

    @property
    def members(self) -> int:
        return len(self.rows.source.members)

    def raw_prediction(self, batch: Batch, theta: Array) -> Array:
        coefficients, design = self.basis @ theta, batch.design(self.space)
        stretch, intercepts = coefficients[self.members], coefficients[self.members + 1 :, None]
        prediction = design.mean + design.weighted_gaps(coefficients[: self.members])
        if stretch or intercepts.any():
            prediction += (design.mean - self.pivot) * stretch + intercepts
        return prediction

    def evaluate(self, theta: Array) -> tuple[float, Array]:
        """The value and the gradient."""
        if self.loss.quadratic:
            value, gradient, hessian = self._quadratic
            return value + float(theta @ (gradient + hessian @ theta / 2)), gradient + hessian @ theta
        if self._last is None or not np.array_equal(theta, self._last[0]):
            self._last = theta.copy(), self._evaluate_on_rows(theta)
        return self._last[1]

    def hessian(self, theta: Array) -> Array:
        if self.loss.quadratic:
            return self._quadratic.hessian
        loss, predictions = self._loss_at(self._subsample, theta)

        def of_batch(batch: Batch, prediction: Array) -> Array:
            design, cells = batch.design(self.space), batch.terms(loss, prediction).hessian
            hessian = self._gram(design, cells)
            if loss.coupled:
                hessian -= self._row_products(design, cells / np.sqrt(cells.sum(axis=0) + TINIEST))
            return hessian

        return self._scaled_up(self._subsample.map(of_batch, predictions))

    def gradient_covariance(self, theta: Array) -> Array:
        """For a true likelihood it equals the Hessian."""
        loss, predictions = self._loss_at(self._subsample, theta)

        def of_batch(batch: Batch, prediction: Array) -> Array:
            return self._row_products(batch.design(self.space), batch.terms(loss, prediction).gradient)

        return self._scaled_up(self._subsample.map(of_batch, predictions))

    def clustered_covariance(self, theta: Array, cluster: Array) -> Array:
        """The gradient's, if rows of one cluster depend on each other. `cluster` runs over the whole source."""
        loss, predictions = self._loss_at(self.rows, theta)

        def of_batch(batch: Batch, prediction: Array) -> Array:
            vectors = self._row_vectors(batch.design(self.space), batch.terms(loss, prediction).gradient)
            return np.stack([np.bincount(cluster[batch.index], vector, cluster.max() + 1) for vector in vectors])

        sums = self.basis.T @ reduce(add, self.rows.map(of_batch, predictions))
        return sums @ sums.T

    def _loss_at(self, rows: Rows, theta: Array) -> tuple[Loss, list[Array]]:
        """The loss as a sum over rows, and each batch's raw prediction."""
        predictions = rows.map(lambda batch: self.raw_prediction(batch, theta))
        if isinstance(self.loss, PairwiseLoss):
            return self.loss.around(rows, predictions), predictions
        return self.loss, predictions

    def _evaluate_on_rows(self, theta: Array) -> tuple[float, Array]:
        loss, predictions = self._loss_at(self.rows, theta)

        def of_batch(batch: Batch, prediction: Array) -> tuple[float, Array]:
            terms = batch.terms(loss, prediction)
            return terms.value, self._gradient(batch.design(self.space), terms.gradient)

        values, gradients = zip(*self.rows.map(of_batch, predictions), strict=True)
        return sum(values), np.sum(gradients, axis=0) @ self.basis

    @cached_property
    def _subsample(self) -> Rows:
        return self.rows.subsample_of_source(max(HESSIAN_ROWS, HESSIAN_ROWS_PER_MEMBER * self.members))

    def _scaled_up(self, matrices: list[Array]) -> Array:
        """From the subsample's batches and the coefficients, to all rows and theta."""
        return self.basis.T @ reduce(add, matrices) @ self.basis * (len(self.rows) / len(self._subsample))

    @cached_property
    def _quadratic(self) -> _Quadratic:
        """One Gram matrix per batch, which all folds share. After it, nothing touches the rows."""

        def of_batch(batch: Batch) -> _Quadratic:
            design = batch.design(self.space)
            terms = batch.terms(self.loss, design.mean)
            return _Quadratic(terms.value, self._gradient(design, terms.gradient), self._gram(design, terms.hessian))

        key = (self.space, self.loss, self.pivot.tobytes())
        parts = self.rows.map(lambda batch: batch.cached(key, partial(of_batch, batch)))
        value, gradient, hessian = (reduce(add, part) for part in zip(*parts, strict=True))
        return _Quadratic(value, gradient @ self.basis, self.basis.T @ hessian @ self.basis)

    # In the three sums below, x is the derivative of a cell's raw prediction by the coefficients.

    def _gradient(self, design: Design, factor: Array) -> Array:
        """The sum over cells of factor * x."""
        by_weights = design.gaps.reshape(self.members, -1) @ factor.astype(np.float32).ravel()
        by_stretch = np.vdot(design.mean - self.pivot, factor)
        return np.concatenate([by_weights, [by_stretch], factor.sum(axis=1)])

    def _gram(self, design: Design, factor: Array) -> Array:
        """The sum over cells of factor * x x'."""
        members = self.members
        gram = np.zeros((len(self.basis), len(self.basis)))
        flat = design.gaps.reshape(members, -1)
        if factor.min() != 1 or factor.max() != 1:
            flat = flat * np.sqrt(factor).astype(np.float32).ravel()
        gram[:members, :members] = flat @ flat.T
        gram[members] = gram[:, members] = self._gradient(design, factor * (design.mean - self.pivot))
        for column, cells in enumerate(factor):
            intercept = members + 1 + column
            gram[intercept, :members] = gram[:members, intercept] = design.gaps[:, column] @ cells.astype(np.float32)
            gram[intercept, intercept] = cells.sum()
        return gram

    def _row_products(self, design: Design, factor: Array) -> Array:
        """The sum over rows of v v', v being the sum over a row's cells of factor * x."""
        vectors = self._row_vectors(design, factor)
        return vectors @ vectors.T

    def _row_vectors(self, design: Design, factor: Array) -> Array:
        factor = factor.astype(np.float32)
        by_stretch = ((design.mean - self.pivot) * factor).sum(axis=0, keepdims=True)
        return np.concatenate([np.einsum("mcr,cr->mr", design.gaps, factor), by_stretch, factor])
