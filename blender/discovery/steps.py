"""The steps of discovery, in order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from blender.core.arrays import Array
from blender.core.distributions import COMPARED_ROWS
from blender.core.errors import BlendError, about, count, some
from blender.core.findings import Finding
from blender.core.form import Form
from blender.core.limits import check_models
from blender.core.manifest import Manifest, SideName
from blender.core.remarks import Remark, Skipped, skipped_lines, stop_on_problems
from blender.core.task import Task
from blender.discovery.columns.layouts import NO_LABELS, KnownIds, Layout, read_layouts
from blender.discovery.columns.shape import Shape
from blender.discovery.columns.template import Template, find_template, sample_copies
from blender.discovery.meaning.column_order import entries_with_holds, stated_positive, with_positive
from blender.discovery.meaning.form import check_labels_against_sample, complete_form, example_cells
from blender.discovery.meaning.scales import with_scales
from blender.discovery.meaning.tasks import infer_task, stated_task
from blender.discovery.models.naming import find_models
from blender.discovery.models.pairing import Pair
from blender.discovery.rows.labels import Labels, find_labels
from blender.discovery.rows.per_row import feature_sources, per_row_sources
from blender.discovery.rows.sides import side_of
from blender.discovery.rows.submission_rows import TestRows, find_test_rows, place_tests
from blender.discovery.rows.training_rows import labels_that_fit, place_oofs
from blender.discovery.survey.candidates import Goal, Survey
from blender.loading import Rows, columns_of, read_labels
from blender.metrics import suited


@dataclass(frozen=True)
class Located:
    """The models and their rows, before anything is known of what their numbers mean."""

    models: Mapping[str, Pair]
    rows: Mapping[SideName, Rows]  # of the sides that have a model
    labels: Labels | None
    oofs: list[Layout]
    test: TestRows | None
    known: KnownIds


def discover(survey: Survey, goal: Goal) -> tuple[Manifest, list[Remark]]:
    """Among the remarks there may be problems, which the loader raises together with its own."""
    remarks = list(survey.remarks)
    with problems_first(remarks):
        template, lists = find_template(survey, goal)
        survey = survey.without(sample_copies(survey))
        labels, shape, not_models = find_labels(survey, template, goal, lists)
        survey = survey.without(not_models)
        found = locate(survey, template, labels, shape, goal, remarks)
        _require_predictions(found, survey, goal, remarks)
        manifest = _interpret(survey, template, found, shape, goal, remarks)
    return manifest, remarks + _passed_over(remarks)


@contextmanager
def problems_first(remarks: list[Remark]) -> Iterator[None]:
    """When a step fails, a bad file that was met earlier is the likelier cause."""
    try:
        yield
    except BlendError:
        stop_on_problems(remarks)
        raise


def locate(
    survey: Survey, template: Template | None, labels: Labels | None, shape: Shape, goal: Goal, remarks: list[Remark]
) -> Located:
    catalog = survey.catalog
    training_ids = labels.sources[0].id if labels and labels.layout.index is None and labels.layout.table.header else ()
    known = KnownIds(tuple(survey.options.id), training_ids, template.id_names if template else ())
    sample = template.table if template and template.is_sample else None
    layouts = read_layouts(survey, shape, known, labels is not None, sample, remarks)

    labels = labels and labels_that_fit(survey, labels, layouts, remarks)
    train = Rows.for_training(labels.sources, catalog) if labels else None
    test = find_test_rows(survey, template, layouts, train, known, remarks)
    sides = {layout: side_of(layout, train, test.rows if test else None, catalog, remarks) for layout in layouts}
    oofs, tests = ([layout for layout in layouts if sides[layout] == side] for side in ("oof", "test"))

    rows: dict[SideName, Rows] = {}
    if labels and oofs:
        labels, oofs = place_oofs(survey, labels, oofs, known, remarks)
        rows["oof"] = Rows.for_training(labels.sources, catalog)
    else:
        remarks += [
            one.candidate.problem(NO_LABELS) if one.candidate.model else Skipped(str(one), NO_LABELS) for one in oofs
        ]
        oofs = []
    if test and tests:
        tests, rows["test"] = place_tests(survey, test, tests, known, remarks), test.rows
    expected = shape.targets if labels or survey.options.target else ()
    if template and (template.is_sample or template.agreed):
        expected += template.values
    models = find_models({"oof": oofs, "test": tests if test else []}, rows, labels, expected, goal, remarks)
    check_models(len(models))
    rows = {side: own for side, own in rows.items() if any(getattr(one, side) for one in models.values())}
    return Located(models, rows, labels, oofs, test, known)


def _require_predictions(found: Located, survey: Survey, goal: Goal, remarks: list[Remark]) -> None:
    if not found.models:
        raise BlendError(
            "No predictions were found. Give the folder that holds the OOF and test files, or mark them with --oof "
            f"and --test.{skipped_lines(remarks)}"
        )
    if goal.needs_test and "test" not in found.rows and any(one.file for one in survey.candidates):
        raise BlendError(
            "No test predictions were found. Add their folder, or mark them with --test; `blend inspect` scores OOFs "
            f"alone.{skipped_lines(remarks)}"
        )


def _interpret(
    survey: Survey, template: Template | None, found: Located, shape: Shape, goal: Goal, remarks: list[Remark]
) -> Manifest:
    options, labels, rows = survey.options, found.labels, found.rows
    sources = labels.sources if labels else ()
    task = _task(survey, template, found, shape, goal)
    sample_columns = template.values if template and (template.is_sample or template.agreed) else ()
    positive = stated_positive(task, options.positive, sample_columns)
    if options.task and positive is None and len(task.targets) == 1:
        positive = task.positive
    with about(labels):
        models = entries_with_holds(found.models, task, shape, sources, sample_columns, positive, goal, remarks)
        task = with_positive(task, positive, models, remarks)
        y = _some_labels(survey, found, task)
    models = with_scales(models, task, rows, y, sources, options, goal, remarks)
    if y is not None and task.numeric and "oof" in rows:
        check_labels_against_sample(y, str(labels), template)

    manifest = Manifest(task, _form(survey, template, found, task, shape, goal), tuple(models), sources)
    return replace(
        manifest,
        sample=template.table.name if template and template.is_sample else None,
        test_rows=rows["test"].source if "test" in rows else None,
        per_row=per_row_sources(survey, labels, found.oofs, rows["oof"]) if labels and "oof" in rows else {},
        features=feature_sources(survey, labels, task.targets, rows, manifest.sources("test"), found.known),
    )


def _task(survey: Survey, template: Template | None, found: Located, shape: Shape, goal: Goal) -> Task:
    if survey.options.task:
        task = stated_task(survey.options.task)
    else:
        truth = columns_of(found.labels.sources[0], survey.catalog) if found.labels else []
        with about(found.labels):
            task = infer_task(found.models.values(), shape, truth, example_cells(template), goal)
    metric = goal.metric
    if metric and not (metric.suits(task) or (task.lists and metric.answer in ("list", "label"))):
        source = found.labels or some(one.first for one in found.models.values())
        raise BlendError(
            f"--metric {metric.name} does not suit the {task.description} in {source}. These do: {suited(task)}."
        )
    return task


def _form(survey: Survey, template: Template | None, found: Located, task: Task, shape: Shape, goal: Goal) -> Form:
    """Where nothing is to be submitted, a sample that does not suit the task is no fault."""
    hard = all(side.hard for one in found.models.values() for side in (one.oof, one.test) if side)
    if "test" not in found.rows or found.test is None:
        return complete_form(Form(task.targets), None, False, task, shape, goal, hard)
    try:
        return complete_form(found.test.form, template, survey.options.submission is not None, task, shape, goal, hard)
    except BlendError:
        if goal.needs_test:
            raise
        return found.test.form


def _some_labels(survey: Survey, found: Located, task: Task) -> Array | None:
    """Without OOFs they still tell the scale."""
    if found.labels is None or task.lists or task.exclusive:
        return None
    rows = found.rows.get("oof") or Rows.for_training(found.labels.sources, survey.catalog)
    return read_labels(found.labels.sources, task, rows.subsample(COMPARED_ROWS))


def _passed_over(remarks: list[Remark]) -> list[Remark]:
    files = list(dict.fromkeys(remark.place for remark in remarks if isinstance(remark, Skipped) and remark.alike))
    if not files:
        return []
    message = f"{count(len(files), 'file')} that could be predictions went unused: {some(files, 3)}."
    return [Finding("passed-over", None, message)]
