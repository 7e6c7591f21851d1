"""A fitted stack: the linear part, plus each correction times its step size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.methods.base import Blend
from blender.methods.stack.linear import Linear
from blender.solvers import Batch


class Correction:
    """Fitted to the gradient of the linear stack's loss."""

    def predict(self, batch: Batch, raw_prediction: Array) -> Array:
        """What to add to the linear stack's raw prediction."""
        raise NotImplementedError


@dataclass(frozen=True)
class Stack(Blend):
    linear: Linear
    corrections: list[Correction]
    steps: Array

    @property
    def weights(self) -> Array:  # type: ignore[override]
        return self.linear.weights

    def needs(self) -> Array:
        return np.arange(len(self.weights))

    def predict(self, batch: Batch) -> Array:
        raw_prediction = self.linear.raw_prediction(batch)
        sized = zip(self.corrections, self.steps, strict=True)
        total = sum(step * correction.predict(batch, raw_prediction) for correction, step in sized)
        return self.linear.space.back(raw_prediction + total)
