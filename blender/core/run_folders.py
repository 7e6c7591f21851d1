"""Run folders: their layout, and how earlier runs are recognised."""

from __future__ import annotations

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from blender.core.files import digest, real_path, writing

FOLDER = "blends"
SUBMISSION, RECIPE, ARRAYS, REPORT = "submission.csv", "recipe.json", "arrays.npz", "report.html"
OOF, TEST, LABELS, LEADERBOARD = "oof.csv", "test.csv", "labels.csv", "leaderboard.json"
MARK = "submission-blender"


def is_run(folder: Path) -> bool:
    try:
        with (folder / RECIPE).open("rb") as stream:
            return MARK.encode() in stream.read(200)
    except OSError:
        return False


def earlier(directory: Path) -> list[Path]:
    """The finished runs in a blends folder, oldest first."""
    folders = [folder for folder in directory.glob("[0-9]*-*") if is_run(folder)]
    return sorted(folders, key=lambda folder: (number_of(folder), folder.name))


def number_of(folder: Path) -> int:
    return int(match[1]) if (match := re.match(r"\.?(\d+)", folder.name)) else 0


class _Written(BaseModel):
    path: str = Field(pattern=r"^[^\x00]*$")
    sha256: str


class _Member(BaseModel):
    name: str
    weight: float | None


class Record(BaseModel):
    """What every format of recipe says about its run."""

    model_config = ConfigDict(allow_inf_nan=False)

    created: str
    method: str
    metric: str | None
    score: float | None
    written: list[_Written]
    models: list[_Member]
    task: dict[str, Any]
    form: dict[str, Any]


def record_of(folder: Path) -> Record | None:
    """None if the recipe is damaged, which must not stop other runs."""
    try:
        return Record.model_validate_json((folder / RECIPE).read_bytes())
    except (OSError, ValueError):
        return None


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
                record = record_of(run)
                for file in record.written[1:] if record else ():  # the first is the run's own submission.csv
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
