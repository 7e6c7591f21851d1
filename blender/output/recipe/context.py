"""What a fitted part must agree with: the task, the number of members and the features."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import Array
from blender.core.task import Task
from blender.output.recipe.arrays import StoredArray
from blender.output.recipe.base import Archive, Invalid, Place

Shape = tuple[int | None, ...]  # None stands for any length

ROUNDING = 1e-6  # the relative slack in a rule that fitted numbers keep exactly but for rounding


@dataclass(frozen=True)
class Context:
    task: Task
    members: int
    features: int  # the columns that the original features are encoded as
    archive: Archive
    place: Place = ()

    @property
    def columns(self) -> int:
        """Of one model's predictions."""
        return len(self.task.outputs)

    def at(self, *keys: str | int) -> Context:
        return replace(self, place=(*self.place, *keys))

    def require(self, holds: bool | np.bool_, problem: str) -> None:
        if not holds:
            raise Invalid(self.place, problem)

    def require_task(self, suits: bool, what: str) -> None:
        self.require(suits, f"{what} does not suit this {self.task.kind} task")

    def floats(self, stored: StoredArray, shape: Shape) -> Array:
        values = self._array(stored, shape)
        self.require(values.dtype.kind == "f", "it should hold floats")
        self.require(np.isfinite(values).all(), "it holds a number that is not finite")
        return values

    def positive(self, stored: StoredArray, shape: Shape) -> Array:
        values = self.floats(stored, shape)
        self.require((values > 0).all(), "its numbers should be above 0")
        return values

    def rising(self, stored: StoredArray, shape: Shape) -> Array:
        """Floats that never fall along the last axis."""
        values = self.floats(stored, shape)
        earlier, later = values[..., :-1], values[..., 1:]
        self.require((later >= earlier - ROUNDING * np.abs(earlier)).all(), "its numbers should be in rising order")
        return values

    def indices(self, stored: StoredArray, shape: Shape, below: int) -> Array:
        values = self._array(stored, shape)
        self.require(values.dtype.kind == "i", "it should hold whole numbers")
        self.require(((values >= 0) & (values < below)).all(), f"its numbers should run from 0 to {below - 1}")
        return values

    def member_indices(self, stored: StoredArray) -> Array:
        members = self.indices(stored, (None,), self.members)
        self.require(len(np.unique(members)) == len(members), "it names a model twice")
        return members

    def shares(self, stored: StoredArray, signed: bool = False) -> Array:
        """A weight for each member, with a sum of 1."""
        weights = self.floats(stored, (self.members,))
        with np.errstate(over="ignore", invalid="ignore"):
            self.require(abs(weights.sum() - 1) < ROUNDING, "the weights should sum to 1")
        self.require(signed or weights.min() > -ROUNDING, "a weight is negative")
        return weights

    def _array(self, stored: StoredArray, shape: Shape) -> Array:
        try:
            values = stored.load(self.archive)
        except ValueError as error:
            raise Invalid(self.place, str(error)) from None
        fits = values.ndim == len(shape) and all(
            actual > 0 if wanted is None else actual == wanted
            for actual, wanted in zip(values.shape, shape, strict=True)
        )
        self.require(fits, f"its shape is {_shown(values.shape)}, and should be {_shown(shape)}")
        return values


def _shown(shape: Shape) -> str:
    return "(" + ", ".join("1 or more" if length is None else str(length) for length in shape) + ")"
