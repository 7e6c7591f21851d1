"""Arrays in a recipe: small ones in the JSON, large ones in arrays.npz beside it."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Discriminator, Tag

from blender.core.arrays import Array
from blender.output.recipe.base import Archive, Stored, Text

MAX_INLINE_VALUES = 2_000  # a weight for each model stays readable in the JSON, and the nodes of trees do not
MAX_ARCHIVE_BYTES = 1_000_000_000  # the largest forests take some tens of megabytes
DTYPES = ("float64", "float32", "int64", "int32")


class InlineArray(Stored):
    dtype: Literal["float64", "float32", "int64", "int32"]
    values: list[float] | list[list[float]]

    def load(self, archive: Archive) -> Array:
        if len({len(row) for row in self.values if isinstance(row, list)}) > 1:
            raise ValueError("its rows differ in length")
        exact = np.array(self.values, float)
        with np.errstate(over="ignore", invalid="ignore"):
            values = exact.astype(self.dtype)
        if values.dtype.kind == "i" and (values != exact).any():
            raise ValueError(f"it holds a value that is not an {self.dtype}")
        return values


class ArchivedArray(Stored):
    array: Text

    def load(self, archive: Archive) -> Array:
        if self.array not in archive:
            raise ValueError(f"arrays.npz has no array {self.array!r}")
        return archive[self.array]


def _where_stored(value: Any) -> str:
    archived = isinstance(value, ArchivedArray) or (isinstance(value, dict) and "array" in value)
    return "archived" if archived else "inline"


StoredArray = Annotated[
    Annotated[InlineArray, Tag("inline")] | Annotated[ArchivedArray, Tag("archived")], Discriminator(_where_stored)
]


def store_array(values: Array, archive: Archive) -> StoredArray:
    """A large array is added to `archive`."""
    if values.size <= MAX_INLINE_VALUES:
        # Not validated, since that would turn whole numbers into floats.
        return InlineArray.model_construct(dtype=values.dtype.name, values=values.tolist())
    name = f"array{len(archive)}"
    archive[name] = values
    return ArchivedArray(array=name)


def store_optional_array(values: Array | None, archive: Archive) -> StoredArray | None:
    return None if values is None else store_array(values, archive)


def write_archive(path: Path, archive: Archive) -> None:
    np.savez(path, **archive)  # type: ignore[arg-type]


def read_archive(path: Path) -> Archive:
    """Takes no more memory than the file's size, whatever its headers claim. Raises ValueError if it is damaged."""
    try:
        with zipfile.ZipFile(path) as file:
            entries = file.infolist()
            compressed = any(entry.compress_type != zipfile.ZIP_STORED for entry in entries)
            if compressed or sum(entry.file_size for entry in entries) > path.stat().st_size:
                raise ValueError("its arrays would unpack to more than the file's size")
            return {entry.filename.removesuffix(".npy"): _parse_npy(file.read(entry)) for entry in entries}
    except (zipfile.BadZipFile, EOFError, RuntimeError) as error:  # RuntimeError: an encrypted entry
        raise ValueError(str(error)) from None


def _parse_npy(content: bytes) -> Array:
    """np.load would allocate the shape that the header claims before it finds the data too short."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.name not in DTYPES:
        raise ValueError(f"it holds an array of {dtype.name}")
    values = np.frombuffer(content, dtype, offset=stream.tell())
    return values.reshape(shape, order="F" if fortran_order else "C").astype(dtype.name)
