"""A leak too small to prove must not be amplified.

If a model's OOF holds a little of each row's label, a stack isolates that part by subtracting other models from it,
and multiplies it. On test rows only the model's noise is left to multiply. The sign is a weight well above the one that
the model would get alone, which honest models hardly ever earn.
"""

from __future__ import annotations

import numpy as np

from blender.core.arrays import TINY
from blender.core.plan import Blocks
from blender.methods.problem import Problem
from blender.methods.stack.blend import Stack
from blender.methods.stack.inner_folds import Trial, held_rows, inner_splits
from blender.methods.stack.linear import Linear, describe, fit_linear
from blender.methods.stack.pruning import Elimination
from blender.solvers import Rows

MOST_AMPLIFIED = 1.2  # times its weight alone; the leaders of honest libraries reach 1.1


def amplifies_leader(problem: Problem, blocks: Blocks) -> bool:
    largest = fit_linear(problem, blocks).weights.max()
    return bool(largest > MOST_AMPLIFIED and largest > MOST_AMPLIFIED * _weight_alone(problem, blocks))


def with_leader_capped(problem: Problem, blocks: Blocks) -> Trial:
    """The linear stack, refitted with its leader held at the weight that it would get alone."""
    linear, splits = _capped(problem, blocks), inner_splits(problem, blocks)
    held = [held_rows(problem, split) for split in splits]
    raw_predictions = []
    for rows, split in zip(held, splits, strict=True):
        raw_predictions += rows.map(_capped(problem, split.train).raw_prediction)
    notes = [describe(problem, linear), "the largest coefficient is capped, since a small leak would inflate it"]
    return Trial(Stack(linear, [], np.empty(0)), notes, Rows.union(held), raw_predictions)


def _capped(problem: Problem, blocks: Blocks) -> Linear:
    weights = fit_linear(problem, blocks).weights
    cap = min(weights.max(), _weight_alone(problem, blocks))
    return Elimination.of(problem, blocks).with_weight(int(weights.argmax()), cap).linear


def _weight_alone(problem: Problem, blocks: Blocks) -> float:
    """The slope of the stack on its leader, and at least 1. It is more for a model that is too timid."""
    linear, rows = fit_linear(problem, blocks), problem.rows(blocks).subsample_of_source()
    leader = rows.join(lambda batch: batch.member(int(linear.weights.argmax()), linear.space))
    leader -= leader.mean(axis=1, keepdims=True)
    return max(float(np.vdot(leader, rows.join(linear.raw_prediction)) / (np.vdot(leader, leader) + TINY)), 1.0)
