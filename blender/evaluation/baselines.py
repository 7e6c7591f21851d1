"""What a blend is held against: the best single model and the plain mean, each with a decision learned as its is."""

from __future__ import annotations

import numpy as np

from blender.core.arrays import TINY, Array
from blender.core.plan import Blocks
from blender.core.spaces import ranks
from blender.methods import Problem, plain_mean
from blender.solvers import Batch, Rows

BEST_SINGLE, MEAN = "best single", "mean"


def answers(problem: Problem, train: Blocks, rows: Rows) -> dict[str, Array]:
    """For `rows`, with the model picked and the decisions learned on `train`."""
    member, decision = problem.best_member(train), problem.scorer.plain
    if problem.metric.tuned:
        training_rows = problem.rows(train)
        decision = problem.decision(training_rows, _mean(problem, training_rows))
    single = rows.join(lambda batch: batch.take(batch.source.members[member]))
    return {
        BEST_SINGLE: problem.member_decision(member, train).apply(single),
        MEAN: decision.apply(_mean(problem, rows)),
    }


def on_one_scale(problem: Problem, members: set[int]) -> dict[int, Array] | None:
    """These members' answers for all rows, so that folds which picked different ones can be scored together.

    That is needed where the metric ignores a model's scale, and None is returned where it does not.
    """
    answers = {member: problem.scorer.plain.apply(problem.source.members[member]) for member in members}
    if answers[min(members)].dtype.kind != "f":
        return None

    def score(values: Array) -> float:
        return problem.scorer.score(problem.y, values, problem.weight)

    for rescale in (_ranked, _standardised) if problem.metric.scale_free or problem.metric.custom else ():
        rescaled = {member: rescale(values) for member, values in answers.items()}
        if all(np.isclose(score(rescaled[member]), score(answers[member]), rtol=1e-9, atol=0) for member in members):
            return rescaled
    return None


def _mean(problem: Problem, rows: Rows) -> Array:
    def of_batch(batch: Batch) -> Array:
        return batch.cached(MEAN, lambda: plain_mean(problem).predict(batch))

    return rows.join(of_batch)


def _ranked(values: Array) -> Array:
    return np.stack([ranks(column) for column in values])


def _standardised(values: Array) -> Array:
    return (values - values.mean(axis=1, keepdims=True)) / (values.std(axis=1, keepdims=True) + TINY)
