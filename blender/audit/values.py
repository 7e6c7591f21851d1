"""Faults that show in a model's own values."""

from __future__ import annotations

import numpy as np

from blender.audit.sample import unsound
from blender.core.arrays import Array, subsample
from blender.core.findings import Finding
from blender.core.library import Library, Side

EXPLODED = 20  # times the reach of the labels and of the typical model
EXPLODED_UNANCHORED = 1e4  # with no labels and no majority to say what is typical
FEWEST_DEPARTURES = 10


def exploded(library: Library) -> list[Finding]:
    task, models = library.task, library.sound
    if task.kind == "lists":
        return []
    reaches = {model.name: float(np.abs([side.bounds for side in model.sides]).max()) for model in models}
    finite = sorted(reach for reach in reaches.values() if 0 < reach < np.inf) or [0.0]
    typical = max(finite[(len(finite) - 1) // 2], 0 if library.y is None else np.abs(library.y).max())
    if library.y is not None and finite[(len(finite) - 1) // 2] > EXPLODED_UNANCHORED * np.abs(library.y).max():
        typical = max(finite[0], np.abs(library.y).max())
    limit = (
        10.0
        if task.probabilities
        else typical * (EXPLODED if library.y is not None or len(finite) > 2 else EXPLODED_UNANCHORED)
    )
    rows = max(side.values.shape[1] for model in library.models for side in model.sides)
    limit = limit if rows >= 20 or task.probabilities else max(limit, typical * EXPLODED_UNANCHORED)
    remedy = "Look for an overflow, or a linear model that extrapolates."
    return [
        unsound("exploded" if reach < 1e150 else "infinite", model, f"holds values as large as {reach:.3g}", remedy)
        if reach < np.inf
        else unsound("infinite", model, "holds infinite values", remedy)
        for model in models
        if (reach := reaches[model.name]) > min(limit, 1e150)
    ]


def constant(library: Library) -> list[Finding]:
    """A side is constant by fault only if other models leave their commonest value on many rows."""
    findings: dict[str, Finding] = {}
    for role, words in (("oof", "OOF"), ("test", "test")):
        sides: list[Side] = [side for model in library.sound if (side := getattr(model, role))]
        flat = [_is_constant(side.values) for side in sides]
        varied = [side.values for side, is_flat in zip(sides, flat, strict=True) if not is_flat]
        if not any(flat) or not varied or np.median([_departures(values) for values in varied[:9]]) < FEWEST_DEPARTURES:
            continue
        for model, is_flat in zip((model for model in library.sound if getattr(model, role)), flat, strict=True):
            if is_flat:
                remedy = "It may be the sample submission, or a failed run."
                findings.setdefault(
                    model.name, unsound("constant", model, f"gives every {words} row the same prediction", remedy)
                )
    return list(findings.values())


def _is_constant(values: Array) -> bool:
    return not any((part != values[:, :1]).any() for part in (values[:, :50], values))


def _departures(values: Array) -> float:
    column = values[0, subsample(values.shape[1], 20_000)]
    return len(column) - float(np.unique(column, return_counts=True)[1].max())
