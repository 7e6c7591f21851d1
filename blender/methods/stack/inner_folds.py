"""The linear stack plus corrections, each sized on rows that it did not train on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.plan import Blocks, Split
from blender.core.threads import each
from blender.methods import dependence
from blender.methods.base import Fit
from blender.methods.objectives import stacking_loss
from blender.methods.problem import Problem
from blender.methods.stack.blend import Correction, Stack
from blender.methods.stack.bounds import fit_bounds
from blender.methods.stack.corrections import Learner, LinearFit
from blender.methods.stack.linear import Linear, describe, fit_linear
from blender.methods.stack.step_sizes import fit_step_sizes
from blender.solvers import Batch, Rows

FEWEST_CORRECTED_ROWS = 200  # with fewer, the inner folds cannot tell a correction from noise
TRIAL_ROWS = 30_000  # past this many rows, corrections are first tried on a subsample and must earn their refit
CORRECTION_ROWS = 150_000  # for that refit, to bound its time
# What they must gain there, in log-likelihood. The folds refit only for two standard errors, so their score errs low.
FINAL_GAIN, FOLD_GAIN = 0.5, 2.0
PAIRS_WITHIN_GROUP = 0.8  # groups end, so that even pure memorising may show in only this share of the neighbours
LEAST_STEP = 0.05  # a smaller one is not worth fitting and storing its correction


@dataclass(frozen=True)
class Trial:
    """A stack, and what it predicts for the inner folds' held rows when it is fitted without them."""

    stack: Stack
    notes: list[str]
    held: Rows
    raw_predictions: list[Array]  # of each batch of `held`

    def scores(self) -> Array:
        return self.held.join(self._scores, self.raw_predictions)

    def fit(self) -> Fit:
        if len(self.held.source) > TRIAL_ROWS:  # only some rows were held, and so many leave little room to overfit
            return Fit(self.stack, self.notes)
        return Fit(self.stack, self.notes, lambda: (self.held, self.scores()))

    def bounded(self, problem: Problem, blocks: Blocks) -> Trial:
        linear = self.stack.linear
        scores = [linear.space.back(raw_prediction) for raw_prediction in self.raw_predictions]
        bounds = fit_bounds(problem, problem.rows(blocks), linear, self.held, scores)
        return replace(self, stack=replace(self.stack, bounds=bounds))

    def toward(self, correction: Correction, share: float, note: str) -> Trial:
        """Moved `share` of the way to where a whole step of `correction` leads."""
        stack, linear = self.stack, self.stack.linear

        def moved(batch: Batch, raw_prediction: Array) -> Array:
            start = linear.raw_prediction(batch)
            return (1 - share) * raw_prediction + share * (start + correction.predict(batch, start))

        kept = len(stack.corrections) if share < 1 else 0
        steps = np.append((1 - share) * stack.steps[:kept], share)
        stack = replace(stack, corrections=[*stack.corrections[:kept], correction], steps=steps)
        return Trial(stack, [*self.notes, note], self.held, self.held.map(moved, self.raw_predictions))

    def _scores(self, batch: Batch, raw_prediction: Array) -> Array:
        scores = self.stack.linear.space.back(raw_prediction)
        return self.stack.bounds.apply(batch, scores) if self.stack.bounds else scores


def inner_splits(problem: Problem, blocks: Blocks) -> list[Split]:
    """As many as hold out enough rows. A single block can only be tried on itself."""
    splits = problem.plan.inner(blocks) or [Split(blocks, blocks)]
    held_so_far = np.cumsum([len(problem.rows(split.held)) for split in splits])
    return splits[: np.searchsorted(held_so_far, TRIAL_ROWS) + 1]


def held_rows(problem: Problem, split: Split) -> Rows:
    return problem.rows(split.held).subsample(2 * TRIAL_ROWS)  # predicting costs less than fitting


def _correction(problem: Problem, blocks: Blocks, learner: Learner, most_rows: int = CORRECTION_ROWS) -> Correction:
    step = subsample(len(problem.source), most_rows).step
    return problem.shared((learner, blocks, step), lambda: learner.fit(LinearFit.of(problem, blocks, step)))


def with_corrections(problem: Problem, blocks: Blocks, learners: list[Learner]) -> Trial:
    linear, splits = fit_linear(problem, blocks), inner_splits(problem, blocks)
    notes = [describe(problem, linear)]
    if len(blocks) == 1 or len(problem.rows(blocks)) < FEWEST_CORRECTED_ROWS:
        learners = []
        notes.append("too few rows for a non-linear stage")
    held, predictions = _cross_fit(problem, splits, learners)
    steps = _steps(problem, blocks, learners, held, predictions) if learners else np.empty(0)

    kept = [learner for learner, step in zip(learners, steps, strict=True) if step]
    if kept:
        sizes = ", ".join(f"{learner.name} {step:.2f}" for learner, step in zip(learners, steps, strict=True))
        notes.append(f"corrections, sized on the inner folds: {sizes}")
    elif learners:
        notes.append("no correction helped the inner folds")
    stack = Stack(linear, [_correction(problem, blocks, learner) for learner in kept], steps[steps > 0])
    return Trial(stack, notes, held, [np.tensordot(np.append(1, steps), parts, 1) for parts in predictions])


def _cross_fit(problem: Problem, splits: list[Split], learners: list[Learner]) -> tuple[Rows, list[Array]]:
    """The held rows and, for each of their batches, the linear stack's raw prediction and the corrections to it."""

    def predict_held(split: Split) -> list[Array]:
        linear = fit_linear(problem, split.train)
        corrections = [_correction(problem, split.train, learner, TRIAL_ROWS) for learner in learners]
        return held_rows(problem, split).map(partial(_predict_parts, linear, corrections))

    predictions = [batch for of_split in each(predict_held, splits) for batch in of_split]
    return Rows.union(held_rows(problem, split) for split in splits), predictions


def _predict_parts(linear: Linear, corrections: list[Correction], batch: Batch) -> Array:
    raw_prediction = linear.raw_prediction(batch)
    return np.stack([raw_prediction, *(correction.predict(batch, raw_prediction) for correction in corrections)])


def _steps(problem: Problem, blocks: Blocks, learners: list[Learner], held: Rows, predictions: list[Array]) -> Array:
    prior_mean = np.array([learner.prior_step for learner in learners])
    steps, gain = fit_step_sizes(stacking_loss(problem, held), held, predictions, prior_mean)
    if len(problem.source) > TRIAL_ROWS and gain < (FINAL_GAIN if blocks == problem.everything else FOLD_GAIN):
        return np.zeros(len(steps))
    steps *= 1 - _memorised_shares(problem, blocks, learners, held, predictions)
    return np.where(steps < LEAST_STEP, 0, steps)


def _memorised_shares(
    problem: Problem, blocks: Blocks, learners: list[Learner], held: Rows, predictions: list[Array]
) -> Array:
    """How much of each correction's gain it has from neighbours in other inner folds, which test rows will lack."""
    shares, neighbours = np.zeros(len(learners)), dependence.neighbours(problem, blocks)
    if neighbours is None:
        return shares
    rows, parted = problem.rows(blocks), neighbours.parted_by(problem.plan.block)
    residual = dependence.residual_of(problem, rows, rows.join(fit_linear(problem, blocks).raw_prediction))
    for place, learner in enumerate(learners):
        if learner.flexible:
            signal = np.concatenate([parts[1 + place] for parts in predictions], axis=1)
            shares[place] = parted.shared_gain(dependence.over_source(held, signal), residual)
    return np.minimum(shares / PAIRS_WITHIN_GROUP, 1)
