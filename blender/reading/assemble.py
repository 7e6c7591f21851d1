"""From what a reader found to a Library: interpret the cells, choose the rows, and settle the scales."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from blender.core.arrays import NO_ITEM, Array, subsample
from blender.core.errors import BlendError, about, count, some
from blender.core.findings import Finding
from blender.core.form import Form
from blender.core.library import Library, Model, Side
from blender.core.options import Options
from blender.core.task import Task
from blender.core.threads import each
from blender.metrics import Metric, suited
from blender.reading import cells, coverage, extras, values
from blender.reading.column_order import settle_column_order
from blender.reading.form import submission_form
from blender.reading.found import Found
from blender.reading.limits import check_models
from blender.reading.settling import settle_scales
from blender.reading.tasks import infer_task
from blender.reading.training_rows import add_training_rows


def assemble(found: Found, options: Options, metric: Metric | None, needs_test: bool) -> Library:
    """With `needs_test`, a model that has no test predictions is left out before it can sway anything."""
    if not (found.oof or found.test):
        found.stop_on_problems()
    check_models(len(found.oof.keys() | found.test.keys()))
    if needs_test and found.inputs and not found.test:
        found.stop_on_problems()
        raise BlendError(
            "No test predictions were found. Add their folder, or mark them with --test; `blend inspect` scores OOFs "
            f"alone.{found.skipped_lines()}"
        )
    task = infer_task(found, metric, options.method)
    if metric and not (metric.suits(task) or (task.kind == "lists" and metric.answer in ("list", "label"))):
        found.stop_on_problems()
        what = {"regression": "numbers", "binary": "two classes", "multiclass": "several classes"}.get(
            task.kind, "lists"
        )
        raise BlendError(f"--metric {metric.name} does not suit these predictions of {what}. These do: {suited(task)}.")
    task, models, labels = interpret(found, task)
    hard = all(side.hard for model in models for side in model.sides)
    form = submission_form(found, task, metric, options.method, hard) if needs_test else Form(task.targets)
    library = Library(task, models, form, test_ids=found.test_ids, findings=found.findings, notes=found.notes)
    library.skipped, library.inputs = found.skipped, list(dict.fromkeys(found.inputs))
    library.by_position, library.sample_file = found.by_position, found.sample_file
    library.label_values, library.id_values = label_values(found, task), found.id_values
    for model in models:
        if needs_test and found.test and not model.test:
            message, remedy = f"{model.place} has no test predictions.", "Name its OOF and test files alike."
            library.findings.append(Finding("unpaired", model.name, message, remedy, left_out=True))
    if found.oof:
        assert labels is not None
        add_training_rows(library, found, labels, options, metric)
    settle_column_order(library, found)
    scale_free = options.method == "rank" or bool(metric and metric.scale_free)
    settle_scales(library, found, labels if task.kind != "multiclass" else None, scale_free)
    found.stop_on_problems()
    _match_hard_tests(library)
    if library.encodings and found.test:
        rows = next(model.test.values.shape[1] for model in models if model.test)
        library.test_features = extras.encoded(found.test_features, library.encodings, rows)
    return library


def interpret(found: Found, task: Task) -> tuple[Task, list[Model], Array | None]:
    """The models and labels as arrays. For lists the task comes back with its items."""
    places = [(name, role, raw) for role in ("oof", "test") for name, raw in getattr(found, role).items()]
    raws, labels = [raw for _, _, raw in places], None
    if task.kind == "lists":
        items, arrays = values.item_lists(raws + [found.labels] * bool(found.labels), found.shape)
        task, labels = (
            replace(task, classes=tuple(items)),
            values.without_repeats(arrays.pop()) if found.labels else None,
        )
        results: list[tuple[Array, bool] | None] = [(array, True) for array in arrays]
    else:

        def one(place: int) -> tuple[Array, bool] | None:
            with found.noting(raws[place]):
                result = values.predictions(raws[place], task, found.shape)
                raws[place].columns = []  # the arrays may be copies, and both need not be held
                return result
            return None

        results = each(one, range(len(raws)), cells=10 * len(raws[0].columns[0]))
        if found.labels:
            with about(found.labels.place):
                labels = values.labels(found.labels, task)
    models = {name: Model(name) for name, _, _ in places}
    for (name, role, raw), result in zip(places, results, strict=True):
        if result:
            setattr(models[name], role, Side(result[0], raw.files, raw.column, hard=result[1]))
    sides = [side for model in models.values() for side in model.sides]
    each(lambda side: side.bounds, sides, cells=sides[0].values.size * 4 if sides else 0)
    for model in models.values():
        _check_test(model, found, task, labels)
    found.stop_on_problems()
    return task, list(models.values()), labels


def label_values(found: Found, task: Task) -> Array:
    """Each class in the type of the caller's labels; from files, numbers where every name is one."""
    names, kind = pa.array(task.classes, pa.string()), found.label_type
    if set(task.classes) == {"False", "True"} and kind is not None and kind.kind in "bO":
        return np.array([name == "True" for name in task.classes])
    parsed = cells.whole_numbers(names)
    if parsed is None or (kind is not None and kind.kind in "US") or found.text_labels:
        return names.to_numpy(zero_copy_only=False).astype(str if kind is not None and kind.kind == "U" else object)
    return parsed.astype(kind) if kind is not None and kind.kind in "fiu" and task.kind != "lists" else parsed


