"""How rows are held out, once for all methods.

Rows are dealt into blocks, and every training or held-out set is a union of blocks. A fit is therefore named by a
set of block numbers, and the inner fit that leaves out blocks 1 and 2 is made once for outer folds 1 and 2.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.library import Library
from blender.core.options import Options, flag

Blocks = frozenset[int]
FOLDS = 5
MOST_FOLDS = 100
MOST_INNER = 5
TIME_WARM_UP = 2  # blocks that only ever train, so that the first fit has an inner split


class Split(NamedTuple):
    train: Blocks
    held: Blocks


@dataclass(frozen=True)
class Plan:
    block: Array  # of each row
    splits: list[Split]  # the outer level, for the score
    description: str
    ordered: bool = False  # blocks follow time

    @property
    def everything(self) -> Blocks:
        return frozenset(np.flatnonzero(np.bincount(self.block)).tolist())

    def inner(self, train: Blocks) -> list[Split]:
        """The inner level, for choices: splits of `train` alone. There are none if it is a single block."""
        blocks = sorted(train)
        if self.ordered:
            firsts = range(len(blocks) - 1, 0, -1)[:MOST_INNER]
            return [Split(frozenset(blocks[:first]), frozenset([blocks[first]])) for first in firsts]
        parts = min(len(blocks), MOST_INNER)
        helds = [frozenset(blocks[part::parts]) for part in range(parts)]
        return [Split(train - held, held) for held in helds if held != train]


def make_plans(library: Library, options: Options) -> list[Plan]:
    """One plan for each repeat."""
    splitter = options.folds if hasattr(options.folds, "get_n_splits") else None
    own_folds = options.folds is not None and fold_count(options) is None
    clashes = [("folds", "holdout"), ("time", "repeats"), ("time", "groups")]
    for pair in clashes + [("folds", "time"), ("folds", "repeats")] * own_folds:
        if options.given().issuperset(pair):
            raise BlendError(f"{flag(pair[0])} and {flag(pair[1])} each decide which rows are held out. Give one.")
    if splitter is not None:
        return _from_splitter(splitter, library)
    if library.time is not None:
        return [_by_time(library.time, options)]
    if library.folds is not None and (own_folds or not options.given() & {"folds", "holdout", "repeats", "groups"}):
        return [_from_folds(library.folds, library)]
    return [_dealt(library, options, repeat) for repeat in range(options.repeats)]


def fold_count(options: Options) -> int | None:
    """N of `--folds N`, as against a column, an array or a splitter."""
    folds = options.folds
    if not (isinstance(folds, int | np.integer) or (isinstance(folds, str) and folds.lstrip("-").isdecimal())):
        return None
    if not 2 <= int(folds) <= MOST_FOLDS:
        raise BlendError(f"--folds {folds}: give a number from 2 to {MOST_FOLDS}, or a column's name.")
    return int(folds)


def _dealt(library: Library, options: Options, repeat: int) -> Plan:
    turn = _turns(library, np.random.default_rng([options.seed, repeat]))
    units = int(turn.max()) + 1
    if units < 2:
        what = "group; check --groups" if library.groups is not None else "labelled row; give more"
        raise BlendError(f"Nothing can be held out with a single {what}.")
    whole = " of whole groups" if library.groups is not None else ""
    if options.holdout:
        share = min(max(options.holdout, 1 / units), 1 - 1 / units)
        held = np.floor((turn + 1) * share + 1e-9) > np.floor(turn * share + 1e-9)
        block = np.where(held, 0, 1 + (turn - np.floor(turn * share + 1e-9).astype(int)) % (FOLDS - 1))
        split = Split(frozenset(np.unique(block[~held]).tolist()), frozenset([0]))
        return Plan(block, [split], f"a {options.holdout:.0%} holdout{whole}")
    folds = min(fold_count(options) or FOLDS, units)
    how = " stratified" if library.task.probabilities and not whole else ""
    return _k_fold(turn % folds, turn // folds, f"{folds}{how} folds{whole}")


def _turns(library: Library, random: np.random.Generator) -> Array:
    """Each row's turn in the deal: shuffled from id order, class after class. A group takes one turn."""
    assert library.y is not None
    if library.groups is not None:
        sizes = np.bincount(library.groups)
        order = random.permutation(np.flatnonzero(sizes))
        order = order[np.argsort(-sizes[order], kind="stable")]  # large groups first, to even out the folds
        turn = np.zeros(len(sizes), int)
        turn[order] = np.arange(len(order))
        return turn[library.groups]
    order = random.permutation(library.y.shape[1])
    if library.task.probabilities:
        labels = library.y[np.argmin(library.y.sum(axis=1))]  # of several targets, the rarest
        order = order[np.argsort(labels[order].astype(np.int16), kind="stable")]
    turn = np.empty(len(order), int)
    turn[order] = np.arange(len(order))
    return turn


