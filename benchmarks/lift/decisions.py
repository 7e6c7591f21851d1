"""From predictions to what is submitted. The best single model and every peer get these, as tuning is no blend."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .scoring import error

Decision = Callable[[np.ndarray], np.ndarray]


def threshold(y: np.ndarray, oof: np.ndarray) -> Decision:
    """The threshold with the best F1."""
    levels, level = np.unique(-oof, return_inverse=True)
    called, right = np.bincount(level).cumsum(), np.bincount(level, y).cumsum()
    lowest = -levels[np.argmax(right / (called + y.sum()))]
    return lambda p: (p >= lowest).astype(int)


def class_factors(y: np.ndarray, oof: np.ndarray) -> Decision:
    """Favour rare classes as far as helps balanced accuracy: one power for all, as a factor for each would overfit."""
    counts = np.bincount(y).astype(float)
    candidates = [counts**-power for power in np.linspace(0, 1.25, 6)]
    factors = min(candidates, key=lambda f: error("balanced_accuracy", y, (oof * f).argmax(axis=1)))
    return lambda p: (p * factors).argmax(axis=1)


def cut_points(y: np.ndarray, oof: np.ndarray) -> Decision:
    """Cuts on the expected grade, moved one at a time to where quadratic kappa is best."""
    grades = np.arange(oof.shape[1])
    expected = oof @ grades
    candidates = np.quantile(expected, np.linspace(0, 1, 201))

    def disagreement(cuts: np.ndarray) -> float:
        # 1 - kappa from moments; scikit-learn's is too slow for thousands of calls.
        given = np.digitize(expected, np.sort(cuts))
        return np.mean((given - y) ** 2) / (np.mean(given**2) + np.mean(y**2) - 2 * given.mean() * y.mean())

    cuts = np.quantile(expected, [np.mean(y <= grade) for grade in grades[:-1]])
    for moved in np.tile(grades[:-1], 3):
        trials = [np.where(grades[:-1] == moved, place, cuts) for place in candidates]
        cuts = min([cuts, *trials], key=disagreement)
    return lambda p: np.digitize(p @ grades, np.sort(cuts))


def untuned(metric: str, predictions: np.ndarray) -> np.ndarray:
    if metric == "map@3":
        return np.argsort(-predictions, axis=1, kind="stable")[:, :3]
    return predictions.argmax(axis=1) if metric == "accuracy" else predictions


TUNERS = {"f1": threshold, "balanced_accuracy": class_factors, "qwk": cut_points}


def submit(metric: str, y: np.ndarray, oof: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Decide on `predictions` in the way that did best on `oof`."""
    return TUNERS[metric](y, oof)(predictions) if metric in TUNERS else untuned(metric, predictions)
