"""Answers as the table that the leaderboard wants, and tables as bytes."""

from __future__ import annotations

import gzip
import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from blender.core.arrays import NO_ITEM, Array
from blender.core.errors import BlendError
from blender.core.form import SPACED, Form
from blender.core.task import Task
from blender.reading.cells import whole_numbers

Columns = dict[str, Any]  # Arrow arrays by name
SUFFIXES = (".csv", ".csv.gz", ".zip", ".parquet")


def submission_columns(task: Task, form: Form, ids: Columns, answers: Array) -> Columns:
    titles = form.value_columns
    names = pa.array(
        form.spelling or (task.outputs if task.kind == "binary" and not form.labels else task.classes), pa.string()
    )
    if form.long:
        rows, places = np.nonzero(answers.T != NO_ITEM)
        rising = "rank" in titles[-1].casefold()
        values = [names.take(answers[places, rows]), pa.array(places + 1 if rising else len(answers) - places)]
        ids = {name: column.take(rows) for name, column in ids.items()}
    elif answers.dtype.kind == "f":
        if task.kind == "binary" and len(titles) > len(answers):
            answers = np.concatenate([1 - answers, answers])
        values = [pa.array(answers[output]) for output in form.outputs]
    elif form.labels and len(titles) > len(answers):
        values = [pa.array((answers[0] == output).astype(np.int8)) for output in form.outputs]
    elif form.labels:
        values = [names.take(answers[output]) for output in form.outputs]
    else:
        values = list_columns(names, answers, len(titles), form.list_style)
    columns = ids | dict(zip(titles, values, strict=True))
    return {name: columns[name] for name in form.columns if name in columns}


def list_columns(names: Any, lists: Array, width: int = 1, style: tuple[str, str, str] = SPACED) -> list[Any]:
    """Space-separated in one column, or an item in each of several."""
    if width > 1:
        lists = np.pad(lists[:width], ((0, max(width - len(lists), 0)), (0, 0)), constant_values=NO_ITEM)
        return [names.take(pa.array(place, mask=place == NO_ITEM)) for place in lists]
    present = lists.T != NO_ITEM
    offsets = np.concatenate([[0], np.cumsum(present.sum(axis=1))])
    joined = pc.binary_join(pa.LargeListArray.from_arrays(offsets, names.take(lists.T[present])), style[1])
    return [pc.binary_join_element_wise(style[0], joined, style[2], "") if style[0] else joined]


def score_columns(task: Task, ids: Columns, scores: Array) -> Columns:
    """Fused scores in the layout of a model's file."""
    if task.kind == "lists":
        return ids | {task.targets[0]: list_columns(pa.array(task.classes, pa.string()), scores)[0]}
    return ids | {name: pa.array(column) for name, column in zip(task.outputs, scores, strict=True)}


def csv_bytes(columns: Columns, header: bool = True, separator: str = ",") -> bytes:
    """Floats in their shortest exact form, and quotes only where they are needed.

    Arrow's own writer quotes all text or none, and some leaderboards take quotes for part of the id.
    """
    gap, end = pa.scalar(separator, pa.large_string()), pa.scalar("\n", pa.large_string())

    def text(column: Any) -> Any:
        cells = column.cast(pa.large_string()).fill_null("")
        if pa.types.is_floating(column.type):
            return cells
        special = pc.match_substring_regex(cells, f'["\r\n{separator}]')
        if not pc.any(special).as_py():
            return cells
        quote, nothing = pa.scalar('"', pa.large_string()), pa.scalar("", pa.large_string())
        quoted = pc.binary_join_element_wise(quote, pc.replace_substring(cells, '"', '""'), quote, nothing)
        return pc.if_else(special, quoted, cells)

    lines = pc.binary_join_element_wise(*map(text, columns.values()), gap)
    body = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), end)[0].as_buffer()
    first = separator.join(text(pa.array(list(columns), pa.string())).to_pylist()) + "\n" if header else ""
    return b"".join([first.encode(), body, b"\n"])


def check_suffix(path: Path) -> None:
    if not path.name.lower().endswith(SUFFIXES):
        raise BlendError(f"-o {path}: end the name with one of {', '.join(SUFFIXES)}.")


def packed(path: Path, csv: bytes, columns: Columns) -> bytes:
    """In the format that the name asks for, without time stamps, so that equal runs give equal bytes."""
    name, buffer = path.name.lower(), io.BytesIO()
    if name.endswith(".gz"):
        return gzip.compress(csv, compresslevel=4, mtime=0)
    if name.endswith(".zip"):
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr(zipfile.ZipInfo(path.stem.removesuffix(".csv") + ".csv"), csv, zipfile.ZIP_DEFLATED, 4)
    elif name.endswith(".parquet"):
        import pyarrow.parquet

        pyarrow.parquet.write_table(pa.table({title: _typed(column) for title, column in columns.items()}), buffer)
    else:
        return csv
    return buffer.getvalue()


def _typed(column: Any) -> Any:
    numbers = whole_numbers(column) if pa.types.is_string(column.type) else None
    return column if numbers is None else numbers
