"""Stacking (Wolpert, 1992): a linear meta-learner, and corrections on top of it whose sizes the inner folds decide."""

from blender.methods.stack.average import AVERAGE, AverageCorrection
from blender.methods.stack.blend import Correction, Stack
from blender.methods.stack.estimator import Estimator
from blender.methods.stack.features import FeatureMap
from blender.methods.stack.fitting import linear_only, stack, with_corrections
from blender.methods.stack.linear import Linear
from blender.methods.stack.pruning import Elimination, select
from blender.methods.stack.ridge import KERNEL, MATRIX, RidgeCorrection
from blender.methods.stack.trees import TREES, TreeCorrection

__all__ = [
    "AVERAGE",
    "KERNEL",
    "MATRIX",
    "TREES",
    "AverageCorrection",
    "Correction",
    "Elimination",
    "Estimator",
    "FeatureMap",
    "Linear",
    "RidgeCorrection",
    "Stack",
    "TreeCorrection",
    "linear_only",
    "select",
    "stack",
    "with_corrections",
]
