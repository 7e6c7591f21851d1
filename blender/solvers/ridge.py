"""Ridge penalties chosen by the evidence (MacKay, 1992), and a ridge correction of a blend on any features.

The evidence is the likelihood of the training rows with the coefficients integrated out. It needs no further split of
the rows, and varies less than a cross-validated choice.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.spaces import softmax
from blender.solvers.batches import Batch, Rows
from blender.solvers.losses import Loss

Expand = Callable[[Batch, Array], Array]  # a batch and its blend to features, (features, rows) in single precision
CURVATURE_ROWS = 25_000
MOST_PASSES = 25


def best_penalty(curvatures: Array, pulls: Array, dispersion: float, candidates: Array) -> float:
    """For independent directions with these curvatures and gradients at 0, the log penalty's posterior mean."""
    stiffness = np.maximum(curvatures.ravel(), 0)[:, None] + candidates
    evidence = (pulls.ravel()[:, None] ** 2 / stiffness / dispersion - np.log(stiffness / candidates)).sum(axis=0) / 2
    return float(np.exp(softmax(evidence) @ np.log(candidates)))


def correction(rows: Rows, blend: Callable[[Batch], Array], loss: Loss, expand: Expand, converge: bool) -> Array:
    """Coefficients (columns, features) that lower the loss when their product with the features is added to `blend`.

    All columns share one eigenbasis of the features, and each has its own curvature along it. That gives one Newton
    step at the cost of a single eigendecomposition; with `converge` it preconditions L-BFGS.
    """
    sample, etas = rows.thin(subsample(len(rows), CURVATURE_ROWS).step), rows.map(blend)
    sample_etas = etas if sample is rows else sample.map(blend)
    tables = sample.map(expand, sample_etas)
    kept = dict(zip(sample.batches, tables, strict=True)) if sample is rows else {}
    terms = [loss.terms(eta, batch) for batch, eta in zip(sample.batches, sample_etas, strict=True)]
    features = np.concatenate(tables, axis=1)
    slope = np.concatenate([part.slope for part in terms], axis=1)
    curvature = np.concatenate([loss.diagonal(part) for part in terms], axis=1) + 1e-30

    level = curvature.mean(axis=1, keepdims=True)
    weighted = features * np.sqrt((curvature / level).mean(axis=0)).astype(np.float32)
    values, vectors = np.linalg.eigh((weighted @ weighted.T).astype(float))
    if len(curvature) == 1:
        bends = np.maximum(values, 0) * level
    else:
        bends = curvature.astype(np.float32) @ ((vectors.T.astype(np.float32) @ features) ** 2).T
    bends = bends.astype(float) * len(rows) / len(sample)

    del features, weighted, tables

    def evaluate(coefficients: Array | None) -> tuple[float, Array]:
        def one(batch: Batch, eta: Array) -> tuple[float, Array]:
            table = kept[batch] if kept else expand(batch, eta)
            part = loss.terms(eta if coefficients is None else eta + coefficients.astype(np.float32) @ table, batch)
            return part.value, (table @ part.slope.T.astype(np.float32)).T.astype(float)

        totals, gradients = zip(*rows.map(one, etas), strict=True)
        return sum(totals), np.sum(gradients, axis=0) @ vectors

    start, pulls = evaluate(None)
    penalty = np.empty((len(bends), 1))
    for columns in [slice(None)] if loss.coupled else range(len(bends)):
        dispersion = (slope[columns] ** 2).sum() / curvature[columns].sum() + 1e-300
        candidates = (bends[columns].mean() + 1e-100) * np.logspace(-3, 3, 31)
        penalty[columns] = best_penalty(bends[columns], pulls[columns], dispersion, candidates)
    if not converge:
        return -(pulls / (bends + penalty)) @ vectors.T

    from scipy.optimize import minimize

    unit = start / len(rows) + 1e-100
    scale = np.sqrt(unit / (bends + penalty)) * max(np.linalg.norm(pulls / np.sqrt(unit * (bends + penalty))), 1e-9)

    def whitened(point: Array) -> tuple[float, Array]:
        rotated = point.reshape(scale.shape) * scale
        value, gradient = evaluate(rotated @ vectors.T) if point.any() else (start, pulls)
        value += (penalty * rotated**2).sum() / 2
        return value / unit, ((gradient + penalty * rotated) * scale).ravel() / unit

    limits = {"maxfun": MOST_PASSES, "ftol": 0.2 / len(rows)}
    found = minimize(whitened, np.zeros(scale.size), jac=True, method="L-BFGS-B", options=limits).x
    return (found.reshape(scale.shape) * scale) @ vectors.T
