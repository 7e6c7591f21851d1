"""Opening a recipe of any format version. It is validated whole before anything is predicted."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from blender import metrics
from blender.core import files, run_folders
from blender.core.errors import BlendError
from blender.core.form import Form
from blender.core.library import Library, Model
from blender.core.manifest import Encoding
from blender.core.task import Task
from blender.discovery import Recorded
from blender.evaluation.cross_validation import Procedure
from blender.methods.stack import Stack
from blender.metrics import Metric
from blender.output.recipe.arrays import MAX_ARCHIVE_BYTES, read_archive
from blender.output.recipe.base import Archive, Invalid, Place, all_distinct
from blender.output.recipe.context import Context
from blender.output.recipe.document import CHECKSUM, FORMAT_VERSION, Document, checksum
from blender.output.recipe.migration import from_format_1

REMEDY = "Restore the files that the run wrote, or run the blend again; to choose the weights, use --weights."
FEWEST_RANKED_ROWS = 1_000  # ranks among this many rows are within about 0.03 of those among all
WEIGHT_TOLERANCE = 1e-12  # a model's weight is a copy of the blend's, so only printing can set them apart


@dataclass(frozen=True)
class Recipe:
    """A saved blend, ready to predict."""

    path: Path
    document: Document
    task: Task
    form: Form
    encodings: tuple[Encoding, ...]
    procedure: Procedure
    metric: Metric | None  # None also for a user's function

    @property
    def recorded(self) -> Recorded:
        """What is needed to find and read the test predictions again. Models that the blend does not read are not."""
        needed = [self.document.models[member] for member in self.procedure.needs()]
        were_lists = any(model.entry.sources[0].has_lists for model in needed)
        lists = were_lists or (self.procedure.decision.gives_lists and not self.form.labels)
        entries = {model.name: model.entry for model in needed}
        digests = {file.path: file.sha256 for file in self.document.inputs}
        submission = self.path.parent / run_folders.SUBMISSION
        return Recorded(self.task, self.form, lists, entries, self.encodings, digests, submission)

    @property
    def ranges(self) -> dict[str, tuple[float, float] | None]:
        return {model.name: (model.range[0], model.range[1]) if model.range else None for model in self.document.models}

    @property
    def fewest_rows(self) -> int:
        """In a batch, if the blend ranks them. A recipe made without test rows gives no size to go by."""
        if not self.procedure.blend.ranks:
            return 0
        return min(self.document.test_rows or FEWEST_RANKED_ROWS, FEWEST_RANKED_ROWS)

    def members(self, library: Library) -> list[Model]:
        """A model that the blend does not read keeps its place, with another's predictions standing in."""
        by_name, stand_in = {model.name: model for model in library.models}, library.models[0].test
        return [by_name.get(stored.name, Model(stored.name, test=stand_in)) for stored in self.document.models]


def load(given: Path) -> Recipe:
    """From a run folder, or the recipe.json in one."""
    path = given / run_folders.RECIPE if given.is_dir() else given
    document = read_document(path)
    if document.procedure is None:
        raise BlendError(
            f"{path} cannot be replayed: its blend used your own estimator, which a recipe does not store. "
            "Call blender.blend again with the new test predictions."
        )
    archive = _archive(path, document)
    with _refusing(path):
        task = document.task.build()
        features = sum(encoding.columns for encoding in document.encodings)
        context = Context(task, len(document.models), features, archive)
        procedure = document.procedure.build(context.at("procedure"))
        form = document.form.build(context.at("form"), document.procedure.decision.gives)
        _check_models(context.at("models"), document, procedure)
        encodings = _encodings(context.at("encodings"), document)
        return Recipe(path, document, task, form, encodings, procedure, _metric(document))


def read_document(path: Path) -> Document:
    """The file in the present format, with its keys, types and checksum verified."""
    if not path.is_file():
        raise BlendError(f"{path} does not exist. Give a run folder, or the recipe.json in one.")
    with _refusing(path):
        content = _parse(path)
        version = content.get("version")
        if type(version) is not int or version < 1:
            raise Invalid(("version",), f"it should be a whole number from 1 to {FORMAT_VERSION}")
        if version > FORMAT_VERSION:
            raise BlendError(
                f"{path} has format version {version}, newer than this program. Upgrade submission-blender."
            )
        if version == 1:
            return _validated(from_format_1(content))
        # The schema goes first, since it can say where a fault is.
        document = _validated({key: value for key, value in content.items() if key != CHECKSUM})
        if content.get(CHECKSUM) != checksum(content):
            raise Invalid((CHECKSUM,), "it does not match the content, so a value was changed after the run")
        return document


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except Invalid as fault:
        raise BlendError(f"{path} is damaged or was edited. {fault}.\n{REMEDY}") from None
    except RecursionError:
        raise BlendError(f"{path} is damaged: it is nested too deeply.\n{REMEDY}") from None


