"""The blender beside each peer, in one run:  python benchmarks/peers.py [WORD ...]

Needs the `benchmarks` extra. Words select the cases whose names hold them. The blender's time is its whole public
call, with the audit, each model's score and the held-out score. A peer's is its fit and its test predictions.
"""

from __future__ import annotations

import contextlib
import io
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from libraries import Generated, generate, generate_lists, write_folder
from scipy.special import logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

import blender

SCORES = {"auc": metrics.roc_auc_score, "logloss": metrics.log_loss, "rmse": metrics.root_mean_squared_error}
MULTINOMIAL_SOLVER = "newton-cg"  # quicker on these columns than lbfgs, and far quicker than newton-cholesky
REPEAT_SECONDS = 4  # quicker calls are repeated, and their median is taken


@dataclass
class Case:
    target: float
    ours: Callable[[], object]
    theirs: Callable[[], object]
    metric: str = ""
    score: Callable[[object], float] | None = None


def against(peer: Callable, library: Generated, metric: str, method: str, target: float, **options: object) -> Case:
    def ours() -> np.ndarray:
        return blender.blend(**library.given(), metric=metric, method=method, **options).predictions

    return Case(target, ours, partial(peer, library, metric), metric, partial(SCORES[metric], library.y_test))


def autogluon(library: Generated, metric: str) -> np.ndarray:
    from autogluon.core.metrics import get_metric
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    kind = "regression" if metric == "rmse" else "binary"
    scorer = get_metric({"auc": "roc_auc", "logloss": "log_loss"}.get(metric, metric), kind)
    return (
        EnsembleSelection(25, kind, scorer)
        .fit(list(library.oof.values()), library.y)
        .predict_proba(list(library.test.values()))
    )


def hillclimbers(library: Generated, metric: str) -> np.ndarray:
    import hillclimbers

    with contextlib.redirect_stdout(io.StringIO()):
        return hillclimbers.climb_hill(
            train=pd.DataFrame({"y": library.y}),
            oof_pred_df=pd.DataFrame(library.oof),
            test_pred_df=pd.DataFrame(library.test),
            target="y",
            objective="maximize" if metric == "auc" else "minimize",
            eval_metric=hillclimbers.partial(SCORES[metric]),
            plot_hill=False,
        )


def five_fits(model: LogisticRegression, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> np.ndarray:
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(x, y)
    mean = np.mean([model.fit(x[train], y[train]).predict_proba(x_test) for train, _ in folds], axis=0)
    return mean[:, 1] if mean.shape[1] == 2 else mean


def logistic_stack(library: Generated, metric: str, solver: str) -> np.ndarray:
    link = logit if solver == "newton-cholesky" else np.log
    x, x_test = (
        link(np.column_stack(list(side.values())).clip(1e-7, 1 - 1e-7)) for side in (library.oof, library.test)
    )
    scaler = StandardScaler().fit(x)
    return five_fits(
        LogisticRegression(solver=solver, max_iter=1000), scaler.transform(x), library.y, scaler.transform(x_test)
    )


def optuna_loop(library: Generated, metric: str) -> np.ndarray:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    x = np.column_stack(list(library.oof.values()))

    def objective(trial: optuna.Trial) -> float:
        weights = np.array([trial.suggest_float(name, 0, 1) for name in library.oof])
        return metrics.roc_auc_score(library.y, x @ weights / weights.sum())

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=200)
    return np.column_stack(list(library.test.values())) @ np.array([study.best_params[name] for name in library.oof])


