"""OOFs that have seen the labels.

A score alone cannot tell a leak from a better model. So a model is a leak only if it holds the labels, or if its edge
over the other models is absent from its test predictions. Where they cannot tell, it must be all but perfect.
"""

from __future__ import annotations

from dataclasses import dataclass
from statistics import median_low

import numpy as np

from blender.audit.hit_rates import first_items, hit_rates
from blender.audit.moments import (
    ENOUGH_ROWS,
    MIN_ROWS,
    MIN_VARIANCE,
    ROUNDING,
    TINY,
    covariance_matrix,
    precision_matrix,
    standard_error,
)
from blender.audit.steps import Evidence, leave_out
from blender.audit.subsample import Subsample
from blender.core.arrays import Array
from blender.core.findings import Finding
from blender.metrics.numbers import auc

REMEDY = "Predict each row from a model, and from features, that never saw its label."
MAX_SUSPECTS = 12  # a leak scores well, so only the best models are examined


# A residual passed as a model

MIN_ROWS_PER_MODEL = 3  # on fewer, a regression on all the models fits by chance
PRECISION_RIDGE = 1e-9  # copies make the correlation matrix singular
RESIDUAL_PARTIAL_R2 = 0.3  # with the labels, given the other models; sound models stay under 0.1
UNLIKE_CORRELATION = 0.5  # predictions of one target correlate more than this
EXACT_FIT_PRECISION = 1e6  # the models together leave a millionth of the labels' variance
LABEL_COPY_CORRELATION = 0.9995  # one model alone explains an exact fit, which is for `near_perfect`
NEAR_MEAN = 0.2  # in standard deviations: two means this close count as one
FAR_FROM_ZERO = 0.5  # in standard deviations: labels whose mean cannot be taken for a residual's


def residual_as_model(evidence: Evidence) -> list[Finding]:
    """A column that is unlike the predictions, yet supplies most of what they miss of the labels.

    So would an honest model on other features. A residual also lies around 0 where the labels do not, or rebuilds
    them exactly.
    """
    subsample = evidence.subsample
    models = subsample.oof_models
    if len(models) < 2 or subsample.rows < max(MIN_ROWS, MIN_ROWS_PER_MODEL * len(models)):
        return []
    precision = precision_matrix(subsample.correlation, PRECISION_RIDGE)
    partial_r2 = precision[-1, :-1] ** 2 / (np.diag(precision)[:-1] * precision[-1, -1])
    exact_fit = (
        precision[-1, -1] > EXACT_FIT_PRECISION and np.abs(subsample.label_correlation).max() < LABEL_COPY_CORRELATION
    )

    suspects = []
    for index in np.flatnonzero(partial_r2 > RESIDUAL_PARTIAL_R2).tolist():
        with_others = np.delete(subsample.oof_correlation[index], index)
        if np.median(np.abs(with_others)) >= UNLIKE_CORRELATION:
            continue
        distance = _distance_from_zero(subsample, index)
        if exact_fit or (distance < NEAR_MEAN and _zero_is_unusual(subsample)):
            suspects.append((distance, index))
    if not suspects:
        return []
    _, index = min(suspects)  # the model that it is the residual of may be a suspect too
    symptom = "is a residual: with the other models it gives the labels away"
    return [leave_out("leak", models[index], symptom, "Pass predictions only.")]


def _distance_from_zero(subsample: Subsample, index: int) -> float:
    """Of an OOF's mean as given, in its own standard deviations."""
    oof = subsample.oof[index]
    means = (oof + subsample.origin / subsample.unit).mean(axis=1)
    return float(np.abs(means).mean() / (oof.std() + TINY))


def _zero_is_unusual(subsample: Subsample) -> bool:
    """The labels' mean is far from 0, and the typical model shares it."""
    if not subsample.task.numeric:
        return False
    label_mean = np.abs(subsample.origin / subsample.unit).mean()
    biases = np.abs(subsample.oof.mean(axis=2)).mean(axis=1)
    return bool(label_mean > FAR_FROM_ZERO and median_low(biases) < NEAR_MEAN)


