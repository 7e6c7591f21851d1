"""Which files become which models, what the submission looks like, and that nothing goes unused in silence."""

import json
import os
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data import frames, make, submitted, write

import blender
from blender.core import limits
from blender.output.recipe.document import checksum

DATA = make("regression")
MEAN = {"metric": "rmse", "method": "mean"}
ANCHORS = {name: frame for name, frame in frames(DATA).items() if "/" not in name}


def oof(name):
    return frames(DATA)[f"oof/{name}.csv"]


def sub(name):
    return frames(DATA)[f"submissions/{name}.csv"]


def like_files(number):
    """Each has a column of its own name, and nothing marks it as a prediction."""
    return {f"stage/m{k}x.csv": pd.DataFrame({f"m{k}x": DATA.test["cat"] + k}) for k in range(number)}


def test_like_files_are_all_used():
    result = blender.blend(write(like_files(26)), **MEAN)
    assert len(result.models) == 26 and result.predictions == pytest.approx(DATA.test["cat"] + 12.5)


def test_passing_over_most_test_files_stops_and_fewer_is_said_first(cli):
    folder = write(ANCHORS | like_files(2) | {"sub_cat.csv": sub("cat")})
    assert "--test GLOB" in cli("run", folder).err
    assert len(cli("run", folder, "--test", "stage", "--json").json["models"]) == 3
    lines = cli("run", write({"sub_knn.csv": sub("knn")})).out.strip().splitlines()
    assert lines[0].startswith("2 models") and lines[1].startswith("Warning: 2 files that could be predictions")


def test_a_blend_of_one_model_says_so(cli):
    done = cli("run", write(ANCHORS | {"oof_cat.csv": oof("cat"), "sub_cat.csv": sub("cat")}), "--metric", "rmse")
    assert done.out.strip().splitlines()[1] == "Warning: This blend is a single model, cat. No other could be used."


def test_each_reason_for_skipping_is_given_once(cli):
    clutter = {f"logs/run{k}.csv": "epoch,loss\n" + "".join(f"{e},0.5\n" for e in range(k + 3)) for k in range(30)}
    done = cli("run", write(frames(DATA) | clutter | {"z.pkl": b""}), "--method", "mean")
    assert done.err.count("neither the training nor the test rows") == 1 and "pickle" in done.err


def test_columns_that_mention_folds_may_be_two_models():
    titles = ["lgbm_kfold5", "lgbm_kfold10", "xgb"]
    files = {
        f"{side}.csv": pd.DataFrame(dict(zip(titles, getattr(DATA, side).values(), strict=True)))
        for side in ("oof", "test")
    }
    files["test_preds.csv"] = files.pop("test.csv")
    assert sorted(blender.inspect(write(ANCHORS | files)).models.name) == sorted(titles)


@pytest.mark.parametrize(
    "stray",
    [
        {"app/old_labels.csv": ANCHORS["train.csv"]},
        {"oof/y_log.npy": np.log(DATA.y)},
        {"models/targets.csv": pd.DataFrame({"survival_probability": DATA.y + np.arange(300) % 7})},
    ],
)
def test_the_labels_again_are_no_model(stray):
    assert blender.inspect(write(frames(DATA) | stray), metric="rmse").models.name.tolist() == list(DATA.oof)


def test_two_lone_files_pair_only_if_their_values_agree():
    files = ANCHORS | {"oof_df.csv": oof("cat"), "submission.csv": sub("cat")}
    assert len(blender.inspect(write(files)).models) == 1
    files["submission.csv"] = sub("knn").assign(target=150 + DATA.test["knn"] / 1000)
    with pytest.raises(blender.BlendError, match="pairing has probably failed"):
        blender.blend(write(files), metric="rmse")


def test_a_shared_time_stamp_pairs():
    stamps = {"cat": "20260301_101500", "knn": "20260302_174233"}
    files = {f"oof_predictions_{stamp}.csv": oof(name) for name, stamp in stamps.items()}
    files |= {f"shop_submission_{stamp}.csv": sub(name) for name, stamp in stamps.items()}
    models = blender.inspect(write(ANCHORS | files)).models
    assert [name[-19:] for name in models.oof] == [name[-19:] for name in models.test] and len(models) == 2


def test_without_a_sample_the_header_is_the_one_that_submissions_agree_on():
    files = {name: frame for name, frame in frames(DATA).items() if "sample" not in name}
    files |= {name: frame.rename(columns={"target": "Predicted"}) for name, frame in files.items() if "sub" in name}
    assert list(blender.blend(write(files), **MEAN).submission) == ["id", "Predicted"]


def test_a_filled_template_keeps_its_other_columns(cli):
    def filled(margins):
        return pd.DataFrame({"GameID": [7, 8, 9], "Team": list("abc"), "Team_ID": [68, 11, 40], "Margin": margins})

    folder = write({"a/Predictions.csv": filled([-6, 2, 9]), "b/Predictions.csv": filled([0, 3, 20])})
    expected = "GameID,Team,Team_ID,Margin\n7,a,68,-3\n8,b,11,2.5\n9,c,40,14.5\n"
    result = blender.blend(folder, **MEAN)
    assert submitted(result) == expected == submitted(blender.apply(result.folder, folder))
    blender.init(folder, metric="rmse")
    assert Path(cli("run", "--json").json["submission"]).read_text() == expected


