"""Making the inputs: a model's predictions, saved in the layout that is read best."""

from __future__ import annotations

import os
import re
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from blender.core.arrays import Array
from blender.core.errors import BlendError, about
from blender.core.files import replace_together
from blender.core.spaces import sigmoid, softmax
from blender.evaluation.splitters import DEFAULT_FOLDS, make_splitter
from blender.output import csv_bytes
from blender.tables import Column, cells, frame_table, is_frame

FOLDERS = {"oof": "oof", "test": "submissions"}


class Predictions(NamedTuple):
    oof: Array  # NaN in rows that were never held out
    test: Array | None


def record(
    name: str,
    oof: Any = None,
    test: Any = None,
    *,
    y: Any = None,
    ids: Any = None,
    test_ids: Any = None,
    folds: Any = None,
    classes: Sequence[Any] | None = None,
    directory: str | os.PathLike[str] = ".",
    overwrite: bool = False,
) -> list[Path]:
    """Save one model as oof/NAME.csv and submissions/NAME.csv under `directory`, and return the paths.

    `y` and `folds` go into the OOF file, so that no train.csv is needed. `ids` and `test_ids` default to a pandas
    index, unless it is the default one. `classes` names the columns of an (n, classes) array; the default is y's
    sorted classes.
    """
    paths = _paths(name, directory, {"oof": oof, "test": test}, overwrite)
    tables = {}
    with about(f"record({name!r})"):
        y, folds, ids = (_following(oof, title, given) for title, given in (("y", y), ("folds", folds), ("ids", ids)))
        folds, ids = (_following(y, title, given) for title, given in (("folds", folds), ("ids", ids)))
        truth = {} if y is None else _columns("y", y)
        targets = _target_names(y, truth)
        widths = {len(_columns(side, given)) for side, given in (("oof", oof), ("test", test)) if given is not None}
        if classes is not None and widths - {1, len(classes)}:
            raise BlendError(f"classes= names {len(classes)} classes, but there are {max(widths)} columns.")
        if classes is None and len(truth) > 1:
            classes = targets
        elif classes is None and truth and cells.is_whole(*truth.values()):
            classes = _sorted_classes(*truth.values())
        if oof is not None:
            beside = {f"{target}_true": column for target, column in zip(targets, truth.values(), strict=False)}
            if folds is not None:
                beside["fold"] = next(iter(_columns("folds", folds).values()))
            tables["oof"] = _id_columns(ids, oof, y) | beside | _values(oof, classes, "pred")
        if test is not None:
            tables["test"] = _id_columns(_following(test, "test_ids", test_ids), test) | _values(
                test, classes, targets[0]
            )
        for side, table in tables.items():
            if len(set(map(len, table.values()))) > 1:
                lengths = ", ".join(f"{title} {len(column):,}" for title, column in table.items())
                raise BlendError(
                    f"the columns of its {side} file differ in length ({lengths}). Give one value for each row."
                )
    contents = {
        side: csv_bytes({title: _arrow(column) for title, column in table.items()}) for side, table in tables.items()
    }
    replace_together({paths[side]: content for side, content in contents.items()})
    return list(paths.values())


def _paths(name: str, directory: str | os.PathLike[str], sides: dict[str, Any], overwrite: bool) -> dict[str, Path]:
    if not re.fullmatch(r"\w[\w .+=-]*", name):
        raise BlendError(f"The model's name {name!r} must do as a file's name: use letters, digits and _ . + = -")
    paths = {side: Path(directory, FOLDERS[side], f"{name}.csv") for side, given in sides.items() if given is not None}
    if not paths:
        raise BlendError("There is nothing to record. Give oof=, test= or both.")
    for path in paths.values():
        if path.exists() and not overwrite:
            raise BlendError(f"{path} exists. Choose another name, or pass overwrite=True.")
    others = [
        path for folder in FOLDERS.values() if (path := Path(directory, folder, f"{name}.csv")) not in paths.values()
    ]
    if others and others[0].exists() and all(path.exists() for path in paths.values()):
        raise BlendError(f"{others[0]} is from the earlier model of that name. Give both sides, or delete that file.")
    return paths


