"""The commands as calls to the stages, and nothing else. Writing is `Result.save`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from blender.audit import audit, audit_replay
from blender.core.library import Library
from blender.core.options import Options
from blender.discovery import Goal, Recorded, Survey, discover, discover_recorded
from blender.evaluation.fitting import Fitted, fit, source_for_test
from blender.evaluation.model_scores import score_models
from blender.loading import load
from blender.methods import METHODS, RULES
from blender.methods.selection import check_options, select
from blender.metrics import Metric, metric_of
from blender.output import make_submission, recipe
from blender.result import Result


def inspect(survey: Callable[[], Survey], options: Options) -> Result:
    check_options(options)
    metric = metric_of(options)
    library = _read(survey(), metric, needs_test=False)
    return Result(library, options, metric=metric.name if metric else None, scores=score_models(library, metric))


def run(survey: Callable[[], Survey], options: Options) -> Result:
    check_options(options)
    metric = metric_of(options)
    library = _read(survey(), metric, needs_test=True)
    scores = score_models(library, metric)
    selection = select(library, options, metric)
    fitted = fit(library, selection, options, metric, scores)
    test = source_for_test(library, selection.members)
    return Result(
        library.with_findings([*selection.findings, *fitted.findings]),
        options,
        method=options.method,
        metric=metric.name if metric else None,
        custom_metric=bool(metric and metric.custom),
        scores=scores,
        fitted=fitted,
        output=None if test is None else make_submission(library, fitted.procedure, test, metric),
    )


def apply(path: Path, survey: Callable[[Recorded], Survey]) -> Result:
    saved = recipe.load(path)
    found = survey(saved.recorded)
    manifest, remarks = discover_recorded(found, saved.recorded)
    library = audit_replay(load(manifest, found.catalog, remarks), saved.ranges, saved.fewest_rows, saved.path)
    members = saved.members(library)
    test = source_for_test(library, members)
    assert test is not None
    return Result(
        library,
        found.options,
        method="apply",
        metric=saved.document.metric,
        custom_metric=saved.document.custom_metric,
        fitted=Fitted(members, saved.procedure),
        output=make_submission(library, saved.procedure, test, saved.metric),
    )


def _read(survey: Survey, metric: Metric | None, needs_test: bool) -> Library:
    options = survey.options
    fits = METHODS[options.method].fit is not None and not options.weights
    manifest, remarks = discover(survey, Goal(metric, options.method, options.method in RULES, needs_test, fits))
    library = load(manifest, survey.catalog, remarks)
    del survey  # and with it the columns in their files' own order
    return audit(library, options, metric, needs_test)
