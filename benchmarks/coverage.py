"""How often the printed 95% interval covers the true gain:  python benchmarks/coverage.py [TRIALS]

Each trial draws a new library, blends its training rows, and measures the gain on many rows that the blend never saw.
Width is the interval's over that of the narrowest fixed interval that would have covered 95% of these trials.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn import metrics

import blender

TEST_ROWS = 20  # for each training row, so that the true gain is known far better than the printed one
TARGET = 0.92
ERRORS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "auc": lambda y, p: -metrics.roc_auc_score(y, p),
    "logloss": metrics.log_loss,
    "accuracy": lambda y, p: -np.mean(y == (p > 0.5)),
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
}


@dataclass(frozen=True)
class Case:
    metric: str
    rows: int
    models: int
    spread: float  # how much the models differ in quality
    method: str = "auto"
    group_rows: int = 1  # neighbouring rows that share their label, and most of each model's error

    def __str__(self) -> str:
        groups = f", groups of {self.group_rows}" if self.group_rows > 1 else ""
        return f"{self.method}, {self.metric}, {self.rows:,} x {self.models}{groups}"


CASES = [
    Case("auc", 1_000, 6, 0.3),
    Case("logloss", 3_000, 12, 0.05),
    Case("accuracy", 1_000, 5, 0.5),
    Case("rmse", 400, 10, 0.1),
    Case("mae", 2_000, 4, 1.0),
    Case("rmse", 2_000, 6, 0.3, group_rows=8),
    Case("auc", 1_000, 20, 0.3, "weights"),
    Case("rmse", 20_000, 8, 0.1, "stack"),
]


def draw(case: Case, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Predictions (models, rows) and labels: the training rows, then the test rows."""
    rows = case.rows * (1 + TEST_ROWS)
    group = np.arange(rows) // case.group_rows
    signal, shared, luck, *own = random.normal(size=(3 + case.models, rows))[:, group]
    sizes = 0.35 + case.spread * np.linspace(0, 1, case.models)[:, None]
    views = signal + 0.3 * shared + sizes * np.array(own) + 0.1 * random.normal(size=(case.models, rows))
    if case.metric in ("rmse", "mae"):
        return 0.8 * views, signal + luck
    return expit(1.2 * views), (random.random(rows)[group] < expit(1.5 * signal)).astype(int)


def trial(case: Case, seed: int) -> list[tuple[float, float]]:
    """For each baseline, the printed gain less the true one, and the interval's half width."""
    predictions, y = draw(case, np.random.default_rng(seed))
    n, error = case.rows, ERRORS[case.metric]
    oof, test = ({f"m{m}": values for m, values in enumerate(side)} for side in np.split(predictions, [n], axis=1))
    result = blender.blend(oof=oof, test=test, y=y[:n], metric=case.metric, method=case.method)
    best = min(oof, key=lambda name: error(y[:n], oof[name]))
    found = []
    for name, baseline in (("best single", test[best]), ("mean", predictions[:, n:].mean(axis=0))):
        gain, true_gain = result.gains[name], error(y[n:], baseline) - error(y[n:], result.predictions)
        found.append((gain.gain - true_gain, (gain.high - gain.low) / 2))
    return found


def main(trials: int) -> int:
    print(f"{'':40}{'best single':>18}{'mean':>18}\n{'':40}" + f"{'covered':>10}{'width':>8}" * 2)
    shares = []
    for case in CASES:
        misses, margins = np.array([trial(case, seed) for seed in range(trials)]).T
        shares.append((np.abs(misses) <= margins).mean(axis=1))
        widths = margins.mean(axis=1) / np.quantile(np.abs(misses), 0.95, axis=1)
        cells = "".join(f"{share:10.0%}{width:8.2f}" for share, width in zip(shares[-1], widths, strict=True))
        print(f"{case!s:40}{cells}", flush=True)
    single, mean = np.mean(shares, axis=0)
    print(f"Covered in {single:.1%} and {mean:.1%} of {trials * len(CASES)} trials (target {TARGET:.0%})")
    return int(min(single, mean) < TARGET)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 100))
