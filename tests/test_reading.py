"""Each layout holds the same three models, and must give the tidy layout's result."""

import gzip
import io
import pickle
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from data import frames, left_out, make, submitted, write

import blender
from blender.core import limits
from blender.discovery.survey import walk

DATA = make(rows=120)
MODELS = list(DATA.oof)
ROWS = np.random.default_rng(0).permutation(120)


def tidy():
    return frames(DATA)


def relaid(
    oof=lambda name, frame: {f"oof/{name}.csv": frame},
    test=lambda name, frame: {f"submissions/{name}.csv": frame},
    drop=(),
):
    files = tidy()
    for name in MODELS:
        frames_ = files.pop(f"oof/{name}.csv"), files.pop(f"submissions/{name}.csv")
        files |= oof(name, frames_[0]) | test(name, frames_[1])
    return {name: content for name, content in files.items() if name not in drop}


def named(oof, test):
    return relaid(lambda name, frame: {oof.format(name): frame}, lambda name, frame: {test.format(name): frame})


def changed(change, drop=()):
    return relaid(lambda name, frame: {f"oof/{name}.csv": change(frame)}, drop=drop)


def wide(side, **more):
    return pd.DataFrame(
        {"id": tidy()["train.csv" if side == "oof" else "sample_submission.csv"].id, **getattr(DATA, side), **more}
    )


def folds(frame):
    """Three that all differ from their mean, which is the model's predictions."""
    p = frame.target.to_numpy()
    return [p + p * (1 - p) * step for step in (-0.3, 0.1, 0.2)]


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


