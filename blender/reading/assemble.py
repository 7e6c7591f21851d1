"""From what a reader found to a Library: interpret the cells, choose the rows, and settle the scales."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from blender.errors import BlendError, count, some
from blender.library import NO_ITEM, Array, Finding, Form, Library, Model, Side, Task, thinned
from blender.metrics import Metric, numbers, suited, suits
from blender.options import Options
from blender.reading import cells, coverage, extras, scales, values
from blender.reading.form import submission_form
from blender.reading.found import Found
from blender.reading.limits import check_models
from blender.reading.tables import about
from blender.reading.tasks import infer_task
from blender.runtime import each
from blender.validation import MOST_FOLDS


def assemble(found: Found, options: Options, metric: Metric | None, needs_test: bool) -> Library:
    """With `needs_test`, a model that has no test predictions is left out before it can sway anything."""
    if not (found.oof or found.test):
        found.stop_on_problems()
    check_models(len(found.oof.keys() | found.test.keys()))
    task = infer_task(found, metric, options.method)
    if metric and not (suits(metric, task) or (task.kind == "lists" and metric.answer in ("list", "label"))):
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
    library.label_values, library.id_values = label_values(found, task), found.id_values
    for model in models:
        if needs_test and found.test and not model.test:
            message, remedy = f"{model.place} has no test predictions.", "Name its OOF and test files alike."
            library.findings.append(Finding("unpaired", model.name, message, remedy, left_out=True))
    if found.oof:
        assert labels is not None
        _add_training_rows(library, found, labels, options, metric)
    scale_free = options.method == "rank" or bool(metric and (metric.order_only or metric.score is numbers.pearson))
    scales.settle_scales(library, found, labels if task.kind != "multiclass" else None, scale_free)
    _check_sample_scale(library, found)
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
        items, arrays = values.item_lists(raws + [found.labels] * bool(found.labels), found.shape)  # type: ignore[operator]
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


def _add_training_rows(library: Library, found: Found, labels: Array, options: Options, metric: Metric | None) -> None:
    assert found.labels is not None
    task, library.y = library.task, labels
    labelled = labels[0] != NO_ITEM if task.kind == "lists" else np.isfinite(labels).all(axis=0)
    rows = coverage.rows_in_use(library, labelled, options.keep)
    library.y = labels if rows is None else labels.take(rows, axis=1)
    if task.kind == "multiclass":
        library.y = library.y.astype(np.intp)
    if metric and metric.space == "log1p" and library.y.min() < 0:
        raise BlendError(
            f"{found.labels.place}: {metric.name} needs labels of 0 or more, and one is {library.y.min():g}. Check --metric and --target."
        )
    for model in library.models if rows is not None else ():
        if model.oof:
            model.oof = replace(model.oof, values=model.oof.values.take(rows, axis=1))
    library.train_ids = {name: cells.take(ids, rows) for name, ids in found.train_ids.items()}
    library.train_ids = (
        library.train_ids or {"row": cells.text(np.arange(len(labelled)) if rows is None else rows)}
        if rows is not None
        else library.train_ids
    )
    library.order = None if found.order is None else cells.take(found.order, rows)
    for option, raw in found.extras.items():
        raw = replace(raw, columns=[cells.take(raw.columns[0], rows)])
        if option == "sample_weight":
            library.weight = extras.weights_from(raw)
        else:
            setattr(library, option, extras.codes_from(raw, option))
    if "folds" not in found.extras:
        library.folds = _agreed_folds(
            library, {file: cells.take(column, rows) for file, column in found.file_folds.items()}
        )
    if found.train_features:
        features = {name: cells.take(column, rows) for name, column in found.train_features.items()}
        library.encodings = extras.learn_encodings(features)
        library.train_features = extras.encoded(features, library.encodings, library.y.shape[1])


def _agreed_folds(library: Library, columns: dict[str, pa.Array]) -> Array | None:
    """The OOF files' folds, if they all make the same partition, whatever they number its parts."""
    complete = {file: column for file, column in columns.items() if not cells.absent(column).any()}
    folds = dict(zip(complete, cells.encode(list(complete.values()))[1], strict=True)) if complete else {}
    folds = {file: codes for file, codes in folds.items() if np.ptp(codes) > 0 and codes.max() < 2 * MOST_FOLDS}
    if not folds:
        return None
    (first_file, first), *others = folds.items()
    parts = np.count_nonzero(np.bincount(first))
    differing = [
        file
        for file, codes in others
        if not np.count_nonzero(np.bincount(first * (codes.max() + 1) + codes))
        == np.count_nonzero(np.bincount(codes))
        == parts
    ]
    if differing:
        message = f"{some(differing)} used other folds than {first_file}, so new folds were dealt."
        library.findings.append(Finding("folds", None, message, "Train all models on one set of folds."))
    return None if differing or parts > MOST_FOLDS else first.astype(np.intp)


def _check_sample_scale(library: Library, found: Found) -> None:
    """Labels and predictions that are all logs agree with each other; only the sample shows it."""
    if library.task.kind != "regression" or library.y is None or not found.sample or not found.labels:
        return
    sample = cells.parsed(found.sample[0].slice(0, 1_000), "of the sample") if len(found.sample) == 1 else None
    if (
        cells.is_numeric(sample)
        and np.isfinite(sample).all()
        and (typical := float(np.median(sample))) > 10 * abs(library.y.max())
    ):  # type: ignore[arg-type]
        low, high = np.quantile(library.y, [0.05, 0.95])
        if low < np.log1p(typical) < high and high < 2 * low:
            raise BlendError(
                f"{found.labels.place}: the labels look like logs (about {np.median(library.y):.3g}), but the sample holds "
                f"values of about {typical:,.0f}. Give the labels on the submission's scale with --train and --target."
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
            sample = oof.values[:, thinned(oof.values.shape[1], 100_000)]
            cuts = [
                [np.quantile(column, 1 - share)] for column, share in zip(sample, test.values.mean(axis=1), strict=True)
            ]
            hardened = (oof.values > np.array(cuts)).astype(float)
        model.oof = replace(oof, values=hardened, hard=True)
        message = f"{model.place} has probabilities for its OOF but labels for its test rows; both are used as labels."
        library.findings.append(
            Finding("labels", model.name, message, "Save its test probabilities: they blend better.")
        )
