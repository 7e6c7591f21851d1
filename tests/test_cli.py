from pathlib import Path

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
    ],
)
def test_check(cli, text, metric, kinds, rows):
    write({"sample.csv": SAMPLE, "file.csv": text}, ".")
    faults = blender.check("file.csv", "sample.csv", metric)
    assert [fault.kind for fault in faults] == kinds and (not faults or faults[-1].rows == rows)
    done = cli("check", "file.csv", "--sample", "sample.csv", *["--metric", metric] * bool(metric))
    assert done.status == bool(kinds) and all(fault.message in done.out for fault in faults)
