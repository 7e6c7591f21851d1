"""What the checks of ranked lists start from: how often a model's first item is a true one."""

from __future__ import annotations

import numpy as np

from blender.audit.moments import ENOUGH_ROWS
from blender.core.arrays import NO_ITEM, Array, subsample
from blender.core.library import Library, Model

MAX_ROWS = 10_000  # a rate's standard error is then at most 0.005
MIN_MODELS = 3  # each is judged against the median model


def first_items(library: Library) -> tuple[list[Model], Array, Array] | None:
    """The sound models with an OOF, their first items as (models, rows), and those rows' true items.

    None if there are too few models or rows to judge.
    """
    models = [model for model in library.sound if model.oof]
    if library.y is None or len(models) < MIN_MODELS or library.y.shape[1] < ENOUGH_ROWS:
        return None
    rows = subsample(library.y.shape[1], MAX_ROWS)
    return models, np.stack([model.oof.values[0, rows] for model in models if model.oof]), library.y[:, rows]


def hit_rates(firsts: Array, y: Array) -> Array:
    """For each model, the share of rows on which its first item is among the true ones."""
    present = y != NO_ITEM
    return np.array([((y == first) & present).any(axis=0).mean() for first in firsts])
