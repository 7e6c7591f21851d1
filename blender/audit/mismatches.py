"""Test predictions that do not belong to their OOF, or to the other test files.

Test rows may be a later period or other groups, where sound models part ways. So a change from OOF to test rows counts
against a model only if it is far beyond the drift that the other models show.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.audit.moments import ENOUGH_ROWS, MIN_ROWS, MIN_VARIANCE, pooled_correlation
from blender.audit.steps import Evidence, leave_out
from blender.audit.subsample import Subsample
from blender.core.arrays import Array
from blender.core.errors import some
from blender.core.findings import Finding
from blender.core.statistics import CLEAR_Z, best_column_order, winsorised

REMEDY = "Check its row order, class order and scale, and that both files come from one run."
MIN_MODELS = 3  # of two that disagree, nothing says which is wrong
NEIGHBOURS = 5  # their median is not moved by one or two faulty ones
RELATED_CORRELATION = 0.5  # on OOF rows; a model that is less like the others has no witness
MAX_COMPARED_MODELS = 9  # enough for a median
MAX_CORRELATION = 0.999  # keeps Fisher's z finite

KEPT_AGREEMENT = 0.5  # of the OOFs' correlation; normally it rises, since test predictions are averaged over folds
KEPT_COLUMNS = 0.8  # the same for two columns; those that are more alike may change places by drift
UNRELATED_Z = 3  # a correlation within this many standard errors may be 0
STILL = 0.2  # a change that sampling and averaging over folds can make
SAME_LEVEL = 1  # in standard deviations

MAX_RESCALING = 1.8  # just under 2, the least that dividing by the number of folds can do
DRIFT_FACTOR = 3  # one kind of model can respond to a drift this many times as much as another
OWN_DRIFT = 2  # what a model alone knows can move its level by this many of that part's standard deviations
CHANCE_CHANGE = 3  # over the root of the rows: about three standard errors of a change
NOTED_CHANGE = 1.2  # probabilities that were divided by three change by more


@dataclass(frozen=True)
class Changes:
    """How each model differs on test rows from its own OOF."""

    paired: Subsample
    shifts: Array  # (models, columns): of the mean
    oof_deviations: Array
    test_deviations: Array

    @classmethod
    def of(cls, paired: Subsample) -> Changes:
        covariances = paired.oof_covariance, paired.test_covariance
        oof, test = (np.sqrt(np.maximum(np.diag(covariance), MIN_VARIANCE)) for covariance in covariances)
        return cls(paired, paired.test.mean(axis=2) - paired.oof.mean(axis=2), oof, test)

    @property
    def stretches(self) -> Array:
        """The logs of the ratios of standard deviations."""
        return np.log(self.test_deviations / self.oof_deviations)

    @property
    def sizes(self) -> Array:
        """The shift in standard deviations, plus the stretch."""
        return np.sqrt((self.shifts**2).mean(axis=1)) / self.oof_deviations + np.abs(self.stretches)

    def level_gap(self, index: int, others: Array) -> float:
        """How much further a model's mean moved than the others', in standard deviations."""
        gaps = self.shifts[index] - np.median(self.shifts[others], axis=0)
        unit = max(self.oof_deviations[index], self.test_deviations[index], np.median(self.test_deviations[others]))
        return float(np.sqrt((gaps**2).mean()) / unit)


def against_own_oof(evidence: Evidence) -> list[Finding]:
    """A model follows the models most like it on test rows as on OOF rows, unless it is shuffled or rescaled there."""
    paired = evidence.subsample.paired()
    if len(paired.oof_models) < 2 or min(paired.rows, paired.test_rows) < MIN_ROWS:
        return []
    suspects = _symptoms(paired)
    if not suspects:
        return []
    confirmed = _symptoms(paired.with_values(winsorised(paired.oof), winsorised(paired.test)))
    return [
        leave_out("mismatch", paired.oof_models[index], symptom, REMEDY)
        for index, symptom in suspects.items()
        if index in confirmed  # by many rows, not a few extrapolated ones
    ]


def _symptoms(paired: Subsample) -> dict[int, str]:
    changes, on_oof, on_test = Changes.of(paired), paired.oof_correlation, paired.test_correlation
    sizes, symptoms = changes.sizes, {}
    parted = ((on_oof > RELATED_CORRELATION) & (on_test < KEPT_AGREEMENT * on_oof)).any(axis=1)
    for index in np.flatnonzero(parted | (sizes >= STILL)).tolist():
        correlations = on_oof[index]
        nearest = np.argsort(-correlations)
        others = nearest[(nearest != index) & (correlations[nearest] > RELATED_CORRELATION)][:NEIGHBOURS]
        if not len(others):
            continue
        drift = float(np.median(sizes[others]))
        # Under drift the models part into kinds, so one that still agrees is enough.
        by_agreement = others[np.argsort(on_test[index, others] / correlations[others])]
        witness = by_agreement[len(others) // 2 if drift < STILL else -1]
        before, after = correlations[witness], on_test[index, witness]
        if _lost_agreement(changes, index, others, before, after, drift):
            symptom = f"correlates {before:.2f} with the models like it on OOF rows, but {after:.2f} on test rows"
            symptoms[index] = symptom
        elif sizes[index] >= STILL and _is_rescaled(changes, index, others, before, after, drift):
            symptoms[index] = "has another level or spread on test rows than on OOF rows, unlike the models like it"
    return symptoms


def _lost_agreement(changes: Changes, index: int, others: Array, before: float, after: float, drift: float) -> bool:
    rows = min(changes.paired.rows, changes.paired.test_rows)
    fall = -np.diff(np.arctanh(np.clip([before, after], -MAX_CORRELATION, MAX_CORRELATION)))[0]
    if after >= KEPT_AGREEMENT * before or fall * rows**0.5 < CLEAR_Z:
        return False
    if drift < STILL or after < -KEPT_AGREEMENT * before:
        return True
    # Drift can weaken the agreement. Only a shuffle ends it and leaves the level where the others have it.
    return after < UNRELATED_Z / rows**0.5 and changes.level_gap(index, others) < SAME_LEVEL


def _is_rescaled(changes: Changes, index: int, others: Array, before: float, after: float, drift: float) -> bool:
    """Averaging over folds narrows a noisy model and drift widens one, but neither changes its slope on the others."""
    stretch = changes.stretches[index] - np.median(changes.stretches[others])
    slope = stretch + np.log(max(after / before, MIN_VARIANCE))
    spread = abs(np.median([0, stretch, slope]))  # as much as both show
    level = max(changes.level_gap(index, others) - OWN_DRIFT * (1 - before**2) ** 0.5, 0)
    chance = CHANCE_CHANGE / min(changes.paired.rows, changes.paired.test_rows) ** 0.5
    return bool(spread + level > max(np.log(MAX_RESCALING), DRIFT_FACTOR * drift) + chance)


def swapped_test_columns(evidence: Evidence) -> list[Finding]:
    """Columns that follow the same columns of the other models on OOF rows, and other ones on test rows."""
    paired = evidence.subsample.paired()
    if len(paired.oof_models) < MIN_MODELS or len(paired.task.outputs) < 2:
        return []
    usual_test = np.median(paired.test[:MAX_COMPARED_MODELS], axis=0)
    findings = []
    for model, oof, test in zip(paired.oof_models, paired.oof, paired.test, strict=True):
        order = best_column_order(test, usual_test)
        if not (moved := [column for column, other in enumerate(order) if column != other]):
            continue
        before = pooled_correlation(oof[moved], np.median(paired.oof[:MAX_COMPARED_MODELS, moved], axis=0))
        if before > RELATED_CORRELATION and pooled_correlation(test[moved], usual_test[moved]) < KEPT_COLUMNS * before:
            names = some(paired.task.outputs[column] for column in moved)
            findings.append(leave_out("mismatch", model, f"has the test columns of {names} mixed up", REMEDY))
    return findings


def moved_together(evidence: Evidence) -> list[Finding]:
    """A large change that drift may explain is only noted."""
    paired = evidence.subsample.paired()
    if not paired.oof_models or min(paired.rows, paired.test_rows) < ENOUGH_ROWS:
        return []
    moved = [paired.oof_models[index].name for index in np.flatnonzero(Changes.of(paired).sizes > NOTED_CHANGE)]
    if not moved:
        return []
    message = f"The test predictions of {some(moved)} have another level or spread than their OOFs, and are used so."
    remedy = "Unless the test rows differ from the training rows, look for another unit or a sum divided twice."
    return [Finding("drift", None, message, remedy)]


# A test file with no OOF

MAJORITY_CORRELATION = 0.6  # with the most central file; predictions of one target reach it
COPY_CORRELATION = 0.999  # files this alike are one witness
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
