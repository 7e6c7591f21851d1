"""Files such as test_ids.npy or test.csv, which list the ids in the order in which arrays were made."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import PurePosixPath

from blender.core.errors import BlendError
from blender.core.manifest import SideName, Source
from blender.core.remarks import Note, Remark, Skipped
from blender.discovery.columns.layouts import KnownIds, Layout
from blender.discovery.rows.readings import index_ids
from blender.discovery.survey import names
from blender.discovery.survey.candidates import Survey
from blender.loading import Rows, count_rows


def id_lists(survey: Survey, side: SideName, size: int, known: KnownIds) -> list[Source]:
    """Plain lists come before tables of features."""
    found: list[Source] = []
    for candidate in sorted(survey.candidates, key=lambda one: len(one.table.titles) > 1):
        table = candidate.table
        ids: tuple[str, ...] = ()
        if candidate.is_id_list and candidate.named_side in (side, None):
            ids = tuple(table.titles)
        elif side == "test" and names.is_test_features(candidate.stem):
            ids = known.of(candidate)
        with contextlib.suppress(BlendError):  # a damaged table of features is of no concern
            if ids and len(survey.catalog.ids(table, ids)) == size:
                found.append(Source(file=table.name, id=ids))
    return found


def with_listed_ids(
    survey: Survey, layouts: Sequence[Layout], side: SideName, rows: Rows, known: KnownIds, remarks: list[Remark]
) -> list[Layout]:
    """Tables without ids follow a list of these very ids, if one is meant for them."""
    bare = {layout for layout in layouts if _is_bare(layout, rows)} if rows.ids else set()
    if not bare:
        return list(layouts)
    lists = [source for source in id_lists(survey, side, rows.count, known) if rows.are_those_of(source)]
    if not lists:
        _refuse_unread_lists(survey, side)
    result = []
    for layout in layouts:
        lender = _list_for(layout, lists, bare) if layout in bare else None
        if lender and not rows.are_in_order(lender):
            remarks.append(Note(f"Ids for {layout} are taken from {lender.file}"))
            layout = layout.matched_like(lender.but(ids_from=lender.file))
        result.append(layout)
    return result


def _list_for(layout: Layout, lists: list[Source], bare: set[Layout]) -> Source | None:
    """One named after its model; else one in its folder; else one that does not lie with another model's files."""
    folder, others = PurePosixPath(str(layout)).parent, {PurePosixPath(str(other)).parent for other in bare}
    ranked: list[tuple[bool, bool, int, Source]] = []
    for source in lists:
        path = PurePosixPath(source.file)
        plain_list = names.is_id_list(path.stem)
        owner = names.owner_of_ids(path.stem) if plain_list else ()
        if owner and owner != names.key(layout.candidate.stem):
            continue
        if plain_list and path.parent in others and not folder.is_relative_to(path.parent):
            continue
        ranked.append((not owner, path.parent != folder, len(ranked), source))
    return min(ranked)[-1] if ranked else None


def _is_bare(layout: Layout, rows: Rows) -> bool:
    candidate, source = layout.candidate, layout.source
    if candidate.file is None or (candidate.stated and candidate.stated.states_rows) or not source.by_position:
        return False
    return index_ids(layout, rows.catalog) is None and count_rows(source, rows.catalog) == rows.count


def _refuse_unread_lists(survey: Survey, side: SideName) -> None:
    for remark in survey.remarks:
        if isinstance(remark, Skipped):
            stem = PurePosixPath(remark.place).stem
            if names.is_id_list(stem) and names.side(stem, ()) == side:
                raise BlendError(
                    f"{remark.place} may give the row order of the files that have no ids, but {remark.reason}\n"
                    "If those are in the usual order, leave it out with --exclude."
                )
