"""Averages with fixed weights: mean, geometric, logit, rank and median."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.core.spaces import PLAIN, Space, log_odds, normalised
from blender.methods.base import Blend
from blender.solvers.batches import Batch, Source


@dataclass(frozen=True)
class Average(Blend):
    """back(sum of weight * to(member)), in double precision and member by member, so equal rows stay tied."""

    weights: Array
    space: Space = PLAIN

    def predict(self, batch: Batch) -> Array:
        first, *others = self.needs()
        total = self.weights[first] * batch.member(first, self.space)
        for member in others:
            total += self.weights[member] * batch.member(member, self.space)
        scores = self.space.back(total)
        return normalised(scores) if self.space.name == "log" and batch.source.task.kind == "multiclass" else scores

    @property
    def ranks(self) -> bool:
        return self.space.name == "rank"


@dataclass(frozen=True)
class Median(Blend):
    """The value with half the weight on either side; between two such values, their mean."""

    weights: Array

    def predict(self, batch: Batch) -> Array:
        members = self.needs()
        values = np.stack([batch.member(member) for member in members], axis=-1)
        order = values.argsort(axis=-1)
        total = self.weights[members][order].cumsum(axis=-1)
        middle = np.stack([(total < 0.5 + nudge).sum(axis=-1) for nudge in (-1e-9, 1e-9)], axis=-1)
        return np.take_along_axis(values, np.take_along_axis(order, middle, axis=-1), axis=-1).mean(axis=-1)


def mean(source: Source, weights: Array, length: int) -> Blend:
    return Average(weights)


def median(source: Source, weights: Array, length: int) -> Blend:
    return Median(weights)


def geometric(source: Source, weights: Array, length: int) -> Blend:
    return Average(weights, Space("log"))


def logit(source: Source, weights: Array, length: int) -> Blend:
    return Average(weights, log_odds(source.task))


def rank(source: Source, weights: Array, length: int) -> Blend:
    return Average(weights, Space("rank"))
