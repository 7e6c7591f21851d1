"""The report's plots."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, NullLocator

from blender.core.arrays import Array, subsample
from blender.core.task import Task
from blender.evaluation.analysis import ThresholdCurve
from blender.evaluation.contributions import Sizes
from blender.metrics import Metric
from blender.output.report.drawing import BLUE, GREY, ORANGE, Plot, plot, short

# The most models for which these still fit in the heat map.
MAX_WITH_NUMBERS, MAX_WITH_LARGE_NAMES, MAX_WITH_NAMES = 8, 20, 45
PALEST_QUANTILE = 0.03  # of the correlations, so that one odd model does not wash out the rest
MAX_WITH_LARGE_DOTS = 50
MAX_ANNOTATED = 5
LABEL_ROOM = np.array([0.3, 0.04])  # the share of the axes' width and height that a name takes
LABEL_TO_THE_LEFT = 0.6  # past this share of the width, a name would run off the right edge
MAX_ON_LINEAR_AXIS = 10  # the sizes tried are spaced geometrically, and beyond this their ticks collide
PANELS_PER_ROW = 3
HISTOGRAM_BINS = 30
HISTOGRAM_ROWS = 50_000  # more do not change its look
HISTOGRAM_RANGE = (0.002, 0.998)  # quantiles, so that an outlier does not squeeze the rest into one bin
ROWS_PER_BIN = 100  # a bin's mean is then within about a tenth of a standard deviation
MAX_BINS = 15
CURVE_POINTS = 400  # about one for each pixel
RESIDUAL_DOTS = 1_200  # each is an element of the page
RESIDUAL_RANGE = (0.005, 0.995)  # quantiles, as for the histograms
FEWEST_TRIMMED_ROWS = 200  # with fewer, those quantiles are the extremes


def heat_map(names: list[str], correlation: Array) -> Plot:
    from scipy.cluster.hierarchy import leaves_list, linkage

    between = correlation[np.triu_indices(len(names), 1)]
    order = leaves_list(linkage(np.sqrt(np.maximum(1 - between, 0)), "average"))
    ordered = correlation[np.ix_(order, order)]
    low = min(np.quantile(between, PALEST_QUANTILE), 1 - 1e-6)  # the colour scale needs some width

    def draw(axes: Any) -> None:
        image = axes.imshow(ordered, cmap="Blues", vmin=low - 0.05 * (1 - low), vmax=1, interpolation="none")
        axes.figure.colorbar(image, shrink=0.7)
        labels = [short(names[place]) for place in order] if len(names) <= MAX_WITH_NAMES else []
        size = 9 if len(names) <= MAX_WITH_LARGE_NAMES else 7
        axes.set_xticks(range(len(labels)), labels, rotation=60, ha="right", rotation_mode="anchor", fontsize=size)
        axes.set_yticks(range(len(labels)), labels, fontsize=size)
        axes.spines[:].set_visible(False)
        if len(names) <= MAX_WITH_NUMBERS:
            for (row, column), value in np.ndenumerate(ordered):
                colour = "white" if value > (1 + low) / 2 else "black"
                axes.text(column, row, f"{value:.3f}", ha="center", va="center", color=colour, fontsize=7)

    side = float(np.clip(3.2 + 0.12 * len(names), 4.2, 6.2))
    caption = "Correlation between models, clustered. A dark block is a family; a pale line is a model that differs."
    return plot(caption, draw, size=(side + 0.8, side))


def diversity(names: list[str], likeness: Array, scores: Array, losses: Array, metric: Metric) -> Plot:
    notable = [place for place in np.argsort(-losses)[:MAX_ANNOTATED] if losses[place] > 0]
    points = np.stack([likeness, scores], axis=1)

    def draw(axes: Any) -> None:
        size = 22 if len(names) <= MAX_WITH_LARGE_DOTS else 9
        axes.scatter(likeness, scores, s=size, color=BLUE, alpha=0.6, linewidths=0)
        axes.scatter(likeness[notable], scores[notable], s=30, color=ORANGE)
        axes.margins(0.1)
        axes.autoscale_view()
        _annotate(axes, {names[place]: points[place] for place in notable})
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set(xlabel="mean correlation with the other models", ylabel=f"OOF {short(metric.name)}")

    corner = "top" if metric.greater_is_better else "bottom"
    caption = (
        f"Models toward the {corner} left are both good and different. Those that the blend would miss most are orange."
    )
    return plot(caption, draw, size=(4.6, 4.0))


def _annotate(axes: Any, points: dict[str, Array]) -> None:
    """A name that would cover an earlier one is left out."""
    taken: list[Array] = []
    for name, point in points.items():
        position = axes.transLimits.transform(point)
        if any((np.abs(position - other) < LABEL_ROOM).all() for other in taken):
            continue
        offset, alignment = ((-5, 3), "right") if position[0] > LABEL_TO_THE_LEFT else ((5, 3), "left")
        axes.annotate(short(name), point, offset, textcoords="offset points", ha=alignment, fontsize=8)
        taken.append(position)


def by_size(sizes: Sizes, metric: str) -> Plot:
    counts = list(sizes.scores)

    def draw(axes: Any) -> None:
        axes.plot(counts, list(sizes.scores.values()), "o-", color=BLUE, markersize=4)
        label = "smallest that is as good within noise"
        axes.plot(sizes.smallest, sizes.scores[sizes.smallest], "o", color=ORANGE, markersize=9, label=label)
        scale = "linear" if max(counts) <= MAX_ON_LINEAR_AXIS else "log"
        axes.set(xscale=scale, xlabel="models", ylabel=f"held-out {short(metric)}")
        axes.set_xticks(counts, [str(size) for size in counts])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.legend()

    return plot("Held-out score against the number of models, chosen anew in each fold.", draw)


def distributions(panels: dict[str, dict[str, Array]], task: Task) -> Plot:
    """A panel for each model, with its "test" predictions and any "OOF" ones."""
    columns = min(len(panels), PANELS_PER_ROW)
    rows = math.ceil(len(panels) / columns)

    def draw(grid: Any) -> None:
        all_axes = np.ravel(grid)
        for axes, (name, sides) in zip(all_axes, panels.items(), strict=False):
            _histograms(axes, {label: _one_column(values, task) for label, values in sides.items()})
            axes.set_title(short(name))
        all_axes[0].legend()
        for axes in all_axes[len(panels) :]:
            axes.set_visible(False)

    what = "the likeliest class's probability" if task.exclusive else short(task.targets[0])
    caption = f"Predictions of {what}. A shift means drift or a mismatched file; a slightly narrower test is normal."
    return plot(caption, draw, size=(3.5 * columns, 1.9 * rows + 0.2), grid=(rows, columns))


def _one_column(values: Array, task: Task) -> Array:
    values = values[:, subsample(values.shape[1], HISTOGRAM_ROWS)]
    return values.max(axis=0) if task.exclusive else values[0]


def _histograms(axes: Any, sides: dict[str, Array]) -> None:
    low, high = np.quantile(np.concatenate(list(sides.values())), HISTOGRAM_RANGE)
    edges = np.linspace(low, high if high > low else low + 1, HISTOGRAM_BINS + 1)
    for label, values in sides.items():
        shares = np.histogram(values, edges)[0] / len(values)
        if label == "OOF":
            axes.stairs(shares, edges, label=label, fill=True, color=BLUE, alpha=0.3)
        else:
            axes.stairs(shares, edges, label=label, color=ORANGE, linewidth=1.4)
    axes.set_yticks([])
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.spines["left"].set_visible(False)


def _binned_means(x: Array, y: Array) -> tuple[Array, Array]:
    """The means of both, in bins of x that hold equally many rows."""
    bins = np.array_split(np.argsort(x), int(np.clip(len(x) // ROWS_PER_BIN, 2, MAX_BINS)))
    return np.array([x[rows].mean() for rows in bins]), np.array([y[rows].mean() for rows in bins])


def calibration(scores: Array, y: Array, task: Task) -> Plot:
    if task.exclusive:
        scores, y = scores.max(axis=0), scores.argmax(axis=0) == y[0]
    predicted, observed = _binned_means(scores.ravel(), y.ravel())
    standard_error = np.sqrt(np.abs(observed * (1 - observed)) * len(observed) / y.size)

    def draw(axes: Any) -> None:
        axes.axline((predicted[0], predicted[0]), slope=1, color=GREY, linestyle=":")
        axes.errorbar(predicted, observed, 2 * standard_error, fmt="o-", color=BLUE, markersize=4, elinewidth=0.8)
        axes.set(xlabel="predicted probability", ylabel="observed share")

    return plot("Calibration on held-out rows. On the diagonal, a probability is as often right as it says.", draw)


def thresholds(curve: ThresholdCurve, metric: str) -> Plot:
    evenly = np.linspace(curve.thresholds[0], curve.thresholds[-1], CURVE_POINTS)
    shown = np.unique(np.searchsorted(curve.thresholds, evenly).clip(0, len(curve.thresholds) - 1))

    def draw(axes: Any) -> None:
        axes.plot(curve.thresholds[shown], curve.scores[shown], color=BLUE)
        if curve.chosen is not None:
            axes.axvline(curve.chosen, color=ORANGE, label=f"chosen: {curve.chosen:.3f}")
            axes.legend()
        axes.set(xlabel="threshold", ylabel=metric)

    return plot(
        "The metric on held-out rows at each threshold. The chosen one follows the trend, not the highest spike.",
        draw,
    )


def residuals(scores: Array, y: Array) -> Plot:
    predicted, residual = scores[0], y[0] - scores[0]
    dots = subsample(len(predicted), RESIDUAL_DOTS)
    low, high = np.quantile(residual, RESIDUAL_RANGE)

    def draw(axes: Any) -> None:
        axes.plot(predicted[dots], residual[dots], ".", color=BLUE, alpha=0.3, markersize=4, markeredgewidth=0)
        axes.axhline(0, color=GREY, linestyle=":")
        axes.plot(*_binned_means(predicted, residual), color=ORANGE)
        if len(predicted) > FEWEST_TRIMMED_ROWS and high > low:
            margin = 0.1 * (high - low)
            axes.set_ylim(low - margin, high + margin)
        axes.set(xlabel="prediction", ylabel="label - prediction")

    return plot(
        "Residuals on held-out rows, with their mean in orange. A bend in that line is a bias that the blend left.",
        draw,
    )


def search_history(history: list[float], metric: Metric) -> Plot:
    trials = range(1, len(history) + 1)
    better = np.maximum if metric.greater_is_better else np.minimum

    def draw(axes: Any) -> None:
        axes.plot(trials, history, ".", color=BLUE, alpha=0.5)
        axes.plot(trials, better.accumulate(history), color=ORANGE, drawstyle="steps-post")
        axes.set(xlabel="trial", ylabel=short(metric.name))

    return plot(
        "Optuna's trials, scored on the rows that it searched, and the best so far. These are not held-out scores.",
        draw,
    )
