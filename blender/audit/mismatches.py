"""Test predictions that do not belong to their OOF, or to the other test files."""

from __future__ import annotations

from statistics import median_low

import numpy as np

from blender.audit.moments import ENOUGH_ROWS, MIN_ROWS, TINY, standard_error
from blender.audit.steps import Evidence, leave_out
from blender.audit.subsample import Subsample
from blender.core.arrays import Array
from blender.core.findings import Finding

REMEDY = "Check its row order, class order and scale, and that both files come from one run."
MIN_MODELS = 3  # of two that disagree, nothing says which is wrong


# The squared distance to like models, from OOF to test rows

NEIGHBOURS = 5  # their median is not moved by one or two faulty ones
MAX_GROWTH = 2.5  # normally the distance shrinks, since test predictions are averaged over folds
MIN_DISTANCE = 0.05  # of a model's variance; a smaller distance does no harm, however much it grew
CERTAIN_GROWTH, GROWTH_Z = 1.5, 4  # this much growth must be proven, by this many standard errors
PAIR_OOF_CORRELATION, PAIR_TEST_CORRELATION = 0.75, 0.2  # from alike to unrelated: more than drift explains


def distance_grows(evidence: Evidence) -> list[Finding]:
    """A model keeps its distance to the models most like it, unless its test rows are shuffled, swapped or rescaled.

    A shift of the test data that moves all models apart is allowed for.
    """
    paired = evidence.subsample.paired()
    models = paired.oof_models
    if len(models) < 2 or min(paired.rows, paired.test_rows) < MIN_ROWS:
        return []
    if len(models) < MIN_MODELS:
        return _pair_disagrees(paired)

    oof_distances = _squared_distances(paired.oof)
    neighbours = _nearest_neighbours(oof_distances)
    variance = float(np.median(np.diag(paired.oof_covariance)))
    oof_distances = np.maximum(oof_distances, MIN_DISTANCE * variance / MAX_GROWTH + TINY)
    growths, partners = _median_growths(_squared_distances(paired.test) / oof_distances, neighbours)
    usual_growth = max(1.0, float(median_low(growths)))

    findings = []
    for index in np.flatnonzero(growths > MAX_GROWTH * usual_growth):
        partner = partners[index]
        row_distances = ((paired.test[index] - paired.test[partner]) ** 2).mean(axis=0)
        excess = row_distances.mean() - CERTAIN_GROWTH * usual_growth * oof_distances[index, partner]
        if excess > GROWTH_Z * standard_error(row_distances):  # many rows, not a few extrapolated ones
            symptom = f"departs from the models like it {growths[index]:.0f} times more on test rows than on OOF rows"
            findings.append(leave_out("mismatch", models[index], symptom, REMEDY))
    return findings


def _squared_distances(predictions: Array) -> Array:
    """The mean squared difference between each two of (models, columns, rows)."""
    flat = predictions.reshape(len(predictions), -1)
    products = flat @ flat.T / flat.shape[1]
    return np.diag(products)[:, None] + np.diag(products) - 2 * products


def _nearest_neighbours(distances: Array) -> Array:
    """As (models, neighbours)."""
    to_others = distances.copy()
    np.fill_diagonal(to_others, np.inf)
    return np.argsort(to_others, axis=1)[:, : min(NEIGHBOURS, len(distances) - 1)]


