"""A source's columns and ids, in its own row order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blender.core.errors import BlendError, about
from blender.core.limits import check_memory
from blender.core.manifest import Source
from blender.core.threads import each
from blender.tables import Catalog, Column, Ids, Table, cells

BYTES_PER_PREDICTION = 16  # the numbers themselves, their copy for fitting, and room to work


def table_of(source: Source, catalog: Catalog) -> Table:
    return catalog.table(source.file, [*_key_titles(source), *_value_titles(source)])


def _key_titles(source: Source) -> tuple[str, ...]:
    if source.id:
        return () if source.ids_from else source.id
    return () if source.row_number is None else (source.row_number,)


def _value_titles(source: Source) -> tuple[str, ...]:
    return source.columns if source.fold is None else (*source.columns, source.fold)


def prefetch(sources: Iterable[Source], catalog: Catalog) -> dict[str, str]:
    """Read each file once for all its sources, in parallel. Returns what is wrong with those that cannot be read."""
    faults: dict[str, str] = {}
    wanted: dict[tuple[Table, tuple[str, ...]], dict[str, None]] = defaultdict(dict)
    for source in sources:
        if catalog.is_file(source.file) and not source.is_long:
            try:
                wanted[table_of(source, catalog), _key_titles(source)] |= dict.fromkeys(_value_titles(source))
            except BlendError as error:
                faults[source.file] = str(error)
    unread = [(table, ids, list(values)) for (table, ids), values in wanted.items() if not catalog.has_read(table)]
    check_memory(BYTES_PER_PREDICTION * sum(len(values) * table.estimated_rows for table, _, values in unread))

    def fetch(request: tuple[Table, tuple[str, ...], list[str]]) -> dict[str, str]:
        try:
            catalog.fetch(*request)
        except BlendError as error:
            return {request[0].name: str(error)}
        return {}

    for fault in each(fetch, unread, "Reading"):
        faults |= fault
    return faults


def columns_of(source: Source, catalog: Catalog) -> list[Column]:
    if source.is_long:
        return [_lists_by_id(source, catalog)[1]]
    return catalog.values(table_of(source, catalog), source.columns)


def ids_of(source: Source, catalog: Catalog) -> Ids | None:
    if not source.id:
        return None
    if source.is_long:
        return _lists_by_id(source, catalog)[0]
    if source.ids_from is None:
        return catalog.ids(table_of(source, catalog), source.id)
    with about(source.ids_from):
        ids = catalog.ids(catalog.table(source.ids_from, source.id), source.id)
    if len(ids) != (rows := catalog.rows(table_of(source, catalog))):
        raise BlendError(f"it has {rows:,} rows, but {source.ids_from} lists {len(ids):,} ids. Save both again.")
    return ids


def count_rows(source: Source, catalog: Catalog) -> int:
    if source.is_long:
        return len(_lists_by_id(source, catalog)[0])
    table = table_of(source, catalog)
    if not table.rows:
        catalog.fetch(table, _key_titles(source), source.columns)
    return catalog.rows(table)


def _lists_by_id(source: Source, catalog: Catalog) -> tuple[Ids, Column]:
    """Each id's items as a list, best first; equal scores go by the item's name."""

    def gather() -> tuple[Ids, Column]:
        if len(source.id) != 1 or len(source.columns) not in (1, 2):
            raise BlendError("a long table needs one id column, then an item's column and perhaps its score's.")
        item, *score = source.columns
        owners, items, *scores = table_of(source, catalog).read([*source.id, item], score)
        value = cells.numbers(scores[0], "of scores") if scores else np.zeros(len(owners))
        if np.isnan(value).any():
            row = int(np.isnan(value).argmax()) + 1
            raise BlendError(f"the score in row {row:,} is missing. Fill it in, or drop the row.")
        coded = pc.dictionary_encode(owners)
        owner = coded.indices.to_numpy()
        order = np.lexsort((cells.codes(items), value if source.layout == "ranked" else -value, owner))
        offsets = np.concatenate([[0], np.cumsum(np.bincount(owner))]).astype(np.int32)
        return catalog.pooled([coded.dictionary]), pa.ListArray.from_arrays(offsets, items.take(order))

    return catalog.remember((source.file, source.id, source.columns, source.layout), gather)
