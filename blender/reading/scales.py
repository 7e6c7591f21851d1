"""The scales that predictions may be on, other than the target's, and how to tell distributions apart."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.library import Side
from blender.core.spaces import normalised, sigmoid, softmax
from blender.core.task import Task

LOGS = ("log1p", "log", "log10")
FACTORS = tuple(f"x{10.0**power:g}" for power in (1, 2, 3, 4, 5, 6, -1, -2, -3))
WORDS = {
    "log": "logs",
    "log10": "logs to base 10",
    "sqrt": "square roots",
    "log1p": "log(1 + x)",
    "logit": "log-odds",
    "softmax": "log-odds",
    "counts": "counts",
}
GLANCE_ROWS = 2_000
FEWEST_ROWS = 20  # with fewer, a spread means little, and only a glaring mismatch counts
LEVELS = np.linspace(0.025, 0.975, 21)
HUGE = 1e100


def converted(values: Array, scale: str) -> Array:
    """From the named scale to the target's. A name such as x100 is a factor."""
    if not scale:
        return values
    values = values.astype(float)
    with np.errstate(all="ignore"):
        if scale.startswith("x"):
            return values * float(scale[1:])
        if scale in LOGS:
            return np.exp(np.minimum(values * (np.log(10) if scale == "log10" else 1), 700)) - (scale == "log1p")
        return {"sqrt": _squared, "logit": sigmoid, "softmax": softmax, "counts": normalised}[scale](values)


def _squared(values: Array) -> Array:
    return np.maximum(values, 0) ** 2


def described(scale: str) -> str:
    return f"multiplied by {float(scale[1:]):g}" if scale.startswith("x") else f"converted from {WORDS[scale]}"


def clipped(side: Side, task: Task) -> Side:
    low, high = side.bounds
    return replace(side, values=np.clip(side.values, 0, 1)) if task.probabilities and (low < 0 or high > 1) else side


def glance(values: Array) -> Array:
    return np.clip(values[:, subsample(values.shape[1], GLANCE_ROWS)].astype(float), -HUGE, HUGE)


def profile(values: Array) -> Array:
    """Quantiles of each column. Conversions are monotone, so they apply to these as to the values."""
    ordered = np.sort(glance(values), axis=1)
    present = np.maximum((~np.isnan(ordered)).sum(axis=1, keepdims=True), 1)
    return np.nan_to_num(np.take_along_axis(ordered, (LEVELS * present).astype(int), axis=1))


def middle(quantiles: Array) -> Array:
    return quantiles[:, len(LEVELS) // 2, None]


def distance(quantiles: Array, reference: Array, rows: int) -> float:
    """Under 1 for a like distribution: the gap in units of the reference's spread, plus the log ratio of spreads."""
    quantiles, reference = np.clip(quantiles, -HUGE, HUGE), np.clip(reference, -HUGE, HUGE)
    least = 1e-3 * np.abs(reference).mean() + 1 / HUGE
    spread, own = (np.abs(each - middle(each)).mean(axis=1) + least for each in (reference, quantiles))
    ratio = np.abs(np.log(own / spread)) if rows >= FEWEST_ROWS else 0
    return float((np.abs(quantiles - reference).mean(axis=1) / spread + ratio).mean())


def matching(quantiles: Array, reference: Array, rows: int, scales: tuple[str, ...], bar: float) -> str:
    """The conversion that turns a distance above `bar` into a close match, if there is one."""
    if distance(quantiles, reference, rows) <= bar:
        return ""
    # For large values log and log1p cannot be told apart, and log1p is the commoner.
    distances = [distance(converted(quantiles, scale), reference, rows) + 0.02 * (scale == "log") for scale in scales]
    return scales[int(np.argmin(distances))] if min(distances) < (0.7 if rows >= FEWEST_ROWS else 3) else ""
