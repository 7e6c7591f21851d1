"""The numerics that metrics and methods share. They see arrays and batches, never files or a console."""

from blender.solvers import forest, greedy, newton, ridge, thresholds
from blender.solvers.batches import Batch, Rows, Source
from blender.solvers.isotonic import isotonic_steps
from blender.solvers.objective import Objective, PairwiseLoss

__all__ = [
    "Batch",
    "Objective",
    "PairwiseLoss",
    "Rows",
    "Source",
    "forest",
    "greedy",
    "isotonic_steps",
    "newton",
    "ridge",
    "thresholds",
]
