"""Does the audit catch a spoiled model, and leave sound ones alone?  python benchmarks/audit.py FOLDER

FOLDER holds model libraries in the format that quality.py describes. The best model of each library is spoiled in each
way. A trial holds if the default blend's test error is at most 1% above that of the blend without the model.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss, root_mean_squared_error

import blender


def spoiled(
    oof: np.ndarray, test: np.ndarray, y: np.ndarray, kind: str
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    random = np.random.default_rng(0)
    truth = np.eye(oof.shape[1])[y] if kind == "multiclass" else y

    def inverted(values: np.ndarray) -> np.ndarray:
        if kind == "multiclass":
            return (1 - values) / (values.shape[1] - 1)
        return 1 - values if kind == "binary" else 2 * y.mean() - values

    yield "the target itself", truth.astype(float), test
    yield "a residual", truth - oof, test - test.mean(axis=0)
    for share in (0.2, 0.4):
        yield f"{share:.0%} of the label mixed in", (1 - share) * oof + share * truth, test
    yield "shuffled OOF", random.permutation(oof), test
    yield "inverted OOF", inverted(oof), test
    yield "constant", np.full_like(oof, oof.mean()), np.full_like(test, oof.mean())
    yield "the sample as test file", oof, np.full_like(test, oof.mean())
    yield "shuffled test rows", oof, random.permutation(test)
    swapped = test[:, [1, 0, *range(2, test.shape[1])]] if kind == "multiclass" else inverted(test)
    yield "swapped test classes", oof, swapped
    yield "test times 100", oof, test * 100
    yield "test times 0.3", oof, test * 0.3
    yield "test as logs", oof, np.log1p(np.abs(test)) if kind == "regression" else np.log(test + 1e-9)
    exploded = test.copy()
    exploded[random.choice(len(test), 3)] = 1e30
    yield "exploded test values", oof, exploded


def main(folder: Path) -> None:
    outcomes, models, wrongly = defaultdict(list), 0, []
    for path in sorted(folder.glob("*.npz")):
        library = dict(np.load(path))
        kind, y = str(library["kind"]), library["y"]
        metric, loss = ("rmse", root_mean_squared_error) if kind == "regression" else ("logloss", log_loss)
        oof, test = (dict(enumerate(np.moveaxis(library[side], 1, 0).astype(float))) for side in ("oof", "test"))
        given = {"y": y, "folds": library["fold"], "metric": metric}

        clean = blender.inspect(oof=oof, test=test, **given).models
        models += len(clean)
        wrongly += [f"{path.stem}/{name}" for name in clean.name[~clean.used]]
        best = int(clean.name[clean.score.idxmin()])
        rest = [{name: values for name, values in side.items() if name != best} for side in (oof, test)]
        without = blender.inspect(oof=rest[0], test=rest[1], **given).models
        bar = None
        for way, bad_oof, bad_test in spoiled(oof[best], test[best], y, kind):
            trial = {"oof": oof | {best: bad_oof}, "test": test | {best: bad_test}, **given}
            try:
                found = blender.inspect(**trial).models
                holds = set(found.name[found.used]) == set(without.name[without.used])  # then the blends are equal
                if not holds:
                    if bar is None:
                        bar = 1.01 * loss(
                            library["y_test"], blender.blend(oof=rest[0], test=rest[1], **given).predictions
                        )
                    holds = loss(library["y_test"], blender.blend(**trial).predictions) <= bar
            except blender.BlendError:
                holds = False
            outcomes[way].append(holds)
            if not holds:
                print(f"missed: {path.stem}, {way}", flush=True)
    for way, held in outcomes.items():
        print(f"{way:28} {sum(held)} of {len(held)}")
    trials = np.concatenate(list(outcomes.values()))
    print(
        f"{trials.sum()} of {len(trials)} trials hold ({trials.mean():.1%});",
        f"{len(wrongly)} of {models} sound models left out",
        *wrongly,
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
