"""Finding the files below the given paths, by name alone."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

from blender.core import run_folders as runs
from blender.core.errors import BlendError, count
from blender.core.manifest import SideName
from blender.core.remarks import Remark, Skipped
from blender.discovery.survey import names
from blender.tables import FORMATS, UNREAD, split_suffix, why_unread

TOOL_FOLDERS = {"__pycache__", "__MACOSX", "node_modules", "site-packages", "catboost_info"}
MOST_FILES_IN_FOLDER = 5_000
MOST_FILES = 20_000


@dataclass(frozen=True)
class File:
    path: Path
    root: Path  # the PATH under which it was found
    named: bool = False  # a PATH names it outright
    side: SideName | None = None  # in a run folder

    def __str__(self) -> str:
        return self.path.as_posix()

    @cached_property
    def real_path(self) -> Path:
        return self.path.resolve()

    @cached_property
    def stem(self) -> str:
        return split_suffix(self.path.name)[0]

    @cached_property
    def below(self) -> tuple[str, ...]:
        """Its folders, from the PATH's own name down."""
        return (self.root.resolve().name, *self.path.parent.relative_to(self.root).parts)

    def matches(self, patterns: Sequence[str]) -> bool:
        """By its name, or by its path or a folder of it, below PATH or as typed. After ./ only as typed."""
        if not patterns:
            return False
        inside = self.path.relative_to(self.root)
        as_typed = [path.as_posix() for path in (self.path, *self.path.parents[: len(inside.parts)])]
        below = [self.path.name, *(path.as_posix() for path in (inside, *inside.parents[:-1]))]
        for pattern in patterns:
            pattern = pattern.replace("\\", "/").rstrip("/")
            texts = as_typed if pattern.startswith("./") else as_typed + below
            pattern = pattern.removeprefix("./")
            if any(text == pattern or fnmatchcase(text, pattern) for text in texts):
                return True
        return False


def find(paths: Sequence[str], remarks: list[Remark]) -> list[File]:
    """Each file once, in an order that does not depend on the order of the paths."""
    found: dict[Path, File] = {}
    for given in paths:
        expanded = os.path.expanduser(given)
        matches = [expanded] if os.path.exists(expanded) else sorted(glob.glob(expanded, recursive=True))
        if not matches:
            raise BlendError(f"{given} does not exist. Give a folder of predictions, a file or a glob.")
        for path in map(Path, matches):
            for file in _below(path, remarks) if path.is_dir() else [File(path, path.parent, named=True)]:
                if file.named or file.real_path not in found:
                    found[file.real_path] = file
                if len(found) > MOST_FILES:
                    raise BlendError(f"{given} holds more than {MOST_FILES:,} tables. Name the predictions' folders.")
    return [found[path] for path in sorted(found)]


def _below(root: Path, remarks: list[Remark]) -> Iterator[File]:
    if runs.is_run(root):
        sides: dict[str, SideName | None] = {runs.OOF: "oof", runs.TEST: "test", runs.LABELS: None}
        yield from (File(root / name, root, True, side) for name, side in sides.items() if (root / name).exists())
        return
    seen = set()
    for folder, folders, files in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen or "pyvenv.cfg" in files or (runs.RECIPE in files and runs.is_run(Path(folder))):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in TOOL_FOLDERS)
        tables = sorted(filter(_may_be_table, files))
        if len(tables) > MOST_FILES_IN_FOLDER:
            reason = f"a folder of {count(len(tables), 'table')} is data, not models"
            remarks.append(Skipped(Path(folder).as_posix(), reason))
            continue
        for path in (Path(folder, name) for name in tables):
            if split_suffix(path.name)[1] in UNREAD:
                remarks.append(Skipped(path.as_posix(), why_unread(path)))
            elif path.is_file():
                yield File(path, root)


def _may_be_table(name: str) -> bool:
    if name.startswith((".", "~$")):  # hidden, or a spreadsheet's lock
        return False
    stem, suffix = split_suffix(name)
    if suffix == ".txt":
        return names.says_prediction(stem) or names.side(stem, ()) == "test"
    return suffix in FORMATS or suffix in UNREAD


def shared_ending(path: str, other: str) -> int:
    """How many of their last parts two paths share."""
    pairs = list(zip(reversed(PurePosixPath(path).parts), reversed(PurePosixPath(other).parts), strict=False))
    return next((place for place, (ours, theirs) in enumerate(pairs) if ours != theirs), len(pairs))
