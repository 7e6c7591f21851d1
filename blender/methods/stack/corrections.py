"""What a correction is learned from, and by."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blender.core.arrays import Array
from blender.core.losses import Loss
from blender.core.plan import Blocks
from blender.methods.objectives import stacking_loss
from blender.methods.problem import Problem
from blender.methods.stack.blend import Correction
from blender.methods.stack.features import FeatureMap
from blender.methods.stack.linear import Linear, distances, fit_linear
from blender.solvers import Rows

# What a non-linear correction looks at, at most. Its time grows with them, and weak members add mostly noise.
NON_LINEAR_MEMBERS = 32
NON_LINEAR_COLUMNS = 240  # of all those members together

STANDARDISING_ROWS = 10_000


@dataclass(frozen=True)
class LinearFit:
    """The linear stack on some training rows, whose errors a correction is to learn."""

    problem: Problem
    rows: Rows
    linear: Linear
    loss: Loss
    final: bool  # it will predict the test rows

    @classmethod
    def of(cls, problem: Problem, blocks: Blocks, step: int = 1) -> LinearFit:
        """The stack is fitted on all rows of the blocks, and its correction on every `step`-th."""
        linear, rows = fit_linear(problem, blocks), problem.rows(blocks)
        return cls(problem, rows.every(step), linear, stacking_loss(problem, rows), blocks == problem.everything)

    def strongest_members(self, most_members: int, most_columns: int) -> Array:
        """Those that move the stack most."""
        most = max(1, min(most_members, most_columns // len(self.problem.task.outputs)))
        influence = np.abs(self.linear.weights) * distances(self.problem)
        return np.sort(np.argsort(-influence, kind="stable")[:most])

    def sample_features(self, feature_map: FeatureMap) -> Array:
        rows = self.rows.subsample(STANDARDISING_ROWS)
        return rows.join(lambda batch: feature_map.transform(batch, self.linear.raw_prediction(batch)))


@dataclass(frozen=True)
class Learner:
    """One kind of correction."""

    name: str
    fit: Callable[[LinearFit], Correction]
    prior_step: float  # corrections overlap, so each is usually worth a part of its full step
    flexible: bool = False  # it can single out a group of rows, and so remember their labels
