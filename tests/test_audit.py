import numpy as np
import pandas as pd
import pytest
from data import Data, frames, left_out, make, write
from scipy.special import expit, logit, softmax

import blender
from blender.audit.subsample import MAX_ROWS
from blender.core.arrays import subsample

METRICS = {"binary": "logloss", "multiclass": "logloss", "regression": "rmse"}


def flipped(values):
    return values[:, ::-1] if values.ndim > 1 else 1 - values if values.max() <= 1 else 400 - values


# Each takes the OOF, the test predictions and the labels in their shape.
SPOILERS = {
    "the target": lambda oof, test, y: (y, test),
    "part of the label": lambda oof, test, y: (0.6 * oof + 0.4 * y, test),
    "shuffled OOF": lambda oof, test, y: (np.roll(oof, 7, axis=0), test),
    "inverted OOF": lambda oof, test, y: (flipped(oof), test),
    "shuffled test": lambda oof, test, y: (oof, np.roll(test, 7, axis=0)),
    "swapped test": lambda oof, test, y: (oof, flipped(test)),
    "constant": lambda oof, test, y: (oof * 0 + oof.mean(), test * 0 + oof.mean()),
    "constant test": lambda oof, test, y: (oof, test * 0 + oof.mean()),
    "exploded": lambda oof, test, y: (oof, np.concatenate([test[:1] * 1e30, test[1:]])),
    "infinite": lambda oof, test, y: (oof, np.concatenate([test[:1] * np.inf, test[1:]])),
    "shifted test": lambda oof, test, y: (oof, test * 1.7 if test.max() > 1 else test**6),
}


def spoiled(kind, way):
    data = make(kind, rows=1500, models=5, noise=0.5)
    y = np.eye(4)[data.y] if kind == "multiclass" else data.y.astype(float)
    data.oof["cat"], data.test["cat"] = SPOILERS[way](data.oof["cat"], data.test["cat"], y)
    return data


@pytest.mark.parametrize("kind", METRICS)
@pytest.mark.parametrize("way", [way for way in SPOILERS if way != "shifted test"])
def test_a_spoiled_model_changes_nothing(kind, way):
    data = spoiled(kind, way)
    result = data.blend(METRICS[kind], method="weights")
    assert set(left_out(result)) == {"cat"}
    del data.oof["cat"], data.test["cat"]
    assert np.array_equal(result.predictions, data.blend(METRICS[kind], method="weights").predictions)


@pytest.mark.parametrize("kind", ["binary", "regression"])
def test_a_test_file_on_an_odd_scale_is_left_out(kind):
    assert left_out(spoiled(kind, "shifted test").inspect(METRICS[kind])) == {"cat": "mismatch"}


def test_keep_overrides_and_weights_stop():
    data = spoiled("binary", "shuffled test")
    assert data.blend("auc", method="mean", keep="cat").weights["cat"] == pytest.approx(0.2)
    with pytest.raises(blender.BlendError, match="--keep cat"):
        data.blend("auc", weights={"cat": 1, "knn": 1})
    with pytest.raises(blender.BlendError, match="Did you mean cat"):
        data.blend("auc", keep="catt")


def test_a_residual_column_is_a_leak():
    data, random = make("regression", models=4), np.random.default_rng(1)
    data.oof["odd"], data.test["odd"] = data.y - data.oof["cat"], data.test["cat"] * 0 + random.normal(size=150)
    assert left_out(data.inspect("rmse")) == {"odd": "leak"}


@pytest.mark.parametrize("kind", METRICS)
@pytest.mark.parametrize("rows", [5, 40, 300, 3000])
def test_sound_libraries_are_left_alone(kind, rows):
    for seed in range(8):
        data = make(kind, rows=rows + 20 * (kind == "multiclass"), models=2 + seed % 5, seed=seed, test_rows=rows)
        if len(set(data.y)) > 1:
            assert not data.inspect(METRICS[kind]).findings


def test_a_weak_and_a_far_better_model_stay_in():
    random = np.random.default_rng(0)
    common, secret, noise = random.normal(size=(3, 3000))
    views = {f"m{n}": common + 0.3 * random.normal(size=3000) for n in range(4)}
    views |= {"better": common + secret, "weak": 0.1 * common + 0.2 * random.normal(size=3000)}
    y = common + secret + 0.2 * noise
    assert not left_out(
        Data({k: v[:2000] for k, v in views.items()}, {k: v[2000:] for k, v in views.items()}, y[:2000], None).inspect(
            "rmse"
        )
    )


