"""What is predicted: a class for each kind of task. Other code asks a task what it needs, and never which it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from blender.core.arrays import NO_ITEM, Array
from blender.core.decisions import Clip, Cuts, Decision, FirstItems, Likeliest, TopClasses
from blender.core.losses import BinaryLogLoss, LogisticLoss, Loss, MulticlassLogLoss, SoftmaxLoss, SquaredError
from blender.core.spaces import PLAIN, Space, quantised


@dataclass(frozen=True)
class Task:
    """Each subclass says what a model's (columns, rows) array and the labels' array `y` hold.

    The defaults are those of numbers, with a column of predictions for each column of labels. `likelihood` has no
    default, so that no task is fitted by a loss that it did not choose.
    """

    targets: tuple[str, ...]
    classes: tuple[str, ...] = ()

    kind: ClassVar[str]  # its name in blend.toml, recipes and JSON
    probabilities: ClassVar[bool] = False  # predictions lie in [0, 1]
    exclusive: ClassVar[bool] = False  # the columns are the classes, and a row sums to 1
    lists: ClassVar[bool] = False  # predictions are ranked items, which cannot be averaged
    coded_labels: ClassVar[bool] = False  # `y` holds indices into `classes`

    # What the arrays hold.

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of a model's columns."""
        return self.targets

    @property
    def numeric(self) -> bool:
        """Predictions and labels are numbers on the target's own scale."""
        return not (self.probabilities or self.lists)

    @property
    def binary_columns(self) -> bool:
        """Each column is the probability of a yes-or-no label of its own."""
        return self.probabilities and not self.exclusive

    @property
    def positive(self) -> str | None:
        """The class whose probability each column holds, where there is one such class."""
        return None

    @property
    def description(self) -> str:
        """For messages."""
        if self.exclusive:
            return f"{len(self.classes):,} classes"
        if self.lists:
            return "lists"
        return "numbers" if self.positive is None else "two classes"

    @property
    def grades(self) -> Array:
        """Each class's value, or its position where classes are not numbers."""
        try:
            return np.array(self.classes, dtype=float)
        except ValueError:
            return np.arange(len(self.classes), dtype=float)

    # The labels, in the forms that losses, metrics and splitters take.

    def spread_out(self, y: Array) -> Array:
        """Labels in the shape of predictions."""
        return y

    def class_indices(self, y: Array) -> Array:
        if self.coded_labels:
            return y.astype(np.intp)
        return np.searchsorted(self.grades, y)

    def true_items(self, y: Array) -> Array:
        """What a ranked list should name, as (items, rows), padded with NO_ITEM."""
        return y

    def strata(self, y: Array) -> Array | None:
        """Each row's class, where folds should hold the classes in equal shares."""
        return None

    # Fitting.

    def link(self, floor: float) -> Space:
        """The space of stacking and calibration, where any value is valid. `floor` keeps certainties finite."""
        return PLAIN

    def likelihood(self, space: Space) -> Loss:
        """The negative log-likelihood of predictions that are in `space`: as they are, or in the task's link."""
        raise NotImplementedError

    def from_class_shares(self, shares: Array) -> Array:
        """A prediction, from each class's share of a vote or of a classifier's belief: (classes, targets, rows)."""
        return self.grades[quantised(shares).argmax(axis=0)]

    # The plain decisions, which learn nothing. None where the task has no such answer.

    def score_decision(self, non_negative: bool, normalise: bool) -> Decision:
        """Keeps the scores, within their valid range."""
        if self.probabilities:
            return Clip(0.0, 1.0, normalise=normalise and self.exclusive)
        return Clip(0.0) if non_negative else Clip()

    def label_decision(self) -> Decision | None:
        if not self.classes:
            return None
        midpoints = (self.grades[1:] + self.grades[:-1]) / 2
        return Cuts(midpoints[None])

    def list_decision(self, length: int) -> Decision | None:
        """A length of 0 asks for all items."""
        if not self.probabilities:
            return None
        return TopClasses(length or len(self.outputs))


@dataclass(frozen=True)
class Regression(Task):
    """A number for each target. `classes` are the grades, if the answers must be grades."""

    kind = "regression"

    def likelihood(self, space: Space) -> Loss:
        return SquaredError(space)


@dataclass(frozen=True)
class Binary(Task):
    """A probability for each target, whose labels are 0 or 1. `classes` are the negative and the positive."""

    kind = "binary"
    probabilities = True
    coded_labels = True

    @property
    def positive(self) -> str:
        return self.classes[1]

    def true_items(self, y: Array) -> Array:
        return np.where(y > 0, np.arange(len(y))[:, None], NO_ITEM)

    def strata(self, y: Array) -> Array:
        rarest_target = np.argmin(y.sum(axis=1))
        return y[rarest_target].astype(np.int8)

    def link(self, floor: float) -> Space:
        return Space("logit", floor)

    def likelihood(self, space: Space) -> Loss:
        return BinaryLogLoss() if space == PLAIN else LogisticLoss()

    def from_class_shares(self, shares: Array) -> Array:
        return shares[1]

    def label_decision(self) -> Decision:
        return Cuts(np.array([[0.5]]))


@dataclass(frozen=True)
class Multiclass(Task):
    """A probability for each class. A label is an index into `classes`."""

    kind = "multiclass"
    probabilities = True
    exclusive = True
    coded_labels = True

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.classes

    def spread_out(self, y: Array) -> Array:
        return (y == np.arange(len(self.classes))[:, None]).astype(float)

    def strata(self, y: Array) -> Array:
        return y[0].astype(np.int32)

    def link(self, floor: float) -> Space:
        return Space("softmax", floor)

    def likelihood(self, space: Space) -> Loss:
        return MulticlassLogLoss() if space == PLAIN else SoftmaxLoss()

    def from_class_shares(self, shares: Array) -> Array:
        return shares[:, 0]

    def label_decision(self) -> Decision:
        return Likeliest()


@dataclass(frozen=True)
class Lists(Task):
    """Indices into `classes`, best first. The labels are the true items' indices."""

    kind = "lists"
    lists = True
    coded_labels = True

    def score_decision(self, non_negative: bool, normalise: bool) -> Decision:
        return FirstItems(None)

    def label_decision(self) -> Decision:
        return FirstItems(1)

    def list_decision(self, length: int) -> Decision:
        return FirstItems(length or None)


TASKS: dict[str, type[Task]] = {task.kind: task for task in (Regression, Binary, Multiclass, Lists)}
