"""The loss of a linear blend on some rows, with its gradient and Hessian.

The blend is  centre + gaps . w + (centre - pivot) * stretch + intercept,  with coefficients (w, stretch, intercepts)
= basis @ theta. Through the basis a caller chooses which coefficients exist and how they are scaled.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.spaces import Space
from blender.solvers.batches import Batch, Design, Rows
from blender.solvers.losses import Loss, Squared

HESSIAN_ROWS = 20_000  # only the speed of convergence depends on the Hessian, so a sample serves


@dataclass
class Objective:
    rows: Rows
    space: Space
    loss: Loss
    basis: Array  # (members + 1 + columns, parameters)
    pivot: Array  # (columns, 1): a typical centre, which keeps stretch and intercept apart
    _last: tuple[Array, tuple[float, Array]] | None = None  # a solver often resumes where another stopped

    @property
    def members(self) -> int:
        return len(self.rows.source.members)

    @property
    def exact(self) -> bool:
        """The objective is a quadratic: after one Gram matrix per batch, nothing touches the rows."""
        return isinstance(self.loss, Squared)

    def eta(self, batch: Batch, theta: Array) -> Array:
        coefficients, design = self.basis @ theta, batch.design(self.space)
        eta = design.centre + design.shift(coefficients[: self.members])
        if coefficients[self.members :].any():
            eta += (design.centre - self.pivot) * coefficients[self.members] + coefficients[self.members + 1 :, None]
        return eta

    def evaluate(self, theta: Array) -> tuple[float, Array]:
        """The value and the gradient."""
        if self.exact:
            value, gradient, hessian = self._quadratic
            return value + theta @ (gradient + hessian @ theta / 2), gradient + hessian @ theta
        if self._last is None or not np.array_equal(theta, self._last[0]):
            self._last = theta.copy(), self._over_rows(theta)
        return self._last[1]

    def _over_rows(self, theta: Array) -> tuple[float, Array]:
        etas = self.rows.map(lambda batch: self.eta(batch, theta))
        loss = self.loss.at(self.rows, etas)

        def one(batch: Batch, eta: Array) -> tuple[float, Array]:
            terms = loss.terms(eta, batch)
            return terms.value, self._gradient(batch.design(self.space), terms.slope)

        values, gradients = zip(*self.rows.map(one, etas), strict=True)
        return sum(values), np.sum(gradients, axis=0) @ self.basis

    def hessian(self, theta: Array) -> Array:
        return self._quadratic[2] if self.exact else self._over_sample(theta, noise=False)

    def gradient_noise(self, theta: Array) -> Array:
        """The covariance of the gradient. For a true likelihood it equals the Hessian."""
        return self._over_sample(theta, noise=True)

    @cached_property
    def sample(self) -> Rows:
        return self.rows.thin(subsample(len(self.rows.source), max(HESSIAN_ROWS, 40 * self.members)).step)

    def _over_sample(self, theta: Array, noise: bool) -> Array:
        etas = self.sample.map(lambda batch: self.eta(batch, theta))
        loss = self.loss.at(self.sample, etas)

        def one(batch: Batch, eta: Array) -> Array:
            design, terms = batch.design(self.space), loss.terms(eta, batch)
            if noise:
                return self._row_products(design, terms.slope)
            hessian = self._gram(design, terms.curvature)
            if loss.coupled:
                hessian -= self._row_products(design, terms.curvature / np.sqrt(terms.curvature.sum(axis=0) + 1e-300))
            return hessian

        total = reduce(add, self.sample.map(one, etas))
        return self.basis.T @ total @ self.basis * (len(self.rows) / len(self.sample))

    @cached_property
    def _quadratic(self) -> tuple[float, Array, Array]:
        def one(batch: Batch) -> tuple[float, Array, Array]:
            design = batch.design(self.space)
            terms = self.loss.terms(design.centre, batch)
            return terms.value, self._gradient(design, terms.slope), self._gram(design, terms.curvature)

        key = (self.space, self.loss, self.pivot.tobytes())
        parts = self.rows.map(lambda batch: batch.kept(key, lambda: one(batch)))
        value, gradient, hessian = (reduce(add, part) for part in zip(*parts, strict=True))
        return value, gradient @ self.basis, self.basis.T @ hessian @ self.basis

    def _gradient(self, design: Design, slope: Array) -> Array:
        of_gaps = design.gaps.reshape(self.members, -1) @ slope.astype(np.float32).ravel()
        return np.concatenate([of_gaps, [np.vdot(design.centre - self.pivot, slope)], slope.sum(axis=1)])

    def _gram(self, design: Design, weight: Array) -> Array:
        """The sum over cells of weight * x x', x being a cell's derivative by each coefficient."""
        members, level = self.members, design.centre - self.pivot
        gram = np.zeros((len(self.basis), len(self.basis)))
        flat = design.gaps.reshape(members, -1)
        if weight.min() != 1 or weight.max() != 1:
            flat = flat * np.sqrt(weight).astype(np.float32).ravel()
        gram[:members, :members] = flat @ flat.T
        gram[members] = gram[:, members] = self._gradient(design, weight * level)
        for column, cell in enumerate(weight):
            at = members + 1 + column
            gram[at, :members] = gram[:members, at] = design.gaps[:, column] @ cell.astype(np.float32)
            gram[at, at] = cell.sum()
        return gram

    def _row_products(self, design: Design, factor: Array) -> Array:
        """The sum over rows of v v', v being the sum over a row's cells of factor * x."""
        factor = factor.astype(np.float32)
        level = ((design.centre - self.pivot) * factor).sum(axis=0, keepdims=True)
        vectors = np.concatenate([np.einsum("mcr,cr->mr", design.gaps, factor), level, factor])
        return vectors @ vectors.T
