"""The manifest for a saved blend: the recipe says what each model's numbers mean, and discovery where they are now."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath

from blender.core.errors import BlendError, some
from blender.core.files import digest
from blender.core.form import Form
from blender.core.grouping import grouped
from blender.core.manifest import Encoding, Manifest, ModelEntry, SideEntry, SideName, Source
from blender.core.options import Options
from blender.core.remarks import Remark
from blender.core.task import Task
from blender.discovery.columns.shape import Shape
from blender.discovery.columns.template import Template, find_template, sample_copies
from blender.discovery.models.named_sides import NamedSide
from blender.discovery.routes.paths import Listed, survey_files
from blender.discovery.rows.per_row import feature_sources
from blender.discovery.steps import Located, locate, problems_first
from blender.discovery.survey import names, walk
from blender.discovery.survey.candidates import Goal, Survey
from blender.discovery.survey.walk import File
from blender.tables import Catalog, Table


@dataclass(frozen=True)
class Recorded:
    """What a recipe knows of its inputs."""

    task: Task
    form: Form
    lists: bool  # the test predictions were lists, or scores to be made into lists
    models: Mapping[str, SideEntry]  # those that the blend needs. The sources of predictions in memory have no file
    encodings: tuple[Encoding, ...]
    digests: Mapping[str, str]  # of the files that were read
    submission: Path  # that the run wrote


def survey_recorded(paths: Sequence[str], recorded: Recorded, options: Options) -> Survey:
    """Where all of the recorded files are there, no others are looked at."""
    if recorded.encodings and options.features is None:
        options = options.model_copy(update={"features": [encoding.name for encoding in recorded.encodings]})
    remarks: list[Remark] = []
    files = walk.find(paths, remarks)
    by_name = grouped((file for file in files if not file.matches(options.exclude)), lambda file: file.path.name)
    alone = len({PurePosixPath(file).parent for entry in recorded.models.values() for file in entry.files}) == 1
    hashed = cache(digest)  # the models of a wide table share one file
    listed = []
    for name, entry in recorded.models.items():
        for source in entry.sources:
            path = PurePosixPath(source.file)
            file = _located(path, by_name.get(path.name, []), alone)
            if file is None:
                return survey_files(files, [], options, remarks)
            stated = _restated(source, file, by_name, recorded, hashed) if source.columns else None
            listed.append(Listed(file, name, "test", stated, entry.label))
    if len({(one.file, one.stated, one.label) for one in listed}) < len(listed):
        return survey_files(files, [], options, remarks)
    survey = survey_files(files, listed, options, remarks)
    if all(_has_columns(one.table, one.stated) for one in survey.candidates if one.stated):
        return survey
    with_other_columns = dict.fromkeys(replace(one, stated=None) for one in listed)
    return survey_files(files, list(with_other_columns), options, remarks)


def _restated(
    source: Source,
    file: File,
    by_name: Mapping[Hashable, list[File]],
    recorded: Recorded,
    hashed: Callable[[Path], str],
) -> Source:
    """Its rows are matched as they were, except that a new file without named ids may now have some."""
    stated = Source(file=str(file), columns=source.columns, holds=source.holds, layout=source.layout)
    if source.ids_from:
        path = PurePosixPath(source.ids_from)
        lender = _located(path, by_name.get(path.name, []), alone=True)
        if lender is None:
            raise BlendError(f"{file} has no ids, and took them from {path}. Add that file as a PATH.")
        return stated.matched_like(source.but(ids_from=str(lender)))
    named_ids = source.id and not names.is_row_number(source.id[0])
    if named_ids or hashed(file.path) == recorded.digests.get(source.file):
        return stated.matched_like(source)
    return stated


def _has_columns(table: Table, source: Source) -> bool:
    return set(table.titles).issuperset(source.columns if source.ids_from else source.columns + source.id)


def _located(path: PurePosixPath, files: list[File], alone: bool) -> File | None:
    """By the longest shared ending. An OOF never matches by its name alone.

    Nor does a name such as submission.csv, unless all the recorded files lay in one folder, `alone`.
    """
    telling = alone or len(path.parts) == 1 or bool(names.bare(path.stem))
    shared = {file: walk.shared_ending(str(file), str(path)) for file in files}
    shared = {
        file: parts
        for file, parts in shared.items()
        if parts > 1 or (telling and (names.side(file.stem, file.below) != "oof" or str(file) == str(path)))
    }
    best = [file for file, parts in shared.items() if parts == max(shared.values())]
    if len(best) > 1:
        raise BlendError(f"{some(best)} could each be the recipe's {path}. Leave the others out with --exclude.")
    return best[0] if best else None


def discover_recorded(survey: Survey, recorded: Recorded) -> tuple[Manifest, list[Remark]]:
    remarks, goal = list(survey.remarks), Goal(fuses_lists=recorded.lists)
    with problems_first(remarks):
        template, _ = find_template(survey, goal)
        oofs = [one.table for one in survey.named("oof")]
        survey = survey.without([*sample_copies(survey), *oofs])
        shape = Shape.of_task(recorded.task, recorded.lists)
        found = locate(survey, template, None, shape, goal, remarks)
        sides = _chosen(recorded, {name: one.test for name, one in found.models.items() if one.test})
        assert found.test is not None
        models = tuple(
            ModelEntry(name, test=_as_recorded(side, recorded.models[name], shape)) for name, side in sides.items()
        )
        manifest = Manifest(recorded.task, _form(recorded.form, found.test.form, template), models)
        manifest = replace(
            manifest,
            sample=template.table.name if template and template.is_sample else None,
            test_rows=found.test.rows.source,
            features=feature_sources(survey, None, (), found.rows, manifest.sources("test"), found.known),
            encodings=recorded.encodings,
        )
        if found.test.anchor:
            manifest = _in_submitted_order(manifest, found, recorded, survey.catalog)
    return manifest, remarks


def _chosen(recorded: Recorded, found: Mapping[str, NamedSide]) -> dict[str, NamedSide]:
    """By name, or else by a like name."""
    chosen, missing = dict[str, NamedSide](), []
    for name, entry in recorded.models.items():
        best = [found[name]] if name in found else []
        best = best or [
            side for other, side in found.items() if _is_like(other, side, name, entry) and other not in recorded.models
        ]
        if len(best) > 1:
            raise BlendError(f"{some(best)} could each be the model {name}. Leave the others out with --exclude.")
        files = [file for file in entry.files if file]
        if not best or best[0] in chosen.values():
            missing.append(f"{name} ({files[0]})" if files else name)
        elif (
            best[0].candidate.file
            and len(best[0].entry.files) < len(files)
            and names.without_fold(str(best[0])) is not None
        ):
            missing.append(f"{name} (all {len(files)} of its per-fold files)")
        else:
            chosen[name] = best[0]
    if missing:
        raise BlendError(
            f"The recipe needs test predictions of {some(missing, 10)}, and found {some(found, 10) or 'none'}. "
            "Add the missing files, named as they were."
        )
    return chosen


def _is_like(found_name: str, side: NamedSide, name: str, entry: SideEntry) -> bool:
    if names.loose_key(found_name) == names.loose_key(name):
        return True
    same_column = names.bare(side.label) == names.bare(entry.label)
    return same_column and walk.shared_ending(side.entry.files[0], entry.files[0]) > 1


def _as_recorded(side: NamedSide, recorded: SideEntry, shape: Shape) -> SideEntry:
    """Columns hold what they held then, unless they are other columns, whose titles say otherwise."""
    then = recorded.sources[0]
    sources = []
    for source in side.entry.sources:
        scores = source.layout == "columns" and not (side.hard and side.width == 1)
        same_file = side.candidate.model is not None and side.candidate.file is not None and not then.columns
        if scores and len(then.holds) == side.width and (not source.holds or same_file):
            source = source.but(holds=then.holds)
        elif scores and not source.holds and side.width == len(shape.outputs) > 1:
            source = source.but(holds=shape.outputs)
        sources.append(source)
    return replace(side.entry, sources=tuple(sources), scale=recorded.scale)


def _form(form: Form, found: Form, template: Template | None) -> Form:
    """The recipe's, for new rows that may have ids where the old had none, or the reverse."""
    if len(found.id_columns) == len(form.id_columns):
        return form
    if template and template.is_sample and len(found.value_columns) == len(form.value_columns):
        return replace(form, columns=found.columns, id_columns=found.id_columns, header=found.header)
    return replace(form, columns=found.id_columns + form.value_columns, id_columns=found.id_columns)


