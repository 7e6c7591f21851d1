"""Which training rows to use, where labels or OOF predictions cover only part of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from blender.audit.placeholders import placeholder_rows
from blender.audit.steps import Evidence, leave_out
from blender.core.arrays import NO_ITEM, Array, take_rows
from blender.core.errors import BlendError, count, some
from blender.core.findings import Finding
from blender.core.library import Library, Model, Side
from blender.tables import cells


def without_test(evidence: Evidence) -> list[Finding]:
    """They are left out first, so that they cannot sway anything."""
    models = evidence.library.models
    if not evidence.needs_test or not any(model.test for model in models):
        return []
    remedy = "Name its OOF and test files alike."
    return [leave_out("unpaired", model, "has no test predictions", remedy) for model in models if not model.test]


def keep_covered_rows(evidence: Evidence) -> Library:
    """The labelled rows that most models predict. A model that lacks some of those is left out."""
    library = evidence.library
    if library.y is None:
        return library
    labelled: Array = library.y[0] != NO_ITEM if library.task.lists else np.isfinite(library.y.sum(axis=0))
    if labelled.sum() < 2:
        raise BlendError(f"{library.manifest.labels[0].file}: the labels are missing. Check --train and --target.")
    if library.weight is not None:  # a row of weight 0 counts nowhere, and a fold of them would have no mean
        labelled &= library.weight != 0
    oofs = {model.name: model.oof for model in library.sound if model.oof}
    gaps = {name: side.missing for name, side in oofs.items() if side.missing is not None}
    for name, rows in placeholder_rows(library, oofs, labelled).items():
        gaps[name] = gaps.get(name, rows) | rows
    if not gaps and labelled.all():
        return library

    used = _rows_in_use(oofs, gaps, labelled, evidence)
    library = _without_partial_models(library, gaps, used)
    if used.all():
        return library
    lacked = []
    if not labelled.all():
        lacked.append("a label" if library.weight is None else "a label or a weight")
    if (labelled & ~used).any():
        lacked.append("a prediction from most models")
    message = f"Using {used.sum():,} of {count(len(used), 'training row')}; the rest lack {' or '.join(lacked)}."
    return _on_rows(library, np.flatnonzero(used)).with_findings([Finding("rows", None, message)])


def _rows_in_use(oofs: Mapping[str, Side], gaps: Mapping[str, Array], labelled: Array, evidence: Evidence) -> Array:
    lacking = sum(gaps.values(), np.zeros(len(labelled), int))
    used = labelled & (2 * lacking <= len(oofs))
    short = [name for name, rows in gaps.items() if (rows & used).any()]
    for name in short if 2 * len(short) > len(oofs) else set(short) & set(evidence.keep):
        used &= ~gaps[name]
    if used.sum() < 2:
        raise BlendError(
            f"The OOFs ({some(oofs)}) have no labelled rows in common. "
            "Give each model's OOF for all its folds, or leave the partial ones out with --exclude."
        )
    predictions = (len(oofs) - lacking) * labelled
    if 2 * predictions[used].sum() < predictions.sum() and gaps.keys().isdisjoint(evidence.keep):
        partial = sorted(gaps, key=lambda name: -gaps[name].sum())
        raise BlendError(
            f"The OOFs cover different rows: only {used.sum():,} of {count(int(labelled.sum()), 'row')} are shared, "
            f"since {some(partial)} lack the others. Add --keep {partial[0]} to blend on the shared rows, or leave the "
            "partial OOFs out with --exclude."
        )
    return used


def _without_partial_models(library: Library, gaps: Mapping[str, Array], used: Array) -> Library:
    models, findings = [], []
    for model in library.models:
        missing = int((gaps[model.name] & used).sum()) if model.name in gaps else 0
        if missing and model.oof:
            symptom = f"has no OOF prediction for {missing:,} of the {used.sum():,} rows in use"
            remedy = f"Predict every fold, or --keep {model.name} to blend on its rows alone."
            findings.append(leave_out("partial", model, symptom, remedy))
            if not library.task.lists:  # so that its placeholders are not scored
                values = np.where(gaps[model.name], np.nan, model.oof.values)
                model = replace(model, oof=replace(model.oof, values=values))
        models.append(model)
    return replace(library, models=tuple(models)).with_findings(findings)


def _on_rows(library: Library, rows: Array) -> Library:
    assert library.y is not None

    def cut(model: Model) -> Model:
        if model.oof is None:
            return model
        folds = None if model.oof.folds is None else model.oof.folds[rows]
        return replace(model, oof=replace(model.oof, values=take_rows(model.oof.values, rows), folds=folds))

    def taken(values: Array | None) -> Array | None:
        return None if values is None else values.take(rows, axis=-1)

    order = rows if library.order is None else library.order[rows]
    ids = {name: column.take(rows) for name, column in library.train_ids.items()}
    return replace(
        library,
        models=tuple(map(cut, library.models)),
        y=taken(library.y),
        train_ids=ids or {"row": cells.text(order)},
        order=order,
        uncut=replace(library, models=()),
        weight=taken(library.weight),
        folds=taken(library.folds),
        groups=taken(library.groups),
        time=taken(library.time),
        train_features=taken(library.train_features),
    )
