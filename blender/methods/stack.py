"""Stacking (Wolpert, 1992): a linear meta-learner, and stages on top of it whose sizes the inner folds decide."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.errors import BlendError
from blender.core.plan import Blocks, Split
from blender.core.threads import each
from blender.methods.base import Blend, Fit
from blender.methods.linear import Linear, fit_linear
from blender.methods.objectives import stacking_loss
from blender.methods.own_estimator import with_estimator
from blender.methods.problem import Problem
from blender.methods.stages import Lesson, Stage, View, fit_matrix, fit_trees
from blender.solvers import newton
from blender.solvers.batches import Batch, Rows
from blender.solvers.losses import Loss

MOST_MATRIX_COLUMNS = 1_500
MOST_MATRIX_FEATURES = 6_000
FEWEST_STAGE_ROWS = 200
TRIAL_ROWS = 30_000  # past this many rows, stages are first tried on a sample and must earn their refit
STAGE_ROWS = 150_000
STEP_SPREAD = 0.15  # prior standard deviation of a stage's step
LEAST_STEP = 0.05
CLEAR_GAIN = 2.0  # in log-likelihood: two standard errors


@dataclass(frozen=True)
class Stack(Blend):
    linear: Linear
    stages: list[Stage]
    steps: Array

    @property
    def weights(self) -> Array:  # type: ignore[override]
        return self.linear.weights

    def needs(self) -> Array:
        return np.arange(len(self.weights))

    def predict(self, batch: Batch) -> Array:
        eta = self.linear.eta(batch)
        extra = sum(step * stage.predict(batch, eta) for stage, step in zip(self.stages, self.steps, strict=True))
        return self.linear.space.back(eta + extra)


@dataclass(frozen=True)
class Candidate:
    name: str
    fit: Callable[[Lesson], Stage]
    usual_step: float  # the prior mean: stages overlap, so each is usually worth a part of its full step


TREES = Candidate("trees", fit_trees, 0.6)


def stack(problem: Problem, blocks: Blocks) -> Fit:
    options = problem.options
    if options.meta not in (None, "linear", "trees"):
        return with_estimator(problem, blocks)
    if options.meta == "trees":
        return staged(problem, blocks, [TREES])
    linear, stages = fit_linear(problem, blocks), []
    features = problem.source.features
    if options.disagreement or features is not None or len(problem.task.outputs) > 1:
        lesson = _lesson(problem, blocks, step=1)
        members = lesson.strongest(problem.members, MOST_MATRIX_COLUMNS)
        view = View(linear.space, members, options.disagreement, features=True, products=options.feature_weighted)
        products = len(members) * len(problem.task.outputs) * (0 if features is None else len(features))
        if options.feature_weighted and products > MOST_MATRIX_FEATURES:
            raise BlendError(
                f"--feature-weighted would make {products:,} products of a model and a feature; the limit is "
                f"{MOST_MATRIX_FEATURES:,}. Name fewer --features, or add --max-models."
            )
        stages.append(fit_matrix(lesson, view, converge=True))
    return Fit(Stack(linear, stages, np.ones(len(stages))), [_describe(problem, linear)])


def linear_only(problem: Problem, blocks: Blocks) -> Fit:
    return Fit(Stack(fit_linear(problem, blocks), [], np.empty(0)))


def staged(problem: Problem, blocks: Blocks, candidates: list[Candidate]) -> Fit:
    """The linear stack plus each candidate stage, times a step learned from their cross-fitted corrections."""
    linear, splits = fit_linear(problem, blocks), problem.plan.inner(blocks)
    notes = [_describe(problem, linear)]
    if not splits or len(problem.rows(blocks)) < FEWEST_STAGE_ROWS:
        return Fit(Stack(linear, [], np.empty(0)), [*notes, "too few rows for a non-linear stage"])
    trial_step = subsample(len(problem.source), TRIAL_ROWS).step
    if trial_step > 1:
        splits = _enough(problem, blocks, splits)

    def held_rows(split: Split) -> Rows:
        return problem.rows(split.held).thin(subsample(len(problem.rows(split.held)), 2 * TRIAL_ROWS).step)

    def cross_fit(split: Split) -> list[Array]:
        """For each held batch: the linear blend and the candidates' corrections, (1 + candidates, columns, rows)."""
        inner, stages = fit_linear(problem, split.train), _stages(problem, split.train, candidates, trial_step)

        def predict(batch: Batch) -> Array:
            eta = inner.eta(batch)
            return np.stack([eta, *(stage.predict(batch, eta) for stage in stages)])

        return held_rows(split).map(predict)

    parts = [part for parts in each(cross_fit, splits) for part in parts]
    held = Rows([batch for split in splits for batch in held_rows(split).batches])
    steps, gain = _steps(stacking_loss(problem, held), held, parts, np.array([c.usual_step for c in candidates]))
    steps[(steps < LEAST_STEP) | (trial_step > 1 and gain < CLEAR_GAIN)] = 0
    kept = [candidate for candidate, step in zip(candidates, steps, strict=True) if step]
    stages = _stages(problem, blocks, kept, subsample(len(problem.source), STAGE_ROWS).step)
    sizes = ", ".join(f"{c.name} {step:.2f}" for c, step in zip(candidates, steps, strict=True))
    notes.append(f"corrections, sized on the inner folds: {sizes}" if kept else "no correction helped the inner folds")

    def cross_fitted() -> tuple[Rows, Array]:
        return held, linear.space.back(np.tensordot(np.append(1, steps), np.concatenate(parts, axis=2), 1))

    return Fit(Stack(linear, stages, steps[steps > 0]), notes, cross_fitted if trial_step == 1 else None)


