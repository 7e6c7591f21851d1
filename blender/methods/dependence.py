"""Rows that depend on their neighbours: visits of one patient, or hours of one day.

Where the folds part such rows, whatever is flexible enough learns a row's label from its neighbours' labels. That
lifts the held-out score, and is worth nothing on new patients or days. The sign is a prediction that explains its
neighbours' errors as well as its own row's. Neighbours are found by time or group if these are given, else in id order.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import TINIEST, Array, subsample
from blender.core.plan import Blocks
from blender.methods.objectives import averaging_space, stacking_loss
from blender.methods.problem import Problem
from blender.methods.shift import shift
from blender.metrics import noise
from blender.solvers import Batch, Rows

# Rows times columns that are paired with their neighbours: to see whether there is dependence, and to measure it.
SCREENED_CELLS, PAIRED_CELLS = 20_000, 200_000
FEWEST_PAIRS = 2_000  # however many columns there are
SCREENED_MEMBERS = 5
CLEAR_Z = 4.0  # chance gives this once in 30,000 fits
SORTED_RUNS = 20  # labels that rise in no more runs than this were sorted, perhaps fold by fold
STRETCHES = 20  # of time or of neighbouring rows: long enough to be about independent


@dataclass(frozen=True)
class Neighbours:
    """Pairs of training rows that stand side by side. Arrays that they index run over the whole source."""

    first: Array
    second: Array

    def parted_by(self, folds: Array | None) -> Neighbours:
        """The pairs in two different folds. Unknown folds are taken to be shuffled."""
        if folds is None:
            return self
        parted = folds[self.first] != folds[self.second]
        return Neighbours(self.first[parted], self.second[parted])

    def shared_gain(self, signal: Array, residual: Array) -> float:
        """What `signal` explains of a neighbour's residual, over what it explains of its own row's.

        A real feature gives less than 1. More than 1 is possible only for a signal made of the neighbours' labels.
        """
        first, second = self.first, self.second
        shared = _products(signal, first, residual, second) + _products(signal, second, residual, first)
        if _z(shared) < CLEAR_Z:
            return 0.0
        own = _products(signal, first, residual, first) + _products(signal, second, residual, second)
        return float(shared.sum() / own.sum()) if own.sum() > 0 else np.inf


def neighbours(problem: Problem, blocks: Blocks) -> Neighbours | None:
    """Of these rows; None unless their errors clearly go together, and the test rows may lack such neighbours."""
    found = problem.shared(("neighbours", blocks), lambda: _find_neighbours(problem, blocks))
    return None if found is None or shift(problem).interleaved else found


def in_sequence(problem: Problem, blocks: Blocks) -> Array:
    """The rows of these blocks, with neighbours side by side."""
    layout = problem.layout
    key = layout.groups if layout.time is None else layout.time
    is_used = np.isin(problem.plan.block, list(blocks), kind="table")
    if key is None:
        return np.flatnonzero(is_used)
    order = problem.shared("sequence", lambda: np.argsort(key, kind="stable"))
    return order[is_used[order]]


def residual_of(problem: Problem, rows: Rows, raw_prediction: Array) -> Array:
    """The stacking loss's negative gradient, over the whole source."""
    terms = stacking_loss(problem, rows).terms(raw_prediction, problem.task.spread_out(rows.y), rows.weight)
    return over_source(rows, -terms.gradient)


def over_source(rows: Rows, values: Array) -> Array:
    """Values of some rows less their mean, in those rows' places. The other rows get 0, and add to no product."""
    whole = np.zeros((len(values), len(rows.source)), np.float32)
    whole[:, rows.index] = values - values.mean(axis=1, keepdims=True)
    return whole


def clusters(problem: Problem, blocks: Blocks) -> Array | None:
    """A code for each row, shared by rows that are not independent evidence. None if all rows are."""
    time, rows = problem.layout.time, len(problem.source)
    if time is not None:
        return time * STRETCHES // (time.max() + 1)
    if problem.layout.groups is not None:
        return problem.layout.groups
    if neighbours(problem, blocks) is None:
        return None
    return np.arange(rows) * STRETCHES // rows


def subsets(problem: Problem, blocks: Blocks, index: Array) -> noise.Subsets:
    """Of the rows `index`, keeping whole the clusters that `blocks` show."""
    cluster = clusters(problem, blocks)
    cluster = None if cluster is None else cluster[index]
    weight = None if problem.weight is None else problem.weight[index]
    return noise.Subsets.draw(problem.scorer, problem.y.take(index, axis=1), weight, cluster, problem.options.seed)


def _find_neighbours(problem: Problem, blocks: Blocks) -> Neighbours | None:
    sequence, columns = in_sequence(problem, blocks), len(problem.task.outputs)
    if problem.task.lists or len(sequence) <= SORTED_RUNS:
        return None

    def pairs(most_cells: int) -> Neighbours:
        places = np.arange(len(sequence) - 1)[subsample(len(sequence), max(most_cells // columns, FEWEST_PAIRS))]
        return Neighbours(sequence[places], sequence[places + 1])

    if _dependence_z(problem, pairs(SCREENED_CELLS)) < CLEAR_Z or is_sorted(problem.y[:, sequence]):
        return None
    return pairs(PAIRED_CELLS)


def _dependence_z(problem: Problem, pairs: Neighbours) -> float:
    """Of how the errors of some members' mean go together within these pairs."""
    batch, space = Batch(problem.source, np.concatenate([pairs.first, pairs.second])), averaging_space(problem)
    members = range(problem.members)[subsample(problem.members, SCREENED_MEMBERS)]
    mean = np.mean([batch.member(member, space) for member in members], axis=0)
    errors = mean - space.to(problem.task.spread_out(batch.take(problem.y)))
    errors -= errors.mean(axis=1, keepdims=True)
    errors /= np.abs(errors).mean(axis=1, keepdims=True) + TINIEST
    first, second = np.split(errors, 2, axis=1)
    return _z((first * second).sum(axis=0))


def is_sorted(y: Array) -> bool:
    """In a file sorted by label, neighbours share their label without any model having been able to use that."""
    rises, falls = (y[:, 1:] > y[:, :-1]).sum(axis=1), (y[:, 1:] < y[:, :-1]).sum(axis=1)
    return bool((np.minimum(rises, falls) < SORTED_RUNS).all())


def _products(left: Array, left_rows: Array, right: Array, right_rows: Array) -> Array:
    return np.einsum("cr,cr->r", left[:, left_rows], right[:, right_rows], dtype=float)


def _z(terms: Array) -> float:
    """Of a sum whose terms have mean 0 by chance."""
    return float(terms.sum() / np.sqrt(terms @ terms + TINIEST))
