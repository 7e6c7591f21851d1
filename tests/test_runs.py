"""Writing, recipes and the run folders."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data import frames, make, write

import blender
from blender import pipeline
from blender.core.text import shell_quoted
from blender.output import formats, recipe, submission

MEAN = ["--metric", "auc", "--method", "mean"]


@pytest.fixture
def here():
    return write(frames(make()), ".")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_each_run_gets_a_new_folder_and_outputs_are_not_read_back(here, cli):
    first = cli("run", *MEAN, "--json", "-o", "submissions/mine.csv").json
    shutil.copytree("blends/001-mean", "archive/kept")
    second = cli("run", *MEAN, "--json", "-o", "submissions/mine.csv").json
    assert (first["submission"], second["submission"]) == (
        "blends/001-mean/submission.csv",
        "blends/002-mean/submission.csv",
    )
    assert first["models"] == second["models"]
    assert {path.name for path in Path("blends/002-mean").iterdir()} == {
        "submission.csv",
        "recipe.json",
        "test.csv",
        "oof.csv",
        "labels.csv",
    }


@pytest.mark.parametrize(
    "output",
    ["submissions/cat.csv", "train.csv", "new/../train.csv", "sample_submission.csv", "mine.txt", "train.csv/x.csv"],
)
def test_no_input_is_overwritten_even_by_force(here, cli, output):
    before = contents()
    done = cli("run", *MEAN, "-o", output, "--force")
    assert done.status == 2 and output in done.err and contents() == before and not Path("blends").exists()


@pytest.mark.parametrize("output", ["sample_submission.csv", "submissions/cat.csv", "x/../blends/001-mean/test.csv"])
def test_apply_overwrites_no_input_even_by_force(here, cli, output):
    cli("run", *MEAN)
    before = contents()
    assert cli("apply", "blends/001-mean", "-o", output, "--force").status == 2 and contents() == before


def test_a_model_equal_to_an_earlier_submission_is_still_a_model(here, cli):
    first = cli("run", "--metric", "auc", "--weights", "cat=1", "-o", "out.csv", "--json").json
    shutil.copy(first["submission"], "submissions/cat.csv")
    shutil.copy(first["submission"], "kept.csv")
    assert [
        model["used"] for model in cli("run", "oof", "submissions", "train.csv", *MEAN, "--json").json["models"]
    ] == [True] * 3
    before = contents()
    for output in ("submissions/cat.csv", "kept.csv"):
        assert cli("run", "oof", "submissions", "train.csv", *MEAN, "-o", output).status == 2
    assert contents() == before


def test_outputs_are_known_after_the_project_has_moved(cli, monkeypatch):
    monkeypatch.chdir(write(frames(make())))
    cli("run", *MEAN, "-o", "submissions/mine.csv")
    monkeypatch.chdir("..")
    Path("project").rename("moved")
    assert len(cli("run", "moved", *MEAN, "--json").json["models"]) == 3


def test_a_strangers_file_is_replaced_only_by_force(here, cli):
    Path("notes.csv").write_text("a,b,c\nx,y,z\n")
    assert "--force" in cli("run", *MEAN, "-o", "notes.csv").err
    assert cli("run", *MEAN, "-o", "notes.csv", "--force").status == 0


@pytest.mark.parametrize("name", ["out.csv.gz", "out.zip", "out.parquet"])
def test_output_formats(here, cli, name):
    cli("run", *MEAN, "-o", name)
    written = pd.read_parquet(name) if "parquet" in name else pd.read_csv(name, converters={"target": float})
    assert written.to_dict() == pd.read_csv("blends/001-mean/submission.csv", converters={"target": float}).to_dict()
    assert len(cli("run", *MEAN, "--json", "-o", name).json["models"]) == 3


def test_runs_at_the_same_time_all_finish(here):
    runs = [
        subprocess.Popen([sys.executable, "-m", "blender", "run", *MEAN], stdout=subprocess.DEVNULL) for _ in range(3)
    ]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert sorted(path.name for path in Path("blends").iterdir()) == ["001-mean", "002-mean", "003-mean"]
    assert len({path.read_bytes() for path in Path().glob("blends/*/submission.csv")}) == 1


def test_a_killed_run_leaves_nothing_that_looks_finished(here, cli):
    code = "import os, blender, blender.core.run_folders as runs; runs.publish = lambda *_: os._exit(9); "
    code += "blender.blend(method='mean').save('out.csv')"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    assert not list(Path("blends").glob("[!.]*")) and not Path("out.csv").exists()
    assert cli("runs", "--json").json == {"runs": []} and len(cli("run", *MEAN, "--json").json["models"]) == 3


@pytest.mark.parametrize(
    ("kind", "metric"), [("binary", "f1"), ("multiclass", "logloss"), ("regression", "rmse"), ("lists", "mrr@3")]
)
def test_run_folders_stack_in_levels(kind, metric):
    data = make(kind)
    firsts = [data.blend(metric, method=name) for name in ("weights", "hill-climb")]
    folders = [result.save() for result in firsts]
    second = blender.blend(folders, metric=metric, method="weights")
    assert second.models.name.tolist() == ["001-weights", "002-hill-climb"] and second.models.used.all()
    assert second.score == pytest.approx(firsts[0].score, rel=0.05)


def test_runs_lists_scores_and_likeness(here, cli):
    for method in ("mean", "weights"):
        cli("run", "--metric", "auc", "--method", method)
    first, second = cli("runs", "--leaderboard", "2", "0.8125", "--json").json["runs"]
    assert (first["leaderboard"], second["leaderboard"], first["nearest"]) == (None, 0.8125, "002-weights")
    files = [pd.read_csv(path).target for path in sorted(Path().glob("blends/*/submission.csv"))]
    assert first["likeness"] == pytest.approx(files[0].corr(files[1])) and first["models"] == ["cat", "knn", "lgbm"]
    assert "0.8125" in cli("runs").out and cli("runs", "--leaderboard", "9", "0.5").status == 2
    assert blender.runs().score.tolist() == [first["score"], second["score"]]


@pytest.mark.parametrize(
    "damage",
    [
        {"written": None},
        {"written": [{"path": "\0", "sha256": ""}] * 2},
        {"written": [{}, 3]},
        {"models": [{}]},
        {"score": "high"},
    ],
)
def test_a_damaged_run_does_not_stop_later_ones(here, cli, damage):
    cli("run", *MEAN)
    path = Path("blends/001-mean/recipe.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    assert cli("run", *MEAN).status == 0 and cli("apply", "blends/001-mean").status == 2
    listed = cli("runs")
    assert "002-mean" in listed.out and "its recipe does not open" in listed.out and str(path) in listed.err


def test_a_run_that_lost_its_recipe_is_named(here, cli):
    cli("run", *MEAN)
    Path("blends/001-mean/recipe.json").unlink()
    (row,) = cli("runs", "--json").json["runs"]
    assert row["run"] == "001-mean" and "does not exist" in row["problem"]


@pytest.mark.parametrize("name", ["x" * 300 + ".csv", "new/" + "x" * 300 + "/out.csv", "train.csv/out.csv"])
def test_a_name_that_cannot_be_written_is_refused_before_the_work(here, cli, monkeypatch, name):
    with pytest.raises(blender.BlendError, match="cannot be written"):
        blender.blend(method="mean").save(name)
    monkeypatch.delattr(pipeline, "run")
    done = cli("run", *MEAN, "-o", name)
    assert done.status == 2 and "Choose another name" in done.err
    assert not Path("blends").exists() and not Path("new").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_an_output_whose_name_is_not_utf_8(here, cli):
    name = os.fsdecode(b"caf\xe9.csv")
    for _ in range(2):
        assert cli("run", "oof", "submissions", "train.csv", *MEAN, "-o", name).status == 0
    assert not any(row["problem"] for row in cli("runs", "--json").json["runs"])


def test_ids_that_went_wrong_in_loading_are_not_written(here, cli, monkeypatch):
    def with_other_ids(library, *rest):
        ids = {"id": library.test_ids["id"].take([1, *range(1, 150)])}
        return submission.make_submission(replace(library, test_ids=ids), *rest)

    monkeypatch.setattr(pipeline, "make_submission", with_other_ids)
    done = cli("run", *MEAN, "-o", "out.csv")
    assert done.status == 2 and "the id is a repeat" in done.err and "t0000" in done.err
    assert not list(Path().glob("blends/*")) and not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"t0007,", b"7,", "id is not in the sample"),
        (b"id,target", b"id,pred", "header"),
        (b"\nt0007,", b"\n\nt0007,", "would not be an acceptable"),
        (b"t0007,", b"t0007,,", "Expected 2 columns"),
    ],
)
@pytest.mark.parametrize("with_sample", [True, False])
def test_a_slip_in_writing_is_caught(here, cli, monkeypatch, with_sample, old, new, words):
    if not with_sample:
        Path("sample_submission.csv").unlink()
    monkeypatch.setattr(submission, "csv_bytes", lambda *given: formats.csv_bytes(*given).replace(old, new))
    done = cli("run", *MEAN)
    assert done.status == 2 and words in done.err and not list(Path().glob("blends/*"))


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"blends\001-auto\submission.csv", r"blends\001-auto\submission.csv"),
        ("001-auto, held-out auc 0.9", '"001-auto, held-out auc 0.9"'),
        ("a&b", '"a&b"'),
        ("it's", '"it\'s"'),
        ('a "b" & c', '"a ""b"" & c"'),
        ("my folder\\", '"my folder\\\\"'),
        ("", '""'),
    ],
)
def test_quoting_suits_the_platform(word, quoted):
    assert shell_quoted(word, "win32") == quoted
    assert shlex.split(shell_quoted(word, "linux")) == [word]


def test_the_kaggle_command_is_quoted(here, cli):
    command = cli("run", *MEAN, "-o", "my file.csv", "--competition", "a; rm -rf $HOME", "--json").json["submit"]
    assert shlex.split(command)[:7] == [
        "kaggle",
        "competitions",
        "submit",
        "-c",
        "a; rm -rf $HOME",
        "-f",
        "my file.csv",
    ]


def test_the_recipe_records_how_to_reproduce_the_run(here, cli):
    cli("run", "--metric", "auc", "--seed", 7)
    saved = json.loads(Path("blends/001-auto/recipe.json").read_text())
    assert (saved["version"], saved["options"]) == (recipe.FORMAT_VERSION, {"metric": "auc", "seed": 7})
    assert len(saved["inputs"]) == 8 and saved["packages"]["numpy"] == np.__version__
    assert all(
        file["sha256"] == hashlib.sha256(Path(file["path"]).read_bytes()).hexdigest() for file in saved["inputs"]
    )


def test_apply_to_new_rows_one_at_a_time():
    data = make("multiclass")
    result = data.blend("balanced_accuracy")
    folder = result.save()
    for row in range(3):
        alone = blender.apply(folder, test={name: values[[row]] for name, values in data.test.items()})
        assert alone.test_scores[:, 0] == pytest.approx(result.test_scores[:, row], abs=1e-9)
        assert alone.predictions.tolist() == [result.predictions[row]]


def test_apply_repeats_scales_and_folds_from_test_files_alone(cli):
    files = frames(make("regression"))
    files["sample_submission.csv"] = files["sample_submission.csv"][::-1]
    logs = files.pop("submissions/cat.csv").assign(target=lambda frame: np.log1p(frame.target))
    files |= {f"submissions/cat_fold{k}.csv": logs.assign(target=logs.target + k / 100) for k in range(3)}
    cli("run", write(files), "--metric", "rmse", "-o", "first.csv")
    shutil.move("project/submissions", "elsewhere")
    shutil.rmtree("project")
    assert cli("apply", "blends/001-auto/recipe.json", "elsewhere", "-o", "again.csv").status == 0
    assert Path("again.csv").read_bytes() == Path("first.csv").read_bytes()
    Path("elsewhere/cat_fold1.csv").unlink()
    assert "all 3 of its per-fold files" in cli("apply", "blends/001-auto", "elsewhere").err


def test_apply_tells_models_in_like_named_files_apart(cli):
    files = {
        name.replace("oof/", "").replace(".csv", "/oof.csv")
        if "oof/" in name
        else name.replace("submissions/", "").replace(".csv", "/submission.csv")
        if "submissions/" in name
        else name: frame
        for name, frame in frames(make()).items()
    }
    cli("run", write(files), "--metric", "auc", "--method", "stack", "-o", "first.csv")
    assert cli("apply", "blends/001-stack", "project", "-o", "again.csv").status == 0
    assert Path("again.csv").read_bytes() == Path("first.csv").read_bytes()
    shutil.rmtree("project/knn")
    done = cli("apply", "blends/001-stack", "project")
    assert done.status == 2 and "needs test predictions of knn" in done.err


def test_apply_refuses_what_would_be_silently_wrong():
    data = make("regression")
    folder = data.blend("rmse", method="stack").save()
    with pytest.raises(blender.BlendError, match="needs test predictions of lgbm"):
        blender.apply(folder, test={name: data.test[name] for name in ("cat", "knn")})
    with pytest.raises(blender.BlendError, match="on the scale"):
        blender.apply(folder, test=data.test | {"cat": np.log(data.test["cat"])})
    ranked = make().blend("auc", method="rank").save()
    with pytest.raises(blender.BlendError, match="too few"):
        blender.apply(ranked, test={name: values[:10] for name, values in make().test.items()})
