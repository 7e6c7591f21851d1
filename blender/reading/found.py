"""What a reader hands on: who the models are, with their rows aligned but their cells not yet interpreted."""

from __future__ import annotations

import glob
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.findings import Finding
from blender.core.form import Form
from blender.reading.cells import Column
from blender.reading.columns import Shape

MOST_PROBLEMS_SHOWN = 30


@dataclass(eq=False)
class Raw:
    columns: list[Column]
    place: str  # as a message names it
    files: tuple[str, ...] = ()
    column: str = ""
    by_name: bool = True  # its columns were matched to the classes or targets by name, not by position


@dataclass
class Found:
    oof: dict[str, Raw] = field(default_factory=dict)
    test: dict[str, Raw] = field(default_factory=dict)
    shape: Shape = field(default_factory=Shape)
    labels: Raw | None = None  # may be there without any OOF: it still tells the classes and the scale
    form: Form | None = None  # of the sample, or of the test files
    own_header: bool = False  # the form's value columns have names worth keeping
    sample_file: str | None = None  # where its rows are the test rows
    sample: list[Column] = field(default_factory=list)  # its value columns, as text
    train_ids: dict[str, Any] = field(default_factory=dict)
    test_ids: dict[str, Any] = field(default_factory=dict)
    id_values: dict[str, Array] = field(default_factory=dict)
    label_type: Any = None  # of the labels in memory
    text_labels: bool = False  # in memory they were strings, even if they read as numbers
    order: Array | None = None
    extras: dict[str, Raw] = field(default_factory=dict)  # sample_weight, folds, groups, time
    file_folds: dict[str, Column] = field(default_factory=dict)
    train_features: dict[str, Column] = field(default_factory=dict)
    test_features: dict[str, Column] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # place: cause and remedy
    bad_files: list[str] = field(default_factory=list)
    by_position: bool = False
    inputs: list[str] = field(default_factory=list)

    def refuse(self, place: str, message: str, files: tuple[str, ...] = ()) -> None:
        self.problems.setdefault(place, message)
        self.bad_files += files

    @contextmanager
    def noting(self, raw: Raw) -> Iterator[None]:
        """Keep an error for later, so that all bad files are reported in one pass."""
        try:
            yield
        except BlendError as error:
            self.refuse(raw.place, str(error), raw.files)

    def skipped_lines(self) -> str:
        return "".join(f"\nSkipped {file}: {why}" for file, why in list(self.skipped.items())[:10])

    def stop_on_problems(self) -> None:
        if not self.problems:
            return
        lines = [f"{place}: {message}" for place, message in sorted(self.problems.items())]
        if len(lines) > MOST_PROBLEMS_SHOWN:
            lines[MOST_PROBLEMS_SHOWN:] = [f"... and {len(lines) - MOST_PROBLEMS_SHOWN:,} more."]
        if self.bad_files:
            excludes = " ".join(f"--exclude {shlex.quote(glob.escape(file))}" for file in sorted(set(self.bad_files)))
            lines.append(f"To go on without {'it' if len(lines) == 1 else 'them'}, add: {excludes}")
        raise BlendError("\n".join(lines))