# A model that is all but perfect. Its error is 1 - R², or 1 - AUC for probabilities.

PERFECT_ERROR, ORDINARY_ERROR = 1e-4, 0.02  # an honest model is seldom 200 times better than the next
# With too few test rows no second sign can be had, so a gap of 25 times must do.
PERFECT_ERROR_UNTESTED, ORDINARY_ERROR_UNTESTED = 2e-3, 0.05
LABELS_CORRELATION = 1 - 1e-9  # the labels themselves, up to scale and rounding
SHOWN_EDGE = 0.5  # of its variance on OOF rows; in-sample forests and boosters show far less on test rows
MIN_CLASS_ROWS = 12  # a perfect AUC on fewer can be chance
MAX_AUC_COLUMNS = 10  # each takes a sort
PERFECT_HIT_RATE, ORDINARY_HIT_RATE = 0.999, 0.8  # the same gap of 200 times, in misses


def near_perfect(evidence: Evidence) -> list[Finding]:
    """All but perfect, where the other models show that the task is not that easy."""
    subsample = evidence.subsample
    models = subsample.oof_models
    if not models or subsample.rows < MIN_ROWS:
        return []
    errors = 1 - subsample.label_correlation**2
    if errors.max() < ROUNDING and not subsample.task.classes:  # classes can be predicted without error; numbers not
        return [leave_out("leak", model, "holds the labels themselves", REMEDY) for model in models]

    if subsample.test_rows < ENOUGH_ROWS:
        perfect, ordinary = PERFECT_ERROR_UNTESTED, ORDINARY_ERROR_UNTESTED
    else:
        perfect, ordinary = PERFECT_ERROR, ORDINARY_ERROR
    if subsample.task.probabilities:
        errors = _auc_errors(subsample, np.argsort(errors), perfect)
    suspects = errors <= perfect
    if not suspects.any() or _are_most(int(suspects.sum()), len(models)):
        return []
    if errors[~suspects].min() < ordinary and not _one_holds_the_labels(subsample, errors):
        return []
    symptom = "is all but perfect beside ordinary models, so it has seen the labels"
    ordinary_models = {models[index].name for index in np.flatnonzero(~suspects)}
    return [
        leave_out("leak", models[index], symptom, REMEDY)
        for index in np.flatnonzero(suspects)
        if subsample.label_correlation[index] >= LABELS_CORRELATION
        or not _shows_edge(subsample.paired(), models[index].name, ordinary_models)
    ]


def _are_most(suspects: int, models: int) -> bool:
    """What most models do is the data's doing: an easy task, or groups and periods that the test rows lack."""
    return suspects == models or suspects > (models + 1) // 2


def _shows_edge(paired: Subsample, name: str, ordinary_models: set[str]) -> bool:
    """The ordinary models leave about as much of it unexplained on test rows as on OOF rows."""
    names = [model.name for model in paired.oof_models]
    others = np.flatnonzero([other in ordinary_models for other in names])[:MAX_REGRESSORS]
    if name not in names or not len(others) or paired.test_rows < ENOUGH_ROWS:
        return False

    def unexplained(covariance: Array) -> float:
        weights = _residual_weights(covariance, names.index(name), others)
        return float(weights @ covariance @ weights)

    return unexplained(paired.test_covariance) > SHOWN_EDGE * unexplained(paired.oof_covariance)


def _auc_errors(subsample: Subsample, best_first: Array, perfect: float) -> Array:
    """1 - AUC of the best models, up to the first that is not `perfect`; 1 for the rest."""
    errors = np.ones(len(best_first))
    labels = subsample.y + subsample.origin > 0.5
    rarer_class_rows = np.minimum(labels.sum(axis=1), (~labels).sum(axis=1))
    columns = np.flatnonzero(rarer_class_rows >= MIN_CLASS_ROWS)[:MAX_AUC_COLUMNS]
    if not len(columns):
        return errors
    for index in best_first[:MAX_SUSPECTS]:
        scores = np.maximum(subsample.oof[index] + subsample.origin, 0)
        errors[index] = 1 - np.mean([auc(labels[column].astype(float), scores[column], None) for column in columns])
        if errors[index] > perfect:
            break
    return errors


