"""The aligned arrays of all models, with their ids, classes, labels and folds.

Arrays are (columns, rows) everywhere inside the package, so that each column is contiguous.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Kind = Literal["regression", "binary", "multiclass", "lists"]
SPACED = ("", " ", "")
NO_ITEM = -1  # pads a list that is shorter than its array


@dataclass(frozen=True)
class Task:
    """What is predicted.

    kind        a model's array holds                  the labels hold
    regression  a number per target                    the same
    binary      a probability per target               0 or 1
    multiclass  a probability per class                one index into `classes`
    lists       indices into `classes`, best first     the true items' indices
    """

    kind: Kind
    targets: tuple[str, ...]
    classes: tuple[str, ...] = ()  # binary: negative, positive. Regression: the grades, if answers must be grades.

    @property
    def grades(self) -> Array:
        """Each class's value, or its position where classes are not numbers."""
        try:
            return np.array(self.classes, dtype=float)
        except ValueError:
            return np.arange(len(self.classes), dtype=float)

    @property
    def probabilities(self) -> bool:
        return self.kind in ("binary", "multiclass")

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of a model's columns."""
        return self.classes if self.kind == "multiclass" else self.targets

    def spread_out(self, y: Array) -> Array:
        """Labels in the shape of predictions: one-hot for multiclass."""
        return (y == np.arange(len(self.classes))[:, None]).astype(float) if self.kind == "multiclass" else y


@dataclass(frozen=True)
class Finding:
    """Something wrong or odd, with what was done about it."""

    kind: str
    model: str | None
    message: str
    remedy: str = ""
    left_out: bool = False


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


@dataclass(frozen=True)
class Form:
    """The look of the submission file."""

    columns: tuple[str, ...]
    id_columns: tuple[str, ...] = ()
    header: bool = True
    separator: str = ","
    spelling: tuple[str, ...] = ()  # of each class, where it is not the class's own name
    depth: int = 0  # the length of the sample's lists
    list_style: tuple[str, str, str] = SPACED  # before, between and after a list's items
    labels: bool = False  # it holds labels, whatever the metric
    long: bool = False  # lists as (user, item, score) rows
    outputs: tuple[int, ...] = ()  # the class or target that each value column holds

    @property
    def value_columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.columns if name not in self.id_columns)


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
    inputs: list[str] = field(default_factory=list)  # the files that were used

    @property
    def left_out(self) -> set[str | None]:
        return {finding.model for finding in self.findings if finding.left_out}

    @property
    def sound(self) -> list[Model]:
        left_out = self.left_out
        return [model for model in self.models if model.name not in left_out]


def thinned(rows: int, most: int) -> slice:
    """Evenly spaced rows, at most `most` of them. The step is odd, so it cannot fall in with alternating rows."""
    return slice(None, None, max(-(-rows // most), 1) | 1)


def take_rows(values: Array, index: Array) -> Array:
    """Of a (columns, rows) array, which may be a transposed view of the caller's own."""
    if values.flags.c_contiguous:
        return values.take(index, axis=1, mode="clip")
    return np.ascontiguousarray(
        values.T.take(index, axis=0, mode="clip").T if values.flags.f_contiguous else values[:, index]
    )
