"""Scores of top-K lists, per row. Each takes the hits (K, rows) and the number of true items (rows,)."""

from __future__ import annotations

import numpy as np

from blender.core.arrays import NO_ITEM, Array


def hits_of(y: Array, answer: Array, k: int) -> Array:
    """Where each list first names a true item. `y` is (true items, rows), without repeats."""
    hits = np.zeros((k, answer.shape[1]), bool)
    for items in y:
        found = (answer[:k] == items) & (items != NO_ITEM)
        rows = np.flatnonzero(found.any(axis=0))
        hits[found[:, rows].argmax(axis=0), rows] = True
    return hits


def _positions(hits: Array) -> Array:
    return np.arange(1, len(hits) + 1)[:, None]


def average_precision(hits: Array, true: Array) -> Array:
    return (hits * hits.cumsum(axis=0) / _positions(hits)).sum(axis=0) / np.clip(true, 1, len(hits))


def reciprocal_rank(hits: Array, true: Array) -> Array:
    return (hits / _positions(hits)).max(axis=0)


def ndcg(hits: Array, true: Array) -> Array:
    gains = 1 / np.log2(_positions(hits) + 1)
    return (hits * gains).sum(axis=0) / gains.cumsum()[np.clip(true, 1, len(hits)) - 1]


def recall(hits: Array, true: Array) -> Array:
    return hits.sum(axis=0) / np.maximum(true, 1)
