import pkgutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data import make
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import blender


def test_in_memory_is_silent_and_writes_nothing(capfd):
    result = make().blend("auc", method="optuna", trials=4)
    assert capfd.readouterr() == ("", "") and not list(Path().iterdir())
    assert list(result.models) == ["name", "oof", "test", "score", "weight", "used"]
    assert result.predictions.shape == (150,) and "held-out auc" in repr(result)


@pytest.mark.parametrize(
    "as_labels",
    [
        lambda y: y.astype(bool),
        lambda y: y.astype(np.int8),
        lambda y: y.astype(float),
        lambda y: np.where(y, "spam", "ham"),
        lambda y: y.astype(str),
        lambda y: pd.Series(y).map({0: "no", 1: "yes"}).astype("category"),
        lambda y: pd.Series(y, dtype="Int64"),
        list,
    ],
)
def test_labels_come_back_in_ys_type(as_labels):
    data = make()
    expected = np.asarray(as_labels(data.blend("accuracy", method="mean").predictions))
    data.y = as_labels(data.y)
    result = data.blend("accuracy", method="mean")
    assert result.predictions.tolist() == expected.tolist() == result.submission.iloc[:, 0].tolist()
    assert result.predictions.dtype.kind == expected.dtype.kind


def test_frames_align_by_index_and_classes_by_name():
    data, names = make("multiclass"), ["a", "b", "c", "d"]
    clean = data.blend("logloss", method="weights")
    oof, test = (
        {
            key: pd.DataFrame(v, columns=names, index=pd.RangeIndex(9, 9 + len(v), name="key")).sample(
                frac=1, random_state=len(key)
            )[names[::-1]]
            for key, v in side.items()
        }
        for side in (data.oof, data.test)
    )
    y = pd.Series(np.array(names)[data.y], pd.RangeIndex(9, 309, name="key"))
    result = blender.blend(oof=oof, test=test, y=y, metric="logloss", method="weights")
    assert result.score == clean.score
    assert result.submission.sort_values("key")[names].to_numpy() == pytest.approx(clean.predictions)


def test_a_default_index_beside_a_shuffled_one_is_read_as_the_labels_say():
    data, order = make(), np.random.default_rng(0).permutation(300)
    score = data.inspect("auc").models.score[0]
    for oof in (data.oof["cat"], data.oof["cat"][order]):
        assert (
            blender.inspect(oof={"a": pd.Series(oof)}, y=pd.Series(data.y).iloc[order], metric="auc").models.score[0]
            == score
        )


def test_one_frame_with_a_column_per_model_and_a_sample():
    data = make()
    ids = np.arange(150) + 1000
    sample = pd.DataFrame({"id": ids[::-1], "Risk": 0.5})
    result = blender.blend(
        oof=pd.DataFrame(data.oof),
        test=pd.DataFrame(data.test).assign(id=ids),
        y=data.y,
        metric="auc",
        method="mean",
        sample=sample,
    )
    assert list(result.submission) == ["id", "Risk"] and result.submission.id.tolist() == sample.id.tolist()
    assert result.predictions[::-1] == pytest.approx(data.blend("auc", method="mean").predictions)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": None}, "go together"),
        ({"y": np.zeros(300)}, "every label is 0"),
        ({"y": np.arange(299) % 2}, "300 rows and no ids, but y has 299"),
        ({"oof": [0.1, 0.2]}, "takes a dict"),
        ({"oof": {"cat": np.zeros((300, 2, 2))}}, "shape"),
        ({"oof": {"cat": None}}, "NoneType"),
        ({"oof": {"cat": []}}, "empty"),
        ({"test": {"cat": [0.1], "knn": [0.1, 0.2]}}, "1 row and no ids"),
        ({"test": {"cat": [np.nan, 0.5]}}, "missing"),
        ({"metric": None}, "These suit the data: auc"),
        ({"groups": "shop"}, "pass the values"),
        ({"weights": {"cats": 1}}, "Did you mean cat"),
        ({"weights": {"cat": 0}}, "more than 0"),
    ],
)
def test_bad_input_raises_blend_error(change, message):
    data = make()
    with pytest.raises(blender.BlendError, match=message):
        blender.blend(**{"oof": data.oof, "test": data.test, "y": data.y, "metric": "auc"} | change)


