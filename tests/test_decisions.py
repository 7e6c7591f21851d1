import numpy as np
import pytest
from data import make
from scipy.special import expit, logit, softmax
from sklearn import metrics as sk

import blender


def rare(rows=4000):
    random = np.random.default_rng(0)
    p = expit(random.normal(size=rows) * 1.3 - 3)
    return p, (random.random(rows) < p).astype(int)


def skewed(rows=4000):
    random = np.random.default_rng(0)
    logits = random.normal(size=(rows, 3)) + np.array([3, 0.5, 0])
    return softmax(logits, axis=1), (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("method", ["mean", "rank", "weights", "stack", "auto"])
@pytest.mark.parametrize(
    ("data", "metric"),
    [
        (rare, "f1"),
        (rare, "mcc"),
        (rare, "balanced_accuracy"),
        (skewed, "balanced_accuracy"),
        (skewed, "f1_macro"),
        (skewed, "qwk"),
    ],
)
def test_a_learned_decision_beats_the_plain_one(data, metric, method):
    p, y = data(1500)
    result = blender.blend(oof={"a": p}, test={"a": p}, y=y, metric=metric, method=method, folds=3)
    assert result.score > result.models.score[0] + (0.02 if method != "rank" else -0.05)


def test_the_f1_threshold_is_near_the_best_one():
    p, y = rare(20_000)
    answers = blender.blend(oof={"a": p}, test={"a": p}, y=y, metric="f1", method="mean").predictions
    assert sk.f1_score(y, answers) > max(sk.f1_score(y, p > cut) for cut in np.linspace(0.1, 0.4, 16)) - 0.01


def test_cut_points_stretch_a_shrunk_estimate_of_grades():
    data = make("grades", rows=2000)
    shrunk = [{name: 5 + (values - 5) / 2 for name, values in side.items()} for side in (data.oof, data.test)]
    result = blender.blend(oof=shrunk[0], test=shrunk[1], y=data.y, metric="qwk", method="mean")
    assert result.gains["plain decision"].gain > 0.1 and set(result.predictions) <= set(data.y)
    assert result.predictions.dtype == data.y.dtype


def test_top_classes_from_probabilities():
    data = make("multiclass")
    names = np.array(["a", "b", "c", "d"])
    result = blender.blend(oof=data.oof, test=data.test, y=names[data.y], metric="map@2", method="mean")
    assert np.array_equal(result.predictions, names[np.argsort(-np.mean(list(data.test.values()), axis=0))[:, :2]])


def test_probabilities_and_rmsle_are_clipped():
    assert blender.blend(test={"a": [-0.05, 0.4, 1.1]}, metric="logloss").predictions.tolist() == [0, 0.4, 1]
    assert blender.blend(test={"a": [-2.0, 3.5]}, metric="rmsle").predictions.tolist() == [0, 3.5]


@pytest.mark.parametrize("option", ["calibrate", "calibrate_models"])
@pytest.mark.parametrize("how", ["platt", "isotonic", "temperature"])
def test_calibration_helps_keeps_the_order_and_replays(how, option):
    p, y = rare()
    bold = expit(3 * logit(p))
    result = blender.blend(oof={"a": bold}, test={"a": bold}, y=y, metric="logloss", method="mean", **{option: how})
    assert result.score < 1.03 * sk.log_loss(y, p) < result.models.score[0]
    assert np.array_equal(np.argsort(result.predictions), np.argsort(bold))
    assert np.array_equal(blender.apply(result.save(), test={"a": bold}).predictions, result.predictions)


@pytest.mark.parametrize("how", ["platt", "isotonic", "temperature"])
def test_calibration_never_reverses_the_order(how):
    p, y = rare()
    result = blender.blend(
        oof={"a": 1 - p}, test={"a": 1 - p}, y=y, metric="logloss", method="mean", calibrate=how, keep="a"
    )
    assert (np.diff(result.predictions[np.argsort(1 - p)]) >= 0).all()


@pytest.mark.parametrize("how", ["platt", "isotonic", "temperature"])
def test_calibration_of_several_classes(how):
    p, y = skewed()
    bold = softmax(3 * np.log(p), axis=1)
    result = blender.blend(oof={"a": bold}, test={"a": bold}, y=y, metric="logloss", method="mean", calibrate=how)
    assert result.score < 1.06 * sk.log_loss(y, p) and result.predictions.sum(axis=1) == pytest.approx(1)
