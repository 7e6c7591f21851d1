"""Keeps a stack of numbers within what the labels and the models support."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import Array
from blender.core.spaces import Space
from blender.methods.problem import Problem
from blender.methods.stack.linear import Linear
from blender.solvers import Batch, Rows, Source

WIDEST_GAP = 1.5  # times the widest in training, which a sound model's test rows may pass by a little
FEWEST_ZEROS = 5  # with none below them, show that 0 is a real limit, as of sales


@dataclass(frozen=True)
class Bounds:
    space: Space
    widest_gaps: Array  # (members, columns), from the members' mean; beyond these a value is wild
    leader: int  # the member with the largest weight
    limits: Array | None = None  # (columns, 2): the labels' range, which the blend leaves only as far as a member does
    non_negative: Array | None = None  # (columns,): 1 where it never goes below 0
    unanimous: bool = False  # where all members give one value, so does the blend

    def wild_rows(self, batch: Batch) -> Array:
        return np.flatnonzero((np.abs(batch.design(self.space).gaps) > self.widest_gaps[..., None]).any(axis=(0, 1)))

    def tamed(self, batch: Batch, rows: Array) -> Batch:
        """These rows, with each member drawn in to within its widest gap of the median member or of the leader."""
        design = batch.design(self.space)
        values = design.mean[:, rows] + design.gaps[..., rows]
        anchors = np.stack([np.median(values, axis=0), values[self.leader]])
        margins = self.widest_gaps[..., None]
        values = np.clip(values, anchors.min(axis=0) - margins, anchors.max(axis=0) + margins)
        features = batch.source.features
        features = None if features is None else batch.take(features)[:, rows]
        source = Source(batch.source.task, list(self.space.back(values)), features)
        return Batch(source, slice(0, len(rows)), precision=np.float64)

    def apply(self, batch: Batch, scores: Array) -> Array:
        design = batch.design(self.space)
        lowest, highest = design.gaps.min(axis=0), design.gaps.max(axis=0)
        if self.unanimous:
            scores = np.where(lowest == highest, batch.member(0), scores)
        if self.limits is None or self.non_negative is None:
            return scores
        low = np.minimum(self.limits[:, :1], self.space.back(design.mean + lowest))
        high = np.maximum(self.limits[:, 1:], self.space.back(design.mean + highest))
        return np.clip(scores, np.where(self.non_negative[:, None], 0, low), high)


def fit_bounds(problem: Problem, rows: Rows, linear: Linear, held: Rows, scores: list[Array]) -> Bounds:
    """Each rule is kept unless it worsens the metric of `scores`, which are those of the held rows' batches."""
    space = linear.space

    def widest(batch: Batch) -> Array:
        return batch.cached(("widest", space), lambda: np.abs(batch.design(space).gaps).max(axis=2))

    def error(bounds: Bounds) -> float:
        return problem.plain_error(held, held.join(bounds.apply, scores))

    bounds = Bounds(space, WIDEST_GAP * np.max(rows.map(widest), axis=0).astype(float), int(linear.weights.argmax()))
    if problem.metric.order_only:  # where clipping could only make ties
        return bounds
    limits = np.stack([rows.y.min(axis=1), rows.y.max(axis=1)], axis=1).astype(float)
    non_negative = ((limits[:, 0] == 0) & ((rows.y == 0).sum(axis=1) >= FEWEST_ZEROS)).astype(np.int32)
    bounds = min(replace(bounds, limits=limits, non_negative=non_negative), bounds, key=error)
    if problem.members > 1:
        bounds = min(replace(bounds, unanimous=True), bounds, key=error)
    return bounds
