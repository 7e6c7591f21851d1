"""What a blend is held against: the best single model and the plain mean, each with a decision learned as its is."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array, take_rows
from blender.core.decisions import Clip, Decision
from blender.core.errors import BlendError
from blender.core.plan import Blocks
from blender.core.spaces import ranks
from blender.core.statistics import standardised
from blender.methods import Problem, plain_mean

BEST_SINGLE, MEAN = "best single", "mean"


@dataclass(frozen=True, eq=False)
class Baseline:
    scores: Array  # of all rows
    decision: Decision

    def answers(self, index: Array) -> Array:
        return self.decision.apply(take_rows(self.scores, index))

    def is_same(self, other: Baseline) -> bool:
        return self.scores is other.scores and self.decision is other.decision


def fit_baselines(problem: Problem, blocks: Blocks) -> dict[str, Baseline]:
    """With the model picked, and the decisions learned, on these rows."""
    member = problem.best_member(blocks)
    mean = problem.shared(MEAN, lambda: problem.source.rows().join(plain_mean(problem).predict))
    return {
        BEST_SINGLE: Baseline(problem.source.members[member], problem.member_decision(member, blocks)),
        MEAN: Baseline(mean, problem.decision(mean, blocks)),
    }


def on_one_scale(problem: Problem, picks: list[Baseline]) -> list[Baseline]:
    """Where a metric ignores scale, folds that picked different models can only be scored together on a common one."""
    if not (problem.metric.scale_free or problem.metric.custom):
        return picks
    answers = {id(pick.scores): pick.decision.apply(pick.scores) for pick in picks}
    example = answers[id(picks[0].scores)]
    if example.dtype.kind != "f":
        return picks
    for rescale in (_ranked, standardised):
        if _scores_alike(problem, example, rescale(example)):
            rescaled = {key: Baseline(rescale(values), Clip()) for key, values in answers.items()}
            return [rescaled[id(pick.scores)] for pick in picks]
    return picks


def _scores_alike(problem: Problem, answers: Array, rescaled: Array) -> bool:
    try:
        with np.errstate(all="ignore"):
            scores = [problem.scorer.score(problem.y, values, problem.weight) for values in (answers, rescaled)]
    except BlendError:  # a user's function that refuses other values does not ignore their scale
        return False
    return math.isclose(*scores)


def _ranked(values: Array) -> Array:
    return np.stack([ranks(column) for column in values])
