"""Would the leaderboard accept this file?"""

from __future__ import annotations

import os
from typing import Any

from blender import metrics
from blender.core.errors import BlendError, about, count, some
from blender.output.faults import Fault, id_faults, value_faults
from blender.reading.formats import open_table
from blender.reading.tables import Table
from blender.reading.template import Template


def check(file: str | os.PathLike[str], sample: str | os.PathLike[str], metric: str | None = None) -> list[Fault]:
    """The faults of a submission file against the sample; none means that it is acceptable."""
    if not all(isinstance(path, str | os.PathLike) for path in (file, sample)):
        raise BlendError("check reads files, as the leaderboard does. Save the frames, and give their paths.")
    named_metric = metrics.named(metric) if metric else None
    template = Template.of(open_table(os.fspath(sample), "--sample"), [], [])
    with about(sample):
        wanted = dict(zip(template.table.names, _as_text(template.table), strict=True))
    if not os.path.isfile(file):
        raise BlendError(f"{file}: there is no such file.")
    try:
        table = open_table(os.fspath(file), "FILE")
        with about(file):
            loaded = _as_text(table)
    except BlendError as error:
        return [Fault("unreadable", str(error))]

    faults = _header_faults(table, template.table)
    columns = _by_sample_names(table, loaded, list(wanted))
    if columns is None:
        return faults
    rows, sample_rows = len(loaded[0]), len(next(iter(wanted.values())))
    if rows != sample_rows:
        faults.append(Fault("rows", f"It has {rows:,} rows, and the sample {sample_rows:,}."))
    ids, carried = template.titles(template.ids), template.titles(template.carried)
    if ids:
        faults += id_faults([columns[name] for name in ids], [wanted[name] for name in ids])
    answers = {name: column for name, column in columns.items() if name not in ids and name not in carried}
    return faults + value_faults(answers, wanted, named_metric)


def _as_text(table: Table) -> list[Any]:
    return table.load(range(len(table.names)), [])


def _header_faults(table: Table, sample: Table) -> list[Fault]:
    faults = []
    if table.separator != sample.separator and len(sample.names) > 1:
        faults.append(
            Fault("separator", f"Its separator is {table.separator!r}, and the sample's {sample.separator!r}.")
        )
    if getattr(table, "skip", 0) > max(getattr(sample, "skip", 0), table.header):  # only text has lines to skip
        faults.append(Fault("header", "It has lines above its header."))
    if (table.header, table.names) != (sample.header, sample.names):
        faults.append(Fault("header", f"Its header is {_header(table)}; the sample's is {_header(sample)}."))
    return faults


def _header(table: Table) -> str:
    return some(table.names, 12) if table.header else f"absent, with {count(len(table.names), 'column')}"


def _by_sample_names(table: Table, columns: list[Any], names: list[str]) -> dict[str, Any] | None:
    """Columns are matched by name, or else by position; None if neither works."""
    places = {name: place for name in names if (place := table.find(name)) is not None}
    if len(places) == len(names):
        return {name: columns[place] for name, place in places.items()}
    if len(columns) == len(names):
        return dict(zip(names, columns, strict=True))
    return None
