"""From placed tables to named models."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from blender.core.errors import BlendError, some
from blender.core.findings import Finding
from blender.core.grouping import grouped
from blender.core.manifest import SIDES, SideName
from blender.core.remarks import Note, Remark, Skipped
from blender.core.statistics import MIN_ROWS
from blender.discovery.columns.layouts import Layout
from blender.discovery.models.named_sides import PREVIEW_ROWS, NamedSide, joined, named_sides
from blender.discovery.models.pairing import Pair, pair
from blender.discovery.rows.labels import Labels
from blender.discovery.survey import names
from blender.discovery.survey.candidates import Goal
from blender.loading import Rows, read_cells
from blender.tables import cells
from blender.tables.titles import title_key


def find_models(
    layouts: Mapping[SideName, Sequence[Layout]],
    rows: Mapping[SideName, Rows],
    labels: Labels | None,
    expected: Collection[str],
    goal: Goal,
    remarks: list[Remark],
) -> dict[str, Pair]:
    """`expected` are the titles that a prediction's column is likely to have: the targets', and the submission's."""
    every = [layout for side in layouts.values() for layout in side]
    for layout in every:
        remarks += _dropped_columns(layout)
    stated = any(layout.candidate.model is not None for layout in every)
    folders = (
        [] if stated else [layout.candidate.file.path.parent.resolve() for layout in every if layout.candidate.file]
    )
    base = os.path.commonpath(folders) if folders else ""
    oofs, tests = (named_sides(layouts[side], rows[side], base) if layouts.get(side) else [] for side in SIDES)
    if stated:
        return _as_stated(oofs, tests)

    pairs = pair(oofs, tests, goal.scale_free, remarks)
    if labels:
        pairs = _without_copies_of_labels(pairs, labels, remarks)
    pairs = _without_unmarked(pairs, set(map(title_key, expected)), goal, remarks)
    return dict(sorted(zip(_names([one.first for one in pairs]), pairs, strict=True), key=lambda item: item[0]))


def _dropped_columns(layout: Layout) -> list[Remark]:
    remarks: list[Remark] = []
    dropped = layout.columns.dropped
    if errors := [title for title in dropped if names.has(title, names.ERROR_WORDS)]:
        message = f"{layout}: columns that may give the target away are not taken for models: {some(errors)}."
        remarks.append(Finding("leak", None, message))
    if others := [title for title in dropped if title not in errors]:
        remarks.append(Note(f"Not predictions, in {layout}: {some(others)}"))
    return remarks


def _as_stated(oofs: list[NamedSide], tests: list[NamedSide]) -> dict[str, Pair]:
    """Several tables on one side are the model's folds."""
    own_oofs, own_tests = (grouped(sides, lambda side: side.candidate.model) for sides in (oofs, tests))
    return {
        str(name): Pair(*(joined(own[name]) if name in own else None for own in (own_oofs, own_tests)))  # type: ignore[arg-type]
        for name in own_oofs | own_tests
    }


def _without_copies_of_labels(pairs: list[Pair], labels: Labels, remarks: list[Remark]) -> list[Pair]:
    """The labels again, or a transform of them, with no test file: a by-product of training."""
    lone = [one.oof for one in pairs if one.oof and not one.test and one.oof.width == 1]
    if not lone or lone[0].rows.count < MIN_ROWS:
        return pairs
    truth = read_cells(labels.sources, lone[0].rows.subsample(PREVIEW_ROWS))
    orders = [cells.codes(column) for column in truth]
    copies = []
    for side in lone:
        own = cells.codes(side.preview[0])
        if any(
            len(own) == len(order) and ((own == order).all() or (own == order.max() - order).all()) for order in orders
        ):
            remarks.append(Skipped(str(side), "a copy of the labels, or a transform of them"))
            copies.append(side)
    return [one for one in pairs if one.oof not in copies]


def _without_unmarked(pairs: list[Pair], expected: set[str], goal: Goal, remarks: list[Remark]) -> list[Pair]:
    """Beside sure models, a lone file that nothing marks as a prediction must have the submission's column."""

    def is_unsure(one: Pair) -> bool:
        candidate = one.first.candidate
        if (one.oof and one.test) or candidate.is_marked:
            return False
        if one.oof and names.labels_rank(candidate.stem) == 0:
            return True
        return candidate.table.header and expected.isdisjoint(map(title_key, candidate.table.titles))

    unsure, sure = [one for one in pairs if is_unsure(one)], [one for one in pairs if not is_unsure(one)]
    unsure_tests = {one.test.entry.files[0] for one in unsure if one.test}
    sure_tests = sum(one.test is not None for one in sure)
    if not sure:
        return pairs
    if goal.needs_test and len(unsure_tests) > sure_tests:
        raise BlendError(
            f"{len(unsure_tests):,} files have the test rows and may be predictions, but nothing marks them so "
            f"({some(sorted(unsure_tests), 3)}), and only {sure_tests:,} are marked. "
            "Add --test GLOB if they are predictions, or --exclude GLOB if they are not."
        )
    for one in unsure:
        option = "--test" if one.test else "--oof"
        remarks.append(
            Skipped(one.first.entry.files[0], f"nothing marks it as a prediction; {option} would", alike=True)
        )
    return sure


def _names(sides: list[NamedSide]) -> list[str]:
    """The file's stem (or folder, or column) less the role words; where names clash, with folders before it."""
    paths = [[name for part in side.path if (name := names.bare(part))] or [side.stem] for side in sides]
    chosen = [path[-1] for path in paths]
    for depth in range(2, max(map(len, paths), default=0) + 1):
        uses = Counter(chosen)
        chosen = ["/".join(path[-depth:]) if uses[name] > 1 else name for name, path in zip(chosen, paths, strict=True)]
    result: dict[str, None] = {}
    for name, side in zip(chosen, sides, strict=True):
        distinct, number = side.title if name in result else name, 1
        while distinct in result:
            number += 1
            distinct = f"{name}_{number}"
        result[distinct] = None
    return list(result)
