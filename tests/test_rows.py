"""Rows are matched by id, and position never stands in for an id that is faulty."""

import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from data import frames, left_out, make, write
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, PredefinedSplit

import blender

DATA = make("regression", rows=200)
ORDER = np.random.default_rng(0).permutation(200)
MEAN = {"metric": "rmse", "method": "mean"}
SCORE = root_mean_squared_error(DATA.y, np.mean(list(DATA.oof.values()), axis=0))
TEST_MEAN = np.mean(list(DATA.test.values()), axis=0)


def with_oofs(change):
    return {name: change(frame) if name.startswith("oof/") else frame for name, frame in frames(DATA).items()}


@pytest.mark.parametrize("title", ["row_id", "SK_ID_CURR", "image"])
def test_frames_align_by_any_id_column(title):
    frame = pd.DataFrame({title: np.arange(100, 200), "target": DATA.test["cat"]})
    result = blender.blend(test={"a": frame, "b": frame[::-1].reset_index(drop=True)}, metric="rmse")
    assert result.submission.equals(frame)


def test_arrow_tables_are_frames():
    result = blender.blend(oof=pa.table(DATA.oof), test=pa.table(DATA.test), y=pa.array(DATA.y), **MEAN)
    assert result.score == pytest.approx(SCORE) and result.predictions == pytest.approx(TEST_MEAN)


@pytest.mark.parametrize("name", ["id", None])
def test_one_wrong_id_in_an_index_stops(name):
    series = pd.Series(DATA.test["cat"], pd.Index(np.arange(100, 200), name=name))[::-1].rename({150: 999})
    with pytest.raises(blender.BlendError, match="999"):
        blender.blend(test={"a": series}, sample=pd.DataFrame({"id": range(100, 200), "target": 0.5}))


def test_an_index_left_over_from_slicing_is_no_id():
    series = pd.Series(DATA.test["cat"], np.arange(1460, 1560))
    result = blender.blend(test={"a": series}, sample=pd.DataFrame({"Id": range(1461, 1561), "target": 0.5}))
    assert result.predictions == pytest.approx(DATA.test["cat"])


def test_an_index_that_repeats_must_be_in_one_order():
    index = np.r_[1000:1199, 1005]
    oof, y = {name: pd.Series(values, index) for name, values in DATA.oof.items()}, pd.Series(DATA.y, index)
    assert blender.blend(oof=oof, y=y, **MEAN).score == pytest.approx(SCORE)
    with pytest.raises(blender.BlendError, match="repeats 1005"):
        blender.blend(oof=oof | {"knn": oof["knn"].iloc[ORDER]}, y=y, **MEAN)


def test_labels_without_ids_take_them_from_the_oof_in_their_order():
    index = pd.Index(np.arange(500, 700), name="key")
    oof = {name: pd.Series(values, index) for name, values in DATA.oof.items()}
    result = blender.blend(oof=oof | {"cat": oof["cat"].iloc[ORDER]}, y=DATA.y, **MEAN)
    assert result.score == pytest.approx(SCORE)


def test_row_weights_follow_a_default_index():
    weight = np.random.default_rng(1).exponential(size=200) ** 2
    result = blender.blend(oof=DATA.oof, y=pd.Series(DATA.y), sample_weight=pd.Series(weight).iloc[ORDER], **MEAN)
    assert result.score == pytest.approx(blender.blend(oof=DATA.oof, y=DATA.y, sample_weight=weight, **MEAN).score)
    assert result.score != pytest.approx(SCORE)


def test_record_keeps_ids_and_folds_with_their_predictions():
    ids, folds = pd.Series(np.arange(200) + 1000, name="id"), pd.Series(np.arange(200) % 3)
    blender.record("a", oof=pd.Series(DATA.oof["cat"]).iloc[ORDER], y=pd.Series(DATA.y), ids=ids, folds=folds)
    saved = pd.read_csv("oof/a.csv").sort_values("id")
    assert saved.pred.to_numpy() == pytest.approx(DATA.oof["cat"]) and saved.fold.tolist() == folds.tolist()


def test_a_saved_index_that_holds_the_ids():
    ids = np.random.default_rng(0).permutation(100)
    files = {"sample_submission.csv": pd.DataFrame({"id": ids, "target": 0.0})}
    files["sub.csv"] = pd.Series(ids + 0.5, ids, name="target").to_csv()
    assert blender.blend(write(files)).predictions == pytest.approx(ids + 0.5)
    files["sub.csv"] = pd.Series(ids + 0.5, ids, name="target")[::-1].to_csv()
    with pytest.raises(blender.BlendError, match="index could hold the ids"):
        blender.blend(write(files))


def test_parquet_keeps_a_range_of_ids_in_its_metadata():
    sample = pd.DataFrame({"id": np.arange(599, 499, -1), "target": 0.0})
    frame = pd.DataFrame({"target": DATA.test["cat"]}, pd.RangeIndex(500, 600, name="id"))
    result = blender.blend(write({"sample_submission.csv": sample, "sub.parquet": frame}))
    assert result.predictions == pytest.approx(DATA.test["cat"][::-1])


