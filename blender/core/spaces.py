"""The scales on which predictions are combined."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from blender.core.arrays import Array

SpaceName = Literal["plain", "log", "log1p", "signed-log", "logit", "softmax", "rank"]
LARGEST_EXPONENT = 700  # exp overflows a double just above this
TIE_STEPS = 1e9  # scores of about 1 are tied if they round alike to this many steps
TIE_OFFSET = 0.3819660113  # irrational, to keep the steps' edges from round fractions, where sums of weights land


@dataclass(frozen=True)
class Space:
    """A monotone map and its inverse, on arrays whose last two axes are (columns, rows)."""

    name: SpaceName = "plain"
    floor: float = 0.0  # added to probabilities, so that 0 and 1 have finite log-odds

    def to(self, values: Array) -> Array:
        match self.name:
            case "log":
                with np.errstate(divide="ignore"):
                    return np.log(np.maximum(values, 0))
            case "log1p":
                return np.log1p(np.maximum(values, 0))
            case "signed-log":
                return np.copysign(np.log1p(np.abs(values)), values)
            case "logit":
                against: Array = 1 - values
                against += self.floor
                odds = values + self.floor
                odds /= against
                return np.log(odds, out=odds)
            case "softmax":
                logs = np.log(values + self.floor)
                logs -= logs.mean(axis=-2, keepdims=True)
                return logs
        return values  # ranks need whole columns, so `Source` takes them

    def back(self, values: Array) -> Array:
        match self.name:
            case "log":
                return np.exp(values)
            case "log1p":
                return np.expm1(np.minimum(values, LARGEST_EXPONENT))
            case "signed-log":
                sizes = np.minimum(abs(values), LARGEST_EXPONENT)
                return np.copysign(np.expm1(sizes), values)
            case "logit":
                return sigmoid(values)
            case "softmax":
                return softmax(values)
        return values


PLAIN = Space()


def sigmoid(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-values))


def softmax(values: Array) -> Array:
    powers = np.exp(values - values.max(axis=0))
    powers /= powers.sum(axis=0)
    return powers


def normalised(values: Array) -> Array:
    """Rows scaled to sum to 1; a row of zeros becomes uniform."""
    totals = values.sum(axis=0)
    return np.where(totals > 0, values / np.where(totals > 0, totals, 1), 1 / len(values))


def ranks(values: Array, weight: Array | None = None) -> Array:
    """(rank - 0.5) / rows of one column, ties sharing their average rank. A weight counts as that many rows."""
    order = np.argsort(values)
    ordered = values[order]
    edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    below = edges
    if weight is not None:
        below = np.concatenate([[0], np.cumsum(weight[order])])[edges]
    result = np.empty(len(values))
    result[order] = np.repeat((below[1:] + below[:-1]) / (2 * below[-1]), np.diff(edges))
    return result


def quantised(scores: Array) -> Array:
    """Scores of about 1 as whole numbers, so that rounding noise does not break a tie."""
    return np.floor(scores * TIE_STEPS + TIE_OFFSET)
