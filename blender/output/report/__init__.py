"""A Result as one HTML page that needs no network and no script."""

from __future__ import annotations

import html
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from blender.audit.likeness import correlations
from blender.core import files
from blender.core import run_folders as runs
from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.text import headline, number
from blender.output.report import plots
from blender.output.report.analysis import Analysis, analyse
from blender.output.report.plots import Plot
from blender.result import Result

SHOWN_MODELS = 25
SHOWN_DISTRIBUTIONS = 6
MARK = '<meta name="generator" content="submission-blender">'


@dataclass(frozen=True, repr=False)
class Report:
    html: str

    def __str__(self) -> str:
        return self.html

    def _repr_html_(self) -> str:
        # A frame keeps the page's style out of the notebook's.
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="width:100%;height:900px;border:0"></iframe>'

    def save(self, path: str | os.PathLike[str] = runs.REPORT) -> Path:
        """Write the page. An existing file is replaced only if it is such a report itself."""
        path = Path(path)
        if path.is_file() and MARK.encode() not in path.read_bytes()[:500]:
            raise BlendError(f"{path} exists and is not one of these reports, so it is not replaced. Move it first.")
        files.replace_whole(path, self.html.encode())
        return path


def render(result: Result) -> Report:
    analysis, (names, correlation) = analyse(result), correlations(result.library)
    likeness = (correlation.sum(axis=1) - 1) / max(len(names) - 1, 1)
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    page = environment.get_template("page.html").render(
        result=result,
        analysis=analysis,
        headline=headline(result.library),
        comparison=_comparison(result, analysis),
        findings=sorted((f for f in result.findings if f.kind != "unnamed"), key=lambda finding: not finding.left_out),
        models=_models(result, analysis, names, correlation),
        shown=SHOWN_MODELS,
        loss_format=f"+.{max(0, 2 - int(np.floor(np.log10(np.abs([*analysis.losses.values(), 1e-7]).max()))))}f",
        diverse=[
            names[place] for place in np.argsort(likeness)[: (len(names) + 1) // 2] if names[place] in analysis.missed
        ][:5],
        likeness_plots=_likeness_plots(result, analysis, names, correlation, likeness),
        size_plot=plots.by_size(analysis.sizes, analysis.smallest, str(result.metric)) if analysis.smallest else None,
        distribution_plot=_distribution_plot(result),
        task_plots=_task_plots(result),
    )
    return Report(page)


def _comparison(result: Result, analysis: Analysis) -> list[dict[str, Any]]:
    scores = {name: gain.baseline for name, gain in result.gains.items()} | analysis.rivals
    rows = [
        {"name": name, "score": score, "gain": result.gains.get(name), "ours": False} for name, score in scores.items()
    ]
    if result.score is not None:
        rows.insert(0, {"name": f"this blend ({result.method})", "score": result.score, "gain": None, "ours": True})
    scorer = result.scorer
    return sorted(rows, key=lambda row: scorer.error(row["score"])) if scorer else []


def _models(result: Result, analysis: Analysis, names: list[str], correlation: Array) -> list[dict[str, Any]]:
    nearest = {
        name: int((row - 3 * (np.arange(len(names)) == at)).argmax())
        for at, (name, row) in enumerate(zip(names, correlation, strict=True))
    }
    rows = result.ranked_rows()
    largest = max((abs(row["weight"] or 0) for row in rows), default=0) or 1
    for row in rows:
        name = row["name"]
        like = (
            (names[nearest[name]], correlation[names.index(name), nearest[name]])
            if name in nearest and len(names) > 1
            else None
        )
        row |= {"folds": analysis.fold_scores.get(name, []), "loss": analysis.losses.get(name), "like": like}
        row["bar"] = round(100 * abs(row["weight"] or 0) / largest)
    return rows


def _likeness_plots(
    result: Result, analysis: Analysis, names: list[str], correlation: Array, likeness: Array
) -> list[Plot]:
    found = [plots.heat_map(names, correlation)] if len(names) > 1 else []
    scores = np.array([result.model_scores.get(name, np.nan) for name in names])
    if result.scorer and len(names) > 2 and np.isfinite(scores).all():
        worth = np.array([analysis.losses[name] if name in analysis.missed else 0 for name in names])
        found.append(plots.diversity(names, likeness, scores, worth, result.scorer))
    return found


def _distribution_plot(result: Result) -> Plot | None:
    sides: dict[str, tuple[Array | None, Array]] = {}
    if result.test_scores is not None:
        sides["the blend"] = (result.held_out.scores if result.held_out else None, result.test_scores)
    models = {model.name: model for model in result.library.sound}
    for row in result.ranked_rows():
        if (model := models.get(row["name"])) and model.test and len(sides) < SHOWN_DISTRIBUTIONS:
            sides[model.name] = (model.oof.values if model.oof else None, model.test.values)
    return plots.distributions(sides, result.library.task) if sides and result.library.task.kind != "lists" else None


def _task_plots(result: Result) -> list[Plot]:
    library, held, scorer, found = result.library, result.held_out, result.scorer, []
    if held and scorer and result.procedure and library.y is not None and len(held.index) >= 10:
        task, y = library.task, library.y[:, held.index]
        if task.probabilities and not result.procedure.blend.ranks:
            found.append(plots.calibration(held.scores, y, task))
        if task.kind == "binary" and len(y) == 1 and scorer.metric.answer == "label" and not scorer.metric.custom:
            weight = None if library.weight is None else library.weight[held.index]
            found.append(plots.thresholds(held.scores, y, weight, scorer, result.procedure.decision))
        if task.kind == "regression":
            found.append(plots.residuals(held.scores, y))
    return found + ([plots.search_history(result.history, scorer)] if result.history and scorer else [])
