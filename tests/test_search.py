"""Optuna's search, alone and through a shared database."""

import json
import os
import subprocess
import sys
import time
import uuid
from itertools import pairwise
from pathlib import Path

import numpy as np
import optuna
import pytest
from data import make
from sklearn.metrics import roc_auc_score

import blender

POSTGRES = os.environ.get("BLENDER_TEST_POSTGRES")  # a URL, such as postgresql+psycopg://user@127.0.0.1/database
WORKER = """
import sys, time
import numpy as np
from data import make

def slow(y, p):
    time.sleep(0.02)
    print("trial", flush=True)
    return np.abs(y - p).mean()

shared = {"storage": sys.argv[1], "study": sys.argv[2]}
result = make("regression").blend(slow, direction="minimize", method="optuna", trials=60, holdout=0.3, **shared)
print(result.score)
"""


def worker(url, study):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    return subprocess.Popen(
        [sys.executable, "-c", WORKER, url, study], stdout=subprocess.PIPE, text=True, env=environment
    )


def finished(url, study):
    return optuna.load_study(study_name=study, storage=url).get_trials(states=[optuna.trial.TrialState.COMPLETE])


@pytest.mark.parametrize("seed", range(3))
def test_it_cannot_end_below_its_starts(seed):
    data = make(seed=seed, models=5)
    data.test = data.oof
    scores = [roc_auc_score(data.y, data.blend("auc", method=name).predictions) for name in ("mean", "weights")]
    result = data.blend("auc", method="optuna", trials=12)
    assert roc_auc_score(data.y, result.predictions) >= max(*scores, *result.models.score) - 1e-12
    assert len(result.history) == 12


def test_it_finds_the_better_way_of_averaging():
    random = np.random.default_rng(0)
    logs = random.normal(size=(2, 500)) + 5
    result = blender.blend(
        oof=dict(zip("ab", np.exp(logs), strict=True)),
        y=np.exp(logs.mean(axis=0)) + random.normal(size=500) * 20,
        metric="rmse",
        method="optuna",
        trials=25,
    )
    assert result.procedure.blend.space.name == "log1p"


def test_it_learns_weights_for_lists():
    data = make("lists", rows=600)
    data.oof["knn"] = np.where(np.arange(600) % 2, data.oof["knn"], np.roll(data.oof["knn"], 1))
    weights = data.blend("mrr@3", method="optuna", trials=10).weights
    assert weights["cat"] > weights["knn"]


def test_an_interrupt_keeps_the_best_so_far():
    seen = []

    def interrupt(label, done, total):
        seen.append(done)
        if label == "Searching" and done == 8:
            raise KeyboardInterrupt

    result = make().blend("auc", method="optuna", progress=interrupt)
    assert result.score is None and len(result.history) == 8 and seen == list(range(9))
    assert (result.save() / "submission.csv").exists()


def test_a_timeout_keeps_the_best_so_far():
    result = make().blend("auc", method="optuna", trials=100_000, timeout=0.5)
    assert len(result.history) < 100_000 and result.score > 0.7


def test_a_stored_study_resumes_and_refuses_other_data():
    given = {"method": "optuna", "storage": "sqlite:///study.db", "holdout": 0.3}
    first = make().blend("auc", trials=5, **given)
    assert make().blend("auc", trials=8, **given).history[:5] == first.history
    for data, metric in ((make(seed=1), "auc"), (make(), "logloss")):
        with pytest.raises(blender.BlendError, match="made on other data"):
            data.blend(metric, trials=5, **given)
    with pytest.raises(blender.BlendError, match="--storage cannot be opened"):
        make().blend("auc", method="optuna", storage="nonsense")


def test_two_lambdas_do_not_share_a_study():
    given = {"method": "optuna", "storage": "sqlite:///study.db", "holdout": 0.3, "trials": 4, "direction": "minimize"}
    for _ in range(2):
        make().blend(lambda y, p: np.mean((y - p) ** 2), **given)
    with pytest.raises(blender.BlendError, match="under another metric"):
        make().blend(lambda y, p: np.mean(np.abs(y - p)), **given)


@pytest.mark.skipif(not POSTGRES, reason="BLENDER_TEST_POSTGRES names no PostgreSQL server")
def test_two_workers_share_a_study_on_postgresql():
    study = uuid.uuid4().hex
    workers = [worker(POSTGRES, study) for _ in range(2)]
    outputs = [process.communicate(timeout=120)[0] for process in workers]
    assert [process.returncode for process in workers] == [0, 0]
    trials = finished(POSTGRES, study)
    assert 60 <= len(trials) <= 61 and len({json.dumps(trial.params, sort_keys=True) for trial in trials}) >= 57
    ordered = sorted(trials, key=lambda trial: trial.datetime_start)
    assert any(b.datetime_start < a.datetime_complete for a, b in pairwise(ordered))
    solved = make("regression").blend("mae", method="weights", holdout=0.3).score  # on the same held-out rows
    assert all(float(output.split()[-1]) < 1.05 * solved for output in outputs)


@pytest.mark.skipif(not POSTGRES, reason="BLENDER_TEST_POSTGRES names no PostgreSQL server")
def test_a_killed_worker_is_resumed_on_postgresql():
    study = uuid.uuid4().hex
    with worker(POSTGRES, study) as process:
        for _ in range(15):
            process.stdout.readline()
        process.kill()
    time.sleep(0.1)
    before = [trial.value for trial in finished(POSTGRES, study)]
    assert 0 < len(before) < 60
    assert worker(POSTGRES, study).communicate(timeout=120)[0]
    after = [trial.value for trial in finished(POSTGRES, study)]
    assert len(after) == 60 and after[: len(before)] == before
