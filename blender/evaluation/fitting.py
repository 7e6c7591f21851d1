"""From a library and a selection to a fitted procedure with its held-out score."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from blender.core.errors import BlendError
from blender.core.findings import Finding
from blender.core.layout import Layout
from blender.core.library import Library, Model
from blender.core.options import Options
from blender.core.plan import Plan
from blender.evaluation.cross_validation import HeldOut, Procedure, fit_procedure, hold_out
from blender.evaluation.intervals import Gain, compare
from blender.evaluation.model_scores import ModelScores
from blender.evaluation.splits import draws_rows_at_random, make_plans, plans_of_stretches
from blender.methods import METHODS, Problem, dependence
from blender.methods.selection import Selection
from blender.metrics import Metric, plain_decision
from blender.solvers import Source

INTERRUPTED = "interrupted: this is the best blend so far, and it has no held-out score"


@dataclass(frozen=True)
class Fitted:
    """A procedure and, where it could be measured, how it does on held-out rows."""

    members: list[Model]  # those that the procedure is given
    procedure: Procedure
    explanation: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    history: list[float] = field(default_factory=list)  # the scores that a search tried
    validation: str = ""  # how rows were held out, in words
    held_out: HeldOut | None = None  # of the first repeat
    score: float | None = None
    gains: dict[str, Gain] = field(default_factory=dict)


def fit(
    library: Library, selection: Selection, options: Options, metric: Metric | None, scores: ModelScores | None
) -> Fitted:
    """Without a metric, labels and every member's OOF, the selection's weights are used as they are."""
    if scores and all(model.oof for model in selection.members):
        fitted = _cross_validated(library, selection, options, scores)
    else:
        fitted = Fitted(selection.members, _unfitted(library, selection, metric), selection.notes)
    weighted = np.flatnonzero(fitted.procedure.weights(len(fitted.members)))
    if len(weighted) != 1 or options.weights:
        return fitted
    name = fitted.members[weighted[0]].name
    cause = "No other could be used." if len(fitted.members) == 1 else "The others got no weight."
    finding = Finding("one-model", name, f"This blend is a single model, {name}. {cause}")
    return replace(fitted, findings=[*fitted.findings, finding])


def oof_source(library: Library, members: list[Model]) -> Source:
    return Source(library.task, [model.oof.values for model in members if model.oof], library.train_features)


def source_for_test(library: Library, members: list[Model]) -> Source | None:
    """None unless every member has test predictions."""
    arrays = [model.test.values for model in members if model.test]
    return Source(library.task, arrays, library.test_features) if len(arrays) == len(members) else None


def make_problems(library: Library, members: list[Model], options: Options, scores: ModelScores) -> list[Problem]:
    """One for each repeat."""
    y = library.y
    assert y is not None
    source, member_scores = oof_source(library, members), np.array([scores.by_name[model.name] for model in members])
    layout, test = Layout(library.folds, library.groups, library.time), source_for_test(library, members)

    def planned(plans: list[Plan]) -> list[Problem]:
        return [
            Problem(source, y, library.weight, scores.scorer, plan, options, member_scores, layout, test)
            for plan in plans
        ]

    problems = planned(make_plans(library, options))
    if draws_rows_at_random(library, options) and dependence.neighbours(problems[0], problems[0].everything):
        return planned(plans_of_stretches(library, options, dependence.STRETCHES))
    return problems


def _cross_validated(library: Library, selection: Selection, options: Options, scores: ModelScores) -> Fitted:
    method, problems = METHODS[selection.method], make_problems(library, selection.members, options, scores)
    validation = problems[0].plan.description
    if len(problems) > 1:
        validation += f", {len(problems)} repeats"

    procedure, final = fit_procedure(problems[0], method, selection.weights, problems[0].everything)[:2]
    explanation = [*selection.notes, *final.notes]
    if decision := procedure.decision.describe():
        explanation.append(decision)
    fitted = Fitted(selection.members, procedure, explanation, final.findings, final.history, validation)
    interrupted = replace(fitted, explanation=[*explanation, INTERRUPTED])
    if final.interrupted:
        return interrupted
    first = problems.pop(0)
    try:
        repeats = [hold_out(first, method, selection.weights, procedure)]
        while problems:  # taken off the list, so that each one's caches are freed in turn
            repeats.append(hold_out(problems.pop(0), method, selection.weights))
    except KeyboardInterrupt:
        if not final.history:
            raise
        return interrupted  # a long search is worth keeping without its score

    score, gains = compare(first, repeats)
    if not np.isfinite(score):
        return replace(fitted, held_out=repeats[0])
    return replace(fitted, held_out=repeats[0], score=score, gains=gains)


def _unfitted(library: Library, selection: Selection, metric: Metric | None) -> Procedure:
    build, form = METHODS[selection.method].build, library.form
    assert build is not None
    test = source_for_test(library, selection.members)
    if test is None:
        raise BlendError("There are no test predictions to blend and no --metric to score by. Give either.")
    list_length = metric.k if metric and metric.k else form.depth
    decision = plain_decision(library.task, metric, form.labels, form.depth)
    return Procedure(np.arange(len(selection.members)), build(test, selection.weights, list_length), decision)