def from_files(folder: Path) -> Case:
    library = generate("binary", 600_000, 150, 250_000)
    write_folder(library, folder)

    def ours() -> np.ndarray:
        command = [sys.executable, "-m", "blender", "run", "--metric", "auc", "-o", "out.csv"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return pd.read_csv(folder / "out.csv")["target"]

    def theirs() -> np.ndarray:
        x, x_test = (
            logit(np.column_stack([pd.read_csv(path)["target"] for path in sorted((folder / side).iterdir())]))
            for side in ("oof", "submissions")
        )
        return five_fits(
            LogisticRegression(tol=1e-8, max_iter=10_000),
            x,
            pd.read_csv(folder / "train.csv")["target"].to_numpy(),
            x_test,
        )

    return Case(3, ours, theirs, "auc", partial(metrics.roc_auc_score, library.y_test))


def list_fusion(method: str) -> Case:
    """ranx has no log-position; its RRF does the same work, and is the peer for both."""
    import ranx

    library = generate_lists(200_000, 5)

    def theirs(rows: slice = slice(None)) -> np.ndarray:
        runs = [
            ranx.Run(
                {
                    str(row): {str(item): 20.0 - place for place, item in enumerate(items)}
                    for row, items in enumerate(lists[rows].tolist())
                }
            )
            for lists in library.test.values()
        ]
        return ranx.fuse(runs, norm=None, method="rrf")

    def mrr(found: object) -> float:
        if not isinstance(found, np.ndarray):
            found = np.array([[int(item) for item in list(found[str(row)])[:20]] for row in range(len(library.y))])
        return float(((found == library.y[:, None]) / np.arange(1, 21)).sum(axis=1).mean())

    theirs(slice(100))  # compiles it
    return Case(10, lambda: blender.blend(test=library.test, method=method).predictions, theirs, "mrr@20", mrr)


def start_up() -> Case:
    def run(*arguments: str) -> None:
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    return Case(1.5, partial(run, "-m", "blender", "--help"), partial(run, "-c", "import pandas"))


def cases(folder: Path) -> Iterator[tuple[str, Callable[[], Case]]]:
    def case(peer: Callable, kind: str, rows: int, models: int, *rest: object, **options: object) -> Callable[[], Case]:
        return lambda: against(peer, generate(kind, rows, models), *rest, **options)

    yield "weights, AUC, 500k x 100", case(autogluon, "binary", 500_000, 100, "auc", "weights", 50)
    yield "weights, log loss, 500k x 100", case(autogluon, "binary", 500_000, 100, "logloss", "weights", 4)
    yield "weights, RMSE, 500k x 100", case(autogluon, "regression", 500_000, 100, "rmse", "weights", 2)
    # On 40,000 test rows, chance alone parts two equally good blends by more than the 0.00002 AUC that is allowed.
    well_tested = partial(generate, "binary", 100_000, 20, test_rows=500_000)
    yield "hill-climb, AUC, 100k x 20", lambda: against(hillclimbers, well_tested(), "auc", "hill-climb", 100)
    yield "hill-climb, RMSE, 100k x 20", case(hillclimbers, "regression", 100_000, 20, "rmse", "hill-climb", 100)
    yield (
        "stack, binary, 600k x 150",
        case(partial(logistic_stack, solver="newton-cholesky"), "binary", 600_000, 150, "auc", "stack", 3),
    )
    yield (
        "stack, 7 classes, 300k x 50",
        case(partial(logistic_stack, solver=MULTINOMIAL_SOLVER), "multiclass", 300_000, 50, "logloss", "stack", 5),
    )
    yield "optuna, AUC, 600k x 30", case(optuna_loop, "binary", 600_000, 30, "auc", "optuna", 2, trials=200)
    yield "blend run from CSVs, 600k + 250k x 150", partial(from_files, folder)
    yield "rrf, 200k lists of 20 x 5", partial(list_fusion, "rrf")
    yield "log-position, 200k lists of 20 x 5", partial(list_fusion, "log-position")
    yield "blend --help", start_up


def timed(work: Callable[[], object]) -> tuple[float, object]:
    times: list[float] = []
    while not times or (min(times) < REPEAT_SECONDS and len(times) < 5):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def main(words: list[str]) -> None:
    warnings.simplefilter("ignore")
    print("| Work | Ours | Peer | Ratio | Target | Our test score | Peer's |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, build in cases(Path(folder)):
            if words and not any(word in name for word in words):
                continue
            case = build()
            (ours, our_answer), (theirs, their_answer) = timed(case.ours), timed(case.theirs)
            scores = [f"{case.score(answer):.6f}" if case.score else "" for answer in (our_answer, their_answer)]
            target = f"{case.target:g}x" + " (missed)" * (theirs / ours < case.target)
            print(
                f"| {name} | {ours:.3g} s | {theirs:.3g} s | {theirs / ours:.1f}x | {target} | {' | '.join(scores)} |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
