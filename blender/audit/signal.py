"""OOFs that do not follow the labels as the other models' do: shuffled, inverted, or with swapped classes."""

from __future__ import annotations

import numpy as np

from blender.audit.sample import FEWEST_ROWS, Sample, correlation_of, covariance, unsound
from blender.core.arrays import NO_ITEM, Array, subsample
from blender.core.errors import some
from blender.core.findings import Finding
from blender.core.library import Library
from blender.reading.column_order import likelier_order

CLEAR = 5.0  # standard errors
CHANCE = 3.5
ORDER_REMEDY = "Save it with ids, or in the order of the labels."


def against_labels(sample: Sample) -> list[Finding]:
    if sample.rows < FEWEST_ROWS or not sample.models:
        return []
    root, correlation = sample.rows**0.5, sample.correlation
    skill, findings = correlation[-1, :-1] * root, []
    leaders = np.flatnonzero(skill > CLEAR + 1)
    if sample.rows >= 300 and np.abs(skill).max() < CHANCE:
        agreeing = len(skill) > 1 and np.median(correlation[np.triu_indices(len(skill), 1)]) > 0.5
        message = "No model's OOF is related to the labels" + ", though they agree with each other" * bool(agreeing)
        return [Finding("misaligned" if agreeing else "no-signal", None, f"{message}.", ORDER_REMEDY)]
    spread = np.sqrt(np.abs(np.diag(sample.covariance)[:-1]))
    for place, model in enumerate(sample.models):
        if order := likelier_order(sample.oof[place], sample.y):
            moved = some(name for at, name in enumerate(sample.task.outputs) if order[at] != at)
            remedy = "Name its columns after what they hold."
            findings.append(unsound("swapped", model, f"has the columns of {moved} mixed up", remedy))
        elif skill[place] < -CLEAR:
            findings.append(
                unsound(
                    "inverted",
                    model,
                    "runs against the labels",
                    "Save the positive class's probability, with its right sign.",
                )
            )
        elif len(leaders) and skill[place] < CHANCE:
            # A weak model still leans the way the good ones do, or has the small spread of a model that knows little.
            others = sample.oof[leaders[:20]].mean(axis=0)
            lean = correlation_of(covariance(np.stack([_tamed(sample.oof[place]), _tamed(others)])))[0, 1] * root
            if (
                lean < CHANCE
                and spread[place] > 0.3 * np.median(spread[leaders])
                and _test_agrees(sample, place, leaders)
            ):
                findings.append(
                    unsound("shuffled", model, "is unrelated to the labels and to the other models", ORDER_REMEDY)
                )
    return findings


def _tamed(values: Array) -> Array:
    """Without the few extreme rows that can fake a correlation."""
    return np.clip(values, *np.quantile(values, [0.01, 0.99], axis=1, keepdims=True))


def _test_agrees(sample: Sample, place: int, leaders: Array) -> bool:
    """On few rows, a lack of skill proves nothing unless the model's test predictions show that it has some."""
    if sample.rows >= 500:
        return True
    ours, theirs = sample.paired()
    tests = dict(zip(ours, theirs, strict=True))
    peers = [tests[leader] for leader in leaders if leader in tests]
    if place not in tests or not peers or sample.test_rows < FEWEST_ROWS:
        return False
    agreement = correlation_of(covariance(np.stack([sample.test[tests[place]], sample.test[peers].mean(axis=0)])))[0, 1]
    return bool(agreement > max(0.5, CLEAR / sample.test_rows**0.5))


def of_lists(library: Library) -> list[Finding]:
    """The same checks for lists, by how often a model's first item is right, or is in another model's list."""
    models, findings = [model for model in library.sound if model.oof], []
    if library.y is not None and len(models) > 2 and library.y.shape[1] >= 100:
        rows = subsample(library.y.shape[1], 10_000)
        y, lists = library.y[:, rows], [model.oof.values[:, rows] for model in models if model.oof]
        right = np.array([_overlap(own, y) for own in lists])
        chance = np.array([_overlap(np.roll(own, own.shape[1] // 3, axis=1), y) for own in lists])
        noise = np.sqrt((chance + 1 / y.shape[1]) / y.shape[1])
        for model, own, hit, luck, error in zip(models, lists, right, chance, noise, strict=True):
            if hit > 0.999 and np.median(right) < 0.8:
                findings.append(
                    unsound(
                        "leak",
                        model,
                        "puts a true item first in every row",
                        "Predict each row from a model that never saw it.",
                    )
                )
            elif (
                hit - luck < CHANCE * error
                and np.median(right - chance) > 2 * CLEAR * error
                and luck > 0.5 * np.median(chance)
                and _varies(own)
            ):
                findings.append(
                    unsound("shuffled", model, "is right no more often than on shuffled rows", ORDER_REMEDY)
                )
    return findings


def _overlap(lists: Array, others: Array) -> float:
    return float(((others == lists[0]) & (others != NO_ITEM)).any(axis=0).mean())


def _varies(lists: Array) -> bool:
    return np.unique(lists[0], return_counts=True)[1].max() < 0.5 * lists.shape[1]
