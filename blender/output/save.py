"""A result as a new run folder, and as the file that -o names."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from blender.core import files
from blender.core import run_folders as runs
from blender.core.errors import BlendError
from blender.core.library import Library
from blender.core.threads import each
from blender.output import recipe
from blender.output.submission import Columns, check_suffix, csv_bytes, packed, score_columns

if TYPE_CHECKING:
    from blender.result import Result


def check_output(output: Path, force: bool, directory: Path, inputs: list[str]) -> None:
    """-o never replaces an input or part of a run, and replaces a stranger's file only with --force."""
    check_suffix(output)
    target = files.real_path(output)
    if target.is_dir():
        raise BlendError(f"-o {output} is a folder. Give a file's name.")
    if runs.is_run(target.parent):
        raise BlendError(f"-o {output} is inside a run folder, and those never change. Choose another place.")
    if not target.exists():
        return
    if any(Path(file).exists() and target.samefile(file) for file in inputs):
        remedy = "Choose another name, or leave it out with --exclude and add --force."
        raise BlendError(f"-o {output} is one of this run's inputs, and is not overwritten. {remedy}")
    if not force and target not in runs.Outputs([directory]):
        raise BlendError(f"-o {output} exists, and no earlier run wrote it. Choose another name, or add --force.")


def save(result: Result, directory: Path, output: Path | None, force: bool, report: bool) -> Path:
    library, form = result.library, result.library.form
    if output:
        check_output(output, force, directory, library.inputs)
    assert result.test_scores is not None
    tables = {
        runs.SUBMISSION: result.columns,
        runs.TEST: score_columns(library.task, library.test_ids, result.test_scores),
    }
    if result.held_out:
        index = result.held_out.index
        ids = {name: column.take(index) for name, column in library.train_ids.items()}
        if not ids and library.y is not None and len(index) < library.y.shape[1]:
            ids = {"row": pa.array(index)}
        tables[runs.OOF] = score_columns(library.task, ids, result.held_out.scores)
        tables[runs.LABELS] = _label_columns(library)

    with runs.draft(directory) as folder:

        def write(name: str) -> int:
            look = (form.header, form.separator) if name == runs.SUBMISSION else ()
            return (folder / name).write_bytes(csv_bytes(tables[name], *look))

        each(write, tables)
        written = [recipe.stored_file(folder / runs.SUBMISSION, runs.SUBMISSION)]
        if output:
            content = packed(output, (folder / runs.SUBMISSION).read_bytes(), result.columns)
            sha256 = hashlib.sha256(content).hexdigest()
            path = runs.recorded_path(output, directory)
            written.append(recipe.StoredFile(path=path, bytes=len(content), sha256=sha256))
        recipe.save(result, folder, written)
        if report:
            (folder / runs.REPORT).write_text(result.report().html, encoding="utf-8")
        run = runs.publish(folder, result.method)
    if output:  # after the run is in place, so that no copy exists that discovery could take for a model
        try:
            files.replace_whole(files.real_path(output), content)
        except BlendError:
            runs.withdraw(run)
            raise
    return run


def _label_columns(library: Library) -> Columns:
    """So that run folders can be blended in their turn with nothing beside them."""
    task, y = library.task, library.y
    assert y is not None
    if task.kind in ("regression", "lists"):
        return score_columns(task, library.train_ids, y)
    names = pa.array(task.classes)
    return library.train_ids | {
        target: names.take(codes.astype(int)) for target, codes in zip(task.targets, y, strict=True)
    }
