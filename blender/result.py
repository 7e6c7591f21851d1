"""What a run returns: its values in the shapes that a notebook wants, and the ways to write them."""

from __future__ import annotations

import os
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from blender.audit import correlations
from blender.core import run_folders
from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.findings import Finding
from blender.core.library import Model
from blender.core.threads import session
from blender.evaluation.analysis import Analysis, analyse
from blender.evaluation.cross_validation import HeldOut, Procedure
from blender.evaluation.intervals import Gain
from blender.metrics import Scorer, shown
from blender.output import Run, Submission, check_output, finite_or_none, save_run

if TYPE_CHECKING:
    import pandas as pd

    from blender.output.report import Report


class Result(Run):
    """A blend, or for `inspect` the models alone. docs/python.md lists the attributes meant for users."""

    folder: Path | None = None  # where `save` last wrote it, and the one attribute that changes

    @property
    def findings(self) -> list[Finding]:
        return list(self.library.findings)

    @property
    def notes(self) -> list[str]:
        return list(self.library.notes)

    @property
    def scorer(self) -> Scorer | None:
        return self.scores.scorer if self.scores else None

    @property
    def procedure(self) -> Procedure | None:
        return self.fitted.procedure if self.fitted else None

    @property
    def score(self) -> float | None:
        return self.fitted.score if self.fitted else None

    @property
    def gains(self) -> dict[str, Gain]:
        return self.fitted.gains if self.fitted else {}

    @property
    def held_out(self) -> HeldOut | None:
        return self.fitted.held_out if self.fitted else None

    @property
    def validation(self) -> str:
        return self.fitted.validation if self.fitted else ""

    @property
    def explanation(self) -> list[str]:
        return self.fitted.explanation if self.fitted else []

    @property
    def history(self) -> list[float]:
        return self.fitted.history if self.fitted else []

    @property
    def members(self) -> list[Model]:
        return self.fitted.members if self.fitted else []

    @property
    def test_scores(self) -> Array | None:
        return self.output.scores if self.output else None

    @property
    def answers(self) -> Array | None:
        return self.output.answers if self.output else None

    @cached_property
    def predictions(self) -> Array | None:
        """The submission's answers: (rows,), (rows, classes or targets), or (rows, N) for lists."""
        answers, task = self.answers, self.library.task
        if answers is None:
            return None
        if answers.dtype.kind == "f":
            return shown(answers)
        if self.library.form.labels:
            return shown(answers, self.library.label_values)
        items = self.library.label_values if task.positive is None else np.array(task.targets)
        return shown(answers, items).reshape(answers.shape[1], -1)

    @cached_property
    def submission(self) -> pd.DataFrame:
        """Ids and labels have the types that the caller gave them, unless the sample spells the labels otherwise."""
        import pandas as pd

        output, form, labels = self._required_output(), self.library.form, self.library.label_values
        frame = pd.DataFrame({name: column.to_pandas() for name, column in output.columns.items()})
        one_hot = len(form.value_columns) > len(output.answers)
        if form.labels and not one_hot and labels is not None and form.spelling in ((), self.library.task.classes):
            for name, target in zip(form.value_columns, form.outputs, strict=True):
                frame[name] = labels[output.answers[target]]
        return frame.assign(**self.library.id_values)

    @cached_property
    def oof(self) -> Array | None:
        """The cross-fitted scores in the labels' order, of the rows that were held out."""
        if self.held_out is None:
            return None
        scores = self.held_out.scores
        if self.library.order is not None:
            scores = scores[:, np.argsort(self.library.order[self.held_out.index])]
        return shown(scores, self.library.label_values if self.library.task.lists else None)

    @cached_property
    def models(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.model_rows()).astype({"score": float, "weight": float})

    def summary(self) -> dict[str, Any]:
        """What --json prints."""
        return {
            "method": self.method or None,
            "metric": self.metric,
            "score": finite_or_none(self.score),
            "submission": (self.folder / run_folders.SUBMISSION).as_posix() if self.folder else None,
            "models": self.model_rows(),
            "findings": [asdict(finding) for finding in self.findings],
            "gains": {name.replace(" ", "_"): _gain_summary(gain) for name, gain in self.gains.items()},
            "task": self.library.task.kind,
            "validation": self.validation or None,
            "explanation": self.explanation,
            "notes": self.notes,
            "skipped": dict(self.library.skipped),
        }

    def save(
        self,
        output: str | os.PathLike[str] | None = None,
        *,
        directory: str | os.PathLike[str] = run_folders.FOLDER,
        force: bool = False,
        report: bool = False,
    ) -> Path:
        """Write a new run folder under `directory` and return it; `output` also gets the submission."""
        self._required_output()
        copy = Path(output).expanduser() if output else None
        if copy:
            check_output(copy, force, Path(directory), [*self.library.inputs.values()])
        page = self.report().html if report else None
        with session(self.options.jobs):
            self.folder = save_run(self, Path(directory), copy, page)
        return self.folder

    def analysis(self) -> Analysis:
        """The report's figures, which take many refits: rival methods, what each model adds, and the score by size."""
        with session(self.options.jobs):
            return analyse(self.library, self.options, self.scores, self.method, self.fitted)

    def report(self) -> Report:
        """The HTML report. A notebook shows it inline; `.save(path)` writes it."""
        from blender.output.report import render  # Jinja2 and matplotlib are slow to load

        analysis = self.analysis()
        with session(self.options.jobs):
            return render(self, analysis, *correlations(self.library))

    def _required_output(self) -> Submission:
        if self.output is None:
            raise BlendError("There is no submission, since no test predictions were blended. Give test=.")
        return self.output

    def __repr__(self) -> str:
        score = "" if self.score is None else f", held-out {self.metric} {self.score:.6g}"
        used = f"{len(self.library.sound)} of {len(self.library.models)} models"
        return f"<Result: {self.method or 'inspection'} of {used}{score}, {len(self.findings)} findings>"


def _gain_summary(gain: Gain) -> dict[str, Any]:
    return {key: finite_or_none(value) for key, value in asdict(gain).items()} | {"within_noise": gain.within_noise}
