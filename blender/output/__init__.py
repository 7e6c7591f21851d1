"""The submission and its check, the recipe, run folders and their history.

`blender.output.report` is imported apart, since Jinja2 and matplotlib are slow to load.
"""

from blender.output import check, history, recipe
from blender.output.formats import check_output_name, csv_bytes
from blender.output.run import Run, finite_or_none, nearest_models
from blender.output.save import check_output, save_run
from blender.output.submission import Submission, make_submission

__all__ = [
    "Run",
    "Submission",
    "check",
    "check_output",
    "check_output_name",
    "csv_bytes",
    "finite_or_none",
    "history",
    "make_submission",
    "nearest_models",
    "recipe",
    "save_run",
]
