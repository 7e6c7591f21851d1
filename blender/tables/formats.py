"""The file formats. A new one is a function that opens a path as tables, and a line in FORMATS."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from blender.core.errors import BlendError, about
from blender.tables.arrow_files import open_feather, open_parquet
from blender.tables.delimited import COMPRESSED, open_delimited
from blender.tables.numpy_files import open_npy, open_npz
from blender.tables.table import NotATable, Table, reading

FORMATS: dict[str, Callable[[Path], list[Table]]] = {
    ".csv": open_delimited,
    ".tsv": open_delimited,
    ".npy": open_npy,
    ".npz": open_npz,
    ".parquet": open_parquet,
    ".pq": open_parquet,
    ".feather": open_feather,
    ".ftr": open_feather,
    ".arrow": open_feather,
}
PICKLE_LOADERS = {".pkl": "pd.read_pickle", ".pickle": "pd.read_pickle", ".joblib": "joblib.load"}
UNREAD = (*PICKLE_LOADERS, ".xlsx", ".xls")


def split_suffix(name: str) -> tuple[str, str]:
    """The stem and the format: a.csv.gz gives a and .csv. A bare .zip is taken for CSV, as Kaggle writes them."""
    stem, suffix = os.path.splitext(name)
    if suffix.lower() not in COMPRESSED:
        return stem, suffix.lower()
    inner_stem, inner = os.path.splitext(stem)
    if FORMATS.get(inner.lower()) is open_delimited:
        return inner_stem, inner.lower()
    return stem, ".csv" if suffix.lower() == ".zip" else ""


def why_unread(path: Path) -> str:
    """For a file of an UNREAD format."""
    loader, name = PICKLE_LOADERS.get(path.suffix.lower()), path.as_posix()
    if loader is None:
        return "spreadsheets are not read; save it as CSV"
    return (
        "a pickle is never opened, since that runs code. If it is yours, convert it: "
        f"pd.DataFrame({loader}({name!r})).to_csv({name!r} + '.csv', index=False)"
    )


def open_file(path: Path) -> list[Table]:
    """A file of no known format is tried as CSV."""
    suffix = split_suffix(path.name)[1]
    if suffix in UNREAD:
        raise BlendError(why_unread(path))
    with reading():
        with path.open("rb") as stream:
            if stream.read(40).startswith(b"version https://git-lfs"):
                raise NotATable("it is a Git LFS pointer; `git lfs pull` fetches the file.")
        return FORMATS.get(suffix, open_delimited)(path)


def open_table(path: str | os.PathLike[str], option: str) -> Table:
    """The table that an option names."""
    given = Path(path).expanduser()
    if not given.is_file():
        raise BlendError(f"{option} {path}: there is no such file.")
    with about(path):
        return open_file(given)[0]
