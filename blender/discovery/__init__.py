"""From names and first rows to a Manifest. All guessing is done here; `steps.py` has its order.

Paths, blend.toml, objects in memory and a recipe differ only in how much their Survey states.
"""

from blender.discovery.columns.template import Template, sample_template
from blender.discovery.routes.memory import survey_memory
from blender.discovery.routes.paths import survey_paths
from blender.discovery.routes.recipe import Recorded, discover_recorded, survey_recorded
from blender.discovery.routes.settings import as_options
from blender.discovery.steps import discover
from blender.discovery.survey.candidates import Goal, Survey

__all__ = [
    "Goal",
    "Recorded",
    "Survey",
    "Template",
    "as_options",
    "discover",
    "discover_recorded",
    "sample_template",
    "survey_memory",
    "survey_paths",
    "survey_recorded",
]