def _following(leader: Any, title: str, given: Any) -> Any:
    """A pandas object in the row order of another. The default index of the `leader` says nothing of its order."""
    if not (hasattr(leader, "reindex") and hasattr(given, "loc")) or given.index.equals(leader.index):
        return given
    if frame_table("", leader).default_index:
        return given
    if given.index.is_unique and leader.index.isin(given.index).all():
        return given.loc[leader.index]
    if frame_table(title, given).default_index and title != "y" and leader.index.is_monotonic_increasing:
        return given  # its rows were only numbered anew
    raise BlendError(f"{title} and the predictions have different indexes. Give them the same, or pass plain arrays.")


def _columns(title: str, given: Any) -> dict[str, Column]:
    table = frame_table(title, given)
    return {name: table.held[name] for name in table.without(table.index)}


def _target_names(y: Any, truth: dict[str, Column]) -> list[str]:
    if is_frame(y):
        return list(truth)
    if len(truth) > 1:
        return [f"target_{column}" for column in truth]
    return [str(getattr(y, "name", None) or "target")]


def _sorted_classes(labels: Column) -> list[str]:
    """As scikit-learn sorts them: text as text, even if it is all digits."""
    classes = cells.encode([labels])[0]
    return classes if cells.is_numeric(labels) else sorted(classes)


def _id_columns(ids: Any, *indexed: Any) -> dict[str, Column]:
    """Without `ids`, the first index that tells rows apart. One that has no name is saved as `index`."""
    if is_frame(ids):
        return _columns("ids", ids)
    if ids is not None:
        return {str(getattr(ids, "name", None) or "id"): next(iter(_columns("ids", ids).values()))}
    for item in indexed:
        if hasattr(item, "reindex") and (item.index.name or item.index.is_unique):
            table = frame_table("the index", item)
            if not table.default_index:
                return {title or "index": table.held[title] for title in table.index}
    return {}


def _values(predictions: Any, classes: Sequence[Any] | None, title: str) -> dict[str, Column]:
    columns = _columns("the predictions", predictions)
    if len(columns) == 1:
        return {title: next(iter(columns.values()))}
    if is_frame(predictions):
        return columns
    names = classes if classes is not None and len(classes) == len(columns) else columns
    return dict(zip((f"pred_{name}" for name in names), columns.values(), strict=True))


def _arrow(column: Column) -> Any:
    if cells.is_numeric(column):
        return pa.array(column.astype(float) if column.dtype.kind == "f" else column, from_pandas=True)
    return cells.text(column)


