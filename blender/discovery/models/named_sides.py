"""One model's predictions on one side, with the names that they were found under. Per-fold files are joined here."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blender.core.errors import BlendError
from blender.core.grouping import grouped
from blender.core.manifest import SideEntry
from blender.core.remarks import Note, Problem, Remark
from blender.core.spaces import ranks
from blender.discovery.columns.layouts import Layout
from blender.discovery.columns.prediction_columns import Group, are_numbered_folds
from blender.discovery.survey import names
from blender.discovery.survey.candidates import Candidate
from blender.loading import Rows, columns_of, read_cells
from blender.tables import Column, cells

PREVIEW_ROWS = 4_000
SAME_RUN = 1e-3  # the mean gap in rank between two savings of one run, as a share of the rows
COMBINATION = 0.02  # the same, between the mean of a model's folds and another way of combining them


@dataclass(frozen=True, eq=False)
class NamedSide:
    entry: SideEntry
    rows: Rows
    candidate: Candidate  # the first, if it has several files
    folders: tuple[str, ...] = ()  # below the folder that all files share
    stem: str = ""

    def __str__(self) -> str:
        return self.entry.place

    @property
    def label(self) -> str:
        return self.entry.label

    @property
    def title(self) -> str:
        """Its own name: the column's, unless that is a mere number, else the file's."""
        if not self.label:
            return self.stem
        bare = names.bare(self.label)
        return self.label if bare and not bare.isdecimal() else f"{self.stem}_{self.label}"

    @cached_property
    def path(self) -> tuple[str, ...]:
        return (*self.folders, self.stem, self.title) if self.title == self.label else (*self.folders, self.title)

    @cached_property
    def key(self) -> tuple[str, ...]:
        """What a model's two sides have in common, if they were named alike."""
        return tuple(word for part in self.path for word in names.key(part))

    @property
    def width(self) -> int:
        return len(self.entry.sources[0].columns)

    @cached_property
    def hard(self) -> bool:
        return all(map(cells.is_whole, columns_of(self.entry.sources[0], self.rows.catalog)))

    @cached_property
    def preview(self) -> list[Column]:
        """Its cells on the same few rows as every other model's."""
        try:
            return read_cells(self.entry.sources, self.rows.subsample(PREVIEW_ROWS))
        except BlendError:  # loading names the fault
            return columns_of(self.entry.sources[0], self.rows.catalog)

    def is_like(self, other: NamedSide, within: float = SAME_RUN) -> bool:
        ours, theirs = self.preview[-1], other.preview[-1]
        if len(ours) != len(theirs):
            return False
        if not (cells.is_numeric(ours) and cells.is_numeric(theirs)):
            return bool(cells.text(ours).equals(cells.text(theirs)))
        return bool(np.abs(ranks(ours) - ranks(theirs)).mean() < within)


def named_sides(layouts: Sequence[Layout], rows: Rows, base: str) -> list[NamedSide]:
    found = []
    for layout in layouts:
        candidate, groups = layout.candidate, layout.groups
        folders: tuple[str, ...] = ()
        if candidate.file and not candidate.model:
            below = os.path.relpath(candidate.file.path.parent.resolve(), base).split(os.sep)
            folders = tuple(folder for folder in below if folder != ".")
        for group in groups:
            label = group.label if len(groups) > 1 else candidate.label
            found.append(NamedSide(SideEntry(group.sources, label=label), rows, candidate, folders, candidate.stem))
    return found


def joined(folds: Sequence[NamedSide]) -> NamedSide:
    sources = tuple(source for fold in folds for source in fold.entry.sources)
    return replace(folds[0], entry=replace(folds[0].entry, sources=sources))


