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

MOST_HEDGED = 0.85  # of the memorised share: some of what neighbours have in common is real
LEAST_SHARE = 0.05  # a smaller move is not worth a notice
USUAL_GROWTH = 2.0  # the stack's squared distance from an average grows up to this much on sound later periods
TRIMMED = 0.98  # the quantile at which squares are cut off, so that a few wild rows decide nothing
TREND_STRETCHES = 10
TREND_CORRELATION = 0.9  # of their mean labels with their place

CANNOT_MEASURE = "The held-out score cannot measure this."


def hedged(problem: Problem, blocks: Blocks, trial: Trial) -> tuple[Trial, list[Finding]]:
    findings = []
    for hedge in (_against_drift, _against_memorising):
        if found := hedge(problem, blocks, trial):
            trial, finding = found
            findings.append(finding)
    return trial, findings


def _against_memorising(problem: Problem, blocks: Blocks, trial: Trial) -> tuple[Trial, Finding] | None:
    """Under shuffled folds the weights favour the models that best learn a row's label from its neighbours'."""
    neighbours, folds = dependence.neighbours(problem, blocks), problem.layout.folds
    if neighbours is None:
        return None
    rows, linear = problem.rows(blocks), trial.stack.linear
    average = plain_average(problem, blocks)
    lead = _lead(linear, average, rows)
    residual = dependence.residual_of(problem, rows, rows.join(linear.raw_prediction) - lead)
    signal = dependence.over_source(rows, lead)
    share = MOST_HEDGED * neighbours.parted_by(folds).memorised_share(signal, residual)
    is_proved = folds is not None and neighbours.show_fold_effect(signal, residual, folds)
    if share < LEAST_SHARE or not (is_proved or shift(problem).farther):
        return None
    if problem.test and _continues_trend(problem, blocks, lead, _lead(linear, average, problem.test_rows)):
        return None
    message = (
        "The OOFs reward models for remembering neighbouring rows, which the test rows do not seem to have, "
        f"so the blend moved {share:.0%} of the way to a plain average. {CANNOT_MEASURE}"
    )
    remedy = "Train the models on folds of whole groups or periods."
    note = f"moved {share:.0%} of the way to a plain average, since neighbouring rows flatter the OOFs"
    return trial.toward(average, share, note), Finding("shift", None, message, remedy)


def _against_drift(problem: Problem, blocks: Blocks, trial: Trial) -> tuple[Trial, Finding] | None:
    """Negative weights multiply a disagreement that the OOFs never showed. A weighted average cannot."""
    if problem.test is None or len(problem.test) < FEWEST_ROWS or trial.stack.linear.weights.min() >= 0:
        return None
    linear, average = trial.stack.linear, weighted_average(problem, blocks)
    sides = problem.rows(blocks).subsample_of_source(), problem.test_rows
    on_oof, on_test = (_trimmed_square(_lead(linear, average, rows)) for rows in sides)
    spread_on_oof, spread_on_test = (rows.mean_prediction(linear.space).var(axis=1).mean() + TINY for rows in sides)
    growth = on_test / on_oof / max(spread_on_test / spread_on_oof, 1)
    share = 1 - USUAL_GROWTH / growth
    if share < LEAST_SHARE:
        return None
    message = (
        "The models disagree more on the test rows than on the OOF rows, and negative weights would multiply that, "
        f"so the blend moved {share:.0%} of the way to a weighted average. {CANNOT_MEASURE}"
    )
    note = f"moved {share:.0%} of the way to a weighted average, since the test rows differ"
    return trial.toward(average, share, note), Finding("shift", None, message)


def _lead(linear: Linear, average: Correction, rows: Rows) -> Array:
    """The linear stack's raw prediction less the average's."""
    return -rows.join(lambda batch: average.predict(batch, linear.raw_prediction(batch)))


def _trimmed_square(values: Array) -> float:
    squares = (values**2).mean(axis=0)
    return float(np.minimum(squares, np.quantile(squares, TRIMMED)).mean() + TINY)


def _continues_trend(problem: Problem, blocks: Blocks, lead: Array, test_lead: Array) -> bool:
    """On test rows the stack leaves the average in the direction in which the labels have been moving all along."""
    direction = test_lead.mean(axis=1) - lead.mean(axis=1)
    if direction @ direction <= lead.var(axis=1).sum():
        return False
    course = direction @ problem.task.spread_out(problem.y[:, dependence.in_sequence(problem, blocks)])
    means = np.array([stretch.mean() for stretch in np.array_split(course, TREND_STRETCHES)])
    return correlation(means, np.arange(TREND_STRETCHES)) > TREND_CORRELATION
