"""All that the stages returned for one run: what a run folder, a recipe and a report are made from."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from blender.core.arrays import Array
from blender.core.library import Library, Side
from blender.core.options import Options
from blender.evaluation.fitting import Fitted
from blender.evaluation.model_scores import ModelScores
from blender.output.submission import Submission

WEIGHT_DIGITS = 9  # weights that agree this far are equal, and the score breaks the tie


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """Under `inspect` nothing is fitted, and without test predictions there is no output."""

    library: Library
    options: Options
    method: str = ""
    metric: str | None = None
    custom_metric: bool = False
    scores: ModelScores | None = None
    fitted: Fitted | None = None
    output: Submission | None = None

    @property
    def model_scores(self) -> dict[str, float]:
        return self.scores.by_name if self.scores else {}

    @cached_property
    def weights(self) -> dict[str, float]:
        """By model name. Those of a stack are coefficients: they may be negative, and need not sum to 1."""
        if self.fitted is None:
            return {}
        names = [model.name for model in self.fitted.members]
        of_members = dict(zip(names, self.fitted.procedure.weights(len(names)).tolist(), strict=True))
        return {model.name: of_members.get(model.name, 0.0) for model in self.library.sound}

    def model_rows(self) -> list[dict[str, Any]]:
        left_out = self.library.left_out
        return [
            {
                "name": model.name,
                "oof": _first_file(model.oof),
                "test": _first_file(model.test),
                "score": finite_or_none(self.model_scores.get(model.name)),
                "weight": finite_or_none(self.weights.get(model.name)),
                "used": model.name not in left_out,
            }
            for model in self.library.models
        ]

    def ranked_rows(self) -> list[dict[str, Any]]:
        """The used models first, by the size of their weight and then by score."""

        def rank(row: dict[str, Any]) -> tuple[bool, float, float]:
            error = math.inf
            if self.scores and row["score"] is not None:
                error = self.scores.scorer.error(row["score"])
            return not row["used"], -round(abs(row["weight"] or 0), WEIGHT_DIGITS), error

        return sorted(self.model_rows(), key=rank)


def nearest_models(names: list[str], correlation: Array) -> dict[str, tuple[str, float]]:
    """For each model, the other that it correlates with most, and that correlation."""
    if len(names) < 2:
        return {}
    others = np.where(np.eye(len(names), dtype=bool), -np.inf, correlation)
    return {name: (names[row.argmax()], float(row.max())) for name, row in zip(names, others, strict=True)}


def finite_or_none(value: float | None) -> float | None:
    """JSON has no NaN or infinity."""
    return float(value) if value is not None and math.isfinite(value) else None


def _first_file(side: Side | None) -> str | None:
    return side.files[0] if side and side.files else None