def test_smoother_test_predictions_are_normal():
    random = np.random.default_rng(0)
    signal = random.normal(size=3000)
    oof = {f"m{n}": signal[:2000] + random.normal(size=2000) for n in range(5)}
    test = {name: signal[2000:] + random.normal(size=1000) / 5**0.5 for name in oof}
    assert not blender.inspect(oof=oof, test=test, y=signal[:2000] + random.normal(size=2000), metric="rmse").findings


def test_copies_are_noted_and_count_once_under_auto():
    test = {"a": [0.2, 0.8], "b": [0.4, 0.6], "b2": [0.4, 0.6]}
    result = blender.blend(test=test)
    assert result.predictions == pytest.approx([0.3, 0.7]) and [f.kind for f in result.findings] == ["duplicate"]
    assert blender.blend(test=test, method="mean").predictions == pytest.approx([1 / 3, 2 / 3])


def test_relations_are_only_noted():
    data, random = make(models=4), np.random.default_rng(1)
    for side in (data.oof, data.test):
        side["mix"] = 0.3 * side["cat"] + 0.7 * side["knn"]
        side["twin"] = side["lgbm"] * (1 + 1e-3 * random.normal(size=len(side["lgbm"]))).clip(0, 1)
    result = data.inspect("auc")
    assert {(f.kind, f.model) for f in result.findings} == {("blend", "mix"), ("near-duplicate", "twin")}
    assert result.models.used.all()
    alike = {f"m{n}": expit(logit(data.oof["cat"]) + 0.02 * random.normal(size=300)) for n in range(4)}
    assert [f.kind for f in blender.inspect(oof=alike, y=data.y).findings] == ["alike"]


def test_different_fold_schemes_are_noted():
    files = frames(make())
    for name, folds in {"cat": np.arange(300) % 3, "knn": 2 - np.arange(300) % 3}.items():
        files[f"oof/{name}.csv"]["fold"] = folds
    assert blender.blend(write(files), metric="auc", method="mean").validation == "your 3 folds"
    files["oof/lgbm.csv"]["fold"] = np.arange(300) // 100
    result = blender.blend(write(files), metric="auc", method="mean")
    assert [f.kind for f in result.findings] == ["folds"] and result.validation == "5 stratified folds"


def test_among_test_files_alone():
    test = make(models=5, test_rows=400).test
    test |= {"cat": np.roll(test["cat"], 3), "knn": test["knn"], "odd": 1 - test["svm"]}
    assert left_out(blender.blend(test=test)) == {"cat": "shuffled", "odd": "inverted"}


def test_lists_are_audited():
    data = make("lists", rows=1000, models=5)
    data.oof["cat"], data.oof["knn"] = data.y, np.roll(data.oof["knn"], 5)
    assert left_out(data.inspect("map@3")) == {"cat": "leak", "knn": "shuffled"}


CONVERSIONS = [
    ("regression", np.log),
    ("regression", np.log1p),
    ("regression", np.log10),
    ("regression", np.sqrt),
    ("regression", lambda v: v / 100),
    ("regression", lambda v: v * 1000),
    ("binary", logit),
    ("binary", lambda v: v * 100),
    ("multiclass", np.log),
    ("multiclass", lambda v: v * 5),
]


@pytest.mark.parametrize("sides", [["oof"], ["test"], ["oof", "test"]])
@pytest.mark.parametrize(("kind", "convert"), CONVERSIONS)
def test_another_scale_is_converted_on_each_side(kind, convert, sides):
    data = make(kind)
    clean = data.blend(METRICS[kind], method="weights")
    for side in sides:
        getattr(data, side)["knn"] = convert(getattr(data, side)["knn"])
    result = data.blend(METRICS[kind], method="weights")
    assert result.predictions == pytest.approx(clean.predictions, rel=0.005)  # log and log1p differ by 1 in 200
    assert [f.kind for f in result.findings] == ["scale"] * len(sides)
    assert np.array_equal(blender.apply(result.save(), test=data.test).predictions, result.predictions)


