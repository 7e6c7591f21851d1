"""Stored libraries, the metrics that suit each, and errors by scikit-learn: the blender is not its own judge."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import metrics


@dataclass(frozen=True)
class Library:
    name: str
    kind: str
    regime: str
    ordered: bool
    oof: np.ndarray
    test: np.ndarray
    y: np.ndarray
    y_test: np.ndarray
    fold: np.ndarray

    @classmethod
    def read(cls, path: Path) -> Library:
        with np.load(path) as stored:
            about = str(stored["kind"]), str(stored.get("regime", "random")), bool(stored["ordered"])
            predictions = stored["oof"].astype(float), stored["test"].astype(float)
            return cls(path.stem, *about, *predictions, stored["y"], stored["y_test"], stored["fold"])

    @property
    def metrics(self) -> list[str]:
        if self.kind == "binary":
            return ["auc", "logloss", "f1"]
        if self.kind == "regression":
            return ["rmse", "mae"] + ["rmsle", "smape"] * bool(min(self.y.min(), self.y_test.min()) > 0)
        many = self.oof.shape[2] >= 6
        return ["logloss", "accuracy", "balanced_accuracy"] + ["qwk"] * self.ordered + ["map@3"] * many


def log_loss(y: np.ndarray, p: np.ndarray) -> float:
    if p.ndim == 1:
        return metrics.log_loss(y, p.clip(0, 1), labels=[0, 1])
    return metrics.log_loss(y, p / p.sum(axis=1, keepdims=True), labels=range(p.shape[1]))


def rmsle(y: np.ndarray, predicted: np.ndarray) -> float:
    return metrics.root_mean_squared_log_error(y, predicted.clip(min=0))


def smape(y: np.ndarray, predicted: np.ndarray) -> float:
    """scikit-learn has none, but it is the mean absolute error in units of the two values' mean size."""
    size = (np.abs(y) + np.abs(predicted)) / 2
    return metrics.mean_absolute_error(y / size, predicted / size)


def map_at_3(y: np.ndarray, guesses: np.ndarray) -> float:
    """With one true class, it is each guess's accuracy over its place."""
    return sum(metrics.accuracy_score(y, guess) / place for place, guess in enumerate(guesses.T, 1))


LOSSES = {
    "logloss": log_loss,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "rmsle": rmsle,
    "smape": smape,
}
SCORES = {
    "auc": metrics.roc_auc_score,
    "f1": metrics.f1_score,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "qwk": partial(metrics.cohen_kappa_score, weights="quadratic"),
    "map@3": map_at_3,
}


def error(metric: str, y: np.ndarray, submitted: np.ndarray) -> float:
    """The loss, or 1 - score, of what a submission would hold."""
    return float(LOSSES[metric](y, submitted) if metric in LOSSES else 1 - SCORES[metric](y, submitted))
