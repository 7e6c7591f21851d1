"""Weights that sum to 1: `weights` finds the best, `hill-climb` a few good ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.plan import Blocks
from blender.core.spaces import Space
from blender.methods.averages import Average
from blender.methods.base import Blend, Fit
from blender.methods.fusion import RULES, Fusion, fuse
from blender.methods.objectives import averaging_objective
from blender.methods.problem import Problem
from blender.solvers import greedy, newton
from blender.solvers.batches import Rows

SEARCH_CELLS = 1_000_000  # a search by trial scores at most this many predictions a trial
FEWEST_SEARCH_ROWS = 10_000
ENTRY_GAIN = 0.5  # in units of one row's loss: what a useless model gains by chance


def weights(problem: Problem, blocks: Blocks) -> Fit:
    if _by_trial(problem):
        return Fit(_searched(problem, blocks, solved(problem, blocks), problem.members))
    return Fit(solved(problem, blocks))


def hill_climb(problem: Problem, blocks: Blocks) -> Fit:
    return Fit(climbed(problem, blocks, problem.options.max_models or problem.members))


def solved(problem: Problem, blocks: Blocks) -> Blend:
    """The optimum of the metric's smooth loss. Lists have none, and get equal weights."""
    equal = np.full(problem.members, 1 / problem.members)
    if problem.task.kind == "lists" or problem.members == 1:
        return weighted(problem, equal)
    objective = averaging_objective(problem, problem.rows(blocks))
    if not problem.options.negative:
        return weighted(problem, newton.minimise(objective, equal, newton.simplex))
    # The gaps sum to 0, so adding a constant to all weights changes nothing, and that makes them sum to 1.
    found = newton.minimise(objective, equal, newton.free)
    return weighted(problem, found - found.mean() + equal)


def climbed(problem: Problem, blocks: Blocks, most_models: int) -> Blend:
    start = np.eye(problem.members)[problem.best_member(blocks)]
    if _by_trial(problem):
        return _searched(problem, blocks, weighted(problem, start), most_models)
    objective = averaging_objective(problem, problem.rows(blocks))
    unit = abs(objective.evaluate(start)[0]) / len(objective.rows)
    step = greedy.on_quadratic(most_models, ENTRY_GAIN * unit, problem.options.negative)
    return weighted(problem, newton.minimise(objective, start, step))


def select(problem: Problem, blocks: Blocks, most_models: int) -> Array:
    return climbed(problem, blocks, most_models).needs()


def weighted(problem: Problem, shares: Array) -> Blend:
    """The plain way to average this problem's members."""
    if problem.task.kind == "lists":
        return fuse(RULES[0], problem.source, shares, problem.scorer.metric.k)
    return Average(shares, Space(problem.scorer.metric.space))


def quick_scores(blend: Blend, rows: Rows) -> Array:
    """An average's scores from the cached designs: one matrix product a trial, in single precision."""
    if not isinstance(blend, Average) or len(blend.needs()) <= 2:
        return rows.join(blend.predict)
    designs = rows.map(lambda batch: batch.design(blend.space))
    return rows.join(lambda _, design: blend.space.back(design.centre + design.shift(blend.weights)), designs)


def _by_trial(problem: Problem) -> bool:
    return problem.scorer.metric.loss is None or problem.task.kind == "lists"


def _searched(problem: Problem, blocks: Blocks, start: Blend, most_models: int) -> Blend:
    """Greedy search on the metric itself, for lists and for metrics with no smooth loss."""
    cells = sum(len(member) for member in problem.source.members)
    rows = problem.rows(blocks).thin(
        subsample(len(problem.source), max(SEARCH_CELLS // cells, FEWEST_SEARCH_ROWS)).step
    )

    def error(blend: Blend) -> float:
        return problem.error(rows, problem.scorer.plain.apply(quick_scores(blend, rows)))

    def error_of(blend: Blend) -> Callable[[Array], float]:
        return lambda shares: error(blend.with_weights(shares))

    if isinstance(start, Fusion):
        equal = np.full(problem.members, 1 / problem.members)
        start = min((replace(start, rule=rule) for rule in RULES), key=lambda blend: error_of(blend)(equal))
    near = isinstance(start, Average) and not problem.scorer.metric.custom and len(start.needs()) > 1
    found = greedy.on_score(error_of(start), start.weights, most_models, problem.options.negative, near)
    return start.with_weights(found)
