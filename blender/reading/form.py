"""The look of the submission: the sample's, or without one the test files', with the target's name as its column."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from blender.core.errors import BlendError, count, some
from blender.core.form import SPACED, Form
from blender.core.task import Task
from blender.metrics import Metric
from blender.reading import cells, columns
from blender.reading.found import Found
from blender.reading.values import list_style


def submission_form(found: Found, task: Task, metric: Metric | None, method: str, hard: bool) -> Form:
    """`hard` says that every model gives labels."""
    form = found.form or Form(task.targets)
    seen = [pc.unique(column.slice(0, 10_000)).to_pylist() for column in found.sample[:50]]
    cells_seen = [cell for column in seen for cell in column if cell]
    answer = metric.answer if metric else None
    if answer is None and task.classes and task.kind != "lists":
        words = any(not re.match(r"[-+.\d]", cell) for cell in cells_seen or task.classes * hard)
        voting = method == "vote" or (method == "auto" and hard)
        answer = "list" if found.shape.lists else "label" if words or voting else None
    if task.kind == "lists":
        answer = "list" if found.shape.lists and answer != "label" else "label"
    given, style = form.value_columns, list_style([*cells_seen] or _first_cells(found)) if answer == "list" else SPACED
    depth = (
        len(given)
        if len(given) > 1
        else max((len(cell.split(style[1].strip() or None)) for cell in cells_seen), default=0)
    )
    form = replace(
        form,
        labels=answer == "label",
        list_style=style,
        depth=depth * (answer == "list" and not form.long and (depth > 1 or task.kind != "lists")),
    )

    if answer == "list":
        if found.sample or form.long or (task.kind == "lists" and len(given) > 1 and not found.shape.of_classes):
            return form
        return replace(_with_values(form, task.targets[:1] if len(task.targets) == 1 else ("target",)), depth=0)
    wanted = task.targets if answer == "label" else task.outputs
    if not found.sample:
        keeps_own = len(given) == len(wanted) > 1 and found.own_header
        form = form if keeps_own else _with_values(form, wanted)
    given = form.value_columns
    per_class = len(task.targets) == 1 and len(given) == len(task.classes) > 1 and task.kind != "regression"
    if per_class and task.kind == "binary" and not columns.named_after(given, task.classes):
        per_class = False  # such as one column for each of two metrics
    if len(given) != len(wanted) and not per_class:
        raise BlendError(
            f"The sample has {count(len(given), 'column')} to fill ({some(given)}), but the blend gives "
            f"{len(wanted)} ({some(wanted)}). Check --metric, --target and --sample."
        )
    outputs = columns.named_after(given, task.classes if per_class else wanted) or tuple(range(len(given)))
    return replace(form, outputs=outputs, spelling=_spelling(task, cells_seen) if answer == "label" else ())


def _first_cells(found: Found) -> list[str | None]:
    column: Any = next((raw.columns[0] for raw in found.test.values() if raw.columns and raw.files), None)
    return column.slice(0, 200).to_pylist() if getattr(column, "type", None) == pa.string() else []


def with_ids(form: Form, found: Form, from_sample: bool) -> Form:
    """A recipe's form for new rows, which may have ids where the old had none, or the reverse."""
    if len(found.id_columns) == len(form.id_columns):
        return form
    if from_sample and len(found.value_columns) == len(form.value_columns):
        return replace(form, columns=found.columns, id_columns=found.id_columns, header=found.header)
    return replace(form, columns=found.id_columns + form.value_columns, id_columns=found.id_columns)


def _with_values(form: Form, titles: tuple[str, ...]) -> Form:
    """Other value columns, where the first of the old ones stood."""
    first = next((place for place, name in enumerate(form.columns) if name not in form.id_columns), len(form.columns))
    return replace(form, columns=(*form.id_columns[:first], *titles, *form.id_columns[first:]))


def _spelling(task: Task, sample: list[str]) -> tuple[str, ...]:
    """Each class as the sample would write it, though the sample seldom shows them all."""
    keys = [cells.label_key(name) for name in task.classes]
    shown = {cells.label_key(cell): cell.strip() for cell in sample}
    if task.kind == "lists" or not shown:
        return ()
    if shown.keys() <= set(keys):
        if all(re.fullmatch(r"-?\d+\.0", cell) for cell in shown.values()):
            return tuple(f"{name}.0" for name in task.classes)
        if task.kind != "binary" or len(shown) == 2 or any(cells.truth_value(key) is None for key in keys):
            return tuple(shown.get(key, name) for key, name in zip(keys, task.classes, strict=True))
    if task.kind == "binary" and all(cells.truth_value(key) is not None for key in shown):
        return cells.both_truths(next(iter(shown.values())))
    return ()