def join_fold_files(sides: list[NamedSide], remarks: list[Remark]) -> list[NamedSide]:
    """Files, or folders, that differ only by a fold number."""

    def without_folds(side: NamedSide) -> tuple[str, ...]:
        parts = (*side.folders, side.stem)
        return tuple(part if (less := names.without_fold(part)) is None else less for part in parts)

    whole = [side for side in sides if without_folds(side) == (*side.folders, side.stem)]
    present, numbered = {side.key: side for side in whole}, set(sides).difference(whole)
    by_model = grouped(
        (one for one in sides if one in numbered), lambda one: (without_folds(one), one.label, one.width)
    )
    for folds in by_model.values():
        if not names.are_folds(["/".join((*fold.folders, fold.stem)) for fold in folds]):
            whole += folds
            continue
        *folders, stem = without_folds(folds[0])
        model = replace(joined(folds), folders=tuple(filter(None, folders)), stem=stem)
        files, sibling = f"{len(folds)} per-fold files such as {folds[0]}", present.get(model.key)
        if sibling and (not model.rows.each_once or sibling.is_like(model, COMBINATION)):
            remarks.append(Note(f"Left aside {files}: {sibling} is their combination"))
        else:
            whole.append(replace(model, stem=f"{stem}_folds") if sibling and not sibling.hard else model)
            remarks.append(Note(f"Joined {files} into one model"))
    return whole


def join_numbered_files(
    sides: list[NamedSide], are_folds: Callable[[NamedSide, list[NamedSide]], bool], remarks: list[Remark]
) -> list[NamedSide]:
    """x_0, x_1, ... may be models, or the folds of one."""
    result = []
    for group in grouped(
        sides, lambda one: (one.folders, names.without_number(one.stem), one.label, one.width)
    ).values():
        whole = replace(joined(group), stem=names.without_number(group[0].stem))
        if len({side.stem for side in group} - {whole.stem}) == len(group) > 1 and are_folds(whole, group):
            result.append(whole)
            remarks.append(Note(f"Joined {len(group)} per-fold files such as {whole} into one model"))
        else:
            result += group
    return result


def have_disjoint_rows(_: NamedSide, group: list[NamedSide]) -> bool:
    present = [~cells.absent(side.preview[0]) for side in group]
    return len(set(map(len, present))) == 1 and bool(np.sum(present, axis=0).max() == 1)


def join_numbered_columns(tests: list[NamedSide], oofs: list[NamedSide], remarks: list[Remark]) -> list[NamedSide]:
    """Numbered test columns beside a single OOF of that name are its folds."""
    single, result = {oof.key for oof in oofs if not oof.label}, []
    for group in grouped(tests, lambda side: side.entry.files).values():
        whole = joined(group)
        whole = replace(whole, entry=replace(whole.entry, label=""))
        if len(group) == 1 or whole.key not in single or not all(names.bare(side.label).isdecimal() for side in group):
            result += group
        elif are_numbered_folds(whole.candidate.table, [Group(side.label, side.entry.sources) for side in group]):
            result.append(whole)
            remarks.append(Note(f"Averaged the {len(group)} columns of {whole} as the folds of one model"))
        else:
            message = (
                f"its OOF has one column, and its {len(group)} are too unlike to be folds. Save the prediction alone."
            )
            remarks.append(whole.candidate.problem(message, "test"))
    return result


def overlapping_folds(oof: NamedSide) -> list[Remark]:
    """A fold's model saw the other folds' rows, so its predictions for those must not be averaged in."""
    sources = oof.entry.sources
    named = [names.words(f"{source.file} {source.columns[0]}") for source in sources]
    if len(sources) == 1 or (oof.candidate.table.is_array and len(oof.entry.files) == 1):
        return []
    if not all("fold" in words or "kfold" in words for words in named) or not names.REPEAT_WORDS.isdisjoint(named[0]):
        return []
    few = oof.rows.subsample(PREVIEW_ROWS)
    try:
        times = np.sum([~cells.absent(read_cells([source], few)[0]) for source in sources], axis=0)
    except BlendError:  # loading names the fault
        return []
    if 2 * (times == len(sources)).sum() <= (times > 0).sum():
        return []
    message = (
        f"each of its {len(sources)} folds has a value for every training row, so most are not out of fold. Keep each "
        "row's prediction from the fold that held it out. If they are repeats of the validation, name them rep0, rep1."
    )
    return [Problem(str(oof), message, oof.entry.files, "oof")]