@pytest.mark.parametrize("beside", [False, True])
def test_pickled_ids_are_not_ignored(beside):
    sample = frames(DATA)["sample_submission.csv"]
    folder, ids = write({"sample_submission.csv": sample}), sample.id.to_numpy(object)[::-1]
    if beside:
        write({"test_ids.npy": ids, "test_pred.npy": DATA.test["cat"]})
    else:
        np.savez(folder / "test_a.npz", id=ids, pred=DATA.test["cat"])
    with pytest.raises(blender.BlendError, match="pickled"):
        blender.blend(folder)


def test_a_misspelled_oof_id_stops():
    files = frames(DATA)
    files["oof/knn.csv"] = files["oof/knn.csv"].replace({"r0007": "r7"})
    with pytest.raises(blender.BlendError, match=r"knn.csv: it has 1 id not in .*\(r7\)"):
        blender.blend(write(files), **MEAN)


def test_round_ids_as_r_writes_them():
    files = {"sample_submission.csv": "id,y\n99999,0\n100000,0\n", "sub.csv": "id,y\n99999,0.25\n1e+05,0.5\n"}
    assert blender.blend(write(files)).submission.values.tolist() == [["99999", 0.25], ["100000", 0.5]]


def tidymodels(frame):
    folds = [f"Fold{row % 4 + 1}" for row in range(200)]
    columns = {"id": folds, ".pred": frame.target, ".row": frame.index + 1, "target": DATA.y, ".config": "Model1"}
    return pd.DataFrame(columns).sort_values("id", kind="stable")


def caret(frame):
    repeats = [
        pd.DataFrame({"pred": frame.target + shift, "obs": DATA.y, "rowIndex": frame.index + 1, "Resample": name})
        for shift, name in ((-3, "Fold1.Rep1"), (3, "Fold1.Rep2"))
    ]
    return pd.concat([repeat.iloc[ORDER] for repeat in repeats])


def own_numbering(frame):
    return pd.DataFrame({"row_id": frame.index, "pred": frame.target}).iloc[ORDER]


@pytest.mark.parametrize("saved_by", [tidymodels, caret, own_numbering])
def test_row_numbers_in_place_of_ids(saved_by):
    result = blender.blend(write(with_oofs(saved_by)), **MEAN)
    assert len(result.oof) == 200 and result.score == pytest.approx(SCORE)


