"""Pairing OOF with test predictions. Names propose a pair, and where they match only loosely the values confirm it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from blender.core.distributions import FEWEST_ROWS, distance, quantiles
from blender.core.errors import some
from blender.core.grouping import grouped
from blender.core.remarks import Note, Problem, Remark, Skipped
from blender.core.scales import CONVERSIONS, NO_SCALE, Scale
from blender.discovery.models.named_sides import (
    NamedSide,
    have_disjoint_rows,
    join_fold_files,
    join_numbered_columns,
    join_numbered_files,
    overlapping_folds,
)
from blender.discovery.survey import names
from blender.tables import cells

MOST_EXTRA_WORDS = 2
OTHER_MODEL = 3.0  # a distance: three times the spread apart, or with a twentieth of the spread


@dataclass(frozen=True)
class Pair:
    oof: NamedSide | None = None
    test: NamedSide | None = None
    loosely: bool = False

    @property
    def first(self) -> NamedSide:
        side = self.oof or self.test
        assert side is not None
        return side


def pair(oofs: list[NamedSide], tests: list[NamedSide], scale_free: bool, remarks: list[Remark]) -> list[Pair]:
    """Exact matches go first. A side without a partner is a Pair by itself."""
    oofs, tests = _with_folds_joined(oofs, tests, remarks)
    in_folder = Counter(side.folders for side in (*oofs, *tests))
    pairs: list[Pair] = []

    def join(oof: NamedSide, rivals: list[NamedSide], loosely: bool) -> None:
        test = _partner(oof, rivals, remarks)
        pairs.append(Pair(oof, test, loosely))
        oofs.remove(oof)
        tests.remove(test)
        for rival in rivals:
            if rival is not test and (rival.hard > test.hard or rival.is_like(test)):
                tests.remove(rival)
                remarks.append(Skipped(str(rival), f"another form of {test}"))

    for key, loosely in (
        (_by_path, False),
        (_by_title, False),
        (_by_stamp, True),
        (_by_loose_path, True),
        (_by_loose_name, True),
    ):
        theirs = grouped(tests, key)
        for value, group in grouped(oofs, key).items():
            if value is None or value not in theirs:
                continue
            if len(group) > 1 and key is _by_path:  # such as the same OOF saved in two formats
                group = [_partner(theirs[value][0], group, remarks)]
            if len(group) > 1 or (len(theirs[value]) > 1 and key in (_by_title, _by_stamp)):
                continue
            if key is not _by_stamp or _names_agree(group[0], theirs[value][0]):
                join(group[0], theirs[value], loosely)
    near = {oof: [test for test in tests if _is_near(oof, test, in_folder)] for oof in oofs}
    wanted = Counter(test for rivals in near.values() for test in rivals)
    for oof, rivals in near.items():
        if rivals and all(wanted[test] == 1 for test in rivals):
            join(oof, rivals, loosely=True)
    return [*_confirmed(pairs, scale_free, remarks), *map(Pair, oofs), *(Pair(test=test) for test in tests)]


def _with_folds_joined(
    oofs: list[NamedSide], tests: list[NamedSide], remarks: list[Remark]
) -> tuple[list[NamedSide], list[NamedSide]]:
    oofs = join_numbered_files(join_fold_files(oofs, remarks), have_disjoint_rows, remarks)
    remarks += [problem for oof in oofs for problem in overlapping_folds(oof)]
    tests = join_fold_files(tests, remarks)
    oof_keys, test_keys = {oof.key for oof in oofs}, {test.key for test in tests}

    def share_one_oof(whole: NamedSide, group: list[NamedSide]) -> bool:
        return whole.key in oof_keys and whole.key not in test_keys and oof_keys.isdisjoint(side.key for side in group)

    return oofs, join_numbered_columns(join_numbered_files(tests, share_one_oof, remarks), oofs, remarks)


def _by_path(side: NamedSide) -> Hashable:
    return side.key


def _by_title(side: NamedSide) -> Hashable:
    return names.key(side.title) or None


def _by_stamp(side: NamedSide) -> Hashable:
    return names.time_stamp(side.title) or None


def _by_loose_path(side: NamedSide) -> Hashable:
    return "".join(word for part in side.path for word in names.loose_key(part))


def _by_loose_name(side: NamedSide) -> Hashable:
    name = next((bare for part in reversed(side.path) if (bare := names.bare(part))), "")
    return "".join(sorted(names.loose_key(name))) or None


def _names_agree(oof: NamedSide, test: NamedSide) -> bool:
    ours, theirs = (set(names.loose_key(side.title)) for side in (oof, test))
    return ours <= theirs or theirs <= ours


def _is_near(oof: NamedSide, test: NamedSide, in_folder: Counter[tuple[str, ...]]) -> bool:
    """One name is the other plus a word or two; or the two are all that their folder holds."""
    if oof.hard != test.hard:
        return False
    ours, theirs = (set(names.loose_key(side.title)) for side in (oof, test))
    if oof.folders == test.folders and in_folder[oof.folders] == 2:
        return bool(oof.folders or not ours or not theirs or ours & theirs)
    return bool(ours and theirs) and (ours < theirs or theirs < ours) and len(ours ^ theirs) <= MOST_EXTRA_WORDS


def _partner(side: NamedSide, rivals: list[NamedSide], remarks: list[Remark]) -> NamedSide:
    """Of several: scores before labels, 'oof' before 'train', then the side's own format and folder."""
    path = PurePosixPath(side.entry.files[0])
    preferences: list[Callable[[NamedSide], bool]] = [
        lambda rival: not rival.hard,
        lambda rival: names.has(rival.stem, names.OOF_WORDS),
        lambda rival: not names.has(rival.stem, {"train", "training"}),
        lambda rival: rival.entry.files[0].endswith(path.suffix),
        lambda rival: PurePosixPath(rival.entry.files[0]).parent == path.parent,
    ]
    for preferred in preferences:
        rivals = [rival for rival in rivals if preferred(rival)] or rivals
    if not all(rivals[0].is_like(rival) for rival in rivals[1:]):
        remedy = "Leave out the wrong ones with --exclude, or list the model's files in blend.toml."
        remarks.append(Problem(str(side), f"it could pair with {some(rivals)}, which differ. {remedy}"))
    return rivals[0]


