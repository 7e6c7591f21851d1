"""Rows in batches: the unit on which every blend is fitted and applied.

A batch is small enough to stay in the processor's cache and is the unit of parallel work, so memory stays bounded
and results do not depend on the number of threads.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from blender.core.arrays import Array, take_rows
from blender.core.spaces import PLAIN, Space, ranks
from blender.core.task import Task
from blender.core.threads import Memo, each

R = TypeVar("R")
BATCH_CELLS = 2_000_000
BATCH_ROWS = (1_000, 50_000)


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
    def batch_rows(self) -> int:
        return int(np.clip(BATCH_CELLS // sum(len(member) for member in self.members), *BATCH_ROWS))

    def doubled_ranks(self, member: int) -> Array:
        """2 rank - 1, which is a whole number even among ties, and so takes half the room."""

        def of(column: Array) -> Array:
            return np.rint(ranks(column) * (2 * len(column))).astype(np.uint32)

        return self.memo.get(member, lambda: np.stack([*map(of, self.members[member])]))

    def rows(self, precision: type = np.float64) -> Rows:
        """All rows in their order, for one pass."""
        step = self.batch_rows
        spans = [slice(start, min(start + step, len(self))) for start in range(0, len(self), step)]
        return Rows([Batch(self, span, precision=precision) for span in spans])


class Design(NamedTuple):
    """Members in some space, as their mean and each one's gap to it.

    Good models are nearly collinear. Their gaps are not, and hold their differences to full single precision.
    """

    centre: Array  # (columns, rows), float64
    gaps: Array  # (members, columns, rows)

    def shift(self, weights: Array) -> Array:
        """The weighted sum of the gaps."""
        flat = self.gaps.reshape(len(self.gaps), -1)
        return (weights.astype(flat.dtype) @ flat).reshape(self.centre.shape)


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
        return self.index.stop - self.index.start if isinstance(self.index, slice) else len(self.index)

    def pick(self, values: Array) -> Array:
        return values[:, self.index] if isinstance(self.index, slice) else take_rows(values, self.index)

    def member(self, member: int, space: Space = PLAIN) -> Array:
        return space.to(self._values(member, space).astype(float, order="C", copy=False))

    def _values(self, member: int, space: Space) -> Array:
        if space.name == "rank":
            return self.pick(self.source.doubled_ranks(member)) / (2 * len(self.source))
        return self.pick(self.source.members[member])

    @cached_property
    def target(self) -> Array:
        """The labels in the shape of predictions."""
        return self.source.task.spread_out(self.y)

    def kept(self, key: Hashable, compute: Callable[[], R]) -> R:
        """A result that training batches remember, since many fits pass over them."""
        return self.memo.get(key, compute) if self.y.size else compute()

    def design(self, space: Space) -> Design:
        return self.kept(space, lambda: self._design(space))

    def _design(self, space: Space) -> Design:
        members = self.source.members
        gaps: Array = np.empty((len(members), len(members[0]), len(self)), self.precision)
        # A large common offset would swamp the gaps in single precision, so it goes before the rounding.
        offset = self.member(0) if space.name == "plain" and not self.source.task.probabilities else None
        for member, row in enumerate(gaps):
            values = self._values(member, space)
            row[:] = values if offset is None else values - offset
        if space.name != "plain":
            for start in range(0, len(gaps), 8):  # a few members at a time stay in the cache
                gaps[start : start + 8] = space.to(gaps[start : start + 8])
        centre = gaps.mean(axis=0)
        gaps -= centre
        return Design(centre.astype(float) if offset is None else centre + offset, gaps)


@dataclass
class Rows:
    """Batches taken together. Arrays over them run batch after batch."""

    batches: list[Batch]

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    @property
    def source(self) -> Source:
        return self.batches[0].source

    def map(self, work: Callable[..., R], *beside: Sequence[Any]) -> list[R]:
        """`work(batch, ...)` on every batch, with the matching item of each sequence in `beside`."""
        cells = len(self.batches[0]) * len(self.source.members) * len(self.source.members[0])
        return each(lambda items: work(*items), zip(self.batches, *beside, strict=True), cells=cells)

    def join(self, work: Callable[..., Array], *beside: Sequence[Any]) -> Array:
        return np.concatenate(self.map(work, *beside), axis=-1)

    def thin(self, step: int) -> Rows:
        """Every `step`-th training row of each block, in full-sized batches that all fits share."""
        if step == 1:
            return self

        def thinned(batches: list[Batch]) -> list[Batch]:
            whole, first = Rows(batches), batches[0]
            weight = None if whole.weight is None else whole.weight[::step]
            return labelled(first.source, whole.index[::step], whole.y[:, ::step], weight, first.block)

        blocks = [list(batches) for _, batches in groupby(self.batches, lambda batch: batch.block)]
        return Rows([batch for own in blocks for batch in own[0].memo.get(step, partial(thinned, own))])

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


def labelled(source: Source, index: Array, y: Array, weight: Array | None, block: int = 0) -> list[Batch]:
    """The rows `index` of a source, with their labels and weights, as training batches of even size."""
    edges = np.linspace(0, len(index), -(-len(index) // source.batch_rows) + 1).astype(int)
    spans = [slice(*pair) for pair in pairwise(edges)]
    return [
        Batch(
            source, index[span].copy(), y[:, span].copy(), None if weight is None else weight[span].copy(), block=block
        )
        for span in spans
    ]


def rows_of(task: Task, members: Sequence[Array], y: Array, weight: Array | None) -> Rows:
    """Arrays as the training rows of a small fit of their own."""
    return Rows(labelled(Source(task, members), np.arange(y.shape[1]), y, weight))
