"""Models that repeat each other. These are only noted."""

from __future__ import annotations

import numpy as np

from blender.audit.likeness import originals
from blender.audit.moments import ENOUGH_ROWS, ROUNDING, TINY, correlation_matrix, precision_matrix
from blender.audit.steps import Evidence
from blender.core.arrays import Array
from blender.core.errors import some
from blender.core.findings import Finding
from blender.core.library import Model

ALIKE_CORRELATION = 0.998  # averaging such models removes at most a thousandth of their variance
NEAR_COPY_CORRELATION = 0.9999  # closer than two separately trained models usually come
COPY_CORRELATION = 1 - 1e-9  # a copy is a trivial blend, and would hide a real one

MIN_BLEND_MODELS = 3  # a blend and two members
MIN_ROWS_PER_MODEL = 3  # on fewer, a regression on all the models fits by chance
PRECISION_RIDGE = 1e-10  # a blend makes the correlation matrix singular
BLEND_PRECISION = 1e7  # the others leave a ten-millionth of its variance, as rounding in a file does
ZERO_WEIGHT = 0.01  # rounding moves the weights of collinear models about this much
WEIGHT_SUM_TOLERANCE = 2 * ZERO_WEIGHT


def exact_copies(evidence: Evidence) -> list[Finding]:
    remedy = "It counts once under auto, and on its own under a named method."
    return [
        Finding("duplicate", name, f"{name} is a copy of {original}.", remedy)
        for name, original in originals(evidence.library.sound).items()
    ]


def near_copies_and_blends(evidence: Evidence) -> list[Finding]:
    """By the OOFs, or else by the test predictions. Where nearly all models are alike, one finding says so."""
    subsample = evidence.subsample
    if subsample.oof_models:
        models, rows = subsample.oof_models, subsample.rows
    else:
        models, rows = subsample.test_models, subsample.test_rows
    if len(models) < 2 or rows < ENOUGH_ROWS:
        return []
    covariance = subsample.oof_covariance if subsample.oof_models else subsample.test_covariance
    correlation = correlation_matrix(covariance)
    return _all_alike(correlation) or [*_near_copies(models, correlation), *_blends(models, covariance, rows)]


def _all_alike(correlation: Array) -> list[Finding]:
    pairs = correlation[np.tril_indices(len(correlation), -1)]
    all_copies = correlation.min() >= 1 - ROUNDING
    if np.median(pairs) > ALIKE_CORRELATION and not all_copies:
        message = (
            f"The models are nearly the same (most correlations are above {ALIKE_CORRELATION}), "
            "so a blend can gain little."
        )
        return [Finding("alike", None, message, "Train a different kind of model, or on other features.")]
    return []


def _near_copies(models: list[Model], correlation: Array) -> list[Finding]:
    findings = []
    for model, with_earlier in zip(models, np.tril(correlation, -1), strict=True):
        closest = with_earlier.argmax()
        if NEAR_COPY_CORRELATION < with_earlier[closest] < 1 - ROUNDING:
            message = f"{model.name} is nearly a copy of {models[closest].name}."
            findings.append(Finding("near-duplicate", model.name, message, "One of them is enough."))
    return findings


def _blends(models: list[Model], covariance: Array, rows: int) -> list[Finding]:
    """Models that are a weighted mean of others. A row of the precision matrix holds a regression on the others."""
    correlation = correlation_matrix(covariance)
    distinct = np.flatnonzero(np.tril(correlation, -1).max(axis=1) < COPY_CORRELATION)
    if len(distinct) < MIN_BLEND_MODELS or rows <= MIN_ROWS_PER_MODEL * len(distinct):
        return []
    precision = precision_matrix(correlation[np.ix_(distinct, distinct)], PRECISION_RIDGE)
    deviations = np.sqrt(np.abs(np.diag(covariance))[distinct] + TINY)
    remedy = "If its weights were fitted on these rows, its score is a little high."
    findings = []
    for index in np.flatnonzero(np.diag(precision) > BLEND_PRECISION):
        coefficients = -precision[index] / precision[index, index] * deviations[index] / deviations
        weights, others = np.delete(coefficients, index), np.delete(distinct, index)
        if weights.min() > -ZERO_WEIGHT and abs(weights.sum() - 1) < WEIGHT_SUM_TOLERANCE:
            name = models[distinct[index]].name
            members = some(models[member].name for member in others[weights > ZERO_WEIGHT])
            findings.append(Finding("blend", name, f"{name} is an earlier blend of {members}.", remedy))
    return findings
