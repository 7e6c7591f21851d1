"""Small seeded model libraries, in memory and as folders."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import blender

NAMES = ["cat", "knn", "lgbm", "ridge", "svm", "xgb"]
TREES = np.array(["ash", "elm", "fir", "oak"])


@dataclass
class Data:
    oof: dict
    test: dict
    y: np.ndarray
    y_test: np.ndarray

    def blend(self, metric, **options):
        return blender.blend(oof=self.oof, test=self.test, y=self.y, metric=metric, **options)

    def inspect(self, metric, **options):
        return blender.inspect(oof=self.oof, test=self.test, y=self.y, metric=metric, **options)


def make(kind="binary", rows=300, models=3, seed=0, test_rows=None, noise=1.0):
    """Each model sees the same signal through its own noise, which grows from one model to the next."""
    random = np.random.default_rng(seed)
    total = rows + (test_rows or rows // 2)
    columns = {"multiclass": 4, "lists": 4, "multilabel": 2, "multitarget": 2}.get(kind, 1)
    signal = random.normal(size=(total, columns)) * 1.6
    views = [signal + random.normal(size=signal.shape) * noise * (0.5 + 0.6 * m / models) for m in range(models)]
    if kind in ("binary", "multilabel"):
        y, views = (random.random(signal.shape) < expit(signal - 0.5)).astype(int), [expit(v - 0.5) for v in views]
    elif kind in ("multiclass", "lists"):
        y, views = (signal + random.gumbel(size=signal.shape)).argmax(axis=1), [softmax(v, axis=1) for v in views]
        if kind == "lists":
            y, views = TREES[y], [np.array([" ".join(TREES[row]) for row in np.argsort(-v)[:, :3]]) for v in views]
    elif kind == "grades":
        y, views = (
            np.clip(np.round(5 + (signal + random.normal(size=signal.shape)) / 2), 3, 8).astype(int),
            [5 + v / 2 for v in views],
        )
    else:
        y, views = 200 * np.exp((signal + random.normal(size=signal.shape)) / 8), [200 * np.exp(v / 8) for v in views]
    names = NAMES[:models] if models <= len(NAMES) else [f"m{number:03d}" for number in range(models)]
    y, views = y.squeeze(), dict(zip(names, (view.squeeze() for view in views), strict=True))
    return Data({k: v[:rows] for k, v in views.items()}, {k: v[rows:] for k, v in views.items()}, y[:rows], y[rows:])


def frames(data, columns=("target",)):
    """Every file of the tidy layout, by its path."""
    train, test = ([f"{side}{row:04d}" for row in range(len(y))] for side, y in (("r", data.y), ("t", data.y_test)))

    def frame(ids, values, titles=columns):
        return pd.DataFrame(np.reshape(values, (len(ids), -1)), columns=list(titles)).assign(id=ids)[["id", *titles]]

    first = next(iter(data.test.values()))
    return {
        "train.csv": frame(train, data.y, columns if data.y.ndim > 1 else ["target"]),
        "sample_submission.csv": frame(
            test, np.zeros(first.shape, int) if first.dtype.kind == "f" else [first[0]] * len(test)
        ),
        **{f"oof/{name}.csv": frame(train, values) for name, values in data.oof.items()},
        **{f"submissions/{name}.csv": frame(test, values) for name, values in data.test.items()},
    }


def write(files, folder="project"):
    """Frames, arrays, text or bytes by path. Returns the folder."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            np.save(path, content)
        elif isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix in (".parquet", ".feather"):
            getattr(content, f"to_{path.suffix[1:]}")(path)
        else:
            content.to_csv(path, index=False)
    return Path(folder)


def submitted(result):
    """The text of a result's submission file."""
    return (result.save() / "submission.csv").read_text(encoding="utf-8")


def left_out(result):
    return {finding.model: finding.kind for finding in result.findings if finding.left_out}
