"""The stored kinds of decision. Each says what it `gives`, which the submission's form must be able to hold."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from blender.core.decisions import Clip, Cuts, FirstItems, Likeliest, TopClasses
from blender.output.recipe.arrays import StoredArray, store_array, store_optional_array
from blender.output.recipe.base import MAX_LIST_LENGTH, Archive, StoredKind
from blender.output.recipe.context import Context

Answers = Literal["numbers", "labels", "lists"]
ListLength = Annotated[int, Field(ge=1, le=MAX_LIST_LENGTH)]


class StoredClip(StoredKind):
    fitted_class = Clip
    gives: ClassVar[Answers] = "numbers"

    type: Literal["clip"]
    low: float | None
    high: float | None
    normalise: bool

    @classmethod
    def of(cls, fitted: Clip, archive: Archive) -> Self:
        return cls(type="clip", low=fitted.low, high=fitted.high, normalise=fitted.normalise)

    def build(self, context: Context) -> Clip:
        context.require_task(not context.task.lists, "clipping")
        context.require(self.low is None or self.high is None or self.low <= self.high, "low is above high")
        context.at("normalise").require_task(context.task.exclusive or not self.normalise, "normalising")
        return Clip(self.low, self.high, self.normalise)


class StoredThresholds(StoredKind):
    fitted_class = Cuts
    gives: ClassVar[Answers] = "labels"

    type: Literal["thresholds"]
    thresholds: StoredArray
    grades: StoredArray | None
    learned: bool

    @classmethod
    def of(cls, fitted: Cuts, archive: Archive) -> Self:
        return cls(
            type="thresholds",
            thresholds=store_array(fitted.cuts, archive),
            grades=store_optional_array(fitted.grades, archive),
            learned=fitted.learned,
        )

    def build(self, context: Context) -> Cuts:
        task = context.task
        context.require_task(bool(task.classes), "a threshold")
        thresholds = context.at("thresholds").rising(self.thresholds, (None, len(task.classes) - 1))
        context.at("thresholds").require(
            len(thresholds) in (1, len(task.targets)), "it should have one row, or one for each target"
        )
        context.at("grades").require_task((self.grades is not None) == task.exclusive, "its value")
        grades = None
        if self.grades is not None:
            grades = context.at("grades").floats(self.grades, (len(task.classes),))
            context.at("grades").require(np.array_equal(grades, task.grades), "they differ from the task's classes")
        return Cuts(thresholds, grades, self.learned)


class StoredArgmax(StoredKind):
    fitted_class = Likeliest
    gives: ClassVar[Answers] = "labels"

    type: Literal["argmax"]
    factors: StoredArray | None

    @classmethod
    def of(cls, fitted: Likeliest, archive: Archive) -> Self:
        return cls(type="argmax", factors=store_optional_array(fitted.factors, archive))

    def build(self, context: Context) -> Likeliest:
        context.require_task(context.task.exclusive, "argmax")
        if self.factors is None:
            return Likeliest()
        return Likeliest(context.at("factors").positive(self.factors, (context.columns,)))


class StoredTopClasses(StoredKind):
    fitted_class = TopClasses
    gives: ClassVar[Answers] = "lists"

    type: Literal["top-k"]
    k: ListLength

    @classmethod
    def of(cls, fitted: TopClasses, archive: Archive) -> Self:
        return cls(type="top-k", k=fitted.k)

    def build(self, context: Context) -> TopClasses:
        context.require_task(context.task.probabilities, "top-k")
        return TopClasses(self.k)


class StoredFirstItems(StoredKind):
    fitted_class = FirstItems
    gives: ClassVar[Answers] = "lists"

    type: Literal["first-k"]
    k: ListLength | None

    @classmethod
    def of(cls, fitted: FirstItems, archive: Archive) -> Self:
        return cls(type="first-k", k=fitted.k)

    def build(self, context: Context) -> FirstItems:
        context.require_task(context.task.lists, "first-k")
        return FirstItems(self.k)


StoredDecision = Annotated[
    StoredClip | StoredThresholds | StoredArgmax | StoredTopClasses | StoredFirstItems, Field(discriminator="type")
]