def _one_holds_the_labels(subsample: Subsample, errors: Array) -> bool:
    if errors.min() > ROUNDING:
        return False
    if subsample.task.probabilities:  # a perfect AUC shows only the right order
        return bool(subsample.label_correlation.max() >= LABELS_CORRELATION)
    return True


def true_item_first(evidence: Evidence) -> list[Finding]:
    """`near_perfect` for ranked lists."""
    items = first_items(evidence.library)
    if items is None:
        return []
    models, firsts, y = items
    rates = hit_rates(firsts, y)
    if np.median(rates) >= ORDINARY_HIT_RATE:
        return []
    symptom, remedy = "puts a true item first in every row", "Predict each row from a model that never saw it."
    return [leave_out("leak", models[index], symptom, remedy) for index in np.flatnonzero(rates > PERFECT_HIT_RATE)]


# An edge over the other models that the test predictions lack

WORSE_RATIO = 1.05  # of errors; a model nearer than this may share the leak
MAX_REGRESSORS = 40  # further models explain little more
ROWS_PER_REGRESSOR = 20  # so that the regression does not overfit
REGRESSION_RIDGE = 1e-5  # of each variance, as models are nearly collinear
MIN_PARTIAL_R2 = 0.1  # a smaller edge is common among honest models
MIN_CHI_SQUARED = 50  # rows times partial R²: seven standard errors
LARGE_PARTIAL_R2 = 0.25  # the test that assumes calibration is kept for an edge this large
OWN_SHARE = 0.5  # of the edge's covariance; on independent rows, differences between neighbours keep all of it
EDGE_Z = 1.5  # standard errors taken off the edge; they are large where a few extreme rows make it up
TEST_VARIANCE_Z = 4  # standard errors added to the variance on test rows
MIN_VARIANCE_RATIO = 1e-9  # keeps the ratio of test to OOF variance above 0
VARIANCE_MARGIN = 1.2  # averaging the folds' test predictions takes some variance from an honest model too
COVARIANCE_MARGIN = 1.8  # wider, as an honest model is only roughly calibrated


@dataclass(frozen=True)
class Edge:
    """What a model knows beyond the worse models: its residual on them, beside the labels' residual on them.

    Each residual is held as weights on the OOFs and, last, the labels.
    """

    model_weights: Array
    label_weights: Array
    variance: float  # of the model's residual, on OOF rows
    covariance: float  # of the two residuals
    partial_r2: float  # their squared correlation


