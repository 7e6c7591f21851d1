"""Opening a file as tables, by its suffix."""

from __future__ import annotations

from pathlib import Path

from blender.core.errors import BlendError, about
from blender.reading import names
from blender.reading.delimited import Delimited
from blender.reading.tables import NotATable, Table, reading
from blender.reading.typed import Columnar, array_columns, in_memory, load_npy, npz_tables
from blender.reading.walk import TABLES, UNREAD, File, split_suffix


def open_tables(file: File) -> list[Table]:
    suffix = split_suffix(file.path.name)[1]
    if suffix in UNREAD:
        raise BlendError(UNREAD[suffix].format(load="pd.read_pickle", path=str(file)))
    with reading():
        with file.path.open("rb") as stream:
            if stream.read(40).startswith(b"version https://git-lfs"):
                raise NotATable("it is a Git LFS pointer; `git lfs pull` fetches the file.")
        if suffix == ".npy":
            folds_first = names.role(file.stem, file.below) == "test" and not names.is_bookkeeping(file.stem)
            return [in_memory(file, array_columns("", load_npy(file.path), folds_first), header=False)]
        if suffix == ".npz":
            return npz_tables(file)
        return [Columnar.open(file, suffix) if suffix in TABLES[4:] else Delimited.open(file)]


def open_table(path: str, option: str) -> Table:
    """The table that an option names."""
    given = Path(path).expanduser()
    if not given.is_file():
        raise BlendError(f"{option} {path}: there is no such file.")
    with about(path):
        return open_tables(File(given, given.parent, named=True))[0]