def _parse(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise BlendError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    except ValueError as error:
        raise BlendError(
            f"{path} is not a recipe, or is damaged: it is not JSON ({error}). Give the recipe.json that a run wrote."
        ) from None
    if not isinstance(content, dict) or content.get("format") != run_folders.MARK:
        raise BlendError(
            f"{path} is not a recipe: its format is not {run_folders.MARK}. Give the recipe.json that a run wrote."
        )
    return content


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Python's parser would silently keep the last of two equal keys."""
    found = {}
    for key, value in pairs:
        if key in found:
            raise Invalid((key,), "the key is given twice")
        found[key] = value
    return found


def _validated(content: dict[str, Any]) -> Document:
    try:
        return Document.model_validate(content)
    except ValidationError as error:
        # A value that fits no branch of a union has a fault for each, and the deepest is the one that came nearest.
        fault = max(error.errors(), key=lambda fault: len(fault["loc"]))
        place = _place_in(content, fault["loc"])
        if fault["type"] == "missing":
            raise Invalid((*place, fault["loc"][-1]), "the key is missing") from None
        if fault["type"] == "extra_forbidden":
            raise Invalid(place, "there is no such key") from None
        if fault["type"] == "model_type":
            raise Invalid(place, "it should be an object") from None
        raise Invalid(place, fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")) from None


def _place_in(content: Any, location: Place) -> Place:
    """pydantic's location, without the names that it gives to the branches of unions."""
    place: list[Any] = []
    tag_passed = False
    for key in location:
        if isinstance(content, dict) and key == content.get("type") and not tag_passed:
            tag_passed = True  # a kind may have a key of its own name, as thresholds does
        elif (isinstance(content, dict) and key in content) or (isinstance(content, list) and isinstance(key, int)):
            place.append(key)
            content, tag_passed = content[place[-1]], False
    return tuple(place)


def _archive(path: Path, document: Document) -> Archive:
    if document.arrays_sha256 is None:
        return {}
    beside = path.with_name(run_folders.ARRAYS)
    try:
        if beside.is_file() and beside.stat().st_size > MAX_ARCHIVE_BYTES:
            raise ValueError(f"it has more than {MAX_ARCHIVE_BYTES:,} bytes")
        if beside.is_file() and files.digest(beside) == document.arrays_sha256:
            return read_archive(beside)
    except (OSError, ValueError) as error:
        raise BlendError(f"{beside} is damaged: {error}.\n{REMEDY}") from None
    raise BlendError(f"{beside} is missing or has changed. Copy it together with {path.name}.")


def _check_models(context: Context, document: Document, procedure: Procedure) -> None:
    context.require(all_distinct([model.name for model in document.models]), "a name is repeated")
    weights = procedure.weights(len(document.models))
    linear_weights = weights
    if isinstance(blend := procedure.blend, Stack):  # version 0.1.0 showed a stack's linear part alone
        linear_weights = replace(procedure, blend=Stack(blend.linear, [], np.empty(0))).weights(len(weights))
    for place, (model, weight) in enumerate(zip(document.models, weights, strict=True)):
        model.check(context.at(place))
        agrees = model.weight is not None and any(
            math.isclose(model.weight, own, rel_tol=WEIGHT_TOLERANCE) for own in (weight, linear_weights[place])
        )
        context.at(place, "weight").require(agrees, f"it differs from the weight in procedure.blend, {weight}")


def _encodings(context: Context, document: Document) -> tuple[Encoding, ...]:
    context.require(all_distinct([encoding.name for encoding in document.encodings]), "a name is repeated")
    return tuple(encoding.build(context.at(place)) for place, encoding in enumerate(document.encodings))


def _metric(document: Document) -> Metric | None:
    if document.metric is None or document.custom_metric:
        return None
    try:
        return metrics.named(document.metric)
    except BlendError:
        raise Invalid(("metric",), f"there is no metric {document.metric!r}") from None