ANCHORS = {name: tidy()[name] for name in ("train.csv", "sample_submission.csv")}
LAYOUTS = {
    "prefixes": named("oof_{}.csv", "submission_{}.csv"),
    "suffixes": named("{}_oof.csv", "{}_test_preds.csv"),
    "train and test": named("out/{}_train.csv", "out/{}_test.csv"),
    "oof in both names": named("{}_oof_train.csv", "{}_oof_test.csv"),
    "a folder each": named("exp/{}/oof.csv", "exp/{}/submission.csv"),
    "no role words": named("a/{}.csv", "b/{}.csv"),
    "scores and dates": named("oof_{}_cv0.8123.csv", "sub_{}_2024-03-01_0p79.csv"),
    "an extra word": named("oof_{}.csv", "submission_{}_tuned.csv"),
    "aliases": relaid(
        test=lambda name, frame: {f"sub_{ {'cat': 'CatBoost', 'lgbm': 'lightgbm'}.get(name, name) }.csv": frame}
    ),
    "compressed": named("oof/{}.csv.gz", "submissions/{}.csv.zip"),
    "parquet and feather": named("oof/{}.parquet", "submissions/{}.feather"),
    "npy": relaid(
        lambda n, f: {f"{n}_oof.npy": f.target.to_numpy()}, lambda n, f: {f"{n}_test.npy": f.target.to_numpy()}
    ),
    "npy of both classes": relaid(
        lambda n, f: {f"{n}_oof.npy": np.c_[1 - f.target, f.target]},
        lambda n, f: {f"{n}_test.npy": np.c_[1 - f.target, f.target]},
    ),
    "npy of all models": ANCHORS
    | {f"{side}.npy": np.stack(list(getattr(DATA, side).values()), axis=1) for side in ("oof", "test")},
    "npz": ANCHORS | {f"{name}.npz": npz(oof=DATA.oof[name], test=DATA.test[name], y=DATA.y) for name in MODELS},
    "wide": ANCHORS
    | {"oof.csv": wide("oof", target=DATA.y, residual=DATA.y - DATA.oof["cat"]), "test_preds.csv": wide("test")},
    "wide OOF, a test file each": relaid(
        lambda name, frame: {
            "oof_predictions.csv": wide("oof").rename(columns=lambda c: c if c == "id" else f"{c}_oof")
        }
    ),
    "per-fold test files": relaid(
        test=lambda n, f: {
            f"sub_{n}_fold{k}.csv": f.assign(target=f.target + f.target * (1 - f.target) * (k - 0.5)) for k in (0, 1)
        }
    ),
    "per-fold test columns": relaid(
        test=lambda n, f: {
            f"sub_{n}.csv": f[["id"]].assign(**{f"pred_fold{k}": fold for k, fold in enumerate(folds(f))})
        }
    ),
    "per-fold test array": relaid(test=lambda n, f: {f"test_{n}.npy": np.stack(folds(f), axis=1)}),
    "per-fold OOF files with the truth": relaid(
        lambda n, f: {f"oof_{n}_fold{k}.csv": f.assign(y_true=DATA.y)[k::3] for k in range(3)}, drop=["train.csv"]
    ),
    "repeated folds": changed(lambda frame: pd.concat([frame.assign(target=fold) for fold in folds(frame)])),
    "fold order": changed(lambda frame: frame.iloc[ROWS]),
    "truth beside": changed(
        lambda frame: frame.rename(columns={"target": "pred"}).assign(target=DATA.y * 1.0), drop=["train.csv"]
    ),
    "truth, a label and features": changed(
        lambda frame: frame.assign(label=DATA.y, age=ROWS * 1.5, pred_class=(frame.target > 0.5) * 1).rename(
            columns={"target": "oof_prob"}
        )
    ),
    "no id, in fold order, with the truth": changed(lambda frame: frame[["target"]].assign(y_true=DATA.y).iloc[ROWS]),
    "no id": changed(lambda frame: frame[["target"]]),
    "saved index": changed(lambda frame: frame[["target"]].iloc[ROWS].to_csv()),
    "saved index and id": changed(lambda frame: frame.iloc[ROWS].reset_index(drop=True).to_csv()),
    "unnamed column": changed(lambda frame: pd.DataFrame(frame.target.to_numpy()).to_csv(index=False)),
    "no header": changed(lambda frame: frame.iloc[ROWS].to_csv(index=False, header=False)),
    "id last, by another name": changed(
        lambda frame: frame.iloc[ROWS][["target", "id"]].rename(columns={"id": "Sample_ID"})
    ),
    "outside rows": changed(lambda frame: pd.concat([frame, frame[:30].assign(id=[f"x{row}" for row in range(30)])])),
    "yes and no": tidy() | {"train.csv": ANCHORS["train.csv"].assign(target=np.where(DATA.y, "Yes", "no"))},
    "the earlier name is positive": tidy()
    | {"train.csv": ANCHORS["train.csv"].assign(target=np.where(DATA.y, "bad", "good"))},
    "labels as an array": relaid(drop=["train.csv"]) | {"y_train.npy": DATA.y},
    "labels 1 and 2": tidy() | {"train.csv": ANCHORS["train.csv"].assign(target=DATA.y + 1)},
    "a label and its confidence": changed(
        lambda f: f[["id"]].assign(
            prediction_label=(f.target > 0.5) * 1, prediction_score=np.maximum(f.target, 1 - f.target)
        )
    ),
    "by-products": changed(
        lambda f: f.rename(columns={"target": "pred"}).assign(
            pred_lower=f.target / 2, pred_std=f.target / 9, weight=1.5
        )
    ),
    "R's row numbers": changed(
        lambda f: pd.DataFrame({"pred": f.target, "obs": DATA.y, "rowIndex": f.index + 1}).iloc[ROWS]
    ),
    "folds as bare numbers": relaid(
        lambda n, f: {f"{n}/oof_{k}.csv": f[k::3] for k in range(3)},
        lambda n, f: {f"{n}/test_pred_{k}.npy": fold for k, fold in enumerate(folds(f))},
    ),
    "folds as rows of an array": relaid(test=lambda n, f: {f"test_{n}.npy": np.stack(folds(f))}),
    "an array with an axis of folds": relaid(
        test=lambda n, f: {f"test_{n}.npy": np.stack([np.c_[1 - fold, fold] for fold in folds(f)])}
    ),
    "per-fold test columns and their mean": relaid(
        test=lambda n, f: {f"sub_{n}.csv": f[["id"]].assign(pred_fold0=0.5, pred_fold1=folds(f)[0], pred_mean=f.target)}
    ),
    "alone in their folder": named("{}/oof_best.csv", "{}/submission_tta.csv"),
    "arrays in the order of a list of ids": relaid(
        test=lambda n, f: {f"test_{n}.npy": f.target.to_numpy()[::-1], "test_ids.npy": f.id.to_numpy(str)[::-1]}
    ),
    "other tables named train": tidy()
    | {"train_data.csv": "id,f\nr0000,1.5\nr0000,2.5\n", "solution.csv": ANCHORS["sample_submission.csv"]},
    "no sample": relaid(drop=["sample_submission.csv"]),
    "a dummy sample": tidy() | {"sample_submission.csv": "id,target\nx,0\ny,0\n"},
    "clutter": tidy()
    | {
        "train.csv": ANCHORS["train.csv"].assign(age=ROWS, note="two\nlines"),
        "test.csv": ANCHORS["sample_submission.csv"][["id"]].assign(age=1.5, note="x"),
        "X_train.npy": np.random.default_rng(0).random((120, 9)),
        "X_test.npy": np.random.default_rng(0).random((60, 9)),
        "folds.npy": ROWS % 5,
        "y_test.csv": pd.DataFrame({"target": DATA.y_test}),
        "oof/scores.csv": "model,auc\ncat,0.8\nknn,0.7\n",
        "oof/model.pkl": pickle.dumps(1),
        "submissions/big.csv": "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 48213\n",
        "submissions/sample_submission (1).csv": ANCHORS["sample_submission.csv"],
        ".ipynb_checkpoints/sub_old.csv": "id,target\nt0000,\n",
        "env/pyvenv.cfg": "",
        "env/lib/sub_junk.csv": "id,target\nt0000,\n",
    },
}


