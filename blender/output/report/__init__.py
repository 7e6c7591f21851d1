"""A run as one HTML page that needs no network and no script."""

from __future__ import annotations

import html
import os
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from blender.core import files, run_folders
from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.text import headline, number
from blender.evaluation.analysis import Analysis
from blender.output.report import sections
from blender.output.run import Run

__all__ = ["Report", "render"]

MARK = '<meta name="generator" content="submission-blender">'
MARK_WITHIN_BYTES = 500  # it is in the page's first lines


@dataclass(frozen=True, repr=False)
class Report:
    html: str

    def __str__(self) -> str:
        return self.html

    def _repr_html_(self) -> str:
        # A frame keeps the page's style out of the notebook's.
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="width:100%;height:900px;border:0"></iframe>'

    def save(self, path: str | os.PathLike[str] = run_folders.REPORT) -> Path:
        """Write the page. An existing file is replaced only if it is such a report itself."""
        path = Path(path)
        if os.path.isfile(path) and MARK.encode() not in path.read_bytes()[:MARK_WITHIN_BYTES]:
            raise BlendError(f"{path} exists and is not one of these reports, so it is not replaced. Move it first.")
        files.replace_whole(path, self.html.encode())
        return path


def render(run: Run, analysis: Analysis, names: list[str], correlation: Array) -> Report:
    """`correlation` is between the models in `names`. Nothing is fitted here."""
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    findings = [finding for finding in run.library.findings if finding.kind != "unnamed"]
    page = environment.get_template("page.html").render(
        run=run,
        fitted=run.fitted,
        losses=analysis.losses,
        sizes=analysis.sizes,
        headline=headline(run.library),
        comparison=sections.comparison(run, analysis),
        findings=sorted(findings, key=lambda finding: not finding.left_out),
        models=sections.model_rows(run, analysis, names, correlation),
        loss_format=sections.loss_format(analysis),
        diverse=sections.diverse_models(analysis, names, correlation),
        likeness_plots=sections.likeness_plots(run, analysis, names, correlation),
        size_plot=sections.size_plot(run, analysis),
        distribution_plot=sections.distribution_plot(run),
        task_plots=sections.task_plots(run, analysis),
    )
    return Report(page)
