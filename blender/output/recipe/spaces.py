"""The scale on which a fitted part works."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field

from blender.core.spaces import Space
from blender.output.recipe.base import Stored
from blender.output.recipe.context import Context


class StoredSpace(Stored):
    name: Literal["plain", "log", "log1p", "signed-log", "logit", "softmax", "rank"]
    floor: float = Field(ge=0, lt=1)

    @classmethod
    def of(cls, space: Space) -> Self:
        return cls(name=space.name, floor=space.floor)

    def build(self, context: Context, allow_ranks: bool = False) -> Space:
        task = context.task
        if self.name == "logit":
            context.require_task(task.probabilities and not task.exclusive, "the space logit")
        elif self.name == "softmax":
            context.require_task(task.exclusive, "the space softmax")
        elif self.name == "rank":
            context.require(allow_ranks, "only a blend that is an average can work on ranks")
        has_log_odds = self.name in ("logit", "softmax")
        context.at("floor").require(
            (self.floor > 0) == has_log_odds, "it should be above 0 for logit and softmax, and 0 for other spaces"
        )
        return Space(self.name, self.floor)