def test_help_loads_no_numerical_library():
    code = "import sys, blender.cli; print(sorted({'numpy', 'pandas', 'pydantic', 'rich'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("kind", "metric"),
    [("binary", "auc"), ("multiclass", "logloss"), ("multitarget", "rmse"), ("regression", "mae"), ("lists", "map@3")],
)
@pytest.mark.parametrize("with_ids", [True, False])
def test_recorded_models_read_back_exactly(kind, metric, with_ids):
    data, folds = make(kind), np.arange(300) % 4
    ids = {"ids": np.arange(300), "test_ids": np.arange(300, 450)} if with_ids else {}
    for name in data.oof:
        blender.record(name, oof=data.oof[name], test=data.test[name], y=data.y, folds=folds, **ids)
    result, clean = blender.blend(metric=metric, method="weights"), data.blend(metric, method="weights", folds=folds)
    assert result.score == clean.score and np.array_equal(result.predictions, clean.predictions)


def test_record_loses_nothing():
    blender.record("a", test=[0.5])
    for given, message in [
        ({"name": "a"}, "overwrite=True"),
        ({"name": "../a"}, "file's name"),
        ({"name": "b", "test_ids": [1, 2]}, "differ in length"),
    ]:
        with pytest.raises(blender.BlendError, match=message):
            blender.record(test=[0.25], **given)
    assert [path.read_text() for path in Path().rglob("*.csv")] == ["target\n0.5\n"]


@pytest.mark.parametrize("step", ["pathlib.Path.write_bytes", "os.replace"])
def test_record_replaces_both_files_or_neither(step, monkeypatch):
    blender.record("a", oof=[0.5, 0.5], test=[0.5], y=[0, 1])
    before, works = {path: path.read_bytes() for path in Path().glob("*/*")}, pkgutil.resolve_name(step)

    def fails_for_the_test_file(path, other):
        if path.parent.name == "submissions":
            raise OSError(28, "No space left on device")
        return works(path, other)

    monkeypatch.setattr(step, fails_for_the_test_file)
    with pytest.raises(blender.BlendError, match="No space left"):
        blender.record("a", oof=[0.25, 0.75], test=[0.25], y=[0, 1], overwrite=True)
    assert {path: path.read_bytes() for path in Path().glob("*/*")} == before


def test_cross_predict_matches_scikit_learn():
    X, y = make_regression(120, 5, noise=5, random_state=0)
    splitter = KFold(4, shuffle=True, random_state=0)
    oof, test = blender.cross_predict(Ridge(), X[:100], y[:100], X[100:], folds=splitter)
    assert oof == pytest.approx(cross_val_predict(Ridge(), X[:100], y[:100], cv=splitter))
    assert test == pytest.approx(
        np.mean([Ridge().fit(X[rows], y[rows]).predict(X[100:]) for rows, _ in splitter.split(X[:100])], axis=0)
    )
    assert blender.inspect(metric="rmse").models.name.tolist() == ["Ridge"]


def test_cross_predict_by_holdout_on_subsets():
    X, y = make_classification(300, 8, n_informative=5, n_classes=3, random_state=0)
    X, y = pd.DataFrame(X).add_prefix("f").rename_axis("key"), np.array(["a", "b", "c"])[y]
    given = {"X": X[:200], "y": y[:200], "X_test": X[200:], "holdout": 0.4}
    whole = blender.cross_predict(LogisticRegression(), name="whole", **given)
    for name, subset in {
        "rows": {"rows": 0.6},
        "share": {"features": 0.7},
        "listed": {"features": ["f0", "f1", "f2", "f3"]},
    }.items():
        part = blender.cross_predict(RidgeClassifier(), name=name, **given, **subset)
        assert np.array_equal(np.isnan(part.oof), np.isnan(whole.oof)) and part.test.sum(axis=1) == pytest.approx(1)
    result = blender.blend(metric="accuracy")
    assert len(result.oof) == 80 and list(result.submission) == ["key", "target"] and len(result.models) == 4


