"""The part of a confusion matrix that label metrics need."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from blender.core.arrays import Array


class Counts(NamedTuple):
    """The diagonal and the two margins, each (..., classes). Leading axes let many thresholds be scored at once."""

    correct: Array
    predicted: Array
    true: Array

    @classmethod
    def of(cls, y: Array, answer: Array, weight: Array | None, classes: int) -> Counts:
        is_correct = y == answer
        correct = np.bincount(y, is_correct if weight is None else is_correct * weight, classes)
        predicted, true = np.bincount(answer, weight, classes), np.bincount(y, weight, classes)
        return cls(correct, predicted.astype(float), true.astype(float))


CountScore = Callable[[Counts], Array]  # higher is better
