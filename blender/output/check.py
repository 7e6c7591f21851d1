"""Would the leaderboard accept this file?"""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from blender import metrics
from blender.core.errors import BlendError, about, count, some
from blender.core.library import Library
from blender.discovery import sample_template
from blender.output.faults import Fault, id_faults, row_faults, value_faults
from blender.output.formats import Columns
from blender.tables import Table, open_table
from blender.tables.delimited import Delimited

SHOWN_COLUMNS = 12  # of a header, on one line


@dataclass(frozen=True)
class _Cells:
    header: list[str] | None
    columns: list[Any]  # Arrow text


def check(file: str | os.PathLike[str], sample: str | os.PathLike[str], metric: str | None = None) -> list[Fault]:
    """The faults of a submission file against the sample; none means that it is acceptable."""
    if not all(isinstance(path, str | os.PathLike) for path in (file, sample)):
        raise BlendError("check reads files, as the leaderboard does. Save the frames, and give their paths.")
    named_metric = metrics.named(metric) if metric else None
    template = sample_template(open_table(sample, "--sample"))
    with about(sample):
        model = _tidied(template.table)
    path = Path(file).expanduser()
    if not os.path.isfile(path):
        raise BlendError(f"{file}: there is no such file.")
    try:
        table = open_table(os.fspath(file), "FILE")
        with about(file):
            cells = _as_written(path, table, model.header) if isinstance(table, Delimited) else _tidied(table)
    except BlendError as error:
        return [Fault("unreadable", str(error))]

    faults = _dialect_faults(table, template.table) + _header_faults(cells, model)
    wanted = dict(zip(template.table.titles, model.columns, strict=True))
    columns = _by_sample_names(cells, list(wanted))
    if columns is None:
        return faults
    faults += row_faults(len(cells.columns[0]), len(model.columns[0]))
    ids, carried = template.ids, template.carried
    if ids:
        faults += id_faults([columns[name] for name in ids], [wanted[name] for name in ids])
    answers = {name: column for name, column in columns.items() if name not in ids and name not in carried}
    return faults + value_faults(answers, wanted, named_metric)


def expected_ids(library: Library) -> Columns:
    """The ids that a run must write. A sample's are read afresh, so that a slip in loading cannot vouch for itself."""
    source = library.manifest.test_rows
    if source and source.file == library.manifest.sample and source.file in library.inputs and library.test_ids:
        sample = open_table(library.inputs[source.file], "--sample")
        if set(library.test_ids) <= set(sample.titles):
            with about(source.file):
                return dict(zip(library.test_ids, sample.read(list(library.test_ids)), strict=True))
    return dict(library.test_ids)


def _tidied(table: Table) -> _Cells:
    """As a run reads its inputs: without title lines, empty rows, or spaces around a cell."""
    return _Cells(table.titles if table.header else None, table.read(table.titles))


def _as_written(path: Path, table: Delimited, sample_header: list[str] | None) -> _Cells:
    """By pandas, as leaderboards read it: a space is part of a name or an id, and a line of separators is a row."""
    import pandas as pd

    try:
        frame = pd.read_csv(
            path, sep=table.separator, header=None, skiprows=_title_lines(table), dtype=str, na_filter=False
        )
    except UnicodeDecodeError:
        raise BlendError("it is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except ValueError as error:
        raise BlendError(f"a leaderboard could not parse it. {str(error).strip()}") from None
    columns = [pa.array(frame[place].to_numpy(object), pa.string()) for place in frame]
    first_row = frame.iloc[0].tolist()
    if table.header or first_row == sample_header:
        return _Cells(first_row, [column[1:] for column in columns])
    return _Cells(None, columns)


def _title_lines(table: Table) -> int:
    return table.skip - table.header if isinstance(table, Delimited) else 0


def _dialect_faults(table: Table, sample: Table) -> list[Fault]:
    faults = []
    if table.separator != sample.separator and len(sample.titles) > 1:
        faults.append(
            Fault("separator", f"Its separator is {table.separator!r}, and the sample's {sample.separator!r}.")
        )
    if _title_lines(table) > _title_lines(sample):
        faults.append(Fault("header", "It has lines above its header."))
    return faults


def _header_faults(cells: _Cells, sample: _Cells) -> list[Fault]:
    if cells.header == sample.header and len(cells.columns) == len(sample.columns):
        return []
    return [Fault("header", f"Its header is {_shown_header(cells)}; the sample's is {_shown_header(sample)}.")]


def _shown_header(cells: _Cells) -> str:
    if cells.header is None:
        return f"absent, with {count(len(cells.columns), 'column')}"
    return some(map(repr, cells.header), SHOWN_COLUMNS)


def _by_sample_names(cells: _Cells, names: list[str]) -> Columns | None:
    """Columns are matched by name, or else by position; None if neither works."""
    if cells.header and set(names) <= set(cells.header):
        return {name: cells.columns[cells.header.index(name)] for name in names}
    if len(cells.columns) == len(names):
        return dict(zip(names, cells.columns, strict=True))
    return None
