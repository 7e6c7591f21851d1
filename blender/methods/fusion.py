"""Votes and top-N list fusion.

A tie goes to the item with the best position in any one list, then to the earlier item in sorted order.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from blender.core.arrays import NO_ITEM, Array
from blender.core.spaces import settled
from blender.methods.base import Blend
from blender.metrics.decisions import plain_decision
from blender.solvers.batches import Batch, Source

Rule = Literal["log-position", "rrf", "borda", "vote"]
RULES: tuple[Rule, ...] = ("log-position", "rrf", "borda")
RRF_K = 60  # Cormack, Clarke and Buettcher (2009)


@dataclass(frozen=True)
class Fusion(Blend):
    weights: Array
    rule: Rule
    depth: int  # N, the longest list
    length: int  # of the fused lists

    def worth(self) -> Array:
        """What each position earns, from 1 at the top. A list that lacks the item gives 0."""
        position = np.arange(1.0, self.depth + 1)
        worth = {
            "log-position": np.log(self.depth + 1) - np.log(position),
            "rrf": 1 / (RRF_K + position),
            "borda": self.depth + 1 - position,
            "vote": (position == 1) * 1.0,
        }[self.rule]
        return worth / worth[0]

    def predict(self, batch: Batch) -> Array:
        members = self.needs()
        # A search fuses the same training rows many times, with weights that may be 0 for any member.
        members = np.arange(len(self.weights)) if batch.y.size else members
        tally = batch.kept(("tally", self.depth), lambda: _Tally.of(batch, members, self.depth))
        return tally.best(self.weights[members], self.worth(), self.length)


@dataclass(frozen=True)
class _Tally:
    """Each row's entries from all lists, sorted so that those of one item are neighbours."""

    items: Array  # (rows, slots)
    slots: Array  # flat: member * depth + position, or the last slot + 1 for padding and repeats
    starts: Array  # flat position of each item's first entry

    @classmethod
    def of(cls, batch: Batch, members: Array, depth: int) -> _Tally:
        width = len(members) * depth
        shift = width.bit_length()
        keys = np.full((len(batch), len(members), depth), NO_ITEM, np.int64)
        for place, member in enumerate(members):
            items = batch.pick(batch.source.members[member])[:depth]
            keys[:, place, : len(items)] = items.T
        keys = keys.reshape(len(batch), width) << shift | np.arange(width)
        keys.sort(axis=1)
        items, slots = (keys >> shift).astype(np.int32), (keys & (1 << shift) - 1).astype(np.int32)
        same, owner = items[:, 1:] == items[:, :-1], slots // depth
        slots[:, 1:][same & (owner[:, 1:] == owner[:, :-1])] = width
        slots[items == NO_ITEM] = width
        return cls(items, slots.ravel(), np.flatnonzero(np.pad(~same, ((0, 0), (1, 0)), constant_values=True)))

    def best(self, weights: Array, worth: Array, length: int) -> Array:
        (rows, width), depth = self.items.shape, len(worth)
        earned = np.append(np.outer(weights, worth), 0)
        position = np.where(earned > 0, np.arange(width + 1) % depth, depth)
        score = settled(np.add.reduceat(earned[self.slots], self.starts)).astype(np.int64)
        top = np.minimum.reduceat(position[self.slots], self.starts)
        shift = width.bit_length()
        keys = np.zeros(rows * width, np.int64)
        keys[self.starts] = (top - (score + 1) * depth) << shift  # negative for every item that earned anything
        keys = keys.reshape(rows, width) | np.arange(width)
        keys.sort(axis=1)
        chosen = keys[:, :length]
        return np.where(chosen < 0, np.take_along_axis(self.items, chosen & (1 << shift) - 1, axis=1), NO_ITEM).T


@dataclass(frozen=True)
class Vote(Blend):
    """Each member gives its weight to its plain label. The scores are the classes' shares, or the winning grade."""

    weights: Array

    def predict(self, batch: Batch) -> Array:
        task, members = batch.source.task, self.needs()
        decision = plain_decision(task, None, labels=True)
        shares = np.zeros((len(task.classes), len(task.targets), len(batch)))
        cells = np.indices(shares.shape[1:])
        for member in members:
            shares[decision.apply(batch.member(member)), *cells] += self.weights[member]
        if task.kind == "regression":
            return task.grades[settled(shares).argmax(axis=0)]
        return shares[1] if task.kind == "binary" else shares[:, 0]


def fuse(rule: Rule, source: Source, weights: Array, length: int) -> Fusion:
    depth = max(len(member) for member in source.members)
    return Fusion(weights, rule, depth, min(max(depth, length), depth * len(weights)))


def vote(source: Source, weights: Array, length: int) -> Blend:
    return fuse("vote", source, weights, length) if source.task.kind == "lists" else Vote(weights)
