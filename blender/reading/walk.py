"""Finding the files below the given paths, by name alone."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from blender.core import run_folders as runs
from blender.core.errors import BlendError, count
from blender.reading.names import Role, role, says_prediction

COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
TEXT = (".csv", ".tsv")
TABLES = (*TEXT, ".npy", ".npz", ".parquet", ".pq", ".feather", ".ftr", ".arrow")
UNREAD = {
    **dict.fromkeys(
        (".pkl", ".pickle", ".joblib"),
        "a pickle is never opened, since that runs code. If it is yours, convert it: "
        "pd.DataFrame({load}({path!r})).to_csv({path!r} + '.csv', index=False)",
    ),
    **dict.fromkeys((".xlsx", ".xls"), "spreadsheets are not read; save it as CSV"),
}
TOOL_FOLDERS = {"__pycache__", "__MACOSX", "node_modules", "site-packages", "catboost_info"}
MOST_FILES_IN_FOLDER = 5_000
MOST_FILES = 20_000


@dataclass(frozen=True)
class File:
    path: Path
    root: Path  # the PATH under which it was found
    named: bool = False  # a PATH names it outright
    role: Role | None = None  # set by an option, or by its run folder

    def __str__(self) -> str:
        return self.path.as_posix()

    @property
    def stem(self) -> str:
        return split_suffix(self.path.name)[0]

    @property
    def below(self) -> tuple[str, ...]:
        """Its folders, from the PATH's own name down."""
        return (self.root.resolve().name, *self.path.parent.relative_to(self.root).parts)

    def matches(self, patterns: Sequence[str]) -> bool:
        """By its name, or by its path or a folder of it, below PATH or as typed."""
        inside = self.path.relative_to(self.root)
        paths = [self.path, inside, *inside.parents[:-1], *self.path.parents[: len(inside.parts)]]
        texts = {self.path.name, *(path.as_posix() for path in paths)}
        cleaned = [pattern.removeprefix("./").rstrip("/") for pattern in patterns]
        return any(text == pattern or fnmatchcase(text, pattern) for pattern in cleaned for text in texts)


def split_suffix(name: str) -> tuple[str, str]:
    """The stem and the format: a.csv.gz gives a and .csv. A bare .zip is taken for CSV, as Kaggle writes them."""
    stem, suffix = os.path.splitext(name)
    if suffix.lower() in COMPRESSED:
        inner_stem, inner = os.path.splitext(stem)
        return (inner_stem, inner.lower()) if inner.lower() in TEXT else (stem, ".csv" * (suffix.lower() == ".zip"))
    return stem, suffix.lower()


def find(paths: Sequence[str], skipped: dict[str, str]) -> list[File]:
    """Each file once, in an order that does not depend on the order of the paths."""
    found: dict[Path, File] = {}
    for given in paths:
        expanded = os.path.expanduser(given)
        matches = [expanded] if os.path.exists(expanded) else sorted(glob.glob(expanded, recursive=True))
        if not matches:
            raise BlendError(f"{given} does not exist. Give a folder of predictions, a file or a glob.")
        for path in map(Path, matches):
            for file in _below(path, skipped) if path.is_dir() else [File(path, path.parent, named=True)]:
                if file.named or file.path.resolve() not in found:
                    found[file.path.resolve()] = file
                if len(found) > MOST_FILES:
                    raise BlendError(f"{given} holds more than {MOST_FILES:,} tables. Name the predictions' folders.")
    return [found[path] for path in sorted(found)]


def _below(root: Path, skipped: dict[str, str]) -> Iterator[File]:
    if runs.is_run(root):
        sides: dict[str, Role | None] = {runs.OOF: "oof", runs.TEST: "test", runs.LABELS: None}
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
        endings = (".txt", *TABLES, *COMPRESSED, *UNREAD)
        tables = [name for name in files if name.lower().endswith(endings) and not name.startswith((".", "~$"))]
        if len(tables) > MOST_FILES_IN_FOLDER:
            skipped[Path(folder).as_posix()] = f"a folder of {count(len(tables), 'table')} is data, not models"
            continue
        for name in tables:
            path, suffix = Path(folder, name), split_suffix(name)[1]
            if suffix in UNREAD:
                load = "joblib.load" if suffix == ".joblib" else "pd.read_pickle"
                skipped[path.as_posix()] = UNREAD[suffix].format(load=load, path=path.as_posix())
            elif (
                suffix in TABLES or (suffix == ".txt" and (says_prediction(path.stem) or role(path.stem, ()) == "test"))
            ) and path.is_file():
                yield File(path, root)


def shared_ending(path: str, other: str) -> int:
    """How many of their last parts two paths share."""
    pairs = list(zip(reversed(PurePosixPath(path).parts), reversed(PurePosixPath(other).parts), strict=False))
    return next((place for place, (ours, theirs) in enumerate(pairs) if ours != theirs), len(pairs))
