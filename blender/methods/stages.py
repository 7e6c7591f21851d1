"""Stages that correct the linear stack where its members' pattern of disagreement says that it errs.

Each is fitted to the slope of the stack's loss, and returns an amount to add to the stack in its own space.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import Array, subsample
from blender.core.spaces import Space
from blender.methods.averages import Average
from blender.methods.linear import Linear, distances
from blender.methods.objectives import averaging_objective
from blender.methods.problem import Problem
from blender.postprocess.calibration import Scaling, scaling
from blender.solvers import forest, newton, ridge
from blender.solvers.batches import Batch, Rows
from blender.solvers.forest import Forest
from blender.solvers.losses import Loss

MOST_VIEWED = 32  # members that a non-linear stage looks at, and
MOST_VIEWED_COLUMNS = 240  # their columns in all
AVERAGE_PENALTY = 10
WAVES = 256
STATISTICS_ROWS = 10_000
WHITENING = 0.1  # 0 leaves the gaps' directions as they are, and 0.5 makes all equally long
GAP_FREQUENCY = 0.75  # the kernel's width along the gaps is one over this; along the blend it is 1
FOLD_TREES = 30
FINAL_TREES = 120  # more trees only lower the variance, so the folds' score errs on the low side
FINAL_TREE_ROWS = 2_000_000  # trees times rows, at most


@dataclass(frozen=True)
class Lesson:
    """What a stage learns from: the linear stack's blend of some training rows."""

    problem: Problem
    rows: Rows
    linear: Linear
    loss: Loss
    final: bool  # it will predict the test rows

    def strongest(self, most_members: int, most_columns: int) -> Array:
        """The members that move the stack most."""
        most = max(1, min(most_members, most_columns // len(self.problem.task.outputs)))
        return np.sort(np.argsort(-np.abs(self.linear.weights) * distances(self.problem), kind="stable")[:most])

    def glance(self, view: View) -> Array:
        """A view of a sample of the rows."""
        sample = self.rows.thin(subsample(len(self.rows), STATISTICS_ROWS).step)
        return sample.join(lambda batch: view.table(batch, self.linear.eta(batch)))


@dataclass(frozen=True)
class View:
    """A stage's features, (features, rows): the blend, each member's gap to it, and what else is asked for."""

    space: Space
    members: Array
    spread: bool = False  # the members' disagreement
    levels: bool = False  # the members themselves, beside their gaps
    features: bool = False  # the original features
    products: bool = False  # gap times feature: each weight becomes linear in the features (Sill et al., 2009)
    origin: Array | None = None
    unit: Array | None = None

    def table(self, batch: Batch, eta: Array) -> Array:
        design = batch.design(self.space)
        gaps = design.gaps.take(self.members, axis=0)
        gaps += (design.centre - eta).astype(gaps.dtype)
        flat = gaps.reshape(-1, len(batch))
        parts = [eta, flat]
        if self.spread:
            parts.append(gaps.std(axis=0))
        if self.levels:
            parts.append((gaps + eta.astype(gaps.dtype)).reshape(flat.shape))
        if batch.source.features is not None:
            original = batch.pick(batch.source.features)
            parts += [original] * self.features
            parts += [flat * feature for feature in original] if self.products else []
        table = np.concatenate(parts, dtype=design.gaps.dtype)
        if self.origin is not None and self.unit is not None:
            table -= self.origin
            table /= self.unit
        return table

    def standardised(self, sample: Array) -> View:
        origin, unit = sample.mean(axis=1, keepdims=True), sample.std(axis=1, keepdims=True)
        return replace(self, origin=origin, unit=np.where(unit > 1e-6 * np.abs(origin), unit, np.float32(1e30)))


class Stage:
    def predict(self, batch: Batch, eta: Array) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class Ridge(Stage):
    """Linear in the view; or, with `waves`, in random Fourier features of it (Rahimi and Recht, 2007)."""

    view: View
    coefficients: Array  # (columns, features)
    waves: Array | None = None  # (waves, view's features + 1), the last being the phase

    def expand(self, batch: Batch, eta: Array) -> Array:
        table = self.view.table(batch, eta)
        return table if self.waves is None else np.cos(self.waves[:, :-1] @ np.arcsinh(table) + self.waves[:, -1:])

    def predict(self, batch: Batch, eta: Array) -> Array:
        table = self.expand(batch, eta)
        return self.coefficients.astype(table.dtype) @ table


@dataclass(frozen=True)
class Trees(Stage):
    view: View
    forest: Forest

    def predict(self, batch: Batch, eta: Array) -> Array:
        return self.forest.predict(self.view.table(batch, eta))


@dataclass(frozen=True)
class Toward(Stage):
    """The way from the stack to a calibrated average, which is the steadier of the two where rows are few."""

    average: Average
    calibration: Scaling | None
    space: Space

    def predict(self, batch: Batch, eta: Array) -> Array:
        scores = self.average.predict(batch)
        if self.calibration is None:
            return self.space.to(scores) - eta
        return self.calibration.slope * self.space.to(scores) + self.calibration.intercept - eta


def fit_average(lesson: Lesson) -> Stage:
    """Non-negative weights that sum to 1, on probabilities rather than log-odds, held toward equal ones."""
    problem, rows = lesson.problem, lesson.rows
    objective, equal = (
        averaging_objective(problem, rows, likelihood=True),
        np.full(problem.members, 1 / problem.members),
    )
    dispersion = 1 if problem.task.probabilities else objective.evaluate(equal)[0] / len(rows)
    penalty = np.full(problem.members, AVERAGE_PENALTY * dispersion)
    average = Average(newton.minimise(objective, equal, newton.simplex, penalty, equal, tolerance=0.3), objective.space)
    if not problem.task.probabilities:
        return Toward(average, None, lesson.linear.space)
    calibration = scaling(problem.task, rows.join(average.predict), rows.y, rows.weight, space=lesson.linear.space)
    return Toward(average, calibration, lesson.linear.space)


def fit_matrix(lesson: Lesson, view: View, converge: bool = False) -> Stage:
    """Every column of the blend may draw on every column of every member."""
    return _fit_ridge(lesson, Ridge(view.standardised(lesson.glance(view)), np.empty(0)), converge)


def fit_kernel(lesson: Lesson) -> Stage:
    """A smooth function of the blend and the gaps: kernel ridge regression with a Gaussian kernel."""
    view = View(lesson.linear.space, lesson.strongest(MOST_VIEWED, MOST_VIEWED_COLUMNS), features=True)
    sample, columns = lesson.glance(view), len(lesson.linear.intercept)
    view = view.standardised(sample)
    gaps = np.arcsinh((sample - view.origin) / view.unit)[columns:]
    # Partly whitened, so that a family of like models does not drown the one model that sees something else.
    values, vectors = np.linalg.eigh((gaps @ gaps.T).astype(float) / gaps.shape[1])
    scales = (np.maximum(values, 0) + 0.05) ** -WHITENING
    whiten = vectors * scales @ vectors.T / np.sqrt(values @ scales**2 + 1e-9)
    random = np.random.default_rng(lesson.problem.options.seed)
    waves = [
        random.normal(size=(WAVES, columns)) / np.sqrt(columns),
        random.normal(size=(WAVES, len(gaps))) @ whiten * GAP_FREQUENCY,
        random.uniform(0, 2 * np.pi, (WAVES, 1)),
    ]
    return _fit_ridge(lesson, Ridge(view, np.empty(0), np.hstack(waves).astype(np.float32)), converge=False)


def fit_trees(lesson: Lesson) -> Stage:
    """Where the stack errs in a region of the members' values, rather than along a direction."""
    trees = max(FOLD_TREES, min(FINAL_TREES, FINAL_TREE_ROWS // len(lesson.rows)) * lesson.final)
    members = lesson.strongest(MOST_VIEWED, MOST_VIEWED_COLUMNS)
    view = View(lesson.linear.space, members, spread=True, levels=True, features=True)
    etas = lesson.rows.map(lesson.linear.eta)
    terms = lesson.rows.map(lambda batch, eta: lesson.loss.terms(eta, batch), etas)
    slope = np.concatenate([part.slope for part in terms], axis=1)
    curvature = np.concatenate([lesson.loss.diagonal(part) for part in terms], axis=1)
    damping = np.ones(1) if lesson.problem.task.probabilities else curvature.mean(axis=1)
    features = lesson.rows.join(view.table, etas)
    return Trees(view, forest.grow(features, slope, curvature, trees, damping, lesson.problem.options.seed))


def _fit_ridge(lesson: Lesson, stage: Ridge, converge: bool) -> Stage:
    found = ridge.correction(lesson.rows, lesson.linear.eta, lesson.loss, stage.expand, converge)
    return replace(stage, coefficients=found)
