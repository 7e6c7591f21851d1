"""The answers for the test rows, and the checks that a run puts them through."""

from __future__ import annotations

import csv
import io
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv

from blender.core.arrays import Array
from blender.core.errors import BlendError, some
from blender.core.form import Form
from blender.core.library import Library
from blender.evaluation.cross_validation import Procedure
from blender.metrics import Metric
from blender.output.check import expected_ids
from blender.output.columns import submission_columns
from blender.output.faults import Fault, id_faults, row_faults, value_faults
from blender.output.formats import Columns, csv_bytes
from blender.solvers import Source

MAX_BLOCK_BYTES = 2**31 - 1  # Arrow's limit. One block takes a line of any length


@dataclass(frozen=True)
class Submission:
    scores: Array  # fused, before the decision
    answers: Array
    columns: Columns
    test_rows: int
    expected_ids: Columns  # kept for `submission_csv`, since the sample may be gone by then


def make_submission(library: Library, procedure: Procedure, test: Source, metric: Metric | None) -> Submission:
    """Refuses values that `blend check` would refuse."""
    form = library.form
    scores = procedure.predict(test)
    if np.isnan(scores).any():  # a decision would turn it into a label like any other
        raise BlendError(
            "The blend gives no number for some test rows. Look for huge values in the test files, or in the recipe."
        )
    answers = procedure.decision.apply(scores)
    columns = submission_columns(library.task, form, library.test_ids, answers)
    if not form.long:  # its cells are single items and whole numbers, which have no range to leave
        faults = value_faults({name: columns[name] for name in form.value_columns}, {}, metric)
        if answers.dtype.kind == "i":  # a list may be short if the models' lists were, and a class may be named nan
            faults = [fault for fault in faults if fault.kind != "missing"]
        _refuse(faults, "Look at the test files in those rows.")
    return Submission(scores, answers, columns, len(test), expected_ids(library))


def submission_csv(submission: Submission, form: Form) -> bytes:
    """The file's content, once it has been parsed again and found to have the form's header and the expected ids."""
    content = csv_bytes(submission.columns, form.header, form.separator)
    faults = _layout_faults(content, form, submission.expected_ids, submission.test_rows)
    _refuse(faults, "Nothing was written. Unless the sample changed during the run, please report this as a bug.")
    return content


def _layout_faults(content: bytes, form: Form, test_ids: Columns, test_rows: int) -> list[Fault]:
    if form.header:
        lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
        header = next(csv.reader(lines, delimiter=form.separator))
        if tuple(header) != form.columns:
            return [Fault("header", f"Its header is {some(header)}, and should be {some(form.columns)}.")]
    try:
        table = _parse(content, form, list(test_ids) or [form.columns[0]])
    except pa.ArrowInvalid as error:
        return [Fault("unreadable", str(error))]
    if form.long:  # a row has as many lines as items
        return []
    faults = row_faults(len(table), test_rows)
    if test_ids:
        ids = [table[name].combine_chunks() for name in test_ids]
        faults += id_faults(ids, [column.cast(pa.string()).fill_null("") for column in test_ids.values()])
    return faults


def _parse(content: bytes, form: Form, wanted: list[str]) -> pa.Table:
    """By Arrow's parser, which shares no code with our writer. It checks every line's number of cells."""
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(
            column_names=form.columns, block_size=min(len(content) + 1, MAX_BLOCK_BYTES), use_threads=False
        ),
        pyarrow.csv.ParseOptions(delimiter=form.separator, newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())),
    )
    return table.slice(1) if form.header else table


def _refuse(faults: list[Fault], remedy: str) -> None:
    if faults:
        messages = [fault.message for fault in faults]
        raise BlendError("\n".join(["The blend would not be an acceptable submission.", *messages, remedy]))
