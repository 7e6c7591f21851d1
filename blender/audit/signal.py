"""OOFs that do not follow the labels as the other models' do: shuffled, inverted, or with swapped classes."""

from __future__ import annotations

import numpy as np

from blender.audit.hit_rates import first_items, hit_rates
from blender.audit.moments import MIN_ROWS, TINY, covariance_z, pooled_correlation
from blender.audit.steps import Evidence, leave_out
from blender.audit.subsample import Subsample
from blender.core.arrays import Array
from blender.core.arrays import subsample as evenly_spaced
from blender.core.errors import some
from blender.core.findings import Finding
from blender.core.library import Library, Model
from blender.core.statistics import CLEAR_Z, best_column_order, winsorised

ORDER_REMEDY = "Save it with ids, or in the order of the labels."

CHANCE_Z = 3.5  # the best of a few hundred unrelated models can reach this
SKILLED_Z = 6.0  # a model that others are judged against must be more than clearly related to the labels
MAX_SKILLED_MODELS = 20  # the mean of more is no steadier
MIN_ROWS_FOR_NO_SIGNAL = 300  # on fewer, a useful correlation of 0.2 is within chance
MIN_TELLING_ROWS = 50  # with fewer positives, so is an AUC of 0.65
MIN_ROWS_FOR_NO_SKILL = 500  # on fewer, one model's lack of skill needs a second sign
AGREEING_CORRELATION = 0.5  # predictions of one target correlate more than this
MIN_DEVIATION_RATIO = 0.3  # of the skilled models'; a model that knows little stays near the mean
MAX_CELLS = 1_000_000  # of a second look at one model; at one positive in 10,000 it still holds a hundred

SKILLED_LISTS_Z = 10.0  # the median model's; half its skill would still be clear
MIN_CHANCE_RATIO = 0.5  # of the median model's; shuffled rows still hold the popular items, a poor model's do not
MAX_MODE_SHARE = 0.5  # a model that mostly puts one item first is a popularity baseline


def against_labels(evidence: Evidence) -> list[Finding]:
    """Each OOF's covariance with the labels, as a z-score."""
    subsample = evidence.subsample
    models = subsample.oof_models
    if subsample.rows < MIN_ROWS or not models:
        return []
    z_scores = np.array([covariance_z(oof, subsample.y) for oof in subsample.oof])
    for index in np.flatnonzero(z_scores <= SKILLED_Z).tolist():  # a subsample can show skill, but not its lack
        z_scores[index] = _z_on_all_rows(evidence.library, models[index])
    enough = subsample.rows >= MIN_ROWS_FOR_NO_SIGNAL and _telling_rows(evidence.library, subsample) >= MIN_TELLING_ROWS
    if enough and np.abs(z_scores).max() < CHANCE_Z:
        return [_no_signal(subsample.oof_correlation)]

    skilled = np.flatnonzero(z_scores > SKILLED_Z)
    findings = []
    for index, model in enumerate(models):
        if order := best_column_order(subsample.oof[index], subsample.y):
            moved = some(name for column, name in enumerate(subsample.task.outputs) if order[column] != column)
            remedy = "Name its columns after what they hold."
            findings.append(leave_out("swapped", model, f"has the columns of {moved} mixed up", remedy))
        elif z_scores[index] < -CLEAR_Z and _is_inverted(subsample, index, skilled):
            remedy = "Save the positive class's probability, with its right sign."
            findings.append(leave_out("inverted", model, "runs against the labels", remedy))
        elif abs(z_scores[index]) < CHANCE_Z and len(skilled) and _is_shuffled(subsample, index, skilled):
            symptom = "is unrelated to the labels and to the other models"
            findings.append(leave_out("shuffled", model, symptom, ORDER_REMEDY))
    return findings