def _in_submitted_order(manifest: Manifest, found: Located, recorded: Recorded, catalog: Catalog) -> Manifest:
    """With no sample at hand, the run's own submission stands in for it, if it has these very rows."""
    rows, form = found.rows["test"], recorded.form
    if not (rows.ids and form.id_columns and recorded.submission.is_file()) or form.long:
        return manifest
    (table,) = catalog.tables(recorded.submission.as_posix())
    if len(table.titles) != len(form.columns):
        return manifest
    copied = [table.titles[form.columns.index(name)] for name in form.id_columns]
    own = Source(file=table.name, id=tuple(copied[: len(rows.source.id)]), columns=tuple(copied[len(rows.source.id) :]))
    if not rows.are_those_of(own) or (rows.are_in_order(own) and manifest.form == form):
        return manifest

    def keyed(source: Source) -> Source:
        """In memory, an array follows the frames beside it. A file followed the sample, as the submission does."""
        if source.by_position and not catalog.is_file(source.file):
            return source.but(id=rows.source.id, ids_from=rows.source.file)
        return source

    def with_keys(_: SideName, entry: SideEntry) -> SideEntry:
        return replace(entry, sources=tuple(map(keyed, entry.sources)))

    models = tuple(model.with_sides(with_keys) for model in manifest.models)
    features = {side: keyed(source) for side, source in manifest.features.items()}
    return replace(manifest, form=form, models=models, test_rows=own, features=features)
