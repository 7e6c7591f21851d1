"""Lift over the best single model on unseen rows:  python benchmarks/quality.py FOLDER [METHOD ...]

FOLDER holds model libraries as .npz files with `oof` and `test` (rows, models[, classes]), `y` and `y_test` (numbers
or class indices), `fold`, `kind` (binary, multiclass or regression) and `ordered` (the classes are grades).

Lift is the share of the best single model's test error that a blend removes; error is the loss, or 1 - score. That
model is picked on its OOF score, and takes the plain decision.
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import blender


def metrics_of(library: dict) -> list[str]:
    if library["kind"] == "binary":
        return ["auc", "logloss", "f1"]
    if library["kind"] == "regression":
        return ["rmse", "mae"] + ["rmsle", "smape"] * bool(min(library["y"].min(), library["y_test"].min()) > 0)
    many = library["oof"].shape[2] >= 6
    return ["logloss", "accuracy", "balanced_accuracy"] + ["qwk"] * bool(library["ordered"]) + ["map@3"] * many


def lifts(library: dict, metric: str, methods: list[str]) -> dict[str, float]:
    oof, test = (dict(enumerate(np.moveaxis(library[side], 1, 0))) for side in ("oof", "test"))
    found = {}
    for method in methods:
        result = blender.blend(oof=oof, test=test, y=library["y"], folds=library["fold"], metric=metric, method=method)
        scorer, y = result.scorer, library["y_test"][None]
        best = min(result.model_scores, key=lambda name: scorer.error(result.model_scores[name]))
        scores = scorer.score(y, result.answers), scorer.plain_score(y, np.atleast_2d(test[int(best)].T.astype(float)))
        ours, single = (1 - score if scorer.metric.greater_is_better else score for score in scores)
        found[method] = 100 * (1 - ours / single)
    return found


def main(folder: Path, methods: list[str]) -> None:
    libraries = {path.stem: dict(np.load(path)) for path in sorted(folder.glob("*.npz"))}
    cases = {(name, m): lifts(library, m, methods) for name, library in libraries.items() for m in metrics_of(library)}
    table = pd.DataFrame(cases).T
    summary = pd.concat([table.groupby(level=1).mean(), table.agg(["mean", "min"])])
    print(summary.round(2).to_string(), f"\n{len(table)} cases")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["auto", "stack", "weights", "hill-climb"])
