"""Files such as test_ids.npy or test.csv, which list the ids in the order in which arrays were made."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import PurePosixPath

from blender.core.errors import BlendError
from blender.core.manifest import SideName, Source
from blender.core.remarks import Note, Remark, Skipped
from blender.discovery import names
from blender.discovery.layouts import KnownIds, Layout
from blender.discovery.readings import index_ids
from blender.discovery.survey import Survey
from blender.loading import Rows, count_rows


def id_lists(survey: Survey, side: SideName, size: int, known: KnownIds) -> list[Source]:
    """Plain lists come before tables of features."""
    found: list[Source] = []
    for candidate in sorted(survey.candidates, key=lambda one: len(one.table.titles) > 1):
        table = candidate.table
        ids: tuple[str, ...] = ()
        if names.is_id_list(candidate.stem) and len(table.titles) == 1 and candidate.named_side in (side, None):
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
    """Tables without ids follow a list of these very ids that lies beside them, or else any such list."""
    bare = {layout for layout in layouts if _is_bare(layout, rows)} if rows.ids else set()
    if not bare:
        return list(layouts)
    lists = [source for source in id_lists(survey, side, rows.count, known) if rows.are_those_of(source)]
    if not lists:
        _refuse_unread_lists(survey, side)
    result = []
    for layout in layouts:
        if layout in bare and lists:
            folder = PurePosixPath(str(layout)).parent
            lender = min(lists, key=lambda source: PurePosixPath(source.file).parent != folder)
            if not rows.are_in_order(lender):
                remarks.append(Note(f"Ids for {layout} are taken from {lender.file}"))
                layout = layout.matched_like(lender.but(ids_from=lender.file))
        result.append(layout)
    return result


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
