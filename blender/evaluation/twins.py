"""Do training rows come in groups of near-twins that the folds split, and that test rows do not belong to?

A flexible stage then learns a row's label from its twins in other folds: the held-out score rises, and the test score
falls. The sign needs no labels. Held-out rows lie much closer to their nearest training row than test rows do.
"""

from __future__ import annotations

import numpy as np

from blender.core.arrays import Array, subsample
from blender.methods.objectives import stacking_space
from blender.methods.problem import Problem
from blender.solvers.batches import Batch, Source

REFERENCE_ROWS = 20_000
QUERY_ROWS = 300
MOST_COLUMNS = 32
CLOSER = 0.35  # in squared distance


def has_split_twins(problem: Problem, test: Source) -> bool:
    if min(len(test), len(problem.source)) < 50:
        return False
    space, members = stacking_space(problem), range(problem.members)
    chosen = members[subsample(problem.members, max(MOST_COLUMNS // len(problem.task.outputs), 2))]

    def points(source: Source, index: Array, most: int) -> Array:
        batch = Batch(source, index[subsample(len(index), most)])
        return np.concatenate([batch.member(member, space) for member in chosen]).T

    split = problem.plan.splits[-1]
    reference = points(problem.source, problem.rows(split.train).index, REFERENCE_ROWS)
    origin, unit = reference.mean(axis=0), reference.std(axis=0) + 1e-100
    reference = (reference - origin) / unit

    def nearest(queries: Array) -> Array:
        queries = (queries - origin) / unit
        distances = ((reference**2).sum(axis=1) - 2 * queries @ reference.T).min(axis=1) + (queries**2).sum(axis=1)
        return np.quantile(distances, [0.25, 0.5]) + 1e-9

    held = nearest(points(problem.source, problem.rows(split.held).index, QUERY_ROWS))
    return bool((held < CLOSER * nearest(points(test, np.arange(len(test)), QUERY_ROWS))).all())
