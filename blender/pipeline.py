"""Read, audit, fit, decide: the table of contents of a run. Writing is `Result.save`."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from blender.audit import audit
from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.findings import Finding
from blender.core.library import Library, Model
from blender.core.options import Options
from blender.core.threads import each
from blender.evaluation.cross_validation import Procedure, fit_procedure, hold_out
from blender.evaluation.intervals import compare
from blender.evaluation.splits import make_plans
from blender.evaluation.twins import has_split_twins
from blender.methods import METHODS
from blender.methods.fusion import RULES
from blender.methods.problem import Problem
from blender.methods.selection import check_options, choose_members, choose_method
from blender.metrics import Metric, metric_of
from blender.metrics.decisions import plain_decision
from blender.metrics.scorer import Scorer
from blender.output.check import table_faults
from blender.reading.assemble import assemble
from blender.reading.found import Found
from blender.result import Result
from blender.solvers.batches import Source

Reader = Callable[[bool, bool], Found]  # told whether the predictions are known to be numbers, or lists


def inspect(read: Reader, options: Options, needs_test: bool = False) -> Result:
    check_options(options)
    metric = metric_of(options)
    answer = metric.answer if metric else None
    library = assemble(
        read(answer == "number", answer == "list" or options.method in RULES), options, metric, needs_test
    )
    library = audit(library, options.keep)
    result = Result(library, options, "", metric.name if metric else None)
    if metric and library.y is not None:
        result.scorer = Scorer(metric, library.task, library.label_values)
        result.model_scores = _model_scores(library, result.scorer)
    return result


def run(read: Reader, options: Options) -> Result:
    result = inspect(read, options, needs_test=True)
    library, metric = result.library, metric_of(options)
    name = choose_method(library, options, metric)
    result.members, fixed = choose_members(library, options, name)
    result.method = options.method
    if result.scorer and all(model.oof for model in result.members):
        _fit(result, name, fixed)
    else:
        result.procedure = _unfitted(library, result.members, name, fixed, metric)
    if name != options.method:
        cause = "the weights are given" if options.weights else "there are no OOF predictions and labels to learn from"
        result.explanation.insert(0, f"{name}, since {cause}")
    if all(model.test for model in result.members):
        decide(result, source_of(library, result.members, "test"), metric)
    return result


def decide(result: Result, test: Source, metric: Metric | None) -> None:
    """The answers for the test rows, checked as `blend check` would check their file."""
    library, form = result.library, result.library.form
    assert result.procedure is not None
    result.test_scores = result.procedure.predict(test)
    result.answers = result.procedure.decision.apply(result.test_scores)
    if not form.long:
        faults = table_faults(result.columns, library.test_ids, tuple(library.test_ids), metric)
        # A list may be short if the models' lists were, and a class may be named nan.
        if faults := [fault for fault in faults if not (fault.kind == "missing" and result.answers.dtype.kind == "i")]:
            lines = "\n".join(fault.message for fault in faults)
            raise BlendError(
                f"The blend would not be an acceptable submission.\n{lines}\nLook at the test files in those rows."
            )


def source_of(library: Library, members: list[Model], role: str) -> Source:
    features = library.train_features if role == "oof" else library.test_features
    return Source(library.task, [getattr(model, role).values for model in members], features)


def problems_of(result: Result, members: list[Model], options: Options) -> list[Problem]:
    """One for each repeat."""
    library, source = result.library, source_of(result.library, members, "oof")
    assert library.y is not None and result.scorer is not None
    scores = np.array([result.model_scores[model.name] for model in members])
    plans = make_plans(library, options)
    return [Problem(source, library.y, library.weight, result.scorer, plan, options, scores) for plan in plans]


def _model_scores(library: Library, scorer: Scorer) -> dict[str, float]:
    y, oofs = library.y, {model.name: model.oof for model in library.models if model.oof}
    assert y is not None

    def score(name: str) -> float:
        usable = np.abs(oofs[name].bounds).max() < 1e150
        return scorer.plain_score(y, np.ascontiguousarray(oofs[name].values), library.weight) if usable else np.nan

    return dict(zip(oofs, each(score, oofs, cells=0 if scorer.metric.custom else 4 * y.size), strict=True))


def _fit(result: Result, name: str, fixed: Array) -> None:
    method, options, problems = METHODS[name], result.options, problems_of(result, result.members, result.options)
    plan = problems[0].plan
    if name == "auto" and result.library.task.kind != "lists" and all(model.test for model in result.members):
        _guard_against_twins(result, problems)
    result.validation = plan.description + (f", {len(problems)} repeats" if len(problems) > 1 else "")
    result.procedure, fit, _ = fit_procedure(problems[0], method, fixed, problems[0].everything)
    result.explanation = [*fit.notes, *filter(None, [result.procedure.decision.describe()])]
    result.history = fit.history
    try:
        if fit.interrupted:
            raise KeyboardInterrupt
        repeats = [hold_out(problems.pop(0), method, fixed) for _ in range(len(problems))]  # each is freed in turn
    except KeyboardInterrupt:
        if not fit.history:
            raise
        result.explanation.append("interrupted: this is the best blend so far, and it has no held-out score")
        return
    assert result.scorer is not None
    score, gains = compare(result.scorer, result.library, repeats, options.seed)
    result.held_out = repeats[0]
    if np.isfinite(score):
        result.score, result.gains = score, gains


def _guard_against_twins(result: Result, problems: list[Problem]) -> None:
    if has_split_twins(problems[0], source_of(result.library, result.members, "test")):
        for problem in problems:
            problem.split_twins = True
        message = "Training rows have near-twins in other folds, and test rows have none, so the blend stays linear."
        result.findings.append(Finding("groups", None, message, "If rows come in groups, name them with --groups."))


def _unfitted(library: Library, members: list[Model], name: str, fixed: Array, metric: Metric | None) -> Procedure:
    build, form = METHODS[name].build, library.form
    assert build is not None
    if not all(model.test for model in members):
        raise BlendError("There are no test predictions to blend and no --metric to score by. Give either.")
    blend = build(source_of(library, members, "test"), fixed, (metric.k if metric else 0) or form.depth)
    return Procedure(np.arange(len(members)), blend, plain_decision(library.task, metric, form.labels, form.depth))
