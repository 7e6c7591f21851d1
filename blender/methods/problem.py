"""What a method is given: labelled batches grouped in blocks, the metric, and room to share work between fits."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from blender.core.arrays import Array, take_rows
from blender.core.decisions import Decision
from blender.core.layout import Layout
from blender.core.options import Options
from blender.core.plan import Blocks, Plan
from blender.core.task import Task
from blender.core.threads import Memo, each
from blender.metrics import Metric, Scorer
from blender.postprocess import fit_scaling, learn_decision
from blender.postprocess.calibration import FLOOR
from blender.solvers import Rows, Source

R = TypeVar("R")
CONTENDER_CELLS = 400_000  # members x rows that may be rescored in each fold to find its best single model
FEWEST_CONTENDERS = 4  # however large the data
COMPARED_TEST_ROWS = 3_000  # enough for a mean square
TUNED_CONTENDERS = 3  # each costs a decision in every fold


@dataclass
class Problem:
    source: Source
    y: Array
    weight: Array | None
    scorer: Scorer
    plan: Plan
    options: Options
    member_scores: Array | None = None  # on all rows, where they are known already
    layout: Layout = field(default_factory=Layout)
    test: Source | None = None  # the members' predictions for the test rows
    memo: Memo = field(default_factory=Memo)

    @property
    def task(self) -> Task:
        return self.source.task

    @property
    def members(self) -> int:
        return len(self.source.members)

    @property
    def metric(self) -> Metric:
        return self.scorer.metric

    @property
    def equal_weights(self) -> Array:
        return np.full(self.members, 1 / self.members)

    @cached_property
    def everything(self) -> Blocks:
        return self.plan.everything

    @cached_property
    def test_rows(self) -> Rows:
        """A sample, to compare with the training rows."""
        assert self.test is not None
        return self.test.sampled(COMPARED_TEST_ROWS).rows(np.float32)

    def shared(self, key: Hashable, compute: Callable[[], R]) -> R:
        """Computed once for all fits. What depends on labels must have its blocks in the key."""
        return self.memo.get(key, compute)

    def rows(self, blocks: Blocks) -> Rows:
        def of_block(block: int) -> Rows:
            index = np.flatnonzero(self.plan.block == block)
            weight = None if self.weight is None else self.weight[index]
            return Rows.for_training(self.source, index, self.y.take(index, axis=1), weight, block)

        return Rows.union(self.shared(block, partial(of_block, block)) for block in sorted(blocks))

    def with_source(self, source: Source, test: Source | None = None) -> Problem:
        return replace(self, source=source, test=test, member_scores=None, memo=Memo())

    def error(self, rows: Rows, answers: Array) -> float:
        return self.scorer.error(self.scorer.score(rows.y, answers, rows.weight))

    def plain_error(self, rows: Rows, scores: Array) -> float:
        return self.error(rows, self.scorer.plain.apply(scores))

    def best_member(self, blocks: Blocks) -> int:
        """The member that scores best on these rows. Where that is costly, only the leaders over all rows are tried."""
        return self.shared(("best", blocks), lambda: self._best_member(blocks))

    def member_decision(self, member: int, blocks: Blocks) -> Decision:
        """The decision that a competitor would tune for this member alone."""
        return self.shared(("decision", member, blocks), lambda: self.decision(self.source.members[member], blocks))

    def decision(self, scores: Array, blocks: Blocks) -> Decision:
        """For `scores` of all rows, learned on these."""
        if not self.metric.tuned:
            return self.scorer.plain
        rows = self.rows(blocks)
        return learn_decision(self.scorer, take_rows(scores, rows.index), rows.y, rows.weight)

    def _best_member(self, blocks: Blocks) -> int:
        contenders = np.arange(self.members)
        if self.metric.tuned:
            contenders = self.shared("contenders", self._best_calibrated)
        elif self.member_scores is not None:
            ranking = np.argsort([self.scorer.error(score) for score in self.member_scores], kind="stable")
            if blocks == self.everything:
                return int(ranking[0])
            contenders = np.sort(ranking[: max(FEWEST_CONTENDERS, CONTENDER_CELLS // len(self.source))])
        if len(contenders) == 1:
            return int(contenders[0])
        rows = self.rows(blocks)

        def error(member: int) -> float:
            scores = take_rows(self.source.members[member], rows.index)
            return self.error(rows, self.member_decision(member, blocks).apply(scores))

        cells = 0 if self.metric.custom else len(rows)  # a user's function is never called from two threads
        return int(contenders[np.argmin(each(error, contenders.tolist(), cells=cells))])

    def _best_calibrated(self) -> Array:
        """A score under the plain decision says little of one under a tuned decision. The likelihood says more."""
        most = int(np.clip(CONTENDER_CELLS // (len(self.source) * len(self.task.outputs)), 1, TUNED_CONTENDERS))
        if self.members <= most or self.task.lists:
            return np.arange(self.members)
        rows, link = self.rows(self.everything).subsample_of_source(), self.task.link(FLOOR)
        target = self.task.spread_out(rows.y)

        def loss(member: int) -> float:
            scores = take_rows(self.source.members[member], rows.index)
            calibrated = fit_scaling(self.task, scores, rows.y, rows.weight).apply(scores)
            return self.task.likelihood(link).terms(link.to(calibrated), target, rows.weight).value

        return np.sort(np.argsort([loss(member) for member in range(self.members)], kind="stable")[:most])