def _median_growths(ratios: Array, neighbours: Array) -> tuple[Array, Array]:
    """For each model, the lower median of its ratios to its neighbours, and the neighbour that gives it."""
    models = np.arange(len(ratios))
    ranking = np.argsort(np.take_along_axis(ratios, neighbours, axis=1), axis=1)
    partners = neighbours[models, ranking[:, (neighbours.shape[1] - 1) // 2]]
    return ratios[models, partners], partners


def _pair_disagrees(pair: Subsample) -> list[Finding]:
    """Two models that agree on OOF rows and not at all on test rows are both left out."""
    on_oof, on_test = pair.oof_correlation[0, 1], pair.test_correlation[0, 1]
    if pair.test_rows < ENOUGH_ROWS or on_oof < PAIR_OOF_CORRELATION or on_test > PAIR_TEST_CORRELATION:
        return []
    symptom = (
        f"and the only other model correlate {on_oof:.2f} on OOF rows but {on_test:.2f} on test rows; one is wrong"
    )
    return [leave_out("mismatch", model, symptom, REMEDY) for model in pair.oof_models]


# The covariance with the other models, from OOF to test rows

RELATED_CORRELATION = 0.5  # on average with the others; below it, a ratio of covariances is mostly noise
MAX_RESCALING = 1.8  # just under 2, the least that dividing by the number of folds can do
IQR_SHRUNK, IQR_GROWN = 0.6, 1.7  # a little looser than MAX_RESCALING, as they only confirm it
MAX_COMPARED_MODELS = 9  # enough for a median


def covariance_changes(evidence: Evidence) -> list[Finding]:
    """How far a model moves when the others do is the same on both sides: averaging over folds does not change it."""
    paired = evidence.subsample.paired()
    models = paired.oof_models
    if len(models) < MIN_MODELS or min(paired.rows, paired.test_rows) < ENOUGH_ROWS:
        return []
    related = np.flatnonzero(_mean_with_others(paired.oof_correlation) > RELATED_CORRELATION)
    if len(related) < MIN_MODELS:
        return []
    ratios = _mean_with_others(paired.test_covariance)[related] / _mean_with_others(paired.oof_covariance)[related]
    usual_ratio = np.median(ratios)
    if usual_ratio <= 0:
        return []

    findings = []
    for index, ratio in zip(related.tolist(), ratios / usual_ratio, strict=True):
        shrunk = ratio <= 1 / MAX_RESCALING and _iqr_change(paired, index) < IQR_SHRUNK
        grown = ratio >= MAX_RESCALING and _iqr_change(paired, index) > IQR_GROWN
        if shrunk or grown:
            symptom = f"varies {ratio:.2g} times as much with the other models on test rows as on OOF rows"
            findings.append(leave_out("mismatch", models[index], symptom, REMEDY))
    return findings


def _mean_with_others(matrix: Array) -> Array:
    """Each row's mean, without the diagonal."""
    return matrix.mean(axis=1, where=~np.eye(len(matrix), dtype=bool))


def _iqr_change(paired: Subsample, index: int) -> float:
    """Of the model's interquartile range, from OOF to test rows. A few extreme rows cannot move it."""
    return _relative_iqr(paired.test, index) / _relative_iqr(paired.oof, index)


def _relative_iqr(predictions: Array, index: int) -> float:
    typical = np.median(_iqr(predictions[:MAX_COMPARED_MODELS]))
    return float(_iqr(predictions[index]) / (typical + TINY) + TINY)


def _iqr(values: Array) -> Array:
    """Of (..., columns, rows), summed over the columns."""
    low, high = np.quantile(values, [0.25, 0.75], axis=-1)
    return (high - low).sum(axis=-1)


# A test file with no OOF

MAJORITY_CORRELATION = 0.6  # with the most central file; predictions of one target reach it
COPY_CORRELATION = 0.999  # files this alike are one witness
UNRELATED_Z = 3  # a correlation within this many standard errors may be 0
INVERTED_CORRELATION = -0.3  # three standard errors below 0 on the fewest rows judged


def against_other_tests(evidence: Evidence) -> list[Finding]:
    """A test file with no OOF, which is unrelated or opposed to three or more different files that agree."""
    subsample = evidence.subsample
    models = subsample.test_models
    without_oof = [index for index, model in enumerate(models) if not model.oof]
    if not without_oof or len(models) < MIN_MODELS or subsample.test_rows < ENOUGH_ROWS:
        return []
    correlation = subsample.test_correlation
    majority = _agreeing_majority(correlation)
    if majority is None:
        return []

    others, remedy = "the other test files, which agree with each other", "Check its row order and class order."
    findings = []
    for index in without_oof:
        agreement = correlation[index, majority].mean()
        if agreement < INVERTED_CORRELATION:
            findings.append(leave_out("inverted", models[index], f"runs against {others}", remedy))
        elif agreement < UNRELATED_Z / subsample.test_rows**0.5:
            findings.append(leave_out("shuffled", models[index], f"is unrelated to {others}", remedy))
    return findings


def _agreeing_majority(correlation: Array) -> Array | None:
    """The files that agree with the most central one, if they are most files and not mere copies of each other."""
    central = np.median(correlation, axis=1).argmax()
    majority = np.flatnonzero(correlation[central] > MAJORITY_CORRELATION)
    with_earlier = np.tril(correlation[np.ix_(majority, majority)], -1)
    distinct = (with_earlier.max(axis=1, initial=0) < COPY_CORRELATION).sum()
    if 2 * len(majority) > len(correlation) and distinct >= MIN_MODELS:
        return majority
    return None
