"""Earlier runs side by side, with their leaderboard scores."""

from __future__ import annotations

import json
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from blender.core import files
from blender.core import run_folders as folders
from blender.core.arrays import subsample
from blender.core.errors import BlendError, unknown
from blender.reading import cells
from blender.reading.columns import correlation
from blender.reading.formats import open_table

if TYPE_CHECKING:
    import pandas as pd

COMPARED_ROWS = 20_000


def runs(directory: str | os.PathLike[str] = folders.FOLDER) -> pd.DataFrame:
    """A row for each earlier run, as `blend runs` lists them."""
    import pandas as pd

    return pd.DataFrame(run_rows(Path(directory)))


def record_leaderboard(
    run: str | int | os.PathLike[str], score: float, directory: str | os.PathLike[str] = folders.FOLDER
) -> Path:
    """Keep a run's leaderboard score beside it. `run` is its number, its name or its folder."""
    known, text = folders.earlier(Path(directory)), str(run)
    found = [f for f in known if f.name == Path(text).name or (text.isdecimal() and folders.number_of(f) == int(text))]
    if not found:
        raise unknown("run", text, [folder.name for folder in known] or ["none yet"])
    if not math.isfinite(score):
        raise BlendError(f"The leaderboard score must be a number, not {score}.")
    files.replace_whole(found[0] / folders.LEADERBOARD, json.dumps({"score": float(score)}).encode())
    return found[0]


def run_rows(directory: Path) -> list[dict[str, Any]]:
    records = {folder: record for folder in folders.earlier(directory) if (record := folders.record_of(folder))}
    answers = {folder: _answers(folder, record) for folder, record in records.items()}
    rows = []
    for folder, record in records.items():
        likeness = {other.name: _likeness(answers[folder], answers[other]) for other in records if other != folder}
        likeness = {name: value for name, value in likeness.items() if value is not None}
        nearest = max(likeness, key=lambda name: likeness[name] or 0, default=None)
        rows.append(
            {
                "run": folder.name,
                "created": record.created,
                "method": record.method,
                "metric": record.metric,
                "models": [model.name for model in record.models if model.weight != 0],
                "score": record.score,
                "leaderboard": _leaderboard(folder),
                "nearest": nearest,
                "likeness": likeness.get(nearest or ""),
            }
        )
    return rows


def _leaderboard(folder: Path) -> float | None:
    try:
        return float(json.loads((folder / folders.LEADERBOARD).read_bytes())["score"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _answers(folder: Path, record: folders.Record) -> tuple[Any, np.ndarray] | None:
    """Some ids of a submission and its answers there, in id order."""
    try:
        table, form = open_table(str(folder / folders.SUBMISSION), "run"), record.form
        ids = [place for place, name in enumerate(form["columns"]) if name in form["id_columns"]]
        columns = table.load(ids, [place for place in range(len(table.names)) if place not in ids])
    except (BlendError, LookupError, TypeError):
        return None
    order = cells.in_order(columns[0]) if ids else np.arange(len(columns[0]))
    order = order[subsample(len(order), COMPARED_ROWS)]
    values = [cells.take(column, order) for column in columns[len(ids) :]]
    if form.get("labels") or record.task.get("kind") == "lists" or not all(map(cells.is_numeric, values)):
        return columns[0].take(order) if ids else None, np.array([hash(cell) for c in values for cell in c.tolist()])
    return columns[0].take(order) if ids else None, np.concatenate(values, dtype=float)


def _likeness(ours: tuple[Any, np.ndarray] | None, theirs: tuple[Any, np.ndarray] | None) -> float | None:
    """The correlation of numbers, or the share of equal labels or lists; None if they are not comparable."""
    if (
        not ours
        or not theirs
        or (ours[1].shape, ours[1].dtype) != (theirs[1].shape, theirs[1].dtype)
        or ours[0] != theirs[0]
    ):
        return None
    equal = float((ours[1] == theirs[1]).mean())
    return equal if ours[1].dtype.kind == "i" or equal == 1 else correlation(ours[1], theirs[1])
