"""Weights that sum to 1: `weights` finds the best, `hill-climb` a few good ones."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from blender.core.arrays import Array
from blender.core.plan import Blocks
from blender.methods.averages import Average
from blender.methods.base import Blend, Fit
from blender.methods.fusion import RULES, Fusion, fuse
from blender.methods.objectives import averaging_objective, averaging_space
from blender.methods.problem import Problem
from blender.solvers import Rows, greedy, newton

SEARCH_CELLS = 1_000_000  # a search by trial scores at most this many predictions a trial,
FEWEST_SEARCH_ROWS = 10_000  # unless that leaves so few rows that it would fit their noise
ENTRY_GAIN = 0.5  # in units of one row's loss: what a useless model gains by chance
FEW_MEMBERS = 2  # so few are quicker to add up than a product with all members


def weights(problem: Problem, blocks: Blocks) -> Fit:
    blend = solve(problem, blocks)
    if _needs_search(problem):
        blend = _search(problem, blocks, blend, problem.members)
    return Fit(blend)


def hill_climb(problem: Problem, blocks: Blocks) -> Fit:
    return Fit(_climb(problem, blocks, problem.options.max_models or problem.members))


def select(problem: Problem, blocks: Blocks, most_models: int) -> Array:
    return _climb(problem, blocks, most_models).needs()


def solve(problem: Problem, blocks: Blocks) -> Blend:
    """The optimum of the metric's smooth loss. Lists have none, and get equal weights."""
    equal = problem.equal_weights
    if problem.task.lists or problem.members == 1:
        return weighted(problem, equal)
    objective = averaging_objective(problem, problem.rows(blocks))
    if not problem.options.negative:
        return weighted(problem, newton.minimise(objective, equal, newton.simplex))
    # The gaps sum to 0, so adding a constant to all weights changes nothing, and that makes them sum to 1.
    found = newton.minimise(objective, equal, newton.unconstrained)
    return weighted(problem, found - found.mean() + equal)


def weighted(problem: Problem, shares: Array) -> Blend:
    """The plain way to average this problem's members."""
    if problem.task.lists:
        return fuse(RULES[0], problem.source, shares, problem.metric.k)
    return Average(shares, averaging_space(problem))


def plain_mean(problem: Problem) -> Blend:
    """The baseline: equal weights on the predictions as they are."""
    if problem.task.lists:
        return weighted(problem, problem.equal_weights)
    return Average(problem.equal_weights)


def quick_scores(blend: Blend, rows: Rows) -> Array:
    """An average's scores from the cached designs: one matrix product a trial, in single precision."""
    if not isinstance(blend, Average) or len(blend.needs()) <= FEW_MEMBERS:
        return rows.join(blend.predict)
    designs = rows.map(lambda batch: batch.design(blend.space))
    return rows.join(lambda _, design: blend.space.back(design.mean + design.weighted_gaps(blend.weights)), designs)


def _needs_search(problem: Problem) -> bool:
    return problem.metric.searched or problem.task.lists


def _climb(problem: Problem, blocks: Blocks, most_models: int) -> Blend:
    start = np.eye(problem.members)[problem.best_member(blocks)]
    if _needs_search(problem):
        return _search(problem, blocks, weighted(problem, start), most_models)
    objective = averaging_objective(problem, problem.rows(blocks))
    row_loss = abs(objective.evaluate(start)[0]) / len(objective.rows)
    step = greedy.on_quadratic(most_models, ENTRY_GAIN * row_loss, problem.options.negative)
    return weighted(problem, newton.minimise(objective, start, step))


def _search(problem: Problem, blocks: Blocks, start: Blend, most_models: int) -> Blend:
    """Greedy search on the metric itself."""
    most_rows = max(SEARCH_CELLS // problem.source.cells_per_row, FEWEST_SEARCH_ROWS)
    rows = problem.rows(blocks).subsample_of_source(most_rows)

    def error(blend: Blend, shares: Array) -> float:
        return problem.plain_error(rows, quick_scores(blend.with_weights(shares), rows))

    if isinstance(start, Fusion):
        by_rule = [replace(start, rule=rule) for rule in RULES]
        start = min(by_rule, key=lambda blend: error(blend, problem.equal_weights))
    # The optimum of a stand-in that was chosen for the metric lies near the metric's own.
    near = isinstance(start, Average) and len(start.needs()) > 1 and not problem.metric.custom
    negative = problem.options.negative
    found = greedy.on_score(lambda shares: error(start, shares), start.weights, most_models, negative, near)
    return start.with_weights(found)
