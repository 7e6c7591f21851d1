"""Which training rows to use when OOFs cover only part of them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from blender.core.arrays import NO_ITEM, Array, subsample
from blender.core.errors import BlendError, count, some
from blender.core.findings import Finding
from blender.core.library import Library, Side

FEWEST_ZEROS = 10
GLANCE_ROWS = 5_000


def lacking(side: Side) -> Array | None:
    """The rows without a prediction, if there are any."""
    if side.values.dtype.kind == "i":
        rows = (side.values == NO_ITEM).all(axis=0)
        return rows if rows.any() else None
    return np.isnan(side.values).any(axis=0) if np.isnan(side.bounds[0]) else None


def rows_in_use(library: Library, labelled: Array, keep: list[str], weighted: bool) -> Array | None:
    """The rows that most models cover, or None for all. A model that lacks some of those is left out."""
    models = {model.name: model.oof for model in library.sound if model.oof}
    gaps = {name: rows for name, side in models.items() if (rows := lacking(side)) is not None}
    for name, rows in _placeholder_zeros(library, models, labelled).items():
        gaps[name] = gaps.get(name, rows) | rows
    if not gaps and labelled.all():
        return None
    used = labelled & (2 * sum(gaps.values()) <= len(models))
    short = [name for name, rows in gaps.items() if (rows & used).any()]
    for name in short if 2 * len(short) > len(models) else set(short) & set(keep):
        used &= ~gaps[name]
    if used.sum() < 2:
        raise BlendError(
            f"The OOFs ({some(models)}) have no labelled rows in common. "
            "Give each model's OOF for all its folds, or leave the partial ones out with --exclude."
        )
    for model in library.models:
        if model.name in gaps and (missing := int((gaps[model.name] & used).sum())):
            message = f"{model.place} has no OOF prediction for {missing:,} of the {used.sum():,} rows in use."
            remedy = f"Predict every fold, or --keep {model.name} to blend on its rows alone."
            library.findings.append(Finding("partial", model.name, message, remedy, left_out=True))
            assert model.oof is not None
            if model.oof.values.dtype.kind == "f":
                model.oof = replace(model.oof, values=np.where(gaps[model.name], np.nan, model.oof.values))
    if used.all():
        return None
    causes = ["a label or a weight" if weighted else "a label"] * (not labelled.all()) + [
        "a prediction from most models"
    ] * bool((labelled & ~used).any())
    library.notes.append(
        f"Using {used.sum():,} of {count(len(used), 'training row')}; the rest lack {' or '.join(causes)}"
    )
    return np.flatnonzero(used)


def _blank(values: Array) -> Array:
    return ((values == 0) | (values == -1)).all(axis=0)


def _placeholder_zeros(library: Library, models: dict[str, Side], labelled: Array) -> dict[str, Array]:
    """Rows of an array of zeros, or of -1, that no fold filled.

    Forests and sparse targets give true zeros too, but each model its own, and where the labels are low. So zeros are
    placeholders if several models have the very same ones on rows with ordinary labels, or if one has them on rows
    that the other models find ordinary.
    """
    task, y = library.task, library.y
    assert y is not None
    glance = subsample(y.shape[1], GLANCE_ROWS)
    soft = {name: side for name, side in models.items() if not side.hard and task.kind != "lists"}
    zeros = {name: _blank(side.values) for name, side in soft.items() if _blank(side.values[:1, glance]).any()}
    zeros = {name: rows for name, rows in zeros.items() if rows.any() and not rows.all()}
    if task.kind == "multiclass":
        return zeros
    zeros = {name: rows for name, rows in zeros.items() if rows.sum() >= FEWEST_ZEROS}
    nonzero, result = np.nan_to_num(y).any(axis=0) & labelled, {}
    for name, rows in zeros.items():
        twins = [n for n, other in zeros.items() if (other[glance] ^ rows[glance]).sum() <= 0.05 * rows[glance].sum()]
        others = [np.abs(np.nan_to_num(side.values[0, glance])) for n, side in soft.items() if n not in twins][:9]
        ordinary_labels = nonzero[rows].mean() >= 0.6 * nonzero[~rows].mean()
        ordinary_rows: Any = False
        if others and rows[glance].any() and not rows[glance].all():
            level = np.median(others, axis=0)
            ordinary_rows = (
                level[rows[glance]].mean() >= (0.9 if task.probabilities else 0.5) * level[~rows[glance]].mean()
            )
        distinct = len({soft[n].values[0, glance].tobytes() for n in twins})
        continuous = len(np.unique(soft[name].values[0, glance])) > min(100, (~rows).sum() / 2)
        if ordinary_labels and (distinct > 1 or (continuous and (ordinary_rows or not others) and rows.mean() >= 0.1)):
            result[name] = rows & np.logical_and.reduce([zeros[n] for n in twins])
    return result
