"""What a table's first rows show about its columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from blender.core.arrays import Array
from blender.core.statistics import MAX_MAGNITUDE, correlation
from blender.tables import Table

SUM_TOLERANCE = 0.02  # probabilities that were rounded to two places
LIKE_CORRELATION = 0.5  # two models of one target agree more than this, and most features less
LIKE_GAP = 1.5  # standard deviations; unrelated columns of one distribution lie 1.1 apart
MOSTLY = 0.9


def numbers(table: Table, titles: Sequence[str]) -> Array:
    return np.stack([table.head_numbers(title) for title in titles])


def sums_to_one(values: Array) -> bool:
    """Of (columns, rows). Rows of zeros may be placeholders, and do not count."""
    totals = values.sum(axis=0)
    totals = totals[np.isfinite(totals) & (totals != 0)]
    return bool(len(values) > 1 and (np.abs(totals - 1) < SUM_TOLERANCE).all())


def resembles(table: Table, title: str, anchor_title: str) -> bool:
    """Correlated with the anchor, and on its scale."""
    pair = numbers(table, [title, anchor_title])
    values, anchor = pair[:, (np.abs(pair) < MAX_MAGNITUDE).all(axis=0)]
    return correlation(values, anchor) > LIKE_CORRELATION and np.abs(values - anchor).mean() < LIKE_GAP * anchor.std()


def is_unique(table: Table, title: str) -> bool:
    """Nearly so, since an id column with a repeated id must be known for what it is."""
    head = table.head(title)
    repeats = len(head) - len(set(head))
    if len(head) <= 2:
        return not repeats
    return repeats <= max(1, (1 - MOSTLY) * len(head))
