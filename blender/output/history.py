"""Earlier runs side by side, with their leaderboard scores."""

from __future__ import annotations

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from blender.core import files, run_folders
from blender.core.arrays import Array, subsample
from blender.core.errors import BlendError, unknown
from blender.core.statistics import correlation
from blender.output.recipe import Document, read_document
from blender.tables import cells, open_table

if TYPE_CHECKING:
    import pandas as pd

COMPARED_ROWS = 20_000  # enough for the four decimals that are shown of a correlation near 1


@dataclass(frozen=True)
class _Answers:
    """Some rows of a submission, in id order."""

    ids: Any  # Arrow text, or None
    values: Array  # numbers, or the hashes of labels and lists
    numeric: bool


def runs(directory: str | os.PathLike[str] = run_folders.FOLDER) -> pd.DataFrame:
    """A row for each earlier run, as `blend runs` lists them."""
    import pandas as pd

    return pd.DataFrame(run_rows(Path(directory)))


def record_leaderboard(
    run: str | int | os.PathLike[str], score: float, directory: str | os.PathLike[str] = run_folders.FOLDER
) -> Path:
    """Keep a run's leaderboard score beside it. `run` is its number, its name or its folder."""
    folder = find_run(str(run), Path(directory))
    if not math.isfinite(score):
        raise BlendError(f"The leaderboard score must be a number, not {score}.")
    files.replace_whole(folder / run_folders.LEADERBOARD, json.dumps({"score": float(score)}).encode())
    return folder


def find_run(run: str, directory: Path) -> Path:
    """By its number, its name or its folder."""
    known = run_folders.earlier(directory)
    for folder in known:
        if folder.name == Path(run).name or (run.isdecimal() and run_folders.number_of(folder) == int(run)):
            return folder
    raise unknown("run", run, [folder.name for folder in known] or ["none yet"])


def run_rows(directory: Path) -> list[dict[str, Any]]:
    """A run whose recipe does not open has a row too, with its `problem`."""
    rows, answers = {}, {}
    for folder in run_folders.earlier(directory):
        row = dict.fromkeys(["run", "created", "method", "metric", "models", "score", "leaderboard"])
        row |= {"run": folder.name, "models": [], "leaderboard": _leaderboard(folder)}
        row |= dict.fromkeys(["nearest", "likeness", "problem"])
        try:
            document = read_document(folder / run_folders.RECIPE)
        except BlendError as error:
            row["problem"] = str(error)
        else:
            row |= _described(document)
            if own := _answers(folder, document):
                answers[folder.name] = own
        rows[folder.name] = row
    for name in answers:
        rows[name] |= _nearest(name, answers)
    return list(rows.values())


def _described(document: Document) -> dict[str, Any]:
    return {
        "created": document.created,
        "method": document.method,
        "metric": document.metric,
        "models": [model.name for model in document.models if model.weight != 0],
        "score": document.score,
    }


def _leaderboard(folder: Path) -> float | None:
    try:
        score = float(json.loads((folder / run_folders.LEADERBOARD).read_bytes())["score"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return score if math.isfinite(score) else None


def _answers(folder: Path, document: Document) -> _Answers | None:
    """None if the submission is gone or does not match its recipe."""
    form = document.form
    id_places = [place for place, name in enumerate(form.columns) if name in form.id_columns]
    try:
        table = open_table(str(folder / run_folders.SUBMISSION), "run")
        if len(table.titles) != len(form.columns) or len(id_places) == len(form.columns):
            return None
        ids = [table.titles[place] for place in id_places]
        columns = table.read(ids, table.without(ids))
    except BlendError:
        return None
    order = cells.in_order(columns[0]) if id_places else np.arange(len(columns[0]))
    order = order[subsample(len(order), COMPARED_ROWS)]
    keys = columns[0].take(order) if id_places else None
    values = [cells.take(column, order) for column in columns[len(id_places) :]]
    gives_lists = document.procedure is not None and document.procedure.decision.gives == "lists"
    if form.labels or gives_lists or not all(map(cells.is_numeric, values)):
        return _Answers(keys, np.array([hash(cell) for column in values for cell in column.tolist()]), numeric=False)
    return _Answers(keys, np.concatenate(values, dtype=float), numeric=True)


def _nearest(name: str, answers: dict[str, _Answers]) -> dict[str, Any]:
    own = answers[name]
    likeness = {
        other: _likeness(own, theirs) for other, theirs in answers.items() if other != name and _comparable(own, theirs)
    }
    if not likeness:
        return {}
    nearest = max(likeness, key=likeness.__getitem__)
    return {"nearest": nearest, "likeness": likeness[nearest]}


def _comparable(ours: _Answers, theirs: _Answers) -> bool:
    return ours.numeric == theirs.numeric and ours.values.shape == theirs.values.shape and ours.ids == theirs.ids


def _likeness(ours: _Answers, theirs: _Answers) -> float:
    """The correlation of numbers, or the share of equal labels or lists."""
    equal = float((ours.values == theirs.values).mean())
    return correlation(ours.values, theirs.values) if ours.numeric and equal < 1 else equal
