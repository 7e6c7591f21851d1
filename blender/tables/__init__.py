"""CSV, binary formats and frames behind one interface. Nothing here knows of models."""

from blender.tables.catalog import Catalog
from blender.tables.cells import Column
from blender.tables.formats import FORMATS, UNREAD, open_file, open_table, split_suffix, why_unread
from blender.tables.frames import frame_table, is_frame
from blender.tables.ids import Ids
from blender.tables.table import NotATable, Table

__all__ = [
    "FORMATS",
    "UNREAD",
    "Catalog",
    "Column",
    "Ids",
    "NotATable",
    "Table",
    "frame_table",
    "is_frame",
    "open_file",
    "open_table",
    "split_suffix",
    "why_unread",
]