def _check_test(model: Model, found: Found, task: Task, labels: Array | None) -> None:
    if model.test is None:
        return
    raw, gaps = found.test[model.name], coverage.lacking(model.test)
    if gaps is not None and not (task.kind == "lists" and found.shape.lists and not gaps.all()):
        rows = np.flatnonzero(gaps)
        ids = next(iter(found.test_ids.values()), None)
        first = some(ids[int(row)].as_py() if ids is not None else f"row {row + 1}" for row in rows[:3])
        found.refuse(
            raw.place, f"{count(len(rows), 'prediction')} missing ({first}). Predict every test row.", raw.files
        )
    if task.kind == "lists" and labels is not None and labels.size > 10 * len(known := np.unique(labels)):
        # Every class has many training rows, so an item outside them is a misspelling, such as a name with a space.
        items = model.test.values[model.test.values != NO_ITEM]
        strangers = np.setdiff1d(items, known)
        if np.isin(items, strangers).mean() > 0.05 and (np.bincount(labels[labels >= 0]) == 1).sum() <= 0.01 * len(
            known
        ):
            found.refuse(
                raw.place,
                f"its lists hold {some(task.classes[item] for item in strangers)}, which are not among the labels. "
                "Spell items as the labels do, without spaces inside them.",
                raw.files,
            )


def _match_hard_tests(library: Library) -> None:
    """A blend learned on probabilities must not be fed labels, so such a model's OOF is turned into labels too."""
    task = library.task
    for model in library.sound:
        oof, test = model.oof, model.test
        if not (
            task.probabilities
            and oof
            and test
            and test.hard
            and not oof.hard
            and test.values.shape[1] >= 20
            and np.ptp(test.values)
        ):
            continue
        if task.kind == "multiclass":
            hardened = task.spread_out(oof.values.argmax(axis=0)[None])
        else:
            sample = oof.values[:, subsample(oof.values.shape[1], 100_000)]
            cuts = [
                [np.quantile(column, 1 - share)] for column, share in zip(sample, test.values.mean(axis=1), strict=True)
            ]
            hardened = (oof.values > np.array(cuts)).astype(float)
        model.oof = replace(oof, values=hardened, hard=True)
        message = f"{model.place} has probabilities for its OOF but labels for its test rows; both are used as labels."
        library.findings.append(
            Finding("labels", model.name, message, "Save its test probabilities: they blend better.")
        )
