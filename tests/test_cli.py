import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data import frames, make, write

import blender

SAMPLE = "id,y\na,0.5\nb,0.5\nc,0.5\n"


def test_run_says_what_was_found_and_how_it_scores(cli):
    done = cli("run", write(frames(make())), "--metric", "auc", "--method", "stack")
    for words in (
        "3 models, two classes (positive: 1), 300 OOF rows, 150 test rows",
        "coefficient",
        "best single",
        "within noise",
        "Wrote blends/001-stack/submission.csv",
    ):
        assert words in done.out
    assert "Labels: project/train.csv, column target, 300 rows" in done.err


def test_json_is_all_that_standard_output_holds(cli):
    for command in ("run", "inspect"):
        summary = cli(command, write(frames(make())), "--metric", "auc", "--json").json
        assert {"method", "metric", "score", "submission", "models", "findings"} <= set(summary)
        assert summary["models"][0]["oof"] == "project/oof/cat.csv" and (summary["score"] is None) == (
            command == "inspect"
        )


def test_three_hundred_models_fit_on_a_screen(cli):
    folder = write(frames(make(rows=100, models=300)))
    done = cli("run", folder, "--metric", "auc", "--method", "mean")
    assert len((done.out + done.err).splitlines()) < 45 and "285 more" in done.out
    assert len(cli("inspect", folder, "--metric", "auc").out.splitlines()) < 50


def test_inspect_without_a_metric_lists_those_that_suit(cli):
    done = cli("inspect", write(frames(make("regression"))))
    assert "These suit the data: gini, rmse, mse" in done.out
    assert not Path("blends").exists()


def test_names_cannot_drive_the_terminal(cli):
    write({"sub_\x1b[31m[bold]x.csv": SAMPLE, "sub_b.csv": "id,y\na,0.1\nb,0.2\nc,0.3\n"})
    done = cli("run", "project")
    assert "\x1b" not in done.out + done.err and r"\x1b[31m[bold]x" in done.out


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "nowhere"],
        ["run", "--holdout", "2"],
        ["run", "--trials", "many"],
        ["run", "--weights", "cat"],
        ["run", "--method", "best"],
        ["run", "--oof", "*.none"],
        ["run", "--train", "none.csv"],
        ["run", "--target", "none"],
        ["run", "--id", "none"],
        ["run", "oof", "train.csv", "--metric", "auc"],
        ["apply", "train.csv"],
        ["check", "none.csv", "--sample", "train.csv"],
        ["mix"],
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, arguments):
    write(frames(make()), ".")
    done = cli(*arguments)
    assert (done.status, done.out) == (2, "") and "Error" in done.err and not Path("blends").exists()


def test_blend_toml_gives_options_and_lists_models(cli):
    files = frames(make())
    write(
        {
            "train.csv": files["train.csv"],
            "a.csv": files["oof/cat.csv"],
            "b.csv": files["submissions/cat.csv"],
            "c.csv": files["oof/knn.csv"],
            "d.csv": files["submissions/knn.csv"],
            "sub_other.csv": files["submissions/lgbm.csv"],
        },
        ".",
    )
    models = '[models.one]\noof = "a.csv"\ntest = "b.csv"\n[models.two]\noof = "c.csv"\ntest = ["d.csv"]\n'
    Path("blend.toml").write_text(f'metric = "auc"\nmethod = "hill-climb"\nmax-models = 1\n{models}')
    summary = cli("run", "--json").json
    assert [(m["name"], m["test"], m["weight"]) for m in summary["models"]] == [
        ("one", "b.csv", 1),
        ("two", "d.csv", 0),
    ]
    assert (
        cli("run", "--json", "--method", "mean").json["method"] == "mean"
        and cli("inspect", "--json").json["metric"] == "auc"
    )
    for text in ("metrik = 1", "metric = ", "force = 3"):
        Path("blend.toml").write_text(text)
        done = cli("run")
        assert done.status == 2 and "blend.toml" in done.err


