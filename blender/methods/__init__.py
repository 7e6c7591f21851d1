"""The ways to blend, one module for each family. A new method is a module and a line in `registry.py`."""

from blender.methods import stack
from blender.methods.averages import Average, Median
from blender.methods.base import Blend, Fit, Method
from blender.methods.fusion import RULES, Fusion, Vote
from blender.methods.objectives import averaging_objective, stacking_space
from blender.methods.problem import Problem
from blender.methods.registry import METHODS
from blender.methods.weights import plain_mean

__all__ = [
    "METHODS",
    "RULES",
    "Average",
    "Blend",
    "Fit",
    "Fusion",
    "Median",
    "Method",
    "Problem",
    "Vote",
    "averaging_objective",
    "plain_mean",
    "stack",
    "stacking_space",
]
