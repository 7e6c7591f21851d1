"""The default blend where rows depend on each other, test rows differ, or the stack's loss is not the metric."""

import numpy as np
import pytest
from data import make, submitted
from scipy.special import expit, softmax
from sklearn import metrics as sk

import blender


@pytest.fixture
def random():
    return np.random.default_rng(0)


def blend(models, y, rows, metric, **options):
    """`models` and `y` hold the training rows and then the test rows."""
    oof, test = ({name: values[side] for name, values in models.items()} for side in (slice(rows), slice(rows, None)))
    return blender.blend(oof=oof, test=test, y=y[:rows], metric=metric, **options)


def rmse(y, predictions):
    """On the last rows, which are the test rows."""
    return sk.root_mean_squared_error(y[-len(predictions) :], predictions)


def kinds(result):
    return [finding.kind for finding in result.findings]


def visits(random, patients, each, models=6):
    """Rows of one patient share the label's luck, and most of each model's error."""
    signal, luck, *errors = np.repeat(random.normal(size=(2 + models, patients)), each, axis=1)
    views = {f"m{m}": signal + error / 2 + random.normal(size=len(signal)) / 10 for m, error in enumerate(errors)}
    return views, signal + luck


@pytest.mark.parametrize("rows", ["in order", "in order, shuffled folds", "shuffled"])
def test_undeclared_groups_are_not_memorised(random, rows):
    models, y = visits(random, 1000, 8)
    if rows == "shuffled":
        order = np.append(random.permutation(1600), np.arange(1600, 8000))
        models, y = {name: values[order] for name, values in models.items()}, y[order]
    options = {"folds": random.permutation(1600) % 5} if rows.endswith("folds") else {}
    result = blend(models, y, 1600, "rmse", **options)
    assert rmse(y, result.predictions) < 1.03 * rmse(y, np.mean(list(models.values()), axis=0)[1600:])
    assert result.score == pytest.approx(rmse(y, result.predictions), rel=0.12)
    assert result.validation.endswith("neighbouring rows") == (rows == "in order")


def test_groups_are_not_memorised_without_test_rows(random):
    models, y = visits(random, 200, 8)
    assert blender.blend(oof=models, y=y, metric="rmse", folds=random.permutation(1600) % 5).gains["mean"].low < 0


@pytest.mark.parametrize("metric", ["auc", "rmse"])
def test_a_file_sorted_by_label_is_not_taken_for_groups(metric):
    data = make("binary" if metric == "auc" else "regression", rows=1000)
    order = np.argsort(data.y)
    data.y, data.oof = data.y[order], {name: values[order] for name, values in data.oof.items()}
    result = data.blend(metric)
    assert "neighbouring" not in result.validation and not result.findings