def cross_predict(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any = None,
    *,
    name: str | None = None,
    folds: Any = None,
    holdout: float | None = None,
    groups: Any = None,
    features: Sequence[Any] | float | None = None,
    rows: float | None = None,
    ids: Any = None,
    test_ids: Any = None,
    seed: int = 0,
    directory: str | os.PathLike[str] | None = ".",
    overwrite: bool = False,
) -> Predictions:
    """Train a scikit-learn estimator fold by fold, and `record` its OOF and its fold-averaged test predictions.

    `folds` is a number (default 5), an array of fold numbers or a splitter; `holdout` a share of rows in its place.
    Use one `seed` for all models, so that they share their folds. For diversity, `features` keeps some columns (a
    list, or a share drawn at random) and `rows` a share of each fold's training rows. With `directory=None` nothing
    is written.
    """
    from sklearn.base import clone, is_classifier
    from sklearn.utils import _safe_indexing as take

    name = name or type(estimator[-1] if hasattr(estimator, "steps") else estimator).__name__
    if directory is not None:
        _paths(name, directory, {"oof": X, "test": X_test}, overwrite)  # before the training, not after it
    labels, random = np.asarray(y), np.random.default_rng([seed, zlib.crc32(name.encode())])
    classes = np.unique(labels) if is_classifier(estimator) else None
    if classes is not None and labels.ndim > 1:
        raise BlendError(
            "cross_predict trains classifiers on one target. Call it for each, or train them yourself and use record."
        )
    for option, share in (("holdout", holdout), ("rows", rows), ("features", features)):
        if isinstance(share, int | float) and (not 0 < share <= 1 or (option == "holdout" and share == 1)):
            raise BlendError(f"{option}={share}: give a share between 0 and 1.")
    row_ids = _named_index(X) if ids is None else _following(X, "ids", ids)
    new_ids = _named_index(X_test) if test_ids is None else _following(X_test, "test_ids", test_ids)
    if isinstance(features, int | float):
        features = np.sort(random.permutation(np.shape(X)[1])[: max(1, round(features * np.shape(X)[1]))]).tolist()
    if features is not None:
        X, X_test = (table if table is None else take(table, list(features), axis=1) for table in (X, X_test))

    oof, tests, fold = [], [], np.full(len(labels), np.nan)
    for number, (train, held) in enumerate(_splits(X, labels, classes is not None, folds, holdout, groups, seed)):
        if not np.isnan(fold[held]).all():
            raise BlendError("folds= holds some rows out twice. Give a splitter whose held-out rows do not overlap.")
        if rows:
            train = np.sort(random.permutation(train)[: max(2, round(rows * len(train)))])
        model = clone(estimator).fit(take(X, train), labels[train])
        oof.append((held, _predict(model, take(X, held), classes)))
        if X_test is not None:
            tests.append(_predict(model, X_test, classes))
        fold[held] = number
    result = Predictions(
        np.full((len(labels), *oof[0][1].shape[1:]), np.nan), np.mean(tests, axis=0) if tests else None
    )
    for held, values in oof:
        result.oof[held] = values
    if directory is not None:
        fold_column = fold if len(oof) > 1 else None
        record(
            name,
            *result,
            y=y,
            ids=row_ids,
            test_ids=new_ids,
            folds=fold_column,
            classes=None if classes is None else classes.tolist(),
            directory=directory,
            overwrite=overwrite,
        )
    return result


def _named_index(table: Any) -> Any:
    return table.index if getattr(getattr(table, "index", None), "name", None) else None


def _splits(X: Any, y: Array, stratified: bool, folds: Any, holdout: float | None, groups: Any, seed: int) -> Any:
    from sklearn.model_selection import PredefinedSplit

    if holdout and folds is not None:
        raise BlendError("folds= and holdout= each decide which rows are held out. Give one.")
    try:
        if folds is None or isinstance(folds, int | np.integer):
            count = DEFAULT_FOLDS if folds is None else int(folds)
            folds = make_splitter(count, holdout, stratified=stratified, grouped=groups is not None, seed=seed)
        elif not hasattr(folds, "get_n_splits"):
            if np.shape(folds) != (len(y),):
                raise ValueError("give a number, a splitter, or a fold number for each row")
            folds = PredefinedSplit(np.unique(folds, return_inverse=True)[1])
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about groups that it does not use
            splits = list(folds.split(X, y, groups))
    except ValueError as error:
        raise BlendError(f"The rows cannot be split: {error}") from None
    if groups is not None and any(
        np.intersect1d(*(np.asarray(groups)[rows] for rows in split)).size for split in splits
    ):
        raise BlendError("The given folds split a group of groups=. Leave out folds= to deal whole groups.")
    return splits


def _predict(model: Any, X: Any, classes: Array | None) -> Array:
    if classes is None:
        return np.asarray(model.predict(X), dtype=float)
    if hasattr(model, "predict_proba"):
        seen = model.predict_proba(X)
    elif hasattr(model, "decision_function"):
        margins = model.decision_function(X)
        seen = softmax(margins.T).T if margins.ndim > 1 else sigmoid(np.stack([-margins, margins], axis=1))
    else:
        seen = model.predict(X)[:, None] == model.classes_
    probabilities = np.zeros((len(seen), len(classes)))  # a class absent from this fold keeps its column
    probabilities[:, np.searchsorted(classes, model.classes_)] = seen
    return probabilities[:, 1] if len(classes) == 2 else probabilities
