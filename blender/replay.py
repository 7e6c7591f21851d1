"""A saved blend on new test predictions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from blender.core import run_folders as runs
from blender.core.errors import BlendError, some
from blender.core.form import Form
from blender.core.library import Library, Model
from blender.core.options import Options
from blender.evaluation.fitting import Fitted, source_for_test
from blender.output import make_submission, recipe
from blender.output.recipe import Recipe, StoredModel
from blender.reading import cells, extras, names, scales
from blender.reading.assemble import interpret, label_values
from blender.reading.columns import Shape
from blender.reading.form import with_ids
from blender.reading.formats import open_table
from blender.reading.found import Found, Raw
from blender.reading.ids import IdPool
from blender.reading.template import Template
from blender.reading.walk import shared_ending
from blender.result import Result

FEWEST_RANKED_ROWS = 1_000  # ranks among this many rows are within about 0.03 of those among all
Reader = Callable[[Options, Shape, list[str]], Found]  # also told which files the recipe was made from


def replay(path: Path, read: Reader, options: Options) -> Result:
    saved = recipe.load(path)
    task, procedure, document = saved.task, saved.procedure, saved.document
    needed = [document.models[member] for member in procedure.needs()]
    if saved.encodings and options.features is None:
        options = options.model_copy(update={"features": [encoding.name for encoding in saved.encodings]})
    found = read(options, _shape(saved), [file for member in needed for file in member.files])
    found.stop_on_problems()
    found.test, found.oof = _chosen(needed, found), {}
    if not found.sample:
        _in_submitted_order(found, saved)
    task, models, _ = interpret(found, task)
    models = [_rescaled(model, member, saved) for model, member in zip(models, needed, strict=True)]

    form = with_ids(saved.form, found.form or Form(()), bool(found.sample))
    rows = models[0].sides[0].values.shape[1]
    library = Library(
        task,
        models,
        form,
        test_ids=dict(zip(form.id_columns, found.test_ids.values(), strict=False)),
        encodings=saved.encodings,
        test_features=extras.encoded(found.test_features, saved.encodings, rows) if saved.encodings else None,
        label_values=label_values(found, task),
        id_values=found.id_values,
        notes=[*found.notes, *_notes_on_ranks(saved, rows)],
        sample_file=found.sample_file,
        inputs=list(dict.fromkeys(found.inputs)),
    )
    # A model that the blend does not read keeps its place, with another's predictions standing in.
    by_name = {model.name: model for model in models}
    members = [by_name.get(stored.name, Model(stored.name, test=models[0].test)) for stored in document.models]
    test = source_for_test(library, members)
    assert test is not None
    return Result(
        library,
        options,
        method="apply",
        metric=document.metric,
        custom_metric=document.custom_metric,
        fitted=Fitted(members, procedure),
        output=make_submission(library, procedure, test, saved.metric),
    )


def _shape(saved: Recipe) -> Shape:
    task = saved.task
    lists = saved.procedure.decision.gives_lists and not saved.form.labels
    if len(task.targets) > 1:
        return Shape(task.targets, task.targets, False, lists)
    return Shape(task.targets, task.classes if task.probabilities else (), task.probabilities, lists)


def _notes_on_ranks(saved: Recipe, rows: int) -> list[str]:
    """Refuses a batch that is too small to rank. A recipe made without test rows gives no size to go by."""
    if not saved.procedure.blend.ranks:
        return []
    fewest = min(saved.document.test_rows or FEWEST_RANKED_ROWS, FEWEST_RANKED_ROWS)
    if rows < fewest:
        raise BlendError(
            f"{saved.path} blends ranks, so a row's answer depends on the other rows, and {rows:,} are too few. "
            f"Apply it to {fewest:,} or more at once, or blend with another method."
        )
    return ["This blend ranks the rows it is given: do not join its output with another batch's"]


def _chosen(needed: list[StoredModel], found: Found) -> dict[str, Raw]:
    chosen, missing = dict[str, Raw](), []
    for member in needed:
        likeness = {name: _likeness(member, name, raw, alone=len(needed) == 1) for name, raw in found.test.items()}
        best = [found.test[name] for name, own in likeness.items() if any(own) and own == max(likeness.values())]
        if len(best) > 1:
            places = some(raw.place for raw in best)
            raise BlendError(f"{places} could each be the model {member.name}. Leave the others out with --exclude.")
        if not best or any(raw.place == best[0].place for raw in chosen.values()):
            missing.append(f"{member.name} ({member.files[0]})" if member.files else member.name)
        elif 0 < len(best[0].files) < len(member.files) and names.without_fold(best[0].files[0]):
            missing.append(f"{member.name} (all {len(member.files)} of its per-fold files)")
        else:
            chosen[member.name] = best[0]
    if missing:
        raise BlendError(
            f"The recipe needs test predictions of {some(missing, 10)}, and found {some(found.test, 10) or 'none'}. "
            "Add the missing files, named as they were."
        )
    return chosen


def _likeness(member: StoredModel, name: str, raw: Raw, alone: bool) -> tuple[int, bool, bool]:
    """By the end of the recorded path, then by name. Of submission.csv, the folder must match as well."""
    shared = 0
    if member.files and raw.files and names.bare(raw.column) == names.bare(member.column):
        path, shared = PurePosixPath(member.files[0]), shared_ending(raw.files[0], member.files[0])
        if shared == 1 and len(path.parts) > 1 and not (names.bare(path.stem) or member.column or alone):
            shared = 0
    return shared, name == member.name, names.loose_key(name) == names.loose_key(member.name)


def _in_submitted_order(found: Found, saved: Recipe) -> None:
    """With no sample at hand, the run's own submission gives the row order, if it has these very rows."""
    path = saved.path.parent / runs.SUBMISSION
    if not (found.test_ids and saved.form.id_columns and path.is_file()) or saved.form.long:
        return
    ours = IdPool().add(list(found.test_ids.values()))
    if len(ours) != saved.document.test_rows:
        return
    ids = list(saved.form.id_columns) if saved.form.header else []
    theirs = Template.of(open_table(str(path), "RECIPE"), ids, []).load(IdPool())[0].ids
    if theirs and len(theirs) == len(ours) and (positions := theirs.places_in(ours)).min() >= 0:
        found.test_ids = {name: cells.take(column, positions) for name, column in found.test_ids.items()}
        found.id_values = {name: column[positions] for name, column in found.id_values.items()}
        found.test_features = {name: cells.take(column, positions) for name, column in found.test_features.items()}
        for raw in found.test.values():
            raw.columns = [cells.take(column, positions) for column in raw.columns]


def _rescaled(model: Model, member: StoredModel, saved: Recipe) -> Model:
    assert model.test is not None
    values = model.test.values[member.order] if member.order else model.test.values
    side = replace(
        model.test, values=scales.converted(values, member.scale), scale=member.scale, order=tuple(member.order)
    )
    low, high = member.range or (0.0, 1.0)
    if not saved.task.lists:
        slack = 3 * (high - low) + abs(high) * (high == low) if member.range else 0.5
        shrunk = low > 0 and side.values.shape[1] >= 20 and side.bounds[1] < low / 10
        wild = np.abs(side.bounds).max() > 100 * (max(abs(low), abs(high)) + slack)
        if wild or shrunk or np.mean((side.values < low - slack) | (side.values > high + slack)) > 0.05:
            raise BlendError(
                f"{model.place} runs from {side.bounds[0]:.4g} to {side.bounds[1]:.4g}, but the recipe was made "
                f"with values from {low:.4g} to {high:.4g}. Save it on the scale that it had then."
            )
    return Model(model.name, test=scales.clipped(side, saved.task))
