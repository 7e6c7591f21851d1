"""OOFs that do not follow the labels as the other models' do: shuffled, inverted, or with swapped classes."""

from __future__ import annotations

import numpy as np

from blender.audit.sample import FEWEST_ROWS, Sample, correlation_of, covariance, unsound
from blender.library import NO_ITEM, Array, Finding, Library, thinned

CLEAR = 5.0  # standard errors
CHANCE = 3.5
ORDER_REMEDY = "Save it with ids, or in the order of the labels."


def against_labels(sample: Sample) -> list[Finding]:
    if sample.rows < FEWEST_ROWS or not sample.models:
        return []
    root, correlation = sample.rows**0.5, sample.correlation
    skill, findings = correlation[-1, :-1] * root, []
    leaders = np.flatnonzero(skill > CLEAR + 1)
    spread = np.sqrt(np.abs(np.diag(sample.covariance)[:-1]))
    for place, model in enumerate(sample.models):
        if skill[place] < -CLEAR:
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
        elif sample.task.kind == "multiclass" and len(leaders) > 2 and (pair := _swapped(sample, place, leaders)):
            symptom = f"seems to have the classes {pair[0]} and {pair[1]} swapped"
            findings.append(unsound("swapped", model, symptom, "Name its columns after the classes."))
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


def _swapped(sample: Sample, place: int, leaders: Array) -> tuple[str, str] | None:
    """Two classes whose columns each match the other models' column for the other class far better than their own."""
    own, others = (
        sample.oof[place] + sample.origin,
        sample.oof[leaders[leaders != place][:9]].mean(axis=0) + sample.origin,
    )
    gaps = (own**2).sum(axis=1)[:, None] - 2 * own @ others.T + (others**2).sum(axis=1)
    straight = np.diag(gaps)[:, None] + np.diag(gaps)
    ratio = (gaps + gaps.T) / (straight + 1e-12)
    first, second = np.unravel_index(ratio.argmin(), ratio.shape)
    better = (own[first] - own[second]) * (others[second] - others[first])
    if ratio.min() < 0.5 and better.mean() > CLEAR * better.std() / sample.rows**0.5:
        return sample.task.classes[first], sample.task.classes[second]
    return None


def of_lists(library: Library) -> list[Finding]:
    """The same checks for lists, by how often a model's first item is right, or is in another model's list."""
    models, findings = [model for model in library.sound if model.oof], []
    if library.y is not None and len(models) > 2 and library.y.shape[1] >= 100:
        rows = thinned(library.y.shape[1], 10_000)
        y, lists = library.y[:, rows], [model.oof.values[:, rows] for model in models if model.oof]
        right = np.array([_overlap(own, y) for own in lists])
        chance = np.array([_overlap(np.roll(own, own.shape[1] // 3, axis=1), y) for own in lists])
        noise = np.sqrt((chance + 1 / y.shape[1]) / y.shape[1])
        for model, hit, luck, error in zip(models, right, chance, noise, strict=True):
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
                and _varies(model.oof.values)
            ):  # type: ignore[union-attr]
                findings.append(
                    unsound("shuffled", model, "is right no more often than on shuffled rows", ORDER_REMEDY)
                )
    return findings


def _overlap(lists: Array, others: Array) -> float:
    return float(((others == lists[0]) & (others != NO_ITEM)).any(axis=0).mean())


def _varies(lists: Array) -> bool:
    return np.unique(lists[0], return_counts=True)[1].max() < 0.5 * lists.shape[1]