def outcome(files, **options):
    result = blender.blend(write(files), metric="auc", method="mean", **options)
    used = result.models[result.models.used]
    return (
        result.submission.columns.tolist(),
        result.submission.iloc[:, 0].tolist(),
        pytest.approx([*result.predictions, result.score, *sorted(used.score)], abs=1e-9),
    )


def expected():
    result = DATA.blend("auc", method="mean")
    return (
        ["id", "target"],
        ANCHORS["sample_submission.csv"].id.tolist(),
        [*result.predictions, result.score, *sorted(result.models.score)],
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    assert outcome(LAYOUTS[layout]) == expected()


SAVINGS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old line ends": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,\n  \n", 3) + ",\n\n",
    "a title": lambda text: "Results, final, run 3\n\n" + text,
    "a padded title": lambda text: "Results,\n,\n" + text,
    "upper-case header": lambda text: text.replace("id,target", "ID,TARGET"),
    "quotes": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "spaces": lambda text: text.replace(",", " , "),
    "a trailing separator": lambda text: text.replace("\n", ",\n"),
}


@pytest.mark.parametrize("file", ["oof/knn.csv", "submissions/knn.csv", "train.csv", "sample_submission.csv"])
@pytest.mark.parametrize("saving", SAVINGS)
def test_files_as_people_save_them(saving, file):
    files = tidy()
    files[file] = SAVINGS[saving](files[file].to_csv(index=False))
    header, *rest = outcome(files)
    assert ([name.lower() for name in header], *rest) == expected()


def with_test(change):
    files = tidy()
    files["submissions/knn.csv"] = change(files["submissions/knn.csv"])
    return files