def memorising_library(random, is_test):
    """Groups of twelve rows. `deep` has learned each group's level from those of its rows that lay in other folds."""
    rows = len(is_test)
    group, fold = np.arange(rows) // 12, np.where(is_test, -1, random.integers(5, size=rows))
    signal = random.normal(size=rows // 12)[group] + random.normal(size=rows) / 5
    luck = random.normal(size=rows // 12)[group] + random.normal(size=rows) / 2
    seen = (group[:, None] == group) & (fold[:, None] != fold) & ~is_test
    level = np.where(seen.any(axis=1), seen @ luck / np.maximum(seen.sum(axis=1), 1), random.normal(size=rows) / 2)
    models = {f"m{m}": signal + random.normal(size=rows) / 10 for m in range(4)} | {"deep": signal + 0.6 * level}
    order = np.argsort(is_test, kind="stable")
    return {name: values[order] for name, values in models.items()}, (signal + luck)[order], fold[~is_test]


def test_models_that_remember_groups_lose_their_lead_on_new_groups(random, cli):
    models, y, fold = memorising_library(random, np.arange(3600) >= 2400)
    result, stack = (blend(models, y, 2400, "rmse", folds=fold, method=name) for name in ("auto", "stack"))
    assert rmse(y, result.predictions) < 0.96 * rmse(y, stack.predictions)
    assert result.weights["deep"] < 0.75 < 1 < stack.weights["deep"]
    assert any("cannot measure" in finding.message for finding in result.findings if finding.kind == "shift")
    again = blender.apply(result.save(), test={name: values[2400:] for name, values in models.items()})
    assert submitted(again) == submitted(result)


def test_they_keep_it_where_test_rows_come_from_the_same_groups(random):
    models, y, fold = memorising_library(random, random.random(3600) < 1 / 3)
    result = blend(models, y, len(fold), "rmse", folds=fold)
    assert result.weights["deep"] > 0.9 and "shift" not in kinds(result)


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_model_that_follows_a_trend_keeps_its_weight(random, shuffled):
    time, (signal, noise, *errors) = np.arange(4500) / 3000, random.normal(size=(6, 4500))
    if shuffled:
        time[:3000] = random.permutation(time[:3000])
    models = {f"trees{m}": signal + 6 * time.clip(0.2, 0.8) + error / 5 for m, error in enumerate(errors)}
    models["linear"], y = signal + 6 * time, signal + 6 * time + noise
    assert rmse(y, blend(models, y, 3000, "rmse").predictions) < 1.1


def cancelling_library(random):
    """A weak model shares the others' error, and so earns a negative weight."""
    signal, shared, noise, *errors = random.normal(size=(7, 4000))
    models = {f"m{m}": 10 + signal + 0.4 * shared + error / 10 for m, error in enumerate(errors[1:])}
    return models | {"weak": 10 + signal + shared + errors[0] / 10}, 10 + signal + noise / 2


def test_a_negative_weight_does_not_multiply_a_drift(random):
    models, y = cancelling_library(random)
    models["weak"][2000:] += 2
    result = blend(models, y, 2000, "rmse")
    assert rmse(y, result.predictions) < 1.05 * rmse(y, models["m0"][2000:]) and "shift" in kinds(result)


def test_wild_values_are_tamed_in_a_run_and_row_by_row(random):
    models, y = cancelling_library(random)
    models["weak"][-3:] = [150, -80, 40]
    result = blend(models, y, 2000, "rmse")
    assert result.weights["weak"] < -0.4 and np.abs(result.predictions - y[2000:])[-3:].max() < 4
    last = blender.apply(result.save(), test={name: values[-1:] for name, values in models.items()})
    assert last.predictions == pytest.approx(result.predictions[-1:])


@pytest.mark.parametrize("metric", ["rmse", "mae", "rmsle"])
def test_shared_zeros_stay_zeros_and_nothing_goes_below_them(random, metric):
    is_open, demand = np.arange(3000) % 7 > 1, random.gamma(2, 5, 3000)
    models = {f"m{m}": is_open * (0.8 * demand + 3 + random.normal(size=3000)).clip(0.1) for m in range(3)}
    predictions = blend(models, is_open * random.poisson(demand).astype(float), 2000, metric).predictions
    assert predictions.min() == 0 and not predictions[~is_open[2000:]].any()


def test_a_shared_value_moves_if_the_labels_say_so(random):
    signal, *noise = random.normal(size=(4, 3000))
    models = {f"m{m}": 5 + signal.clip(0) * (1 + noise[m] / 10) for m in range(2)}
    predictions = blend(models, 5 + signal + noise[2] / 5, 2000, "rmse").predictions
    assert predictions[signal[2000:] < 0].mean() < 4.4


def test_a_model_that_is_exact_at_zero_wins_under_smape(random):
    rate = np.exp(random.normal(size=3000) - 1.2)
    models = {f"rate{m}": rate * random.lognormal(0, 0.2, 3000) for m in range(3)} | {"rounded": np.floor(rate + 0.3)}
    result = blend(models, random.poisson(rate).astype(float), 2000, "smape")
    assert result.gains["best single"].gain > -0.01 and "beat the stack" in result.explanation[0]


def test_the_median_wins_under_rare_large_errors(random):
    y = random.normal(size=2000) * 3
    models = {f"m{m}": y + random.normal(size=2000) * random.choice([0.01, 3], 2000, p=[0.8, 0.2]) for m in range(7)}
    assert blend(models, y, 1500, "medae").explanation[0].startswith("the median")


@pytest.mark.parametrize("rows", [60, 3000])
def test_a_function_is_optimised_at_any_size(random, rows, monkeypatch):
    def pinball(y, p):
        return np.mean(np.maximum(0.9 * (y - p), 0.1 * (p - y)))

    monkeypatch.setattr("blender.methods.stack.inner_folds.TRIAL_ROWS", 1000)
    signal, *noise = random.normal(size=(5, rows + 2000))
    models, y = {f"m{m}": 3 * signal + 1.3 + noise[m] / 3 for m in range(3)}, 3 * signal + noise[3]
    predictions = blend(models, y, rows, pinball, direction="minimize").predictions
    assert pinball(y[rows:], predictions) < 1.02 * pinball(y[rows:], models["m0"][rows:])


def test_more_models_than_rows(random):
    signal, noise = random.normal(size=(2, 2080))
    models, y = {f"m{m}": signal + random.normal(size=2080) / 2 for m in range(200)}, signal + noise
    assert rmse(y, blend(models, y, 80, "rmse").predictions) < 1.06


def test_a_small_leak_is_not_amplified(random):
    signal, noise, *errors = random.normal(size=(7, 8000))
    models, y = {f"m{m}": signal + 0.3 * error for m, error in enumerate(errors[1:])}, signal + noise
    models["pseudo"] = signal + 0.2 * errors[0] + 0.1 * noise * (np.arange(8000) < 4000)
    result = blend(models, y, 4000, "rmse", keep=["pseudo"])
    assert result.weights["pseudo"] < 1.05
    assert rmse(y, result.predictions) < 1.005 * rmse(y, models["pseudo"][4000:])


def test_an_honest_large_coefficient_is_kept(random):
    signal, shared, noise = random.normal(size=(3, 4000))
    models, y = {"late": signal + 0.3 * shared, "early": signal + 0.9 * shared}, signal + noise / 2
    assert blend(models, y, 2000, "rmse").weights["late"] > 1.4


def test_a_really_better_model_of_grouped_rows_keeps_its_weight(random):
    models, y = visits(random, 800, 20)
    models["better"] = y + np.repeat(random.normal(size=800), 20) / 3
    result = blend(models, y, 8000, "rmse", folds=random.permutation(8000) % 5, keep=["better"])
    assert result.weights["better"] > 0.7 and "shift" not in kinds(result)


def test_weights_that_lag_a_trend_give_way(random):
    time, (season, noise, error) = np.arange(4500) / 3000, random.normal(size=(3, 4500))
    models = {"trees": season + 6 * time.clip(max=1) + error / 5, "linear": season / 2 + 6 * time}
    result = blend(models, season + 6 * time + noise / 2, 3000, "rmse")
    assert result.weights["linear"] > 0.3 and "shift" in kinds(result)


def test_growth_is_not_clipped_at_the_largest_label(random):
    level = np.append(random.normal(size=2000), random.normal(size=1000) + 3)
    models = {f"m{m}": level + random.normal(size=3000) / 10 for m in range(3)}
    assert blend(models, np.minimum(level + random.normal(size=3000) / 3, 2), 2000, "rmse").predictions.mean() > 2.3


def test_heavy_tails_do_not_spoil_the_held_out_order(random):
    size = np.exp(2 * random.normal(size=6000))
    models, y = (
        {f"m{m}": size * random.lognormal(0, 0.3, 6000) for m in range(4)},
        size * random.lognormal(0, 0.5, 6000),
    )
    assert blend(models, y, 3000, "spearman", method="stack").gains["mean"].gain > -0.01


def test_other_shares_of_the_same_classes_do_not_move_the_threshold(random):
    y = (random.random(8000) < np.where(np.arange(8000) < 4000, 0.1, 0.5)).astype(int)
    evidence = 2 * y + random.normal(size=8000)
    models = {f"m{m}": expit(2 * evidence - 4.2 + random.normal(size=8000) / 2) for m in range(3)}
    auto, stack = (blend(models, y, 4000, "f1", method=name).predictions for name in ("auto", "stack"))
    assert sk.f1_score(y[4000:], auto) > sk.f1_score(y[4000:], stack) - 0.01


def test_class_factors_follow_the_test_rows(random):
    logits = random.normal(size=(8000, 3)) + np.where(np.arange(8000)[:, None] < 3000, [2, 0, 0], [0, 0, 2])
    y = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    models = {f"m{m}": softmax(logits + random.normal(size=logits.shape) / 4, axis=1) for m in range(3)}
    auto, stack = (blend(models, y, 3000, "balanced_accuracy", method=name).predictions for name in ("auto", "stack"))
    assert sk.balanced_accuracy_score(y[3000:], auto) > sk.balanced_accuracy_score(y[3000:], stack) + 0.05


def test_a_token_test_file_does_not_move_the_threshold(random):
    p = expit(random.normal(size=3000) - 2)
    given = {"oof": {"a": p, "b": p**0.9}, "y": (random.random(3000) < p).astype(int), "metric": "f1"}
    token = blender.blend(**given, test={"a": np.array([0.01, 0.02, 0.3]), "b": np.array([0.02, 0.03, 0.3])})
    assert token.procedure.decision.cuts == pytest.approx(blender.blend(**given).procedure.decision.cuts, abs=0.02)
