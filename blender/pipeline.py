"""Read, audit, select, fit, submit: the table of contents of a run. Writing is `Result.save`."""

from __future__ import annotations

from collections.abc import Callable

from blender.audit import audit
from blender.core.library import Library
from blender.core.options import Options
from blender.evaluation.fitting import fit, source_for_test
from blender.evaluation.model_scores import score_models
from blender.methods import RULES
from blender.methods.selection import check_options, select
from blender.metrics import Metric, metric_of
from blender.output import make_submission
from blender.reading.assemble import assemble
from blender.reading.found import Found
from blender.result import Result

Reader = Callable[[bool, bool], Found]  # told whether the predictions are known to be numbers, or lists


def inspect(read: Reader, options: Options) -> Result:
    check_options(options)
    metric = metric_of(options)
    library = audit(_load(read, options, metric, needs_test=False), options.keep)
    return Result(library, options, metric=metric.name if metric else None, scores=score_models(library, metric))


def run(read: Reader, options: Options) -> Result:
    check_options(options)
    metric = metric_of(options)
    library = audit(_load(read, options, metric, needs_test=True), options.keep)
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


def _load(read: Reader, options: Options, metric: Metric | None, needs_test: bool) -> Library:
    answer = metric.answer if metric else None
    found = read(answer == "number", answer == "list" or options.method in RULES)
    return assemble(found, options, metric, needs_test)
