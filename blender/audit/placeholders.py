"""Rows of an array of zeros, or of -1, that no fold filled.

Forests, sparse targets and clipped models give such values too, but where the labels are near them. So they are
placeholders only on rows whose labels are ordinary, and only if several models have the very same ones, or one model
has a large block of them where the others predict nothing special.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.library import Library, Side

FEWEST_ROWS = 10
COMPARED_ROWS = 5_000
MAX_COMPARED_MODELS = 9  # enough for a median
ORDINARY = 0.6  # of the other labels' distance from the value: a true prediction of it picks nearer ones
FAR_WORSE = 2  # times the model's error on its other rows, as where early rows of a growing series were skipped
SAME_ROWS = 0.05  # the share by which two models' blocks may differ
LARGE_BLOCK = 0.1  # of the rows; a fold of ten
MANY_VALUES = 100  # a model with fewer is coarse, and may well give one of them often
ORDINARY_PREDICTION = 0.5
ORDINARY_IF_COMMON = 0.9


def placeholder_rows(library: Library, oofs: Mapping[str, Side], labelled: Array) -> dict[str, Array]:
    found: dict[str, Array] = {}
    for value in {value for side in oofs.values() for value in side.blank or ()}:
        blank = {name: side.blank[value] for name, side in oofs.items() if side.blank and value in side.blank}
        if not library.task.exclusive:  # where no class has any probability, there is no doubt
            blank = _unfilled(library, oofs, labelled, value, blank)
        found |= {name: found.get(name, rows) | rows for name, rows in blank.items()}
    return found


def _unfilled(
    library: Library, oofs: Mapping[str, Side], labelled: Array, value: int, blank: dict[str, Array]
) -> dict[str, Array]:
    assert library.y is not None
    few = subsample(library.y.shape[1], COMPARED_ROWS)
    blank = {name: rows for name, rows in blank.items() if rows.sum() >= FEWEST_ROWS}
    common = library.task.probabilities or bool((library.y[:, few] == value).mean() > 0.5)
    found = {}
    for name, rows in blank.items():
        if not _has_ordinary_labels(oofs[name], library.y, rows, labelled, value):
            continue
        twins = [other for other, own in blank.items() if (own[few] ^ rows[few]).sum() <= SAME_ROWS * rows[few].sum()]
        shared = len({oofs[twin].values[0, few].tobytes() for twin in twins}) > 1
        others = [side for other, side in oofs.items() if other not in twins and not side.hard][:MAX_COMPARED_MODELS]
        if shared or _is_lone_block(oofs[name], others, rows, value, common):
            found[name] = np.logical_and.reduce([blank[twin] for twin in twins])
    return found


def _has_ordinary_labels(side: Side, y: Array, rows: Array, labelled: Array, value: int) -> bool:
    inside, outside = rows & labelled, ~rows & labelled
    if not inside.any() or not outside.any():
        return False
    error = np.abs(y[:, inside] - value).mean()
    if not error:
        return False
    if error >= ORDINARY * np.abs(y[:, outside] - value).mean():
        return True
    own_errors = np.abs(side.values[:, outside] - y[:, outside])
    return bool(error > FAR_WORSE * np.nan_to_num(own_errors, posinf=0).mean())


def _is_lone_block(side: Side, others: list[Side], rows: Array, value: int, common: bool) -> bool:
    """`common` says that the value is a usual label, which sound models often predict."""
    few = subsample(len(rows), COMPARED_ROWS)
    if rows.mean() < LARGE_BLOCK or len(np.unique(side.values[0, few])) <= min(MANY_VALUES, (~rows).sum() / 2):
        return False
    if not others:
        return True
    level, block = np.median([np.abs(np.nan_to_num(one.values[0, few]) - value) for one in others], axis=0), rows[few]
    if block.all() or not block.any():
        return False
    return bool(level[block].mean() >= (ORDINARY_IF_COMMON if common else ORDINARY_PREDICTION) * level[~block].mean())
