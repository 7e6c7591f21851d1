"""The baselines that a blend is held against, and the interval of its gain."""

import numpy as np
import pytest
from data import frames, make, write
from scipy.special import expit
from sklearn import metrics as sk

import blender


def rare_positives(rows=2000):
    random = np.random.default_rng(0)
    signal, *noise = random.normal(size=(6, rows))
    return signal, noise, (random.random(rows) < expit(1.3 * signal - 2.5)).astype(int)


def test_the_decision_is_not_counted_as_a_gain_from_blending():
    signal, _, y = rare_positives()
    gains = blender.blend(oof={"a": expit(1.3 * signal - 2.5)}, y=y, metric="f1", method="mean").gains
    assert gains["best single"].gain == gains["mean"].gain == 0 and gains["plain decision"].low > 0.1


def test_the_best_single_model_is_picked_under_its_tuned_decision():
    signal, noise, y = rare_positives()
    oof = {f"bold{m}": expit(signal + 2 * noise[m] - 1) for m in range(4)} | {"timid": expit(signal - 6)}
    best = max(sk.f1_score(y, signal > cut) for cut in np.linspace(0, 2, 21))
    result = blender.blend(oof=oof, y=y, metric="f1", method="stack")
    assert result.gains["best single"].baseline == pytest.approx(best, abs=0.03)


def test_the_decision_has_a_line_of_its_own_only_where_it_is_learned(cli):
    folder = write(frames(make()))
    assert "plain decision" in cli("run", folder, "--metric", "f1", "--method", "mean").out
    assert set(cli("run", folder, "--metric", "auc", "--json").json["gains"]) == {"best_single", "mean"}


@pytest.mark.parametrize("metric", ["auc", "pearson", sk.roc_auc_score])
def test_folds_that_pick_models_on_other_scales_are_scored_together(metric):
    signal, noise, y = rare_positives()
    views = [signal + 0.01 * noise[m] + level for m, level in enumerate([-4, -4, -1, -1])]
    oof = {f"m{m}": view if metric == "pearson" else expit(view) for m, view in enumerate(views)}
    given = {"direction": "maximize"} if callable(metric) else {}
    y = y + signal if metric == "pearson" else y
    result = blender.blend(oof=oof, y=y, metric=metric, method="mean", **given)
    assert result.gains["best single"].baseline == pytest.approx(result.models.score.mean(), abs=0.005)


def test_the_interval_allows_for_the_fits_own_variance():
    covered = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        signal, noise, *errors = random.normal(size=(14, 8300))
        views, y = signal + np.array(errors) / 2, signal + noise
        oof, test = (dict(zip("abcdefghijkl", side, strict=True)) for side in np.split(views, [300], axis=1))
        result = blender.blend(oof=oof, test=test, y=y[:300], metric="mse", method="weights")
        truth = np.mean((y - views.mean(axis=0))[300:] ** 2) - np.mean((y[300:] - result.predictions) ** 2)
        gain = result.gains["mean"]
        covered.append(gain.low <= truth <= gain.high)
        assert gain.high - gain.low < 0.2
    assert np.mean(covered) >= 0.9
