"""Evenly spaced rows of every model, centred, with the sums of products that most checks start from."""

from __future__ import annotations

import copy

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.findings import Finding
from blender.core.library import Library, Model, Side

MOST_ROWS = 6_000
FEWEST_ROWS = 30  # below this, nothing short of the obvious can be told from chance


class Sample:
    def __init__(self, library: Library) -> None:
        sound, self.task = library.sound, library.task
        self.models = [model for model in sound if model.oof]
        self.tested = [model for model in sound if model.test]
        most = max(MOST_ROWS // max(len(self.task.outputs) // 8, 1), 500)
        columns = len(self.task.outputs)

        def stacked(sides: list[Side]) -> Array:
            parts = [side.values[:, subsample(side.values.shape[1], most)] for side in sides]
            return np.array(parts, dtype=float) if parts else np.empty((0, columns, 0))

        oof, test = stacked([m.oof for m in sound if m.oof]), stacked([m.test for m in sound if m.test])
        y = None
        if self.models and library.y is not None:
            y = self.task.spread_out(library.y[:, subsample(library.y.shape[1], most)])
        if y is None and not len(test):
            y = np.zeros((columns, 1))
        # One origin and unit for each column, the same on both sides. Stray values are held near the labels' range.
        typical = np.median(test[:25], axis=0) if y is None else y
        origin, unit = typical.mean(axis=1, keepdims=True), typical.std(axis=1, keepdims=True)
        unit = np.ones_like(unit) if self.task.probabilities else np.where(unit > 0, unit, 1)
        self.y = (typical - origin) / unit
        reach = np.inf if self.task.probabilities else 2 * np.abs(self.y).max() + 3
        for side in (oof, test):
            side -= origin
            side /= unit
            np.clip(side, -reach, reach, out=side)
        self.oof, self.test, self.origin, self.level = oof, test, origin, origin / unit
        self.covariance = covariance(np.concatenate([oof, self.y[None]])) if self.models else np.empty((0, 0))

    @property
    def rows(self) -> int:
        return self.oof.shape[2]

    @property
    def test_rows(self) -> int:
        return self.test.shape[2]

    def without(self, names: set[str | None]) -> Sample:
        ours = [place for place, model in enumerate(self.models) if model.name not in names]
        theirs = [place for place, model in enumerate(self.tested) if model.name not in names]
        if len(ours) == len(self.models) and len(theirs) == len(self.tested):
            return self
        rest = copy.copy(self)
        rest.models, rest.tested = [self.models[p] for p in ours], [self.tested[p] for p in theirs]
        rest.oof, rest.test = self.oof[ours], self.test[theirs]
        rest.covariance = self.covariance[np.ix_([*ours, -1], [*ours, -1])] if self.models else self.covariance
        return rest

    def paired(self) -> tuple[list[int], list[int]]:
        """The places in `oof` and in `test` of the models that have both."""
        tested = {model.name: place for place, model in enumerate(self.tested)}
        ours = [place for place, model in enumerate(self.models) if model.name in tested]
        return ours, [tested[self.models[place].name] for place in ours]

    @property
    def correlation(self) -> Array:
        """Of the models' OOFs; the last row and column are the labels'."""
        return correlation_of(self.covariance)


def covariance(members: Array) -> Array:
    """Between (members, columns, rows), each column about its own mean."""
    flat, means = members.reshape(len(members), -1), members.mean(axis=2)
    return flat @ flat.T / flat.shape[1] - means @ means.T / means.shape[1]


def correlation_of(covariances: Array) -> Array:
    spread = np.sqrt(np.maximum(np.diag(covariances), 1e-14))
    return np.clip(covariances / np.outer(spread, spread), -1, 1)


def unsound(kind: str, model: Model, symptom: str, remedy: str) -> Finding:
    return Finding(kind, model.name, f"{model.place} {symptom}.", remedy, left_out=True)
