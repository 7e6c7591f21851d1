"""What is predicted: decided by the metric first, then by the labels, then by the predictions themselves."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from blender.core.arrays import subsample
from blender.core.classes import both_truths, one_spelling, truth_value
from blender.core.errors import BlendError, some
from blender.core.options import StatedTask
from blender.core.task import TASKS, Binary, Lists, Multiclass, Regression, Task
from blender.discovery.columns import first_rows
from blender.discovery.columns.shape import Shape
from blender.discovery.models.named_sides import PREVIEW_ROWS, NamedSide
from blender.discovery.models.pairing import Pair
from blender.discovery.survey.candidates import Goal
from blender.loading import columns_of
from blender.tables import Column, cells

MOST_DENSE_CLASSES = 64  # hard labels of more classes are handled as lists of one item, not as one-hot columns
MOST_GRADES = 1_000
MOST_UNSTATED_CLASSES = 100  # more distinct whole numbers are a count
LEAST_AGREEMENT = 0.15  # the share of rows on which two classifiers agree exactly, and two regressors do not
MOST_COMPARED = 10
ROUNDING = 1e-6
TAIL = 0.001  # of estimates of a grade, which may lie beyond the lowest or highest


def stated_task(stated: StatedTask) -> Task:
    task = TASKS[stated.kind](tuple(stated.targets), tuple(stated.classes))
    if len(set(task.classes)) < len(task.classes) or len(set(task.targets)) < len(task.targets):
        raise BlendError("task: a class or a target is named twice.")
    if task.probabilities and not (len(task.classes) == 2 or (task.exclusive and len(task.classes) > 2)):
        raise BlendError(f"task.classes: {len(task.classes)} classes do not suit a {task.kind} task.")
    return task


def infer_task(pairs: Iterable[Pair], shape: Shape, truth: list[Column], sample: Sequence[str], goal: Goal) -> Task:
    """`sample` holds cells of the submission's columns. Two classes come in their usual order."""
    pairs = list(pairs)
    pairs = [one for one in pairs if one.oof and one.test] or pairs
    sides = [one.oof for one in pairs if one.oof] + [one.test for one in pairs if one.test]
    targets = shape.targets or ("target",)
    if shape.lists and (goal.fuses_lists or any(side.width == 1 or side.entry.sources[0].has_lists for side in sides)):
        return Lists(targets[:1])
    task = _from_labels(sides, shape, truth, goal) if truth else _from_predictions(sides, shape, sample, goal)
    if task.exclusive and len(task.classes) > MOST_DENSE_CLASSES and all(side.width == 1 for side in sides):
        return Lists(targets)
    return task


def _in_unit_range(side: NamedSide) -> bool:
    columns = columns_of(side.entry.sources[0], side.rows.catalog)
    scores = columns[-1:] if side.entry.sources[0].layout == "confidence" else columns
    return all(cells.is_numeric(c) and not ((c < -ROUNDING) | (c > 1 + ROUNDING)).any() for c in scores)


def _from_labels(sides: list[NamedSide], shape: Shape, truth: list[Column], goal: Goal) -> Task:
    targets, answer = shape.targets, goal.answer
    numeric = all(map(cells.is_numeric, truth))
    if answer == "number" or (numeric and not all(map(cells.is_whole, truth))):
        return Regression(targets)
    if shape.several_true:
        return Binary(shape.outputs, ("0", "1"))
    classes = shape.outputs if shape.of_classes and shape.outputs else tuple(cells.encode(truth)[0])
    if len(classes) < 2:
        raise BlendError(f"every label is {some(classes) or 'missing'}. Check --train and --target.")
    if len(classes) == 2:
        if numeric and answer is None and not all(side.hard or _in_unit_range(side) for side in sides[:3]):
            return Regression(targets)
        if len(truth) > 2 and numeric and _is_one_hot(truth):
            return Multiclass(("target",), targets)
        return Binary(targets, classes)

    per_class = len(truth) == 1 and any(side.width > 1 for side in sides)
    estimates = any(side.width == len(truth) and not side.hard for side in sides)
    quantities = bool(goal.metric and goal.metric.ordinal) and not per_class
    if numeric and (estimates or len(truth) > 1 or quantities):
        return Regression(targets, classes if answer == "label" and len(classes) <= MOST_GRADES else ())
    if numeric and not per_class and answer is None and not _often_agree(sides):
        return Regression(targets)
    return Multiclass(targets, classes)


