import numpy as np
import pytest
from data import Data, frames, left_out, make, write
from scipy.special import expit, logit

import blender

METRICS = {"binary": "logloss", "multiclass": "logloss", "regression": "rmse"}
RANDOM = np.random.default_rng(0)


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
    data = make("regression", models=4)
    data.oof["odd"], data.test["odd"] = data.y - data.oof["cat"], data.test["cat"] * 0 + RANDOM.normal(size=150)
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
    data = make(models=4)
    for side in (data.oof, data.test):
        side["mix"] = 0.3 * side["cat"] + 0.7 * side["knn"]
        side["twin"] = side["lgbm"] * (1 + 1e-3 * RANDOM.normal(size=len(side["lgbm"]))).clip(0, 1)
    result = data.inspect("auc")
    assert {(f.kind, f.model) for f in result.findings} == {("blend", "mix"), ("near-duplicate", "twin")}
    assert result.models.used.all()
    alike = {f"m{n}": expit(logit(data.oof["cat"]) + 0.02 * RANDOM.normal(size=300)) for n in range(4)}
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
    data = make()
    data.test = {name: values / 5 for name, values in data.test.items()}
    with pytest.raises(blender.BlendError, match="never exceeds"):
        data.blend("logloss")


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
