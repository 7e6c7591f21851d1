"""Write the fixtures for a new recipe format version:  python tests/recipes/make.py

Those of released versions are never written again: they stand for what users have stored.
"""

import contextlib
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from data import frames, make, write

import blender
from blender.methods.stack import ridge, trees
from blender.output.recipe import FORMAT_VERSION

CASES = {
    "auto": ("binary", {"metric": "f1"}),
    "stack": ("multiclass", {"metric": "balanced_accuracy", "method": "stack", "calibrate": "isotonic"}),
    "weights": ("grades", {"metric": "qwk", "method": "weights", "calibrate_models": "platt"}),
    "median": ("multiclass", {"metric": "map@2", "method": "median"}),
    "vote": ("binary", {"metric": "accuracy", "method": "vote"}),
    "rank": ("binary", {"metric": "auc", "method": "rank"}),
    "ridge": ("regression", {"metric": "rmsle", "method": "stack", "disagreement": True}),
    "rrf": ("lists", {"metric": "mrr@3", "method": "rrf"}),
}
trees.FINAL_TREES, ridge.FOURIER_FEATURES = trees.FOLD_TREES, 16  # to keep the fixtures small

for name, (kind, options) in CASES.items():
    folder = Path(__file__).parent / f"v{FORMAT_VERSION}" / name
    folder.mkdir(parents=True)
    with contextlib.chdir(folder):
        files = frames(make(kind, test_rows=20), ["0", "1", "2", "3"] if kind == "multiclass" else ["target"])
        write(files, ".")
        Path("sample_submission.csv").unlink()
        blender.blend(**options).save().rename("run")
        for path in ("train.csv", "run/oof.csv", "run/test.csv", "run/labels.csv"):
            Path(path).unlink()
        for path in ("oof", "blends"):
            shutil.rmtree(path)
