"""Averages with fixed weights: mean, geometric, logit, rank and median."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.core.spaces import PLAIN, Space, normalised
from blender.methods.base import Blend
from blender.solvers import Batch, Source

LOGIT_FLOOR = 1e-15  # keeps the log-odds of a certainty finite, and changes nothing else
HALF = (0.5 - 1e-9, 0.5 + 1e-9)  # from both sides, so that a median between two values is found despite rounding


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
        if self.space.name == "log" and batch.source.task.exclusive:  # geometric means do not sum to 1
            return normalised(scores)
        return scores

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
        middle = np.stack([(total < half).sum(axis=-1) for half in HALF], axis=-1)
        return np.take_along_axis(values, np.take_along_axis(order, middle, axis=-1), axis=-1).mean(axis=-1)


def mean(source: Source, weights: Array, length: int) -> Blend:
    return Average(weights)


def median(source: Source, weights: Array, length: int) -> Blend:
    return Median(weights)


def geometric(source: Source, weights: Array, length: int) -> Blend:
    return Average(weights, Space("log"))


def logit(source: Source, weights: Array, length: int) -> Blend:
    return Average(weights, source.task.link(LOGIT_FLOOR))


def rank(source: Source, weights: Array, length: int) -> Blend:
    return Average(weights, Space("rank"))
