"""What a competitor would use in the blender's place. Each gives predictions for the OOF rows and the test rows."""

from __future__ import annotations

import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import StandardScaler

from .decisions import TUNERS, submit, untuned
from .scoring import Library, error

Sides = tuple[np.ndarray, np.ndarray]


def log_odds(p: np.ndarray, kind: str) -> np.ndarray:
    return (logit if kind == "binary" else np.log)(p.clip(1e-7, 1 - 1e-7))


def best_single(library: Library, metric: str) -> Sides:
    y = library.y
    best = np.argmin([error(metric, y, submit(metric, y, oof, oof)) for oof in library.oof.swapaxes(0, 1)])
    return library.oof[:, best], library.test[:, best]


def mean(library: Library, metric: str) -> Sides:
    return library.oof.mean(axis=1), library.test.mean(axis=1)


def temperature_scaled(library: Library, oof: np.ndarray, test: np.ndarray) -> Sides:
    def at(temperature: float, p: np.ndarray) -> np.ndarray:
        scores = log_odds(p, library.kind) / temperature
        return expit(scores) if library.kind == "binary" else softmax(scores, axis=1)

    best = minimize_scalar(lambda temperature: error("logloss", library.y, at(temperature, oof)), bounds=(0.25, 4)).x
    return at(best, oof), at(best, test)


def autogluon(library: Library, metric: str) -> Sides:
    from autogluon.core.metrics import get_metric, make_scorer
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    if metric in ("rmsle", "smape", "map@3"):
        scorer = make_scorer(
            metric,
            lambda y, predictions: error(metric, y, untuned(metric, predictions)),
            greater_is_better=False,
            optimum=0,
            needs_proba=metric == "map@3",
        )
    else:
        # Where a tuned decision follows, the weights should give good probabilities, not a good untuned decision.
        name = "log_loss" if metric in (*TUNERS, "logloss") else "roc_auc" if metric == "auc" else metric
        scorer = get_metric(name, library.kind)
    oof, test = (list(side.swapaxes(0, 1).copy()) for side in (library.oof, library.test))
    selection = EnsembleSelection(100, library.kind, scorer).fit(oof, library.y)
    sides = selection.predict_proba(oof), selection.predict_proba(test)
    return temperature_scaled(library, *sides) if metric == "logloss" else sides


def standardised(oof: np.ndarray, test: np.ndarray) -> Sides:
    oof, test = oof.reshape(len(oof), -1), test.reshape(len(test), -1)
    scaler = StandardScaler().fit(oof)
    return scaler.transform(oof), scaler.transform(test)


def logistic_stack(library: Library) -> Sides:
    x, x_test = standardised(log_odds(library.oof, library.kind), log_odds(library.test, library.kind))
    grid, folds = {"C": np.logspace(-3, 1, 5)}, PredefinedSplit(library.fold)
    search = GridSearchCV(LogisticRegression(max_iter=1000), grid, scoring="neg_log_loss", cv=folds).fit(x, library.y)
    oof, test = search.predict_proba(x), search.predict_proba(x_test)
    return (oof[:, 1], test[:, 1]) if library.kind == "binary" else (oof, test)


def least_deviations(x: np.ndarray, y: np.ndarray, penalty: float) -> Ridge:
    """Ridge, with each row weighted by one over its last residual, until squares count as absolute values."""
    model = Ridge(penalty).fit(x, y)
    floor = np.median(np.abs(y - model.predict(x))) / 100
    for _ in range(40):
        weights = 1 / np.abs(y - model.predict(x)).clip(min=floor)
        model.fit(x, y, sample_weight=weights / weights.mean())
    return model


def regression_stack(library: Library, metric: str) -> Sides:
    relative = metric in ("rmsle", "smape")
    oof, test, y = (np.log1p(v.clip(min=0)) if relative else v for v in (library.oof, library.test, library.y))
    x, x_test = standardised(oof, test)
    model = RidgeCV(np.logspace(-2, 5, 15)).fit(x, y)
    if metric in ("mae", "smape"):
        model = least_deviations(x, y, model.alpha_)
    oof, test = model.predict(x), model.predict(x_test)
    return (np.expm1(oof), np.expm1(test)) if relative else (oof, test)


def linear_stack(library: Library, metric: str) -> Sides:
    return regression_stack(library, metric) if library.kind == "regression" else logistic_stack(library)


PEERS = {"mean": mean, "autogluon": autogluon, "linear_stack": linear_stack}


def test_errors(library: Library, metric: str) -> dict[str, float]:
    return {
        name: error(metric, library.y_test, submit(metric, library.y, *peer(library, metric)))
        for name, peer in ({"best_single": best_single} | PEERS).items()
    }


def cached_errors(paths: list[Path], cache: Path) -> pd.DataFrame:
    """The test errors in every case. A checksum tells whether a library has changed since they were stored."""
    stored = pd.read_csv(cache, dtype={"library": str}, float_precision="round_trip") if cache.exists() else None
    known = [] if stored is None else stored.to_dict("records")
    current = [{"library": path.stem, "checksum": zlib.crc32(path.read_bytes())} for path in paths]
    rows = [row for row in known if {"library": row["library"], "checksum": row["checksum"]} in current]
    for path, key in zip(paths, current, strict=True):
        if all(row["library"] != path.stem for row in rows):
            library = Library.read(path)
            rows += [key | {"metric": metric} | test_errors(library, metric) for metric in library.metrics]
            pd.DataFrame(rows).to_csv(cache, index=False)
    return pd.DataFrame(rows).drop(columns="checksum").set_index(["library", "metric"])