def test_an_unclear_scale_stops():
    data = make("regression")
    data.oof["knn"] = (data.oof["knn"] - 200) / 40
    with pytest.raises(blender.BlendError, match=r"knn.*no usual conversion"):
        data.blend("rmse")
    test = make("regression").test
    with pytest.raises(blender.BlendError, match="another scale"):
        blender.blend(test={"a": test["cat"], "b": test["knn"] * 37})
    assert blender.blend(test={"a": test["cat"], "b": np.log1p(test["cat"])}).predictions == pytest.approx(test["cat"])


def test_labels_on_a_log_scale_are_not_submitted():
    files = frames(make("regression"))
    for name, frame in files.items():
        frame["target"] = 200.0 if "sample" in name else np.log1p(frame["target"])
    with pytest.raises(blender.BlendError, match="look like logs"):
        blender.blend(write(files), metric="rmse")


def test_hard_test_labels_are_not_fed_to_a_blend_of_probabilities():
    data = make(rows=1000)
    data.test["cat"] = (data.test["cat"] > 0.5) * 1
    result = data.blend("logloss", method="stack")
    assert [f.kind for f in result.findings] == ["labels"] and np.quantile(result.predictions, 0.2) > 0.005


def test_a_test_file_divided_by_the_folds_twice():
    data = make("regression", rows=1000, models=4)
    data = Data(*({name: v - 200 for name, v in side.items()} for side in (data.oof, data.test)), data.y - 200, None)
    data.test["cat"] = data.test["cat"] / 5
    assert left_out(data.inspect("rmse")) == {"cat": "mismatch"}
    data = make(rows=1000)
    data.test["cat"] = data.test["cat"] / 5
    assert left_out(data.inspect("logloss")) == {"cat": "mismatch"}


@pytest.mark.parametrize(
    ("kind", "metric"), [("multitarget", "rmse"), ("multilabel", "auc"), ("multiclass", "logloss")]
)
def test_one_model_with_its_columns_mixed_up(kind, metric):
    data = make(kind, rows=600)
    data.oof["knn"], data.test["knn"] = data.oof["knn"][:, ::-1], data.test["knn"][:, ::-1]
    assert left_out(data.inspect(metric)) == {"knn": "swapped"}


def test_one_target_on_a_log_scale_stops():
    data = make("multitarget")
    data.oof["knn"][:, 1] = np.log1p(data.oof["knn"][:, 1])
    with pytest.raises(blender.BlendError, match="knn"):
        data.blend("rmse")


def split(models, y, rows):
    oof, test = ({name: values[part] for name, values in models.items()} for part in (slice(rows), slice(rows, None)))
    return Data(oof, test, y[:rows], y[rows:])


def kinds(result):
    return {finding.kind for finding in result.findings} - {"alike"}


@pytest.mark.parametrize("slope", [5, 30])
def test_the_one_model_that_extrapolates_a_trend_stays_in(slope):
    random, time = np.random.default_rng(0), np.linspace(0, 2, 2000)
    signal = 50 + random.normal(size=2000)
    models = {f"tree{n}": signal + slope * time.clip(0, 1) + 0.3 * random.normal(size=2000) for n in range(3)}
    models["line"] = signal + slope * time + 0.2 * random.normal(size=2000)
    data = split(models, signal + slope * time + random.normal(size=2000), 1000)
    assert kinds(data.inspect("rmse")) <= {"drift"}
    data.test["tree0"] = np.roll(data.test["tree0"], 9)
    assert left_out(data.inspect("rmse")) == {"tree0": "mismatch"}


@pytest.mark.parametrize(("kind", "factor"), [("regression", 10), ("regression", 0.1), ("binary", 0.2)])
def test_a_change_that_all_models_share_is_only_noted(kind, factor):
    data = make(kind, models=4)
    data.test = {name: factor * values for name, values in data.test.items()}
    result = data.blend(METRICS[kind], method="mean")
    assert kinds(result) == {"drift"}
    assert result.predictions == pytest.approx(np.mean(list(data.test.values()), axis=0))


def test_logs_in_every_test_file_are_converted():
    data = make("regression")
    mean = np.mean(list(data.test.values()), axis=0)
    data.test = {name: np.log1p(values) for name, values in data.test.items()}
    assert data.blend("rmse", method="mean").predictions == pytest.approx(mean)


