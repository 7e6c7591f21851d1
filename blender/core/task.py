"""What is predicted: a class for each kind of task. Other code asks a task what it needs, and never which it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from blender.core.arrays import Array


@dataclass(frozen=True)
class Task:
    """Each subclass says what a model's (columns, rows) array and the labels' array hold."""

    targets: tuple[str, ...]
    classes: tuple[str, ...] = ()

    kind: ClassVar[str]  # its name in blend.toml, recipes and JSON
    probabilities: ClassVar[bool] = False  # predictions lie in [0, 1]
    exclusive: ClassVar[bool] = False  # the columns are the classes, and a row sums to 1
    lists: ClassVar[bool] = False  # predictions are ranked items, which cannot be averaged

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of a model's columns."""
        return self.targets

    @property
    def numeric(self) -> bool:
        """Predictions and labels are numbers on the target's own scale."""
        return not (self.probabilities or self.lists)

    @property
    def positive(self) -> str | None:
        """The class whose probability each column holds, where there is one such class."""
        return None

    @property
    def grades(self) -> Array:
        """Each class's value, or its position where classes are not numbers."""
        try:
            return np.array(self.classes, dtype=float)
        except ValueError:
            return np.arange(len(self.classes), dtype=float)

    def spread_out(self, y: Array) -> Array:
        """Labels in the shape of predictions."""
        return y

    def strata(self, y: Array) -> Array | None:
        """Each row's class, where folds should hold the classes in equal shares."""
        return None


@dataclass(frozen=True)
class Regression(Task):
    """A number for each target. `classes` are the grades, if the answers must be grades."""

    kind = "regression"


@dataclass(frozen=True)
class Binary(Task):
    """A probability for each target, whose labels are 0 or 1. `classes` are the negative and the positive."""

    kind = "binary"
    probabilities = True

    @property
    def positive(self) -> str:
        return self.classes[1]

    def strata(self, y: Array) -> Array:
        rarest_target = np.argmin(y.sum(axis=1))
        return y[rarest_target].astype(np.int8)


@dataclass(frozen=True)
class Multiclass(Task):
    """A probability for each class. A label is an index into `classes`."""

    kind = "multiclass"
    probabilities = True
    exclusive = True

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.classes

    def spread_out(self, y: Array) -> Array:
        return (y == np.arange(len(self.classes))[:, None]).astype(float)

    def strata(self, y: Array) -> Array:
        return y[0].astype(np.int32)


@dataclass(frozen=True)
class Lists(Task):
    """Indices into `classes`, best first. The labels are the true items' indices."""

    kind = "lists"
    lists = True


TASKS: dict[str, type[Task]] = {task.kind: task for task in (Regression, Binary, Multiclass, Lists)}
