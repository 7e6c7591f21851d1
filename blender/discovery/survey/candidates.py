"""What discovery starts from: the tables on offer, whatever was stated of them, and what they are wanted for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from blender.core.manifest import SideName, Source
from blender.core.options import Options
from blender.core.remarks import Problem, Remark
from blender.discovery.survey import names
from blender.discovery.survey.walk import File
from blender.metrics import Metric, ignores_scale
from blender.tables import Catalog, Table

MOST_TELLING_TITLES = 50  # in a wider table, one title such as pred_age is just a feature


@dataclass(frozen=True, eq=False)
class Candidate:
    """A table that may hold predictions. What an option, blend.toml, a keyword or a recipe stated is never guessed."""

    table: Table
    file: File | None = None  # None for an object in memory
    side: SideName | None = None
    model: str | None = None
    stated: Source | None = None  # those of its fields that are set
    label: str = ""  # the model's column, where only that is known

    def __str__(self) -> str:
        return self.table.name

    @property
    def stem(self) -> str:
        return self.file.stem if self.file else ""

    @cached_property
    def named_side(self) -> SideName | None:
        """The side that was stated, or that its names suggest."""
        if self.side or self.file is None:
            return self.side
        return names.side(self.table.part or self.stem, self.file.below)

    @cached_property
    def is_marked(self) -> bool:
        """Something says that it holds predictions, so a fault in it stops the run."""
        table = self.table
        if self.side or self.file is None:
            return True
        if names.labels_rank(self.stem) == 0 and names.has(self.stem, names.LABEL_WORDS):
            return False  # whatever its columns are called, such as survival_probability
        if table.header and len(table.titles) < MOST_TELLING_TITLES and any(map(names.is_prediction, table.titles)):
            return True
        if names.is_bookkeeping(self.stem):
            return False
        if is_named_as_prediction(self.file):
            return True
        return self.file.named and names.labels_rank(self.stem) is None and not names.is_test_features(self.stem)

    @cached_property
    def is_id_list(self) -> bool:
        titles = self.table.titles
        if len(titles) != 1:
            return False
        named = names.is_id_list(self.stem) or (not self.is_marked and names.is_id(titles[0]))
        return named and self.table.kind(titles[0]) != "fraction"

    def problem(self, message: str, side: SideName | None = None) -> Problem:
        files = (self.table.name,) if self.file else ()
        return Problem(self.table.name, message, files, side or self.named_side)


def is_named_as_prediction(file: File) -> bool:
    return any(map(names.says_prediction, [file.stem, *filter(names.is_telling, file.below)]))


@dataclass(frozen=True)
class Survey:
    options: Options
    catalog: Catalog
    candidates: tuple[Candidate, ...]
    labels: tuple[Candidate, ...] = ()  # as --train or y gave them
    sample: Table | None = None  # as --sample gave it
    objects: Mapping[str, Table] = field(default_factory=dict)  # per-row options and features, given in memory
    remarks: tuple[Remark, ...] = ()

    def without(self, tables: Iterable[Table]) -> Survey:
        """These turned out not to hold predictions. What was stated to hold some stays."""
        gone = set(tables)
        return replace(self, candidates=tuple(one for one in self.candidates if one.side or one.table not in gone))

    def named(self, side: SideName) -> list[Candidate]:
        return [one for one in self.candidates if one.named_side == side]


@dataclass(frozen=True)
class Goal:
    """What the metric, the method and the command already say about the predictions."""

    metric: Metric | None = None
    method: str = "auto"
    fuses_lists: bool = False  # the method does
    needs_test: bool = True
    fits: bool = False  # the weights are to be learned

    @property
    def answer(self) -> str | None:
        if self.metric:
            return self.metric.answer
        return "label" if self.method == "vote" else None

    @property
    def lists(self) -> bool:
        return self.fuses_lists or self.answer == "list"

    @property
    def scale_free(self) -> bool:
        return ignores_scale(self.metric, self.method)
