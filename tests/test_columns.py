"""What a column holds is decided by the labels' classes and by its values, and only then by the words in its title."""

import numpy as np
import pandas as pd
import pytest
from data import frames, make, submitted, write
from scipy.special import logit
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import blender

BINARY = make()
MEAN = np.mean(list(BINARY.test.values()), axis=0)
SCORES = BINARY.inspect("auc").models.score.tolist()


def two_classes(classes, columns, wanted="target"):
    """`columns` turns the probability of classes[1] into a model's columns."""
    files = frames(BINARY)
    for name, frame in files.items():
        if "/" in name:
            files[name] = frame[["id"]].assign(**columns(frame.target))
    files["train.csv"] = files["train.csv"][["id"]].assign(status=np.array(classes)[BINARY.y])
    files["sample_submission.csv"] = files["sample_submission.csv"][["id"]].assign(**{wanted: 0.5})
    return write(files)


def confident(label, score, classes):
    return lambda p: {label: np.array(classes)[(p > 0.5) * 1], score: np.maximum(p, 1 - p)}


TWO_CLASSES = {
    "the sample names the earlier class": (("legit", "fraud"), lambda p: {"fraud": p, "legit": 1 - p}, "fraud"),
    "the sample names it after a prefix": (("legit", "fraud"), lambda p: {"legit": 1 - p}, "prob_fraud"),
    "the models name the earlier class": (("legit", "fraud"), lambda p: {"prob_fraud": p}),
    "a class called True": (("False", "True"), lambda p: {"p_False": 1 - p, "p_True": p}),
    "that class alone": (("False", "True"), lambda p: {"p_True": p}),
    "the negative class alone": (("No", "Yes"), lambda p: {"prob_No": 1 - p}),
    "classes called like by-products": (("high", "low"), lambda p: {"prob_high": 1 - p, "prob_low": p}),
    "H2O": (("2", "4"), lambda p: {"predict": np.where(p > 0.5, 4, 2), "p2": 1 - p, "p4": p}),
    "tidymodels": (("FALSE", "TRUE"), lambda p: {".pred_FALSE": 1 - p, ".pred_TRUE": p}),
    "pycaret 2": (("0", "1"), confident("Label", "Score", (0, 1))),
    "pycaret 3": (("no", "yes"), confident("prediction_label", "prediction_score", ("no", "yes"))),
}


@pytest.mark.parametrize("case", TWO_CLASSES)
def test_two_classes(case):
    result = blender.blend(two_classes(*TWO_CLASSES[case]), metric="auc", method="mean")
    assert result.predictions == pytest.approx(MEAN) and result.models.score.tolist() == pytest.approx(SCORES)
    assert np.array_equal(blender.apply(result.save(), "project/submissions").predictions, result.predictions)


@pytest.mark.parametrize("classes", [("0", "1"), ("legit", "fraud"), ("No", "Yes")])
def test_positive_turns_the_columns_round(classes):
    folder = two_classes(classes, lambda p: {"pred": p})
    result = blender.blend(folder, metric="logloss", method="mean", positive=classes[0])
    assert result.predictions == pytest.approx(1 - MEAN)
    scored = blender.inspect(folder, metric="f1", positive=classes[0])
    assert scored.models.score[0] == pytest.approx(f1_score(1 - BINARY.y, BINARY.oof["cat"] < 0.5))


def test_labels_keep_their_names_whichever_class_is_positive():
    folder = two_classes(("0", "1"), lambda p: {"pred": p})
    write({"sample_submission.csv": frames(BINARY)["sample_submission.csv"].assign(target="False")})
    written = [submitted(blender.blend(folder, metric="accuracy", method="vote", positive=name)) for name in (0, 1)]
    assert written[0] == written[1] and "True" in written[0]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("binary", {"positive": "fraud"}, "the classes are 0, 1"),
        ("multiclass", {"positive": 1}, "needs one target with two classes"),
        ("binary", {"scale": "cats=log"}, "Did you mean cat"),
        ("binary", {"scale": "cat=cube"}, "'cube' is no scale"),
        ("binary", {"scale": "cat"}, "NAME=HOW"),
        ("lists", {"scale": "cat=log"}, "no effect on lists"),
    ],
)
def test_options_that_cannot_apply_are_refused(kind, options, message):
    with pytest.raises(blender.BlendError, match=message):
        make(kind).inspect(None, **options)


