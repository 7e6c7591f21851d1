"""The figures that a report adds to a run. Scores are held-out, on the run's own folds."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from blender.core.arrays import Array, take_rows
from blender.core.decisions import Cuts
from blender.core.library import Library
from blender.core.options import Options
from blender.core.threads import each
from blender.evaluation.baselines import BEST_SINGLE, MEAN
from blender.evaluation.contributions import Losses, Refits, Sizes, losses_without, scores_by_size
from blender.evaluation.cross_validation import BLEND, HeldOut, hold_out
from blender.evaluation.fitting import Fitted, make_problems
from blender.evaluation.intervals import score
from blender.evaluation.model_scores import ModelScores
from blender.methods import METHODS, Problem
from blender.metrics import Scorer
from blender.solvers.thresholds import threshold_curve

RIVALS = ("logit", "rank", "weights", "hill-climb", "stack", "log-position", "rrf", "borda")
SPLITTING_OPTIONS = {"folds", "groups", "time", "holdout", "repeats", "seed"}


@dataclass(frozen=True)
class ThresholdCurve:
    thresholds: Array
    scores: Array
    chosen: float | None


@dataclass(frozen=True)
class Analysis:
    rivals: dict[str, float] = field(default_factory=dict)  # other methods' scores
    fold_scores: dict[str, list[float]] = field(default_factory=dict)  # each model's
    losses: Losses | None = None
    sizes: Sizes | None = None
    threshold_curve: ThresholdCurve | None = None


def analyse(
    library: Library, options: Options, scores: ModelScores | None, method: str, fitted: Fitted | None
) -> Analysis:
    """Of a blend by `method` or, without `fitted`, of all sound models."""
    members = fitted.members if fitted else [model for model in library.sound if model.oof]
    if not (scores and members and all(model.oof for model in members)):
        return Analysis()
    splitting = Options(**{name: getattr(options, name) for name in options.given() & SPLITTING_OPTIONS})
    problems = make_problems(library, members, splitting, scores)
    losses = sizes = None
    if len(members) > 1:
        fixed = None
        if fitted and (library.task.lists or options.weights or METHODS[method].build):
            fixed = fitted.procedure.blend
        stacked = fixed is None and not library.task.lists and (fitted is None or method in ("auto", "stack"))
        refits = Refits.of(problems[0], stacked)
        losses = losses_without(refits, [model.name for model in members], fixed)
        sizes = scores_by_size(refits)
    return Analysis(
        rivals=_rivals(problems, method, with_baselines=not (fitted and fitted.gains)),
        fold_scores=_fold_scores(library, problems[0]),
        losses=losses,
        sizes=sizes,
        threshold_curve=_threshold_curve(library, scores.scorer, fitted) if fitted else None,
    )


def _rivals(problems: list[Problem], own_method: str, with_baselines: bool) -> dict[str, float]:
    first = problems[0]
    names = [name for name in RIVALS if name != own_method and METHODS[name].suits(first.task)]
    if not first.scorer.metric.order_only:
        names = [name for name in names if name != "rank"]
    equal = np.full(first.members, 1 / first.members)

    def mean_score(repeats: list[HeldOut], answers: str) -> float:
        return float(np.mean([score(first, held_out, answers) for held_out in repeats]))

    scores = {}
    for name in names:
        repeats = [hold_out(problem, METHODS[name], equal) for problem in problems]
        scores[name] = mean_score(repeats, BLEND)
        if with_baselines and name == names[0]:  # they are the same beside every method
            scores |= {baseline: mean_score(repeats, baseline) for baseline in (BEST_SINGLE, MEAN)}
    return scores


def _fold_scores(library: Library, problem: Problem) -> dict[str, list[float]]:
    folds = [problem.rows(split.held) for split in problem.plan.splits]
    oofs = {model.name: model.oof.values for model in library.sound if model.oof}

    def scores(oof: Array) -> list[float]:
        return [problem.scorer.plain_score(rows.y, take_rows(oof, rows.index), rows.weight) for rows in folds]

    cells = 0 if problem.scorer.metric.custom else np.inf  # a user's function is never called from two threads
    return dict(zip(oofs, each(scores, oofs.values(), cells=cells), strict=True))


def _threshold_curve(library: Library, scorer: Scorer, fitted: Fitted) -> ThresholdCurve | None:
    """For one target of two classes, under a named metric of labels."""
    task, metric, held_out, decision = library.task, scorer.metric, fitted.held_out, fitted.procedure.decision
    one_threshold = task.positive is not None and len(task.targets) == 1
    if not one_threshold or metric.of_counts is None or held_out is None or library.y is None:
        return None
    y = library.y[0, held_out.index]
    weight = np.ones(len(y)) if library.weight is None else library.weight[held_out.index]
    thresholds, scores = threshold_curve(metric.of_counts, held_out.scores[0], y, weight)
    return ThresholdCurve(thresholds, scores, float(decision.cuts[0, 0]) if isinstance(decision, Cuts) else None)
