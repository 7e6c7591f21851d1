"""A leak too small to prove must not be amplified.

If a model's OOF holds a little of each row's label, a stack isolates that part by subtracting other models from it,
and multiplies it. On test rows only the model's noise is left to multiply. The signs are a weight well above the one
that the model would get alone, and that what sets it apart from the others shrinks on test rows.
"""

from __future__ import annotations

import numpy as np

from blender.core.arrays import TINY, Array
from blender.core.plan import Blocks
from blender.methods.problem import Problem
from blender.methods.stack.blend import Stack
from blender.methods.stack.inner_folds import Trial, held_rows, inner_splits
from blender.methods.stack.linear import Linear, describe, fit_linear
from blender.methods.stack.pruning import Elimination
from blender.solvers import Rows, newton

MOST_AMPLIFIED = 1.2  # times its weight alone; the leaders of honest libraries reach 1.1
FEWEST_TEST_ROWS = 500  # to tell variances apart that differ by a tenth
SMALL_LEAK = 0.25  # of the noise: a larger share is likelier to be real, or for the audit to prove


def amplifies_leader(problem: Problem, blocks: Blocks) -> bool:
    largest = fit_linear(problem, blocks).weights.max()
    if largest <= MOST_AMPLIFIED or largest <= MOST_AMPLIFIED * _weight_alone(problem, blocks):
        return False
    # If it leaks, the share of the noise that its own part explains is the share of that part which test rows lack.
    leader = fit_linear(problem, blocks).weights.argmax()
    cost = float(Elimination.of(problem, blocks).costs(np.array([leader]))[0])
    explained = 2 * cost / (2 * cost + problem.rows(blocks).y.size)
    if problem.test is None or len(problem.test) < FEWEST_TEST_ROWS:
        return explained < SMALL_LEAK
    kept = _own_variance_kept(problem, blocks)
    usual = np.median(np.delete(kept, leader)) if problem.members > 2 else 1.0  # averaging folds takes some from all
    return bool(kept[leader] < usual * (1 - explained / 2))


def with_leader_capped(problem: Problem, blocks: Blocks) -> Trial:
    """The linear stack, refitted with its leader held at the weight that it would get alone."""
    linear, splits = _capped(problem, blocks), inner_splits(problem, blocks)
    held = [held_rows(problem, split) for split in splits]
    raw_predictions = []
    for rows, split in zip(held, splits, strict=True):
        raw_predictions += rows.map(_capped(problem, split.train).raw_prediction)
    notes = [describe(problem, linear), "the largest coefficient is capped, since a small leak would inflate it"]
    return Trial(Stack(linear, [], np.empty(0)), notes, Rows.union(held), raw_predictions)


def _own_variance_kept(problem: Problem, blocks: Blocks) -> Array:
    """Of the part of each member that the others cannot explain: its variance on test rows over that on OOF rows."""
    space = fit_linear(problem, blocks).space

    def covariance(rows: Rows) -> Array:
        values = rows.join(lambda batch: batch.design(space).gaps + batch.design(space).mean)
        values = (values - values.mean(axis=2, keepdims=True)).reshape(problem.members, -1)
        return values @ values.T / values.shape[1]

    on_oof = covariance(problem.rows(blocks).subsample_of_source())
    own_parts = np.linalg.inv(newton.jittered(on_oof))
    before, after = ((own_parts @ side * own_parts).sum(axis=1) for side in (on_oof, covariance(problem.test_rows)))
    return after / (before + TINY)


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
