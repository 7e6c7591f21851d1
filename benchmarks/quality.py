"""Lift over the best single model on unseen rows, beside the peers:  python benchmarks/quality.py FOLDER --seed 0

Needs the `benchmarks` extra, and no network. With --seed, the libraries that FOLDER lacks are first trained on the
public tables of lift/tables.py. Their test rows are drawn at random, or are a later period, or unseen groups. The seed
decides the samples, the folds and the models. Without it, FOLDER is scored as it is, and may hold your own libraries.

A library is an .npz file with `oof` and `test` (rows, models[, classes]), `y` and `y_test` (numbers or class indices),
`fold`, `kind` (binary, multiclass or regression), `ordered` (the classes are grades) and, optionally, `regime` (how its
rows were split). Trained ones also have `models`, `classes`, `source`, `seed`, and the training rows' `time` or
`groups`. The blender gets only the predictions, `y` and `fold`.

A case is a library under one metric. Lift is the share of the best single model's test error that a blend removes, up
to 20% either way; error is the loss, or 1 - score. That model is picked on its OOF rows. It and each peer get a tuned
decision. Their errors are kept in FOLDER/peer_errors.csv; delete that after changing a peer or upgrading its package.
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from lift.peers import PEERS, cached_errors
from lift.scoring import Library, error

import blender

CAP = 20  # per cent; one wild case should not decide a mean
TIE = 1e-4  # lifts that are closer differ only by rounding


def run_blender(library: Library, metric: str, method: str) -> dict[str, float]:
    oof, test = (dict(enumerate(side.swapaxes(0, 1).copy())) for side in (library.oof, library.test))
    start = time.perf_counter()
    result = blender.blend(oof=oof, test=test, y=library.y, folds=library.fold, metric=metric, method=method)
    return {
        "seconds": time.perf_counter() - start,
        "error": error(metric, library.y_test, np.asarray(result.predictions)),
        # Every model here is sound, so only a copy of another may be left out.
        "left_out": sum(finding.left_out and finding.kind != "duplicate" for finding in result.findings),
    }


def lifts(errors: pd.DataFrame) -> pd.DataFrame:
    shares = errors.drop(columns="best_single").div(errors["best_single"], axis=0)
    return (100 - 100 * shares).clip(-CAP, CAP)


def print_tables(lift: pd.DataFrame) -> None:
    by_split = lift.groupby("split").mean()
    by_split.loc["all"] = lift.mean()
    for table in (lift.sort_index(), lift.groupby("metric").mean(), by_split):
        print(table.round(2).to_string(), end="\n\n")


def summary(lift: pd.DataFrame, method: str, runs: pd.DataFrame) -> str:
    ours, peers = lift[method], lift[list(PEERS)]
    best = peers.mean().idxmax()
    theirs = peers[best].mean()
    ratio = f"{ours.mean() / theirs:.2f}x" if theirs > 0 else "no ratio to"
    ahead = (ours > peers.max(axis=1) + TIE).mean()
    return (
        f"{method}: mean lift {ours.mean():.2f}%, {ratio} the best peer ({best}, {theirs:.2f}%); "
        f"ahead of every peer in {ahead:.0%} of {len(ours)} cases; {(ours < -1).sum()} below -1%; "
        f"{runs['left_out'].sum()} sound models left out; {runs['seconds'].sum():.0f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, help="train the missing libraries with this seed")
    parser.add_argument("--method", nargs="+", default=["auto"], help="the blender's methods to score (default: auto)")
    parser.add_argument("--peers-only", action="store_true", help="do not run the blender")
    options = parser.parse_args()

    if options.seed is not None:
        if options.seed < 0:
            parser.error("--seed cannot be negative")
        from lift.training import train_missing  # only training needs LightGBM and the tables

        train_missing(options.folder, options.seed)
    paths = sorted(options.folder.glob("*.npz"))
    if not paths:
        parser.error(f"{options.folder} holds no libraries; --seed 0 trains them")

    libraries = [Library.read(path) for path in paths]
    cases = [(library, metric) for library in libraries for metric in library.metrics]
    index = pd.MultiIndex.from_tuples(
        [(library.regime, library.name, metric) for library, metric in cases], names=["split", "library", "metric"]
    )
    errors = cached_errors(paths, options.folder / "peer_errors.csv").loc[index.droplevel("split")].set_axis(index)
    runs = {
        f"blender {method}": pd.DataFrame([run_blender(*case, method) for case in cases], index)
        for method in ([] if options.peers_only else options.method)
    }
    lift = lifts(errors.assign(**{name: run["error"] for name, run in runs.items()}))
    print_tables(lift)
    for name, run in runs.items():
        print(summary(lift, name, run))


if __name__ == "__main__":
    main()
