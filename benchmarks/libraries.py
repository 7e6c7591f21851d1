"""Generated libraries of correlated models, as large competitions have them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy.special import expit, softmax

FAMILIES = 6


@dataclass
class Generated:
    oof: dict[str, np.ndarray]
    test: dict[str, np.ndarray]
    y: np.ndarray
    y_test: np.ndarray

    def given(self) -> dict:
        return {"oof": self.oof, "test": self.test, "y": self.y}


def generate(
    kind: str, rows: int, models: int, test_rows: int | None = None, classes: int = 7, seed: int = 0
) -> Generated:
    """Every model errs in three ways: as all do, as its family does, and on its own."""
    random = np.random.default_rng(seed)
    shape = (rows + (test_rows or rows * 2 // 5), *([classes] if kind == "multiclass" else []))

    def noise(size: float) -> np.ndarray:
        return random.standard_normal(shape, np.float32) * np.float32(size)

    signal = noise(1.6)
    if kind == "multiclass":
        y = (signal + random.gumbel(size=shape)).argmax(axis=1)
    else:
        y = (random.random(shape) < expit(signal - 1)).astype(int) if kind == "binary" else signal + noise(1) + 20.0
    signal += noise(0.3)
    families = [noise(random.uniform(0.15, 0.35)) for _ in range(FAMILIES)]
    oof, test = {}, {}
    for model in range(models):
        view = (
            (signal + families[model % FAMILIES] + noise(random.uniform(0.1, 0.35))) * random.uniform(0.85, 1.0)
        ).astype(float)
        view = softmax(view, axis=1) if kind == "multiclass" else expit(view - 1) if kind == "binary" else view + 20
        oof[f"m{model:03d}"], test[f"m{model:03d}"] = view[:rows], view[rows:]
    return Generated(oof, test, (y if kind != "regression" else y.astype(float))[:rows], y[rows:])


def generate_lists(rows: int, models: int, depth: int = 20, items: int = 50_000) -> Generated:
    """Each row has twice `depth` plausible items; the first is the true one, and each model ranks them noisily."""
    random = np.random.default_rng(0)
    pools = (random.integers(items, size=(rows, 1)) + np.arange(2 * depth) * 997) % items
    merit = -np.log1p(np.arange(2 * depth))
    lists = {
        f"m{model}": np.take_along_axis(
            pools, np.argsort(-merit - random.normal(size=pools.shape), axis=1)[:, :depth], axis=1
        )
        for model in range(models)
    }
    return Generated(lists, lists, pools[:, 0], pools[:, 0])


def write_folder(library: Generated, folder: Path, shuffled: bool = False) -> None:
    """CSV files with ids. With `shuffled`, the ids are strings and every file has its own row order."""
    random, rows = np.random.default_rng(0), len(library.y)
    ids = pa.array(np.arange(rows + len(library.y_test)))
    if shuffled:
        ids = pa.array([f"{number:012x}" for number in random.permutation(len(ids)) * 104_729])

    def write(name: str, keys: pa.Array, values: np.ndarray) -> None:
        if values.ndim > 1 and values.dtype.kind == "i":
            values = np.array([" ".join(map(str, row)) for row in values.tolist()])
        columns = {"target": values} if values.ndim == 1 else {str(c): values[:, c] for c in range(values.shape[1])}
        table = pa.table({"id": keys, **columns})
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pyarrow.csv.write_csv(table.take(random.permutation(len(keys))) if shuffled else table, folder / name)

    write("train.csv", ids[:rows], library.y)
    first = next(iter(library.test.values()))
    write("sample_submission.csv", ids[rows:], first if first.dtype.kind == "i" else np.zeros_like(first))
    for name in library.oof:
        write(f"oof/{name}.csv", ids[:rows], library.oof[name])
        write(f"submissions/{name}.csv", ids[rows:], library.test[name])