@pytest.mark.parametrize(
    ("classes", "title"),
    [
        (["high", "loss", "low", "true"], "prob_{}".format),
        (["big-cat", "dog", "old fox", "sea-lion"], lambda name: name.replace("-", ".").replace(" ", ".")),
        (["3", "5", "8", "13"], "X{}".format),
        (["-2", "-1", "1", "2"], "pred_{}".format),
        (["dark red", "red", "sea green", "green"], ".pred_{}".format),
    ],
)
def test_class_names_in_titles(classes, title):
    data = make("multiclass")
    files = frames(data, list(map(title, classes)))
    files["train.csv"]["target"] = np.array(classes)[data.y]
    files["sample_submission.csv"].columns = ["id", *classes]
    files = {name: frame.iloc[:, [0, 3, 1, 4, 2]] if "/" in name else frame for name, frame in files.items()}
    result = blender.blend(write(files), metric="logloss", method="mean")
    assert result.submission[classes].to_numpy() == pytest.approx(data.blend("logloss", method="mean").predictions)


def test_cross_predicts_own_files_are_read_whatever_the_classes_are_called():
    X, y = make_classification(200, 6, n_informative=4, n_classes=3, random_state=0)
    y = np.array(["low", "loss", "true"])[y]
    oof, _ = blender.cross_predict(LogisticRegression(), X[:150], y[:150], X[150:])
    expected = blender.inspect(oof={"a": oof}, y=y[:150], metric="logloss").models.score[0]
    assert blender.inspect(metric="logloss").models.score[0] == pytest.approx(expected)


def test_an_ordered_categorical_keeps_its_order():
    data, names = make("multiclass"), ["poor", "fair", "good", "best"]
    oof = {name: pd.DataFrame(values, columns=names) for name, values in data.oof.items()}
    y = pd.Series(pd.Categorical.from_codes(data.y, names, ordered=True))
    assert (
        blender.inspect(oof=oof, y=y, metric="qwk").models.score.tolist() == data.inspect("qwk").models.score.tolist()
    )


def test_whole_number_folds_are_averaged():
    files = {f"sub_fold{k}.csv": f"id,visits\na,{value}\nb,7\n" for k, value in enumerate([100, 140, 180])}
    assert submitted(blender.blend(write(files), metric="rmse")) == "id,visits\na,140\nb,7\n"


def test_one_target_among_several():
    data = make("multilabel")
    files = {
        f"{name}/oof.csv": pd.DataFrame(
            {"scan_id": range(300), "liver": data.y[:, 0], "liver_pred": values[:, 0], "liver_weight": 2.5}
            | {"spleen": data.y[:, 1], "spleen_pred": values[:, 1]}
        )
        for name, values in data.oof.items()
    }
    clean = blender.inspect(oof={name: values[:, 0] for name, values in data.oof.items()}, y=data.y[:, 0], metric="auc")
    assert (
        blender.inspect(write(files), metric="auc", target="liver").models.score.tolist() == clean.models.score.tolist()
    )


def test_the_oofs_name_the_target():
    files = {
        name: frame.rename(columns={"target": "late"}) for name, frame in frames(BINARY).items() if "sub" not in name
    }
    files["train.csv"] = files["train.csv"].assign(stops=3, price=1.5)
    assert blender.inspect(write(files), metric="auc").models.score.tolist() == SCORES


def test_a_truth_column_beside_hard_labels():
    said = {name: np.where(values > 0.5, "OAK", "ELM") for name, values in BINARY.oof.items()}
    frame = pd.DataFrame({"ID": range(300), "SPECIES_TRUE": np.where(BINARY.y, "OAK", "ELM"), **said})
    scores = blender.inspect(write({"oof.csv": frame}), metric="accuracy").models.score
    assert scores.tolist() == BINARY.inspect("accuracy").models.score.tolist()


