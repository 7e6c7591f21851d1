"""Columns without names are taken in the sorted classes' order, unless the labels clearly show another."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.errors import some
from blender.core.findings import Finding
from blender.core.library import Library
from blender.reading.found import Found

GLANCE_ROWS = 4_000
CLEAR = 5  # standard errors


def likelier_order(values: Array, truth: Array) -> tuple[int, ...]:
    """For each column of `truth`, the column of `values` that predicts it; empty unless clearly out of order."""
    rows = np.isfinite(values).all(axis=0)
    if not 1 < len(values) <= 300 or rows.sum() < 30:
        return ()
    ours, theirs = (_standard(each if rows.all() else each[:, rows]) for each in (values, truth))
    agreement = theirs @ ours.T / rows.sum()
    if (agreement.argmax(axis=1) == np.arange(len(values))).all():
        return ()
    from scipy.optimize import linear_sum_assignment

    order = linear_sum_assignment(-agreement)[1]
    gain = (theirs * (ours[order] - ours)).sum(axis=0)
    moved = np.flatnonzero(order != np.arange(len(order)))
    clear = gain.mean() > CLEAR * gain.std() / len(gain) ** 0.5
    return tuple(order.tolist()) if clear and agreement[moved, order[moved]].mean() > 0.1 else ()


def _standard(values: Array) -> Array:
    values = np.clip(values, -1e100, 1e100)
    return (values - values.mean(axis=1, keepdims=True)) / (values.std(axis=1, keepdims=True) + 1e-100)


def settle_column_order(library: Library, found: Found) -> None:
    """An order that most unnamed OOFs share is the user's convention. A model that differs is the audit's business."""
    unnamed = [model for model in library.models if model.oof and not found.oof[model.name].by_name]
    if library.y is None or library.task.kind == "lists" or len(library.task.outputs) < 2 or not unnamed:
        return
    rows = subsample(library.y.shape[1], GLANCE_ROWS)
    truth = library.task.spread_out(library.y[:, rows])
    oofs = [model.oof.values[:, rows].astype(float) for model in unnamed[:15] if model.oof]
    order, votes = Counter(likelier_order(values, truth) for values in oofs).most_common(1)[0]
    if not order or 2 * votes <= len(oofs):
        return
    for model in library.models:
        for role in ("oof", "test"):
            if (side := getattr(model, role)) and not getattr(found, role)[model.name].by_name:
                setattr(model, role, replace(side, values=side.values[list(order)], order=order))
    titles = [library.task.outputs[place] for place in np.argsort(order)]
    message = f"Columns without names were read in the order {some(titles, 12)}, as the labels show."
    library.findings.append(Finding("order", None, message, "Name the columns to be sure."))
