"""Moves a stack toward an average where the OOF predictions flatter it. No held-out row can show the benefit."""

from __future__ import annotations

import numpy as np

from blender.core.arrays import TINY, Array
from blender.core.findings import Finding
from blender.core.plan import Blocks
from blender.core.statistics import correlation
from blender.methods import dependence
from blender.methods.problem import Problem
from blender.methods.shift import FEWEST_ROWS, shift
from blender.methods.stack.average import plain_average, weighted_average
from blender.methods.stack.blend import Correction
from blender.methods.stack.inner_folds import Trial
from blender.methods.stack.linear import Linear
from blender.solvers import Rows

TREND_SHARE = 0.85  # of the way to the average: the stack's lead in other respects is still real
# Ranges over which doubt turns to certainty. Of the lead's gain on neighbours, over that on a row itself:
PROOF = (1.0, 1.15)  # no real feature gets here
SUSPICION = (0.88, 1.0)  # a feature of the whole group does
FADING = (0.7, 0.9)  # and of the share of the lead's variance that is left on test rows, which a real feature keeps
LEAST_SHARE = 0.05  # a smaller move is not worth a notice
USUAL_GROWTH = 4.0  # the stack's squared distance from an average grows up to this much on sound later periods
TRIMMED = 0.98  # the quantile at which squares are cut off, so that a few wild rows decide nothing
LEAST_DEPARTURE = 0.5  # a change in the lead's level, squared, over its variance
TREND_STRETCHES = 10
TREND_CORRELATION = 0.9  # of their mean labels with their place


def hedged(problem: Problem, blocks: Blocks, trial: Trial) -> tuple[Trial, list[Finding]]:
    findings = []
    for hedge in (_against_drift, _against_memorising, _against_lagging):
        if found := hedge(problem, blocks, trial):
            trial, finding = found
            findings.append(finding)
    return trial, findings


def _against_memorising(problem: Problem, blocks: Blocks, trial: Trial) -> tuple[Trial, Finding] | None:
    """Under shuffled folds the weights favour the models that best learn a row's label from its neighbours'."""
    if (neighbours := dependence.neighbours(problem, blocks)) is None:
        return None
    rows, linear, average = problem.rows(blocks), trial.stack.linear, plain_average(problem, blocks)
    lead = _lead(linear, average, rows)
    residual = dependence.residual_of(problem, rows, rows.join(linear.raw_prediction) - lead)
    shared = neighbours.parted_by(problem.layout.folds).shared_gain(dependence.over_source(rows, lead), residual)
    confidence = 0.0 if shift(problem).shuffled else np.interp(shared, PROOF, (0, 1))
    if _has_test_rows(problem):
        test_lead = _lead(linear, average, problem.test_rows)
        if _stance_on_trend(problem, blocks, lead, test_lead) > 0:
            return None
        kept = _most_kept(lead[:, np.argsort(rows.index)], test_lead)
        confidence = max(confidence, np.interp(shared, SUSPICION, (0, 1)) * np.interp(kept, FADING, (1, 0)))
    if (share := float(confidence)) < LEAST_SHARE:
        return None
    cause = "The OOFs reward models for remembering neighbouring rows, which will not help on new groups or periods"
    return _moved(trial, average, share, "plain", cause, "Train the models on folds of whole groups or periods.")


def _against_lagging(problem: Problem, blocks: Blocks, trial: Trial) -> tuple[Trial, Finding] | None:
    """Shuffled folds never ask a model to follow a trend, so the one that does may even get a negative weight."""
    if not _has_test_rows(problem):
        return None
    linear, average = trial.stack.linear, plain_average(problem, blocks)
    leads = (_lead(linear, average, rows) for rows in (problem.rows(blocks).subsample_of_source(), problem.test_rows))
    if _stance_on_trend(problem, blocks, *leads) >= 0:
        return None
    cause = "The labels have a trend, and on the test rows the fitted weights follow it less than an average does"
    return _moved(trial, average, TREND_SHARE, "plain", cause, "Validate the models on later periods.")


def _against_drift(problem: Problem, blocks: Blocks, trial: Trial) -> tuple[Trial, Finding] | None:
    """Negative weights multiply a disagreement that the OOFs never showed. A weighted average cannot."""
    if not _has_test_rows(problem) or trial.stack.linear.weights.min() >= 0:
        return None
    linear, average = trial.stack.linear, weighted_average(problem, blocks)
    sides = problem.rows(blocks).subsample_of_source(), problem.test_rows
    on_oof, on_test = (_trimmed_square(_lead(linear, average, rows)) for rows in sides)
    spread_on_oof, spread_on_test = (rows.mean_prediction(linear.space).var(axis=1).mean() + TINY for rows in sides)
    growth = on_test / on_oof / max(spread_on_test / spread_on_oof, 1)
    share = 1 - (USUAL_GROWTH / max(growth, USUAL_GROWTH)) ** 2
    if share < LEAST_SHARE:
        return None
    cause = "The models disagree more on the test rows than on the OOF rows, and negative weights would multiply that"
    return _moved(trial, average, share, "weighted", cause)


def _moved(
    trial: Trial, average: Correction, share: float, kind: str, cause: str, remedy: str = ""
) -> tuple[Trial, Finding]:
    move = f"moved {share:.0%} of the way to a {kind} average"
    message = f"{cause}. So the blend {move}. The held-out score cannot measure the benefit."
    return trial.toward(average, share, f"{move}, for the test rows' sake"), Finding("shift", None, message, remedy)


def _has_test_rows(problem: Problem) -> bool:
    return problem.test is not None and min(len(problem.test), len(problem.source)) >= FEWEST_ROWS


def _lead(linear: Linear, average: Correction, rows: Rows) -> Array:
    """The linear stack's raw prediction less the average's."""
    return -rows.join(lambda batch: average.predict(batch, linear.raw_prediction(batch)))


def _most_kept(lead: Array, test_lead: Array) -> float:
    """The lead's variance on test rows over that on OOF rows, plus a standard error, which few groups make large."""
    variances, relative_errors = [], []
    for values in (lead, test_lead):
        squares = ((values - values.mean(axis=1, keepdims=True)) ** 2).sum(axis=0) + TINY
        means = np.array([stretch.mean() for stretch in np.array_split(squares, dependence.STRETCHES)])
        variances.append(means.mean())
        relative_errors.append(means.std() / means.mean() / np.sqrt(len(means)))
    return float(variances[1] / variances[0] * np.exp(np.hypot(*relative_errors)))


def _trimmed_square(values: Array) -> float:
    squares = (values**2).mean(axis=0)
    return float(np.minimum(squares, np.quantile(squares, TRIMMED)).mean() + TINY)


def _stance_on_trend(problem: Problem, blocks: Blocks, lead: Array, test_lead: Array) -> int:
    """On test rows the stack leaves the average with a trend in the labels (1), against it (-1), or neither."""
    direction = test_lead.mean(axis=1) - lead.mean(axis=1)
    if direction @ direction <= LEAST_DEPARTURE * lead.var(axis=1).sum():
        return 0
    y = problem.y[:, dependence.in_sequence(problem, blocks)]
    if y.shape[1] < TREND_STRETCHES or dependence.is_sorted(y):
        return 0
    means = [stretch.mean() for stretch in np.array_split(direction @ problem.task.spread_out(y), TREND_STRETCHES)]
    trend = correlation(np.array(means), np.arange(TREND_STRETCHES))
    return int(np.sign(trend)) if abs(trend) > TREND_CORRELATION else 0
