"""The contract between methods and the rest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from blender.core.arrays import Array
from blender.core.findings import Finding
from blender.core.plan import Blocks, Split
from blender.core.task import Task
from blender.methods.problem import Problem
from blender.solvers import Batch, Rows, Source


class Blend:
    """A fitted blend. Subclasses are dataclasses of numbers, text and arrays, so that a recipe can store them."""

    weights: Array  # what the user is shown, one for each member
    decides: ClassVar[bool] = False  # its result is a decision already, such as a vote, and none is learned on top

    def predict(self, batch: Batch) -> Array:
        """Fused scores (columns, rows), or for lists the items. A row's result depends on that row alone."""
        raise NotImplementedError

    def with_weights(self, weights: Array) -> Self:
        return replace(self, weights=weights)  # type: ignore[type-var]

    def needs(self) -> Array:
        """The members that `predict` reads."""
        return np.flatnonzero(self.weights)

    @property
    def ranks(self) -> bool:
        """The one exception: a blend of ranks depends on the other rows, and its scores are not probabilities."""
        return False


@dataclass
class Fit:
    blend: Blend
    notes: list[str] = field(default_factory=list)  # what was used and why, for the user
    # Scores that the blend did not train on, for learning the decision. Blends with few parameters need none.
    cross_fitted: Callable[[], tuple[Rows, Array]] | None = None
    history: list[float] = field(default_factory=list)  # the scores that a search tried
    interrupted: bool = False
    decides_for_test: bool = False  # its probabilities can be trusted to say what the test rows' labels are like
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Method:
    """A method either builds its blend from fixed weights, or fits it on the given blocks and on no other labels."""

    suits: Callable[[Task], bool]
    build: Callable[[Source, Array, int], Blend] | None = None  # source, weights, length of list wanted
    fit: Callable[[Problem, Blocks], Fit] | None = None
    options: frozenset[str] = frozenset()  # of those that only some methods take
    threads: bool = True  # its folds may be fitted at the same time
    select: Callable[[Problem, Blocks, int], Array] | None = None  # the members for --max-models and --prune


def cross_predict(problem: Problem, splits: list[Split], fit: Callable[[Blocks], Blend]) -> tuple[Rows, Array]:
    """The splits' held rows, and their scores from blends fitted without them."""
    held = [problem.rows(split.held) for split in splits]
    scores = [rows.join(fit(split.train).predict) for rows, split in zip(held, splits, strict=True)]
    return Rows.union(held), np.concatenate(scores, axis=1)
