"""How the OOF tables' rows lie among the labels'."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blender.core.errors import about, count, some
from blender.core.findings import Finding
from blender.core.manifest import Source
from blender.core.options import MOST_FOLDS
from blender.core.remarks import Note, Remark, Skipped
from blender.discovery.columns.layouts import KnownIds, Layout
from blender.discovery.rows.id_lists import with_listed_ids
from blender.discovery.rows.labels import Labels, own_labels
from blender.discovery.rows.readings import (
    agreement,
    best_of,
    contradicts,
    is_keyed_by_index,
    likeliest_reading,
    other_order_of_repeats,
    own_ids,
)
from blender.discovery.survey.candidates import Survey
from blender.loading import Rows, columns_of, count_rows, ids_of, read_cells
from blender.tables import Column, Ids

MOST_ORDERS_COMPARED = 20


def labels_that_fit(survey: Survey, labels: Labels, layouts: Sequence[Layout], remarks: list[Remark]) -> Labels:
    """The OOF files' own labels serve if they are all there is, or if no OOF fits the labels file."""
    catalog, first = survey.catalog, labels.sources[0]
    oofs = [one for one in layouts if one.candidate.named_side != "test" and one.candidate.is_marked]
    carrying = [one for one in oofs if len(one.columns.truth) >= len(first.columns)]
    if labels.within_oofs:
        if labels.layout.candidate.named_side == "oof":
            carrying = [one for one in carrying if one.candidate.named_side == "oof"]
        own = own_labels([labels.layout, *carrying], len(first.columns), catalog)
        return replace(own, sources=tuple(source.but(layout=first.layout) for source in own.sources))
    rows = Rows.for_training(labels.sources, catalog)
    if rows.ids and labels.layout.index is not None and first.id == (labels.layout.index,):
        # An index left over from slicing is no id if the OOFs' ids are others.
        keyed = [one.source for one in oofs if one.source.id]
        if keyed and rows.share(keyed[0]) < 1 and count_rows(keyed[0], catalog) == rows.count:
            return replace(labels, sources=(first.but(id=()),))
    if not carrying or survey.labels:
        return labels
    truth = _truth(labels, rows)
    if any(_fits(one.matched_like(likeliest_reading(one, rows, truth)), rows, truth) for one in oofs):
        return labels
    remarks.append(Note(f"Labels: no OOF fits the rows of {labels}, so the OOF files' own are used"))
    return own_labels(carrying, len(first.columns), catalog)


def place_oofs(
    survey: Survey, labels: Labels, oofs: Sequence[Layout], known: KnownIds, remarks: list[Remark]
) -> tuple[Labels, list[Layout]]:
    """Each with its way of matching rows settled. Labels without ids may take them from an OOF."""
    rows = Rows.for_training(labels.sources, survey.catalog)
    truth = _truth(labels, rows)
    if rows.ids is None and not (labels.layout.candidate.stated and labels.layout.candidate.stated.states_rows):
        labels = _with_borrowed_ids(labels, oofs, rows, truth)
        rows = Rows.for_training(labels.sources, survey.catalog)

    placed, misfits = [], []
    for layout in with_listed_ids(survey, oofs, "oof", rows, known, remarks):
        settled = layout.matched_like(likeliest_reading(layout, rows, truth))
        if not _fits(settled, rows, truth):
            misfits.append(settled)
        elif (
            fault := layout.fault
            or other_order_of_repeats(layout, labels.layout, survey.catalog)
            or _faulty_ids(settled, rows)
        ):
            remarks.append(layout.candidate.problem(fault, "oof"))
        else:
            placed.append(settled)
            if extra := round(count_rows(settled.source, survey.catalog) * (1 - rows.share(settled.source))):
                message = f"Dropped {count(extra, 'row')} of {layout}, whose ids are not in {labels}."
                remarks.append(Finding("rows", None, message))
    remarks += [_misfit(layout, rows, alone=not placed) for layout in misfits]

    if labels.layout.candidate.file:
        remarks.append(Note(f"Labels: {labels}, column {some(labels.sources[0].columns)}, {count(rows.count, 'row')}"))
        if loose := [layout for layout in placed if layout.source.by_position or labels.sources[0].ids_from]:
            remarks.append(
                Note(f"Aligned with the labels by position, for want of ids: {some(dict.fromkeys(map(str, loose)), 1)}")
            )
    return labels, placed


def _truth(labels: Labels, rows: Rows) -> Column:
    """The first column of labels, in their own order."""
    with about(labels):
        return read_cells(labels.sources, replace(rows, selection=None))[0]


def _with_borrowed_ids(labels: Labels, oofs: Sequence[Layout], rows: Rows, truth: Column) -> Labels:
    """From the OOF whose order suits the labels best, so that OOFs in other orders can follow it."""
    catalog = rows.catalog
    orders: dict[Ids, tuple[Layout, Source]] = {}
    for layout in oofs:
        source = own_ids(layout, catalog)
        ids = ids_of(source, catalog) if source and not source.is_long else None
        if source and ids and len(ids) == rows.count and not len(ids.repeated):
            orders.setdefault(ids, (layout, source))
    keyed = list(orders.values())[:MOST_ORDERS_COMPARED]
    if not keyed:
        return labels
    in_order = rows.places(keyed[0][1].but(id=()))
    best = best_of([agreement(layout, in_order, truth, catalog) for layout, _ in keyed]) if len(keyed) > 1 else 0
    layout, source = keyed[best]
    reading = likeliest_reading(layout, rows, truth)
    if not reading.by_position or not _fits(layout.matched_like(reading), rows, truth):
        return labels  # its ids are the labels' row numbers, or it is in another order
    return replace(labels, sources=(labels.sources[0].but(id=source.id, ids_from=source.ids_from or source.file),))


def _fits(layout: Layout, rows: Rows, truth: Column) -> bool:
    """Its rows can be found among the labels', and where no ids vouch for that, its own labels do not deny it."""
    if not rows.share(layout.source):
        return False
    if not layout.columns.truth or (layout.source.id and not rows.source.ids_from and not is_keyed_by_index(rows)):
        return True
    places = rows.places(layout.source)
    return places is not None and not contradicts(columns_of(layout.truth, rows.catalog)[0], places, truth)


def _faulty_ids(layout: Layout, rows: Rows) -> str:
    """As many rows as the labels, but other ids among them: those are misspelled, and not rows from outside."""
    ids = ids_of(layout.source, rows.catalog)
    if not (ids and rows.ids) or len(ids) != rows.count or rows.share(layout.source) == 1:
        return ""
    strangers = np.flatnonzero(ids.places_in(rows.ids) < 0)
    shown = some(map(ids.shown, strangers[:3].tolist()))
    return (
        f"it has {count(len(strangers), 'id')} not in {rows} ({shown}), and lacks as many. "
        "Save it again with the ids spelled as they are there."
    )


def _misfit(layout: Layout, rows: Rows, alone: bool) -> Remark:
    """Beside sound OOFs, one of other rows is skipped; one that was stated, or has as many rows, is a fault."""
    as_many = count_rows(layout.source, rows.catalog) == rows.count
    if rows.share(layout.source):
        message = f"it has no ids, and its own labels are not in the order of {rows}. Save it with an id column."
    else:
        message = rows.why_unmatched(layout.source)
    if alone or as_many or layout.candidate.model:
        return layout.candidate.problem(message, "oof")
    large = count_rows(layout.source, rows.catalog) * MOST_FOLDS >= rows.count  # else it is a table of scores
    return Skipped(str(layout), message.partition(". ")[0], alike=layout.candidate.is_marked and large)
