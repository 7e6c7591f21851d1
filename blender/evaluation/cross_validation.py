"""The whole procedure (selection, calibration, method, decision), fitted on all rows and again in each outer fold."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import NO_ITEM, Array, subsample, take_rows
from blender.core.decisions import Decision
from blender.core.plan import Blocks, Split
from blender.core.threads import each, report
from blender.evaluation.baselines import Baseline, fit_baselines, on_one_scale
from blender.methods import Blend, Fit, Method, Problem
from blender.methods.stack import Stack
from blender.postprocess import Calibration, calibrate, decision_for_test, learn_decision
from blender.solvers import Batch, Rows, Source

PROGRESS_LABEL = "Scoring on held-out rows"
BLEND, PLAIN_DECISION = "blend", "plain decision"  # the latter is the blend without its learned decision
DECIDING_ROWS = 100_000  # of the test rows
REFITTED_ROWS = 5_000  # enough for a variance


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


@dataclass(frozen=True)
class Refitted:
    """What the fits on all rows answer for some of the held-out rows."""

    sample: slice  # of those rows
    answers: dict[str, Array]


@dataclass
class HeldOut:
    """One repeat's answers for the rows that it held out, in the library's row order."""

    index: Array
    fold: Array
    scores: Array
    answers: dict[str, Array]  # of the blend, and then of each baseline
    refitted: Refitted | None = None


@dataclass(frozen=True)
class _FoldResult:
    index: Array
    procedure: Procedure
    scores: Array
    answers: Array
    baselines: dict[str, Baseline]


def prepared(source: Source, members: Array, calibrations: list[Calibration] | None) -> Source:
    """The source as a blend sees it: some of its members, perhaps calibrated."""
    if calibrations is None and len(members) == len(source.members):
        return source
    arrays = [source.members[member] for member in members]
    if calibrations:
        arrays = [calibration.apply(array) for calibration, array in zip(calibrations, arrays, strict=True)]
    return Source(source.task, arrays, source.features)


def fit_procedure(problem: Problem, method: Method, fixed: Array, blocks: Blocks) -> tuple[Procedure, Fit, Problem]:
    """Also returns the problem as the blend sees it, with its members selected and calibrated."""
    options, members = problem.options, np.arange(problem.members)
    if method.select and (options.max_models or options.prune):
        members = method.select(problem, blocks, options.max_models or problem.members)
    member_calibrations = _calibrate_members(problem, members, blocks)
    source = prepared(problem.source, members, member_calibrations)
    if source is not problem.source:
        test = None if problem.test is None else prepared(problem.test, members, member_calibrations)
        problem = problem.with_source(source, test)

    if method.build:
        fit = Fit(method.build(source, fixed, problem.metric.k))
    else:
        assert method.fit is not None
        fit = method.fit(problem, blocks)
    calibration, decision = _fit_postprocessing(problem, fit, blocks)
    return Procedure(members, fit.blend, decision, member_calibrations, calibration), fit, problem


def _calibrate_members(problem: Problem, members: Array, blocks: Blocks) -> list[Calibration] | None:
    how = problem.options.calibrate_models
    if not how:
        return None
    rows = problem.rows(blocks)
    predictions = (take_rows(problem.source.members[member], rows.index) for member in members.tolist())
    return [calibrate(how, problem.task, scores, rows.y, rows.weight) for scores in predictions]


def _fit_postprocessing(problem: Problem, fit: Fit, blocks: Blocks) -> tuple[Calibration | None, Decision]:
    how, learns_decision = problem.options.calibrate, _learns_decision(problem, fit.blend)
    calibration, decision = None, problem.scorer.plain
    if not (how or learns_decision):
        return calibration, decision
    if fit.cross_fitted:
        rows, scores = fit.cross_fitted()
    else:
        rows = problem.rows(blocks)
        scores = rows.join(fit.blend.predict)
    if how:
        calibration = calibrate(how, problem.task, scores, rows.y, rows.weight)
        scores = calibration.apply(scores)
    if fit.decides_for_test and problem.test is not None:
        test_scores = problem.test.sampled(DECIDING_ROWS).rows().join(fit.blend.predict)
        test_scores = calibration.apply(test_scores) if calibration else test_scores
        decision = decision_for_test(problem.scorer, scores, rows.y, test_scores)
    elif learns_decision:
        decision = learn_decision(problem.scorer, scores, rows.y, rows.weight)
    return calibration, decision


def _learns_decision(problem: Problem, blend: Blend) -> bool:
    if blend.decides or problem.metric.learn_decision is None:
        return False
    return problem.metric.tuned or blend.ranks  # ranks say nothing of where one half lies


def hold_out(problem: Problem, method: Method, fixed: Array, final: Procedure | None = None) -> HeldOut:
    """Each outer fold's rows, as predicted by the procedure and the baselines fitted without them.

    With the `final` procedure, which was fitted on all rows, the intervals can allow for the fit's own variance.
    """
    results, size = _run_folds(problem, method, fixed), len(problem.source)
    has_stack = any(isinstance(result.procedure.blend, Stack) for result in results)
    if has_stack and problem.metric.order_only and problem.task.numeric:
        results = [_levelled(problem, result) for result in results]
    fold = np.full(size, -1)
    for number, result in enumerate(results):
        fold[result.index] = number
    index = np.flatnonzero(fold >= 0)
    held = Batch(problem.source, slice(0, size) if len(index) == size else index)  # a slice saves the copies

    def in_row_order(parts: list[Array]) -> Array:
        whole = np.full((max(map(len, parts)), size), NO_ITEM, parts[0].dtype)  # a fold's lists may be shorter
        for result, part in zip(results, parts, strict=True):
            for column, values in zip(whole, part, strict=False):
                column[result.index] = values
        return held.take(whole)

    def of_baseline(picks: list[Baseline]) -> Array:
        if all(pick.is_same(picks[0]) for pick in picks):
            return picks[0].decision.apply(held.take(picks[0].scores))
        picks = on_one_scale(problem, picks)
        return in_row_order([pick.answers(result.index) for pick, result in zip(picks, results, strict=True)])

    scores = in_row_order([result.scores for result in results])
    is_undecided = all(result.answers is result.scores for result in results)
    answers = {BLEND: scores if is_undecided else in_row_order([result.answers for result in results])}
    answers |= {name: of_baseline([result.baselines[name] for result in results]) for name in results[0].baselines}
    if _has_plain_decision(problem, results[0].procedure.blend):
        answers[PLAIN_DECISION] = problem.scorer.plain.apply(scores)
    return HeldOut(index, fold[index], scores, answers, _refitted(problem, final, index) if final else None)


def _has_plain_decision(problem: Problem, blend: Blend) -> bool:
    """Beside a learned one."""
    return problem.metric.tuned and not (blend.decides or blend.ranks or problem.task.lists)


def _refitted(problem: Problem, final: Procedure, index: Array) -> Refitted:
    sample = subsample(len(index), REFITTED_ROWS)
    scores = final.predict(problem.source.taken(index[sample]))
    answers = {name: own.answers(index[sample]) for name, own in fit_baselines(problem, problem.everything).items()}
    answers[BLEND] = final.decision.apply(scores)
    if _has_plain_decision(problem, final.blend):
        answers[PLAIN_DECISION] = problem.scorer.plain.apply(scores)
    return Refitted(sample, answers)


def _levelled(problem: Problem, result: _FoldResult) -> _FoldResult:
    """A few huge labels give each fold's stack a level and slope of its own, which would spoil their common order."""
    common = problem.shared("common rows", lambda: problem.source.sampled(REFITTED_ROWS))
    low, middle, high = np.quantile(result.procedure.predict(common), (0.25, 0.5, 0.75), axis=1, keepdims=True)
    return replace(result, answers=(result.answers - middle) / np.where(high > low, high - low, 1))


def _run_folds(problem: Problem, method: Method, fixed: Array) -> list[_FoldResult]:
    def run(split: Split) -> _FoldResult:
        procedure, _, prepared_problem = fit_procedure(problem, method, fixed, split.train)
        held = prepared_problem.rows(split.held)
        scores = procedure.scores(held)
        baselines = fit_baselines(problem, split.train)
        return _FoldResult(held.index, procedure, scores, procedure.decision.apply(scores), baselines)

    splits = problem.plan.splits
    small_folds = len(problem.rows(splits[0].held).batches) == 1  # larger ones share the threads batch by batch
    if small_folds and method.threads and not problem.metric.custom:
        return each(run, splits, PROGRESS_LABEL)
    results = []
    for done, split in enumerate(splits):
        report(PROGRESS_LABEL, done, len(splits))
        results.append(run(split))
    return results