@pytest.mark.parametrize("cell", ["int a = 1;\nreturn a;\n" * 9, "| a | b |\n" * 30, "word " * 30_000])
def test_any_text_may_stand_in_the_labels_file(cell):
    files = frames(DATA)
    files["train.csv"].insert(1, "text", cell)
    assert blender.blend(write(files), **MEAN).score == DATA.blend(**MEAN).score


def test_the_advised_exclude_spares_files_of_the_same_name(cli):
    files = {f"{name}/submission.csv": sub(name) for name in DATA.test} | {"submission.csv": sub("cat")[1:]}
    write(ANCHORS | files, ".")
    advice = shlex.split(cli("run").err.partition("add:")[2])
    assert [model["name"] for model in cli("run", "--json", *advice).json["models"]] == list(DATA.test)


def test_nobody_is_advised_to_exclude_most_of_a_side(cli):
    files = frames(DATA)
    files |= {name: frame[1:] for name, frame in files.items() if name.startswith("submissions/") and "cat" not in name}
    done = cli("run", write(files))
    assert done.status == 2 and "lacks 1 id" in done.err and "--exclude" not in done.err


def test_globs_work_as_typed_on_windows(cli, monkeypatch):
    write(frames(DATA), ".")
    monkeypatch.setattr("sys.argv", ["blend", "inspect", "--json", "--exclude", "*\\k*.csv", "--exclude", "*/l*.csv"])
    monkeypatch.setattr("click.core.os", type("Windows", (), {"name": "nt", "environ": os.environ, "path": os.path}))
    assert [model["name"] for model in cli(from_argv=True).json["models"]] == ["cat"]


def test_a_file_name_that_is_not_utf8_is_named(cli):
    folder = write(frames(DATA))
    (folder / "submissions/knn.csv").rename(folder / os.fsdecode(b"submissions/caf\xe9.csv"))
    done = cli("run", folder, "--method", "mean")
    assert done.status == 2 and "its name is not UTF-8" in done.err


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": "3000000000\n", "memory.stat": "anon 2000000000\nfile 900000000\n"},
        {"memory/memory.limit_in_bytes": "3000000000\n", "memory/memory.stat": "total_rss 2000000000\n"},
    ],
)
def test_the_memory_check_respects_a_container(files, monkeypatch):
    monkeypatch.setattr(limits, "CGROUP", write(files))
    with pytest.raises(blender.BlendError, match=r"and 1\.0 GB is free"):
        limits.check_memory(1.5e9)


def test_the_labels_are_not_taken_from_a_table_of_diagnostics():
    files = {f"oof_{name}.csv": oof(name).rename(columns={"target": "pred"}).assign(actual=DATA.y) for name in DATA.oof}
    files["a_prediction_report.csv"] = "origin,n_actual,bias\nspring,30,0.5\nsummer,40,0.25\n"
    scores = blender.inspect(write(files), metric="rmse").models.score.dropna()
    assert scores.tolist() == DATA.inspect("rmse").models.score.tolist()


def test_a_recommenders_interactions_are_no_labels():
    files = {"data_train.csv": "row,col,data\n" + "".join(f"{k // 9},{k},1.0\n" for k in range(90))}
    files |= {"sub_a.csv": "user_id,item_list\n0,7 8\n1,8 9\n"}
    assert submitted(blender.blend(write(files), metric="map@2")) == files["sub_a.csv"]


def test_ids_beside_arrays_are_no_model():
    files = {f"test_{name}.npy": values for name, values in DATA.test.items()} | {"test_custids.npy": np.arange(150)}
    assert blender.blend(write(files), **MEAN).submission.id.tolist() == list(map(str, range(150)))


def test_runs_on_files_without_a_header_stack():
    files = {name: frame.to_csv(index=False, header=False) for name, frame in frames(DATA).items()}
    first = blender.blend(write(files), **MEAN)
    second = blender.blend(first.save(), **MEAN)
    assert submitted(second) == submitted(first) and second.score == pytest.approx(first.score)


def test_a_level_called_na_is_one_in_any_batch(cli):
    files = frames(DATA)
    region = np.array(["NA", "EU"])[np.arange(300) % 2]
    files["train.csv"] = files["train.csv"].assign(target=DATA.y + 40 * (region == "NA"), region=region)
    files["test.csv"] = files["sample_submission.csv"][["id"]].assign(region=region[:150])
    result = blender.blend(write(files), metric="rmse", method="stack", features="region")
    first_row = {name: frame[:1] for name, frame in files.items() if "submissions/" in name or name == "test.csv"}
    assert blender.apply(result.save(), write(first_row, "one")).predictions[0] == pytest.approx(result.predictions[0])
    blender.init("project", metric="rmse")
    assert cli("run", "--method", "stack", "--features", "region", "--json").json["score"] == result.score


def test_apply_keeps_the_order_of_one_hot_labels():
    """Format 1 did not say which class each column holds: unnamed ones followed the task's classes."""
    data, titles = make("multiclass"), ["rust", "healthy", "scab", "multiple"]
    y = pd.DataFrame(np.eye(4, dtype=int)[data.y], columns=titles)
    result = blender.blend(oof=data.oof, test=data.test, y=y, metric="logloss", method="mean")
    path = result.save() / "recipe.json"
    content = json.loads(path.read_text())
    for model in content["models"]:
        model["sources"][0] |= {"columns": [], "holds": []}
    path.write_text(json.dumps(content | {"checksum": checksum(content)}))
    assert np.array_equal(blender.apply(path, test=data.test).predictions, result.predictions)
