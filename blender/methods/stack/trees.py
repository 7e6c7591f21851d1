"""Trees, for where the stack errs in a region of the members' values, rather than along a direction."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from blender.core.arrays import Array
from blender.methods.stack.blend import Correction
from blender.methods.stack.corrections import NON_LINEAR_COLUMNS, NON_LINEAR_MEMBERS, Learner, LinearFit
from blender.methods.stack.features import FeatureMap
from blender.solvers import Batch, forest, ridge
from blender.solvers.forest import Forest

FOLD_TREES = 30
FINAL_TREES = 120  # more trees only lower the variance, so the folds' score errs on the low side
FINAL_TREE_ROWS = 2_000_000  # trees times rows, at most, to bound the time


@dataclass(frozen=True)
class TreeCorrection(Correction):
    feature_map: FeatureMap
    forest: Forest

    def predict(self, batch: Batch, raw_prediction: Array) -> Array:
        return self.forest.predict(self.feature_map.transform(batch, raw_prediction))


def fit_trees(fit: LinearFit, leaf_rows: int, share_of_trees: float) -> Correction:
    trees = FOLD_TREES
    if fit.final:
        trees = max(FOLD_TREES, min(FINAL_TREES, FINAL_TREE_ROWS // len(fit.rows)))
    trees = round(share_of_trees * trees)
    members = fit.strongest_members(NON_LINEAR_MEMBERS, NON_LINEAR_COLUMNS)
    feature_map = FeatureMap(fit.linear.space, members, disagreement=True, predictions=True, features=True)
    raw_predictions = fit.rows.map(fit.linear.raw_prediction)
    gradient, hessian = ridge.derivatives(fit.rows, fit.loss, raw_predictions)
    # A leaf's penalty is 1 in log-odds, as in XGBoost. Numbers have units of their own, and get one row's worth.
    l2_penalty = np.ones(1) if fit.problem.task.probabilities else hessian.mean(axis=1)
    features = fit.rows.join(feature_map.transform, raw_predictions)
    grown = forest.grow(features, gradient, hessian, trees, leaf_rows, l2_penalty, fit.problem.options.seed)
    return TreeCorrection(feature_map, grown)


# Some libraries err in broad regions and others in narrow ones, and the inner folds size each forest on its own.
FORESTS = [
    Learner("trees", partial(fit_trees, leaf_rows=35, share_of_trees=1), prior_step=0.5, flexible=True),
    Learner("fine trees", partial(fit_trees, leaf_rows=6, share_of_trees=0.5), prior_step=0.1, flexible=True),
]
