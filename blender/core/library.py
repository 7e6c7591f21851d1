"""The aligned arrays of all models, with their ids, classes, labels and folds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from blender.core.arrays import Array
from blender.core.findings import Finding
from blender.core.form import Form
from blender.core.manifest import Encoding, Manifest, SideEntry
from blender.core.task import Task


@dataclass(frozen=True)
class Side:
    """A model's OOF or test predictions, and where they came from."""

    values: Array
    entry: SideEntry
    files: tuple[str, ...] = ()  # none for predictions in memory
    hard: bool = False  # labels, not scores
    # What the audit needs to choose the training rows and folds:
    missing: Array | None = None  # the rows without a prediction, if there are any
    blank: Mapping[int, Array] | None = None  # for 0 and for -1, the rows that were saved as just that
    folds: Array | None = None  # its own fold of each row

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest value; NaN if any is missing."""
        return float(self.values.min()), float(self.values.max())


@dataclass(frozen=True)
class Model:
    name: str
    oof: Side | None = None
    test: Side | None = None

    @property
    def sides(self) -> list[Side]:
        return [side for side in (self.oof, self.test) if side]

    @property
    def place(self) -> str:
        """The model as a message should name it."""
        files = [side.files[0] for side in self.sides if side.files]
        return f"{self.name} ({', '.join(files)})" if files else self.name


@dataclass(frozen=True)
class Library:
    manifest: Manifest  # how it was read
    task: Task
    models: tuple[Model, ...]
    y: Array | None = None
    train_ids: dict[str, Any] = field(default_factory=dict)  # Arrow text by column name
    test_ids: dict[str, Any] = field(default_factory=dict)
    order: Array | None = None  # training rows run in id order; this is where each stood in the labels
    uncut: Library | None = None  # if some training rows are not used: with all of them, and without models
    weight: Array | None = None
    folds: Array | None = None
    groups: Array | None = None
    time: Array | None = None
    encodings: tuple[Encoding, ...] = ()
    train_features: Array | None = None
    test_features: Array | None = None
    label_values: Array | None = None  # each class as the caller's `y` held it
    id_values: Mapping[str, Array] = field(default_factory=dict)  # the test ids as the caller held them
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()  # what was inferred in reading
    skipped: Mapping[str, str] = field(default_factory=dict)  # file: why
    inputs: Mapping[str, Path] = field(default_factory=dict)  # the files that were read, and where they really lie

    @property
    def form(self) -> Form:
        return self.manifest.form

    @property
    def by_position(self) -> bool:
        """Some OOFs were matched to the labels without ids."""
        borrowed = any(source.ids_from for source in self.manifest.labels)
        return borrowed or any(source.by_position for source in self.manifest.sources("oof"))

    @property
    def left_out(self) -> set[str | None]:
        return {finding.model for finding in self.findings if finding.left_out}

    @property
    def sound(self) -> list[Model]:
        left_out = self.left_out
        return [model for model in self.models if model.name not in left_out]

    def with_findings(self, findings: Iterable[Finding]) -> Library:
        return replace(self, findings=(*self.findings, *findings))

    def with_note(self, note: str) -> Library:
        return replace(self, notes=(*self.notes, note))
