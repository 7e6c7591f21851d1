"""The whole procedure (selection, calibration, method, decision), fitted on all rows and again in each outer fold."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import NO_ITEM, Array, take_rows
from blender.core.plan import Blocks, Split
from blender.core.threads import each, report
from blender.methods import weights
from blender.methods.averages import Average
from blender.methods.base import Blend, Fit, Method
from blender.methods.fusion import Fusion, Vote
from blender.methods.problem import Problem
from blender.metrics.decisions import Decision
from blender.postprocess.calibration import Calibration, calibrate
from blender.postprocess.thresholds import learn_decision
from blender.solvers.batches import Batch, Rows, Source


@dataclass(frozen=True)
class Procedure:
    """Everything between the models' predictions and the submission's values, for scoring and for writing alike."""

    members: Array  # the models that the blend is given
    blend: Blend
    decision: Decision
    member_calibrations: list[Calibration] | None = None
    calibration: Calibration | None = None

    def needs(self) -> Array:
        return self.members[self.blend.needs()]

    def weights(self, models: int) -> Array:
        result = np.zeros(models)
        result[self.members] = self.blend.weights
        return result

    def predict(self, source: Source) -> Array:
        """Fused scores of all rows, before the decision."""
        return self.scores(prepared(source, self.members, self.member_calibrations).rows())

    def scores(self, prepared_rows: Rows) -> Array:
        scores = prepared_rows.join(self.blend.predict)
        return self.calibration.apply(scores) if self.calibration else scores


@dataclass
class HeldOut:
    """One repeat's answers for the rows that it held out, in the library's row order."""

    index: Array
    fold: Array
    scores: Array
    answers: dict[str, Array]  # "blend", "best single" and "mean"


def prepared(source: Source, members: Array, calibrations: list[Calibration] | None) -> Source:
    if calibrations is None and len(members) == len(source.members):
        return source
    arrays = [source.members[member] for member in members]
    if calibrations:
        arrays = [calibration.apply(array) for calibration, array in zip(calibrations, arrays, strict=True)]
    return Source(source.task, arrays, source.features)


def fit_procedure(problem: Problem, method: Method, fixed: Array, blocks: Blocks) -> tuple[Procedure, Fit, Problem]:
    """Also returns the problem as the blend sees it, with its members selected and calibrated."""
    options, scorer, members, calibrations = problem.options, problem.scorer, np.arange(problem.members), None
    if (options.max_models or options.prune) and method.select:
        members = method.select(problem, blocks, options.max_models or problem.members)
    if how := options.calibrate_models:
        rows = problem.rows(blocks)
        columns = (take_rows(problem.source.members[member], rows.index) for member in members.tolist())
        calibrations = [calibrate(how, problem.task, column, rows.y, rows.weight) for column in columns]
    if (source := prepared(problem.source, members, calibrations)) is not problem.source:
        problem = problem.with_source(source)

    if method.build:
        fit = Fit(method.build(source, fixed, scorer.metric.k))
    else:
        assert method.fit is not None
        fit = method.fit(problem, blocks)
    procedure = Procedure(members, fit.blend, scorer.plain, calibrations)
    # Ranks say nothing of where one half lies; a vote is a decision already.
    learned = scorer.metric.tuned or (fit.blend.ranks and scorer.metric.answer == "label")
    learned = learned and not isinstance(fit.blend, Vote | Fusion)
    if options.calibrate or learned:
        rows = problem.rows(blocks)
        rows, scores = fit.cross_fitted() if fit.cross_fitted else (rows, rows.join(fit.blend.predict))
        if options.calibrate:
            calibration = calibrate(options.calibrate, problem.task, scores, rows.y, rows.weight)
            procedure, scores = replace(procedure, calibration=calibration), calibration.apply(scores)
        if learned:
            procedure = replace(procedure, decision=learn_decision(scorer, scores, rows.y, rows.weight))
    return procedure, fit, problem


def hold_out(problem: Problem, method: Method, fixed: Array) -> HeldOut:
    """Each outer fold's rows, as predicted by the procedure and the two baselines fitted without them."""
    plain = problem.scorer.plain

    def fold(split: Split) -> tuple[Array, Array, Array, Array]:
        procedure, _, seen = fit_procedure(problem, method, fixed, split.train)
        held = seen.rows(split.held)
        scores = procedure.scores(held)
        best = take_rows(problem.source.members[problem.best_member(split.train)], held.index)
        return held.index, scores, procedure.decision.apply(scores), plain.apply(best)

    splits, size = problem.plan.splits, len(problem.source)
    if method.threads and not problem.scorer.metric.custom and len(problem.rows(splits[0].held).batches) == 1:
        parts = each(fold, splits, "Scoring on held-out rows")
    else:  # large folds share the threads batch by batch; a user's function is never called from two at once
        parts = []
        for done, split in enumerate(splits):
            report("Scoring on held-out rows", done, len(splits))
            parts.append(fold(split))
    indexes, *arrays = zip(*parts, strict=True)
    scores, answers, best = (_in_row_order(indexes, part, size) for part in arrays)
    folds = np.full(size, -1)
    for number, index in enumerate(indexes):
        folds[index] = number
    mean = plain.apply(problem.source.rows().join(_plain_mean(problem).predict))
    index = np.flatnonzero(folds >= 0)
    held = Batch(problem.source, slice(0, size) if len(index) == size else index).pick
    found = {"blend": held(answers), "best single": held(best), "mean": held(mean)}
    return HeldOut(index, folds[index], held(scores), found)


def _plain_mean(problem: Problem) -> Blend:
    equal = np.full(problem.members, 1 / problem.members)
    return weights.weighted(problem, equal) if problem.task.kind == "lists" else Average(equal)


def _in_row_order(indexes: tuple[Array, ...], parts: tuple[Array, ...], size: int) -> Array:
    whole = np.full((max(map(len, parts)), size), NO_ITEM, parts[0].dtype)
    for index, part in zip(indexes, parts, strict=True):
        for column, values in zip(whole, part, strict=False):
            column[index] = values
    return whole
