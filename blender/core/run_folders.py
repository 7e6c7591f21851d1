"""Run folders: their layout, and how earlier runs are recognised."""

from __future__ import annotations

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from blender.core.files import digest, name_fault, real_path, writing

FOLDER = "blends"
SUBMISSION, RECIPE, ARRAYS, REPORT = "submission.csv", "recipe.json", "arrays.npz", "report.html"
OOF, TEST, LABELS, LEADERBOARD = "oof.csv", "test.csv", "labels.csv", "leaderboard.json"
MARK = "submission-blender"
RUN_NAME = re.compile(r"\d+-.+")
MARK_WITHIN_BYTES = 1_000_000  # a run writes the mark first, but a formatter that sorts keys moves it down


def is_run(folder: Path) -> bool:
    """Known by the mark in its recipe or, so that a damaged run is never read as models, by its name and place."""
    try:
        with (folder / RECIPE).open("rb") as stream:
            marked = MARK.encode() in stream.read(MARK_WITHIN_BYTES)
    except OSError:
        return False
    return marked or (folder.parent.name == FOLDER and bool(RUN_NAME.fullmatch(folder.name)))


def earlier(directory: Path) -> list[Path]:
    """The finished runs in a folder of runs, oldest first, those with a damaged or lost recipe among them."""
    folders = [
        folder
        for folder in directory.glob("*-*")
        if RUN_NAME.fullmatch(folder.name) and (is_run(folder) or os.path.isfile(folder / SUBMISSION))
    ]
    return sorted(folders, key=lambda folder: (number_of(folder), folder.name))


def number_of(folder: Path) -> int:
    """Of a run, or of the hidden file that claims a number; 0 for anything else."""
    match = re.match(r"\.?(\d+)", folder.name)
    return int(match[1]) if match else 0


class _WrittenFile(BaseModel):
    path: str
    sha256: str


class _Written(BaseModel):
    """The one key that is read here, which every format of recipe has."""

    written: list[_WrittenFile]


def _copies(run: Path) -> list[_WrittenFile]:
    """What a run wrote with -o. A damaged recipe names nothing, and must not stop other runs."""
    try:
        # Not by pydantic's parser, which refuses the escapes of a file name that is not UTF-8.
        written = _Written.model_validate(json.loads((run / RECIPE).read_bytes())).written
    except (OSError, ValueError, RecursionError):
        return []
    copies = written[1:]  # the first is the run's own submission.csv
    return [file for file in copies if name_fault(Path(file.path)) is None]


class Outputs:
    """The files that earlier runs wrote with -o, and that still hold what was written.

    Equal bytes alone prove nothing: a blend of one model is that model's file.
    """

    def __init__(self, directories: list[Path]) -> None:
        self.directories = directories

    @cached_property
    def hashes(self) -> dict[Path, set[str]]:
        hashes: dict[Path, set[str]] = {}
        for directory in {directory.resolve() for directory in [Path(FOLDER), *self.directories]}:
            for run in earlier(directory):
                for file in _copies(run):
                    hashes.setdefault(real_path(directory.parent / file.path), set()).add(file.sha256)
        return hashes

    def __contains__(self, path: Path) -> bool:
        written = self.hashes.get(real_path(path))
        return written is not None and digest(path) in written


def recorded_path(output: Path, directory: Path) -> str:
    """As a recipe records an -o file: from the folder that holds the runs' folder, so that a project can be moved."""
    target, project = real_path(output), directory.resolve().parent
    return (target.relative_to(project) if target.is_relative_to(project) else target).as_posix()


@contextmanager
def draft(directory: Path) -> Iterator[Path]:
    """A hidden folder to fill; `publish` gives it its name. Whatever is left of it is removed."""
    folder = directory / f".unfinished-{uuid.uuid4().hex}"
    with writing(directory):
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def publish(folder: Path, method: str) -> Path:
    """One rename makes the whole run appear. Its number is claimed first, so that runs at the same time differ."""
    directory = folder.parent
    while True:
        number = max(map(number_of, directory.iterdir()), default=0) + 1
        claim = directory / f".{number:03d}-claimed"
        try:
            claim.touch(exist_ok=False)
        except FileExistsError:
            continue
        try:
            if not any(directory.glob(f"{number:03d}-*")):
                return folder.rename(directory / f"{number:03d}-{method}")
        finally:
            claim.unlink()


def withdraw(run: Path) -> None:
    shutil.rmtree(run.rename(run.with_name(f".unfinished-{uuid.uuid4().hex}")))
    if not any(run.parent.iterdir()):
        run.parent.rmdir()
