"""How the test rows stand to the training rows, from the models' predictions alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import TINY, Array, subsample
from blender.core.spaces import PLAIN, Space, ranks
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
UNEXPLAINED = 0.1  # of the move that the class shares explain
SHARE_OF_HELD = 0.5  # test rows count as interleaved if they show this much of what held-out rows show


@dataclass(frozen=True)
class Shift:
    farther: bool = False  # test rows lie farther from the training rows than held-out rows do: they are new cases
    interleaved: bool = False  # they were drawn from between the training rows, and share their groups or periods
    shuffled: bool = False  # consecutive test rows are unrelated, so that their order shows nothing


def shift(problem: Problem) -> Shift:
    """Without enough test rows to tell, nothing holds."""
    return problem.shared("shift", lambda: _compare(problem))


def _compare(problem: Problem) -> Shift:
    """Finds the nearest training row of some held-out rows and of some test rows, among the models' predictions."""
    test, split, space = problem.test, problem.plan.splits[-1], stacking_space(problem)
    if test is None or min(len(test), *(len(problem.rows(blocks)) for blocks in split)) < FEWEST_ROWS:
        return Shift()
    train, held = (np.sort(problem.rows(blocks).index) for blocks in split)
    train = train[subsample(len(train), REFERENCE_ROWS)]
    reference = _points(problem, problem.source, train, space)
    mean = reference.mean(axis=0)
    whitening = _whitening(reference - mean)
    reference = (reference - mean) @ whitening

    def nearest(source: Source, index: Array) -> tuple[Array, Array]:
        """The distance to it, and whether it has about the same place in its table as the row has in its own."""
        index = index[subsample(len(index), QUERY_ROWS)]
        distance, found = _nearest(reference, (_points(problem, source, index, space) - mean) @ whitening)
        return distance, np.abs(train[found] / len(problem.source) - index / len(source)) < NEARBY

    held_distance, held_nearby = nearest(problem.source, held)
    test_distance, test_nearby = nearest(test, np.arange(len(test)))
    if _is_larger(test_distance, held_distance):
        return Shift(farther=True)
    if problem.layout.groups is not None or problem.layout.time is not None:
        return Shift()
    step, relative_step = _steps(problem, test)
    if relative_step > SHUFFLED:
        return Shift(interleaved=_keeps_place(test_nearby, held_nearby), shuffled=True)
    # Test rows that are a part of each group follow each other less closely than the training rows do.
    is_sparser = bool((np.array([step, relative_step]) > SPARSER * np.array(_steps(problem, problem.source))).all())
    return Shift(interleaved=is_sparser or _keeps_place(test_nearby, held_nearby))


def only_class_shares_differ(problem: Problem) -> bool:
    """The test predictions have clearly moved, and just as they would with other shares of the same classes."""
    assert problem.test is not None

    def described(source: Source, index: Array) -> Array:
        """Both scales, since on one alone any move toward a class looks the same."""
        return np.hstack([_points(problem, source, index, space) for space in (stacking_space(problem), PLAIN)])

    train, test = (
        np.arange(len(side))[subsample(len(side), REFERENCE_ROWS)] for side in (problem.source, problem.test)
    )
    points = described(problem.source, train)
    mean = points.mean(axis=0)
    whitening = _whitening(points - mean)
    move = (described(problem.test, test).mean(axis=0) - mean) @ whitening
    labels = problem.task.spread_out(problem.y[:, train])
    by_class = ((labels - labels.mean(axis=1, keepdims=True)) @ (points - mean) @ whitening).T
    rest = move - by_class @ np.linalg.lstsq(by_class, move, rcond=LEAST_VARIANCE)[0]
    chance = 1 / len(train) + 1 / len(test)  # the variance of the move along any one direction
    explained = move @ move - rest @ rest
    is_clear = explained > chance * (len(labels) + CLEAR_Z**2)
    return bool(is_clear and rest @ rest - chance * len(move) < UNEXPLAINED * explained)


def _points(problem: Problem, source: Source, index: Array, space: Space) -> Array:
    """(rows, columns of some members)."""
    most = max(MOST_COLUMNS // len(problem.task.outputs), FEWEST_MEMBERS)
    batch, members = Batch(source, index), range(problem.members)[subsample(problem.members, most)]
    points = np.concatenate([batch.member(member, space) for member in members])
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


def _steps(problem: Problem, source: Source) -> tuple[float, float]:
    """The mean square of the step from one row to the next: as it is, and over what shuffled rows would give."""
    rows, space = np.arange(len(source) - 1)[subsample(len(source), REFERENCE_ROWS)], stacking_space(problem)
    members = range(problem.members)[subsample(problem.members, MOST_COLUMNS)]
    here, following = (sum(Batch(source, rows + step).member(member, space) for member in members) for step in (0, 1))
    square = float(np.mean((following - here) ** 2))
    return square, square / (2 * float(np.var(here, axis=1).mean()) + TINY)
