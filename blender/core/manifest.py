"""The manifest: frozen data that says how to read everything. All guessing ends in it, and one loader follows it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from blender.core.form import Form
from blender.core.scales import NO_SCALE, Scale
from blender.core.task import Task

SideName = Literal["oof", "test"]
LayoutName = Literal["columns", "confidence", "list", "long", "ranked"]
SIDES: tuple[SideName, ...] = ("oof", "test")


class Stated(BaseModel):
    """A part of the manifest that blend.toml can state, where its keys have dashes."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=lambda name: name.replace("_", "-"),
        populate_by_name=True,
        coerce_numbers_to_str=True,
    )

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Source(Stated):
    """Some columns of one table, and how its rows are matched: by `id`, else by `row_number`, else by position.

    layout      the columns hold
    columns     a number or a label each
    confidence  a label, and the probability of that label
    list        items, best first: several to a cell, or one to a column
    long        an item and perhaps its score, in a row for each item of each id
    ranked      the same, with a rank in place of the score
    """

    file: str  # or the name of an object in memory, such as oof['lgbm']
    columns: tuple[str, ...] = ()
    holds: tuple[str, ...] = ()  # the class or target of each column of scores
    layout: LayoutName = "columns"
    id: tuple[str, ...] = ()
    ids_from: str | None = None  # the file that has the `id` columns, if this one has only the same row order
    row_number: str | None = None
    first_row: int = Field(default=0, ge=0, le=1)  # R counts from 1
    fold: str | None = None  # the column of fold numbers

    @field_validator("columns", "holds", "id", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str | int) else value

    @property
    def is_long(self) -> bool:
        return self.layout in ("long", "ranked")

    @property
    def has_lists(self) -> bool:
        return self.is_long or self.layout == "list"

    @property
    def by_position(self) -> bool:
        return not self.id and self.row_number is None

    def with_columns(self, *columns: str) -> Source:
        """Other columns of the same rows."""
        return self.but(columns=columns, holds=(), layout="columns", fold=None)

    def matched_like(self, other: Source) -> Source:
        """With the other's way of matching rows."""
        return self.but(id=other.id, ids_from=other.ids_from, row_number=other.row_number, first_row=other.first_row)

    @property
    def states_rows(self) -> bool:
        """blend.toml says how its rows are matched, if only by `id = []`."""
        return not self.model_fields_set.isdisjoint({"id", "row_number"})


@dataclass(frozen=True)
class SideEntry:
    """A model's OOF or test predictions. Several sources are its folds."""

    sources: tuple[Source, ...]
    scale: Scale = NO_SCALE
    label: str = ""  # which model this is, in a table that holds several

    @property
    def place(self) -> str:
        """As a message names it."""
        file = self.sources[0].file
        return f"{file}, column {self.label}" if self.label else file

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(source.file for source in self.sources))


@dataclass(frozen=True)
class ModelEntry:
    name: str
    oof: SideEntry | None = None
    test: SideEntry | None = None

    @property
    def sides(self) -> dict[SideName, SideEntry]:
        return {name: side for name in SIDES if (side := getattr(self, name))}

    def with_sides(self, change: Callable[[SideName, SideEntry], SideEntry]) -> ModelEntry:
        sides = {name: change(name, side) for name, side in self.sides.items()}
        return ModelEntry(self.name, sides.get("oof"), sides.get("test"))


@dataclass(frozen=True)
class Encoding:
    """How one original feature becomes numbers: standardised, or one indicator for each common level."""

    name: str
    mean: float = 0.0
    spread: float = 1.0
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Manifest:
    task: Task  # for lists, without the items: those come with the lists
    form: Form
    models: tuple[ModelEntry, ...]
    labels: tuple[Source, ...] = ()  # together they give the training rows
    sample: str | None = None
    test_rows: Source | None = None  # its ids, and any other columns, are copied into the submission
    per_row: Mapping[str, Source] = field(default_factory=dict)  # sample_weight, folds, groups and time
    features: Mapping[SideName, Source] = field(default_factory=dict)
    encodings: tuple[Encoding, ...] = ()  # of the features, where a recipe has fixed them

    def sources(self, side: SideName) -> list[Source]:
        return [source for model in self.models if side in model.sides for source in model.sides[side].sources]

    @property
    def files(self) -> list[str]:
        """All that is read, each once."""
        sources = [*self.labels, *self.sources("oof"), *self.sources("test"), self.test_rows]
        sources += [*self.per_row.values(), *self.features.values()]
        files = [file for source in sources if source for file in (source.file, source.ids_from)]
        return [file for file in dict.fromkeys([self.sample, *files]) if file]