@pytest.mark.parametrize(
    ("text", "metric", "kinds", "rows"),
    [
        ("id,y\nc,0.1\nb,1\na,0\n", "logloss", [], None),
        ("id,z\na,0.1\nb,0.2\nc,0.3\n", None, ["header"], ()),
        ("id;y\na;0.1\nb;0.2\nc;0.3\n", None, ["separator"], ()),
        ("My blend\nid,y\na,0.1\nb,0.2\nc,0.3\n", None, ["header"], ()),
        (",id,y\n0,a,0.1\n1,b,0.2\n2,c,0.3\n", None, ["header"], ()),
        ("id,y\na,0.1\nb,0.2\n", None, ["rows", "ids"], (3,)),
        ("id,y\na,0.1\na,0.2\nx,0.3\n", None, ["ids", "ids", "ids"], (2, 3)),
        ("id,y\na,\nb,NaN\nc,0.3\n", None, ["missing"], (1, 2)),
        ("id,y\na,0.1\nb,-inf\nc,0.3\n", None, ["infinite"], (2,)),
        ("id,y\na,0.1\nb,yes\nc,0.3\n", None, ["kind"], (2,)),
        ("id,y\na,0.1\nb,1.2\nc,0.3\n", "logloss", ["range"], (2,)),
        ("id,y\na,1\nb,2\nc,-3\n", "rmsle", ["range"], (3,)),
        ("id,y\na,1\nb,0.7\nc,0\n", "f1", ["kind"], (2,)),
        ("id,y\na,p q\nb,p q r\nc,p p\n", "map@2", ["list", "list"], (3,)),
        ("", None, ["unreadable"], ()),
        ("id, y\na,0.1\nb,0.2\nc,0.3\n", None, ["header"], ()),
        ("id,y,\na,0.1,\nb,0.2,\nc,0.3,\n", None, ["header"], ()),
        ("id,y\na,0.1\nb,0.2\nc,0.3\n,\n", None, ["rows", "ids", "missing"], (4,)),
        ("id,y\na,0.1\nb ,0.2\nc,0.3\n", None, ["ids", "ids"], (2,)),
        ("id,y\na,0.1\nb,0.2,0.4\nc,0.3\n", None, ["unreadable"], ()),
        ("id,y\na,0.1\nb\nc,0.3\n", None, ["missing"], (2,)),
        ('id,y\na,0.1\nb,"0,2"\nc,0.3\n', None, ["kind"], (2,)),
        ("a,0.1\nb,0.2\nc,0.3\n", None, ["header"], ()),
        (b"id,y\na,0.1\n\xe9,0.2\nc,0.3\n", None, ["unreadable"], ()),
        ('\ufeff"id","y"\r\n"a", 0.1\r\nb,2e-1\r\n\r\nc,0.3\r\n\r\n', None, [], None),
    ],
)
def test_check(cli, text, metric, kinds, rows):
    write({"sample.csv": SAMPLE, "file.csv": text}, ".")
    faults = blender.check("file.csv", "sample.csv", metric)
    assert [fault.kind for fault in faults] == kinds and (not faults or faults[-1].rows == rows)
    done = cli("check", "file.csv", "--sample", "sample.csv", *["--metric", metric] * bool(metric))
    assert done.status == bool(kinds) and all(fault.message in done.out for fault in faults)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.zip", "out.parquet"])
def test_check_accepts_what_a_run_writes(cli, name):
    cli("run", write(frames(make())), "--method", "mean", "-o", name)
    assert blender.check(name, "project/sample_submission.csv", "logloss") == []


def test_names_are_not_taken_for_markup(cli):
    names = ["[red]a[", ":smile:", "b" * 200]
    write({f"{name}.csv": SAMPLE.replace("a,0.5", f"a,0.{n}") for n, name in enumerate(names)}, "submissions")
    for arguments in (["run", "submissions"], ["inspect", "submissions"], ["runs"]):
        done = cli(*arguments)
        assert all(name in done.out for name in names)


def test_redirected_output_under_a_legacy_code_page():
    write({"模型.csv": SAMPLE.replace("a,0.5", "a,0.1"), "b.csv": SAMPLE.replace("a,0.5", "a,0.2")}, "submissions")
    command = [sys.executable, "-m", "blender", "run", "-o", "提出.csv"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0 and rb"\u6a21\u578b" in done.stdout


def test_help_loads_no_heavy_library():
    code = "import sys; from blender.cli import main; main(['run', '--help']); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr.split()
    assert not {"numpy", "pandas", "pyarrow", "pydantic", "rich"} & set(loaded)


@pytest.mark.parametrize("option", ["--calibrate", "--calibrate-models"])
def test_calibration_is_not_ignored_beside_a_model_without_an_oof(cli, option):
    files = frames(make())
    del files["oof/knn.csv"]
    run = ["run", write(files), "--metric", "logloss"]
    for blend, remedy in ((["--method", "mean"], "--exclude"), (["--weights", "cat=1,knn=1"], "--weights")):
        done = cli(*run, *blend, option, "isotonic")
        assert done.status == 2 and all(words in done.err for words in (option, "knn.csv", remedy))
    advised = [*run, "--method", "mean", "--exclude", "knn.csv", "--json"]
    plain, calibrated = (pd.read_csv(cli(*advised, *more).json["submission"]) for more in ([], [option, "isotonic"]))
    assert not np.allclose(plain.target, calibrated.target)


def test_ranks_become_labels_only_by_a_learned_threshold():
    random = np.random.default_rng(0)
    chance = 1 / (1 + np.exp(3.5 - 2 * random.normal(size=2000)))
    models, y = {"a": chance, "b": chance * random.uniform(0.5, 1, 2000)}, (random.random(2000) < chance) * 1
    oof, test = ({name: values[rows] for name, values in models.items()} for rows in (slice(1000), slice(1000, None)))
    assert 0 < blender.blend(oof=oof, test=test, y=y[:1000], metric="f1", method="rank").predictions.mean() < 0.25
    for given in ({}, {"oof": {"a": oof["a"]}, "y": y[:1000]}):
        with pytest.raises(blender.BlendError, match="only by a threshold"):
            blender.blend(test=test, metric="f1", method="rank", **given)