def test_log_probabilities_are_not_taken_for_log_odds():
    data = make()
    mean = np.mean(list(data.test.values()), axis=0)
    data.test["cat"] = np.log(data.test["cat"])
    result = data.blend("logloss", method="mean")
    assert result.predictions == pytest.approx(mean)
    assert blender.apply(result.save(), test=data.test).predictions == pytest.approx(mean)


def test_two_kinds_of_model_may_drift_apart():
    data = make(rows=2000, models=6, noise=0.5)
    for name, fall in zip(data.test, [2.4, 2.0, 2.2, 1.8, 0.3, -0.2], strict=True):
        data.test[name] = expit(logit(data.test[name]) - fall)
    assert not left_out(data.inspect("logloss"))


def test_an_almost_perfect_model_must_show_its_edge_on_test_rows():
    random = np.random.default_rng(0)
    common, secret = random.normal(size=(2, 1500))
    y = common + secret + 0.003 * random.normal(size=1500)
    models = {f"m{n}": common + 0.3 * random.normal(size=1500) for n in range(3)}
    data = split(models | {"best": common + secret}, y, 1000)
    assert not left_out(data.inspect("rmse"))
    data.test["best"] = common[1000:] + 0.3 * secret[1000:]
    assert left_out(data.inspect("rmse")) == {"best": "leak"}


@pytest.mark.parametrize(("trees", "scattered"), [(4, True), (1, False)])
def test_groups_that_the_test_rows_lack_are_no_leak(trees, scattered):
    random = np.random.default_rng(0)
    signal, effect = random.normal(size=1500), np.repeat(random.normal(size=150), 10)
    if scattered:
        random.shuffle(effect)
    known = np.where(np.arange(1500) < 1000, effect, 0)
    models = {f"tree{n}": signal + known + 0.2 * random.normal(size=1500) for n in range(trees)}
    data = split(models | {"line": signal}, signal + effect + random.normal(size=1500), 1000)
    assert not left_out(data.inspect("rmse"))


def test_many_classes_are_not_taken_for_mixed_up():
    random = np.random.default_rng(0)
    signal = 2 * random.normal(size=(1300, 150))
    models = {f"m{n}": softmax(signal + random.normal(size=signal.shape), axis=1) for n in range(3)}
    y = (signal + random.gumbel(size=signal.shape)).argmax(axis=1)
    y[:150] = np.arange(150)
    assert not split(models, y, 1200).inspect("logloss").findings


def test_two_swapped_test_classes_among_many():
    random = np.random.default_rng(0)
    signal = 2 * random.normal(size=(1500, 12))
    models = {f"m{n}": softmax(signal + 0.5 * random.normal(size=signal.shape), axis=1) for n in range(3)}
    data = split(models, (signal + random.gumbel(size=signal.shape)).argmax(axis=1), 1000)
    data.test["m1"] = data.test["m1"][:, [1, 0, *range(2, 12)]]
    assert left_out(data.inspect("logloss")) == {"m1": "mismatch"}


def test_a_rare_class_is_judged_on_all_rows():
    random = np.random.default_rng(0)
    table, text = random.normal(size=(2, 100_500))
    y = (random.random(100_500) < expit(1.2 * (table + text) - 8)).astype(int)
    sampled = subsample(100_000, MAX_ROWS)
    text[sampled] = np.where(y[sampled], 0, text[sampled])  # by chance, it misses the few positives there
    models = {f"m{n}": expit(1.2 * table + 0.3 * random.normal(size=100_500) - 7.3) for n in range(3)}
    data = split(models | {"text": expit(1.2 * text - 7.3)}, y, 100_000)
    assert not data.inspect("logloss").findings


def test_one_confident_positive_does_not_hide_a_models_skill():
    random = np.random.default_rng(0)
    table, text = random.normal(size=(2, 100_500))
    y = (random.random(100_500) < expit(1.2 * (table + text) - 7.5)).astype(int)
    table[np.flatnonzero(y)[0]] = 7
    data = split({"table": expit(1.2 * table - 7), "text": expit(1.2 * text - 7)}, y, 100_000)
    assert not left_out(data.inspect("logloss"))


