"""Each model's own score on its OOF predictions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.library import Library, Side
from blender.core.threads import each
from blender.metrics import Metric, Scorer

LARGEST_SCORABLE = 1e150  # the square of a larger value overflows
PASSES_PER_SCORE = 4  # scoring costs about as much as this many passes over the labels


@dataclass(frozen=True)
class ModelScores:
    scorer: Scorer
    by_name: dict[str, float]  # NaN where a score is not defined


def score_models(library: Library, metric: Metric | None) -> ModelScores | None:
    """None without a metric or labels."""
    y = library.y
    if metric is None or y is None:
        return None
    scorer = Scorer(metric, library.task, library.label_values)
    oofs = {model.name: model.oof for model in library.models if model.oof}

    def score(oof: Side) -> float:
        if np.abs(oof.bounds).max() < LARGEST_SCORABLE:
            return scorer.plain_score(y, np.ascontiguousarray(oof.values), library.weight)
        return np.nan

    cells = 0 if metric.custom else PASSES_PER_SCORE * y.size  # a user's function is never called from two threads
    return ModelScores(scorer, dict(zip(oofs, each(score, oofs.values(), cells=cells), strict=True)))
