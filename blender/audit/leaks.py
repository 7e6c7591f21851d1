"""OOFs that have seen the labels.

A score alone cannot tell a leak from a better model. So a model is a leak only if it is all but perfect beside
ordinary ones, or if a second sign shows that its edge is absent from its test predictions.
"""

from __future__ import annotations

import numpy as np

from blender.audit.sample import FEWEST_ROWS, Sample, covariance, unsound
from blender.core.arrays import Array
from blender.core.findings import Finding
from blender.metrics.numbers import auc

REMEDY = "Predict each row from a model, and from features, that never saw its label."
TELLING_TEST_ROWS = 100
MOST_SUSPECTS = 12


def residuals(sample: Sample) -> list[Finding]:
    """A column that is unlike the predictions, yet supplies most of what they miss of the labels.

    So would an honest model on other features. A residual also lies around 0 where the labels do not, or rebuilds
    them exactly.
    """
    models = len(sample.models)
    if models < 2 or sample.rows < max(FEWEST_ROWS, 3 * models):
        return []
    correlation = sample.correlation
    precision = np.linalg.inv(correlation + 1e-9 * np.eye(models + 1))
    supplied = precision[-1, :-1] ** 2 / (np.diag(precision)[:-1] * precision[-1, -1])
    exact = precision[-1, -1] > 1e6 and np.abs(correlation[-1, :-1]).max() < 0.9995
    levels = np.abs(sample.oof.mean(axis=2)).mean(axis=1)  # each model's distance from the labels' mean
    on_level = (
        not sample.task.probabilities and np.abs(sample.level).mean() > 0.5 and np.sort(levels)[(models - 1) // 2] < 0.2
    )
    odd = []
    for place in np.flatnonzero(supplied > 0.3):
        own, likeness = sample.oof[place] + sample.level, np.delete(correlation[place, :-1], place)
        offset, spread = float(abs(own.mean(axis=1)).mean()), float(sample.oof[place].std())
        centred, unlike = offset / (spread + 1e-300), np.median(abs(likeness)) < 0.5
        if unlike and (exact or (centred < 0.2 and on_level)):
            odd.append((centred, place))
    symptom = "is a residual: with the other models it gives the labels away"
    return [unsound("leak", sample.models[min(odd)[1]], symptom, "Pass predictions only.")] if odd else []


def near_perfect(sample: Sample) -> list[Finding]:
    if not sample.models or sample.rows < FEWEST_ROWS:
        return []
    errors = 1 - sample.correlation[-1, :-1] ** 2
    if errors.max() < 1e-12 and not sample.task.classes:
        return [unsound("leak", model, "holds the labels themselves", REMEDY) for model in sample.models]
    untestable = sample.test_rows < TELLING_TEST_ROWS  # no second sign can be had, so the bar is a little lower
    perfect, ordinary = (2e-3, 0.05) if untestable else (1e-4, 0.02)
    if sample.task.probabilities:
        labels = sample.y + sample.origin > 0.5
        usable = np.flatnonzero(np.minimum(labels.sum(axis=1), (~labels).sum(axis=1)) >= 12)[:10]
        ranking, errors = np.argsort(errors), np.ones(len(errors))
        for place in ranking[: MOST_SUSPECTS if len(usable) else 0]:
            columns = np.maximum(sample.oof[place] + sample.origin, 0)
            errors[place] = 1 - np.mean([auc(labels[c] * 1.0, columns[c], None) for c in usable])
            if errors[place] > perfect:
                break
    suspects = errors <= perfect
    if (
        2 * suspects.sum() > len(errors) + 1
        or suspects.all()
        or errors[~suspects].min() < ordinary * (errors.min() > 1e-12)
    ):
        return []
    if (
        sample.task.probabilities
        and errors[~suspects].min() < ordinary
        and sample.correlation[-1, :-1].max() < 1 - 1e-9
    ):
        return []
    symptom = "is all but perfect beside ordinary models, so it has seen the labels"
    return [unsound("leak", sample.models[place], symptom, REMEDY) for place in np.flatnonzero(suspects)]


def in_sample(sample: Sample) -> list[Finding]:
    """A model's departure is what the worse models cannot explain of it.

    What an honest model knows, it knows on test rows too: there its departure has at least the variance that, on OOF
    rows, it shares with the labels. A leak's departure moves with the labels on OOF rows, and is gone on test rows.
    """
    ours, theirs = sample.paired()
    if len(ours) < 2 or sample.rows < 100 or sample.test_rows < FEWEST_ROWS:
        return []
    oof, errors = sample.covariance[np.ix_([*ours, -1], [*ours, -1])], 1 - sample.correlation[-1, ours] ** 2
    test, findings = None, []
    for suspect in np.argsort(errors)[:MOST_SUSPECTS]:
        worse = np.flatnonzero(errors > 1.05 * errors[suspect])
        worse = worse[np.argsort(errors[worse])][: min(40, sample.rows // 20)]
        if not len(worse):
            break
        departure, surprise = (_unexplained(oof, target, worse) for target in (suspect, len(ours)))
        on_oof, shared = departure @ oof @ departure, departure @ oof @ surprise
        explained = shared**2 / (on_oof * (surprise @ oof @ surprise) + 1e-300)
        if shared <= 0 or explained < max(0.1, 50 / sample.rows):
            continue
        test = covariance(sample.test[theirs]) if test is None else test
        # Allow for chance, and for test rows that vary less than the training rows under every model.
        calmer = np.clip(np.median(np.diag(test)[worse] / (np.diag(oof)[worse] + 1e-300)), 1e-9, 1)
        variables = np.concatenate([sample.oof[ours], sample.y[None]])
        own, missed = np.tensordot(departure, variables, 1), np.tensordot(surprise, variables, 1)
        products = (own * missed).mean(axis=0)
        luck = 3 * products.std() / sample.rows**0.5 / shared  # large where a few extreme rows make up the edge
        shared, explained = shared * max(1 - luck / 2, 0), explained * max(1 - luck / 2, 0)
        chance = 1 + 4 * (2 / sample.test_rows) ** 0.5
        on_test = departure[:-1] @ test @ departure[:-1] * chance / calmer
        scale = oof[suspect, -1] / oof[suspect, suspect]  # so that a model shrunk toward the mean is judged fairly
        overclaims = shared > 1.8 * scale * on_test and explained > 0.25 and on_oof > 1.2 * on_test / chance
        if overclaims or explained * on_oof > 1.2 * on_test:
            symptom = "leans toward the labels on OOF rows in a way that it cannot on test rows, so it has seen them"
            findings.append(unsound("leak", sample.models[ours[suspect]], symptom, REMEDY))
    return findings


def _unexplained(covariances: Array, target: int, by: Array) -> Array:
    """The combination that leaves the residual of `target` after its regression on `by`."""
    inner = covariances[np.ix_(by, by)]
    combination = np.zeros(len(covariances))
    combination[target] = 1
    combination[by] -= np.linalg.solve(inner + np.diag(1e-5 * np.diag(inner) + 1e-14), covariances[by, target])
    return combination
