"""Files, memory, `init` then `run`, and `apply` give the same submission, or the same refusal."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data import make, submitted, write
from scipy.special import logit

import blender

ROWS, TEST_ROWS = 240, 90
CLASSES = {
    "binary": [("0", "1"), ("False", "True"), ("fraud", "legit"), ("low", "high"), ("<=50K", ">50K"), ("-1", "1")],
    "multiclass": [("low", "loss", "true", "high"), ("-1", "0", "1", "2"), ("big cat", "dog", "old-fox", "NA")],
    "regression": [()],
}
METRICS = {"binary": ["auc", "logloss", "f1"], "multiclass": ["logloss", "accuracy"], "regression": ["rmse", "mae"]}
SCALES = {"binary": [logit, lambda p: 100 * p], "multiclass": [np.log], "regression": [np.log1p, lambda v: v / 1000]}
ID_STYLES = [str, "{:05d}".format, "r{}".format, lambda number: f"{number % 7}_{number}"]
FAULTS = {
    "a repeated test id": ("test", lambda frame: pd.concat([frame, frame[:1]]), "repeats 1 id"),
    "a missing test id": ("test", lambda frame: frame[1:], "lacks 1 id"),
    "a wrong test id": ("test", lambda frame: frame.replace({frame.iloc[0, 0]: "x"}), "has 1 id not in"),
    "a repeated OOF id": ("oof", lambda frame: pd.concat([frame, frame[:1]]), "repeats 1 id"),
}


@dataclass
class Awkward:
    y: pd.DataFrame
    sample: pd.DataFrame
    oof: dict
    test: dict  # each model's frame, or a list of one for each fold
    options: dict
    mean: np.ndarray  # of the models' test predictions, in the sample's order
    cause: str = ""  # of the refusal, if there must be one


def awkward(seed):
    random = np.random.default_rng(seed)

    def pick(options):
        return list(options)[random.integers(len(options))]

    def shuffled(frame):
        return frame.iloc[random.permutation(len(frame))].reset_index(drop=True) if random.random() < 0.7 else frame

    kind = pick(CLASSES)
    data, classes, metric = make(kind, ROWS, seed=seed, test_rows=TEST_ROWS), pick(CLASSES[kind]), pick(METRICS[kind])
    key, style = pick(["id", "row_id", "PassengerId"]), pick(ID_STYLES)
    ids = {"oof": [style(n) for n in range(ROWS)], "test": [style(n) for n in range(ROWS, ROWS + TEST_ROWS)]}
    y = pd.DataFrame({key: ids["oof"], "answer": np.array(classes)[data.y] if classes else data.y})
    per_class = kind == "multiclass" and metric == "logloss"
    order = random.permutation(TEST_ROWS)
    filled = (
        dict.fromkeys(classes, 0.25) if per_class else {"answer": classes[0] if metric in ("f1", "accuracy") else 0.5}
    )
    sample = pd.DataFrame({key: np.array(ids["test"])[order], **filled})

    def frame(side, values, prefix):
        if kind != "multiclass":
            return pd.DataFrame({key: ids[side], prefix.strip("_") or "answer": values})
        columns = {prefix + classes[place]: values[:, place] for place in random.permutation(len(classes))}
        return pd.DataFrame({key: ids[side], **columns})

    oof, test = {}, {}
    lacking, rescaled, folded = (
        pick([(), ("cat",), ("cat", "knn", "lgbm")]),
        pick([*data.oof, ""]),
        pick([*data.oof, ""]),
    )
    for name in data.oof:
        scale, prefix = pick(SCALES[kind]) if name == rescaled else np.asarray, pick(["", "pred_", "prob_"])
        oof[name] = shuffled(frame("oof", scale(data.oof[name]), prefix)[40 if name in lacking else 0 :])
        saved = scale(data.test[name])
        if name == folded and kind != "multiclass":  # folds that differ, around the model's own predictions
            step = np.minimum(np.abs(saved), np.abs(1 - saved)) * random.random(TEST_ROWS) / 50
            test[name] = [frame("test", saved + sign * step, "pred") for sign in (-1, 0, 1)]
        else:
            test[name] = shuffled(frame("test", saved, prefix))
    used = [name for name in data.test if lacking != (name,)]
    library = Awkward(
        shuffled(y),
        sample,
        oof,
        test,
        {"metric": metric, "method": pick(["mean", "mean", "weights", "stack"])},
        np.mean([data.test[name] for name in used], axis=0)[order],
    )
    if random.random() < 0.25 and isinstance(test["lgbm"], pd.DataFrame):
        side, spoil, library.cause = FAULTS[pick(FAULTS)]
        getattr(library, side)["lgbm"] = spoil(getattr(library, side)["lgbm"])
    return library


def as_files(library):
    files = {"train.csv": library.y, "sample_submission.csv": library.sample}
    files |= {f"oof/{name}.csv": frame for name, frame in library.oof.items()}
    for name, given in library.test.items():
        if isinstance(given, list):
            files |= {f"submissions/{name}_fold{k}.csv": fold[::-1] for k, fold in enumerate(given)}
        else:
            files[f"submissions/{name}.csv"] = given
    return write(files)


def in_memory(test):
    def joined(folds):
        return folds[0].iloc[:, :1].assign(**{f"pred_fold{k}": fold["pred"] for k, fold in enumerate(folds)})

    return {name: joined(given) if isinstance(given, list) else given for name, given in test.items()}


def after_init(folder, options, cli):
    assert (done := cli("init", folder, "--metric", options["metric"])).status == 0, done.err
    shutil.copy(folder / "oof/cat.csv", folder / "oof/stray.csv")  # it must change nothing
    return Path(cli("run", "--method", options["method"], "--json").json["submission"]).read_text(encoding="utf-8")


@pytest.mark.parametrize("seed", range(60))
def test_every_route_gives_the_same(seed, cli):
    library = awkward(seed)
    folder, options = as_files(library), library.options
    given = {"oof": library.oof, "test": in_memory(library.test), "y": library.y, "sample": library.sample}
    if library.cause:
        for route in (lambda: blender.blend(folder, **options), lambda: blender.blend(**given, **options)):
            with pytest.raises(blender.BlendError, match=f"lgbm.*{library.cause}"):
                route()
        done = cli("init", folder, "--metric", options["metric"])
        assert done.status == 2 and re.search(f"lgbm.*{library.cause}", done.err) and not Path("blend.toml").exists()
        return

    result = blender.blend(folder, **options)
    expected = submitted(result)
    assert submitted(blender.blend(**given, **options)) == expected
    assert submitted(blender.apply(result.folder, folder)) == expected
    assert submitted(blender.apply(result.folder, folder / "submissions")) == expected
    assert submitted(blender.apply(result.folder, test=given["test"])) == expected
    assert after_init(folder, options, cli) == expected
    assert result.submission.iloc[:, 0].tolist() == library.sample.iloc[:, 0].tolist()
    if options["method"] == "mean" and options["metric"] not in ("f1", "accuracy"):
        assert result.submission.iloc[:, 1:].to_numpy().squeeze() == pytest.approx(library.mean)


@pytest.mark.parametrize("fault", [name for name, (side, *_) in FAULTS.items() if side == "test"])
def test_apply_refuses_what_run_refuses(fault):
    library = next(one for one in map(awkward, range(60)) if not one.cause and one.options["method"] == "mean")
    library.test["lgbm"] = library.test["cat"] if isinstance(library.test["lgbm"], list) else library.test["lgbm"]
    run = blender.blend(as_files(library), **library.options).save()
    _, spoil, cause = FAULTS[fault]
    library.test["lgbm"] = spoil(library.test["lgbm"])
    with pytest.raises(blender.BlendError, match=f"lgbm.*{cause}"):
        blender.apply(run, as_files(library))
    with pytest.raises(blender.BlendError, match=f"lgbm.*{cause}"):
        blender.apply(run, test=in_memory(library.test), sample=library.sample)


def test_the_libraries_are_awkward():
    libraries = list(map(awkward, range(60)))
    assert 5 <= sum(bool(one.cause) for one in libraries) <= 25
    assert sum(any(isinstance(given, list) for given in one.test.values()) for one in libraries) >= 10
