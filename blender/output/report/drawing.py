"""A matplotlib figure as inline SVG whose text stays text."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from blender.core.text import harmless

BLUE, ORANGE, GREY = "#2563eb", "#ea580c", "#6b7280"
LABEL_START, LABEL_END = 11, 14  # the characters kept of a long name, whose end more often tells models apart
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


@dataclass(frozen=True)
class Plot:
    caption: str
    svg: Markup  # so that the template does not escape it


def plot(
    caption: str, draw: Callable[[Any], None], size: tuple[float, float] = (5.2, 3.4), grid: tuple[int, int] = (1, 1)
) -> Plot:
    """`draw` is given the axes, or with a `grid` an array of them. `size` is in inches."""
    # The salt makes the SVG's ids repeatable, and different for each plot on the page.
    with matplotlib.rc_context(STYLE | {"svg.hashsalt": caption}), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about glyphs that matplotlib lacks and the browser has
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.subplots(*grid))
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return Plot(caption, Markup("<svg" + buffer.getvalue().partition("<svg")[2]))


def short(name: str) -> str:
    name = harmless(name).replace("\n", " ")
    if len(name) <= LABEL_START + 1 + LABEL_END:
        return name
    return f"{name[:LABEL_START]}…{name[-LABEL_END:]}"