def test_folds_that_are_periods_do_not_invert_a_model():
    random = np.random.default_rng(0)
    signal, level = random.normal(size=1500), np.repeat([3.0, -3.0, 0.0], 500)
    models = {f"m{n}": signal - level / 2 + 0.3 * random.normal(size=1500) for n in range(3)}
    assert not left_out(blender.inspect(oof=models, y=signal + level + random.normal(size=1500), metric="rmse"))


def test_zeros_predicted_for_a_sparse_target_are_no_placeholders():
    random = np.random.default_rng(0)
    rate = np.exp(random.normal(size=1500) - 3)
    models = {f"m{n}": rate * np.exp(0.3 * random.normal(size=1500)) for n in range(3)}
    models["knn"] = random.poisson(2.5 * rate**0.25) * random.random(1500) / 10
    y = random.poisson(rate) * random.random(1500)
    assert not left_out(split(models, y, 1000).inspect("rmse"))


FREE_SCALES = {
    "narrow": lambda z: 0.5 + 0.001 * z,
    "points": lambda z: 500 + 40 * z,
    "odds": lambda z: 3 * np.exp(z),
    "margin": lambda z: 0.3 + 0.15 * z,
}


def rescored(scale):
    data = make(rows=1500, models=4)
    for side in (data.oof, data.test):
        side["cat"] = FREE_SCALES[scale](logit(side["cat"]))
    return data


@pytest.mark.parametrize(
    ("metric", "method"), [("auc", "stack"), ("gini", "hill-climb"), ("average_precision", "stack")]
)
@pytest.mark.parametrize("scale", FREE_SCALES)
def test_a_models_scale_does_not_matter_to_a_metric_of_order(scale, metric, method):
    data, clean = rescored(scale), make(rows=1500, models=4).blend(metric, method=method)
    result = data.blend(metric, method=method)
    assert kinds(result) == {"scale"} and result.models.score.tolist() == pytest.approx(clean.models.score.tolist())
    assert np.corrcoef(result.predictions, clean.predictions)[0, 1] > 0.999


@pytest.mark.parametrize("scale", FREE_SCALES)
def test_a_fitted_scale_is_the_same_by_every_route(scale, cli):
    data = rescored(scale)
    result, folder = data.blend("auc", method="stack"), write(frames(data))
    assert blender.blend(folder, metric="auc", method="stack").predictions == pytest.approx(result.predictions)
    run = result.save()
    for rows in (slice(None), slice(25), slice(1), slice(7, 8)):
        replayed = blender.apply(run, test={name: values[rows] for name, values in data.test.items()})
        assert replayed.predictions == pytest.approx(result.predictions[rows])
    assert cli("init", folder, "--metric", "auc").status == 0
    written = cli("run", "--method", "stack", "--json").json["submission"]
    assert pd.read_csv(written).target.to_numpy() == pytest.approx(result.predictions)


@pytest.mark.parametrize("scale", ["narrow", "points"])
def test_a_recipe_refuses_probabilities_in_place_of_scores(scale):
    run = rescored(scale).blend("auc", method="stack").save()
    with pytest.raises(blender.BlendError, match="scale that it had then"):
        blender.apply(run, test=make(rows=1500, models=4).test)


def test_narrow_probabilities_in_two_columns():
    data = rescored("narrow")
    expected = data.blend("auc", method="stack").predictions
    for side in (data.oof, data.test):
        side["cat"] = np.c_[1 - side["cat"], side["cat"]]
    assert data.blend("auc", method="stack").predictions == pytest.approx(expected)


def test_a_fixed_mean_takes_narrow_probabilities_as_they_are():
    data = rescored("narrow")
    assert data.blend("auc", method="mean").predictions == pytest.approx(np.mean(list(data.test.values()), axis=0))


@pytest.mark.parametrize(("factor", "offset"), [(1e-3, 200), (1e-2, -2), (70, 0)])
def test_a_models_scale_does_not_matter_to_a_correlation(factor, offset):
    data = make("regression", rows=1000, models=4)
    clean = data.blend("spearman", method="stack")
    for side in (data.oof, data.test):
        side["cat"] = factor * side["cat"] + offset
    result = data.blend("spearman", method="stack")
    assert np.corrcoef(result.predictions, clean.predictions)[0, 1] > 0.999
    replayed = blender.apply(result.save(), test={name: values[:1] for name, values in data.test.items()})
    assert replayed.predictions == pytest.approx(result.predictions[:1])
