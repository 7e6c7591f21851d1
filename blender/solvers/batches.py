"""Rows in batches: the unit on which every blend is fitted and applied.

A batch is small enough to stay in the processor's cache and is the unit of parallel work, so memory stays bounded
and results do not depend on the number of threads.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from blender.core.arrays import Array, subsample, take_rows
from blender.core.losses import Loss, Terms
from blender.core.spaces import PLAIN, Space, ranks
from blender.core.task import Task
from blender.core.threads import Memo, each

R = TypeVar("R")
BATCH_CELLS = 2_000_000  # 8 MB in single precision
BATCH_ROWS = (1_000, 50_000)  # enough to outweigh Python's overhead, and few enough to give every thread some
MEMBERS_IN_CACHE = 8  # transformed at a time
SUMMARY_ROWS = 20_000  # give a mean or a standard deviation to about 1%


@dataclass
class Source:
    """The members' predictions for one set of rows, each (columns, rows), and any original features."""

    task: Task
    members: Sequence[Array]
    features: Array | None = None
    memo: Memo = field(default_factory=Memo)

    def __len__(self) -> int:
        return self.members[0].shape[1]

    @property
    def cells_per_row(self) -> int:
        return sum(len(member) for member in self.members)

    @property
    def batch_rows(self) -> int:
        return int(np.clip(BATCH_CELLS // self.cells_per_row, *BATCH_ROWS))

    def doubled_ranks(self, member: int) -> Array:
        """2 rank - 1, which is a whole number even among ties, and so takes half the room."""

        def of_column(column: Array) -> Array:
            return np.rint(ranks(column) * (2 * len(column))).astype(np.uint32)

        return self.memo.get(member, lambda: np.stack([of_column(column) for column in self.members[member]]))

    def taken(self, index: Array) -> Source:
        """A copy of these rows."""
        features = None if self.features is None else take_rows(self.features, index)
        return Source(self.task, [take_rows(member, index) for member in self.members], features)

    def sampled(self, most: int) -> Source:
        """At most so many rows, evenly spaced."""
        return self if len(self) <= most else self.taken(np.arange(len(self))[subsample(len(self), most)])

    def rows(self, precision: type = np.float64) -> Rows:
        """All rows in their order, for one pass."""
        step = self.batch_rows
        spans = [slice(start, min(start + step, len(self))) for start in range(0, len(self), step)]
        return Rows([Batch(self, span, precision=precision) for span in spans])


class Design(NamedTuple):
    """Members in some space, as their mean and each one's gap to it.

    Good models are nearly collinear. Their gaps are not, and hold their differences to full single precision.
    """

    mean: Array  # (columns, rows), float64
    gaps: Array  # (members, columns, rows)

    def weighted_gaps(self, weights: Array) -> Array:
        flat = self.gaps.reshape(len(self.gaps), -1)
        return (weights.astype(flat.dtype) @ flat).reshape(self.mean.shape)


@dataclass(eq=False)
class Batch:
    """Some rows of a source. Training batches carry labels, and remember their designs in single precision."""

    source: Source
    index: Array | slice
    y: Array = field(default_factory=lambda: np.empty((0, 0)))
    weight: Array | None = None
    precision: type = np.float32
    block: int = 0
    memo: Memo = field(default_factory=Memo)

    def __len__(self) -> int:
        if isinstance(self.index, slice):
            return self.index.stop - self.index.start
        return len(self.index)

    @property
    def training(self) -> bool:
        return self.y.size > 0

    @cached_property
    def target(self) -> Array:
        """The labels in the shape of predictions."""
        return self.source.task.spread_out(self.y)

    def take(self, values: Array) -> Array:
        """This batch's rows of an array over the whole source."""
        if isinstance(self.index, slice):
            return values[:, self.index]
        return take_rows(values, self.index)

    def member(self, member: int, space: Space = PLAIN) -> Array:
        return space.to(self._values(member, space).astype(float, order="C", copy=False))

    def terms(self, loss: Loss, raw_prediction: Array) -> Terms:
        return loss.terms(raw_prediction, self.target, self.weight)

    def cached(self, key: Hashable, compute: Callable[[], R]) -> R:
        """A result that training batches remember, since many fits pass over them."""
        return self.memo.get(key, compute) if self.training else compute()

    def design(self, space: Space) -> Design:
        return self.cached(space, lambda: self._design(space))

    def _values(self, member: int, space: Space) -> Array:
        if space.name == "rank":
            return self.take(self.source.doubled_ranks(member)) / (2 * len(self.source))
        return self.take(self.source.members[member])

    def _design(self, space: Space) -> Design:
        members = self.source.members
        gaps: Array = np.empty((len(members), len(members[0]), len(self)), self.precision)
        # A large common offset would swamp the gaps in single precision, so it goes before the rounding.
        offset = None
        if space.name == "plain" and not self.source.task.probabilities:
            offset = self.member(0)
        for member in range(len(members)):
            values = self._values(member, space)
            gaps[member] = values if offset is None else values - offset
        if space.name != "plain":
            for start in range(0, len(gaps), MEMBERS_IN_CACHE):
                some = slice(start, start + MEMBERS_IN_CACHE)
                gaps[some] = space.to(gaps[some])
        mean = gaps.mean(axis=0)
        gaps -= mean
        return Design(mean.astype(float) if offset is None else mean + offset, gaps)


@dataclass
class Rows:
    """Batches taken together. Arrays over them run batch after batch."""

    batches: list[Batch]

    @classmethod
    def union(cls, parts: Iterable[Rows]) -> Rows:
        return cls([batch for part in parts for batch in part.batches])

    @classmethod
    def for_training(cls, source: Source, index: Array, y: Array, weight: Array | None, block: int = 0) -> Rows:
        """The rows `index` of a source, with their labels and weights, in batches of even size."""
        edges = np.linspace(0, len(index), math.ceil(len(index) / source.batch_rows) + 1).astype(int)
        batches = []
        for start, stop in pairwise(edges):
            span = slice(start, stop)
            batch_weight = None if weight is None else weight[span].copy()
            batches.append(Batch(source, index[span].copy(), y[:, span].copy(), batch_weight, block=block))
        return cls(batches)

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    @property
    def source(self) -> Source:
        return self.batches[0].source

    @cached_property
    def index(self) -> Array:
        return np.concatenate([np.asarray(batch.index) for batch in self.batches])

    @cached_property
    def y(self) -> Array:
        return np.concatenate([batch.y for batch in self.batches], axis=1)

    @cached_property
    def weight(self) -> Array | None:
        weights = [batch.weight for batch in self.batches if batch.weight is not None]
        return np.concatenate(weights) if weights else None

    def map(self, work: Callable[..., R], *beside: Sequence[Any]) -> list[R]:
        """`work(batch, ...)` on every batch, with the matching item of each sequence in `beside`."""
        cells = len(self.batches[0]) * len(self.source.members) * len(self.source.members[0])
        return each(lambda items: work(*items), zip(self.batches, *beside, strict=True), cells=cells)

    def join(self, work: Callable[..., Array], *beside: Sequence[Any]) -> Array:
        return np.concatenate(self.map(work, *beside), axis=-1)

    def mean_prediction(self, space: Space) -> Array:
        return self.join(lambda batch: batch.design(space).mean)

    def subsample(self, most: int) -> Rows:
        """About `most` of these training rows, or fewer."""
        return self.every(subsample(len(self), most).step)

    def subsample_of_source(self, most: int = SUMMARY_ROWS) -> Rows:
        """These rows' part of a subsample of the whole source, so that all folds share its batches."""
        return self.every(subsample(len(self.source), most).step)

    def every(self, step: int) -> Rows:
        """Every `step`-th training row of each block, in full-sized batches. A block's first batch caches them."""
        if step == 1:
            return self
        parts = []
        for _, batches in groupby(self.batches, lambda batch: batch.block):
            block = Rows(list(batches))
            parts.append(block.batches[0].memo.get(step, partial(_every, step, block)))
        return Rows.union(parts)


def _every(step: int, block: Rows) -> Rows:
    weight = None if block.weight is None else block.weight[::step]
    return Rows.for_training(block.source, block.index[::step], block.y[:, ::step], weight, block.batches[0].block)
