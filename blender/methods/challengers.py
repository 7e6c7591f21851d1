"""The simple blends, which take the stack's place where they beat it on the metric itself, on the inner folds.

The stack minimises a smooth loss, and some metrics part ways with theirs: SMAPE at zeros, or a median of errors.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.plan import Blocks, blocks_in
from blender.core.spaces import ranks
from blender.methods import dependence, stack, weights
from blender.methods.averages import Average, Median
from blender.methods.base import Blend, Fit
from blender.methods.problem import Problem
from blender.metrics import noise
from blender.postprocess import learn_decision

CLEAR_LEAD = 3.0  # standard errors: there are four of them, and the stack loses most by being fitted on fewer rows
DECISION_CELLS = 30_000  # rows times columns that a decision is learned on here, since five are learned in every fold
FEWEST_DECISION_ROWS = 3_000

Challenger = Callable[[Problem, Blocks], Blend]


def _best_single(problem: Problem, blocks: Blocks) -> Blend:
    return Average(np.eye(problem.members)[problem.best_member(blocks)])


def _mean(problem: Problem, blocks: Blocks) -> Blend:
    return weights.plain_mean(problem)


def _median(problem: Problem, blocks: Blocks) -> Blend:
    return Median(problem.equal_weights)


def _weights(problem: Problem, blocks: Blocks) -> Blend:
    if problem.metric.custom:
        return problem.shared(("searched", blocks), lambda: weights.weights(problem, blocks).blend)
    return stack.weighted_average(problem, blocks).average


CHALLENGERS: dict[str, Challenger] = {
    "the best single model": _best_single,
    "the mean": _mean,
    "the median": _median,
    "a weighted average": _weights,
}


def winner(problem: Problem, blocks: Blocks, trial: stack.Trial) -> Fit | None:
    """The challenger that does best, of those that clearly beat the stack."""
    held, splits = trial.held, stack.inner_splits(problem, blocks)
    to_beat = _answers(problem, trial, trial.scores())
    lowest, best = problem.error(held, to_beat), None
    bar = lowest
    for name, challenger in CHALLENGERS.items():
        blend = challenger(problem, blocks)
        # Most lose even on rows that they were fitted on, which spares their inner fits.
        if problem.error(held, _answers(problem, trial, held.join(blend.predict))) >= bar:
            continue
        by_split = [stack.held_rows(problem, split).join(challenger(problem, split.train).predict) for split in splits]
        answers = _answers(problem, trial, np.concatenate(by_split, axis=1))
        error = problem.error(held, answers)
        if error < lowest and bar - error > _needed_lead(problem, blocks, trial, answers, to_beat):
            lowest, best = error, Fit(blend, [f"{name}, which beat the stack on the inner folds"])
    return best


def _answers(problem: Problem, trial: stack.Trial, scores: Array) -> Array:
    held = trial.held
    if problem.metric.order_only:  # each fold's stack has a level of its own, which the final one will not have
        block, ranked = problem.plan.block[held.index], np.empty(scores.shape)
        for rows in (block == number for number in blocks_in(block)):
            ranked[:, rows] = [ranks(column) for column in scores[:, rows]]
        return ranked
    if not problem.metric.tuned:
        return problem.scorer.plain.apply(scores)
    sample = subsample(len(held), max(DECISION_CELLS // len(scores), FEWEST_DECISION_ROWS))
    weight = None if held.weight is None else held.weight[sample]
    return learn_decision(problem.scorer, scores[:, sample], held.y[:, sample], weight).apply(scores)


def _needed_lead(problem: Problem, blocks: Blocks, trial: stack.Trial, answers: Array, to_beat: Array) -> float:
    """Any lead will do under a user's function, which the stack's loss may have nothing to do with."""
    if problem.metric.custom:
        return 0.0
    subsets = dependence.subsets(problem, blocks, trial.held.index)
    return CLEAR_LEAD * noise.variance(subsets.departures(answers) - subsets.departures(to_beat)) ** 0.5
