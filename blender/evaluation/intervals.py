"""Held-out scores side by side, with a paired interval for the blend's gain over each baseline.

The gain on new rows differs from the held-out gain for two reasons: the held-out rows are a sample, and so are the rows
that the blend was fitted on. The second also ties the folds' errors together, which the first alone would miss.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.evaluation.cross_validation import BLEND, HeldOut, Refitted
from blender.methods import Problem, dependence
from blender.metrics import noise

T_95 = 2.09  # Student's t for the subsets' 19 degrees of freedom
FIT_VARIANCE_FACTOR = 1.25  # up to 2 in theory; less, since a fit that has seen a row differs by more on it
MOST_FOLD_FACTOR = 4.0  # that of five folds: fits on still more of the rows differ mostly by their random trees


@dataclass(frozen=True)
class Gain:
    """The blend against one baseline. A positive gain is an improvement, whichever way the metric runs."""

    baseline: float
    gain: float
    low: float | None  # the 95% interval
    high: float | None

    @property
    def within_noise(self) -> bool:
        return self.low is None or self.high is None or self.low <= 0 <= self.high


def compare(problem: Problem, repeats: list[HeldOut]) -> tuple[float, dict[str, Gain]]:
    """The blend's held-out score, averaged over the repeats, and its gains."""
    first, sign = repeats[0], 1 if problem.metric.greater_is_better else -1
    scores = {name: float(np.mean([score(problem, held, name) for held in repeats])) for name in first.answers}
    subsets = dependence.subsets(problem, problem.everything, first.index)
    departures = {name: subsets.departures(answers) for name, answers in first.answers.items()}
    of_fit = _fit_variances(problem, first, first.refitted) if first.refitted else {}

    gains = {}
    for name in [name for name in scores if name != BLEND]:
        gain = sign * (scores[BLEND] - scores[name])
        variance = noise.variance(departures[BLEND] - departures[name]) + np.nan_to_num(of_fit.get(name, 0))
        margin = T_95 * float(variance) ** 0.5
        interval = (gain - margin, gain + margin) if np.isfinite(margin) else (None, None)
        gains[name] = Gain(scores[name], gain, *interval)
    return scores[BLEND], gains


def score(problem: Problem, held_out: HeldOut, name: str) -> float:
    weight = None if problem.weight is None else problem.weight[held_out.index]
    return problem.scorer.score(problem.y.take(held_out.index, axis=1), held_out.answers[name], weight)


def _fit_variances(problem: Problem, held_out: HeldOut, refitted: Refitted) -> dict[str, float]:
    """Of each gain, from how the folds' fits differ from the fit on all rows.

    A fit on the share q of the rows differs from that one with (1 - q) / q times that one's own variance.
    """
    index = held_out.index[refitted.sample]
    subsets = dependence.subsets(problem, problem.everything, index)

    def change(name: str) -> Array:
        in_folds = held_out.answers[name][:, refitted.sample]
        if np.array_equal(in_folds, refitted.answers[name]):
            return np.zeros(len(subsets.parts))
        return subsets.departures(in_folds) - subsets.departures(refitted.answers[name])

    changes = {name: change(name) for name in refitted.answers}
    trained_rows = float(np.mean([len(problem.rows(split.train)) for split in problem.plan.splits]))
    trained_share = trained_rows / len(problem.source)
    factor = FIT_VARIANCE_FACTOR * min(trained_share / (1 - trained_share), MOST_FOLD_FACTOR)
    factor *= len(index) / len(held_out.index)
    return {name: factor * noise.variance(changes[BLEND] - changes[name]) for name in changes}
