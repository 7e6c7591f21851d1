"""recipe.json: a fitted blend as data. docs/recipe.md describes the format.

The format is the `Stored...` classes, which name no Python class or field of the rest of the package. Each has `of`,
from the fitted object, and `build`, which checks it against its context and gives the object back. A new kind of blend,
stage, calibration or decision is one such class, added to the union at the end of its module.
"""

from blender.output.recipe.document import FORMAT_VERSION, Document, StoredFile
from blender.output.recipe.loading import Recipe, load, read_document
from blender.output.recipe.models import StoredModel
from blender.output.recipe.saving import save

__all__ = ["FORMAT_VERSION", "Document", "Recipe", "StoredFile", "StoredModel", "load", "read_document", "save"]
