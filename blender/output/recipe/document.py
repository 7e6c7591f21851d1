"""The top level of recipe.json, and its checksum."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from blender.core import files
from blender.output.recipe.base import Count, Sha256, Stored, Text
from blender.output.recipe.models import StoredModel
from blender.output.recipe.procedure import StoredProcedure
from blender.output.recipe.task import StoredEncoding, StoredForm, StoredTask

FORMAT_VERSION = 2
CHECKSUM = "checksum"  # the one key of the file that is not in the Document, since it is taken over all the others


class StoredFile(Stored):
    path: str
    bytes: Count
    sha256: Sha256

    @classmethod
    def of(cls, path: Path, name: str | None = None) -> Self:
        return cls(path=name or path.as_posix(), bytes=path.stat().st_size, sha256=files.digest(path))


class Document(Stored):
    format: Literal["submission-blender"]
    version: Literal[2]
    created: Text
    method: Text
    metric: Text | None
    custom_metric: bool  # the metric was a user's function, of which only the name is kept
    score: float | None
    options: dict[str, Any]  # for the reader alone: nothing is replayed from them
    packages: dict[str, str]
    inputs: list[StoredFile]
    written: list[StoredFile]
    test_rows: Count
    models: list[StoredModel] = Field(min_length=1)
    task: StoredTask
    form: StoredForm
    encodings: list[StoredEncoding]
    procedure: StoredProcedure | None  # None for a user's own estimator
    arrays_sha256: Sha256 | None


def checksum(content: dict[str, Any]) -> str:
    """Of the parsed JSON, so that whitespace, line endings and the order of keys do not matter."""
    covered = {key: value for key, value in content.items() if key != CHECKSUM}
    return hashlib.sha256(json.dumps(covered, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
