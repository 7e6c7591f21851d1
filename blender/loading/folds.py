"""Joining the folds of one model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from blender.core.arrays import NO_ITEM
from blender.tables import Column, cells


def join_folds(folds: Sequence[Column], labels: bool, partial: bool) -> Column:
    """The mean of numbers; with `labels`, whole numbers are put to a vote, as text always is.

    With `partial`, a row needs only one fold that has it. Otherwise a gap in any fold is a gap in the result.
    """
    if len(folds) == 1:
        return folds[0]
    if not all(map(cells.is_numeric, folds)) or (labels and all(map(cells.is_whole, folds))):
        return _vote(folds, partial)
    total, present = np.zeros(len(folds[0])), np.zeros(len(folds[0]))
    with np.errstate(invalid="ignore"):  # no fold has the row
        for fold in folds:
            counted = ~np.isnan(fold) if partial else True
            total += np.where(counted, fold, 0)
            present += counted
        return total / present


def _vote(folds: Sequence[Column], partial: bool) -> Column:
    """Each row's commonest cell. A tie goes to the earlier in sorted order."""
    codes = np.stack(cells.encode(folds)[1])
    by_code = np.argsort(codes, axis=0, kind="stable")
    ordered = np.take_along_axis(codes, by_code, axis=0)
    votes = np.stack([(ordered == cell).sum(axis=0) * (cell != NO_ITEM) for cell in ordered])
    rows = np.arange(codes.shape[1])
    winners = by_code[
        votes.argmax(axis=0) if partial else np.where(ordered[0] == NO_ITEM, 0, votes.argmax(axis=0)), rows
    ]
    return cells.take(cells.concatenate(folds), winners * len(rows) + rows)
