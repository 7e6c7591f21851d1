"""Joining the folds of a model, pairing OOF with test predictions, and naming the models."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np

from blender.core.arrays import subsample
from blender.core.errors import some
from blender.core.options import ModelFiles
from blender.core.spaces import ranks
from blender.reading import cells, names, walk
from blender.reading.found import Found, Raw
from blender.reading.sheets import Sheet, averaged

MOST_EXTRA_WORDS = 2


@dataclass(eq=False)
class Piece:
    """One model's predictions on one side."""

    raw: Raw
    folders: tuple[str, ...]  # below the folder that all files share
    stem: str
    label: str = ""  # its column's name, in a file that holds several models

    @property
    def title(self) -> str:
        """Its own name: the column's, unless that is a mere number, else the file's."""
        if self.label and not names.bare(self.label).isdecimal() and names.bare(self.label):
            return self.label
        return f"{self.stem}_{self.label}" if self.label else self.stem

    @property
    def path(self) -> list[str]:
        return [*self.folders, *[self.stem] * (self.title == self.label), self.title]

    @cached_property
    def hard(self) -> bool:
        return all(map(cells.is_whole, self.raw.columns))


def pieces_of(sheets: list[Sheet], base: str, partial: bool, notes: list[str]) -> list[Piece]:
    """A piece for each model in the sheets; files that differ only by a fold number become one."""
    folds: dict[Hashable, list[Piece]] = defaultdict(list)
    whole = []
    for sheet in sheets:
        file = sheet.table.file
        folders = tuple(os.path.relpath(file.path.parent.resolve(), base).split(os.sep))
        for label, columns in sheet.models.items():
            label = label if len(sheet.models) > 1 else ""
            raw = Raw(columns, f"{file}, column {label}" if label else str(file), (str(file),), label, sheet.by_name)
            piece = Piece(raw, tuple(folder for folder in folders if folder != "."), file.stem, label)
            parts = [*piece.folders, piece.stem]
            if any(names.without_fold(part) is not None for part in parts):
                shorter = [part if (less := names.without_fold(part)) is None else less for part in parts]
                folds[tuple(shorter), label, len(columns)].append(piece)
            else:
                whole.append(piece)
    present = {_exact(piece): piece for piece in whole}
    for key, group in folds.items():
        numbers = [number for piece in group for number in names.fold_numbers("/".join([*piece.folders, piece.stem]))]
        if len(group) == 1 or min(numbers) > 1 or max(numbers) > 2 * len(group):  # kfold5 and kfold10 are two models
            whole += group
            continue
        *outer, stem = key[0]  # type: ignore[index]
        joined = _joined(replace(group[0], folders=tuple(filter(None, outer)), stem=stem), group, partial)
        files, sibling = f"{len(group)} per-fold files such as {group[0].raw.place}", present.get(_exact(joined))
        if sibling and (partial or _same_run(sibling, joined, within=0.02)):
            notes.append(f"Left aside {files}: {sibling.raw.place} is their combination")
        else:
            whole.append(replace(joined, stem=f"{stem}_folds") if sibling and not sibling.hard else joined)
            notes.append(f"Joined {files} into one model")
    return whole


def _joined(piece: Piece, group: list[Piece], partial: bool) -> Piece:
    columns = [averaged(list(folds), partial) for folds in zip(*(p.raw.columns for p in group), strict=True)]
    files = tuple(dict.fromkeys(file for p in group for file in p.raw.files))
    return replace(piece, raw=replace(piece.raw, columns=columns, files=files))


def _exact(piece: Piece) -> Hashable:
    return tuple(word for part in piece.path for word in names.key(part))


def _own(piece: Piece) -> Hashable:
    return names.key(piece.title) or None


def _nearest_name(piece: Piece) -> str:
    return next((name for part in reversed(piece.path) if (name := names.bare(part))), "")


def _loose(piece: Piece) -> Hashable:
    return "".join(word for part in piece.path for word in names.loose_key(part))


def _loose_own(piece: Piece) -> Hashable:
    return "".join(sorted(names.loose_key(_nearest_name(piece)))) or None


