"""From splits of rows to a `Plan`, whose splits are sets of blocks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from blender.core.arrays import Array
from blender.core.library import Library
from blender.core.plan import Plan, Split, blocks_in

NEVER_HELD = -1
FEWEST_BLOCKS = 4  # so that an outer training set still has three for the inner level


@dataclass
class Folds:
    """Splits whose held-out rows do not overlap. Each trains on all rows that it neither holds out nor skips."""

    fold: Array  # the split that holds each row out, counted from 0, or NEVER_HELD
    skipped: dict[int, Array] = field(default_factory=dict)  # a mask of rows, for each split that skips any

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    def training_mask(self, split: int) -> Array:
        mask = self.fold != split
        if split in self.skipped:
            mask &= ~self.skipped[split]
        return mask

    def runs_forward(self, order: Array) -> bool:
        """With the rows in this order, every split trains only on rows before those that it holds out."""
        for split in range(len(self)):
            last_training = np.flatnonzero(self.training_mask(split)[order])[-1]
            first_held = np.flatnonzero(self.fold[order] == split)[0]
            if last_training > first_held:
                return False
        return True


def repeats_of(splits: Iterable[tuple[Array, Array]], rows: int) -> list[Folds]:
    """A splitter's (training rows, held-out rows). Where it holds a row out again, a new repeat begins."""
    repeats: list[Folds] = []
    number = 0
    for train, held in splits:
        if not repeats or (repeats[-1].fold[held] != NEVER_HELD).any():
            repeats.append(Folds(np.full(rows, NEVER_HELD, np.int16)))
            number = 0
        repeats[-1].fold[held] = number
        skipped = np.ones(rows, bool)
        skipped[train] = False
        skipped[held] = False
        if skipped.any():
            repeats[-1].skipped[number] = skipped
        number += 1
    return repeats


def plan_of(folds: Folds, library: Library, description: str, time_order: Array | None = None) -> Plan:
    """A block is a set of rows that every split treats alike. `time_order` lists the rows from earliest to latest."""
    block = renumbered(folds.fold - NEVER_HELD)
    for skipped in folds.skipped.values():
        block = renumbered(2 * block + skipped)
    if time_order is not None:
        block = _numbered_in_order(block, time_order)
    elif block.max() + 1 < FEWEST_BLOCKS:
        block = _subdivided(block, folds, library)

    # Any one row speaks for its block.
    example = np.zeros(block.max() + 1, np.intp)
    example[block] = np.arange(len(block))
    by_block = Folds(folds.fold[example], {split: mask[example] for split, mask in folds.skipped.items()})
    splits = []
    for split in range(len(by_block)):
        train, held = np.flatnonzero(by_block.training_mask(split)), np.flatnonzero(by_block.fold == split)
        splits.append(Split(blocks_in(train), blocks_in(held)))
    return Plan(block, splits, description, ordered=time_order is not None)


def renumbered(codes: Array) -> Array:
    """Non-negative whole numbers as 0, 1, 2 and so on, in the same order. Unlike `np.unique`, it does not sort."""
    present = np.bincount(codes) > 0
    return (np.cumsum(present) - 1)[codes]


def _numbered_in_order(block: Array, order: Array) -> Array:
    changes = np.diff(block[order]) != 0
    numbered = np.empty_like(block)
    numbered[order] = np.concatenate([[0], np.cumsum(changes)])
    return numbered


def _subdivided(block: Array, folds: Folds, library: Library) -> Array:
    """Too few blocks leave the inner level nothing to split: halve each fold, or quarter a holdout's training rows."""
    parts = FEWEST_BLOCKS if len(folds) == 1 else 2
    part = _shuffled_position(library) % parts
    if len(folds) == 1:
        part[folds.fold != NEVER_HELD] = 0
    return renumbered(block * parts + part)


def _shuffled_position(library: Library) -> Array:
    """Each row's place in a shuffle, sorted so that every n-th place samples all classes, or all sizes of group."""
    assert library.y is not None
    random = np.random.default_rng(0)
    if library.groups is not None:
        group = renumbered(library.groups)
        return _position_by(-np.bincount(group), random)[group]
    strata = library.task.strata(library.y)
    if strata is None:
        strata = np.zeros(library.y.shape[1], np.int8)
    return _position_by(strata, random)


def _position_by(keys: Array, random: np.random.Generator) -> Array:
    """Each item's place when sorted by its key, ties in random order."""
    shuffled = random.permutation(len(keys))
    position = np.empty(len(keys), np.intp)
    position[shuffled[np.argsort(keys[shuffled], kind="stable")]] = np.arange(len(keys))
    return position
