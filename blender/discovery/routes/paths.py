"""The survey of paths: every file's name and first rows, before anything is loaded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from blender.core import run_folders
from blender.core.errors import BlendError, about
from blender.core.grouping import grouped
from blender.core.manifest import SIDES, SideName, Source
from blender.core.options import Options
from blender.core.remarks import Note, Problem, Remark, Skipped
from blender.discovery.survey import names, walk
from blender.discovery.survey.candidates import Candidate, Survey, is_named_as_prediction
from blender.discovery.survey.objects import feature_names, given_objects, given_sample
from blender.discovery.survey.walk import File
from blender.tables import Catalog, NotATable, Table, split_suffix

MOST_UNMARKED_ARCHIVE_BYTES = 100_000_000  # an .npz is read whole to be looked at


@dataclass(frozen=True)
class Listed:
    """A file that blend.toml or a recipe gives to a model."""

    file: File
    model: str
    side: SideName
    stated: Source | None = None
    label: str = ""


def survey_paths(paths: Sequence[str], options: Options) -> Survey:
    for side in SIDES:
        if options.models and getattr(options, side):
            raise BlendError(f"--{side} has no effect, since blend.toml lists the models. Add the files there.")
    remarks: list[Remark] = []
    files = walk.find(paths, remarks)
    if options.models and options.train and feature_names(options):  # blend.toml may search nowhere
        beside = Path(_file_name(options.train[0])).expanduser().parent.glob("*")
        found = [str(path) for path in beside if path.is_file() and names.is_test_features(split_suffix(path.name)[0])]
        known = {file.real_path for file in files}
        files += [file for file in walk.find(found, remarks) if file.real_path not in known]
    return survey_files(files, _listed_models(options), options, remarks)


def survey_files(files: list[File], listed: list[Listed], options: Options, earlier: Sequence[Remark]) -> Survey:
    """Where some files are `listed`, no others are models."""
    remarks = [*earlier, *_check_globs([*files, *(one.file for one in listed)], options)]
    objects = given_objects(options)
    catalog = Catalog(objects.values())
    sample = given_sample(options, objects, catalog)
    labels = _stated_labels(options, catalog)

    candidates = []
    for one in listed:
        if not one.file.matches(options.exclude):
            tables = _open(one.file, one.side, catalog, remarks)
            candidates += [
                Candidate(table, one.file, one.side, one.model, one.stated, one.label)
                for table in _tables_of_side(tables, one)
            ]
    spoken_for = {one.file.real_path for one in listed}
    spoken_for |= {
        Path(table.name).resolve() for table in (sample, *(one.table for one in labels)) if table and not table.part
    }
    outputs = _earlier_outputs(files)
    for file in files:
        side = _stated_side(file, options)
        if file.matches(options.exclude) or (file.real_path in spoken_for and (listed or not _may_be_both(file, side))):
            continue
        if listed and not _is_supporting(file):
            continue
        if not (file.named or side) and file.path in outputs:
            remarks.append(Skipped(str(file), "an earlier run wrote it"))
        else:
            candidates += [Candidate(table, file, side) for table in _open(file, side, catalog, remarks)]
    if sample is None and all(names.sample_rank(one.stem) is None for one in candidates):
        sample = _sample_of_runs(files, catalog)
    return Survey(options, catalog, tuple(candidates), labels, sample, objects, tuple(remarks))


def _sample_of_runs(files: list[File], catalog: Catalog) -> Table | None:
    """A run's test.csv always has a header and commas. If the competition's files do not, its submission shows it."""
    for path in (file.root / run_folders.SUBMISSION for file in files if file.side == "test"):
        if path.is_file():
            with about(path):
                (table,) = catalog.tables(path.as_posix())
            return None if table.header and table.separator == "," else table
    return None


def _listed_models(options: Options) -> list[Listed]:
    listed = []
    for name, model in options.models.items():
        if not (model.oof or model.test):
            raise BlendError(f"models.{name} names no file. Give it `oof`, `test` or both.")
        for side in SIDES:
            for given in getattr(model, side):
                if isinstance(given, Source):
                    listed.append(Listed(named_file(given.file), name, side, given))
                else:
                    listed += [Listed(file, name, side) for file in walk.find([given], [])]
    return _with_labels(listed)


def _with_labels(listed: list[Listed]) -> list[Listed]:
    """Where models share a table, messages tell them apart by their columns."""
    by_file = grouped(listed, lambda one: one.file)
    result = []
    for one in listed:
        shared = any(other.model != one.model for other in by_file[one.file])
        result.append(
            replace(one, label=one.stated.columns[0]) if shared and one.stated and one.stated.columns else one
        )
    return result


def _file_name(given: str | Source) -> str:
    return given.file if isinstance(given, Source) else given


def named_file(name: str) -> File:
    path = Path(name).expanduser()
    return File(path, path.parent, named=True)


def _tables_of_side(tables: list[Table], listed: Listed) -> list[Table]:
    """An .npz may hold both sides."""
    if listed.stated and listed.stated.columns:
        return [table for table in tables if listed.stated.columns[0] in table.titles][:1] or tables[:1]
    return [table for table in tables if names.side(table.part, ()) == listed.side] or tables


def _stated_labels(options: Options, catalog: Catalog) -> tuple[Candidate, ...]:
    labels = []
    for given in options.train:
        stated = given if isinstance(given, Source) else None
        file = named_file(_file_name(given))
        with about(f"--train {file}"):
            labels.append(Candidate(catalog.table(str(file), stated.columns if stated else ()), file, stated=stated))
    return tuple(labels)


def _check_globs(files: list[File], options: Options) -> list[Remark]:
    for side in SIDES:
        for pattern in getattr(options, side):
            if not any(file.matches([pattern]) for file in files):
                raise BlendError(f"--{side} {pattern} matches no file. A glob matches a name, or a path below PATH.")
    unused = [pattern for pattern in options.exclude if not any(file.matches([pattern]) for file in files)]
    return [Note(f"--exclude {pattern} matches no file") for pattern in unused]


def _stated_side(file: File, options: Options) -> SideName | None:
    sides = [side for side in SIDES if file.matches(getattr(options, side))]
    if len(sides) > 1:
        raise BlendError(f"{file} matches both --oof and --test. Narrow one of the globs.")
    return sides[0] if sides else file.side


def _may_be_both(file: File, side: SideName | None) -> bool:
    """--train may name an OOF file that carries the labels."""
    return side is not None or (is_named_as_prediction(file) and names.side(file.stem, file.below) == "oof")


def _is_supporting(file: File) -> bool:
    """Not a model, but perhaps needed to read one."""
    stem = file.stem
    if names.is_test_features(stem) or names.is_id_list(stem):
        return True
    return names.sample_rank(stem) is not None or names.labels_rank(stem) is not None


def _earlier_outputs(files: list[File]) -> run_folders.Outputs:
    roots = {root.resolve() for root in {file.root for file in files}}
    return run_folders.Outputs([folder / run_folders.FOLDER for root in roots for folder in (root, root.parent)])


def _open(file: File, side: SideName | None, catalog: Catalog, remarks: list[Remark]) -> list[Table]:
    """A file that cannot be read stops the run if it was clearly meant to be, and is skipped otherwise."""
    meant = is_named_as_prediction(file) or 0 in (names.sample_rank(file.stem), names.labels_rank(file.stem))
    try:
        unmarked_archive = file.path.suffix == ".npz" and not (meant or side or file.named)
        if unmarked_archive and file.path.stat().st_size > MOST_UNMARKED_ARCHIVE_BYTES:
            raise NotATable("it is large, and nothing marks it as a prediction; --oof or --test would")
        return catalog.tables(str(file))
    except BlendError as error:
        damaged = not isinstance(error, NotATable) and file.path.suffix != ".txt"
        if file.named or side or (meant and damaged):
            remarks.append(Problem(str(file), str(error), (str(file),), side or names.side(file.stem, file.below)))
        else:
            remarks.append(Skipped(str(file), str(error).rstrip(".")))
        return []