def test_large_margins_keep_their_order_under_auc():
    oof, test = ({**side, "knn": 900 * logit(side["knn"])} for side in (BINARY.oof, BINARY.test))
    result = blender.blend(oof=oof, test=test, y=BINARY.y, metric="auc", method="rank")
    assert result.models.score.tolist() == SCORES
    assert result.predictions == pytest.approx(BINARY.blend("auc", method="rank").predictions)


def test_scale_settles_what_no_usual_conversion_does():
    data = make("regression")
    oof, test = ({**side, "knn": side["knn"] / 17} for side in (data.oof, data.test))
    given = {"oof": oof, "y": data.y, "metric": "rmse", "method": "mean"}
    with pytest.raises(blender.BlendError, match="--scale knn=HOW"):
        blender.blend(**given, test=test)
    for own_test in (test, data.test):  # the second is on the target's scale already
        result = blender.blend(**given, test=own_test, scale={"knn": 17})
        assert result.predictions == pytest.approx(data.blend("rmse", method="mean").predictions)


@pytest.mark.parametrize("convert", [logit, lambda p: 100 * p])
def test_apply_does_not_convert_what_is_converted_already(convert):
    oof, test = ({name: convert(values) for name, values in side.items()} for side in (BINARY.oof, BINARY.test))
    run = blender.blend(oof=oof, test=test, y=BINARY.y, metric="logloss", method="mean").save()
    assert blender.apply(run, test=test).predictions == pytest.approx(MEAN)
    with pytest.raises(blender.BlendError, match="holds probabilities"):
        blender.apply(run, test=BINARY.test)


def test_an_empty_list_is_a_prediction():
    data = make("lists")
    data.oof["cat"][::5] = ""
    result = blender.inspect(write(frames(data)), metric="map@3")
    assert result.models.used.all() and result.library.y.shape[1] == 300


def test_apply_gives_labels_from_fused_lists_as_the_run_did():
    data = make("lists")
    result = data.blend("accuracy", method="rrf")
    assert np.array_equal(blender.apply(result.save(), test=data.test).predictions, result.predictions)


@pytest.mark.parametrize("labelled", [True, False])
def test_a_label_with_its_confidence_beside_features(labelled):
    files = frames(BINARY)
    for name, frame in files.items():
        if "/" in name:
            columns = confident("Label", "Score", (0, 1))(frame.target)
            files[name] = frame[["id"]].assign(age=frame.index / 7, **columns)
            if name.startswith("oof"):
                files[name]["target"] = BINARY.y
    files = {name: frame for name, frame in files.items() if labelled or "sub" in name}
    assert blender.blend(write(files), metric="auc", method="mean").predictions == pytest.approx(MEAN)


def test_a_hard_label_beside_a_probability_is_no_second_model():
    files = {f"test_{name}.csv": pd.DataFrame({"prob": p, "pred": (p > 0.5) * 1}) for name, p in BINARY.test.items()}
    assert blender.blend(write(files), metric="logloss").predictions == pytest.approx(MEAN)


def test_a_standard_deviation_is_no_fold():
    data = make("regression")
    files = {name: frame for name, frame in frames(data).items() if "submissions" not in name}
    files |= {f"submissions/{name}.npy": np.c_[values, values / 10] for name, values in data.test.items()}
    with pytest.raises(blender.BlendError, match="too unlike to be folds"):
        blender.blend(write(files), metric="rmse", method="mean")


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_a_test_array_beside_an_oof_in_its_own_class_order(order):
    """Where the classes' shares differ, they show whether the array is sorted or follows its OOF."""
    data, classes, saved = make("multiclass"), np.array(list("abcd")), [2, 0, 3, 1]

    def folder(shares):
        oof, test = (
            side["cat"] * shares / (side["cat"] * shares).sum(axis=1)[:, None] for side in (data.oof, data.test)
        )
        files = {"train.csv": pd.DataFrame({"target": classes[data.y]}), "test_cat.npy": test[:, order]}
        return write(files | {"oof_cat.csv": pd.DataFrame(oof[:, saved], columns=classes[saved])}), test

    path, expected = folder(np.array([1, 4, 16, 64]))
    assert blender.blend(path, metric="logloss", method="mean").predictions == pytest.approx(expected)
    with pytest.raises(blender.BlendError, match=r"may be in sorted order.*blend init"):
        blender.blend(folder(np.ones(4))[0], metric="logloss", method="mean")


