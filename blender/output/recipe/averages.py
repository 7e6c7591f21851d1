"""The stored kinds of blend that are a weight for each member: averages, votes and the fusion of lists."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field

from blender.methods import Average, Fusion, Median, Vote
from blender.output.recipe.arrays import StoredArray, store_array
from blender.output.recipe.base import Archive, StoredKind
from blender.output.recipe.context import Context
from blender.output.recipe.spaces import StoredSpace

MAX_LIST_DEPTH = 2_000  # no longer list is read from a model, and fusing takes memory in proportion


class StoredAverage(StoredKind):
    fitted_class = Average

    type: Literal["average"]
    weights: StoredArray
    space: StoredSpace

    @classmethod
    def of(cls, fitted: Average, archive: Archive) -> Self:
        return cls(type="average", weights=store_array(fitted.weights, archive), space=StoredSpace.of(fitted.space))

    def build(self, context: Context, allow_ranks: bool = True) -> Average:
        context.require_task(not context.task.lists, "an average")
        weights = context.at("weights").shares(self.weights, signed=True)
        return Average(weights, self.space.build(context.at("space"), allow_ranks))


class StoredMedian(StoredKind):
    fitted_class = Median

    type: Literal["median"]
    weights: StoredArray

    @classmethod
    def of(cls, fitted: Median, archive: Archive) -> Self:
        return cls(type="median", weights=store_array(fitted.weights, archive))

    def build(self, context: Context) -> Median:
        context.require_task(not context.task.lists, "a median")
        return Median(context.at("weights").shares(self.weights))


class StoredVote(StoredKind):
    fitted_class = Vote

    type: Literal["vote"]
    weights: StoredArray

    @classmethod
    def of(cls, fitted: Vote, archive: Archive) -> Self:
        return cls(type="vote", weights=store_array(fitted.weights, archive))

    def build(self, context: Context) -> Vote:
        context.require_task(bool(context.task.classes), "a vote among classes")
        return Vote(context.at("weights").shares(self.weights))


class StoredFusion(StoredKind):
    fitted_class = Fusion

    type: Literal["fusion"]
    weights: StoredArray
    rule: Literal["log-position", "rrf", "borda", "vote"]
    depth: int = Field(ge=1, le=MAX_LIST_DEPTH)
    length: int

    @classmethod
    def of(cls, fitted: Fusion, archive: Archive) -> Self:
        weights = store_array(fitted.weights, archive)
        return cls(type="fusion", weights=weights, rule=fitted.rule, depth=fitted.depth, length=fitted.length)

    def build(self, context: Context) -> Fusion:
        context.require_task(context.task.lists, "the fusion of lists")
        longest = self.depth * context.members
        context.at("length").require(
            self.depth <= self.length <= longest, f"at this depth it should be from {self.depth} to {longest}"
        )
        return Fusion(context.at("weights").shares(self.weights), self.rule, self.depth, self.length)
