"""How alike the models are, for the audit and for the stages that choose and show them."""

from __future__ import annotations

import numpy as np

from blender.audit.subsample import Subsample
from blender.core.arrays import Array, subsample
from blender.core.library import Library, Model, Side

FINGERPRINT_ROWS = 64  # only models that are equal on these are compared in full
MAX_LIST_ROWS = 2_000  # a share's standard error is then about 0.01


def originals(models: list[Model]) -> dict[str, str]:
    """For each copy, the model that it copies. The one with an OOF, then with the shorter name, is the original."""
    by_fingerprint: dict[bytes, list[Model]] = {}
    original_of = {}
    for model in sorted(models, key=lambda model: (model.oof is None, len(model.name), model.name)):
        candidates = by_fingerprint.setdefault(_fingerprint(model), [])
        original = next((other for other in candidates if _is_copy(model, other)), None)
        if original:
            original_of[model.name] = original.name
        else:
            candidates.append(model)
    return original_of


def _fingerprint(model: Model) -> bytes:
    values = model.sides[-1].values
    return values[:, subsample(values.shape[1], FINGERPRINT_ROWS)].astype(float).tobytes()


def _is_copy(model: Model, original: Model) -> bool:
    return _adds_nothing(model.test, original.test) and _adds_nothing(model.oof, original.oof)


def _adds_nothing(side: Side | None, original: Side | None) -> bool:
    if side is None:
        return True
    return original is not None and np.array_equal(side.values, original.values)


def correlations(library: Library) -> tuple[list[str], Array]:
    """Between the sound models' OOFs, or else their test predictions. For lists, the share of equal first items."""
    if library.y is not None:
        sides = {model.name: model.oof.values for model in library.sound if model.oof}
    else:
        sides = {model.name: model.test.values for model in library.sound if model.test}
    names = list(sides)
    if not names:
        return [], np.empty((0, 0))
    if library.task.lists:
        firsts = np.stack([values[0, subsample(values.shape[1], MAX_LIST_ROWS)] for values in sides.values()])
        return names, np.stack([(firsts == first).mean(axis=1) for first in firsts])
    if library.y is not None:
        return names, Subsample.of(library).oof_correlation
    return names, Subsample.of(library).test_correlation
