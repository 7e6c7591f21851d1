"""A fitted stack: the linear part, plus each correction times its step size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.methods.base import Blend
from blender.methods.stack.bounds import Bounds
from blender.methods.stack.linear import Linear
from blender.solvers import Batch


class Correction:
    """Fitted to the gradient of the linear stack's loss."""

    def predict(self, batch: Batch, raw_prediction: Array) -> Array:
        """What to add to the linear stack's raw prediction."""
        raise NotImplementedError

    def weight_change(self, linear: Linear) -> Array:
        """What a whole step adds to each member's weight, as far as that can be said."""
        return np.zeros(len(linear.weights))


@dataclass(frozen=True)
class Stack(Blend):
    linear: Linear
    corrections: list[Correction]
    steps: Array
    bounds: Bounds | None = None

    @property
    def weights(self) -> Array:  # type: ignore[override]
        sized = zip(self.corrections, self.steps, strict=True)
        return self.linear.weights + sum(step * correction.weight_change(self.linear) for correction, step in sized)

    def needs(self) -> Array:
        return np.arange(len(self.linear.weights))

    def raw_prediction(self, batch: Batch) -> Array:
        linear = self.linear.raw_prediction(batch)
        sized = zip(self.corrections, self.steps, strict=True)
        return linear + sum(step * correction.predict(batch, linear) for correction, step in sized)

    def predict(self, batch: Batch) -> Array:
        raw_prediction = self.raw_prediction(batch)
        if self.bounds is None:
            return self.linear.space.back(raw_prediction)
        if len(wild := self.bounds.wild_rows(batch)):
            raw_prediction[:, wild] = self.raw_prediction(self.bounds.tamed(batch, wild))
        return self.bounds.apply(batch, self.linear.space.back(raw_prediction))
