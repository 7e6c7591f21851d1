"""Train the library of each table, and keep it in a folder."""

from __future__ import annotations

import sys
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from .models import MODELS, Model, encoders
from .splits import FOLDS, assign_folds, places, split_rows
from .tables import TABLES, Kind, Table


def labels_of(table: Table, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The target as numbers or class indices, and the classes' names."""
    target = frame[table.target]
    if table.kind == "regression":
        return target.to_numpy(float), np.array([], str)
    classes = list(table.grades) or sorted(target.unique())
    return np.array([classes.index(value) for value in target]), np.array(classes, str)


def cross_predict(
    model: Model, kind: Kind, x: np.ndarray, y: np.ndarray, fold: np.ndarray, x_test: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The OOF predictions, and the mean of the folds' test predictions."""
    on_logs = model.on_logs and kind == "regression" and y.min() > 0
    target, restore = (np.log1p(y), np.expm1) if on_logs else (y, np.asarray)
    oof = np.empty((len(y), y.max() + 1) if kind == "multiclass" else len(y))
    tests = []
    for number in range(FOLDS):
        held = fold == number
        predict = model.fit(kind, (x[~held], target[~held]), (x[held], target[held]), seed + number)
        oof[held] = restore(predict(x[held]))
        tests.append(restore(predict(x_test)))
    return oof, np.mean(tests, axis=0)


def train_library(table: Table, seed: int) -> dict[str, object]:
    random = np.random.default_rng([seed, zlib.crc32(table.source.encode())])
    frame = table.read()
    y, classes = labels_of(table, frame)
    train, test = split_rows(table, frame, random)
    fold = assign_folds(table, frame.iloc[train], y[train], random)

    # A group's name says nothing of an unseen group. The time stays, as competitors keep it.
    features = frame[[name for name in frame if name not in (table.target, table.groups)]]
    encoded = {
        name: (encoder.fit_transform(features.iloc[train]), encoder.transform(features.iloc[test]))
        for name, encoder in encoders(features).items()
    }
    predictions = []
    for model in MODELS.values():
        x, x_test = encoded[model.features]
        predictions.append(cross_predict(model, table.kind, x, y[train], fold, x_test, int(random.integers(2**30))))
    oof, tested = (np.stack(side, axis=1).astype(np.float32) for side in zip(*predictions, strict=True))

    columns = {"time": table.time, "groups": table.groups}
    return {
        "oof": oof,
        "test": tested,
        "y": y[train],
        "y_test": y[test],
        "fold": fold,
        "models": list(MODELS),
        "classes": classes,
        "kind": table.kind,
        "ordered": bool(table.grades),
        "regime": table.regime,
        "source": table.source,
        "seed": seed,
    } | {key: places(frame[column])[train] for key, column in columns.items() if column}


def train_missing(folder: Path, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    paths = {folder / f"{name}.npz": table for name, table in TABLES.items()}
    for path in filter(Path.exists, paths):
        with np.load(path) as stored:
            if stored.get("seed") != seed:
                raise SystemExit(f"{path} was not trained with seed {seed}. Give each seed its own folder.")
    for path, table in paths.items():
        if path.exists():
            continue
        start = time.perf_counter()
        # One thread, so that the order of sums, and with it the models, does not depend on the machine's cores.
        with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            library = train_library(table, seed)
        unfinished = path.with_suffix(".part")  # an interrupted run must not leave half a library
        with unfinished.open("wb") as file:
            np.savez_compressed(file, **library)
        unfinished.replace(path)
        print(f"trained {path.stem} on {table.source} in {time.perf_counter() - start:.0f} s", file=sys.stderr)
