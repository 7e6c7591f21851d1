"""The ways in which a table's rows may lie among the training or test rows, and the evidence between them.

An id column means what it says. A saved index has up to three: it holds ids, or row numbers, or nothing of use.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from blender.core.arrays import NO_ITEM, Array, subsample
from blender.core.errors import BlendError
from blender.core.manifest import Source
from blender.core.statistics import correlation
from blender.discovery.columns.id_columns import is_index
from blender.discovery.columns.layouts import Layout
from blender.loading import Rows, columns_of, count_rows, ids_of, table_of
from blender.tables import Catalog, Column, Ids, cells

COMPARED_ROWS = 20_000
CLEARLY_BETTER = 2.0  # standard errors
NEARLY = 0.5  # a table with this share of the rows is meant for them
SAME_LABELS = 0.99
MOST_CLASSES = 20  # more distinct values than this are quantities
RESCALED_CORRELATION = 0.7  # by rank, of a copy that was rescaled, rounded or put in buckets
MOST_PAIRS_PER_CLASS = 1.2  # a recoded copy pairs each of its values with one label


def index_ids(layout: Layout, catalog: Catalog) -> Ids | None:
    """The saved index, unless it merely counts the rows, as pandas and R do by default."""
    if layout.index is None or layout.table.default_index:
        return None
    ids = catalog.ids(layout.table, [layout.index])
    return None if _is_consecutive(ids.numbers) and ids.numbers[0] in (0, 1) else ids  # type: ignore[index]


def own_ids(layout: Layout, catalog: Catalog) -> Source | None:
    """Its rows by their ids, or by an index that tells them apart."""
    if layout.source.id:
        return layout.source
    ids = index_ids(layout, catalog)
    return layout.source.but(id=(layout.index,)) if ids and not len(ids.repeated) else None


def readings(layout: Layout, rows: Rows) -> list[Source]:
    """The likeliest first."""
    source, catalog, stated = layout.source, rows.catalog, layout.candidate.stated
    if (stated and stated.states_rows) or source.is_long or source.ids_from or source.row_number is not None:
        return [source]
    by_position = source.but(id=())
    if source.id and rows.ids:
        if rows.source.ids_from and not rows.each_once and not rows.share(source):
            return [by_position]  # the labels have no ids of their own, and those of another OOF are not binding
        return [source, *_as_row_numbers(source, rows)]
    if len(source.id) > 1:
        return [by_position]
    key = source.id[0] if source.id else layout.index
    if key is None:
        return [source]
    by_id = source.but(id=(key,))
    ids = ids_of(source, catalog) or index_ids(layout, catalog)
    if ids is None:
        if not _may_count_ids(layout, rows):
            return [by_position]
        return [by_id, by_position] if is_keyed_by_index(rows) else [by_position, by_id]
    if ids is rows.ids:
        return [by_id]

    found, numbers = [], ids.numbers
    matched = rows.share(by_id) if rows.ids else 0
    # An index left over from slicing may be one off the ids, and then matches nearly all of them.
    if matched == 1 or (matched >= NEARLY and not _is_consecutive(numbers)):
        found.append(by_id)
    may_be_places = not (is_keyed_by_index(rows) or (rows.each_once and len(ids.repeated)))
    if numbers is not None and may_be_places and (not source.id or len(ids) == rows.count):
        firsts = [first for first in (0, 1) if first <= numbers.min() and numbers.max() < rows.count + first]
        found += [by_position.but(row_number=key, first_row=first) for first in firsts]
    in_own_order = numbers is not None and bool((np.diff(numbers) > 0).all())
    if len(ids) == rows.count and (not rows.each_once or rows.ids is None or (in_own_order and not found)):
        found.insert(0 if source.id else len(found), by_position)
    return found or [by_id if rows.ids else by_position]


def _as_row_numbers(source: Source, rows: Rows) -> list[Source]:
    """An OOF's id column that is not the labels' may only number the rows. The labels must then clearly show it."""
    ids = ids_of(source, rows.catalog)
    if rows.each_once or ids is None or ids is rows.ids or len(ids) != rows.count or rows.share(source) == 1:
        return []
    numbers = ids.numbers
    if numbers is None or numbers.min() not in (0, 1) or np.ptp(numbers) != rows.count - 1:
        return []
    return [source.but(id=(), row_number=source.id[0], first_row=int(numbers.min()))]


def is_keyed_by_index(rows: Rows) -> bool:
    source = rows.source
    if len(source.id) != 1:
        return False
    table = rows.catalog.table(source.ids_from, source.id) if source.ids_from else table_of(source, rows.catalog)
    return is_index(table, source.id[0]) or source.id[0] in table.index


def _may_count_ids(layout: Layout, rows: Rows) -> bool:
    """A default index may hold ids where those are the same numbers in another order, or some of them."""
    numbers = rows.ids.numbers if rows.ids else None
    size = count_rows(layout.source, rows.catalog)
    if numbers is None or numbers.min() < 0 or numbers.max() > size:
        return False
    if size == rows.count and _is_consecutive(numbers):
        return False
    if size != rows.count and (rows.each_once or layout.candidate.named_side != "oof"):
        return False
    return round(rows.share(layout.source.but(id=(layout.index,))) * size) == rows.count


def _is_consecutive(numbers: Array | None) -> bool:
    return numbers is not None and bool((np.diff(numbers) == 1).all())


def share(layout: Layout, rows: Rows | None) -> float:
    """The share of its rows that can be these rows."""
    return max(rows.share(reading) for reading in readings(layout, rows)) if rows else 0.0


def is_among(layout: Layout, rows: Rows) -> bool:
    """It has exactly these rows."""
    return any(rows.are_those_of(reading) for reading in readings(layout, rows))


def same_places(first: Source, second: Source, rows: Rows) -> bool:
    return np.array_equal(rows.places(first), rows.places(second))  # type: ignore[arg-type]


def certain_reading(layout: Layout, rows: Rows) -> Source:
    """Where no labels can decide. Row numbers and ids that disagree stop the run, unless the row order settles it."""
    first, *others = readings(layout, rows)
    if first.id:
        rivals = [] if rows.are_in_order(first) else [other for other in others if other.row_number is not None]
    else:  # in memory a default index is simply there, but someone chose to save this one
        rivals = [] if layout.table.in_memory else [other for other in others if other.id]
    if not all(same_places(first, rival, rows) for rival in rivals):
        raise BlendError(
            f"its index could hold the ids of {rows} or the numbers of its rows. "
            "If they are ids, give the index the id's name; otherwise save it in order, without the index."
        )
    return first


def likeliest_reading(layout: Layout, rows: Rows, labels: Column) -> Source:
    """The first, unless another agrees clearly better with the `labels`, which are in their own order."""
    found = readings(layout, rows)
    if len(found) == 1:
        return found[0]
    return found[best_of([agreement(layout, rows.places(reading), labels, rows.catalog) for reading in found])]


def best_of(agreements: Sequence[float]) -> int:
    best = int(np.argmax(agreements))
    return best if agreements[best] > agreements[0] + CLEARLY_BETTER else 0


def agreement(layout: Layout, places: Array | None, labels: Column, catalog: Catalog) -> float:
    """In standard errors: how closely its own labels, or else its predictions, follow the labels at these places."""
    if places is None:
        return -np.inf
    own = columns_of(layout.truth if layout.columns.truth else layout.source, catalog)
    ours, theirs = _paired_codes(own[0] if layout.columns.truth else own[-1], places, labels)
    return abs(correlation(ours, theirs)) * len(ours) ** 0.5


def _paired_codes(own: Column, places: Array, labels: Column) -> tuple[Array, Array]:
    """Each cell's place among its column's sorted values, which for numbers is a rank."""
    rows = np.flatnonzero(places >= 0)
    rows = rows[subsample(len(rows), COMPARED_ROWS)]
    ours, theirs = cells.codes(cells.take(own, rows)), cells.codes(cells.take(labels, places[rows]))
    both = (ours != NO_ITEM) & (theirs != NO_ITEM)
    return ours[both].astype(np.int64), theirs[both].astype(np.int64)


def contradicts(own: Column, places: Array, labels: Column) -> bool:
    """A file's copy of the labels may be scaled or recoded, but must then still follow them row by row."""
    ours, theirs = _paired_codes(own, places, labels)
    if len(ours) < 2:
        return False
    if max((ours == theirs).mean(), (ours == theirs.max() - theirs).mean()) > SAME_LABELS:
        return False
    if cells.is_numeric(own) and cells.is_numeric(labels) and max(ours.max(), theirs.max()) > MOST_CLASSES:
        return correlation(ours, theirs) < RESCALED_CORRELATION
    finer, coarser = (ours, theirs) if ours.max() > theirs.max() else (theirs, ours)
    pairs = len(np.unique(finer * (coarser.max() + 1) + coarser))
    return pairs > MOST_PAIRS_PER_CLASS * int(finer.max() + 1)


def other_order_of_repeats(layout: Layout, anchor: Layout, catalog: Catalog) -> str:
    """An index that repeats cannot match rows, so tables that share one must list it alike. Empty if they do."""
    theirs, ours = index_ids(anchor, catalog), index_ids(layout, catalog)
    if not (theirs and ours and len(theirs.repeated)) or ours.keys.equals(theirs.keys):
        return ""
    return (
        f"its index is not in the order of that of {anchor}, which repeats {theirs.shown(theirs.repeated[0])}, "
        "so their rows cannot be matched. Give them an index without repeats."
    )
