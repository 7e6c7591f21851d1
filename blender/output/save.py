"""A run as a new run folder, and as the file that -o names."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from blender.core import files, run_folders
from blender.core.errors import BlendError
from blender.core.threads import each
from blender.output import recipe
from blender.output.columns import label_columns, score_columns
from blender.output.formats import Columns, check_output_name, csv_bytes, packed
from blender.output.recipe import StoredFile
from blender.output.run import Run
from blender.output.submission import submission_csv


def check_output(output: Path, force: bool, directory: Path, inputs: Iterable[Path]) -> None:
    """-o never replaces an input or part of a run, and replaces any other file that no run wrote only with --force."""
    check_output_name(output)
    target = files.real_path(output)
    if target.is_dir():
        raise BlendError(f"-o {output} is a folder. Give a file's name.")
    if run_folders.is_run(target.parent):
        raise BlendError(f"-o {output} is inside a run folder, and those never change. Choose another place.")
    if not target.exists():
        return
    if any(path.exists() and target.samefile(path) for path in inputs):
        remedy = "Choose another name, or leave it out with --exclude and add --force."
        raise BlendError(f"-o {output} is one of this run's inputs, and is not overwritten. {remedy}")
    if not force and target not in run_folders.Outputs([directory]):
        raise BlendError(f"-o {output} exists, and no earlier run wrote it. Choose another name, or add --force.")


def save_run(run: Run, directory: Path, copy: Path | None, report_html: str | None) -> Path:
    """Writes the whole run or nothing. `copy` also gets the submission, and must have passed `check_output`."""
    submission, score_tables = run.output, _score_tables(run)
    assert submission is not None
    with run_folders.draft(directory) as draft:

        def write(name: str) -> None:
            if name == run_folders.SUBMISSION:
                content = submission_csv(submission, run.library.form)
            else:
                content = csv_bytes(score_tables[name])
            (draft / name).write_bytes(content)

        each(write, [run_folders.SUBMISSION, *score_tables])
        written = [StoredFile.of(draft / run_folders.SUBMISSION, run_folders.SUBMISSION)]
        if copy:
            copied = packed(copy, (draft / run_folders.SUBMISSION).read_bytes(), submission.columns)
            path = run_folders.recorded_path(copy, directory)
            written.append(StoredFile(path=path, bytes=len(copied), sha256=hashlib.sha256(copied).hexdigest()))
        recipe.save(run, draft, written)
        if report_html is not None:
            (draft / run_folders.REPORT).write_text(report_html, encoding="utf-8")
        folder = run_folders.publish(draft, run.method)
    if copy:  # after the run is in place, so that no copy exists that discovery could take for a model
        try:
            files.replace_whole(files.real_path(copy), copied)
        except BlendError:
            run_folders.withdraw(folder)
            raise
    return folder


def _score_tables(run: Run) -> dict[str, Columns]:
    """The blend as a model's files, with the labels, so that run folders can be blended with nothing beside them."""
    library, tables = run.library, {}
    if run.output:
        tables[run_folders.TEST] = score_columns(library.task, _titled(library.test_ids), run.output.scores)
    if run.fitted and run.fitted.held_out and library.y is not None:
        held_out = run.fitted.held_out
        ids = {name: column.take(held_out.index) for name, column in _titled(library.train_ids).items()}
        if not ids and len(held_out.index) < library.y.shape[1]:
            ids = {"row": pa.array(held_out.index)}
        tables[run_folders.OOF] = score_columns(library.task, ids, held_out.scores)
        tables[run_folders.LABELS] = label_columns(library.task, _titled(library.train_ids), library.y)
    return tables


def _titled(ids: Columns) -> Columns:
    """The numbers that stand for the titles of a file without a header would be read back as a row."""
    if not all(map(str.isdecimal, ids)):
        return ids
    return {"id" if len(ids) == 1 else f"id_{title}": column for title, column in ids.items()}
