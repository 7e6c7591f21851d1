"""A stored model: its weight, and how its test predictions are read."""

from __future__ import annotations

import math
from typing import Self

from pydantic import Field, field_validator

from blender.core.library import Model
from blender.core.task import Task
from blender.output.recipe.base import Count, Stored, Text
from blender.output.recipe.context import Context

SCALES = ("", "log", "log1p", "log10", "sqrt", "logit", "softmax", "counts")
SCALES_ACROSS_CLASSES = ("softmax", "counts")


class StoredModel(Stored):
    name: Text
    weight: float | None  # None under a user's own estimator
    files: list[Text]
    column: Text
    scale: str
    order: list[Count]
    range: list[float] | None = Field(min_length=2, max_length=2)  # of its predictions, to notice others in their place

    @field_validator("scale")
    @classmethod
    def _known_scale(cls, scale: str) -> str:
        if scale not in SCALES and not _is_factor(scale):
            raise ValueError(f"it should be empty, a factor such as x100, or one of {', '.join(SCALES[1:])}")
        return scale

    @classmethod
    def of(cls, model: Model, weight: float, task: Task) -> Self:
        side = model.test or model.sides[0]
        lows, highs = zip(*(own.bounds for own in model.sides), strict=True)
        return cls(
            name=model.name,
            weight=None if math.isnan(weight) else weight,
            files=list(side.files),
            column=side.column,
            scale=side.scale,
            order=list(side.order),
            range=[min(lows), max(highs)] if task.numeric else None,
        )

    def check(self, context: Context) -> None:
        task = context.task
        if self.scale:
            suits = task.exclusive if self.scale in SCALES_ACROSS_CLASSES else not task.lists
            context.at("scale").require_task(suits, f"the scale {self.scale}")
        if self.order:
            context.at("order").require_task(not task.lists, "an order of columns")
            context.at("order").require(
                sorted(self.order) == list(range(context.columns)),
                f"it should name each column from 0 to {context.columns - 1} once",
            )
        context.at("range").require_task((self.range is not None) == task.numeric, "its value")
        if self.range:
            context.at("range").require(self.range[0] <= self.range[1], "it should run from low to high")


def _is_factor(scale: str) -> bool:
    try:
        return scale.startswith("x") and 0 < abs(float(scale[1:])) < math.inf
    except ValueError:
        return False
