"""Whether a conversion brings predictions of a number to the labels, or to other predictions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from blender.core.arrays import Array
from blender.core.distributions import FEWEST_ROWS, distance
from blender.core.scales import CONVERSIONS, FACTORS, NO_SCALE, Scale
from blender.core.spaces import ranks
from blender.core.statistics import MAX_MAGNITUDE, correlation

LOG, LOG1P = Scale("log"), Scale("log1p")
LOG_HANDICAP = 1.01  # for large values log and log1p cannot be told apart, and log1p is the commoner
CLOSE, CLOSE_ON_FEW_ROWS = 0.7, 3  # distances
FEWEST_LABELS = 5
CLEAR = 4  # standard errors

# Errors are mean absolute errors, as a share of a constant's.
SKILLED = 0.7  # predictions this good are on the labels' scale
USELESS = 1.5  # a conversion that leaves more has not worked
FAR_OFF = 3  # no model on the right scale is this bad
CLEAR_GAIN = 0.85
WILD = 20  # times the labels' range: each row's error is capped here, so that a few wild values do not decide


def close_match(own: Array, reference: Array, rows: int, scales: Sequence[Scale], bar: float) -> Scale:
    """The conversion that turns a distance between quantiles above `bar` into a close match, if there is one."""
    if distance(own, reference, rows) <= bar:
        return NO_SCALE
    gaps = {scale: _handicapped(scale, 1 + distance(scale.convert(own), reference, rows)) - 1 for scale in scales}
    best = min(scales, key=gaps.__getitem__)
    return best if gaps[best] < (CLOSE if rows >= FEWEST_ROWS else CLOSE_ON_FEW_ROWS) else NO_SCALE


def _handicapped(scale: Scale, error: float) -> float:
    return error * LOG_HANDICAP if scale == LOG else error


def scale_against_labels(values: Array, y: Array) -> Scale | None:
    """None if they are clearly on another scale than the labels, but on no usual one."""
    if len(y) < FEWEST_LABELS or not np.ptp(y) or not np.ptp(values):
        return NO_SCALE
    middle = np.partition(y, len(y) // 2)[len(y) // 2]
    unit, cap = np.abs(y - middle).mean(), WILD * float(np.ptp(y))

    def error(scale: Scale) -> float:
        return _handicapped(scale, float(np.abs(scale.convert(values) - y).clip(0, cap).mean() / unit))

    if y.min() >= 0 and _centred_on_logs(values, y):
        return min((LOG1P, LOG), key=error)
    if (before := error(NO_SCALE)) < SKILLED:
        return NO_SCALE
    scale = min(CONVERSIONS if y.min() >= 0 else FACTORS, key=error)
    after, signal = error(scale), correlation(ranks(values), ranks(y))
    informed = signal * len(y) ** 0.5 > CLEAR

    # Shrinking any noise toward 0 lowers its error, so that needs more proof.
    improves = informed and after < min(CLEAR_GAIN * before, 1.05) and (scale.factor >= 1 or before > FAR_OFF + 1)
    rescues = after < min(USELESS, before / 4) and (informed or scale.factor >= 1 or abs(y.mean()) > y.std())
    centred = abs(scale.convert(values).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE).mean() - y.mean()) < y.std() / 2
    if (improves or rescues) and centred and (not informed or _as_good_as_a_line(after, values, y, unit)):
        return scale
    follows_labels = informed and signal > 0.3
    if follows_labels and _is_misplaced(values, y) and before > (1.2 if improves else FAR_OFF):
        return None
    return NO_SCALE


def _as_good_as_a_line(error: float, values: Array, y: Array, unit: float) -> bool:
    """The right conversion leaves little for a fitted line to improve; a wrong one that happens to land near does."""
    inner = np.clip(values, *np.quantile(values, [0.01, 0.99]))
    inner = inner - inner.mean()
    of_line = np.abs(np.polyval(np.polyfit(inner, y, 1), inner) - y).mean() / unit if np.ptp(inner) else 1
    return bool(error < 1.25 * of_line + 0.03)


def _is_misplaced(values: Array, y: Array) -> bool:
    """Their spread is not within a factor of two of the labels', or their mean is far from the labels'."""
    return not 0.5 < values.std() / y.std() < 2 or abs(values.mean() - y.mean()) > FAR_OFF * y.std()


def _centred_on_logs(values: Array, y: Array) -> bool:
    """For small counts the errors say little. But logs have the mean of the labels' logs, which no raw model has."""
    logs = np.log1p(y)
    gap, noise = np.expm1(logs.mean()) - logs.mean(), (logs - values).std() / len(y) ** 0.5
    nearer_the_logs, within_noise = 0.4 * gap, CLEAR * noise + 0.05 * logs.std()
    if gap < CLEAR * noise or abs(values.mean() - logs.mean()) > min(nearer_the_logs, within_noise):
        return False
    as_given = np.log1p(np.maximum(values, 0))
    return bool(np.mean((values - logs) ** 2) < 1.02 * np.mean((as_given - logs) ** 2))
