"""From a Manifest to a Library: align rows, match classes, join folds, convert scales. Nothing here guesses."""

from blender.loading.loader import load
from blender.loading.predictions import Predictions, read_cells, read_labels, read_predictions
from blender.loading.rows import Rows
from blender.loading.sources import columns_of, count_rows, ids_of, prefetch, table_of

__all__ = [
    "Predictions",
    "Rows",
    "columns_of",
    "count_rows",
    "ids_of",
    "load",
    "prefetch",
    "read_cells",
    "read_labels",
    "read_predictions",
    "table_of",
]
