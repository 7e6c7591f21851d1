"""Any scikit-learn estimator as the meta-learner."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.plan import Blocks, Split
from blender.core.spaces import Space
from blender.methods.base import Blend, Fit, cross_predict
from blender.methods.objectives import stacking_space
from blender.methods.problem import Problem
from blender.solvers import Batch, Rows


@dataclass(frozen=True)
class Estimator(Blend):
    """A user's own meta-learner: the one blend that is not data, and so cannot be replayed from a recipe."""

    weights: Array  # NaN, since it has none to show
    space: Space
    estimators: list[Any]  # a classifier for each target, or a regressor for each column
    disagreement: bool

    def needs(self) -> Array:
        return np.arange(len(self.weights))

    def predict(self, batch: Batch) -> Array:
        task, table = batch.source.task, _features(batch, self.space, self.disagreement).T
        if not task.coded_labels:
            return self.space.back(np.stack([estimator.predict(table) for estimator in self.estimators]))
        shares = np.zeros((len(task.classes), len(self.estimators), len(table)))
        for target, estimator in enumerate(self.estimators):
            shares[estimator.classes_, target] = estimator.predict_proba(table).T
        return task.from_class_shares(shares)


def with_estimator(problem: Problem, blocks: Blocks) -> Fit:
    meta = problem.options.meta
    needed = "predict_proba" if problem.task.coded_labels else "predict"
    if isinstance(meta, type) or not hasattr(meta, needed) or not hasattr(meta, "get_params"):
        raise BlendError(f"--meta {meta}: give linear, trees or, from Python, a scikit-learn estimator with {needed}.")

    def fitted(train: Blocks) -> Estimator:
        return problem.shared(("estimator", train), lambda: _fit(problem, problem.rows(train)))

    splits = problem.plan.inner(blocks) or [Split(blocks, blocks)]
    notes = [f"{type(meta).__name__} as the meta-learner"]
    return Fit(fitted(blocks), notes, lambda: cross_predict(problem, splits, fitted))


def _fit(problem: Problem, rows: Rows) -> Estimator:
    task, options, space = problem.task, problem.options, stacking_space(problem)
    table = rows.join(lambda batch: _features(batch, space, options.disagreement)).T
    targets = task.class_indices(rows.y) if task.coded_labels else space.to(task.spread_out(rows.y))
    keywords = {} if rows.weight is None else {"sample_weight": rows.weight}
    try:
        estimators = [_seeded_clone(options.meta, options.seed).fit(table, target, **keywords) for target in targets]
    except (TypeError, ValueError) as error:
        raise BlendError(f"meta={options.meta} cannot be fitted on {task.kind} labels: {error}") from error
    return Estimator(np.full(problem.members, np.nan), space, estimators, options.disagreement)


def _features(batch: Batch, space: Space, disagreement: bool) -> Array:
    members = np.stack([batch.member(member, space) for member in range(len(batch.source.members))])
    parts = list(members)
    if disagreement:
        parts.append(members.std(axis=0))
    if batch.source.features is not None:
        parts.append(batch.take(batch.source.features))
    return np.concatenate(parts)


def _seeded_clone(estimator: Any, seed: int) -> Any:
    from sklearn.base import clone

    copy = clone(estimator)
    unseeded = [name for name, value in copy.get_params().items() if name.endswith("random_state") and value is None]
    copy.set_params(**dict.fromkeys(unseeded, seed))
    return copy
