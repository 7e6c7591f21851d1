"""Held-out scores: splits, cross-validation, intervals, and what each model adds."""

from blender.evaluation.cross_validation import HeldOut, Procedure, fit_procedure, hold_out
from blender.evaluation.intervals import Gain, compare
from blender.evaluation.splits import make_plans
from blender.evaluation.splitters import make_splitter

__all__ = [
    "Gain",
    "HeldOut",
    "Procedure",
    "compare",
    "fit_procedure",
    "hold_out",
    "make_plans",
    "make_splitter",
]
