"""The aligned arrays of all models, with their ids, classes, labels and folds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from blender.core.arrays import Array
from blender.core.findings import Finding
from blender.core.form import Form
from blender.core.task import Task


@dataclass(frozen=True)
class Side:
    """A model's OOF or test predictions, and where they came from."""

    values: Array
    files: tuple[str, ...] = ()  # several are the folds of one model
    column: str = ""  # which of a wide file's models this is
    scale: str = ""  # the conversion that brought the values to the target's scale
    order: tuple[int, ...] = ()  # the columns as they were given, if the labels showed another order
    hard: bool = False  # labels, not scores

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest value; NaN if any is missing."""
        return float(self.values.min()), float(self.values.max())


@dataclass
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
class Encoding:
    """How one original feature becomes numbers: standardised, or one indicator for each common level."""

    name: str
    mean: float = 0.0
    spread: float = 1.0
    levels: tuple[str, ...] = ()


@dataclass
class Library:
    task: Task
    models: list[Model]
    form: Form
    y: Array | None = None
    train_ids: dict[str, Any] = field(default_factory=dict)  # Arrow text by column name
    test_ids: dict[str, Any] = field(default_factory=dict)
    order: Array | None = None  # training rows run in id order; this is where each stood in the labels
    weight: Array | None = None
    folds: Array | None = None
    groups: Array | None = None
    time: Array | None = None
    encodings: tuple[Encoding, ...] = ()
    train_features: Array | None = None
    test_features: Array | None = None
    label_values: Array | None = None  # each class as the caller's `y` held it
    id_values: dict[str, Array] = field(default_factory=dict)  # the test ids as the caller held them
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # the inferences made in reading
    skipped: dict[str, str] = field(default_factory=dict)  # file: why
    by_position: bool = False  # OOF files were matched to the labels without ids
    sample_file: str | None = None
    inputs: list[str] = field(default_factory=list)  # the files that were used

    @property
    def left_out(self) -> set[str | None]:
        return {finding.model for finding in self.findings if finding.left_out}

    @property
    def sound(self) -> list[Model]:
        left_out = self.left_out
        return [model for model in self.models if model.name not in left_out]

    def with_findings(self, findings: Iterable[Finding]) -> Library:
        return replace(self, findings=[*self.findings, *findings])