def pair(oofs: list[Piece], tests: list[Piece], found: Found) -> None:
    """Fill `found.oof` and `found.test`. Exact matches go first, and each loose one is noted."""
    oofs = _numbered_joined(oofs, _disjoint, found)
    keys = {_exact(oof) for oof in oofs}

    def share_one_oof(whole: Piece, group: list[Piece]) -> bool:
        return _exact(whole) in keys - set(map(_exact, tests)) and keys.isdisjoint(map(_exact, group))

    tests = _fold_columns_joined(oofs, _numbered_joined(tests, share_one_oof, found), found)
    everything, pairs = [*oofs, *tests], []
    oofs, tests = list(oofs), list(tests)

    def join(oof: Piece, rivals: list[Piece], loosely: bool) -> None:
        test = _partner(oof, rivals, found)
        pairs.append((oof, test))
        oofs.remove(oof)
        tests.remove(test)
        for rival in rivals:
            if rival is not test and (rival.hard > test.hard or _same_run(rival, test)):
                tests.remove(rival)
                found.skipped[rival.raw.place] = f"another form of {test.raw.place}"
        if loosely:
            found.notes.append(f"Paired loosely: {oof.raw.place} with {test.raw.place}")

    def by(key: Callable[[Piece], Hashable], loosely: bool) -> None:
        own, theirs = _grouped(oofs, key), _grouped(tests, key)
        for value, group in own.items():
            if value is not None and value in theirs:
                if len(group) > 1 and key is _exact:  # such as the same OOF saved in two formats
                    group = [_partner(theirs[value][0], group, found)]
                if len(group) == 1 and (len(theirs[value]) == 1 or key is not _own):
                    join(group[0], theirs[value], loosely)

    for key, loosely in ((_exact, False), (_own, False), (_loose, True), (_loose_own, True)):
        by(key, loosely)
    near = {oof: [test for test in tests if _near(oof, test, everything)] for oof in oofs}
    wanted = Counter(test for rivals in near.values() for test in rivals)
    for oof, rivals in near.items():
        if rivals and all(wanted[test] == 1 for test in rivals):
            join(oof, rivals, loosely=True)

    models = [*pairs, *((oof, None) for oof in oofs), *((None, test) for test in tests)]
    for name, (oof_piece, test_piece) in sorted(zip(_names(models), models, strict=True), key=lambda item: item[0]):
        for side, piece in ((found.oof, oof_piece), (found.test, test_piece)):
            if piece:
                side[name] = piece.raw


def as_listed(models: dict[str, ModelFiles], oofs: list[Sheet], tests: list[Sheet], found: Found) -> None:
    """Models whose files the user names outright."""
    for name, files in models.items():
        for side, paths, sheets in ((found.oof, files.oof, oofs), (found.test, files.test, tests)):
            wanted = {file.path.resolve() for file in walk.find(paths, {})}
            own = [sheet for sheet in sheets if sheet.table.file.path.resolve() in wanted]
            group = [piece for sheet in own for piece in pieces_of([sheet], os.sep, True, [])]
            group = [piece for piece in group if names.key(piece.label) == names.key(name)] or group
            if len(group) > len(own):
                found.refuse(str(own[0]), f"it holds several models, and none is named {name}. Rename its column.")
            elif group:
                side[name] = _joined(group[0], group, partial=side is found.oof).raw


def _grouped(pieces: list[Piece], key: Callable[[Piece], Hashable]) -> dict[Hashable, list[Piece]]:
    groups = defaultdict(list)
    for piece in pieces:
        groups[key(piece)].append(piece)
    return groups


def _numbered_joined(pieces: list[Piece], are_folds: Callable[[Piece, list[Piece]], bool], found: Found) -> list[Piece]:
    """x_0, x_1, ... may be models or the folds of one."""
    result = []
    for group in _grouped(
        pieces, lambda p: (p.folders, names.without_number(p.stem), p.label, len(p.raw.columns))
    ).values():
        whole = replace(group[0], stem=names.without_number(group[0].stem))
        if len({piece.stem for piece in group} - {whole.stem}) == len(group) > 1 and are_folds(whole, group):
            result.append(_joined(whole, group, partial=are_folds is _disjoint))
            found.notes.append(f"Joined {len(group)} per-fold files such as {whole.raw.place} into one model")
        else:
            result += group
    return result