REFUSALS = {
    "a missing id": (with_test(lambda f: f[1:]), r"knn.csv: it lacks 1 id .*t0000"),
    "a repeated id": (with_test(lambda f: pd.concat([f, f[:1]])), r"knn.csv: it repeats 1 id"),
    "other ids": (with_test(lambda f: f.assign(id=range(60))), r"knn.csv: it lacks 60 ids"),
    "an empty cell": (
        with_test(lambda f: f.assign(target=f.target.mask(f.id == "t0003"))),
        r"knn.csv: 1 prediction missing \(t0003\)",
    ),
    "a word among numbers": (
        with_test(lambda f: f.assign(target=["oops", *f.target[1:]])),
        r"knn.csv: .*'oops' in row 1",
    ),
    "a row short, without ids": (with_test(lambda f: f[["target"]][1:]), r"knn.csv: it has 59 rows and no ids"),
    "a broken row": (with_test(lambda f: f.to_csv(index=False) + "a,b,c,d\n"), r"knn.csv: it cannot be read"),
    "UTF-16": (with_test(lambda f: f.to_csv(index=False).encode("utf-16")), r"knn.csv: it is not UTF-8"),
    "1,234": (with_test(lambda f: f.assign(target="1,234")), r"knn.csv: .*decimal mark or separate thousands"),
    "two partners": (
        tidy() | {"oof/cat.csv": tidy()["oof/cat.csv"], "submissions/sub_cat.csv": tidy()["submissions/knn.csv"]},
        "could pair with",
    ),
    "other row order, without ids": (
        tidy() | {"oof/knn.csv": pd.DataFrame({"y_true": DATA.y, "pred": DATA.oof["knn"]}).iloc[ROWS]},
        "knn.csv: .*not in the order of",
    ),
    "other row count, without ids": (changed(lambda f: f[["target"]][2:]), "118 rows and no ids, but .* has 120"),
    "no target": (tidy() | {"train.csv": ANCHORS["train.csv"].rename(columns={"target": "a"}).assign(b=1)}, "--target"),
    "two samples": (tidy() | {"x/sample_submission.csv": "key,y\na,1\n"}, "--sample"),
    "nothing": ({"features.csv": "a,b,c\nx,1.5,z\n"}, "No predictions were found"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals_name_the_file_and_the_cause(case):
    files, message = REFUSALS[case]
    with pytest.raises(blender.BlendError, match=message):
        outcome(files)


def test_all_bad_files_are_reported_at_once_with_an_exclude_that_works(cli):
    files = with_test(lambda frame: frame[1:])
    files["submissions/my [odd] one.csv"] = files["submissions/cat.csv"].assign(target=[None, *DATA.test["cat"][1:]])
    done = cli("run", write(files), "--metric", "auc")
    assert done.status == 2 and "knn.csv" in done.err and "one.csv: 1 prediction missing" in done.err
    assert not Path("blends").exists()
    assert cli("run", "project", "--metric", "auc", *shlex.split(done.err.partition("add:")[2])).status == 0


def test_exact_names_win_and_loose_matches_are_told():
    files = named("oof_{}.csv", "sub_{}.csv")
    files["sub_cat_tuned.csv"] = files["sub_knn.csv"]
    files["sub_lgbm_final.csv"] = files.pop("sub_lgbm.csv")
    result = blender.blend(write(files), metric="auc", method="weights")
    assert result.models.set_index("name").test["cat"] == "project/sub_cat.csv"
    assert left_out(result) == {"cat_tuned": "unpaired"}
    assert [note for note in result.notes if "loosely" in note] == [
        "Paired loosely: project/oof_lgbm.csv with project/sub_lgbm_final.csv"
    ]


def test_a_failed_pairing_stops_fitted_methods():
    folder = write(relaid(test=lambda name, frame: {f"submissions/run{MODELS.index(name)}.csv": frame}))
    with pytest.raises(blender.BlendError, match="pairing has probably failed"):
        blender.blend(folder, metric="auc")
    assert blender.blend(folder, metric="auc", method="mean").score is None


def test_fixed_weights_take_a_public_file_without_an_oof():
    result = blender.blend(write(relaid(drop=["oof/knn.csv"])), metric="auc", weights="cat=7,knn=3")
    assert result.predictions == pytest.approx(0.7 * DATA.test["cat"] + 0.3 * DATA.test["knn"]) and result.score is None


def test_equal_row_counts_without_names_need_an_option():
    data = make(rows=100, test_rows=100)
    folder = write(
        {
            "y.npy": data.y,
            **{f"{d}/{n}.npy": s[n] for d, s in (("a", data.oof), ("b", data.test)) for n in s},
            "sample_submission.csv": pd.DataFrame({"id": range(100), "y": 0}),
        }
    )
    with pytest.raises(blender.BlendError, match="--oof or --test"):
        blender.blend(folder, metric="auc")
    assert blender.blend(folder, metric="auc", method="mean", oof="a/*", test="b").score == pytest.approx(
        data.blend("auc", method="mean").score
    )


@pytest.mark.parametrize(
    "gap",
    [
        lambda f: f[40:],
        lambda f: f.assign(target=f.target.mask(f.index < 40)),
        lambda f: f.assign(target=f.target * (f.index >= 40)),
    ],
)
def test_rows_that_most_models_lack_are_not_used(gap):
    files = changed(gap) | {"oof/cat.csv": tidy()["oof/cat.csv"]}
    result = blender.inspect(write(files), metric="auc")
    clean = blender.inspect(oof={name: values[40:] for name, values in DATA.oof.items()}, y=DATA.y[40:], metric="auc")
    assert (
        result.models.score.tolist() == clean.models.score.tolist() and "Using 80 of 120" in result.findings[0].message
    )


def test_one_partial_model_does_not_shrink_the_library():
    folder = write(tidy() | {"oof/cat.csv": tidy()["oof/cat.csv"][:24]})
    result = blender.blend(folder, metric="auc", method="mean")
    assert left_out(result) == {"cat": "partial"} and len(result.oof) == 120
    assert len(blender.blend(folder, metric="auc", method="mean", keep="cat").oof) == 24


def test_a_forests_true_zeros_are_predictions():
    data = make(rows=2000)
    result = blender.blend(
        oof={name: values.round(1) for name, values in data.oof.items()}, y=data.y, metric="auc", method="mean"
    )
    assert len(result.oof) == 2000 and not result.findings


def test_an_id_of_two_columns():
    def split(frame):
        number = frame.id.str[1:].astype(int)
        return frame.assign(date=frame.id.str[0] + (number // 3).astype(str), store=number % 3)[
            ["date", "store", "target"]
        ]

    files = {
        name: split(frame) if "sample" in name else split(frame).sample(frac=1, random_state=len(name))
        for name, frame in tidy().items()
    }
    result = blender.blend(write(files), metric="auc", method="mean")
    assert list(result.submission) == ["date", "store", "target"]
    assert [*result.predictions, result.score] == pytest.approx(expected()[2][:61])


@pytest.mark.parametrize(
    "titles",
    [
        ["ash", "elm", "fir", "oak"],
        ["prob_ash", "prob_elm", "prob_fir", "prob_oak"],
        ["c0", "c1", "c2", "c3"],
        ["score_1", "score_2", "score_3", "score_4"],
    ],
)
def test_class_columns_align_by_name_or_number(titles):
    data = make("multiclass")
    files = frames(data, titles)
    files["train.csv"]["target"] = np.array(["ash", "elm", "fir", "oak"])[data.y]
    files["sample_submission.csv"].columns = ["id", "oak", "ash", "elm", "fir"]
    files["oof/knn.csv"] = files["oof/knn.csv"].iloc[:, ::-1]
    result, clean = blender.blend(write(files), metric="logloss", method="mean"), data.blend("logloss", method="mean")
    assert result.score == pytest.approx(clean.score)
    assert result.submission[["ash", "elm", "fir", "oak"]].to_numpy() == pytest.approx(clean.predictions)


def test_a_missing_class_column_stops():
    files = frames(make("multiclass"), ["0", "1", "2", "3"])
    del files["submissions/knn.csv"]["2"]
    with pytest.raises(blender.BlendError, match=r"knn.csv: its columns"):
        blender.blend(write(files), metric="logloss")


def test_one_hot_labels_are_classes():
    data, titles = make("multiclass"), ["a", "b", "c", "d"]
    clean = data.blend("logloss", method="mean")
    data.y = np.eye(4, dtype=int)[data.y]
    assert blender.blend(write(frames(data, titles)), metric="logloss", method="mean").score == pytest.approx(
        clean.score
    )


SMALL = {
    "the sample's spelling": (
        {"sample_submission.csv": "id,y\na,FALSE\nb,FALSE\n", "m.csv": "id,y\na,0.9\nb,0.2\n"},
        {"metric": "f1"},
        "id,y\na,TRUE\nb,FALSE\n",
    ),
    "1 and 1.0": (
        {"a.csv": "id,y\nx,1\nz,2\n", "b.csv": "id,y\nx,1.0\nz,3.0\n", "c.csv": "id,y\nx,2\nz,3\n"},
        {"metric": "accuracy"},
        "id,y\nx,1\nz,3\n",
    ),
    "None is a label": ({"a.csv": "id,y\nNA,None\nb,Mild\nc,Bad\n"}, {}, "id,y\nNA,None\nb,Mild\nc,Bad\n"),
    "labels with spaces": (
        {"a.csv": "id,y\n1,New York\n2,San Jose\n3,New York\n"},
        {},
        "id,y\n1,New York\n2,San Jose\n3,New York\n",
    ),
    "whole numbers that are not labels": (
        {"a.csv": "id,y\n1,100\n2,300\n", "b.csv": "id,y\n1,110\n2,320\n"},
        {},
        "id,y\n1,105\n2,310\n",
    ),
    "no header, and pipes": ({"sample_submit.csv": "7|0\n8|0\n", "sub.csv": "8|0.25\n7|0.5\n"}, {}, "7|0.5\n8|0.25\n"),
    "ids that went through floats": (
        {"sample_submission.csv": "id,y\n1,0\n2,0\n", "sub.csv": "id,y\n2.0,0.25\n1.0,0.5\n"},
        {},
        "id,y\n1,0.5\n2,0.25\n",
    ),
    "the column called Id is the answer": (
        {
            "sample_submission.csv": "Image,Id\nx.jpg,w1 w2\nz.jpg,w1 w2\n",
            "sub.csv": "Image,Id\nz.jpg,w3 w1\nx.jpg,w2 w4\n",
        },
        {"metric": "map@2"},
        "Image,Id\nx.jpg,w2 w4\nz.jpg,w3 w1\n",
    ),
    "probabilities to labels, unlabelled": (
        {
            "sample_submission.csv": "id,y\na,elm\nb,elm\n",
            "sub.csv": "id,p_oak,p_elm,p_fir\na,0.7,0.2,0.1\nb,0.1,0.2,0.7\n",
        },
        {"metric": "accuracy"},
        "id,y\na,oak\nb,fir\n",
    ),
    "both classes wanted": (
        {"sample_submission.csv": "id,no,yes\na,0.5,0.5\n", "sub.csv": "id,yes,no\na,0.75,0.25\n"},
        {"metric": "logloss"},
        "id,no,yes\na,0.25,0.75\n",
    ),
    "an item to a column": (
        {"a.csv": "u,i1,i2,i3\n1,10,20,30\n", "b.csv": "u,i1,i2,i3\n1,20,30,10\n"},
        {},
        "u,i1,i2,i3\n1,20,10,30\n",
    ),
    "printed lists": (
        {"a.csv": 'u,items\n1,"[7, 8]"\n', "b.csv": "u,items\n1,8 9\n"},
        {"metric": "map@2"},
        'u,items\n1,"[8, 7]"\n',
    ),
    "long tables": (
        {
            "a.csv": "user,item,score\nu,x,0.1\nu,y,0.9\nv,z,0.5\n",
            "b.csv": "user,item,score\nv,z,3\nu,y,5\nu,w,2\nu,x,4\n",
        },
        {},
        "user,item,score\nu,y,3\nu,x,2\nu,w,1\nv,z,3\n",
    ),
    "long tables and a sample": (
        {
            "sample_submission.csv": "user,items\nv,a b\nu,a b\n",
            "sub.csv": "user,item,rank\nu,x,2\nu,y,1\nu,w,3\nv,007,1\n",
        },
        {},
        "user,items\nv,007\nu,y x\n",
    ),
    "the target's name": (
        {"train.csv": "id,price\n1,5.5\n2,7.5\n", "sub.csv": "id,pred\n3,6.5\n"},
        {},
        "id,price\n3,6.5\n",
    ),
    "arrays take the ids of test.csv": (
        {"test.csv": "id,age,sex\n7,1,f\n9,2,m\n", "preds.npy": np.array([0.25, 0.5])},
        {},
        "id,target\n7,0.25\n9,0.5\n",
    ),
    "decimal commas in a lone column": (
        {"sample_submission.csv": "id,y\na,0\nb,0\n", "sub.csv": "y\n0,25\n0,5\n"},
        {},
        "id,y\na,0.25\nb,0.5\n",
    ),
    "French thousands": ({"sub.csv": "id;y\na;1\u00a0234,5\nb;17\n"}, {}, "id;y\na;1234.5\nb;17\n"),
    "a column that the sample carries along": (
        {"sample_submission.csv": "id,region,y\n1,n,0\n2,n,0\n", "sub.csv": "id,y\n2,0.5\n1,0.25\n"},
        {},
        "id,region,y\n1,n,0.25\n2,n,0.5\n",
    ),
    "thousands": ({"sub.csv": 'id,y\na,"1,234.5"\nb,17\n'}, {}, "id,y\na,1234.5\nb,17\n"),
}


@pytest.mark.parametrize("case", SMALL)
def test_small_cases(case):
    files, options, text = SMALL[case]
    assert submitted(blender.blend(write(files), **options)) == text


def test_a_pickle_is_listed_and_never_opened():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("opened"),)

    result = blender.inspect(write(tidy() | {"oof/a.pkl": pickle.dumps(Trap()), "oof/b.npy": np.array([Trap()])}))
    assert "read_pickle" in result.library.skipped["project/oof/a.pkl"]
    assert "allow_pickle" in result.library.skipped["project/oof/b.npy"] and not Path("opened").exists()


def test_stray_data_is_not_loaded(monkeypatch):
    monkeypatch.setattr(walk, "MOST_FILES_IN_FOLDER", 10)
    features = pd.DataFrame(np.random.default_rng(0).random((300, 30))).add_prefix("f").to_csv(index=False)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as images:
        images.writestr("a.png", "")
    files = {f"spectra/{n}.npy": np.zeros(60) for n in range(11)} | {"images.zip": archive.getvalue()}
    result = blender.inspect(write(tidy() | files | {"table.csv.gz": gzip.compress((features * 20).encode())[:-9]}))
    assert len(result.models) == 3 and "features" in result.library.skipped["project/table.csv.gz"]
    assert "data, not models" in result.library.skipped["project/spectra"]


def test_input_past_the_limits_is_refused(monkeypatch):
    with pytest.raises(blender.BlendError, match="GB is free"):
        limits.check_memory(1e15)
    with pytest.raises(blender.BlendError, match="the limit is 2,000"):
        blender.blend(test={"a": [" ".join(map(str, range(2001)))]}, method="rrf")
    with pytest.raises(blender.BlendError, match="the limit is 2,000"):
        blender.blend(test=np.zeros((2, 2001)))


def test_a_target_may_be_named_like_an_error():
    data = make("regression")
    files = {name: frame.rename(columns={"target": "loss"}) for name, frame in frames(data).items()}
    for name in data.oof:
        files[f"oof/{name}.csv"] = files[f"oof/{name}.csv"].assign(loss=data.y, pred_loss=data.oof[name])
    assert (
        blender.inspect(write(files), metric="mae").models.score.tolist() == data.inspect("mae").models.score.tolist()
    )


def test_two_sample_columns_that_are_not_the_classes_stop():
    files = tidy() | {"sample_submission.csv": ANCHORS["sample_submission.csv"][["id"]].assign(TargetF1=0, TargetAUC=0)}
    with pytest.raises(blender.BlendError, match="2 columns to fill"):
        outcome(files)


def test_unnamed_columns_in_the_users_own_order():
    data, order = make("multiclass", rows=600), [2, 0, 3, 1]
    files = {name: frame for name, frame in frames(data, ["0", "1", "2", "3"]).items() if "/" not in name}
    files |= {
        f"{name}_{side}.npy": getattr(data, side)[name][:, order] for side in ("oof", "test") for name in data.oof
    }
    result = blender.blend(write(files), metric="logloss", method="mean")
    assert result.predictions == pytest.approx(data.blend("logloss", method="mean").predictions)
    assert np.array_equal(blender.apply(result.save(), "project").predictions, result.predictions)


def test_arrays_that_are_all_in_another_row_order_are_not_fitted():
    data = make(rows=600)
    files = {name: frame for name, frame in frames(data).items() if "oof/" not in name}
    files |= {f"oof/{name}.npy": np.roll(values, 9) for name, values in data.oof.items()}
    with pytest.raises(blender.BlendError, match="another row order"):
        blender.blend(write(files), metric="auc")


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%Y-%m-%d 00:00:00", "%d-%b-%y"])
def test_dates_as_ids_match_in_any_spelling(spelling):
    days = pd.date_range("2024-01-05", periods=20)
    files = {
        "sample_submission.csv": pd.DataFrame({"date": days, "y": 0}),
        "sub.csv": pd.DataFrame({"date": days.strftime(spelling), "y": np.arange(20) + 0.5})[::-1],
    }
    assert submitted(blender.blend(write(files))).splitlines()[1:3] == ["2024-01-05,0.5", "2024-01-06,1.5"]


def test_whole_number_ranks_are_scores_not_labels():
    files = relaid(
        test=lambda name, frame: {f"submissions/{name}.csv": frame.assign(target=frame.target.rank().astype(int))}
    )
    assert (
        np.corrcoef(
            blender.blend(write(files), metric="auc", method="rank").predictions,
            DATA.blend("auc", method="rank").predictions,
        )[0, 1]
        > 0.9999
    )
