"""What is predicted: decided by the metric first, then by the labels, then by the predictions themselves."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from blender.core.arrays import subsample
from blender.core.errors import BlendError, some
from blender.core.task import Binary, Lists, Multiclass, Regression, Task
from blender.metrics import Metric
from blender.reading import cells, columns
from blender.reading.cells import Column
from blender.reading.found import Found, Raw

MOST_DENSE_CLASSES = 64  # hard labels of more classes are handled as lists of one item, not as one-hot columns
MOST_GRADES = 1_000
GLANCE_ROWS = 20_000


def infer_task(found: Found, metric: Metric | None, method: str) -> Task:
    paired = [name for name in found.oof if name in found.test]
    raws = [side[name] for side in (found.oof, found.test) for name in paired or side]
    answer = metric.answer if metric else "label" if method == "vote" else None
    targets = found.shape.targets or ("target",)
    if found.shape.lists:
        scored = all(len(raw.columns) > 1 and not _hard(raw) for raw in raws)
        if not scored or method in ("log-position", "rrf", "borda"):
            return Lists(targets[:1])
    task = _from_labels(found, raws, metric, answer) if found.labels else _from_predictions(found, raws, answer, method)
    if task.kind == "multiclass" and len(task.classes) > MOST_DENSE_CLASSES and all(len(r.columns) == 1 for r in raws):
        return Lists(targets)
    return task


def _hard(raw: Raw) -> bool:
    return all(map(cells.is_whole, raw.columns))


def _glance(column: Column) -> Column:
    return column[subsample(len(column), GLANCE_ROWS)]


def _in_unit_range(raw: Raw) -> bool:
    return all(cells.is_numeric(c) and not ((c < -1e-6) | (c > 1 + 1e-6)).any() for c in raw.columns)


def _from_labels(found: Found, raws: list[Raw], metric: Metric | None, answer: str | None) -> Task:
    assert found.labels is not None
    truth, targets, shape = found.labels.columns, found.shape.targets, found.shape
    numeric = all(map(cells.is_numeric, truth))
    if answer == "number" or (numeric and not all(map(cells.is_whole, truth))):
        return Regression(targets)
    if len(truth) == 1 and shape.several_true:
        return Binary(shape.outputs, ("0", "1"))
    classes = shape.outputs if shape.of_classes and shape.outputs else tuple(cells.encode(truth)[0])
    if len(classes) < 2:
        raise BlendError(
            f"{found.labels.place}: every label is {some(classes) or 'missing'}. Check --train and --target."
        )
    if len(classes) == 2:
        if numeric and answer is None and not all(_hard(raw) or _in_unit_range(raw) for raw in raws[:3]):
            return Regression(targets)
        if len(truth) > 2 and numeric and columns.sums_to_one(np.stack(truth)) and np.stack(truth).any(axis=0).all():
            return Multiclass(("target",), targets)  # one-hot labels
        return Binary(targets, _positive_last(classes, found))
    per_class = len(truth) == 1 and any(len(raw.columns) > 1 for raw in raws)
    estimates = any(len(raw.columns) == len(truth) and not _hard(raw) for raw in raws)
    if numeric and (estimates or len(truth) > 1 or (metric and metric.ordinal and not per_class)):
        graded = answer == "label" and len(classes) <= MOST_GRADES
        return Regression(targets, classes if graded else ())
    if numeric and not per_class and (metric.ordinal if metric else answer is None and not _alike(raws)):
        return Regression(targets)
    return Multiclass(targets, classes)


def _positive_last(classes: tuple[str, ...], found: Found) -> tuple[str, ...]:
    """Yes, True or 1; else the later name, unless the models' probabilities are clearly those of the other."""
    assert found.labels is not None
    if {cells.truth_value(name) for name in classes} == {0, 1}:
        return tuple(cells.positive_last(list(classes)))
    names, (codes,) = cells.encode([_glance(found.labels.columns[0])])
    later = codes == (names.index(classes[1]) if classes[1] in names else -2)
    scores = [_glance(raw.columns[0]) for raw in found.oof.values() if len(raw.columns) == 1 and not _hard(raw)]
    agreement = [columns.correlation(np.nan_to_num(score), later) for score in scores[:25]]
    evidence = np.median(agreement) * len(later) ** 0.5 if scores else 0
    by_name = (cells.truth_value(classes[0]) == 1 and not classes[1].isdecimal()) or cells.truth_value(classes[1]) == 0
    return classes[::-1] if evidence < -2 or (by_name and evidence < 2 and "0" not in classes) else classes


