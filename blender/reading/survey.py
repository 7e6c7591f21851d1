"""The first look at every file: its name and header, before anything is loaded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from blender.core import run_folders as runs
from blender.core.errors import BlendError
from blender.core.options import Options
from blender.reading import names, walk
from blender.reading.formats import open_tables
from blender.reading.found import Found
from blender.reading.ids import IdPool, id_columns
from blender.reading.names import Role
from blender.reading.tables import NotATable, Table
from blender.reading.walk import File


@dataclass
class Survey:
    """What the steps of discovery share."""

    options: Options
    found: Found
    tables: list[Table]  # those that may still be predictions
    id_names: Sequence[str] = ()  # once the sample, or a test file, has told them
    pool: IdPool = field(default_factory=IdPool)

    def ids_of(self, table: Table, values: Sequence[str] = ()) -> list[int]:
        return id_columns(
            table, self.options.id or self.id_names, [*self.options.target, *self.found.shape.targets, *values]
        )

    def set_aside(self, tables: Sequence[Table]) -> None:
        files = {table.file.path.resolve() for table in tables if not table.part}
        self.tables = [table for table in self.tables if table.file.path.resolve() not in files]

    def skip(self, table: Table, why: str) -> None:
        self.found.skipped[str(table)] = why

    def refuse(self, table: Table, message: str) -> None:
        self.found.refuse(str(table), message, (str(table),))


def survey(paths: Sequence[str], options: Options, recorded: Sequence[str] = ()) -> Survey:
    """Where blend.toml lists the models' files, or a recipe's `recorded` ones are all there, no others are models."""
    found, tables = Found(), []
    listed = [path for model in options.models.values() for path in model.oof + model.test]
    files = walk.find([*paths, *listed], found.skipped)
    for pattern in options.oof + options.test + options.exclude:
        if not any(file.matches([pattern]) for file in files):
            if pattern not in options.exclude:
                option = "--oof" if pattern in options.oof else "--test"
                raise BlendError(f"{option} {pattern} matches no file. A glob matches a name, or a path below PATH.")
            found.notes.append(f"--exclude {pattern} matches no file")
    files = [file for file in files if not file.matches(options.exclude)]
    roles = _listed_roles(options) or _recorded_roles(files, recorded)
    roots = {file.root.resolve() for file in files}
    outputs = runs.Outputs([folder / runs.FOLDER for root in roots for folder in (root, root.parent)])

    for file in files:
        oof, test = file.matches(options.oof), file.matches(options.test)
        if oof and test:
            raise BlendError(f"{file} matches both --oof and --test. Narrow one of the globs.")
        file = replace(file, role="oof" if oof else "test" if test else roles.get(file.path.resolve(), file.role))
        ranks = (names.sample_rank(file.stem), names.labels_rank(file.stem))
        if roles and not (file.role or ranks != (None, None) or names.is_test_features(file.stem)):
            continue
        try:
            if not (file.named or file.role) and file.path in outputs:
                raise NotATable("an earlier run wrote it")
            tables += open_tables(file)
        except BlendError as error:
            if (
                file.named
                or file.role
                or (not isinstance(error, NotATable) and (0 in ranks or _is_named(file)) and file.path.suffix != ".txt")
            ):
                found.refuse(str(file), str(error), (str(file),))
            else:
                found.skipped[str(file)] = str(error).rstrip(".")
    return Survey(options, found, tables)


def _listed_roles(options: Options) -> dict[Path, Role]:
    sides: tuple[Role, ...] = ("oof", "test")
    listed = [(side, getattr(model, side)) for model in options.models.values() for side in sides]
    return {file.path.resolve(): side for side, paths in listed for file in walk.find(paths, {})}


def _recorded_roles(files: list[File], recorded: Sequence[str]) -> dict[Path, Role]:
    roles: dict[Path, Role] = {}
    by_name: dict[str, list[File]] = {}
    for file in files:
        by_name.setdefault(file.path.name, []).append(file)
    for path in recorded:
        shared = {file: walk.shared_ending(str(file), path) for file in by_name.get(Path(path).name, [])}
        shared = {f: parts for f, parts in shared.items() if parts > 1 or names.role(f.stem, f.below) != "oof"}
        if not shared:
            return {}
        roles |= {file.path.resolve(): "test" for file, parts in shared.items() if parts == max(shared.values())}
    return roles


def _is_named(file: File) -> bool:
    return any(map(names.says_prediction, [file.stem, *filter(names.is_telling, file.below)]))


def role_of(table: Table) -> Role | None:
    """The side that an option or the names give it."""
    return table.file.role or names.role(table.part or table.file.stem, table.file.below)


def is_meant(table: Table) -> bool:
    """An option or a name says that it holds predictions, so a fault in it stops the run."""
    file = table.file
    if file.role or (table.header and len(table.names) < 50 and any(map(names.is_prediction, table.names))):
        return True
    if names.is_bookkeeping(file.stem):
        return False
    return _is_named(file) or (
        file.named and names.labels_rank(file.stem) is None and not names.is_test_features(file.stem)
    )
