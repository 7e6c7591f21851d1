"""Stacking (Wolpert, 1992): a linear meta-learner, and corrections on top of it whose sizes the inner folds decide."""

from blender.methods.stack.average import AverageCorrection, weighted_average
from blender.methods.stack.blend import Correction, Stack
from blender.methods.stack.bounds import Bounds
from blender.methods.stack.estimator import Estimator
from blender.methods.stack.features import FeatureMap
from blender.methods.stack.fitting import linear_only, stack
from blender.methods.stack.hedging import hedged
from blender.methods.stack.inner_folds import Trial, held_rows, inner_splits, with_corrections
from blender.methods.stack.leaks import amplifies_leader, with_leader_capped
from blender.methods.stack.linear import Linear
from blender.methods.stack.pruning import Elimination, select
from blender.methods.stack.ridge import KERNEL, MATRIX, RidgeCorrection
from blender.methods.stack.trees import FORESTS, TreeCorrection

__all__ = [
    "FORESTS",
    "KERNEL",
    "MATRIX",
    "AverageCorrection",
    "Bounds",
    "Correction",
    "Elimination",
    "Estimator",
    "FeatureMap",
    "Linear",
    "RidgeCorrection",
    "Stack",
    "TreeCorrection",
    "Trial",
    "amplifies_leader",
    "hedged",
    "held_rows",
    "inner_splits",
    "linear_only",
    "select",
    "stack",
    "weighted_average",
    "with_corrections",
    "with_leader_capped",
]