def _alike(raws: list[Raw]) -> bool:
    """Whole numbers are labels if they are few and the models often give exactly the same one."""
    tests = [raw for raw in raws if len(raw.columns[0]) == len(raws[-1].columns[0])][:10]
    names, codes = cells.encode([_glance(raw.columns[0]) for raw in tests])
    return len(names) <= 100 and (len(codes) == 1 or np.mean(np.stack(codes[1:]) == codes[0]) >= 0.15)


def _from_predictions(found: Found, raws: list[Raw], answer: str | None, method: str) -> Task:
    shape, width = found.shape, max(len(raw.columns) for raw in raws)
    targets = shape.targets if shape.targets and (width == 1 or not shape.of_classes) else ("target",)
    soft = [raw for raw in raws if not _hard(raw)]
    words = [c for raw in raws for c in raw.columns if not cells.is_numeric(c)]
    if answer == "number" or (
        answer is None and not words and soft and not all(map(_in_unit_range, raws)) and method != "logit"
    ):
        return Regression(targets)
    if width > 1 and soft:
        summing = 2 * sum(columns.sums_to_one(np.stack([_glance(c) for c in raw.columns])) for raw in soft) >= len(soft)
        if shape.of_classes and width == 2:
            return Binary(shape.targets or targets, shape.outputs)
        if summing or shape.of_classes or answer == "list":
            return Multiclass(shape.targets if shape.of_classes and shape.targets else ("target",), shape.outputs)
        return Binary(targets, ("0", "1"))
    sample = [_glance(column) for column in found.sample if len(column) and not columns.has_fractions(column)]
    hard = [column for raw in raws if raw not in soft for column in raw.columns]
    classes = tuple(cells.merged(cells.encode(hard)[0])) if hard else ()
    if all(cells.truth_value(name) is not None for name in classes) and not _beyond_probabilities(soft, answer):
        if len(classes) < 2:  # the sample may know the other's name
            named = [
                name
                for name in cells.encode(sample + words or [pa.array(["0"])])[0]
                if cells.truth_value(name) is not None
            ]
            classes = cells.both_truths(named[0] if named else "0")
        ordered = {cells.truth_value(name): name for name in reversed(classes)}
        return Binary(targets, (ordered.get(0, "0"), ordered.get(1, "1")))
    if not words and answer is None and (soft or method != "auto" or not _alike(raws)):
        return Regression(targets)
    if not words and (soft or width > 1):
        values = np.concatenate([_glance(c) for raw in raws for c in raw.columns])
        low, high = np.round(np.nanquantile(values, [0, 1] if not soft else [0.001, 0.999]))
        if high - low > MOST_GRADES or answer != "label":
            return Regression(targets)
        return Regression(targets, classes if len(classes) > 2 else tuple(map(str, range(int(low), int(high) + 1))))
    if soft or width > 1:
        raise BlendError(
            f"{raws[0].place} and the other files hold labels such as {some(classes, 2)} in several columns or beside "
            "probabilities, and no labels file says what they mean. Give --train, or leave one kind out with --exclude."
        )
    return (Binary if len(classes) == 2 else Multiclass)(targets, classes)


def _beyond_probabilities(soft: list[Raw], answer: str | None) -> bool:
    """Estimates of a grade, as against probabilities or log-odds."""
    medians = [np.nanmedian(_glance(raw.columns[0])) for raw in soft]
    return bool(soft) and answer == "label" and not any(map(_in_unit_range, soft)) and float(np.median(medians)) > 1
