"""Ridge penalties chosen by the evidence (MacKay, 1992), and a ridge correction of a blend on any features.

The evidence is the likelihood of the training rows with the coefficients integrated out. It needs no further split of
the rows, and varies less than a cross-validated choice.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from blender.core.arrays import TINIEST, TINY, Array
from blender.core.losses import Loss
from blender.core.spaces import softmax
from blender.solvers.batches import Batch, Rows

Featurise = Callable[[Batch, Array], Array]  # a batch and its raw prediction to (features, rows), in single precision
HESSIAN_ROWS = 25_000
LEAST_HESSIAN = 1e-30  # keeps a column of certainties from dividing by 0, in single precision too
RELATIVE_PENALTIES = np.logspace(-3, 3, 31)  # of the mean curvature: from nearly free to nearly 0
MOST_PASSES = 25  # over the rows
TOLERANCE = 0.2  # a gain, in units of one row's loss
LEAST_STEP = 1e-9  # keeps L-BFGS's scale positive where the gradient is 0


def best_penalty(curvatures: Array, gradients: Array, dispersion: float, penalties: Array) -> float:
    """For independent directions with these curvatures and gradients at 0, the log penalty's posterior mean."""
    penalised = np.maximum(curvatures.ravel(), 0)[:, None] + penalties
    fit = gradients.ravel()[:, None] ** 2 / penalised / dispersion
    complexity = np.log(penalised / penalties)
    log_evidence = (fit - complexity).sum(axis=0) / 2
    return float(np.exp(softmax(log_evidence) @ np.log(penalties)))


def correction(rows: Rows, blend: Callable[[Batch], Array], loss: Loss, featurise: Featurise, converge: bool) -> Array:
    """Coefficients (columns, features) that lower the loss when their product with the features is added to `blend`.

    All columns share one eigenbasis of the features, and each has its own curvature along it. That gives one Newton
    step at the cost of a single eigendecomposition; with `converge` it preconditions L-BFGS.
    """
    predictions = rows.map(blend)
    sample = rows.subsample(HESSIAN_ROWS)
    sample_predictions = predictions if sample is rows else sample.map(blend)
    tables = dict(zip(sample.batches, sample.map(featurise, sample_predictions), strict=True))
    cell_gradient, cell_hessian = derivatives(sample, loss, sample_predictions)
    cell_hessian += LEAST_HESSIAN
    vectors, curvatures = _eigenbasis(np.concatenate(list(tables.values()), axis=1), cell_hessian)
    curvatures = curvatures * len(rows) / len(sample)
    if sample is not rows:
        tables.clear()  # they are of no further use, and those of all rows would be too large to keep

    def evaluate(coefficients: Array | None) -> tuple[float, Array]:
        """The loss and its gradient, both by coefficients in the eigenbasis. None stands for 0."""
        in_features = None if coefficients is None else (coefficients @ vectors.T).astype(np.float32)

        def of_batch(batch: Batch, prediction: Array) -> tuple[float, Array]:
            table = tables[batch] if tables else featurise(batch, prediction)
            if in_features is not None:
                prediction = prediction + in_features @ table
            terms = batch.terms(loss, prediction)
            return terms.value, (table @ terms.gradient.T.astype(np.float32)).T.astype(float)

        values, gradients = zip(*rows.map(of_batch, predictions), strict=True)
        return sum(values), np.sum(gradients, axis=0) @ vectors

    value, gradient = evaluate(None)
    l2_penalty = np.empty((len(curvatures), 1))
    column_groups = [slice(None)] if loss.coupled else range(len(curvatures))
    for columns in column_groups:
        dispersion = (cell_gradient[columns] ** 2).sum() / cell_hessian[columns].sum() + TINIEST
        penalties = (curvatures[columns].mean() + TINY) * RELATIVE_PENALTIES
        l2_penalty[columns] = best_penalty(curvatures[columns], gradient[columns], dispersion, penalties)
    if converge:
        return _lbfgs(evaluate, value, gradient, curvatures, l2_penalty, len(rows)) @ vectors.T
    return -(gradient / (curvatures + l2_penalty)) @ vectors.T


def derivatives(rows: Rows, loss: Loss, raw_predictions: list[Array]) -> tuple[Array, Array]:
    """The loss's first and second derivative in each cell, (columns, rows)."""
    terms = rows.map(lambda batch, prediction: batch.terms(loss, prediction), raw_predictions)
    gradient = np.concatenate([part.gradient for part in terms], axis=1)
    return gradient, np.concatenate([loss.hessian_diagonal(part) for part in terms], axis=1)


def _eigenbasis(features: Array, hessian: Array) -> tuple[Array, Array]:
    """The eigenvectors of the columns' mean Hessian, and each column's curvature along each of them."""
    column_means = hessian.mean(axis=1, keepdims=True)
    weighted = features * np.sqrt((hessian / column_means).mean(axis=0)).astype(np.float32)
    values, vectors = np.linalg.eigh((weighted @ weighted.T).astype(float))
    if len(hessian) == 1:
        return vectors, np.maximum(values, 0) * column_means
    rotated = vectors.T.astype(np.float32) @ features
    return vectors, (hessian.astype(np.float32) @ (rotated**2).T).astype(float)


def _lbfgs(
    evaluate: Callable[[Array], tuple[float, Array]],
    value_at_zero: float,
    gradient_at_zero: Array,
    curvatures: Array,
    l2_penalty: Array,
    rows: int,
) -> Array:
    """The penalised optimum, in variables scaled so that the first step, of length 1, is Newton's."""
    from scipy.optimize import minimize

    row_loss = value_at_zero / rows + TINY
    penalised = curvatures + l2_penalty
    newton_length = np.linalg.norm(gradient_at_zero / np.sqrt(row_loss * penalised))
    scale = np.sqrt(row_loss / penalised) * max(newton_length, LEAST_STEP)

    def scaled(point: Array) -> tuple[float, Array]:
        coefficients = point.reshape(scale.shape) * scale
        value, gradient = evaluate(coefficients) if point.any() else (value_at_zero, gradient_at_zero)
        value += (l2_penalty * coefficients**2).sum() / 2
        return value / row_loss, ((gradient + l2_penalty * coefficients) * scale).ravel() / row_loss

    limits = {"maxfun": MOST_PASSES, "ftol": TOLERANCE / rows}
    found = minimize(scaled, np.zeros(scale.size), jac=True, method="L-BFGS-B", options=limits).x
    return found.reshape(scale.shape) * scale
