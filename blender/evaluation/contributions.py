"""What each model adds to a blend, and how the score grows with the number of models.

Both are held-out, on the run's own folds. They need many refits, so they are asked of the blend's linear part, on at
most SAMPLE_ROWS rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.layout import Layout
from blender.core.plan import Blocks, Split
from blender.evaluation.cross_validation import BLEND, fit_procedure, hold_out
from blender.evaluation.intervals import compare
from blender.methods import METHODS, Blend, Method, Problem, averaging_objective
from blender.methods.stack import Elimination, Stack, linear_only
from blender.solvers import Source, newton

SAMPLE_ROWS = 30_000  # enough to rank the models, and few enough for a report in seconds
MAX_SIZES = 9  # points on the curve of score against size, each of which is a cross-validation
NOTABLE_SHARE = 0.05  # a loss under this share of the largest is not worth naming
LINEAR_STACK = replace(METHODS["stack"], fit=linear_only)
NO_WEIGHTS = np.empty(0)  # for a method that fits its own

Without = Callable[[int], Blend | None]  # the blend without one member; None if that changes nothing or leaves none


@dataclass(frozen=True)
class Losses:
    by_name: dict[str, float]  # by how much the held-out score worsens without each model
    basis: str  # the blend that they were measured on, in words

    @property
    def notable(self) -> set[str]:
        """The models whose loss stands out. The negative losses are all noise, and show its size."""
        losses = [0, *self.by_name.values()]
        bar = max(-min(losses), NOTABLE_SHARE * max(losses))
        return {name for name, loss in self.by_name.items() if loss > bar}


@dataclass(frozen=True)
class Sizes:
    scores: dict[int, float]  # by the number of models
    smallest: int  # as good as the largest, within noise
    basis: str


@dataclass(frozen=True)
class Refits:
    """The rows and the method that stand in for a blend when it must be fitted many times."""

    problem: Problem
    method: Method
    method_words: str
    rows_words: str  # empty if all rows are used

    @classmethod
    def of(cls, problem: Problem, stacked: bool) -> Refits:
        sample = _sampled(problem)
        rows = "" if sample is problem else f" (on {len(sample.source):,} of the rows)"
        if stacked:
            return cls(sample, LINEAR_STACK, "the linear stack", rows)
        return cls(sample, METHODS["weights"], "the best weights", rows)


def losses_without(refits: Refits, names: list[str], fixed: Blend | None) -> Losses:
    """With a `fixed` blend the other models keep their proportions; otherwise they are refitted."""
    by_fold = [_losses_in_fold(refits, split, fixed) for split in refits.problem.plan.splits]
    basis = refits.method_words if fixed is None else "this blend"
    return Losses(dict(zip(names, np.mean(by_fold, axis=0).tolist(), strict=True)), basis + refits.rows_words)


def scores_by_size(refits: Refits) -> Sizes:
    problem = refits.problem
    sizes = np.unique(np.geomspace(1, problem.members, MAX_SIZES).round().astype(int)).tolist()
    answers = {}
    for size in sizes:
        limited = problem.options.model_copy(update={"max_models": size if size < problem.members else None})
        held_out = hold_out(replace(problem, options=limited), refits.method, NO_WEIGHTS)
        answers[str(size)] = held_out.answers[BLEND]
    # Each size is a baseline for the blend of all the models, which was fitted last.
    held_out = replace(held_out, answers={BLEND: held_out.answers[BLEND]} | answers)
    gains = compare(problem, [held_out])[1]
    clearly_worse = {name for name, gain in gains.items() if gain.gain > 0 and not gain.within_noise}
    return Sizes(
        scores={size: gains[str(size)].baseline for size in sizes},
        smallest=next(size for size in sizes if str(size) not in clearly_worse),
        basis=refits.method_words + refits.rows_words,
    )


def _sampled(problem: Problem) -> Problem:
    rows = subsample(len(problem.source), SAMPLE_ROWS)
    block = problem.plan.block[rows]
    if rows.step == 1 or len(np.unique(block)) < len(problem.everything):
        return problem

    def of_rows(column: Array | None) -> Array | None:
        return None if column is None else column[rows]

    source = Source(problem.task, [member[:, rows].copy() for member in problem.source.members])
    layout = problem.layout
    return replace(
        problem.with_source(source),
        y=problem.y[:, rows].copy(),
        weight=of_rows(problem.weight),
        plan=replace(problem.plan, block=block),
        layout=Layout(of_rows(layout.folds), of_rows(layout.groups), of_rows(layout.time)),
    )


def _losses_in_fold(refits: Refits, split: Split, fixed: Blend | None) -> Array:
    problem = refits.problem
    if fixed is not None and len(fixed.weights) == problem.members:
        procedure = fit_procedure(
            problem, Method(refits.method.suits, build=lambda *_: fixed), fixed.weights, split.train
        )[0]
        without = _reweighted(fixed)
    else:
        procedure = fit_procedure(problem, refits.method, NO_WEIGHTS, split.train)[0]
        without = _refitted(problem, split.train, procedure.blend)
    held = problem.rows(split.held)

    def error(blend: Blend) -> float:
        return problem.error(held, procedure.decision.apply(held.join(blend.predict)))

    losses, with_all = np.zeros(problem.members), error(procedure.blend)
    if not np.isfinite(with_all):  # such as the AUC of a fold with one class
        return losses
    for member in range(problem.members):
        if (smaller := without(member)) is not None:
            losses[member] = error(smaller) - with_all
    return losses


def _reweighted(blend: Blend) -> Without:
    """The others keep their proportions."""

    def without(member: int) -> Blend | None:
        weights = blend.weights.copy()
        weights[member] = 0
        if not blend.weights[member] or weights.sum() <= 0:
            return None
        return blend.with_weights(weights / weights.sum())

    return without


def _refitted(problem: Problem, blocks: Blocks, blend: Blend) -> Without:
    """The others are refitted on the quadratic model of the loss."""
    if isinstance(blend, Stack):
        elimination = Elimination.of(problem, blocks)
        return lambda member: replace(blend, linear=elimination.without(member).linear)
    if problem.task.lists:
        return _reweighted(blend)
    objective = averaging_objective(problem, problem.rows(blocks))
    hessian, gradient = objective.hessian(blend.weights), objective.evaluate(blend.weights)[1]

    def without(member: int) -> Blend | None:
        if not blend.weights[member]:
            return None
        rest = np.flatnonzero(np.arange(problem.members) != member)
        weights = np.zeros(problem.members)
        weights[rest] = 1 / len(rest)
        gradient_there = gradient + hessian @ (weights - blend.weights)
        weights[rest] = newton.simplex(hessian[np.ix_(rest, rest)], gradient_there[rest], weights[rest])
        return blend.with_weights(weights)

    return without
