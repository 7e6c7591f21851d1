"""How the options hold rows out, once for all methods."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.library import Library
from blender.core.options import MOST_FOLDS, Options, flag, fold_count
from blender.core.plan import Plan, Split, blocks_in
from blender.evaluation.blocks import FEWEST_BLOCKS, Folds, plan_of, renumbered, repeats_of
from blender.evaluation.splitters import DEFAULT_FOLDS, Splitter, make_splitter

TIME_WARM_UP = 2  # blocks that only ever train, so that the first fit has an inner split
ROUNDING = 1e-9  # keeps a share such as 0.29 of 100 rows from falling just short of 29


def make_plans(library: Library, options: Options) -> list[Plan]:
    """One plan for each repeat."""
    own_folds = options.folds is not None and fold_count(options) is None
    _refuse_clashes(options, own_folds)
    if hasattr(options.folds, "get_n_splits"):
        return _from_own_splitter(options.folds, library)
    if library.time is not None:
        return [_by_time(library.time, options)]
    asks_for_new_folds = not own_folds and options.given() & {"folds", "holdout", "repeats", "groups"}
    if library.folds is not None and not asks_for_new_folds:
        return [_from_fold_column(library.folds, library)]
    return _drawn(library, options)


def draws_rows_at_random(library: Library, options: Options) -> bool:
    """Nothing that the user gave says which rows belong together."""
    if library.time is not None or library.groups is not None:
        return False
    if options.folds is not None:
        return fold_count(options) is not None
    return library.folds is None or bool(options.given() & {"holdout", "repeats"})


def plans_of_stretches(library: Library, options: Options, fewest: int) -> list[Plan]:
    """For rows that resemble their neighbours, which shuffled folds would flatter."""
    assert library.y is not None
    rows = library.y.shape[1]
    count = max(fewest, fold_count(options) or 0, math.ceil(1 / (options.holdout or 1)))
    stretches = np.arange(rows) * count // rows
    return _drawn(replace(library, groups=stretches), options, "neighbouring rows")


def _refuse_clashes(options: Options, own_folds: bool) -> None:
    clashes = [("folds", "holdout"), ("time", "repeats"), ("time", "groups")]
    if own_folds:
        clashes += [("folds", "time"), ("folds", "repeats")]
    for first, second in clashes:
        if {first, second} <= options.given():
            raise BlendError(f"{flag(first)} and {flag(second)} each decide which rows are held out. Give one.")


def _drawn(library: Library, options: Options, group_words: str = "whole groups") -> list[Plan]:
    """Folds or a holdout at random. Groups are not stratified: StratifiedGroupKFold takes seconds per 10,000."""
    assert library.y is not None
    rows, groups = library.y.shape[1], library.groups
    units = rows if groups is None else int(np.count_nonzero(np.bincount(groups)))
    if units < 2:
        what = "labelled row; give more" if groups is None else "group; check --groups"
        raise BlendError(f"Nothing can be held out with a single {what}.")

    strata = library.task.strata(library.y) if groups is None else None
    n_splits, n_held = min(fold_count(options) or DEFAULT_FOLDS, units), None
    if options.holdout:
        n_held = min(max(math.floor(options.holdout * units + ROUNDING), 1), units - 1)
        strata = _holdout_strata(strata, n_held)
        description = f"a {options.holdout:.0%} holdout"
    else:
        if strata is not None and np.bincount(strata).max() < n_splits:
            strata = None  # StratifiedKFold needs one class that reaches every fold
        description = f"{n_splits} folds" if strata is None else f"{n_splits} stratified folds"
    if groups is not None:
        description += f" of {group_words}"

    # Each call of `split` draws on from this generator, as in RepeatedKFold.
    random = np.random.RandomState(options.seed)
    if strata is None and groups is None and n_held is None:
        return [plan_of(_shuffled_folds(n_splits, rows, random), library, description) for _ in range(options.repeats)]
    splitter = make_splitter(n_splits, n_held, stratified=strata is not None, grouped=groups is not None, seed=random)
    plans = []
    for _ in range(options.repeats):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about classes with few rows
            (folds,) = repeats_of(splitter.split(np.empty((rows, 1)), strata, groups), rows)
        plans.append(plan_of(folds, library, description))
    return plans


def _shuffled_folds(n_splits: int, rows: int, random: np.random.RandomState) -> Folds:
    """Those of KFold(shuffle=True). Shuffling its result is quicker than having it index by five random masks."""
    from sklearn.model_selection import KFold

    (in_order,) = repeats_of(KFold(n_splits).split(np.empty((rows, 1))), rows)
    fold = np.empty_like(in_order.fold)
    fold[random.permutation(rows)] = in_order.fold
    return Folds(fold)


def _holdout_strata(strata: Array | None, n_held: int) -> Array | None:
    """StratifiedShuffleSplit needs two rows of each class, and room for every class on both sides."""
    if strata is None:
        return None
    sizes = np.bincount(strata)
    merged = np.where(sizes[strata] == 1, sizes.argmax(), strata)
    classes = np.count_nonzero(np.bincount(merged))
    return merged if classes <= min(n_held, len(strata) - n_held) else None


def _from_fold_column(column: Array, library: Library) -> Plan:
    folds = Folds(renumbered(column))
    if not 2 <= len(folds) <= MOST_FOLDS:
        raise BlendError(
            f"The fold column has {len(folds):,} distinct values, and 2 to {MOST_FOLDS} are needed. "
            "Use --folds N, or --groups for a column of groups."
        )
    if library.groups is not None and _splits_a_group(folds, library.groups):
        raise BlendError("The given folds split a group of --groups. Leave out --folds to keep groups whole.")
    return plan_of(folds, library, f"your {len(folds)} folds")


def _from_own_splitter(splitter: Splitter, library: Library) -> list[Plan]:
    assert library.y is not None
    rows, name = library.y.shape[1], type(splitter).__name__
    # The splitter must see all training rows, in the user's order. The library has those in use, in id order.
    given = library.uncut or library
    assert given.y is not None
    to_given = np.arange(given.y.shape[1]) if given.order is None else np.argsort(given.order)
    X, y = np.empty((len(to_given), 1)), np.nan_to_num(given.y[0][to_given])
    groups = {} if given.groups is None else {"groups": given.groups[to_given]}
    place = np.full(len(to_given), -1)
    place[np.arange(rows) if library.order is None else library.order] = np.arange(rows)
    order = place[place >= 0]

    def splits() -> Iterator[tuple[Array, Array]]:
        for split in splitter.split(X, y, **groups):
            if not all(map(len, split)):
                raise ValueError("one side of a split is empty")
            train, held = (own[own >= 0] for own in (place[side] for side in split))
            if len(train) and len(held):
                yield train, held

    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about groups that it does not use
            if splitter.get_n_splits(X, y, **groups) > MOST_FOLDS:
                raise ValueError(f"it makes more than {MOST_FOLDS} splits")
            repeats = repeats_of(splits(), rows)
        if not repeats:
            raise ValueError("it makes no split")
        if library.groups is not None and any(_splits_a_group(folds, library.groups) for folds in repeats):
            raise ValueError("it splits a group of groups=")
    except ValueError as error:
        raise BlendError(f"folds={name} cannot split these rows: {error}. Pass another splitter.") from None
    return [plan_of(folds, library, name, order if folds.runs_forward(order) else None) for folds in repeats]


def _splits_a_group(folds: Folds, groups: Array) -> bool:
    for split in range(len(folds)):
        is_held = np.zeros(groups.max() + 1, bool)
        is_held[groups[folds.fold == split]] = True
        if is_held[groups[folds.training_mask(split)]].any():
            return True
    return False


def _by_time(time: Array, options: Options) -> Plan:
    """Forward chaining over stretches with equally many rows. A moment stays whole, so no fit sees the present.

    TimeSeriesSplit cannot do both: over rows it cuts through moments, and over moments its stretches may differ in
    size without limit.
    """
    sizes = np.bincount(time)
    share_earlier = ((np.cumsum(sizes) - sizes) / len(time))[time]
    if options.holdout:
        warm_up = FEWEST_BLOCKS
        training_share = max(min(1 - options.holdout, share_earlier.max()) - ROUNDING, ROUNDING)
        block = np.minimum(share_earlier / training_share * warm_up, warm_up).astype(int)
    else:
        warm_up = TIME_WARM_UP
        block = (share_earlier * (warm_up + (fold_count(options) or DEFAULT_FOLDS))).astype(int)
    blocks = sorted(blocks_in(block))
    if len(blocks) < 2:
        raise BlendError("--time: nearly all rows have the same time, so none can be held out. Name another column.")
    held_blocks = [held for held in blocks if held >= warm_up] or blocks[-1:]
    splits = [Split(frozenset(blocks[: blocks.index(held)]), frozenset([held])) for held in held_blocks]
    description = f"the last {options.holdout:.0%} in time" if options.holdout else f"{len(splits)} steps in time"
    return Plan(block, splits, description, ordered=True)
