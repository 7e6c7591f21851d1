"""Models that repeat each other. These are only noted."""

from __future__ import annotations

import numpy as np

from blender.audit.sample import Sample, correlation_of, covariance
from blender.core.arrays import Array, subsample
from blender.core.errors import some
from blender.core.findings import Finding
from blender.core.library import Library, Model

NEAR_COPY = 0.9999
TOO_ALIKE = 0.998


def originals(models: list[Model]) -> dict[str, str]:
    """For each copy, the model that it copies. The one with an OOF, then with the shorter name, is the original."""
    seen: dict[bytes, list[Model]] = {}
    result = {}
    for model in sorted(models, key=lambda model: (model.oof is None, len(model.name), model.name)):
        values = model.sides[-1].values
        alike = seen.setdefault(values[:, subsample(values.shape[1], 64)].astype(float).tobytes(), [])
        original = next((other for other in alike if _equal(model, other)), None)
        if original:
            result[model.name] = original.name
        else:
            alike.append(model)
    return result


def _equal(model: Model, other: Model) -> bool:
    pairs = [(ours, theirs) for ours, theirs in ((model.test, other.test), (model.oof, other.oof)) if ours]
    return all(theirs is not None and np.array_equal(ours.values, theirs.values) for ours, theirs in pairs)


def copies(library: Library) -> list[Finding]:
    remedy = "It counts once under auto, and on its own under a named method."
    return [
        Finding("duplicate", name, f"{name} is a copy of {original}.", remedy)
        for name, original in originals(library.sound).items()
    ]


def relations(sample: Sample) -> list[Finding]:
    models = sample.models or sample.tested
    rows = sample.rows if sample.models else sample.test_rows
    if len(models) < 2 or rows < 100:
        return []
    covariances = sample.covariance[:-1, :-1] if sample.models else covariance(sample.test)
    correlation, findings = correlation_of(covariances), []
    earlier = np.tril(correlation, -1)
    if np.median(earlier[np.tril_indices(len(models), -1)]) > TOO_ALIKE and correlation.min() < 1 - 1e-12:
        message = (
            f"The models are nearly the same (most correlations are above {TOO_ALIKE}), so a blend can gain little."
        )
        return [Finding("alike", None, message, "Train a different kind of model, or on other features.")]
    for place in np.flatnonzero((earlier.max(axis=1) > NEAR_COPY) & (earlier.max(axis=1) < 1 - 1e-12)):
        message = f"{models[place].name} is nearly a copy of {models[earlier[place].argmax()].name}."
        findings.append(Finding("near-duplicate", models[place].name, message, "One of them is enough."))

    distinct = np.flatnonzero(earlier.max(axis=1) < 1 - 1e-9)
    if rows > 3 * len(distinct) > 6:
        inner, spread = (
            correlation[np.ix_(distinct, distinct)],
            np.sqrt(np.abs(np.diag(covariances))[distinct] + 1e-300),
        )
        precision = np.linalg.inv(inner + 1e-10 * np.eye(len(distinct)))
        for place in np.flatnonzero(np.diag(precision) > 1e7):
            weights = np.delete(-precision[place] / precision[place, place] * spread[place] / spread, place)
            if weights.min() > -0.01 and abs(weights.sum() - 1) < 0.02:
                name, parts = models[distinct[place]].name, np.delete(distinct, place)[weights > 0.01]
                message = f"{name} is an earlier blend of {some(models[part].name for part in parts)}."
                findings.append(
                    Finding(
                        "blend", name, message, "If its weights were fitted on these rows, its score is a little high."
                    )
                )
    return findings


def correlations(library: Library) -> tuple[list[str], Array]:
    """Between the sound models' OOFs, or else their test predictions. For lists, the share of equal first items."""
    role = "oof" if library.y is not None else "test"
    sides = {model.name: side.values for model in library.sound if (side := getattr(model, role))}
    if not sides:
        return [], np.empty((0, 0))
    if library.task.kind == "lists":
        firsts = np.stack([values[0, subsample(values.shape[1], 2_000)] for values in sides.values()])
        return list(sides), np.stack([(firsts == own).mean(axis=1) for own in firsts])
    sample = Sample(library)
    return list(sides), sample.correlation[:-1, :-1] if role == "oof" else correlation_of(covariance(sample.test))
