"""recipe.json: a fitted blend as data, with what is needed to reproduce it. docs/recipe.md describes the format."""

from __future__ import annotations

import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import numpy as np
from pydantic import BaseModel, ValidationError

from blender.core import files
from blender.core import run_folders as runs
from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.form import Form
from blender.core.library import Encoding
from blender.core.task import Task
from blender.core.threads import each
from blender.evaluation.cross_validation import Procedure
from blender.output.plain import NotPlain, from_plain, to_plain

if TYPE_CHECKING:
    from blender.result import Result

FORMAT_VERSION = 1
PACKAGES = ("submission-blender", "numpy", "scipy", "scikit-learn", "pyarrow", "optuna")


class StoredFile(BaseModel):
    path: str
    bytes: int
    sha256: str


class Member(BaseModel):
    """A model of the blend, and how its test predictions were read."""

    name: str
    weight: float | None
    files: list[str]
    column: str
    scale: str
    order: list[int]
    range: tuple[float, float] | None  # of its predictions, to notice other ones in their place


class Recipe(BaseModel):
    format: str = runs.MARK
    version: int = FORMAT_VERSION
    created: str
    method: str
    metric: str | None
    score: float | None
    options: dict[str, Any]
    packages: dict[str, str]
    inputs: list[StoredFile]
    written: list[StoredFile]
    test_rows: int
    models: list[Member]
    task: dict[str, Any]
    form: dict[str, Any]
    encodings: list[dict[str, Any]]
    procedure: dict[str, Any] | None  # None for a user's own estimator
    arrays_sha256: str | None = None


@dataclass
class Replay:
    """A recipe, ready to predict."""

    recipe: Recipe
    folder: Path
    task: Task
    form: Form
    encodings: tuple[Encoding, ...]
    procedure: Procedure


def stored_file(path: Path, name: str | None = None) -> StoredFile:
    return StoredFile(path=name or path.as_posix(), bytes=path.stat().st_size, sha256=files.digest(path))


def save(result: Result, folder: Path, written: list[StoredFile]) -> None:
    library, arrays = result.library, dict[str, Array]()
    assert result.procedure is not None and result.answers is not None
    try:
        procedure = to_plain(result.procedure, arrays)
    except NotPlain:
        procedure, arrays = None, {}
    if arrays:
        np.savez(folder / runs.ARRAYS, **arrays)  # type: ignore[arg-type]
    members = []
    for model, weight in zip(result.members, result.procedure.weights(len(result.members)), strict=True):
        test = model.test or model.sides[0]
        low, high = zip(*(side.bounds for side in model.sides), strict=True)
        span = (min(low), max(high)) if library.task.kind == "regression" else None
        share = None if np.isnan(weight) else weight
        members.append(
            Member(
                name=model.name,
                weight=share,
                files=list(test.files),
                column=test.column,
                scale=test.scale,
                order=list(test.order),
                range=span,
            )
        )
    task = (
        replace(library.task, classes=()) if library.task.kind == "lists" else library.task
    )  # items come with the lists
    inputs = [Path(file) for file in library.inputs]
    recipe = Recipe(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        method=result.method,
        metric=result.metric,
        score=result.score,
        options={
            name: _as_text(name, getattr(result.options, name)) for name in sorted(result.options.given() | {"seed"})
        },
        packages={"python": platform.python_version()} | {name: _version(name) for name in PACKAGES},
        inputs=each(stored_file, [path for path in inputs if path.is_file()]),
        written=written,
        test_rows=result.answers.shape[1],
        models=members,
        task=to_plain(task, arrays),
        form=to_plain(library.form, arrays),
        encodings=to_plain(library.encodings, arrays),
        procedure=procedure,
        arrays_sha256=files.digest(folder / runs.ARRAYS) if arrays else None,
    )
    (folder / runs.RECIPE).write_text(recipe.model_dump_json(indent=1) + "\n", encoding="utf-8")


def _as_text(name: str, value: Any) -> Any:
    if name == "storage":  # without its password
        url = urlsplit(value)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
    try:
        return json.loads(json.dumps(value, default=lambda item: item.model_dump()))
    except (AttributeError, TypeError, ValueError):
        return f"<{getattr(value, '__name__', type(value).__name__)}>"


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def load(given: Path) -> Replay:
    path = given / runs.RECIPE if given.is_dir() else given
    if not path.is_file():
        raise BlendError(f"{path} does not exist. Give a run folder, or the recipe.json in one.")
    with damaged(path):
        data = json.loads(path.read_bytes())
        if data["format"] != runs.MARK:
            raise ValueError("another program wrote it")
        if data["version"] > FORMAT_VERSION:
            raise BlendError(
                f"{path} has format version {data['version']}, newer than this program. Upgrade submission-blender."
            )
        recipe, arrays = Recipe(**data), {}
        if recipe.procedure is None:
            raise BlendError(
                f"{path} cannot be replayed: its blend used your own estimator, which a recipe does not store. "
                "Call blender.blend again with the new test predictions."
            )
        if recipe.arrays_sha256:
            beside = path.with_name(runs.ARRAYS)
            if not beside.is_file() or files.digest(beside) != recipe.arrays_sha256:
                raise BlendError(f"{beside} is missing or has changed. Copy it together with {path.name}.")
            with np.load(beside, allow_pickle=False) as archive:
                arrays = dict(archive)
        parts = (from_plain(part, arrays) for part in (recipe.task, recipe.form, recipe.encodings, recipe.procedure))
        return Replay(recipe, path.parent, *parts)


@contextmanager
def damaged(path: Path) -> Iterator[None]:
    try:
        yield
    except BlendError:
        raise
    except (ValidationError, ValueError, TypeError, LookupError, AttributeError, OSError, RecursionError) as error:
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise BlendError(
            f"{path} is not a recipe, or is damaged ({cause}). Give the recipe.json that a run wrote."
        ) from None
