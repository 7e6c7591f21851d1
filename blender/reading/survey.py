"""The first look at every file: its name and header, before anything is loaded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from blender.errors import BlendError
from blender.options import Options
from blender.reading import columns, names, walk
from blender.reading.columns import Shape
from blender.reading.found import Found
from blender.reading.names import Role
from blender.reading.tables import NotATable, Table, open_tables
from blender.reading.walk import File
from blender.writing import runs

MOST_UNMARKED_MODELS = 200


def survey(paths: Sequence[str], options: Options, found: Found, recorded: Sequence[str] = ()) -> list[Table]:
    listed = [path for model in options.models.values() for path in model.oof + model.test]
    files = walk.find([*paths, *listed], found.skipped)
    for name, patterns in (("--oof", options.oof), ("--test", options.test), ("--exclude", options.exclude)):
        for pattern in patterns:
            if not any(file.matches([pattern]) for file in files):
                if name != "--exclude":
                    raise BlendError(f"{name} {pattern} matches no file. A glob matches a name, or a path below PATH.")
                found.notes.append(f"--exclude {pattern} matches no file")
    roles: dict[object, Role] = {}
    for model in options.models.values():
        roles |= {file.path.resolve(): "oof" for file in walk.find(model.oof, {})}
        roles |= {file.path.resolve(): "test" for file in walk.find(model.test, {})}
    for path in recorded:
        shared = [walk.shared_ending(str(file), path) for file in files]
        if not any(shared):
            roles = {}
            break
        roles |= {
            file.path.resolve(): "test"
            for file, parts in zip(files, shared, strict=True)
            if parts == max(shared) and (parts > 1 or names.role(file.stem, file.below) != "oof")
        }
    outputs = runs.Outputs(
        [
            *{file.root / runs.FOLDER for file in files},
            *{file.root.resolve().parent / runs.FOLDER for file in files[:50]},
        ]
    )

    tables = []
    for file in files:
        if file.matches(options.exclude):
            continue
        oof, test = file.matches(options.oof), file.matches(options.test)
        if oof and test:
            raise BlendError(f"{file} matches both --oof and --test. Narrow one of the globs.")
        file = replace(file, role="oof" if oof else "test" if test else roles.get(file.path.resolve(), file.role))
        anchor = names.sample_rank(file.stem) is not None or names.labels_rank(file.stem) is not None
        if roles and not (file.role or anchor or file.stem.casefold() == "test"):
            continue
        if not (file.named or file.role) and file.path in outputs:
            found.skipped[str(file)] = "an earlier run wrote it"
            continue
        try:
            tables += open_tables(file)
        except BlendError as error:
            essential = names.sample_rank(file.stem) == 0 or names.labels_rank(file.stem) == 0
            if file.named or file.role or (not isinstance(error, NotATable) and (essential or _is_named(file))):
                found.refuse(str(file), str(error), (str(file),))
            else:
                found.skipped[str(file)] = str(error).rstrip(".")
    return tables


def _is_named(file: File) -> bool:
    folders = [
        folder for folder in file.below if names.only(folder, names.ROLE_WORDS) or names.has(folder, names.OOF_WORDS)
    ]
    return any(map(names.says_prediction, [file.stem, *folders]))


def role_of(table: Table) -> Role | None:
    """The side that an option or the names give it."""
    return table.file.role or names.role(table.part or table.file.stem, table.file.below)


def is_meant(table: Table) -> bool:
    """An option or a name says that it holds predictions, so a fault in it stops the run."""
    file = table.file
    if file.role:
        return True
    if names.is_bookkeeping(file.stem) and not (names.has(file.stem, names.LABEL_WORDS) and _has_marks(table)):
        return False
    return (
        _is_named(file)
        or _has_marks(table)
        or (file.named and names.labels_rank(file.stem) is None and file.stem != "test")
    )


def _has_marks(table: Table) -> bool:
    return table.header and len(table.names) < 50 and any(map(names.is_prediction, table.names))


def looks_like_models(table: Table, ids: list[int], shape: Shape) -> str:
    """Why a file that nothing marks is not worth loading; empty if it may hold predictions."""
    if is_meant(table):
        return ""
    if names.is_bookkeeping(table.file.stem) or names.has(table.file.stem, names.DATA_WORDS) and len(table.names) > 3:
        return "by its name it holds labels, folds, ids or features"
    values = [
        c
        for c, name in enumerate(table.names)
        if c not in ids and not (names.is_row_number(name) or names.is_fold(name))
    ]
    if len(values) <= max(len(shape.outputs), 1) + 1 and (len(values) <= 1 or len(shape.outputs) > 1) or shape.lists:
        return ""
    values = [c for c in values if names.same(table.names[c]) not in map(names.same, shape.targets)] or values
    if len(values) <= MOST_UNMARKED_MODELS and all(table.look(column) == "fraction" for column in values):
        anchor = table.head_numbers(values[0])
        if all(columns.resembles(table.head_numbers(column), anchor) for column in values[1:]):
            return ""
    return "its columns look like features; --oof or --test would mark it as predictions"
