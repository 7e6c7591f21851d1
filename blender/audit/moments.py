"""The statistics that the checks share, and the limits within which they can be trusted."""

from __future__ import annotations

import numpy as np

from blender.core.arrays import Array

MIN_ROWS = 30  # below this, nothing short of the obvious can be told from chance
ENOUGH_ROWS = 100  # a correlation's standard error is then at most 0.1
TINY = 1e-300  # keeps a denominator above 0
ROUNDING = 1e-12  # what float64 leaves of a difference that is truly 0
MIN_VARIANCE = 1e-14  # stands in for a constant's, so that its correlations are 0


def covariance_matrix(variables: Array) -> Array:
    """Between (variables, columns, rows): the mean over columns, each about its own mean."""
    flat, means = variables.reshape(len(variables), -1), variables.mean(axis=2)
    return flat @ flat.T / flat.shape[1] - means @ means.T / means.shape[1]


def correlation_matrix(covariance: Array) -> Array:
    deviations = np.sqrt(np.maximum(np.diag(covariance), MIN_VARIANCE))
    return np.clip(covariance / np.outer(deviations, deviations), -1, 1)


def pooled_correlation(first: Array, second: Array) -> float:
    """Of two (columns, rows) arrays, over all their columns."""
    return float(correlation_matrix(covariance_matrix(np.stack([first, second])))[0, 1])


def precision_matrix(correlation: Array, ridge: float) -> Array:
    """Its diagonal is 1 / (1 - R²) of each variable on the others, which `ridge` keeps finite."""
    return np.linalg.inv(correlation + ridge * np.eye(len(correlation)))


def standard_error(values: Array) -> float:
    """Of a vector's mean."""
    return float(values.std() / len(values) ** 0.5)


def covariance_z(first: Array, second: Array) -> float:
    """The covariance of two (columns, rows) arrays, over all their columns, in standard errors.

    The error is that of unrelated arrays, or the rows' own if it is larger, as where a few positives make up the sum.
    """
    first, second = (values - values.mean(axis=1, keepdims=True) for values in (first, second))
    products = (first * second).sum(axis=0)
    if_unrelated = (first.var(axis=1) @ second.var(axis=1) / len(products)) ** 0.5
    return float(products.mean() / (max(if_unrelated, standard_error(products)) + TINY))
