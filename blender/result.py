"""What a run returns. The command line and the report read nothing else."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from blender.core import run_folders as runs
from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.findings import Finding
from blender.core.library import Library, Model
from blender.core.options import Options
from blender.core.threads import session
from blender.evaluation.cross_validation import HeldOut, Procedure
from blender.evaluation.intervals import Gain
from blender.metrics.scorer import Scorer, shown
from blender.output.submission import Columns, submission_columns

if TYPE_CHECKING:
    import pandas as pd

    from blender.output.report import Report


@dataclass(repr=False)
class Result:
    """A blend, or for `inspect` the models alone. docs/python.md lists the attributes meant for users."""

    library: Library
    options: Options
    method: str
    metric: str | None
    scorer: Scorer | None = None
    model_scores: dict[str, float] = field(default_factory=dict)
    members: list[Model] = field(default_factory=list)  # those that the procedure is given
    procedure: Procedure | None = None
    test_scores: Array | None = None
    answers: Array | None = None
    score: float | None = None
    gains: dict[str, Gain] = field(default_factory=dict)
    held_out: HeldOut | None = None
    validation: str = ""
    explanation: list[str] = field(default_factory=list)
    history: list[float] = field(default_factory=list)
    folder: Path | None = None

    @property
    def findings(self) -> list[Finding]:
        return self.library.findings

    @property
    def notes(self) -> list[str]:
        return self.library.notes

    @cached_property
    def weights(self) -> dict[str, float]:
        """By model name. Those of a stack are coefficients: they may be negative, and need not sum to 1."""
        if self.procedure is None:
            return {}
        shares = self.procedure.weights(len(self.members)).tolist()
        found = {model.name: share for model, share in zip(self.members, shares, strict=True)}
        return {model.name: found.get(model.name, 0.0) for model in self.library.sound}

    @cached_property
    def columns(self) -> Columns:
        if self.answers is None:
            raise BlendError("There is no submission, since no test predictions were blended. Give test=.")
        return submission_columns(self.library.task, self.library.form, self.library.test_ids, self.answers)

    @cached_property
    def predictions(self) -> Array | None:
        """The submission's answers: (rows,), (rows, classes or targets), or (rows, N) for lists."""
        if self.answers is None:
            return None
        task, form = self.library.task, self.library.form
        if self.answers.dtype.kind == "f":
            return shown(self.answers)
        lists_of_targets = task.kind == "binary" and not form.labels
        answers = shown(self.answers, np.array(task.targets) if lists_of_targets else self.library.label_values)
        return answers if form.labels else answers.reshape(len(answers), -1)

    @cached_property
    def submission(self) -> pd.DataFrame:
        import pandas as pd

        form = self.library.form
        frame = pd.DataFrame({name: column.to_pandas() for name, column in self.columns.items()})
        values, as_they_are = self.library.label_values, form.spelling in ((), self.library.task.classes)
        if form.labels and as_they_are and self.answers is not None and values is not None:
            one_hot = len(form.value_columns) > len(self.answers)
            for name, output in () if one_hot else zip(form.value_columns, form.outputs, strict=True):
                frame[name] = values[self.answers[output]]
        return frame.assign(**self.library.id_values)

    @cached_property
    def oof(self) -> Array | None:
        """The cross-fitted scores in the labels' order, of the rows that were held out."""
        if self.held_out is None:
            return None
        order = slice(None) if self.library.order is None else np.argsort(self.library.order[self.held_out.index])
        lists = self.library.task.kind == "lists"
        return shown(self.held_out.scores[:, order], self.library.label_values if lists else None)

    @cached_property
    def models(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.model_rows()).astype({"score": float, "weight": float})

    def model_rows(self) -> list[dict[str, Any]]:
        left_out = self.library.left_out
        return [
            {
                "name": model.name,
                "oof": model.oof.files[0] if model.oof and model.oof.files else None,
                "test": model.test.files[0] if model.test and model.test.files else None,
                "score": _number(self.model_scores.get(model.name)),
                "weight": _number(self.weights.get(model.name)),
                "used": model.name not in left_out,
            }
            for model in self.library.models
        ]

    def ranked_rows(self) -> list[dict[str, Any]]:
        """The used models first, by the size of their weight and then by score."""

        def rank(row: dict[str, Any]) -> tuple[bool, float, float]:
            error = self.scorer.error(row["score"]) if self.scorer and row["score"] is not None else np.inf
            return not row["used"], -round(abs(row["weight"] or 0), 9), error

        return sorted(self.model_rows(), key=rank)

    def summary(self) -> dict[str, Any]:
        """What --json prints."""
        gains = {
            name.replace(" ", "_"): {key: _number(value) for key, value in asdict(gain).items()}
            | {"within_noise": gain.within_noise}
            for name, gain in self.gains.items()
        }
        return {
            "method": self.method or None,
            "metric": self.metric,
            "score": _number(self.score),
            "submission": (self.folder / runs.SUBMISSION).as_posix() if self.folder else None,
            "models": self.model_rows(),
            "findings": [asdict(finding) for finding in self.findings],
            "gains": gains,
            "task": self.library.task.kind,
            "validation": self.validation or None,
            "explanation": self.explanation,
            "notes": self.notes,
            "skipped": self.library.skipped,
        }

    def save(
        self,
        output: str | os.PathLike[str] | None = None,
        *,
        directory: str | os.PathLike[str] = runs.FOLDER,
        force: bool = False,
        report: bool = False,
    ) -> Path:
        """Write a new run folder under `directory` and return it; `output` also gets the submission."""
        from blender.output.save import save

        assert self.columns
        with session(self.options.jobs):
            self.folder = save(self, Path(directory), Path(output).expanduser() if output else None, force, report)
        return self.folder

    def report(self) -> Report:
        """The HTML report. A notebook shows it inline; `.save(path)` writes it."""
        from blender.output.report import render

        with session(self.options.jobs):
            return render(self)

    def __repr__(self) -> str:
        score = "" if self.score is None else f", held-out {self.metric} {self.score:.6g}"
        used = f"{len(self.library.sound)} of {len(self.library.models)} models"
        return f"<Result: {self.method or 'inspection'} of {used}{score}, {len(self.findings)} findings>"


def _number(value: float | None) -> float | None:
    return None if value is None or not np.isfinite(value) else float(value)