def test_the_sample_may_have_a_coarser_id_than_the_oofs():
    files = {
        name: frame.rename(columns={"id": "image_id"}) for name, frame in frames(DATA).items() if "sub" not in name
    }
    files["train.csv"].insert(1, "patient_id", np.arange(200) // 2)
    files["sample_submission.csv"] = "patient_id,target\n900,0.5\n"
    assert (
        blender.inspect(write(files), metric="rmse").models.score.tolist() == DATA.inspect("rmse").models.score.tolist()
    )


def test_arrays_in_another_order_are_not_fitted_in_memory_either():
    data = make("regression", rows=400)
    with pytest.raises(blender.BlendError, match="another row order"):
        blender.blend(oof=data.oof, y=data.y[::-1], metric="rmse", method="stack")


@pytest.mark.parametrize("splitter", [PredefinedSplit(np.arange(200) // 40), KFold(5)])
def test_a_splitter_sees_the_rows_that_were_dropped(splitter):
    oof = {name: np.where(np.arange(200) < 40, np.nan, values) for name, values in DATA.oof.items()}
    result = blender.blend(oof=oof, y=DATA.y, metric="rmse", method="weights", folds=splitter)
    clean = {name: values[40:] for name, values in DATA.oof.items()}
    expected = blender.blend(oof=clean, y=DATA.y[40:], metric="rmse", method="weights", folds=np.arange(160) // 40)
    assert result.score == pytest.approx(expected.score)


@pytest.mark.parametrize("floor", [0, -1])
def test_values_that_the_labels_bear_out_are_no_placeholders(floor):
    """As solar output at night, or a correlation that was clipped."""
    random = np.random.default_rng(0)
    signal = np.sin(np.arange(2000) / 4) * 3
    at_night = signal < floor
    oof = {name: np.where(at_night, floor, signal + random.normal(0, 0.2, 2000)) for name in "abc"}
    y = np.where(at_night, floor + 0.001 * random.random(2000), signal + random.normal(0, 0.4, 2000))
    result = blender.blend(oof=oof, y=y, **MEAN)
    assert len(result.oof) == 2000 and not left_out(result)


def test_zeros_at_the_start_of_a_growing_series_are_placeholders():
    random, trend = np.random.default_rng(0), np.linspace(10, 100, 500)
    oof = {name: (trend + random.normal(0, 3, 500)) * (np.arange(500) >= 100) for name in "abc"}
    assert len(blender.blend(oof=oof, y=trend + random.normal(0, 3, 500), **MEAN).oof) == 400


def test_dropping_most_predictions_needs_a_word_from_the_user():
    data = make(rows=1000, models=5)
    oof = {name: np.where((np.arange(1000) < 900) & (name < "r"), np.nan, values) for name, values in data.oof.items()}
    with pytest.raises(blender.BlendError, match=r"only 100 of 1,000 rows are shared.*--keep cat"):
        blender.blend(oof=oof, y=data.y, metric="auc", method="mean")
    result = blender.blend(oof=oof, y=data.y, metric="auc", method="mean", keep="cat")
    assert result.score == pytest.approx(roc_auc_score(data.y[900:], sum(data.oof.values())[900:]))


def test_more_arrays_than_files_may_be_open():
    files = {f"test_m{number}x.npy": DATA.test["cat"] + number for number in range(80)}

    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    command = [sys.executable, "-m", "blender", "inspect", write(files)]
    assert "80 models" in subprocess.run(command, capture_output=True, text=True, preexec_fn=few_files).stdout


def test_a_saved_default_index_beside_shuffled_ids_of_the_same_numbers_stops():
    files = {"sample_submission.csv": pd.DataFrame({"id": np.arange(100)[::-1], "target": 0.0})}
    with pytest.raises(blender.BlendError, match="index could hold the ids"):
        blender.blend(write(files | {"sub.csv": pd.Series(DATA.test["cat"], name="target").to_csv()}))


@pytest.mark.parametrize(
    ("array", "ids"), [("{}/test_preds.npy", "knn/test_ids.npy"), ("test_{}.npy", "knn_test_ids.npy")]
)
def test_one_models_list_of_ids_is_not_anothers(array, ids):
    sample = frames(DATA)["sample_submission.csv"]
    files = {array.format(name): values[::-1] if name == "knn" else values for name, values in DATA.test.items()}
    files |= {"sample_submission.csv": sample, ids: sample.id.to_numpy(str)[::-1]}
    result = blender.blend(write(files), **MEAN)
    assert result.predictions == pytest.approx(TEST_MEAN)
    Path("project", ids).unlink()
    with pytest.raises(blender.BlendError, match="took them from"):
        blender.apply(result.save(), "project")


def test_an_archive_holds_both_sides_and_the_test_ids():
    files = {name: frame for name, frame in frames(DATA).items() if "/" not in name}
    folder, ids = write(files), files["sample_submission.csv"].id.to_numpy(str)
    for name in DATA.oof:
        np.savez(folder / f"{name}.npz", oof=DATA.oof[name], test=DATA.test[name][::-1], ids=ids[::-1])
    assert blender.blend(folder, **MEAN).predictions == pytest.approx(TEST_MEAN)


@pytest.mark.parametrize("header", ["", "id,target"])
def test_ids_as_numpy_saves_them(header):
    folder = write({"sample_submission.csv": pd.DataFrame({"id": np.arange(300, 400), "target": 0})})
    np.savetxt(folder / "sub.csv", np.c_[np.arange(300, 400), DATA.test["cat"]][::-1], delimiter=",", header=header)
    assert blender.blend(folder).predictions == pytest.approx(DATA.test["cat"])


def test_record_keeps_an_index_that_has_no_name():
    blender.record("a", test=pd.Series(DATA.test["cat"], np.arange(300, 400))[::-1])
    result = blender.blend(sample=pd.DataFrame({"id": np.arange(300, 400), "target": 0}))
    assert result.predictions == pytest.approx(DATA.test["cat"])


def test_per_row_options_may_share_an_index_that_repeats():
    index, weight = np.r_[0:120, 0:80], np.linspace(1, 9, 200)
    given = {"oof": DATA.oof, **MEAN}
    result = blender.blend(**given, y=pd.Series(DATA.y, index), sample_weight=pd.Series(weight, index))
    assert result.score == blender.blend(**given, y=DATA.y, sample_weight=weight).score


def test_folds_that_each_predict_every_row_are_not_averaged():
    def every_fold(frame):
        own_fold = np.arange(200) % 3
        columns = {f"pred_fold{k}": np.where(own_fold == k, frame.target, DATA.y) for k in range(3)}
        return frame[["id"]].assign(fold=own_fold, **columns)

    with pytest.raises(blender.BlendError, match="most are not out of fold"):
        blender.blend(write(with_oofs(every_fold)), **MEAN)


def test_oofs_with_ids_of_their_own_kinds_follow_labels_without_any():
    files = frames(DATA)
    files |= {
        "train.csv": files["train.csv"][["target"]],
        "oof/knn.csv": files["oof/knn.csv"].assign(id=range(500, 700)),
    }
    assert blender.blend(write(files), **MEAN).score == pytest.approx(SCORE)


def test_a_named_index_that_repeats_as_dates_do_in_a_panel():
    def by_day(values):
        return pd.Series(values, pd.Index(np.arange(len(values)) // 4, name="day"))

    oof, test = ({name: by_day(values) for name, values in side.items()} for side in (DATA.oof, DATA.test))
    result = blender.blend(oof=oof, test=test, y=by_day(DATA.y), **MEAN)
    assert result.score == pytest.approx(SCORE) and result.predictions == pytest.approx(TEST_MEAN)
    with pytest.raises(blender.BlendError, match="its index is not in the order"):
        blender.blend(test=test | {"knn": test["knn"][::-1]})