def _z_on_all_rows(library: Library, model: Model) -> float:
    assert library.y is not None and model.oof is not None
    rows = evenly_spaced(library.y.shape[1], MAX_CELLS // len(library.task.outputs))
    y = library.task.spread_out(library.y[:, rows]).astype(float)
    low, high = y.min(axis=1, keepdims=True), y.max(axis=1, keepdims=True)
    oof = model.oof.values[:, rows].astype(float)
    oof = oof - np.median(oof, axis=1, keepdims=True)
    oof = np.clip(oof, low - high, high - low)  # so that no stray row rules the sum
    # Under a rare class a few confident rows still can, while a model of rare events has all its skill in such rows.
    return max(covariance_z(oof, y), covariance_z(winsorised(oof), y), key=abs)


def _telling_rows(library: Library, subsample: Subsample) -> float:
    """How many rows make up the labels' variance: under a rare class, the positives."""
    assert library.y is not None
    squares = (subsample.y**2).sum(axis=0)
    return float(library.y.shape[1] * squares.mean() ** 2 / ((squares**2).mean() + TINY))


def _is_inverted(subsample: Subsample, index: int, skilled: Array) -> bool:
    """Rather than misled by folds that are periods, whose levels run against those of the other folds."""
    oof = subsample.oof[index]
    if covariance_z(np.diff(oof), np.diff(subsample.y)) < -CHANCE_Z:  # neighbouring rows share their period
        return True
    return len(skilled) > 0 and pooled_correlation(oof, _consensus(subsample, skilled)) < -AGREEING_CORRELATION


def _consensus(subsample: Subsample, skilled: Array) -> Array:
    return subsample.oof[skilled[:MAX_SKILLED_MODELS]].mean(axis=0)


def _no_signal(correlation: Array) -> Finding:
    pairs = correlation[np.triu_indices(len(correlation), 1)]
    if len(pairs) and np.median(pairs) > AGREEING_CORRELATION:
        message = "No model's OOF is related to the labels, though they agree with each other."
        return Finding("misaligned", None, message, ORDER_REMEDY)
    return Finding("no-signal", None, "No model's OOF is related to the labels.", ORDER_REMEDY)


def _is_shuffled(subsample: Subsample, index: int, skilled: Array) -> bool:
    """Rather than weak: a weak model still correlates with the skilled ones, or varies little."""
    if covariance_z(winsorised(subsample.oof[index]), winsorised(_consensus(subsample, skilled))) >= CHANCE_Z:
        return False
    deviations = np.sqrt(np.abs(np.diag(subsample.oof_covariance)))
    if deviations[index] <= MIN_DEVIATION_RATIO * np.median(deviations[skilled]):
        return False
    return subsample.rows >= MIN_ROWS_FOR_NO_SKILL or _agrees_on_test_rows(subsample, index, skilled)


def _agrees_on_test_rows(subsample: Subsample, index: int, skilled: Array) -> bool:
    """The model's test predictions follow the skilled models', so it has a skill that its OOF does not show."""
    tests = {model.name: values for model, values in zip(subsample.test_models, subsample.test, strict=True)}
    names = [model.name for model in subsample.oof_models]
    skilled_tests = [tests[names[other]] for other in skilled if names[other] in tests]
    if names[index] not in tests or not skilled_tests or subsample.test_rows < MIN_ROWS:
        return False
    correlation = pooled_correlation(tests[names[index]], np.mean(skilled_tests, axis=0))
    return correlation > max(AGREEING_CORRELATION, CLEAR_Z / subsample.test_rows**0.5)


def shuffled_lists(evidence: Evidence) -> list[Finding]:
    """Ranked lists whose first item is right no more often than it is for some other row."""
    items = first_items(evidence.library)
    if items is None:
        return []
    models, firsts, y = items
    rows = y.shape[1]
    chance_rates = hit_rates(np.roll(firsts, rows // 3, axis=1), y)  # far enough to part related neighbours
    skills = hit_rates(firsts, y) - chance_rates
    standard_errors = np.sqrt((chance_rates + 1 / rows) / rows)  # Poisson, with one hit added so that none is 0
    suspects = (
        (skills < CHANCE_Z * standard_errors)
        & (np.median(skills) > SKILLED_LISTS_Z * standard_errors)
        & (chance_rates > MIN_CHANCE_RATIO * np.median(chance_rates))
    )
    return [
        leave_out("shuffled", models[index], "is right no more often than on shuffled rows", ORDER_REMEDY)
        for index in np.flatnonzero(suspects)
        if _mode_share(firsts[index]) < MAX_MODE_SHARE
    ]


def _mode_share(items: Array) -> float:
    _, counts = np.unique(items, return_counts=True)
    return counts.max() / len(items)
