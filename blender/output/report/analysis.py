"""The figures that the report adds to a result: rival methods, each model's worth, and the score by blend size.

All are held-out, on the run's own folds. The questions that need many refits are put to the linear part of the blend,
on at most SAMPLE_ROWS rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from blender.core.arrays import Array, subsample, take_rows
from blender.core.library import Library, Model
from blender.core.options import Options
from blender.core.threads import each
from blender.evaluation.cross_validation import HeldOut, fit_procedure, hold_out
from blender.evaluation.intervals import compare
from blender.evaluation.splits import Blocks
from blender.methods import METHODS, pruning
from blender.methods.base import NUMERIC, Blend, Method
from blender.methods.objectives import averaging_objective
from blender.methods.problem import Problem
from blender.methods.stack import Stack, linear_only
from blender.pipeline import problems_of
from blender.result import Result
from blender.solvers import newton
from blender.solvers.batches import Source

SAMPLE_ROWS = 30_000
MOST_SIZES = 9
RIVALS = ("logit", "rank", "weights", "hill-climb", "stack", "log-position", "rrf", "borda")
SPLITTING = ("folds", "groups", "time", "holdout", "repeats", "seed")
LINEAR = Method(NUMERIC, fit=linear_only, select=pruning.select)


@dataclass
class Analysis:
    rivals: dict[str, float] = field(default_factory=dict)
    fold_scores: dict[str, list[float]] = field(default_factory=dict)
    losses: dict[str, float] = field(default_factory=dict)  # by how much the score worsens without each model
    sizes: dict[int, float] = field(default_factory=dict)
    smallest: int | None = None  # as good as the largest, within noise
    loss_basis: str = ""  # the blend that the losses were measured on
    size_basis: str = ""

    @property
    def missed(self) -> set[str]:
        """The models whose loss stands out. The negative losses are all noise, and show its size."""
        losses = np.array([0, *self.losses.values()])
        bar = max(-losses.min(), 0.05 * losses.max())
        return {name for name, loss in self.losses.items() if loss > bar}


def analyse(result: Result) -> Analysis:
    members = result.members or [model for model in result.library.sound if model.oof]
    if not (result.scorer and members and all(model.oof for model in members)):
        return Analysis()
    kept = {name: getattr(result.options, name) for name in result.options.given().intersection(SPLITTING)}
    problems = problems_of(result, members, Options(**kept))
    analysis = Analysis(_rivals(result, problems), _fold_scores(result, problems[0]))
    if len(members) > 1:
        _weigh_members(analysis, result, members, *_sampled(problems[0], result.library))
    return analysis


def _rivals(result: Result, problems: list[Problem]) -> dict[str, float]:
    first, metric = problems[0], problems[0].scorer.metric
    names = [name for name in RIVALS if first.task.kind in METHODS[name].kinds and name != result.method]
    names = [name for name in names if name != "rank" or metric.order_only]
    equal, scores = np.full(first.members, 1 / first.members), dict[str, float]()
    for name in names:
        repeats = [hold_out(problem, METHODS[name], equal) for problem in problems]
        for key in repeats[0].answers if not scores and not result.gains else ["blend"]:
            scores[name if key == "blend" else key] = float(np.mean([_score(first, held, key) for held in repeats]))
    return scores


def _score(problem: Problem, held: HeldOut, key: str = "blend") -> float:
    weight = None if problem.weight is None else problem.weight[held.index]
    return problem.scorer.score(problem.y[:, held.index], held.answers[key], weight)


def _fold_scores(result: Result, problem: Problem) -> dict[str, list[float]]:
    folds = [problem.rows(split.held) for split in problem.plan.splits]
    oofs = {model.name: model.oof.values for model in result.library.sound if model.oof}

    def scores(name: str) -> list[float]:
        return [problem.scorer.plain_score(rows.y, take_rows(oofs[name], rows.index), rows.weight) for rows in folds]

    return dict(zip(oofs, each(scores, oofs, cells=0 if problem.scorer.metric.custom else np.inf), strict=True))


def _sampled(problem: Problem, library: Library) -> tuple[Problem, Library]:
    rows = subsample(len(problem.source), SAMPLE_ROWS)
    block = problem.plan.block[rows]
    if rows.step == 1 or len(np.unique(block)) < len(problem.everything):
        return problem, library
    columns = {
        name: column[rows] for name in ("weight", "groups", "time") if (column := getattr(library, name)) is not None
    }
    library = replace(library, y=problem.y[:, rows].copy(), **columns)
    source = Source(problem.task, [member[:, rows].copy() for member in problem.source.members])
    problem = problem.with_source(source)
    return replace(
        problem, y=problem.y[:, rows].copy(), weight=library.weight, plan=replace(problem.plan, block=block)
    ), library


def _weigh_members(
    analysis: Analysis, result: Result, members: list[Model], problem: Problem, library: Library
) -> None:
    blend, numeric = result.procedure.blend if result.procedure else None, problem.task.kind != "lists"
    fixed = blend is not None and (
        not numeric or METHODS[result.method].build is not None or bool(result.options.weights)
    )
    stacked = numeric and (blend is None or result.method in ("auto", "stack")) and not fixed
    method = LINEAR if stacked else METHODS["weights"]
    assert result.library.y is not None
    part = f" (on {len(problem.source):,} of the rows)" * (len(problem.source) < result.library.y.shape[1])
    analysis.size_basis = ("the linear stack" if stacked else "the best weights") + part
    analysis.loss_basis = "this blend" + part if fixed else analysis.size_basis

    errors = np.zeros(len(members))
    for split in problem.plan.splits:
        if fixed and blend is not None and len(blend.weights) == len(members):
            procedure = fit_procedure(problem, Method((), build=lambda *_: blend), blend.weights, split.train)[0]
            without = _reweighted(blend)
        else:
            procedure = fit_procedure(problem, method, np.empty(0), split.train)[0]
            without = _refitted(problem, split.train, procedure.blend)
        held = problem.rows(split.held)
        tried = [procedure.blend, *map(without, range(len(members)))]
        found = [
            None if one is None else problem.error(held, procedure.decision.apply(held.join(one.predict)))
            for one in tried
        ]
        if found[0] is not None and np.isfinite(found[0]):
            errors += [0 if error is None else (error - found[0]) / len(problem.plan.splits) for error in found[1:]]
    analysis.losses = dict(zip((model.name for model in members), errors.tolist(), strict=True))

    sizes = np.unique(np.geomspace(1, len(members), MOST_SIZES).round().astype(int)).tolist()
    helds = {}
    for size in sizes:
        limit = problem.options.model_copy(update={"max_models": size if size < len(members) else None})
        helds[size] = hold_out(replace(problem, options=limit), method, np.empty(0))
    answers = {"blend": helds[sizes[-1]].answers["blend"]} | {str(size): helds[size].answers["blend"] for size in sizes}
    gains = compare(problem.scorer, library, [replace(helds[1], answers=answers)], problem.options.seed)[1]
    analysis.sizes = {size: gains[str(size)].baseline for size in sizes}
    analysis.smallest = next(size for size in sizes if gains[str(size)].within_noise or not gains[str(size)].gain > 0)


def _reweighted(blend: Blend) -> Callable[[int], Blend | None]:
    """The others keep their proportions."""

    def without(member: int) -> Blend | None:
        weights = np.where(np.arange(len(blend.weights)) == member, 0, blend.weights)
        return blend.with_weights(weights / weights.sum()) if blend.weights[member] and weights.sum() > 0 else None

    return without


def _refitted(problem: Problem, blocks: Blocks, blend: Blend) -> Callable[[int], Blend | None]:
    """The others are refitted on the quadratic model of the loss."""
    if isinstance(blend, Stack):
        surgery = pruning.Surgery.of(problem, blocks)
        return lambda member: replace(blend, linear=surgery.without(member).linear)
    if problem.task.kind == "lists":
        return _reweighted(blend)
    objective = averaging_objective(problem, problem.rows(blocks))
    hessian, gradient = objective.hessian(blend.weights), objective.evaluate(blend.weights)[1]

    def without(member: int) -> Blend | None:
        if not blend.weights[member]:
            return None
        rest = np.flatnonzero(np.arange(problem.members) != member)
        weights: Array = np.zeros(problem.members)
        weights[rest] = 1 / len(rest)
        moved = gradient + hessian @ (weights - blend.weights)
        weights[rest] = newton.simplex(hessian[np.ix_(rest, rest)], moved[rest], weights[rest])
        return blend.with_weights(weights)

    return without
