"""Fitting a stack: the linear part, and the corrections that the options or the inner folds ask for."""

from __future__ import annotations

from functools import partial

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.errors import BlendError
from blender.core.plan import Blocks, Split
from blender.core.threads import each
from blender.methods.base import Fit
from blender.methods.objectives import stacking_loss
from blender.methods.problem import Problem
from blender.methods.stack.blend import Correction, Stack
from blender.methods.stack.corrections import Learner, LinearFit
from blender.methods.stack.estimator import with_estimator
from blender.methods.stack.features import FeatureMap
from blender.methods.stack.linear import Linear, fit_linear
from blender.methods.stack.ridge import fit_ridge
from blender.methods.stack.step_sizes import fit_step_sizes
from blender.methods.stack.trees import TREES
from blender.solvers import Batch, Rows

# The ridge step's eigendecomposition takes the cube of these in time.
MOST_RIDGE_COLUMNS = 1_500
MOST_PRODUCTS = 6_000

FEWEST_CORRECTED_ROWS = 200  # with fewer, the inner folds cannot tell a correction from noise
TRIAL_ROWS = 30_000  # past this many rows, corrections are first tried on a subsample and must earn their refit
CORRECTION_ROWS = 150_000  # for that refit, to bound its time
LEAST_STEP = 0.05  # a smaller one is not worth fitting and storing its correction
CLEAR_GAIN = 2.0  # in log-likelihood: two standard errors
SPACE_WORDS = {"plain": "predictions", "logit": "log-odds", "softmax": "log-probabilities"}


def stack(problem: Problem, blocks: Blocks) -> Fit:
    options = problem.options
    if options.meta == "trees":
        return with_corrections(problem, blocks, [TREES])
    if options.meta not in (None, "linear"):
        return with_estimator(problem, blocks)
    linear = fit_linear(problem, blocks)
    corrections = []
    if options.disagreement or problem.source.features is not None or len(problem.task.outputs) > 1:
        corrections.append(_ridge_step(problem, blocks))
    return Fit(Stack(linear, corrections, np.ones(len(corrections))), [_describe(problem, linear)])


def linear_only(problem: Problem, blocks: Blocks) -> Fit:
    return Fit(Stack(fit_linear(problem, blocks), [], np.empty(0)))


def with_corrections(problem: Problem, blocks: Blocks, learners: list[Learner]) -> Fit:
    """The linear stack plus each learner's correction, times a step size learned on the inner folds."""
    linear, splits = fit_linear(problem, blocks), problem.plan.inner(blocks)
    notes = [_describe(problem, linear)]
    if not splits or len(problem.rows(blocks)) < FEWEST_CORRECTED_ROWS:
        return Fit(Stack(linear, [], np.empty(0)), [*notes, "too few rows for a non-linear stage"])

    large = len(problem.source) > TRIAL_ROWS
    if large:
        splits = _first_with_enough_rows(problem, splits)
    held, predictions = _cross_fit(problem, splits, learners)
    prior_mean = np.array([learner.prior_step for learner in learners])
    steps, gain = fit_step_sizes(stacking_loss(problem, held), held, predictions, prior_mean)
    steps[steps < LEAST_STEP] = 0
    if large and gain < CLEAR_GAIN:
        steps[:] = 0

    kept = [learner for learner, step in zip(learners, steps, strict=True) if step]
    corrections = [_correction(problem, blocks, learner, CORRECTION_ROWS) for learner in kept]
    blend = Stack(linear, corrections, steps[steps > 0])
    if kept:
        sizes = ", ".join(f"{learner.name} {step:.2f}" for learner, step in zip(learners, steps, strict=True))
        notes.append(f"corrections, sized on the inner folds: {sizes}")
    else:
        notes.append("no correction helped the inner folds")
    if large:  # only some rows were cross-fitted, and so many leave the blend little room to overfit
        return Fit(blend, notes)

    def cross_fitted() -> tuple[Rows, Array]:
        return held, linear.space.back(np.tensordot(np.append(1, steps), np.concatenate(predictions, axis=2), 1))

    return Fit(blend, notes, cross_fitted)


def _ridge_step(problem: Problem, blocks: Blocks) -> Correction:
    """Lets each column draw on all columns, the disagreement and the features."""
    options, features = problem.options, problem.source.features
    fit = LinearFit.of(problem, blocks)
    members = fit.strongest_members(problem.members, MOST_RIDGE_COLUMNS)
    if options.feature_weighted and features is not None:
        products = len(members) * len(problem.task.outputs) * len(features)
        if products > MOST_PRODUCTS:
            raise BlendError(
                f"--feature-weighted would make {products:,} products of a model and a feature; the limit is "
                f"{MOST_PRODUCTS:,}. Name fewer --features, or add --max-models."
            )
    feature_map = FeatureMap(
        fit.linear.space, members, disagreement=options.disagreement, features=True, products=options.feature_weighted
    )
    return fit_ridge(fit, feature_map, converge=True)


def _first_with_enough_rows(problem: Problem, splits: list[Split]) -> list[Split]:
    held_so_far = np.cumsum([len(problem.rows(split.held)) for split in splits])
    return splits[: np.searchsorted(held_so_far, TRIAL_ROWS) + 1]


def _cross_fit(problem: Problem, splits: list[Split], learners: list[Learner]) -> tuple[Rows, list[Array]]:
    """The held rows and, for each of their batches, the linear stack's raw prediction and the corrections to it."""

    def held_rows(split: Split) -> Rows:
        return problem.rows(split.held).subsample(2 * TRIAL_ROWS)  # predicting costs less than fitting

    def predict_held(split: Split) -> list[Array]:
        linear = fit_linear(problem, split.train)
        corrections = [_correction(problem, split.train, learner, TRIAL_ROWS) for learner in learners]
        return held_rows(split).map(partial(_predict_parts, linear, corrections))

    predictions = [batch for of_split in each(predict_held, splits) for batch in of_split]
    return Rows.union(map(held_rows, splits)), predictions


def _predict_parts(linear: Linear, corrections: list[Correction], batch: Batch) -> Array:
    raw_prediction = linear.raw_prediction(batch)
    return np.stack([raw_prediction, *(correction.predict(batch, raw_prediction) for correction in corrections)])


def _correction(problem: Problem, blocks: Blocks, learner: Learner, most_rows: int) -> Correction:
    step = subsample(len(problem.source), most_rows).step
    return problem.shared((learner, blocks, step), lambda: learner.fit(LinearFit.of(problem, blocks, step)))


def _describe(problem: Problem, linear: Linear) -> str:
    what = SPACE_WORDS.get(linear.space.name, "logs")
    description = f"linear stack of {problem.members} models' {what}, L2 strength {linear.penalty:.3g}"
    if problem.metric.custom:
        stand_in = "log loss" if problem.task.probabilities else "squared error"
        description += f", fitted by {stand_in} since {problem.metric.name} gives no gradient"
    return description
