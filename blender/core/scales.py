"""The scales that predictions may be saved on, other than the target's."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.core.spaces import normalised, sigmoid, softmax

DESCRIPTIONS = {
    "none": "",
    "log": "logs",
    "log1p": "log(1 + x)",
    "log10": "logs to base 10",
    "sqrt": "square roots",
    "logit": "log-odds",
    "counts": "counts",
}
LARGEST_EXPONENT = 700  # exp overflows a little above it


@dataclass(frozen=True)
class Scale:
    """To reach the target's scale, multiply by `factor`, then undo `transform`."""

    transform: str = "none"
    factor: float = 1.0

    @classmethod
    def parse(cls, text: object) -> Scale:
        """From `logit`, `0.01` or `0.001 logit`."""
        words = str(text).lower().split()
        transform = words.pop() if words and words[-1] in DESCRIPTIONS else None
        try:
            (factor,) = map(float, words or ["1" if transform else ""])
        except ValueError:
            factor = math.nan
        if not (math.isfinite(factor) and factor):
            raise ValueError(f"{text!r} is no scale. Give {', '.join(DESCRIPTIONS)}, or a factor such as 0.01")
        return cls(transform or "none", factor)

    def __str__(self) -> str:
        if self.factor == 1:
            return self.transform
        return repr(self.factor) if self.transform == "none" else f"{self.factor!r} {self.transform}"

    def __bool__(self) -> bool:
        return self != NO_SCALE

    def describe(self) -> str:
        steps = []
        if self.factor != 1:
            steps.append(f"multiplied by {self.factor:g}")
        if self.transform != "none":
            steps.append(f"converted from {DESCRIPTIONS[self.transform]}")
        return " and ".join(steps)

    def convert(self, values: Array, per_class: bool = False) -> Array:
        """To the target's scale. With `per_class`, the columns are all the classes of one target."""
        if not self:
            return values
        with np.errstate(all="ignore"):
            values = values.astype(float) * self.factor
            match self.transform:
                case "log":
                    return _exp(values)
                case "log1p":
                    return _exp(values) - 1
                case "log10":
                    return _exp(values * np.log(10))
                case "sqrt":
                    return np.maximum(values, 0) ** 2
                case "logit":
                    return softmax(values) if per_class else sigmoid(values)
                case "counts":
                    return np.where(np.isnan(values), np.nan, normalised(values))
        return values


NO_SCALE = Scale()
LOGS = (Scale("log1p"), Scale("log"), Scale("log10"))
FACTORS = tuple(Scale(factor=10.0**power) for power in (1, 2, 3, 4, 5, 6, -1, -2, -3))
CONVERSIONS = (*LOGS, Scale("sqrt"), *FACTORS)  # those that are tried on predictions of a number


def _exp(values: Array) -> Array:
    return np.exp(np.minimum(values, LARGEST_EXPONENT))
