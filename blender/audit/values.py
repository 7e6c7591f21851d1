"""Faults that show in a model's own values."""

from __future__ import annotations

from dataclasses import replace
from statistics import median_low

import numpy as np

from blender.audit.steps import Evidence, leave_out
from blender.core.arrays import Array, subsample
from blender.core.findings import Finding
from blender.core.library import Library, Model, Side

EXPLODED_RATIO = 20  # times the magnitude of the labels and of the typical model: more than a heavy tail explains
CERTAIN_RATIO = 1e4  # where little says what is typical: more than a change of unit explains
EXPLODED_PROBABILITY = 10.0  # a linear model overshoots 1, but not tenfold
MIN_ROWS_FOR_RANGE = 20  # fewer rows do not show how large a value may be
MIN_MODELS_FOR_MAJORITY = 3
OVERFLOW = 1e150  # its square is near the largest float, so no loss can be computed

MIN_VARYING_ROWS = 10  # where others vary on fewer rows, as for a rare class, a sound model may vary on none
MAX_COMPARED_MODELS = 9  # enough for a median
MAX_COUNTED_ROWS = 20_000  # counting distinct values sorts them
FIRST_ROWS = 50  # nearly every model varies within these, which spares a pass over the rest


def exploded(evidence: Evidence) -> list[Finding]:
    """Values far beyond those of the labels and of the other models."""
    models = evidence.library.sound
    magnitudes = [float(np.abs([side.bounds for side in model.sides]).max()) for model in models]
    limit = min(_largest_plausible(evidence.library, magnitudes), OVERFLOW)
    remedy = "Look for an overflow, or a linear model that extrapolates."
    findings = []
    for model, magnitude in zip(models, magnitudes, strict=True):
        if magnitude == np.inf:
            findings.append(leave_out("infinite", model, "holds infinite values", remedy))
        elif magnitude > limit:
            kind = "exploded" if magnitude < OVERFLOW else "infinite"
            findings.append(leave_out(kind, model, f"holds values as large as {magnitude:.3g}", remedy))
    return findings


def _largest_plausible(library: Library, magnitudes: list[float]) -> float:
    if library.task.probabilities:
        return EXPLODED_PROBABILITY
    finite = [magnitude for magnitude in magnitudes if 0 < magnitude < np.inf] or [0.0]
    typical = median_low(finite)
    if library.y is not None:
        label_magnitude = float(np.abs(library.y).max())
        if typical > CERTAIN_RATIO * label_magnitude:  # most models have exploded
            typical = min(finite)
        typical = max(typical, label_magnitude)

    rows = max(side.values.shape[1] for model in library.models for side in model.sides)
    has_reference = library.y is not None or len(finite) >= MIN_MODELS_FOR_MAJORITY
    if has_reference and rows >= MIN_ROWS_FOR_RANGE:
        return EXPLODED_RATIO * typical
    return CERTAIN_RATIO * typical


def clip_probabilities(evidence: Evidence) -> Library:
    library = evidence.library
    if not library.task.probabilities:
        return library
    models = [replace(model, oof=_clipped(model.oof), test=_clipped(model.test)) for model in library.models]
    return replace(library, models=tuple(models))


def _clipped(side: Side | None) -> Side | None:
    if side is None:
        return None
    low, high = side.bounds
    if low < 0 or high > 1:
        return replace(side, values=np.clip(side.values, 0, 1))
    return side


def constant(evidence: Evidence) -> list[Finding]:
    """One prediction for every row, where the other models vary."""
    models = evidence.library.sound
    sides = {
        "OOF": [(model, model.oof.values) for model in models if model.oof],
        "test": [(model, model.test.values) for model in models if model.test],
    }
    remedy = "It may be the sample submission, or a failed run."
    findings: dict[str, Finding] = {}
    for side, predictions in sides.items():
        for model in _constant_among(predictions):
            symptom = f"gives every {side} row the same prediction"
            findings.setdefault(model.name, leave_out("constant", model, symptom, remedy))
    return list(findings.values())


def one_column_for_all(evidence: Evidence) -> list[Finding]:
    """The same test prediction for every target, where other models tell the targets apart."""
    library = evidence.library
    tests = {model.name: model.test.values for model in library.sound if model.test and not model.test.hard}
    if len(library.task.targets) < 2 or not tests:
        return []
    alike = {
        name for name, values in tests.items() if _is_constant(values[:, :FIRST_ROWS].T) and _is_constant(values.T)
    }
    if len(alike) == len(tests) or next(iter(tests.values())).shape[1] < MIN_VARYING_ROWS:
        return []
    symptom, remedy = "gives every target the same prediction", "Save each target's own column."
    return [leave_out("constant", model, symptom, remedy) for model in library.sound if model.name in alike]


def _constant_among(predictions: list[tuple[Model, Array]]) -> list[Model]:
    suspects, varying = [], []
    for model, values in predictions:
        if _is_constant(values[:, :FIRST_ROWS]) and _is_constant(values):
            suspects.append(model)
        else:
            varying.append(values)
    if not suspects or not varying:
        return []
    if np.median([_rows_off_mode(values) for values in varying[:MAX_COMPARED_MODELS]]) < MIN_VARYING_ROWS:
        return []
    return suspects


def _is_constant(values: Array) -> bool:
    return bool((values == values[:, :1]).all())


def _rows_off_mode(values: Array) -> int:
    """How many rows of the first column differ from its commonest value."""
    column = values[0, subsample(values.shape[1], MAX_COUNTED_ROWS)]
    _, counts = np.unique(column, return_counts=True)
    return len(column) - int(counts.max())