def test_scale_spares_an_oof_that_is_on_the_targets_scale():
    test = BINARY.test | {"knn": 100 * BINARY.test["knn"]}
    result = blender.blend(oof=BINARY.oof, test=test, y=BINARY.y, metric="logloss", method="mean", scale="knn=0.01")
    assert result.predictions == pytest.approx(MEAN)


def test_one_column_for_every_target_is_left_out():
    test = make("multitarget").test
    result = blender.blend(test=test | {"knn": test["knn"][:, [0, 0]]}, metric="rmse")
    assert result.predictions == pytest.approx((test["cat"] + test["lgbm"]) / 2)


TOP = np.random.default_rng(0).permuted(np.tile(np.arange(100, 900), (60, 1)), axis=1)[:, :4]


@pytest.mark.parametrize("titles", [None, ["top1", "top2", "top3", "top4"]])
def test_a_frames_first_items_are_no_ids(titles):
    frame = pd.DataFrame(TOP, columns=titles)
    result = blender.blend(oof={"a": frame}, test={"a": frame}, y=TOP[:, 0], metric="map@4", method="rrf")
    assert result.score == 1 and np.array_equal(result.predictions, TOP)


def test_recorded_arrays_of_items_read_back():
    blender.record("a", oof=TOP, test=TOP, y=TOP[:, 0])
    assert np.array_equal(blender.blend(metric="map@4", method="rrf").predictions, TOP)


def test_rounded_models_in_a_frame_are_no_ids():
    wide = pd.DataFrame(make("regression").test).mul(1000).round().astype(int)
    assert list(blender.blend(test=wide, metric="rmse").submission) == ["target"]
    several = blender.blend(test={"a": wide, "b": wide + 2}, metric="rmse")
    assert np.array_equal(several.predictions, wide + 1)


def test_default_titles_give_way_to_the_classes():
    data = make("multiclass")
    test = {name: pd.DataFrame(values) for name, values in data.test.items()}
    result = blender.blend(oof=data.oof, test=test, y=data.y + 1, metric="logloss", method="mean")
    assert list(result.submission) == ["1", "2", "3", "4"]


@pytest.mark.parametrize("classes", [["1", "2", "3"], ["3", "5", "8"], ["0", "1"]])
def test_a_header_of_numbered_classes_after_any_id(classes):
    values = np.random.default_rng(0).dirichlet(np.ones(len(classes)), 9)
    frame = pd.DataFrame(values, columns=classes, index=pd.Index([f"{k}.jpg" for k in range(9)], name="filename"))
    submission = blender.blend(write({"sub.csv": frame.to_csv()}), metric="accuracy").submission
    assert submission.iloc[:, 1].astype(str).tolist() == frame.idxmax(axis=1).tolist()


@pytest.mark.parametrize(
    "saved",
    [
        'u,items\n1,"[np.int64(7), np.int64(8)]"\n2,"[np.int64(9)]"\n',
        "u,items\n1,\"[np.str_('7'), np.str_('8')]\"\n2,[np.str_('9')]\n",
        "u,i1,i2\n1,7,8\n2,9,-1\n",
    ],
)
def test_numpys_wrappers_and_padding_are_no_items(saved):
    files = {"sample_submission.csv": "u,items\n1,1 2\n2,1 2\n", "sub.csv": saved}
    assert submitted(blender.blend(write(files), metric="map@2")) == "u,items\n1,7 8\n2,9\n"
