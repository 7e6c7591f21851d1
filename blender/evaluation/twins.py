"""Do training rows come in groups of near-twins that the folds split, and that test rows do not belong to?

A flexible correction then learns a row's label from its twins in other folds: the held-out score rises, and the test
score falls. The sign needs no labels. Held-out rows lie much closer to their nearest training row than test rows do.
"""

from __future__ import annotations

import numpy as np

from blender.core.arrays import TINY, Array, subsample
from blender.methods import Problem, stacking_space
from blender.solvers import Batch, Source

# The distances are a product of these three sizes, which keep it to a fraction of a second.
REFERENCE_ROWS = 20_000
QUERY_ROWS = 300
MOST_COLUMNS = 32

FEWEST_ROWS = 50  # on either side, for quantiles of distances to mean anything
FEWEST_MEMBERS = 2  # along one member alone, every row has a close neighbour
QUANTILES = (0.25, 0.5)  # both must show it, so that a few repeated rows do not
CLOSER = 0.35  # in squared distance; rows drawn alike give about 1
EXACT_TWIN = 1e-9  # a squared distance that is only rounding


def has_split_twins(problem: Problem, test: Source) -> bool:
    if min(len(test), len(problem.source)) < FEWEST_ROWS:
        return False
    space, members = stacking_space(problem), range(problem.members)
    chosen = members[subsample(problem.members, max(MOST_COLUMNS // len(problem.task.outputs), FEWEST_MEMBERS))]

    def points(source: Source, index: Array, most: int) -> Array:
        batch = Batch(source, index[subsample(len(index), most)])
        return np.concatenate([batch.member(member, space) for member in chosen]).T

    split = problem.plan.splits[-1]
    reference = points(problem.source, problem.rows(split.train).index, REFERENCE_ROWS)
    mean, scale = reference.mean(axis=0), reference.std(axis=0) + TINY
    reference = (reference - mean) / scale

    def nearest(queries: Array) -> Array:
        queries = (queries - mean) / scale
        distances = ((reference**2).sum(axis=1) - 2 * queries @ reference.T).min(axis=1) + (queries**2).sum(axis=1)
        return np.quantile(distances, QUANTILES) + EXACT_TWIN

    held = nearest(points(problem.source, problem.rows(split.held).index, QUERY_ROWS))
    unseen = nearest(points(test, np.arange(len(test)), QUERY_ROWS))
    return bool((held < CLOSER * unseen).all())
