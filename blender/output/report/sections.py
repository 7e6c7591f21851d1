"""The rows and plots of each section of the report."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from blender.core.arrays import Array
from blender.evaluation.analysis import Analysis
from blender.output.report import plots
from blender.output.report.drawing import Plot
from blender.output.run import Run, nearest_models

SHOWN_DISTRIBUTIONS = 6  # two rows of three panels
SHOWN_DIVERSE = 5  # names in one sentence
FEWEST_PLOTTED_ROWS = 10  # fewer held-out rows show no shape
FEWEST_SCATTERED_MODELS = 3  # two models are equally like each other
LOSS_DIGITS = 3  # of the largest loss
SMALLEST_LOSS = 1e-7  # below this a loss is rounding


def comparison(run: Run, analysis: Analysis) -> list[dict[str, Any]]:
    """The blend, its baselines and the rival methods, best first."""
    if run.scores is None:
        return []
    rows: list[dict[str, Any]] = []
    if run.fitted and run.fitted.score is not None:
        rows.append({"name": f"this blend ({run.method})", "score": run.fitted.score, "gain": None, "ours": True})
        for name, gain in run.fitted.gains.items():
            rows.append({"name": name, "score": gain.baseline, "gain": gain, "ours": False})
    for name, score in analysis.rivals.items():
        rows.append({"name": name, "score": score, "gain": None, "ours": False})
    scorer = run.scores.scorer
    return sorted(rows, key=lambda row: scorer.error(row["score"]))


def model_rows(run: Run, analysis: Analysis, names: list[str], correlation: Array) -> list[dict[str, Any]]:
    rows, nearest = run.ranked_rows(), nearest_models(names, correlation)
    losses = analysis.losses.by_name if analysis.losses else {}
    largest = max(abs(row["weight"] or 0) for row in rows) or 1
    return [
        row
        | {
            "folds": analysis.fold_scores.get(row["name"], []),
            "loss": losses.get(row["name"]),
            "like": nearest.get(row["name"]),
            "bar": round(100 * abs(row["weight"] or 0) / largest),
        }
        for row in rows
    ]


def loss_format(analysis: Analysis) -> str:
    """The same decimals for all losses, so that their column can be compared at a glance."""
    losses = analysis.losses.by_name.values() if analysis.losses else []
    largest = max([SMALLEST_LOSS, *(abs(loss) for loss in losses if math.isfinite(loss))])
    return f"+.{max(0, LOSS_DIGITS - 1 - math.floor(math.log10(largest)))}f"


def diverse_models(analysis: Analysis, names: list[str], correlation: Array) -> list[str]:
    """Of the half of the models that are least like the others, those that the blend would miss."""
    if analysis.losses is None:
        return []
    unlike = [names[place] for place in np.argsort(_mean_correlation(correlation))[: (len(names) + 1) // 2]]
    notable = analysis.losses.notable
    return [name for name in unlike if name in notable][:SHOWN_DIVERSE]


def likeness_plots(run: Run, analysis: Analysis, names: list[str], correlation: Array) -> list[Plot]:
    if len(names) < 2:
        return []
    found = [plots.heat_map(names, correlation)]
    scores = np.array([run.model_scores.get(name, np.nan) for name in names])
    if run.scores and len(names) >= FEWEST_SCATTERED_MODELS and np.isfinite(scores).all():
        notable = {}
        if analysis.losses:
            notable = {name: analysis.losses.by_name[name] for name in analysis.losses.notable}
        losses = np.array([notable.get(name, 0) for name in names])
        found.append(plots.diversity(names, _mean_correlation(correlation), scores, losses, run.scores.scorer.metric))
    return found


def size_plot(run: Run, analysis: Analysis) -> Plot | None:
    return plots.by_size(analysis.sizes, str(run.metric)) if analysis.sizes else None


def distribution_plot(run: Run) -> Plot | None:
    """Of the blend and its leading models."""
    if run.library.task.lists:
        return None
    panels: dict[str, dict[str, Array]] = {}
    if run.fitted and run.output:
        panels["the blend"] = {"test": run.output.scores}
        if run.fitted.held_out:
            panels["the blend"] = {"OOF": run.fitted.held_out.scores, "test": run.output.scores}
    models = {model.name: model for model in run.library.sound if model.test}
    leading = [models[row["name"]] for row in run.ranked_rows() if row["name"] in models]
    for model in leading[: SHOWN_DISTRIBUTIONS - len(panels)]:
        sides = {"OOF": model.oof, "test": model.test}
        panels[model.name] = {label: side.values for label, side in sides.items() if side}
    return plots.distributions(panels, run.library.task) if panels else None


def task_plots(run: Run, analysis: Analysis) -> list[Plot]:
    if run.fitted is None or run.scores is None or run.library.y is None:
        return []
    task, metric, held_out, found = run.library.task, run.scores.scorer.metric, run.fitted.held_out, []
    if held_out and len(held_out.index) >= FEWEST_PLOTTED_ROWS:
        y = run.library.y[:, held_out.index]
        if task.probabilities and not run.fitted.procedure.blend.ranks:
            found.append(plots.calibration(held_out.scores, y, task))
        if analysis.threshold_curve:
            found.append(plots.thresholds(analysis.threshold_curve, metric.name))
        if task.numeric:
            found.append(plots.residuals(held_out.scores, y))
    if run.fitted.history:
        found.append(plots.search_history(run.fitted.history, metric))
    return found


def _mean_correlation(correlation: Array) -> Array:
    """Of each model with the others."""
    return (correlation.sum(axis=1) - 1) / max(len(correlation) - 1, 1)
