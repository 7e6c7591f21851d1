"""A stored model: its weight, and how its test predictions are read."""

from __future__ import annotations

import math
from typing import Literal, Self

from pydantic import Field, field_validator

from blender.core.library import Model
from blender.core.manifest import SideEntry, Source
from blender.core.scales import Scale
from blender.output.recipe.base import Stored, Text, all_distinct
from blender.output.recipe.context import Context


class StoredSource(Stored):
    file: Text  # empty for predictions in memory
    columns: list[Text]  # empty in a recipe of format 1
    holds: list[Text]
    layout: Literal["columns", "confidence", "list", "long", "ranked"]
    id: list[Text]
    ids_from: Text | None
    row_number: Text | None
    first_row: Literal[0, 1]


class StoredModel(Stored):
    name: Text
    weight: float | None  # None under a user's own estimator
    sources: list[StoredSource] = Field(min_length=1)
    label: Text  # which model it is, in a table of several
    scale: Text
    range: list[float] | None = Field(min_length=2, max_length=2)  # of its predictions, to notice others in their place

    @field_validator("scale")
    @classmethod
    def _known_scale(cls, scale: str) -> str:
        Scale.parse(scale)
        return scale

    @classmethod
    def of(cls, model: Model, weight: float, has_range: bool) -> Self:
        side = model.test or model.sides[0]
        lows, highs = zip(*(own.bounds for own in model.sides), strict=True)
        sources = [
            StoredSource(
                file=source.file if side.files else "",
                columns=list(source.columns),
                holds=list(source.holds),
                layout=source.layout,
                id=list(source.id),
                ids_from=source.ids_from if side.files else None,
                row_number=source.row_number,
                first_row=1 if source.first_row else 0,
            )
            for source in side.entry.sources
        ]
        return cls(
            name=model.name,
            weight=None if math.isnan(weight) else weight,
            sources=sources,
            label=side.entry.label,
            scale=str(side.entry.scale),
            range=[min(lows), max(highs)] if has_range else None,
        )

    @property
    def entry(self) -> SideEntry:
        sources = tuple(Source(**source.model_dump()) for source in self.sources)
        return SideEntry(sources, Scale.parse(self.scale), self.label)

    def check(self, context: Context) -> None:
        task, scale = context.task, Scale.parse(self.scale)
        if scale:
            suits = task.exclusive if scale.transform == "counts" else not task.lists
            context.at("scale").require_task(suits, f"the scale {scale}")
        for place, source in enumerate(self.sources):
            known = task.lists or set(source.holds) <= {*task.classes, *task.targets}
            holds = context.at("sources", place, "holds")
            holds.require(known and all_distinct(source.holds), "it should name classes or targets, each once")
        context.at("range").require_task(self.range is not None or not task.numeric, "its value")
        if self.range:
            context.at("range").require(self.range[0] <= self.range[1], "it should run from low to high")