def _k_fold(fold: Array, turn: Array, description: str) -> Plan:
    """With few folds, each is cut into several blocks, so that the inner level has something to split."""
    folds = int(fold.max()) + 1
    cuts = 1 if folds > 3 else 2
    block = fold * cuts + turn % cuts if cuts > 1 else fold
    blocks = frozenset(np.flatnonzero(np.bincount(block)).tolist())
    helds = [frozenset(b for b in blocks if b // cuts == k) for k in range(folds)]
    return Plan(block, [Split(blocks - held, held) for held in helds], description)


def _from_folds(folds: Array, library: Library) -> Plan:
    sizes = np.bincount(folds)
    fold, number = (np.cumsum(sizes > 0) - 1)[folds], np.count_nonzero(sizes)
    if not 2 <= number <= MOST_FOLDS:
        raise BlendError(
            f"The fold column has {number:,} distinct values, and 2 to {MOST_FOLDS} are needed. "
            "Use --folds N, or --groups for a column of groups."
        )
    if library.groups is not None and len(np.unique(library.groups * number + fold)) > len(np.unique(library.groups)):
        raise BlendError("The given folds split a group of --groups. Leave out --folds to deal whole groups.")
    turn = _turns(library, np.random.default_rng(0)) if number <= 3 else fold
    return _k_fold(fold, turn, f"your {number} folds")


def _by_time(time: Array, options: Options) -> Plan:
    """Forward chaining. Rows of one moment stay in one block, so no fit sees the present or the future."""
    sizes = np.bincount(time)
    earlier = ((np.cumsum(sizes) - sizes) / len(time))[time]
    if options.holdout:
        cut = min(1 - options.holdout, earlier.max()) - 1e-12
        block, warm_up = np.minimum(earlier / max(cut, 1e-12) * (FOLDS - 1), FOLDS - 1).astype(int), FOLDS - 1
    else:
        block, warm_up = (earlier * ((fold_count(options) or FOLDS) + TIME_WARM_UP)).astype(int), TIME_WARM_UP
    blocks = np.unique(block).tolist()
    if len(blocks) < 2:
        raise BlendError("--time: nearly all rows have the same time, so none can be held out. Name another column.")
    helds = [held for held in blocks if held >= warm_up] or blocks[-1:]
    splits = [Split(frozenset(b for b in blocks if b < held), frozenset([held])) for held in helds]
    description = f"the last {options.holdout:.0%} in time" if options.holdout else f"{len(splits)} steps in time"
    return Plan(block, splits, description, ordered=True)


def _from_splitter(splitter: Any, library: Library) -> list[Plan]:
    """A scikit-learn splitter's own splits. Where its held-out rows start to overlap, a new repeat begins."""
    assert library.y is not None
    rows, name = library.y.shape[1], type(splitter).__name__
    order = np.arange(rows) if library.order is None else np.argsort(library.order)  # it must see the user's order
    y, groups = library.y[0][order], {} if library.groups is None else {"groups": library.groups[order]}
    repeats: list[list[Array]] = [[]]  # a row's part in each split: 0 unused, 1 training, 2 held out
    try:
        if splitter.get_n_splits(np.empty((rows, 0)), y, **groups) > MOST_FOLDS:
            raise ValueError(f"it makes more than {MOST_FOLDS} splits")
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about groups that it does not use
            made = list(splitter.split(np.empty((rows, 1)), y, **groups))
        for train, held in made:
            if any((part[held] == 2).any() for part in repeats[-1]):
                repeats.append([])
            if groups and np.intersect1d(groups["groups"][train], groups["groups"][held]).size:
                raise ValueError("it splits a group of groups=")
            repeats[-1].append(np.zeros(rows, np.int8))
            repeats[-1][-1][train], repeats[-1][-1][held] = 1, 2
    except ValueError as error:
        raise BlendError(f"folds={name} cannot split these rows: {error}. Pass another splitter.") from None
    plans = []
    for parts in repeats:
        block = np.zeros(rows, int)
        for part in parts:
            block = np.unique(block * 3 + part, return_inverse=True)[1]
        ordered = all(np.flatnonzero(part == 1).max() < np.flatnonzero(part == 2).min() for part in parts)
        if ordered:
            block = np.concatenate([[0], np.cumsum(np.diff(block) != 0)])
        elif block.max() < 3:
            block = block * 3 + _turns(library, np.random.default_rng(0))[order] % 3
        splits = [Split(*(frozenset(np.unique(block[part == role]).tolist()) for role in (1, 2))) for part in parts]
        plans.append(Plan(block[np.argsort(order)], splits, name, ordered))
    return plans
