"""The labels, and all else that is known of each training row, cut to the rows in use."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from blender.core.arrays import NO_ITEM, Array, take_rows
from blender.core.errors import BlendError, some
from blender.core.findings import Finding
from blender.core.library import Library
from blender.core.options import Options
from blender.evaluation.splits import MOST_FOLDS
from blender.metrics import Metric
from blender.reading import cells, coverage, extras
from blender.reading.found import Found


def add_training_rows(library: Library, found: Found, labels: Array, options: Options, metric: Metric | None) -> None:
    assert found.labels is not None
    task, library.y = library.task, labels
    labelled = labels[0] != NO_ITEM if task.kind == "lists" else np.isfinite(labels).all(axis=0)
    if labelled.sum() < 2:
        raise BlendError(f"{found.labels.place}: the labels are missing. Check --train and --target.")
    if "sample_weight" in found.extras:  # a row of weight 0 counts nowhere, and a fold of them would have no mean
        labelled &= cells.numbers(found.extras["sample_weight"].columns[0], "of weights") != 0
    rows = coverage.rows_in_use(library, labelled, options.keep, "sample_weight" in found.extras)
    library.y = labels if rows is None else labels.take(rows, axis=1)
    if task.kind == "multiclass":
        library.y = library.y.astype(np.intp)
    if metric and metric.space == "log1p" and library.y.min() < 0:
        raise BlendError(
            f"{found.labels.place}: {metric.name} needs labels of 0 or more, and one is {library.y.min():g}. "
            "Check --metric and --target."
        )
    for model in library.models:
        if model.oof and rows is not None:
            model.oof = replace(model.oof, values=take_rows(model.oof.values, rows))
    library.train_ids = {name: cells.take(ids, rows) for name, ids in found.train_ids.items()}
    if rows is not None and not library.train_ids:
        library.train_ids = {"row": cells.text(rows)}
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
