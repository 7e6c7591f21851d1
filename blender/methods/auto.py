"""The default: the best blend we know how to make. docs/methods.md has the evidence for each part."""

from __future__ import annotations

import numpy as np

from blender.core.arrays import Array
from blender.core.plan import Blocks
from blender.methods import pruning, weights
from blender.methods.base import Fit
from blender.methods.problem import Problem
from blender.methods.stack import TREES, Candidate, staged
from blender.methods.stages import Lesson, Stage, View, fit_average, fit_kernel, fit_matrix

MATRIX_COLUMNS = 600


def _matrix(lesson: Lesson) -> Stage:
    members = lesson.strongest(lesson.problem.members, MATRIX_COLUMNS)
    return fit_matrix(lesson, View(lesson.linear.space, members, features=True))


KERNEL = Candidate("kernel", fit_kernel, 0.45)
AVERAGE = Candidate("weighted average", fit_average, 0.15)
MATRIX = Candidate("matrix", _matrix, 0.2)


def select(problem: Problem, blocks: Blocks, most: int) -> Array:
    return (weights.select if problem.task.kind == "lists" else pruning.select)(problem, blocks, most)


def auto(problem: Problem, blocks: Blocks) -> Fit:
    if problem.task.kind == "lists":
        return weights.weights(problem, blocks)
    wide = len(problem.task.outputs) > 1 or problem.source.features is not None
    stacked = staged(problem, blocks, [TREES, KERNEL] * (not problem.split_twins) + [AVERAGE] + [MATRIX] * wide)
    metric = problem.scorer.metric
    if not metric.custom or stacked.cross_fitted is None:
        return stacked

    # The stack minimises a likelihood, which a user's own metric may not follow; weights searched on it are the rival.
    def searched(train: Blocks) -> Fit:
        return problem.shared(("searched", train), lambda: weights.weights(problem, train))

    held, scores = stacked.cross_fitted()
    splits = problem.plan.inner(blocks)
    rival = np.concatenate([problem.rows(s.held).join(searched(s.train).blend.predict) for s in splits], axis=1)
    if problem.error(held, problem.scorer.plain.apply(scores)) <= problem.error(
        held, problem.scorer.plain.apply(rival)
    ):
        return stacked
    return Fit(searched(blocks).blend, [f"weights searched on {metric.name}, which beat the stack on the inner folds"])