@pytest.mark.parametrize(
    ("kind", "estimator", "bar"),
    [
        ("binary", blender.BlendClassifier("accuracy"), 0.7),
        ("multiclass", blender.BlendClassifier(method="stack"), 0.55),
        ("regression", blender.BlendRegressor(method="weights"), 0.5),
    ],
)
def test_estimators_work_in_scikit_learn(kind, estimator, bar):
    data = make(kind)
    X = np.column_stack(list(data.oof.values()))
    assert cross_val_score(make_pipeline(FunctionTransformer(), estimator), X, data.y, cv=2).mean() > bar
    fitted = clone(estimator).fit(X, data.y)
    result = data.blend(estimator.metric, method=estimator.method)
    predict = fitted.predict_proba if kind == "multiclass" else fitted.predict
    assert predict(np.column_stack(list(data.test.values()))) == pytest.approx(result.predictions)
    assert fitted.held_out_score_ == result.score and len(fitted.weights_) == 3
    with pytest.raises(ValueError, match="features"):
        fitted.predict(X[:, :2])


def test_features_and_weights_follow_their_index():
    data, random = make("regression"), np.random.default_rng(0)
    indexes = pd.Index(np.arange(300) + 500, name="id"), pd.Index(np.arange(150) + 900, name="id")
    given = {
        side: pd.DataFrame(getattr(data, side), index) for side, index in zip(("oof", "test"), indexes, strict=True)
    }
    given |= {"y": pd.Series(data.y, indexes[0]), "metric": "rmse", "method": "stack"}
    features = [
        pd.DataFrame({"hint": y + random.normal(size=len(y))}, i)
        for y, i in zip((data.y, data.y_test), indexes, strict=True)
    ]
    weight = pd.Series(random.random(300), indexes[0])
    clean = blender.blend(**given, features=features, sample_weight=weight)
    turned = blender.blend(**given, features=[table[::-1] for table in features], sample_weight=weight[::-1])
    assert (turned.score, turned.predictions.tolist()) == (clean.score, clean.predictions.tolist())
    sample = pd.DataFrame({"id": indexes[1][::-1], "y": 0})
    bare = blender.blend(
        **given, features=[table.to_numpy() for table in features], sample_weight=weight, sample=sample
    )
    assert bare.predictions[::-1] == pytest.approx(clean.predictions)


@pytest.mark.parametrize("index", [None, pd.MultiIndex.from_product([range(50), list("abc")])])
def test_test_series_align_by_index(index):
    first, second = (pd.Series(values, index) for values in list(make().test.values())[:2])
    result = blender.blend(test={"a": first, "b": second.sample(frac=1, random_state=0)})
    assert result.predictions == pytest.approx(((first + second) / 2).to_numpy())


def test_classes_that_are_digits_in_text_sort_as_in_scikit_learn():
    data = make("multiclass")
    clean = data.blend("logloss", method="mean")
    data.y = np.array(["1", "10", "2", "3"])[data.y]
    assert np.array_equal(data.blend("logloss", method="mean").predictions, clean.predictions)


def test_record_aligns_labels_by_index():
    data, index = make(), pd.RangeIndex(300, name="id")
    blender.record("a", pd.Series(data.oof["cat"], index)[::-1], y=pd.Series(data.y, index))
    assert blender.inspect(metric="auc").models.score[0] == data.inspect("auc").models.score[0]


def test_the_classifier_takes_hard_labels():
    data = make("multiclass", models=4)
    X = np.column_stack([values.argmax(axis=1) + 1 for values in data.oof.values()])
    assert blender.BlendClassifier("accuracy").fit(X, data.y + 1).score(X, data.y + 1) > 0.55


@pytest.mark.parametrize("models", [1, 3])
@pytest.mark.parametrize(("kind", "metric"), [("multitarget", "rmse"), ("multilabel", "logloss"), ("multiclass", None)])
def test_test_arrays_alone_keep_their_columns(kind, metric, models):
    test = make(kind, models=models).test
    assert blender.blend(test=test, metric=metric).predictions == pytest.approx(np.mean(list(test.values()), axis=0))
