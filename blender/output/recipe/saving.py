"""Writing a run's recipe, always in the present format."""

from __future__ import annotations

import json
import platform
import re
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from blender.core import files, run_folders
from blender.core.options import Options
from blender.core.threads import each
from blender.methods.stack import Estimator
from blender.output.recipe.arrays import write_archive
from blender.output.recipe.base import Archive
from blender.output.recipe.document import CHECKSUM, Document, StoredFile, checksum
from blender.output.recipe.models import StoredModel
from blender.output.recipe.procedure import StoredProcedure
from blender.output.recipe.task import StoredEncoding, StoredForm, StoredTask
from blender.output.run import Run

PACKAGES = ("submission-blender", "numpy", "scipy", "scikit-learn", "pyarrow", "optuna")
LIST_OF_NUMBERS = re.compile(r"\[\n([-+.,e\d\s]+)\]")  # it cannot match inside a string, where a newline is escaped


def save(run: Run, folder: Path, written: list[StoredFile]) -> None:
    """Writes recipe.json and, if there are large arrays, arrays.npz."""
    library, fitted = run.library, run.fitted
    assert fitted is not None
    archive: Archive = {}
    procedure = None
    if not isinstance(fitted.procedure.blend, Estimator):  # only a pickle could hold that
        procedure = StoredProcedure.of(fitted.procedure, archive)
    arrays_sha256 = None
    if archive:
        write_archive(folder / run_folders.ARRAYS, archive)
        arrays_sha256 = files.digest(folder / run_folders.ARRAYS)
    weights = fitted.procedure.weights(len(fitted.members)).tolist()
    document = Document(
        format="submission-blender",
        version=2,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        method=run.method,
        metric=run.metric,
        custom_metric=run.custom_metric,
        score=fitted.score,
        options=_recorded_options(run.options),
        packages={"python": platform.python_version()} | {name: _version(name) for name in PACKAGES},
        inputs=each(
            lambda name: StoredFile.of(library.inputs[name], name),
            [name for name, path in library.inputs.items() if path.is_file()],
        ),
        written=written,
        test_rows=run.output.test_rows if run.output else 0,
        models=[StoredModel.of(*pair, not library.task.lists) for pair in zip(fitted.members, weights, strict=True)],
        task=StoredTask.of(library.task),
        form=StoredForm.of(library.form),
        encodings=[StoredEncoding.of(encoding) for encoding in library.encodings],
        procedure=procedure,
        arrays_sha256=arrays_sha256,
    )
    (folder / run_folders.RECIPE).write_text(_as_json(document), encoding="utf-8")


def _as_json(document: Document) -> str:
    content = document.model_dump()
    text = json.dumps(content | {CHECKSUM: checksum(content)}, indent=1, allow_nan=False)
    return LIST_OF_NUMBERS.sub(lambda match: f"[{' '.join(match[1].split())}]", text) + "\n"


def _recorded_options(options: Options) -> dict[str, Any]:
    recorded = {name: _as_plain_data(getattr(options, name)) for name in sorted(options.given() | {"seed"})}
    if options.storage:
        url = urlsplit(options.storage)
        recorded["storage"] = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"  # without its password
    return recorded


def _as_plain_data(value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, default=lambda item: item.model_dump()), parse_constant=str)
    except (AttributeError, TypeError, ValueError):
        return f"<{getattr(value, '__name__', type(value).__name__)}>"


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