def _enough(problem: Problem, blocks: Blocks, splits: list[Split]) -> list[Split]:
    """On large data, the first inner splits that hold out enough rows."""
    sizes = np.cumsum([len(problem.rows(split.held)) for split in splits])
    return splits[: np.searchsorted(sizes, TRIAL_ROWS) + 1]


def _lesson(problem: Problem, blocks: Blocks, step: int) -> Lesson:
    linear, rows = fit_linear(problem, blocks), problem.rows(blocks)
    return Lesson(
        problem,
        rows.thin(step),
        linear,
        stacking_loss(problem, rows),
        blocks == problem.everything,
    )


def _stages(problem: Problem, blocks: Blocks, candidates: list[Candidate], step: int) -> list[Stage]:
    def stage(candidate: Candidate) -> Stage:
        return problem.shared((candidate, blocks, step), lambda: candidate.fit(_lesson(problem, blocks, step)))

    return [stage(candidate) for candidate in candidates]


def _steps(loss: Loss, held: Rows, parts: list[Array], usual: Array) -> tuple[Array, float]:
    """Non-negative steps near the usual ones, and the log-likelihood that they gain on the held rows."""

    def expansion(steps: Array) -> Array:
        total = np.zeros((len(steps) + 1, len(steps) + 2))  # the Hessian and gradient, then value and dispersion
        for batch, part in zip(held.batches, parts, strict=True):
            terms = loss.terms(part[0] + np.tensordot(steps, part[1:], 1), batch)
            moves = part[1:]
            if loss.coupled:  # a softmax ignores what all classes gain alike
                shares = terms.curvature / (terms.curvature.sum(axis=0) + 1e-300)
                moves = moves - (moves * shares).sum(axis=1, keepdims=True)
            total[:-1, :-2] += np.tensordot(moves * terms.curvature, moves, ((1, 2), (1, 2)))
            total[:-1, -2] += np.tensordot(part[1:], terms.slope, 2)
            total[-1, -3:] += terms.value, (terms.slope**2).sum(), loss.diagonal(terms).sum()
        return total

    steps = np.zeros(len(usual))
    now = first = expansion(steps)
    dispersion = first[-1, -2] / (first[-1, -1] + 1e-300) + 1e-100
    for _ in range(2):
        hessian = now[:-1, :-2] / dispersion + np.eye(len(usual)) / STEP_SPREAD**2
        steps = newton.non_negative(hessian, now[:-1, -2] / dispersion + (steps - usual) / STEP_SPREAD**2, steps)
        now = expansion(steps)
    return steps, float(first[-1, -3] - now[-1, -3]) / dispersion


def _describe(problem: Problem, linear: Linear) -> str:
    space = {"plain": "predictions", "logit": "log-odds", "softmax": "log-probabilities"}.get(linear.space.name, "logs")
    return f"linear stack of {problem.members} models' {space}, penalty {linear.penalty:.3g} toward their average"
