"""From names and first rows to a Manifest. All guessing is done here; `steps.py` has its order.

Paths, blend.toml, objects in memory and a recipe differ only in how much their Survey states.
"""

from blender.discovery.files import survey_paths
from blender.discovery.memory import survey_memory
from blender.discovery.recorded import Recorded, discover_recorded, survey_recorded
from blender.discovery.statement import as_options
from blender.discovery.steps import discover
from blender.discovery.survey import Goal, Survey
from blender.discovery.template import Template, sample_template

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
