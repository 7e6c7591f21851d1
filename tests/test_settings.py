"""`blend init`, and blend.toml as users correct it."""

from pathlib import Path

import numpy as np
import pytest
from data import frames, make, submitted, write
from test_reading import LAYOUTS, SMALL

import blender

DATA = make()
MEAN = np.mean(list(DATA.test.values()), axis=0)


def run(cli, *arguments):
    return Path(cli("run", "--json", *arguments).json["submission"]).read_text(encoding="utf-8")


def values(text):
    return [float(line.split(",")[1]) for line in text.splitlines()[1:]]


def edit(old, new):
    text = Path("blend.toml").read_text()
    assert old in text
    Path("blend.toml").write_text(text.replace(old, new))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_can_be_stated_and_applied(layout, cli):
    folder = write(LAYOUTS[layout])
    result = blender.blend(folder, metric="auc", method="weights")
    expected = submitted(result)
    stated = blender.init(folder, metric="auc").library.manifest
    assert run(cli, "--method", "weights") == expected
    assert submitted(blender.apply(result.folder, folder)) == expected
    assert stated.sources("oof") == result.library.manifest.sources("oof")


@pytest.mark.parametrize("case", SMALL)
def test_every_small_case_can_be_stated_and_applied(case, cli):
    files, options, text = SMALL[case]
    blender.init(write(files), **options)
    assert run(cli) == text == submitted(blender.apply(next(Path("blends").iterdir()), "project"))


def test_init_replaces_nothing_without_force(cli):
    folder = write(frames(DATA))
    Path("blend.toml").write_text("seed = 3")
    assert "--force" in cli("init", folder).err and Path("blend.toml").read_text() == "seed = 3"
    assert cli("init", folder, "--force", "--folds", "3", "--metric", "auc").status == 0
    assert cli("run", "--json", "--method", "mean").json["validation"] == "3 stratified folds"


def test_corrections_are_followed(cli):
    files = frames(DATA)
    later = {name: files.pop(name) for name in ("oof/lgbm.csv", "submissions/lgbm.csv")}
    blender.init(write(files), metric="logloss")
    write(later)
    edit(
        "[models.cat]",
        '[models.new]\noof = "project/oof/lgbm.csv"\ntest = "project/submissions/lgbm.csv"\n[models.cat]',
    )
    assert values(run(cli, "--method", "mean")) == pytest.approx(MEAN)
    assert values(run(cli, "--method", "mean", "--positive", "0")) == pytest.approx(1 - MEAN)
    edit('classes = ["0", "1"]', 'classes = ["1", "0"]')
    assert values(run(cli, "--method", "mean")) == pytest.approx(1 - MEAN)


def test_another_metric_sets_the_stated_task_aside(cli):
    blender.init(write(frames(DATA)), metric="auc")
    assert cli("run", "--json", "--method", "mean", "--metric", "rmse").json["task"] == "regression"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('columns = "target", holds', 'columns = "tagret", holds', "no column 'tagret'"),
        ('holds = "1"', 'holds = "2"', "the classes are 0, 1"),
        ('holds = "1"', 'hold = "1"', "blend.toml: models.cat.oof.hold: there is no such key"),
        ('scale = "none"', 'scale = "cube"', "'cube' is no scale"),
        ('kind = "binary"', 'kind = "ordinal"', "one of regression"),
        ('classes = ["0", "1"]', 'classes = ["0"]', "task.classes"),
        ("oof/cat.csv", "oof/gone.csv", "gone.csv: there is no such file"),
    ],
)
def test_mistakes_are_named(old, new, message, cli):
    blender.init(write(frames(DATA)), metric="auc")
    edit(old, new)
    done = cli("run")
    assert done.status == 2 and message in done.err


def test_the_positive_class_outlives_another_metric(cli):
    blender.init(write(frames(DATA)), metric="auc", positive=0)
    assert values(run(cli, "--method", "mean", "--metric", "logloss")) == pytest.approx(1 - MEAN)


def test_another_target_gets_its_own_columns(cli):
    data = make("multitarget")
    files = {name: frame for name, frame in frames(data, ["a", "b"]).items() if "sample" not in name}
    files = {
        name: frame.rename(columns={"a": "a_pred", "b": "b_pred"}) if "/" in name else frame
        for name, frame in files.items()
    }
    blender.init(write(files), metric="rmse", target="a")
    expected = np.mean([columns[:, 1] for columns in data.test.values()], axis=0)
    assert values(run(cli, "--method", "mean", "--target", "b")) == pytest.approx(expected)


def test_apply_matches_rows_as_they_were_stated(cli):
    files = frames(DATA)
    files["submissions/knn.csv"] = files["submissions/knn.csv"].assign(id=range(150))
    write(files, ".")
    Path("blend.toml").write_text(
        '[models.cat]\ntest = "submissions/cat.csv"\n'
        '[models.knn]\ntest = {file = "submissions/knn.csv", columns = "target", id = []}'
    )
    assert run(cli) == submitted(blender.apply("blends/001-auto", "."))


def test_marking_files_beside_listed_models_is_refused(cli):
    blender.init(write(frames(DATA)), metric="auc")
    assert "--test has no effect" in cli("run", "project", "--test", "cat.csv").err