def _confirmed(pairs: list[Pair], scale_free: bool, remarks: list[Remark]) -> list[Pair]:
    """If most pairs differ between their sides, that is the data's doing, and says nothing against one of them."""
    unsure = [one for one in pairs if one.loosely or not one.first.key]
    unlike = [] if scale_free else list(filter(_are_unlike, unsure))
    if unlike and len(pairs) > 1 and 2 * sum(map(_are_unlike, pairs)) > len(pairs):
        unlike = []
    result = []
    for one in pairs:
        if one in unlike:
            remarks.append(Note(f"Not paired: {one.oof} and {one.test}, whose values are too unlike to be one model's"))
            result += [Pair(oof=one.oof), Pair(test=one.test)]
        else:
            if one.loosely:
                remarks.append(Note(f"Paired loosely: {one.oof} with {one.test}"))
            result.append(one)
    return result


def _are_unlike(one: Pair) -> bool:
    """On every usual scale."""
    oof, test = one.oof, one.test
    if not (oof and test) or oof.hard or test.hard or not oof.width == test.width == 1:
        return False
    ours, theirs = oof.preview[0], test.preview[0]
    if len(theirs) < FEWEST_ROWS:
        return False
    ours = np.where(ours == 0, np.nan, ours) if (theirs != 0).all() else ours  # rows that no fold filled
    first, second = (quantiles(cells.numbers(column, "")[None]) for column in (ours, theirs))
    gaps = []
    for scale in (NO_SCALE, Scale("logit"), *CONVERSIONS):
        gaps += [
            distance(scale.convert(second), first, len(theirs)),
            distance(second, scale.convert(first), len(theirs)),
        ]
    return min(gaps) > OTHER_MODEL
