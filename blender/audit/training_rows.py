"""The labels, weights, folds, groups and times of the rows in use, checked and made ready for fitting."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from blender.audit.steps import Evidence
from blender.core.arrays import NO_ITEM, Array
from blender.core.errors import BlendError, some
from blender.core.findings import Finding
from blender.core.library import Library
from blender.core.options import MOST_FOLDS, flag
from blender.loading.per_row import place_of


def settle_training_rows(evidence: Evidence) -> Library:
    library, metric, given = evidence.library, evidence.metric, evidence.library.manifest.per_row
    if library.y is None:
        return library
    if metric and metric.non_negative and library.y.min() < 0:
        raise BlendError(
            f"{library.manifest.labels[0].file}: {metric.name} needs labels of 0 or more, and one is "
            f"{library.y.min():g}. Check --metric and --target."
        )
    weight = library.weight
    if weight is not None:
        if not (np.isfinite(weight).all() and weight.min() >= 0):
            place = place_of(given["sample_weight"])
            raise BlendError(
                f"{place}: row weights must be finite and not negative. Mend them, or name another column."
            )
        weight = weight / weight.mean()

    def dense(option: str) -> Array | None:
        codes = getattr(library, option)
        if codes is None:
            return None
        if (codes == NO_ITEM).any():
            raise BlendError(
                f"{place_of(given[option])}: {flag(option)} needs a value in every row. Fill the empty cells."
            )
        return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]

    y = library.y.astype(np.intp) if library.task.exclusive else library.y
    library = replace(library, y=y, weight=weight, folds=dense("folds"), groups=dense("groups"), time=dense("time"))
    return library if library.folds is not None else _with_agreed_folds(library)


def _with_agreed_folds(library: Library) -> Library:
    """The OOF files' folds, if they all make the same partition, whatever they number its parts."""
    folds = {}
    for model in library.sound:
        codes = model.oof.folds if model.oof else None
        if model.oof and codes is not None and codes.min() > NO_ITEM and np.ptp(codes) and codes.max() < 2 * MOST_FOLDS:
            folds[model.oof.entry.files[0]] = codes.astype(np.intp)
    if not folds:
        return library
    (first_file, first), *others = folds.items()
    parts = _distinct(first)
    differing = [
        file for file, own in others if not _distinct(first * (own.max() + 1) + own) == _distinct(own) == parts
    ]
    if differing:
        message = f"{some(differing)} used other folds than {first_file}, so new folds were dealt."
        return library.with_findings([Finding("folds", None, message, "Train all models on one set of folds.")])
    return library if parts > MOST_FOLDS else replace(library, folds=first)


def _distinct(codes: Array) -> int:
    return int(np.count_nonzero(np.bincount(codes)))
