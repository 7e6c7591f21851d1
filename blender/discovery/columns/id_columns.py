"""Which columns of a table are its id."""

from __future__ import annotations

from collections.abc import Sequence
from string import digits

from blender.discovery.columns import first_rows
from blender.discovery.survey import names
from blender.tables import Catalog, Table

RESERVED = names.PREDICTION_WORDS | names.OOF_WORDS | names.TRUTH_WORDS | names.LABEL_WORDS | names.FOLD_WORDS
MOST_FURTHER_COLUMNS = 3  # of an id such as date, store and item


def find_ids(
    table: Table, known: Sequence[Sequence[str]] = (), values: Sequence[str] = (), by_name_only: bool = False
) -> tuple[str, ...]:
    """The columns that are ids elsewhere; else a unique column named like an id; else a unique first column.

    `known` lists the ids of other tables, the likeliest first. `values` names columns that are certainly not ids.
    """
    free = [title for title in table.titles if not is_index(table, title)]
    if len(free) == 1:
        return ()
    for ids in known:
        found = table.find_all(ids)
        if found and not names.are_fold_names(table.head(found[0])):
            return tuple(found)
    taken = {table.find(name) for name in values}
    columns = [title for title in free if title not in taken]
    several = next((ids for ids in known if len(ids) > 1), ())
    if several and not table.header and not table.is_array:
        return tuple(columns[: len(several)])
    for title in columns:
        if names.is_id(title) and table.kind(title) != "fraction" and first_rows.is_unique(table, title):
            return (title,)
    levels = [title for title in table.index if title in free]
    if len(levels) > 1 or any(names.is_id(title) or first_rows.is_unique(table, title) for title in levels):
        return tuple(levels)
    if by_name_only or (table.is_array and table.in_memory):
        return ()
    free, columns = ([title for title in titles if title not in levels] for titles in (free, columns))
    if len(free) == 1:
        return ()
    edges = free if len(free) == 2 else columns[:1]
    return tuple(title for title in edges if title in columns and _may_be_id(table, title, free))[:1]


def _may_be_id(table: Table, title: str, columns: list[str]) -> bool:
    if _is_named_as_value(table, title) or table.kind(title) not in ("whole", "text"):
        return False
    other = columns[-1] if title == columns[0] else columns[0]
    if table.is_array and (table.kind(other) != "fraction" or set(table.head(title)) <= {"0.0", "1.0"}):
        return False
    if not first_rows.is_unique(table, title):
        return False
    own = table.head_numbers(title)
    if table.kind(title) == "text" or (own[1:] > own[:-1]).all():
        return True
    # Predictions that are whole numbers may be unique too. A file nearly always has ids, but a frame often has none.
    if table.in_memory and not table.of_kind(columns, "fraction"):
        return False
    return not first_rows.resembles(table, title, other)


def _is_named_as_value(table: Table, title: str) -> bool:
    """Such as pred or label, or one of a numbered series such as top1, top2, top3."""
    return names.has(title, RESERVED) or is_in_series(table, title)


def is_in_series(table: Table, title: str) -> bool:
    stem = title.rstrip(digits)
    return table.header and stem != title and sum(other.rstrip(digits) == stem for other in table.titles) > 2


def is_index(table: Table, title: str) -> bool:
    """A saved index or row number: perhaps an id, perhaps a place among the labels, perhaps nothing."""
    if title in table.index:
        return len(table.index) == 1 and names.is_row_number(title)
    return table.header and names.is_row_number(title)


def value_columns(table: Table, ids: Sequence[str]) -> list[str]:
    """All but the ids and any index."""
    return [title for title in table.without(ids, table.index) if not is_index(table, title)]


def find_index(table: Table) -> str | None:
    """Of several, the last: one that the user named stands after the one that pandas added."""
    saved = [title for title in table.titles if is_index(table, title)]
    return next(reversed(saved or table.index), None)


def widened(table: Table, ids: Sequence[str], catalog: Catalog) -> tuple[str, ...]:
    """The id of a file that sets the rows, judged on all of them: further columns join it until rows are distinct."""
    free = [title for title in table.titles if not is_index(table, title)]
    if len(free) <= 2 or table.is_array or (table.in_memory and not table.of_kind(free, "fraction")):
        return tuple(ids)
    spare = [title for title in free if title not in ids and table.kind(title) != "fraction"]
    spare = [title for title in spare[:MOST_FURTHER_COLUMNS] if not _is_named_as_value(table, title)]
    for extra in range(0 if ids else 2, len(spare) + 1):
        chosen = [title for title in free if title in ids or title in spare[:extra]]
        if spare and len(chosen) < len(free):
            keys = catalog.ids(table, chosen)
            allowed = 0 if extra else (1 - first_rows.MOSTLY) * len(keys)  # a few repeats are a fault, named later
            if len(keys.repeated) <= allowed:
                return tuple(chosen)
    return tuple(ids)
