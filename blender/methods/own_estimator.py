"""Any scikit-learn estimator as the meta-learner."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.plan import Blocks, Split
from blender.core.spaces import Space
from blender.methods.base import Blend, Fit
from blender.methods.objectives import stacking_space
from blender.methods.problem import Problem
from blender.solvers.batches import Batch, Rows


@dataclass(frozen=True)
class Estimator(Blend):
    """A user's own meta-learner: the one blend that is not data, and so cannot be replayed from a recipe."""

    weights: Array
    space: Space
    estimator: Any
    disagreement: bool

    def needs(self) -> Array:
        return np.arange(len(self.weights))

    def table(self, batch: Batch) -> Array:
        members = np.stack([batch.member(member, self.space) for member in self.needs()])
        features = [] if batch.source.features is None else [batch.pick(batch.source.features)]
        return np.concatenate([*members, *[members.std(axis=0)] * self.disagreement, *features])

    def predict(self, batch: Batch) -> Array:
        task, table = batch.source.task, self.table(batch).T
        if not task.probabilities:
            return self.space.back(np.stack([estimator.predict(table) for estimator in self.estimator]))
        scores = np.zeros((len(self.estimator), len(task.classes), len(table)))
        for column, estimator in zip(scores, self.estimator, strict=True):
            column[estimator.classes_] = estimator.predict_proba(table).T
        return scores[0] if task.kind == "multiclass" else scores[:, 1]


def with_estimator(problem: Problem, blocks: Blocks) -> Fit:
    from sklearn.base import clone

    meta, task, space = problem.options.meta, problem.task, stacking_space(problem)
    needed = "predict_proba" if task.probabilities else "predict"
    if isinstance(meta, type) or not hasattr(meta, needed) or not hasattr(meta, "get_params"):
        raise BlendError(f"--meta {meta}: give linear, trees or, from Python, a scikit-learn estimator with {needed}.")

    def fit(train: Blocks) -> Estimator:
        blend = Estimator(np.full(problem.members, np.nan), space, [], problem.options.disagreement)
        rows = problem.rows(train)
        table, extra = rows.join(blend.table).T, {} if rows.weight is None else {"sample_weight": rows.weight}
        for column in rows.y.astype(int) if task.probabilities else space.to(rows.y):
            estimator = clone(meta)
            unseeded = [k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None]
            estimator.set_params(**dict.fromkeys(unseeded, problem.options.seed))
            try:
                blend.estimator.append(estimator.fit(table, column, **extra))
            except (TypeError, ValueError) as error:
                raise BlendError(f"meta={meta} cannot be fitted on {task.kind} labels: {error}") from error
        return blend

    def cross_fitted() -> tuple[Rows, Array]:
        splits = problem.plan.inner(blocks) or [Split(blocks, blocks)]
        fits = [problem.shared(("estimator", split.train), partial(fit, split.train)) for split in splits]
        helds = [problem.rows(split.held) for split in splits]
        scores = [held.join(blend.predict) for held, blend in zip(helds, fits, strict=True)]
        return Rows([batch for held in helds for batch in held.batches]), np.concatenate(scores, axis=1)

    blend = problem.shared(("estimator", blocks), lambda: fit(blocks))
    return Fit(blend, [f"{type(meta).__name__} as the meta-learner"], cross_fitted)
