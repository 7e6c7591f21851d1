"""How the test rows stand to the training rows, from the models' predictions alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import TINY, Array, subsample
from blender.core.spaces import ranks
from blender.methods.objectives import stacking_space
from blender.methods.problem import Problem
from blender.solvers import Batch, Source

# The distances are a product of these three sizes, which keep it to a fraction of a second.
REFERENCE_ROWS = 12_000
QUERY_ROWS = 1_000
MOST_COLUMNS = 32
QUERIES_AT_ONCE = 100

FEWEST_ROWS = 50  # on either side, for a comparison to mean anything
FEWEST_MEMBERS = 2  # along one member alone, every row has a close neighbour
LEAST_VARIANCE = 1e-6  # of the largest: a direction with less is rounding
DISTANCE_DIGITS = 6  # squared distances that agree this far are tied, as those of exact twins must be
CLEAR_Z = 4.0
NEARBY = 0.02  # of the rows: as far as chance moves a row's place when a table is split at random
SPARSER = 1.2  # whole groups give about 1, and a third of each group's rows from 1.25 to 2.5
SHUFFLED = 0.9  # of what shuffled rows give: from here the order says nothing
SHARE_OF_HELD = 0.5  # test rows count as interleaved if they show this much of what held-out rows show


@dataclass(frozen=True)
class Shift:
    farther: bool = False  # test rows lie farther from the training rows than held-out rows do: they are new cases
    interleaved: bool = False  # they were drawn from between the training rows, and share their groups or periods


def shift(problem: Problem) -> Shift:
    """Without enough test rows to tell, neither holds."""
    return problem.shared("shift", lambda: _compare(problem))


def _compare(problem: Problem) -> Shift:
    """Finds the nearest training row of some held-out rows and of some test rows, among the models' predictions."""
    test, split = problem.test, problem.plan.splits[-1]
    train, held = (np.sort(problem.rows(blocks).index) for blocks in split)
    if test is None or min(len(test), len(train), len(held)) < FEWEST_ROWS:
        return Shift()
    train = train[subsample(len(train), REFERENCE_ROWS)]
    reference = _points(problem, problem.source, train)
    mean = reference.mean(axis=0)
    whitening = _whitening(reference - mean)
    reference = (reference - mean) @ whitening

    def nearest(source: Source, index: Array) -> tuple[Array, Array]:
        """The distance to it, and whether it has about the same place in its table as the row has in its own."""
        index = index[subsample(len(index), QUERY_ROWS)]
        distance, found = _nearest(reference, (_points(problem, source, index) - mean) @ whitening)
        return distance, np.abs(train[found] / len(problem.source) - index / len(source)) < NEARBY

    held_distance, held_nearby = nearest(problem.source, held)
    test_distance, test_nearby = nearest(test, np.arange(len(test)))
    farther = _is_larger(test_distance, held_distance)
    if farther or problem.layout.groups is not None or problem.layout.time is not None:
        return Shift(farther)
    return Shift(interleaved=_keeps_place(test_nearby, held_nearby) or _is_sparser(problem, test))


def _points(problem: Problem, source: Source, index: Array) -> Array:
    """(rows, columns of some members)."""
    most = max(MOST_COLUMNS // len(problem.task.outputs), FEWEST_MEMBERS)
    batch, members = Batch(source, index), range(problem.members)[subsample(problem.members, most)]
    points = np.concatenate([batch.member(member, stacking_space(problem)) for member in members])
    return points[subsample(len(points), 2 * MOST_COLUMNS)].T


def _whitening(points: Array) -> Array:
    """Makes the models' disagreements count as much as their common level."""
    variances, vectors = np.linalg.eigh(points.T @ points / len(points))
    return vectors / np.sqrt(np.maximum(variances, LEAST_VARIANCE * variances.max()) + TINY)


def _nearest(reference: Array, queries: Array) -> tuple[Array, Array]:
    """For each query, the squared distance to the nearest reference, and which that is."""
    half_norms = (reference**2).sum(axis=1) / 2
    chunks = np.array_split(queries, range(QUERIES_AT_ONCE, len(queries), QUERIES_AT_ONCE))
    found = np.concatenate([(half_norms - chunk @ reference.T).argmin(axis=1) for chunk in chunks])
    return ((queries - reference[found]) ** 2).sum(axis=1).round(DISTANCE_DIGITS), found


def _is_larger(first: Array, second: Array) -> bool:
    """Mann and Whitney's test."""
    mean_rank = ranks(np.concatenate([first, second]))[: len(first)].mean()
    variance = len(second) / (12 * len(first) * (len(first) + len(second)))
    return bool(mean_rank - 0.5 > CLEAR_Z * np.sqrt(variance))


def _keeps_place(test_nearby: Array, held_nearby: Array) -> bool:
    """The test rows run through the same periods or groups as the training rows, in the same order."""
    chance = 2 * NEARBY
    excess = test_nearby.mean() - chance
    is_clear = excess > CLEAR_Z * np.sqrt(chance / len(test_nearby))
    return bool(is_clear and excess > SHARE_OF_HELD * (held_nearby.mean() - chance))


def _is_sparser(problem: Problem, test: Source) -> bool:
    """Consecutive test rows are alike, but less so than consecutive training rows: they are a part of each group."""
    space = stacking_space(problem)

    def steps(source: Source) -> Array:
        """The mean square of the step from one row to the next: as it is, and over what shuffled rows would give."""
        rows = np.arange(len(source) - 1)[subsample(len(source), REFERENCE_ROWS)]
        members = range(problem.members)[subsample(problem.members, MOST_COLUMNS)]
        here, following = (
            sum(Batch(source, rows + offset).member(member, space) for member in members) for offset in (0, 1)
        )
        square = np.mean((following - here) ** 2) + TINY
        return np.array([square, square / (2 * np.var(here, axis=1).mean() + TINY)])

    on_test = steps(test)
    return bool(on_test[1] < SHUFFLED and (on_test > SPARSER * steps(problem.source)).all())
