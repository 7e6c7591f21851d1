"""A scale for scores that are on none: points, odds, margins, or probabilities squeezed into a narrow band.

Under a metric of order such scores are as good as any. But weights, penalties and the audit compare one model's values
with another's, so each is brought to the labels' scale by a rising function with two parameters.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from blender.core.arrays import TINY, Array
from blender.core.scales import NO_SCALE, Scale
from blender.core.spaces import Space
from blender.core.statistics import correlation, winsorised

NARROW = 3  # the labels move this many times as far as the scores; a forest's cautious probabilities reach 2
WIDE = 3  # times the labels' standard deviation, which no prediction of them has
CLEAR_Z = 3  # standard errors taken off the slope
MOST_CLIPPED = 0.02  # scores outside [0, 1] would be tied, and a larger share of ties shows in the metric
LOG_ODDS_SPREAD = (0.5, 4.0)  # so that a shuffled model still varies, and a leak stays finite, for the audit to see
LEAST_CORRELATION = 0.3  # the same for numbers
LOG_ODDS = Space("logit", 1e-6)
NAMED = (NO_SCALE, Scale("logit"), Scale(factor=0.01))  # probabilities, log-odds and percentages


def for_probabilities(scores: Array, y: Array, usual: Scale) -> Scale:
    """`usual`, if that makes fair probabilities of the scores. Both are vectors, and `y` is 0 or 1."""
    if not np.ptp(y) or (usual in NAMED and _are_fair(usual.convert(scores), y, converted=bool(usual))):
        return usual
    if not np.ptp(winsorised(scores)):
        return usual
    fitted = [_to_log_odds("margin", scores, y)]
    if scores.min() > 0:
        fitted.append(_to_log_odds("odds", np.log(scores), y))

    def loss(scale: Scale) -> float:
        log_odds = LOG_ODDS.to(scale.convert(scores).clip(0, 1))
        return float(np.mean(np.logaddexp(0, log_odds) - y * log_odds))

    return min([usual, *fitted] if usual else fitted, key=loss)


def _are_fair(probabilities: Array, y: Array, converted: bool) -> bool:
    """Not narrow, as they are or in log-odds, where it also shows under a rare class.

    Sound models are often overconfident, so only a conversion is blamed for that.
    """
    if np.mean((probabilities < 0) | (probabilities > 1)) > MOST_CLIPPED:
        return False
    log_odds = LOG_ODDS.to(probabilities.clip(0, 1))
    if converted and log_odds.std() > LOG_ODDS_SPREAD[1]:
        return False
    return max(_least_slope(probabilities, y), _least_slope(log_odds, y) / y.var()) <= NARROW


def _least_slope(scores: Array, y: Array) -> float:
    """Of the labels on the scores: a lower confidence bound."""
    products = (scores - scores.mean()) * (y - y.mean())
    return float((products.mean() - CLEAR_Z * products.std() / len(y) ** 0.5) / (scores.var() + TINY))


def _to_log_odds(transform: str, scores: Array, y: Array) -> Scale:
    """By linear discriminant analysis. It never turns the order round: the audit names an inverted model."""
    scores = winsorised(scores)
    negative, positive = scores[y == 0].mean(), scores[y == 1].mean()
    within = np.mean((scores - np.where(y == 1, positive, negative)) ** 2)
    spread = float(np.clip(abs(positive - negative) * scores.std() / (within + TINY), *LOG_ODDS_SPREAD))
    line = _line(spread / scores.std(), (negative + positive) / 2, math.log(y.mean() / (1 - y.mean())), spread)
    return replace(line, transform=transform)


def for_numbers(scores: Array, y: Array) -> Scale:
    """The labels' line on the scores, if these lie or spread where no prediction of the labels does."""
    inner = winsorised(scores)
    if not np.ptp(y) or not np.ptp(inner):
        return NO_SCALE
    misplaced = abs(inner.mean() - y.mean()) > y.std() or inner.std() > WIDE * y.std()
    if not misplaced and _least_slope(scores, y) <= NARROW:
        return NO_SCALE
    spread = max(abs(correlation(inner, y)), LEAST_CORRELATION) * y.std()
    return _line(spread / inner.std(), inner.mean(), y.mean(), spread)


def _line(slope: float, through: float, value: float, spread: float) -> Scale:
    """Rounded to three digits, as it is printed and written to blend.toml."""
    factor = float(f"{slope:.3g}")
    return Scale(factor=factor, offset=round(float(value - factor * through), 2 - math.floor(math.log10(spread))))
