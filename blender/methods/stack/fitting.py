"""The method `stack`: the linear part, and the correction that the options ask for."""

from __future__ import annotations

import numpy as np

from blender.core.errors import BlendError
from blender.core.plan import Blocks
from blender.methods.base import Fit
from blender.methods.problem import Problem
from blender.methods.stack.blend import Correction, Stack
from blender.methods.stack.corrections import LinearFit
from blender.methods.stack.estimator import with_estimator
from blender.methods.stack.features import FeatureMap
from blender.methods.stack.inner_folds import with_corrections
from blender.methods.stack.linear import describe, fit_linear
from blender.methods.stack.ridge import fit_ridge
from blender.methods.stack.trees import FORESTS

# The ridge step's eigendecomposition takes the cube of these in time.
MOST_RIDGE_COLUMNS = 1_500
MOST_PRODUCTS = 6_000


def stack(problem: Problem, blocks: Blocks) -> Fit:
    options = problem.options
    if options.meta == "trees":
        return with_corrections(problem, blocks, FORESTS).fit()
    if options.meta not in (None, "linear"):
        return with_estimator(problem, blocks)
    linear = fit_linear(problem, blocks)
    corrections = []
    if options.disagreement or problem.source.features is not None or len(problem.task.outputs) > 1:
        corrections.append(_ridge_step(problem, blocks))
    return Fit(Stack(linear, corrections, np.ones(len(corrections))), [describe(problem, linear)])


def linear_only(problem: Problem, blocks: Blocks) -> Fit:
    return Fit(Stack(fit_linear(problem, blocks), [], np.empty(0)))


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
