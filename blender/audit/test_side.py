"""Test predictions that do not belong to their OOF, or to the other test files."""

from __future__ import annotations

import numpy as np

from blender.audit.sample import FEWEST_ROWS, Sample, correlation_of, covariance, unsound
from blender.core.arrays import Array
from blender.core.findings import Finding

NEIGHBOURS = 5
GROWTH = 2.5  # of the squared distance to like models, from OOF to test rows; normally it shrinks
MATERIAL = 0.05  # of a model's variance
RESCALED = 1.8
REMEDY = "Check its row order, class order and scale, and that both files come from one run."


def against_oof(sample: Sample) -> list[Finding]:
    """A model keeps its distance to the models most like it, unless its test rows are shuffled, swapped or rescaled.

    A shift of the test data that moves all models apart is allowed for.
    """
    ours, theirs = sample.paired()
    if len(ours) < 2 or min(sample.rows, sample.test_rows) < FEWEST_ROWS:
        return []
    oof = sample.oof if len(ours) == len(sample.oof) else sample.oof[ours]
    test = sample.test if len(theirs) == len(sample.test) else sample.test[theirs]
    before, after = _distances(oof), _distances(test)
    variance = float(np.median(np.diag(sample.covariance)[ours]))
    floor = MATERIAL * variance / GROWTH + 1e-300
    np.fill_diagonal(before, np.inf)
    near = np.argsort(before, axis=1)[:, : min(NEIGHBOURS, len(ours) - 1)]
    ratios = np.take_along_axis(after / np.maximum(before, floor), near, axis=1)
    middle = np.argsort(ratios, axis=1)[:, (near.shape[1] - 1) // 2]
    growth, partner = (array[np.arange(len(ours)), middle] for array in (ratios, near))
    if len(ours) == 2:
        return _both_suspect(sample, ours, test)
    usual = max(1.0, float(np.sort(growth)[(len(growth) - 1) // 2]))
    findings = []
    for place in np.flatnonzero(growth > GROWTH * usual):
        gap: Array = test[int(place)] - test[int(partner[place])]
        gaps = (gap * gap).mean(axis=0)
        excess = gaps.mean() - 1.5 * usual * max(before[place, partner[place]], floor)
        if excess > 4 * gaps.std() / sample.test_rows**0.5:  # many rows, not a few extrapolated ones
            symptom = f"departs from the models like it {growth[place]:.0f} times more on test rows than on OOF rows"
            findings.append(unsound("mismatch", sample.models[ours[place]], symptom, REMEDY))
    return findings


def scale(sample: Sample) -> list[Finding]:
    """How far a model moves when the others do is the same on both sides: averaging over folds does not change it."""
    ours, theirs = sample.paired()
    if len(ours) < 3 or min(sample.rows, sample.test_rows) < 100:
        return []
    oof, test = sample.covariance[np.ix_(ours, ours)], covariance(sample.test[theirs])
    others = ~np.eye(len(ours), dtype=bool)
    before, after = ((each * others).sum(axis=1) for each in (oof, test))
    related = (correlation_of(oof) * others).sum(axis=1) > 0.5 * (len(ours) - 1)
    if related.sum() < 3 or (usual := np.median(after[related] / before[related])) <= 0:
        return []
    findings = []
    for place in np.flatnonzero(related):
        ratio = after[place] / before[place] / usual
        if not 1 / RESCALED < ratio < RESCALED and _typically(sample, ours[place], theirs[place], theirs, ours, ratio):
            symptom = f"varies {ratio:.2g} times as much with the other models on test rows as on OOF rows"
            findings.append(unsound("mismatch", sample.models[ours[place]], symptom, REMEDY))
    return findings


def _typically(sample: Sample, own_oof: int, own_test: int, tests: list[int], oofs: list[int], ratio: float) -> bool:
    """The model's interquartile range changes the same way, so that a few extreme rows are not the cause."""

    def spread(side: Array, own: int, others: list[int]) -> float:
        widths = np.ptp(np.quantile(side[[own, *others[:9]]], [0.25, 0.75], axis=2), axis=0).sum(axis=1)
        return widths[0] / (np.median(widths[1:]) + 1e-300) + 1e-300

    change = spread(sample.test, own_test, tests) / spread(sample.oof, own_oof, oofs)
    return bool(change < 0.6 if ratio < 1 else change > 1.7)


def _distances(members: Array) -> Array:
    flat = members.reshape(len(members), -1)
    products = flat @ flat.T / flat.shape[1]
    return np.diag(products)[:, None] + np.diag(products) - 2 * products


def _both_suspect(sample: Sample, ours: list[int], test: Array) -> list[Finding]:
    """Of two models that agree on OOF rows and not at all on test rows, nothing says which is wrong."""
    before, after = sample.correlation[ours[0], ours[1]], correlation_of(covariance(test))[0, 1]
    if before < 0.75 or after > 0.2 or sample.test_rows < 100:
        return []
    symptom = f"and the only other model correlate {before:.2f} on OOF rows but {after:.2f} on test rows; one is wrong"
    return [unsound("mismatch", sample.models[place], symptom, REMEDY) for place in ours]


def against_other_tests(sample: Sample) -> list[Finding]:
    """A test file with no OOF, which is unrelated or opposed to three or more different files that agree."""
    alone = [place for place, model in enumerate(sample.tested) if not model.oof]
    if not alone or len(sample.tested) < 3 or sample.test_rows < 100:
        return []
    correlation, findings = correlation_of(covariance(sample.test)), []
    central = int(np.median(correlation, axis=1).argmax())
    majority = np.flatnonzero(correlation[central] > 0.6)
    distinct = (np.tril(correlation[np.ix_(majority, majority)], -1).max(axis=1, initial=0) < 0.999).sum()
    for place in alone if 2 * len(majority) > len(sample.tested) and distinct >= 3 else ():
        agreement = correlation[place, majority].mean()
        if agreement < 3 / sample.test_rows**0.5:
            kind, how = ("inverted", "runs against") if agreement < -0.3 else ("shuffled", "is unrelated to")
            findings.append(
                unsound(
                    kind,
                    sample.tested[place],
                    f"{how} the other test files, which agree with each other",
                    "Check its row order and class order.",
                )
            )
    return findings
