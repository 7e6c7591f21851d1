"""The look of the submission: the sample's; or the one that the submissions agree on; or the targets' names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blender.core.arrays import Array
from blender.core.classes import both_truths, class_key, truth_value
from blender.core.errors import BlendError, count, some
from blender.core.form import SPACED, Form
from blender.core.task import Task
from blender.discovery.columns.class_columns import outputs_named
from blender.discovery.columns.shape import Shape
from blender.discovery.columns.template import Template
from blender.discovery.survey.candidates import Goal
from blender.loading.lists import list_style
from blender.tables import cells

MOST_COLUMNS_SEEN = 50
FAR_ABOVE = 10


def example_cells(template: Template | None) -> list[str]:
    """The distinct first cells of the columns to fill in, in a sample or in submissions that agree."""
    if template is None or template.long or not (template.is_sample or template.agreed):
        return []
    heads = (template.table.head(title) for title in template.values[:MOST_COLUMNS_SEEN])
    return [cell for cell in dict.fromkeys(cell for head in heads for cell in head) if cell]


def complete_form(
    form: Form, template: Template | None, stated: bool, task: Task, shape: Shape, goal: Goal, hard: bool
) -> Form:
    """`form` has the template's columns, or the `stated` ones. `hard` says that every model gives labels."""
    fixed = stated or bool(template and template.is_sample)
    examples = example_cells(template)
    answer = _answer(task, shape, goal, hard, examples if template and template.is_sample else [])
    form = replace(form, labels=answer == "label")
    if answer == "list":
        return _of_lists(form, template, fixed, task, shape)

    wanted = task.targets if answer == "label" else task.outputs
    if not fixed and not _keeps_header(form, template, wanted):
        form = _with_values(form, wanted)
    given = form.value_columns
    per_class = task.probabilities and len(task.targets) == 1 and len(given) == len(task.classes)
    if per_class and not task.exclusive and not outputs_named(given, task.classes):
        per_class = False  # such as one column for each of two metrics
    if len(given) != len(wanted) and not per_class:
        raise BlendError(
            f"The sample has {count(len(given), 'column')} to fill ({some(given)}), but the blend gives "
            f"{len(wanted)} ({some(wanted)}). Check --metric, --target and --sample."
        )
    outputs = outputs_named(given, task.classes if per_class else wanted) or tuple(range(len(given)))
    if per_class and set(shape.unnamed_order) == set(task.classes) and not _by_name(given, task.classes):
        outputs = tuple(task.classes.index(shape.unnamed_order[place]) for place in outputs)
    return replace(form, outputs=outputs, spelling=_spelling(task, examples) if answer == "label" else ())


def _by_name(titles: tuple[str, ...], classes: tuple[str, ...]) -> bool:
    """Titles that only number the classes give the same places whatever the classes' order."""
    return outputs_named(titles, classes) != outputs_named(titles, classes[::-1])


def _answer(task: Task, shape: Shape, goal: Goal, hard: bool, sample: list[str]) -> str | None:
    answer = goal.metric.answer if goal.metric else None
    if task.lists:
        return "list" if shape.lists and answer != "label" else "label"
    if answer is not None or not task.classes:
        return answer
    if shape.lists:
        return "list"
    seen = sample or (task.classes if hard else ())
    words = any(not re.match(r"[-+.\d]", cell) for cell in seen)
    return "label" if words or goal.method == "vote" or (goal.method == "auto" and hard) else None


def _keeps_header(form: Form, template: Template | None, wanted: tuple[str, ...]) -> bool:
    """A lone test file's columns are kept only where they are those of several classes or targets."""
    if template is None or not template.table.header or len(form.value_columns) != len(wanted):
        return False
    if template.table.in_memory:
        by_default = all(re.fullmatch(r"(column_)?\d+", title) for title in template.values)  # of pandas or polars
        return len(wanted) > 1 and not by_default and bool(template.outputs(lists=False))
    return template.agreed or (len(wanted) > 1 and bool(template.outputs(lists=False)))


def _of_lists(form: Form, template: Template | None, fixed: bool, task: Task, shape: Shape) -> Form:
    given, examples = form.value_columns, []
    if template and not template.long and (template.is_sample or not template.table.in_memory):
        examples = [cell for cell in template.table.head(template.values[0]) if cell]
    style = list_style(examples) if len(given) == 1 else SPACED
    form = replace(form, list_style=style)
    if form.long:
        return form
    if len(given) > 1 and (fixed or (task.lists and not shape.of_classes and template and template.table.header)):
        return replace(form, depth=len(given))
    if template and template.is_sample:
        depth = max((len(cell.split(style[1].strip() or None)) for cell in examples), default=0)
        return replace(form, depth=depth if depth > 1 or not task.lists else 0)
    wanted = task.targets if len(task.targets) == 1 else ("target",)
    return form if fixed or _keeps_header(form, template, wanted) else _with_values(form, wanted)


def _with_values(form: Form, titles: tuple[str, ...]) -> Form:
    """Other value columns, where the first of the old ones stood."""
    first = next((place for place, name in enumerate(form.columns) if name not in form.id_columns), len(form.columns))
    copied = [name for name in form.columns if name in form.id_columns]
    return replace(form, columns=(*copied[:first], *titles, *copied[first:]))


def _spelling(task: Task, examples: Sequence[str]) -> tuple[str, ...]:
    """Each class as the sample would write it, though the sample seldom shows them all."""
    keys = [class_key(name) for name in task.classes]
    shown = {class_key(cell): cell.strip() for cell in examples}
    if task.lists or not shown:
        return ()
    truths = [truth_value(key) for key in keys]
    of_two = task.positive is not None
    if shown.keys() <= set(keys):
        if all(re.fullmatch(r"-?\d+\.0", cell) for cell in shown.values()):
            return tuple(f"{name}.0" for name in task.classes)
        if not of_two or len(shown) == 2 or None in truths:
            return tuple(shown.get(key, name) for key, name in zip(keys, task.classes, strict=True))
    if of_two and all(truth_value(key) is not None for key in shown):
        spelled = both_truths(next(iter(shown.values())))
        return spelled[::-1] if truths == [1, 0] else spelled
    return ()


def check_labels_against_sample(labels: Array, place: str, template: Template | None) -> None:
    """Labels and predictions that are all logs agree with each other; only the sample shows it."""
    if template is None or not template.is_sample or len(template.values) != 1 or not np.isfinite(labels).any():
        return
    typical = float(np.median([cells.to_number(cell) for cell in template.table.head(template.values[0])]))
    if typical > FAR_ABOVE * np.nanmax(np.abs(labels)):
        low, high = np.nanquantile(labels, [0.05, 0.95])
        if low < np.log1p(typical) < high < 2 * low:
            raise BlendError(
                f"{place}: the labels look like logs (about {np.nanmedian(labels):.3g}), but the sample holds about "
                f"{typical:,.0f}. Give the labels on the submission's scale with --train and --target."
            )
