"""The report's plots, as inline SVG whose text stays text."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from blender.core.arrays import Array, subsample
from blender.core.task import Task
from blender.core.text import harmless
from blender.metrics.decisions import Cuts, Decision
from blender.metrics.scorer import Scorer
from blender.postprocess.thresholds import threshold_curve

BLUE, ORANGE, GREY = "#2563eb", "#ea580c", "#6b7280"
MOST_LABELLED = 45
PLOTTED_ROWS = 50_000
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 9,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}


@dataclass
class Plot:
    caption: str
    svg: str = ""  # Markup, so that the template does not escape it


@contextmanager
def drawing(plot: Plot, width: float = 5.2, height: float = 3.4, rows: int = 1, columns: int = 1) -> Iterator[Any]:
    with matplotlib.rc_context(STYLE | {"svg.hashsalt": plot.caption}), warnings.catch_warnings():
        warnings.simplefilter(
            "ignore", UserWarning
        )  # about glyphs, which the browser has even if matplotlib lacks them
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure.subplots(rows, columns)
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    plot.svg = Markup("<svg" + buffer.getvalue().partition("<svg")[2])


def short(name: str) -> str:
    name = harmless(name).replace("\n", " ")
    return name if len(name) <= 26 else f"{name[:11]}…{name[-14:]}"


def heat_map(names: list[str], correlation: Array) -> Plot:
    from scipy.cluster.hierarchy import leaves_list, linkage

    pairs = np.triu_indices(len(names), 1)
    order = leaves_list(linkage(np.sqrt(np.maximum(1 - correlation[pairs], 0)), "average"))
    plot = Plot("Correlation between models, clustered. A dark block is a family; a pale line is a model that differs.")
    side = float(np.clip(3.2 + 0.12 * len(names), 4.2, 6.2))
    with drawing(plot, side + 0.8, side) as axes:
        ordered, low = correlation[np.ix_(order, order)], min(np.quantile(correlation[pairs], 0.03), 1 - 1e-6)
        image = axes.imshow(ordered, cmap="Blues", vmin=low - 0.05 * (1 - low), vmax=1, interpolation="none")
        axes.figure.colorbar(image, shrink=0.7)
        labels = [short(names[place]) for place in order] if len(names) <= MOST_LABELLED else []
        size = 9 if len(names) <= 20 else 7
        axes.set_xticks(range(len(labels)), labels, rotation=60, ha="right", rotation_mode="anchor", fontsize=size)
        axes.set_yticks(range(len(labels)), labels, fontsize=size)
        axes.spines[:].set_visible(False)
        for (row, column), value in np.ndenumerate(ordered if len(names) <= 8 else np.empty((0, 0))):
            colour = "white" if value > (1 + low) / 2 else "black"
            axes.text(column, row, f"{value:.3f}", ha="center", va="center", color=colour, fontsize=7)
    return plot


def diversity(names: list[str], likeness: Array, scores: Array, worth: Array, scorer: Scorer) -> Plot:
    corner = "top" if scorer.metric.greater_is_better else "bottom"
    plot = Plot(
        f"Models toward the {corner} left are both good and different. Those that the blend would miss most are orange."
    )
    with drawing(plot, 4.6, 4.0) as axes:
        named = [place for place in np.argsort(-worth)[:5] if worth[place] > 0]
        axes.scatter(likeness, scores, s=22 if len(names) < 50 else 9, color=BLUE, alpha=0.6, linewidths=0)
        axes.scatter(likeness[named], scores[named], s=30, color=ORANGE)
        axes.margins(0.1)
        axes.autoscale_view()
        places = axes.transLimits.transform(np.stack([likeness, scores], axis=1))
        written: list[Array] = []
        for place in named:
            at = places[place]
            if not any(abs(at[1] - other[1]) < 0.04 and abs(at[0] - other[0]) < 0.3 for other in written):
                side = -1 if at[0] > 0.6 else 1
                style = {"textcoords": "offset points", "ha": "right" if side < 0 else "left", "fontsize": 8}
                axes.annotate(short(names[place]), (likeness[place], scores[place]), (5 * side, 3), **style)
                written.append(at)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set(xlabel="mean correlation with the other models", ylabel=f"OOF {short(scorer.metric.name)}")
    return plot


def by_size(sizes: dict[int, float], smallest: int, metric: str) -> Plot:
    plot = Plot("Held-out score against the number of models, chosen anew in each fold.")
    with drawing(plot) as axes:
        axes.plot(list(sizes), list(sizes.values()), "o-", color=BLUE, markersize=4)
        axes.plot(
            smallest, sizes[smallest], "o", color=ORANGE, markersize=9, label="smallest that is as good within noise"
        )
        axes.set(xscale="log" if max(sizes) > 10 else "linear", xlabel="models", ylabel=f"held-out {short(metric)}")
        axes.set_xticks(list(sizes), [str(size) for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.legend()
    return plot


def distributions(sides: dict[str, tuple[Array | None, Array]], task: Task) -> Plot:
    what = "the likeliest class's probability" if task.kind == "multiclass" else short(task.targets[0])
    plot = Plot(f"Predictions of {what}. A shift means drift or a mismatched file; a slightly narrower test is normal.")
    columns = min(len(sides), 3)
    rows = -(-len(sides) // columns)
    with drawing(plot, 3.5 * columns, 1.9 * rows + 0.2, rows, columns) as grid:
        panels = np.ravel(grid)
        for axes, (name, pair) in zip(panels, sides.items(), strict=False):
            shown = {
                label: _summary(side, task)
                for label, side in zip(("OOF", "test"), pair, strict=True)
                if side is not None
            }
            low, high = np.quantile(np.concatenate(list(shown.values())), [0.002, 0.998])
            edges = np.linspace(low, high if high > low else low + 1, 31)
            for label, values in shown.items():
                shares = np.histogram(values, edges)[0] / len(values)
                style = (
                    {"fill": True, "color": BLUE, "alpha": 0.3}
                    if label == "OOF"
                    else {"color": ORANGE, "linewidth": 1.4}
                )
                axes.stairs(shares, edges, label=label, **style)
            axes.set(title=short(name), yticks=[])
            axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.spines["left"].set_visible(False)
        panels[0].legend()
        for axes in panels[len(sides) :]:
            axes.set_visible(False)
    return plot


def _summary(values: Array, task: Task) -> Array:
    values = values[:, subsample(values.shape[1], PLOTTED_ROWS)]
    return values.max(axis=0) if task.kind == "multiclass" else values[0]


def calibration(scores: Array, y: Array, task: Task) -> Plot:
    plot = Plot("Calibration on held-out rows. On the diagonal, a probability is as often right as it says.")
    if task.kind == "multiclass":
        scores, y = scores.max(axis=0), scores.argmax(axis=0) == y[0]
    scores, y = scores.ravel(), y.ravel()
    bins = np.array_split(np.argsort(scores), int(np.clip(len(y) // 100, 2, 15)))
    said, seen = (np.array([values[rows].mean() for rows in bins]) for values in (scores, y))
    with drawing(plot) as axes:
        axes.axline((said[0], said[0]), slope=1, color=GREY, linestyle=":")
        axes.errorbar(
            said,
            seen,
            2 * np.sqrt(np.abs(seen * (1 - seen)) / len(bins[0])),
            fmt="o-",
            color=BLUE,
            markersize=4,
            elinewidth=0.8,
        )
        axes.set(xlabel="predicted probability", ylabel="observed share")
    return plot


def thresholds(scores: Array, y: Array, weight: Array | None, scorer: Scorer, decision: Decision) -> Plot:
    plot = Plot(
        "The metric on held-out rows at each threshold. The chosen one follows the smooth trend, not the highest spike."
    )
    cuts, values = threshold_curve(
        scorer.metric.score, scores[0], y[0], np.ones(y.shape[1]) if weight is None else weight
    )
    shown = np.unique(np.searchsorted(cuts, np.linspace(cuts[0], cuts[-1], 400)).clip(0, len(cuts) - 1))
    with drawing(plot) as axes:
        axes.plot(cuts[shown], values[shown], color=BLUE)
        if isinstance(decision, Cuts):
            axes.axvline(decision.cuts[0, 0], color=ORANGE, label=f"chosen: {decision.cuts[0, 0]:.3f}")
            axes.legend()
        axes.set(xlabel="threshold", ylabel=scorer.metric.name)
    return plot


def residuals(scores: Array, y: Array) -> Plot:
    plot = Plot(
        "Residuals on held-out rows, with their mean in orange. A bend in that line is a bias that the blend left."
    )
    said, error = scores[0], y[0] - scores[0]
    bins, dots = np.array_split(np.argsort(said), int(np.clip(len(said) // 100, 2, 20))), subsample(len(said), 1_200)
    with drawing(plot) as axes:
        axes.plot(said[dots], error[dots], ".", color=BLUE, alpha=0.3, markersize=4, markeredgewidth=0)
        axes.axhline(0, color=GREY, linestyle=":")
        axes.plot([said[rows].mean() for rows in bins], [error[rows].mean() for rows in bins], color=ORANGE)
        if len(said) > 200 and np.ptp(limits := np.quantile(error, [0.005, 0.995])):
            axes.set_ylim(*(limits + np.ptp(limits) * np.array([-0.1, 0.1])))
        axes.set(xlabel="prediction", ylabel="label - prediction")
    return plot


def search_history(history: list[float], scorer: Scorer) -> Plot:
    plot = Plot(
        "Optuna's trials, scored on the rows that it searched, and the best so far. These are not held-out scores."
    )
    best = (np.maximum if scorer.metric.greater_is_better else np.minimum).accumulate(history)
    with drawing(plot) as axes:
        axes.plot(range(1, len(history) + 1), history, ".", color=BLUE, alpha=0.5)
        axes.plot(range(1, len(history) + 1), best, color=ORANGE, drawstyle="steps-post")
        axes.set(xlabel="trial", ylabel=short(scorer.metric.name))
    return plot
