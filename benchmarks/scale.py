"""Time and peak memory at winning scale, each size in a process of its own:  python benchmarks/scale.py

The peak is the whole process's, so it includes the caller's own copy of the predictions.
"""

from __future__ import annotations

import resource
import subprocess
import sys
import time

from libraries import generate

import blender

SIZES = [
    ("binary", 70_000, 500, "auc", "auto"),
    ("binary", 700_000, 500, "auc", "auto"),
    ("binary", 1_100_000, 20, "auc", "auto"),
    ("binary", 11_000_000, 20, "auc", "auto"),
    ("binary", 600_000, 150, "auc", "auto"),
    ("binary", 500_000, 100, "auc", "weights"),
    ("regression", 500_000, 100, "rmse", "weights"),
    ("binary", 600_000, 150, "auc", "stack"),
    ("multiclass", 300_000, 50, "logloss", "stack"),
    ("binary", 600_000, 30, "auc", "optuna"),
]


def measure(kind: str, rows: int, models: int, metric: str, method: str) -> None:
    library = generate(kind, rows, models)
    size = sum(values.nbytes for side in (library.oof, library.test) for values in side.values())
    start = time.perf_counter()
    assert blender.blend(**library.given(), metric=metric, method=method).predictions is not None
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    work = f"{method}, {kind}, {rows:,} x {models}"
    print(f"| {work} | {seconds:.1f} s | {size / 1e9:.2f} GB | {peak / 1e9:.2f} GB | {peak / size:.2f} |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        kind, rows, models, metric, method = sys.argv[1:]
        measure(kind, int(rows), int(models), metric, method)
    else:
        print("| Work | Time | Predictions | Peak memory | Peak / predictions |\n|---|---|---|---|---|", flush=True)
        for size in SIZES:
            subprocess.run([sys.executable, __file__, *map(str, size)], check=True)
