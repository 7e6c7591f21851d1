"""A saved blend on new test predictions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from blender import metrics
from blender.core import run_folders as runs
from blender.core.errors import BlendError, some
from blender.core.form import Form
from blender.core.library import Library, Model
from blender.core.options import Options
from blender.output import recipe
from blender.output.recipe import Member, Replay
from blender.pipeline import decide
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
from blender.solvers.batches import Source

FEWEST_RANKED_ROWS = 1_000
Reader = Callable[[Options, Shape, list[str]], Found]  # also told which files the recipe was made from


def replay(path: Path, read: Reader, options: Options) -> Result:
    saved = recipe.load(path)
    with recipe.damaged(path):
        needed = [saved.recipe.models[member] for member in saved.procedure.needs()]
        task, procedure = saved.task, saved.procedure
        lists = saved.procedure.decision.gives_lists and not saved.form.labels
        of_classes = task.kind in ("binary", "multiclass") and len(task.targets) == 1
        shape = Shape(
            task.targets, task.classes if of_classes else task.targets * (len(task.targets) > 1), of_classes, lists
        )
    if saved.encodings and options.features is None:
        options = options.model_copy(update={"features": [encoding.name for encoding in saved.encodings]})
    found = read(options, shape, [file for member in needed for file in member.files])
    found.stop_on_problems()
    found.test, found.oof = _chosen(needed, found), {}
    if not found.sample:
        _in_submitted_order(found, saved)
    task, models, _ = interpret(found, task)
    models = [_rescaled(model, member, saved) for model, member in zip(models, needed, strict=True)]

    form = with_ids(saved.form, found.form or Form(()), bool(found.sample))
    library = Library(task, models, form, test_ids=dict(zip(form.id_columns, found.test_ids.values(), strict=False)))
    library.notes, library.label_values, library.id_values = found.notes, label_values(found, task), found.id_values
    library.inputs = list(dict.fromkeys(found.inputs))
    arrays = {model.name: model.sides[0].values for model in models}
    stand_in = next(iter(arrays.values()))  # for the models that the blend does not read
    rows = stand_in.shape[1]
    if procedure.blend.ranks:
        if rows < (fewest := min(saved.recipe.test_rows, FEWEST_RANKED_ROWS)):
            raise BlendError(
                f"{path} blends ranks, so a row's answer depends on the other rows, and {rows:,} are too few. "
                f"Apply it to {fewest:,} or more at once, or blend with another method."
            )
        library.notes.append("This blend ranks the rows it is given: do not join its output with another batch's")
    features = extras.encoded(found.test_features, saved.encodings, rows) if saved.encodings else None
    by_name = {model.name: model for model in models}
    members = [by_name.get(member.name, Model(member.name, test=models[0].test)) for member in saved.recipe.models]
    result = Result(library, options, "apply", saved.recipe.metric, members=members, procedure=procedure)
    with recipe.damaged(path):
        known = saved.recipe.metric and not str(saved.recipe.options.get("metric")).startswith("<")
        source = Source(task, [arrays.get(member.name, stand_in) for member in members], features)
        decide(result, source, metrics.named(str(saved.recipe.metric)) if known else None)
    library.encodings = saved.encodings
    return result


def _chosen(needed: list[Member], found: Found) -> dict[str, Raw]:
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


def _likeness(member: Member, name: str, raw: Raw, alone: bool) -> tuple[int, bool, bool]:
    """By the end of the recorded path, then by name. Of submission.csv, the folder must match as well."""
    shared = 0
    if member.files and raw.files and names.bare(raw.column) == names.bare(member.column):
        path, shared = PurePosixPath(member.files[0]), shared_ending(raw.files[0], member.files[0])
        if shared == 1 and len(path.parts) > 1 and not (names.bare(path.stem) or member.column or alone):
            shared = 0
    return shared, name == member.name, names.loose_key(name) == names.loose_key(member.name)


def _in_submitted_order(found: Found, saved: Replay) -> None:
    """With no sample at hand, the run's own submission gives the row order, if it has these very rows."""
    path = saved.folder / runs.SUBMISSION
    if not (found.test_ids and saved.form.id_columns and path.is_file()) or saved.form.long:
        return
    ours = IdPool().add(list(found.test_ids.values()))
    if len(ours) != saved.recipe.test_rows:
        return
    ids = list(saved.form.id_columns) if saved.form.header else []
    theirs = Template.of(open_table(str(path), "RECIPE"), ids, []).load(IdPool())[0].ids
    if theirs and len(theirs) == len(ours) and (positions := theirs.places_in(ours)).min() >= 0:
        found.test_ids = {name: cells.take(column, positions) for name, column in found.test_ids.items()}
        found.id_values = {name: column[positions] for name, column in found.id_values.items()}
        found.test_features = {name: cells.take(column, positions) for name, column in found.test_features.items()}
        for raw in found.test.values():
            raw.columns = [cells.take(column, positions) for column in raw.columns]


def _rescaled(model: Model, member: Member, saved: Replay) -> Model:
    assert model.test is not None
    values = model.test.values[member.order] if member.order else model.test.values
    side = replace(
        model.test, values=scales.converted(values, member.scale), scale=member.scale, order=tuple(member.order)
    )
    low, high = member.range or (0.0, 1.0)
    if saved.task.kind != "lists":
        slack = 3 * (high - low) + abs(high) * (high == low) if member.range else 0.5
        shrunk = low > 0 and side.values.shape[1] >= 20 and side.bounds[1] < low / 10
        wild = np.abs(side.bounds).max() > 100 * (max(abs(low), abs(high)) + slack)
        if wild or shrunk or np.mean((side.values < low - slack) | (side.values > high + slack)) > 0.05:
            raise BlendError(
                f"{model.place} runs from {side.bounds[0]:.4g} to {side.bounds[1]:.4g}, but the recipe was made "
                f"with values from {low:.4g} to {high:.4g}. Save it on the scale that it had then."
            )
    return Model(model.name, test=scales.clipped(side, saved.task))
