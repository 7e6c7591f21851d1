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
    "margin": "margins",
    "odds": "odds",
}
OF_ONE_CLASS = ("margin", "odds")  # they give a probability from that class's column alone
LARGEST_EXPONENT = 700  # exp overflows a little above it


@dataclass(frozen=True)
class Scale:
    """To reach the target's scale, multiply by `factor`, add `offset`, then undo `transform`.

    Of odds, it is the logs that are multiplied and added to.
    """

    transform: str = "none"
    factor: float = 1.0
    offset: float = 0.0

    @classmethod
    def parse(cls, text: object) -> Scale:
        """From `logit`, `0.01`, `0.001 logit`, or with an offset `0.03 -20 margin`."""
        words = str(text).lower().split()
        transform = words.pop() if words and words[-1] in DESCRIPTIONS else None
        numbers = words or ["1" if transform else ""]
        try:
            factor, offset = map(float, numbers if len(numbers) > 1 else [*numbers, "0"])
        except ValueError:
            factor = offset = math.nan
        if not (math.isfinite(factor) and factor and math.isfinite(offset)):
            raise ValueError(f"{text!r} is no scale. Give {', '.join(DESCRIPTIONS)}, or a factor such as 0.01")
        return cls(transform or "none", factor, offset)

    def __str__(self) -> str:
        if self.factor == 1 and not self.offset:
            return self.transform
        numbers = f"{self.factor!r} {self.offset!r}" if self.offset else repr(self.factor)
        return numbers if self.transform == "none" else f"{numbers} {self.transform}"

    def __bool__(self) -> bool:
        return self != NO_SCALE

    def describe(self) -> str:
        if self.transform in OF_ONE_CLASS:
            return f"converted from {DESCRIPTIONS[self.transform]} to probabilities, in the same order"
        steps = []
        if self.factor != 1:
            steps.append(f"multiplied by {self.factor:g}")
        if self.offset:
            steps.append(f"shifted by {self.offset:g}")
        if self.transform != "none":
            steps.append(f"converted from {DESCRIPTIONS[self.transform]}")
        return " and ".join(steps)

    def convert(self, values: Array, per_class: bool = False) -> Array:
        """To the target's scale. With `per_class`, the columns are all the classes of one target."""
        if not self:
            return values
        with np.errstate(all="ignore"):
            values = values.astype(float)
            if self.transform == "odds":
                values = np.log(np.maximum(values, 0))
            values *= self.factor
            if self.offset:
                values += self.offset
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
                case "margin" | "odds":
                    return sigmoid(values)
                case "counts":
                    return np.where(np.isnan(values), np.nan, normalised(values))
        return values


NO_SCALE = Scale()
LOGS = (Scale("log1p"), Scale("log"), Scale("log10"))
FACTORS = tuple(Scale(factor=10.0**power) for power in (1, 2, 3, 4, 5, 6, -1, -2, -3))
CONVERSIONS = (*LOGS, Scale("sqrt"), *FACTORS)  # those that are tried on predictions of a number


def _exp(values: Array) -> Array:
    return np.exp(np.minimum(values, LARGEST_EXPONENT))
