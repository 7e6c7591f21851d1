"""Choosing the tables and columns that are worth loading, and loading them in parallel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from blender.core.errors import BlendError
from blender.core.threads import each
from blender.reading import columns, names, sheets
from blender.reading.columns import Layout, Shape
from blender.reading.extras import column_options
from blender.reading.limits import check_memory
from blender.reading.sheets import Sheet
from blender.reading.survey import Survey, is_meant, role_of
from blender.reading.tables import Table

MOST_UNMARKED_MODELS = 200
NO_LABELS = "an OOF, but no labels were found; name them with --train"
BYTES_PER_PREDICTION = 16  # the numbers themselves, their copy for fitting, and room to work


def load_sheets(survey: Survey, labelled: bool) -> list[Sheet]:
    jobs: dict[Table, Callable[[], Sheet]] = {}
    predictions = 0.0
    for table in survey.tables:
        try:
            if why := _why_not(survey, table, labelled):
                survey.skip(table, why)
            elif job := _job(survey, table):
                jobs[table], width = job
                predictions += width * table.estimated_rows
            else:
                survey.skip(table, "it has no column of predictions")
        except BlendError as error:
            _failed(survey, table, error)
    check_memory(predictions * BYTES_PER_PREDICTION)

    def attempt(table: Table) -> Sheet | BlendError:
        try:
            return jobs[table]()
        except BlendError as error:
            return error

    results = dict(zip(jobs, each(attempt, jobs, "Reading"), strict=True))
    for table, result in results.items():
        if isinstance(result, BlendError):
            _failed(survey, table, result)
    return [result for result in results.values() if isinstance(result, Sheet)]


def _failed(survey: Survey, table: Table, error: BlendError) -> None:
    form = survey.found.form
    like_sample = form and list(map(names.same, table.names)) == list(map(names.same, form.columns))
    (survey.refuse if is_meant(table) or like_sample else survey.skip)(table, str(error))


def _job(survey: Survey, table: Table) -> tuple[Callable[[], Sheet], int] | None:
    """How to load the table, and the number of its columns that will be kept."""
    shape, ids = survey.found.shape, survey.ids_of(table)
    if shape.lists and (long := sheets.long_columns(table)):
        return partial(sheets.load_long, table, *long, survey.pool), 1
    try:
        layout = columns.layout(table, ids, shape)
    except BlendError as error:  # it matters only if the rows turn out to be ours
        fault, rows_only = str(error), Layout([], [len(table.names) - 1])
        return lambda: replace(sheets.load(table, ids, rows_only, {}, survey.pool), truth=[], fault=fault), 0
    if not layout.groups:
        return None
    named = column_options(survey.options)
    extras = {option: column for option, name in named.items() if (column := table.find(name)) is not None}
    extras |= {} if layout.fold is None else {"file_folds": layout.fold}
    return partial(sheets.load, table, ids, layout, extras, survey.pool), sum(len(g.parts[0]) for g in layout.groups)


def _why_not(survey: Survey, table: Table, labelled: bool) -> str:
    """Why the table is not worth loading, judged by its name and first rows; empty if it may hold predictions."""
    stem = table.file.stem
    if role_of(table) == "oof" and not labelled and names.has(stem, names.OOF_WORDS):
        return NO_LABELS
    if is_meant(table):
        return ""
    if names.is_bookkeeping(stem) or (names.has(stem, names.DATA_WORDS) and len(table.names) > 3):
        return "by its name it holds labels, folds, ids or features"
    if not _may_be_models(table, table.others(survey.ids_of(table)), survey.found.shape):
        return "its columns look like features; --oof or --test would mark it as predictions"
    return ""


def _may_be_models(table: Table, values: list[int], shape: Shape) -> bool:
    """It is as narrow as one model, or all its columns resemble each other."""
    if len(shape.outputs) > 1 and table.find_all(shape.outputs) and len(values) == len(shape.outputs):
        return True
    if shape.of_classes and len(values) == len(shape.outputs) > 2 and not shape.lists:
        return columns.sums_to_one(np.stack([table.head_numbers(column) for column in values])) or table.is_array
    if len(values) <= (len(shape.outputs) + 1 if len(shape.outputs) > 1 else 1) or shape.lists:
        return True
    values = [c for c in values if names.same(table.names[c]) not in map(names.same, shape.targets)] or values
    if len(values) > MOST_UNMARKED_MODELS or any(table.look(column) != "fraction" for column in values):
        return False
    anchor = table.head_numbers(values[0])
    return all(columns.resembles(table.head_numbers(column), anchor) for column in values[1:])