def _disjoint(whole: Piece, group: list[Piece]) -> bool:
    return bool(sum(~cells.absent(piece.raw.columns[0]) for piece in group).max() == 1)  # type: ignore[union-attr]


def _fold_columns_joined(oofs: list[Piece], tests: list[Piece], found: Found) -> list[Piece]:
    """Numbered test columns beside a single OOF of that name are its folds."""
    single, result = {_exact(oof) for oof in oofs if not oof.label}, []
    for group in _grouped(tests, lambda piece: piece.raw.files).values():
        whole = replace(group[0], label="", raw=replace(group[0].raw, place=group[0].raw.files[0], column=""))
        if len(group) > 1 and _exact(whole) in single and all(names.bare(p.label).isdecimal() for p in group):
            result.append(_joined(whole, group, partial=False))
            found.notes.append(f"Averaged the {len(group)} columns of {whole.raw.place} as the folds of one model")
        else:
            result += group
    return result


def _near(oof: Piece, test: Piece, everything: list[Piece]) -> bool:
    """One name is the other plus a word or two; or the two are all that their folder holds."""
    if oof.hard != test.hard:
        return False
    ours, theirs = (set(names.loose_key(piece.title)) for piece in (oof, test))
    alone = oof.folders == test.folders and sum(piece.folders == oof.folders for piece in everything) == 2
    if alone or not ours or not theirs:
        return alone and bool(oof.folders or not ours or not theirs or ours & theirs)
    return (ours < theirs or theirs < ours) and len(ours ^ theirs) <= MOST_EXTRA_WORDS


def _partner(piece: Piece, rivals: list[Piece], found: Found) -> Piece:
    """Of several candidates: scores before labels, 'oof' before 'train', then the piece's format and folder."""
    path = PurePosixPath(piece.raw.files[0])
    preferences: list[Callable[[Piece], bool]] = [
        lambda rival: not rival.hard,
        lambda rival: names.has(rival.stem, names.OOF_WORDS),
        lambda rival: not names.has(rival.stem, {"train", "training"}),
        lambda rival: rival.raw.files[0].endswith(path.suffix),
        lambda rival: PurePosixPath(rival.raw.files[0]).parent == path.parent,
    ]
    for preferred in preferences:
        rivals = [rival for rival in rivals if preferred(rival)] or rivals
    if not all(_same_run(rivals[0], rival) for rival in rivals[1:]):
        found.refuse(
            piece.raw.place,
            f"it could pair with {some(rival.raw.place for rival in rivals)}, which differ. "
            "Leave out the wrong ones with --exclude, or list the model's files in blend.toml.",
        )
    return rivals[0]


def _same_run(first: Piece, second: Piece, within: float = 1e-3) -> bool:
    ours, theirs = first.raw.columns[0], second.raw.columns[0]
    if not (cells.is_numeric(ours) and cells.is_numeric(theirs)):
        return bool(cells.text(ours).equals(cells.text(theirs)))
    rows = subsample(len(ours), 5_000)
    return bool(np.abs(ranks(ours[rows]) - ranks(theirs[rows])).mean() < within)


def _names(models: list[tuple[Piece | None, Piece | None]]) -> list[str]:
    """The file's stem (or folder, or column) less the role words; where names clash, with folders before it."""
    pieces = [next(piece for piece in model if piece) for model in models]
    paths = [[name for part in piece.path if (name := names.bare(part))] or [piece.stem] for piece in pieces]
    chosen = [path[-1] for path in paths]
    for depth in range(2, max(map(len, paths), default=0) + 1):
        clashes = Counter(chosen)
        chosen = [
            "/".join(path[-depth:]) if clashes[name] > 1 else name for name, path in zip(chosen, paths, strict=True)
        ]
    result: list[str] = []
    for name, piece in zip(chosen, pieces, strict=True):
        options = [name, piece.title, *(f"{name}_{number}" for number in range(2, len(chosen) + 2))]
        result.append(next(option for option in options if option not in result))
    return result