def edge_absent_from_test(evidence: Evidence) -> list[Finding]:
    """What an honest model knows, it knows on test rows too.

    There its residual on the worse models has at least the variance that, on OOF rows, it shares with the labels. A
    leak's residual moves with the labels on OOF rows, and is gone on test rows.
    """
    paired = evidence.subsample.paired()
    if len(paired.oof_models) < 2 or paired.rows < ENOUGH_ROWS or paired.test_rows < MIN_ROWS:
        return []
    errors = 1 - paired.label_correlation**2
    max_regressors = min(MAX_REGRESSORS, paired.rows // ROWS_PER_REGRESSOR)
    min_partial_r2 = max(MIN_PARTIAL_R2, MIN_CHI_SQUARED / paired.rows)
    symptom = "leans toward the labels on OOF rows in a way that it cannot on test rows, so it has seen them"
    findings = []
    for suspect in np.argsort(errors)[:MAX_SUSPECTS]:
        worse = np.flatnonzero(errors > WORSE_RATIO * errors[suspect])
        worse = worse[np.argsort(errors[worse])][:max_regressors]
        if not len(worse):
            break
        edge = _edge(paired.covariance, suspect, worse)
        if edge.covariance <= 0 or edge.partial_r2 < min_partial_r2 or _is_of_periods(edge, paired):
            continue
        if _is_absent(edge, paired, suspect, worse):
            findings.append(leave_out("leak", paired.oof_models[suspect], symptom, REMEDY))
    return [] if _are_most(len(findings), min(len(errors), MAX_SUSPECTS)) else findings


def _edge(covariance: Array, suspect: int, worse: Array) -> Edge:
    model, labels = _residual_weights(covariance, suspect, worse), _residual_weights(covariance, -1, worse)
    variance, partial_covariance = model @ covariance @ model, model @ covariance @ labels
    partial_r2 = partial_covariance**2 / (variance * (labels @ covariance @ labels) + TINY)
    return Edge(model, labels, variance, partial_covariance, partial_r2)


def _residual_weights(covariance: Array, target: int, regressors: Array) -> Array:
    """The weights on all variables that give the residual of `target` after its regression on `regressors`."""
    gram = covariance[np.ix_(regressors, regressors)]
    ridge = np.diag(REGRESSION_RIDGE * np.diag(gram) + MIN_VARIANCE)
    weights = np.zeros(len(covariance))
    weights[target] = 1
    weights[regressors] -= np.linalg.solve(gram + ridge, covariance[regressors, target])
    return weights


def _is_of_periods(edge: Edge, paired: Subsample) -> bool:
    """Neighbouring rows share the edge, as they do a season or a group. A leak is of each row's own label."""
    steps = np.diff(_residuals(edge, paired))
    return bool(covariance_matrix(steps)[0, 1] / 2 < OWN_SHARE * edge.covariance)


def _residuals(edge: Edge, paired: Subsample) -> Array:
    """The model's and the labels', as (2, columns, rows)."""
    variables = np.concatenate([paired.oof, paired.y[None]])
    return np.tensordot(np.stack([edge.model_weights, edge.label_weights]), variables, 1)


def _is_absent(edge: Edge, paired: Subsample, suspect: int, worse: Array) -> bool:
    """Even at the edge's lower bound and the test variance's upper bound, the test rows cannot hold the edge."""
    certain = _certain_share(edge, paired)
    covariance, partial_r2 = certain * edge.covariance, certain * edge.partial_r2
    test_variance = _test_variance(edge, paired, worse)
    max_test_variance = test_variance * (1 + TEST_VARIANCE_Z * (2 / paired.test_rows) ** 0.5)
    if partial_r2 * edge.variance > VARIANCE_MARGIN * max_test_variance:
        return True

    # A calibrated model's residual has as much variance as it has covariance with the labels. The slope of the labels
    # on the model allows for one that is shrunk toward the mean.
    slope = paired.covariance[suspect, -1] / paired.covariance[suspect, suspect]
    return bool(
        partial_r2 > LARGE_PARTIAL_R2
        and covariance > COVARIANCE_MARGIN * slope * max_test_variance
        and edge.variance > VARIANCE_MARGIN * test_variance
    )


def _certain_share(edge: Edge, paired: Subsample) -> float:
    """The lower confidence bound of the edge's covariance, as a share of its estimate."""
    products = _residuals(edge, paired).prod(axis=0).mean(axis=0)
    return max(1 - EDGE_Z * standard_error(products) / edge.covariance, 0)


def _test_variance(edge: Edge, paired: Subsample, worse: Array) -> float:
    """Of the model's residual, scaled up where the worse models too vary less on test rows than on OOF rows.

    It is taken about the OOF's mean: what a model knows of a trend shows in a later period as another level.
    """
    ratios = np.diag(paired.test_covariance)[worse] / (np.diag(paired.oof_covariance)[worse] + TINY)
    weights = edge.model_weights[:-1]
    shift = weights @ (paired.test.mean(axis=2) - paired.oof.mean(axis=2))
    variance = weights @ paired.test_covariance @ weights + (shift**2).mean()
    return float(variance / np.clip(np.median(ratios), MIN_VARIANCE_RATIO, 1))