def _is_one_hot(truth: list[Column]) -> bool:
    values = np.stack(truth)
    return first_rows.sums_to_one(values) and bool(values.any(axis=0).all())


def _often_agree(sides: list[NamedSide]) -> bool:
    """Whole numbers are labels if they are few, and the models often give exactly the same one."""
    columns = [side.preview[0] for side in sides if side.rows is sides[-1].rows]
    names, codes = cells.encode([column for column in columns if len(column) == len(columns[-1])][:MOST_COMPARED])
    if len(names) > MOST_UNSTATED_CLASSES:
        return False
    return len(codes) == 1 or bool(np.mean(np.stack(codes[1:]) == codes[0]) >= LEAST_AGREEMENT)


def _from_predictions(sides: list[NamedSide], shape: Shape, sample: Sequence[str], goal: Goal) -> Task:
    width, answer = max(side.width for side in sides), goal.answer
    targets = shape.targets if shape.targets and (width == 1 or not shape.of_classes) else ("target",)
    soft = [side for side in sides if not side.hard]
    hard = [column for side in sides if side.hard for column in columns_of(side.entry.sources[0], side.rows.catalog)]
    words = not all(map(cells.is_numeric, hard))
    if answer == "number":
        return Regression(targets)
    if answer is None and soft and not words and goal.method != "logit" and not all(map(_in_unit_range, sides)):
        return Regression(targets)
    if width > 1 and soft:
        return _from_several_scores(soft, shape, targets, answer)

    classes = one_spelling(cells.encode(hard)[0]) if hard else ()
    if all(truth_value(name) is not None for name in classes) and not _estimate_grades(soft, answer):
        return Binary(targets, _two_truths(classes, sample))
    if not words and answer is None and (soft or goal.method != "auto" or not _often_agree(sides)):
        return Regression(targets)
    if not words and (soft or width > 1):
        return Regression(targets, _grades(sides, classes, bool(soft)) if answer == "label" else ())
    if soft or width > 1:
        raise BlendError(
            f"{sides[0]} and the other files hold labels such as {some(classes, 2)} in several columns or beside "
            "probabilities, and no labels file says what they mean. Give --train, or leave one kind out with --exclude."
        )
    return Binary(targets, classes) if len(classes) == 2 else Multiclass(targets, classes)


def _from_several_scores(soft: list[NamedSide], shape: Shape, targets: tuple[str, ...], answer: str | None) -> Task:
    if shape.of_classes and len(shape.outputs) == 2:
        return Binary(shape.targets or targets, shape.outputs)
    if shape.of_classes:
        return Multiclass(shape.targets or ("target",), shape.outputs)
    numeric = [side.preview for side in soft if all(map(cells.is_numeric, side.preview))]
    summing = sum(first_rows.sums_to_one(np.stack(columns)) for columns in numeric)
    if 2 * summing >= len(soft) or answer == "list":
        return Multiclass(("target",), shape.outputs)
    return Binary(targets, ("0", "1"))


def _two_truths(classes: Sequence[str], sample: Sequence[str]) -> tuple[str, str]:
    """Where the models show one class or none, the sample may know how both are spelled."""
    if len(classes) < 2:
        known = [name for name in (*sample, *classes) if truth_value(name) is not None]
        negative, positive = both_truths(known[0] if known else "0")
        return negative.removesuffix(".0"), positive.removesuffix(".0")
    spelled = {truth_value(name): name for name in reversed(classes)}
    return spelled.get(0, "0"), spelled.get(1, "1")


def _estimate_grades(soft: list[NamedSide], answer: str | None) -> bool:
    """As against probabilities or log-odds."""
    if not soft or answer != "label" or any(map(_in_unit_range, soft)):
        return False
    return float(np.median([np.nanmedian(side.preview[0]) for side in soft])) > 1


def _grades(sides: list[NamedSide], seen: tuple[str, ...], estimated: bool) -> tuple[str, ...]:
    values = np.concatenate([column[subsample(len(column), PREVIEW_ROWS)] for side in sides for column in side.preview])
    low, high = np.round(np.nanquantile(values, [TAIL, 1 - TAIL] if estimated else [0, 1]))
    if not high - low <= MOST_GRADES:
        return ()
    return seen if len(seen) > 2 else tuple(map(str, range(int(low), int(high) + 1)))
