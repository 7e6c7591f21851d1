"""Votes and top-N list fusion.

A tie goes to the item with the best position in any one list, then to the earlier item in sorted order.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from blender.core.arrays import NO_ITEM, Array
from blender.core.spaces import quantised
from blender.methods.base import Blend
from blender.metrics import plain_decision
from blender.solvers import Batch, Source

Rule = Literal["log-position", "rrf", "borda", "vote"]
RULES: tuple[Rule, ...] = ("log-position", "rrf", "borda")
RRF_K = 60  # Cormack, Clarke and Buettcher (2009)


@dataclass(frozen=True)
class Fusion(Blend):
    weights: Array
    rule: Rule
    depth: int  # N, the longest list
    length: int  # of the fused lists

    decides = True

    def worth(self) -> Array:
        """What each position earns, from 1 at the top. A list that lacks the item gives 0."""
        position = np.arange(1.0, self.depth + 1)
        worth = {
            "log-position": np.log(self.depth + 1) - np.log(position),
            "rrf": 1 / (RRF_K + position),
            "borda": self.depth + 1 - position,
            "vote": (position == 1).astype(float),
        }[self.rule]
        return worth / worth[0]

    def predict(self, batch: Batch) -> Array:
        # A search fuses the same training rows many times, with weights that may be 0 for any member.
        members = np.arange(len(self.weights)) if batch.training else self.needs()
        tally = batch.cached(("tally", self.depth), lambda: _Tally.of(batch, members, self.depth))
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
        entries = np.full((len(batch), len(members), depth), NO_ITEM, np.int64)
        for place, member in enumerate(members):
            listed = batch.take(batch.source.members[member])[:depth]
            entries[:, place, : len(listed)] = listed.T
        items, slots = _sorted_with_places(entries.reshape(len(batch), width))
        items, slots = items.astype(np.int32), slots.astype(np.int32)
        same_item, owner = items[:, 1:] == items[:, :-1], slots // depth
        repeated = same_item & (owner[:, 1:] == owner[:, :-1])
        slots[:, 1:][repeated] = width
        slots[items == NO_ITEM] = width
        is_first = np.pad(~same_item, ((0, 0), (1, 0)), constant_values=True)
        return cls(items, slots.ravel(), np.flatnonzero(is_first))

    def best(self, weights: Array, worth: Array, length: int) -> Array:
        (rows, width), depth = self.items.shape, len(worth)
        earned = np.append(np.outer(weights, worth), 0)  # by slot
        position = np.where(earned > 0, np.arange(width + 1) % depth, depth)
        score = quantised(np.add.reduceat(earned[self.slots], self.starts)).astype(np.int64)
        best_position = np.minimum.reduceat(position[self.slots], self.starts)
        keys = np.zeros(rows * width, np.int64)
        keys[self.starts] = best_position - (score + 1) * depth  # negative for every item that earned anything
        keys, places = _sorted_with_places(keys.reshape(rows, width), length)
        return np.where(keys < 0, np.take_along_axis(self.items, places, axis=1), NO_ITEM).T


def _sorted_with_places(keys: Array, first: int | None = None) -> tuple[Array, Array]:
    """Each row's `first` smallest keys, and where they stood. `keys` is overwritten.

    With the place in a key's low bits, one plain sort does the work of a stable argsort, several times quicker.
    """
    bits = keys.shape[1].bit_length()
    keys <<= bits
    keys |= np.arange(keys.shape[1])
    keys.sort(axis=1)
    return keys[:, :first] >> bits, keys[:, :first] & ((1 << bits) - 1)


@dataclass(frozen=True)
class Vote(Blend):
    """Each member gives its weight to its plain label. The scores are the classes' shares, or the winning grade."""

    weights: Array

    decides = True

    def predict(self, batch: Batch) -> Array:
        task, members = batch.source.task, self.needs()
        decision = plain_decision(task, None, labels=True)
        shares = np.zeros((len(task.classes), len(task.targets), len(batch)))
        cells = np.indices(shares.shape[1:])
        for member in members:
            shares[decision.apply(batch.member(member)), *cells] += self.weights[member]
        return task.from_class_shares(shares)


def fuse(rule: Rule, source: Source, weights: Array, length: int) -> Fusion:
    depth = max(len(member) for member in source.members)
    return Fusion(weights, rule, depth, min(max(depth, length), depth * len(weights)))


def vote(source: Source, weights: Array, length: int) -> Blend:
    if source.task.lists:
        return fuse("vote", source, weights, length)
    return Vote(weights)
