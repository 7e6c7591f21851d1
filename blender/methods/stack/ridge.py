"""Ridge corrections: a matrix over all members' columns, and a kernel."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import Array
from blender.methods.stack.blend import Correction
from blender.methods.stack.corrections import NON_LINEAR_COLUMNS, NON_LINEAR_MEMBERS, Learner, LinearFit
from blender.methods.stack.features import FeatureMap
from blender.solvers import Batch, ridge

MATRIX_COLUMNS = 600  # of all members together: its time grows with their square, in every inner fold
BLEND_EMPHASIS = 3  # how one column of the blend bears on another is penalised less than any one member's gap
FOURIER_FEATURES = 256
GAP_FREQUENCY = 0.75  # the kernel's width along the gaps is one over this; along the blend it is 1
WHITENING = 0.1  # 0 leaves the gaps' directions as they are, and 0.5 makes all equally long
WHITENING_FLOOR = 0.05  # added to each direction's variance, so that empty ones are not blown up
LEAST_VARIANCE = 1e-9  # of all gaps together, which is 0 for a single member


@dataclass(frozen=True)
class RidgeCorrection(Correction):
    """Linear in the features; or, with `frequencies`, in random Fourier features of them (Rahimi and Recht, 2007)."""

    feature_map: FeatureMap
    coefficients: Array  # (columns, features)
    frequencies: Array | None = None  # (Fourier features, features + 1), the last being the phase

    def featurise(self, batch: Batch, raw_prediction: Array) -> Array:
        table = self.feature_map.transform(batch, raw_prediction)
        if self.frequencies is None:
            return table
        return np.cos(self.frequencies[:, :-1] @ np.arcsinh(table) + self.frequencies[:, -1:])  # arcsinh tames outliers

    def predict(self, batch: Batch, raw_prediction: Array) -> Array:
        table = self.featurise(batch, raw_prediction)
        return self.coefficients.astype(table.dtype) @ table


def fit_ridge(fit: LinearFit, feature_map: FeatureMap, converge: bool) -> Correction:
    """Linear in the standardised features. Without `converge` it is a single Newton step."""
    standardised = feature_map.standardised(fit.sample_features(feature_map))
    assert standardised.scale is not None
    standardised.scale[: len(fit.problem.task.outputs)] /= BLEND_EMPHASIS
    return _solved(fit, RidgeCorrection(standardised, np.empty(0)), converge)


def fit_matrix(fit: LinearFit) -> Correction:
    """Every column of the blend may draw on every column of every member."""
    members = fit.strongest_members(fit.problem.members, MATRIX_COLUMNS)
    return fit_ridge(fit, FeatureMap(fit.linear.space, members, features=True), converge=False)


def fit_kernel(fit: LinearFit) -> Correction:
    """A smooth function of the blend and the gaps: kernel ridge regression with a Gaussian kernel."""
    members = fit.strongest_members(NON_LINEAR_MEMBERS, NON_LINEAR_COLUMNS)
    feature_map = FeatureMap(fit.linear.space, members, features=True)
    sample, columns = fit.sample_features(feature_map), len(fit.problem.task.outputs)
    feature_map = feature_map.standardised(sample)
    gaps = np.arcsinh((sample - feature_map.mean) / feature_map.scale)[columns:]

    random = np.random.default_rng(fit.problem.options.seed)
    along_blend = random.normal(size=(FOURIER_FEATURES, columns)) / np.sqrt(columns)
    along_gaps = random.normal(size=(FOURIER_FEATURES, len(gaps))) @ _whitening(gaps) * GAP_FREQUENCY
    phases = random.uniform(0, 2 * np.pi, (FOURIER_FEATURES, 1))
    frequencies = np.hstack([along_blend, along_gaps, phases]).astype(np.float32)
    return _solved(fit, RidgeCorrection(feature_map, np.empty(0), frequencies), converge=False)


def _whitening(gaps: Array) -> Array:
    """Partial, so that a family of like models does not drown the one model that sees something else."""
    variances, vectors = np.linalg.eigh((gaps @ gaps.T).astype(float) / gaps.shape[1])
    scales = (np.maximum(variances, 0) + WHITENING_FLOOR) ** -WHITENING
    return vectors * scales @ vectors.T / np.sqrt(variances @ scales**2 + LEAST_VARIANCE)


def _solved(fit: LinearFit, unsolved: RidgeCorrection, converge: bool) -> Correction:
    coefficients = ridge.correction(fit.rows, fit.linear.raw_prediction, fit.loss, unsolved.featurise, converge)
    return replace(unsolved, coefficients=coefficients)


KERNEL = Learner("kernel", fit_kernel, prior_step=0.55, flexible=True)
MATRIX = Learner("matrix", fit_matrix, prior_step=0.4)
