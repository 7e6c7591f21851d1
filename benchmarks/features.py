"""Every feature through the command line and Python, small and large:  python benchmarks/features.py [WORD ...]

Small is 3 models x 1,000 rows. Large is 20 models x 200,000 rows (5 models for lists), whose files have string ids,
each file in its own order. The command reads and writes files; Python works in memory.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from libraries import Generated, generate, generate_lists, write_folder

import blender

WORK = {
    "binary": [
        *(
            ("run", "auc", method)
            for method in ("mean", "median", "geometric", "logit", "rank", "weights", "hill-climb")
        ),
        *(("run", "auc", method) for method in ("optuna", "stack", "auto")),
        ("run", "f1", "vote"),
        ("run", "f1", "auto"),
        ("run", "logloss", "auto"),
        ("run", "average_precision", "weights"),
        ("inspect", "auc", ""),
        ("report", "auc", "auto"),
        ("apply", "auc", "auto"),
    ],
    "regression": [("run", metric, "auto") for metric in ("rmse", "mae", "smape")] + [("run", "spearman", "weights")],
    "multiclass": [("run", metric, "auto") for metric in ("logloss", "f1_macro", "qwk", "map@3")],
    "lists": [("run", "map@10", method) for method in ("log-position", "rrf", "borda", "auto")],
}


def seconds(work: Callable[[], object]) -> str:
    start = time.perf_counter()
    work()
    return f"{time.perf_counter() - start:.2f}"


def both_ways(library: Generated, folder: Path, action: str, metric: str, method: str) -> list[str]:
    def command(*arguments: str) -> None:
        subprocess.run([sys.executable, "-m", "blender", *arguments], cwd=folder, check=True, capture_output=True)

    shutil.rmtree(folder / "blends", ignore_errors=True)
    blend = partial(blender.blend, **library.given(), metric=metric, method=method)
    run = ("run", "--metric", metric, "--method", method)
    first = next(iter(library.test.values()))
    if first.ndim == 2 and first.dtype.kind == "f" and metric != "logloss":
        run += ("--exclude", "sample_submission.csv")  # it has a column for each class
    if action == "inspect":
        return [
            seconds(partial(command, "inspect", "--metric", metric)),
            seconds(partial(blender.inspect, **library.given(), metric=metric)),
        ]
    if action == "report":
        return [seconds(partial(command, *run, "--report")), seconds(lambda: blend().report())]
    if action == "apply":
        command(*run)
        recipe = folder / "blends" / f"001-{method}"
        return [
            seconds(partial(command, "apply", str(recipe))),
            seconds(partial(blender.apply, recipe, test=library.test)),
        ]
    return [seconds(partial(command, *run)), seconds(lambda: blend().predictions)]


def main(words: list[str]) -> None:
    print("| Work (seconds) | Small, command | Small, Python | Large, command | Large, Python |\n|---|---|---|---|---|")
    blender.blend(**generate("binary", 1_000, 3).given(), metric="auc").report()  # Python's times leave imports out
    for kind, work in WORK.items():
        names = {item: " ".join(filter(None, (kind, *item))).replace(" run", "") for item in work}
        names = {item: name for item, name in names.items() if not words or any(word in name for word in words)}
        if not names:
            continue
        sizes = [(1_000, 3), (200_000, 5 if kind == "lists" else 20)]
        libraries = [generate_lists(*size) if kind == "lists" else generate(kind, *size, classes=4) for size in sizes]
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch, size) for size in ("small", "large")]
            for library, folder in zip(libraries, folders, strict=True):
                write_folder(library, folder, shuffled=True)
            for item, name in names.items():
                times = [each for pair in zip(libraries, folders, strict=True) for each in both_ways(*pair, *item)]
                print(f"| {name} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
