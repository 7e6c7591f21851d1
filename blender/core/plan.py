"""Which rows a fit may see.

Every training or held-out set is a union of blocks of rows. A fit is therefore named by a set of block numbers, and
the inner fit that leaves out blocks 1 and 2 is made once for outer folds 1 and 2.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blender.core.arrays import Array

Blocks = frozenset[int]
MOST_INNER_SPLITS = 5  # each costs a fit in every outer fold, and more would hardly steady a choice


class Split(NamedTuple):
    train: Blocks
    held: Blocks


@dataclass(frozen=True)
class Plan:
    block: Array  # of each row
    splits: list[Split]  # the outer level, for the score
    description: str
    ordered: bool = False  # block numbers follow time

    @property
    def everything(self) -> Blocks:
        return blocks_in(self.block)

    def inner(self, train: Blocks) -> list[Split]:
        """The inner level, for choices: splits of `train` alone. There are none if it is a single block."""
        blocks = sorted(train)
        if len(blocks) < 2:
            return []
        if self.ordered:
            latest_first = range(len(blocks) - 1, 0, -1)[:MOST_INNER_SPLITS]
            return [Split(frozenset(blocks[:place]), frozenset([blocks[place]])) for place in latest_first]
        n_splits = min(len(blocks), MOST_INNER_SPLITS)
        held_sets = [frozenset(blocks[first::n_splits]) for first in range(n_splits)]
        return [Split(train - held, held) for held in held_sets]


def blocks_in(block: Array) -> Blocks:
    """The distinct numbers among some rows' blocks."""
    return frozenset(np.flatnonzero(np.bincount(block)).tolist())
