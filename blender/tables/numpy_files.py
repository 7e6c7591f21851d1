"""NumPy's .npy and .npz. Nothing in them is unpickled."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from blender.core.arrays import Array
from blender.tables import cells
from blender.tables.cells import Column
from blender.tables.table import HEAD_ROWS, NotATable, Table, check_size
from blender.tables.titles import is_id_title, words
from blender.tables.typed import HeldTable, TypedTable

MOST_STACKED = 100  # arrays that were stacked as rows, such as folds or models
FEWEST_ROWS_STACKED = 50
ROWS_PER_STACKED = 10  # only an array this much wider than long is taken to lie on its side
TEST_KEYS = {"test", "tst", "sub", "submission"}


def open_npy(path: Path) -> list[Table]:
    # The file is mapped only to be looked at, since each open map holds one of few file handles.
    columns = _columns_of("", _load(path, mapped=True))
    rows, first = len(next(iter(columns.values()))), {t: np.array(c[:HEAD_ROWS]) for t, c in columns.items()}
    return [ArrayFile(path.as_posix(), list(columns), header=False, is_array=True, rows=rows, first_rows=first)]


@dataclass(eq=False)
class ArrayFile(TypedTable):
    first_rows: dict[str, Array] = field(default_factory=dict)

    def _columns(self, titles: list[str], rows: int | None = None) -> list[Column]:
        columns = self.first_rows if rows else _columns_of("", _load(Path(self.name), mapped=False))
        return [cells.from_numpy(columns[title][:rows]) for title in titles]


def _load(path: Path, mapped: bool) -> Array:
    try:
        return np.load(path, mmap_mode="r" if mapped else None, allow_pickle=False)
    except ValueError as error:
        if "objects" in str(error).lower() or "pickle" in str(error):
            raise NotATable(
                "it holds pickled objects, which are never opened. If it is yours, convert it: "
                f"np.save({str(path)!r}, np.array(np.load({str(path)!r}, allow_pickle=True).tolist()))"
            ) from None
        raise


def _columns_of(key: str, array: Array) -> dict[str, Array]:
    """Titled by the key, if there is one, and by number. Three axes are (folds, rows, columns)."""
    if array.ndim not in (1, 2, 3) or array.dtype.kind not in "fiubUS" or not _fits_folds(array):
        raise NotATable(f"it is a {array.dtype} array of shape {array.shape}, not (rows,) or (rows, columns).")
    prefix = f"{key}_" if key else ""
    if array.ndim == 3:
        check_size(array.shape[1], array.shape[0] * array.shape[2])
        return {f"{prefix}fold{k}_{c}": column for k, fold in enumerate(array) for c, column in enumerate(fold.T)}
    if array.ndim == 1:
        check_size(len(array), 1)
        return {key or "0": array}
    if _lies_on_its_side(array):
        array = array.T
    check_size(*array.shape)
    return {f"{prefix}{c}": column for c, column in enumerate(array.T)}


def _fits_folds(array: Array) -> bool:
    return array.ndim < 3 or (array.dtype.kind == "f" and len(array) <= min(MOST_STACKED, array.shape[1]))


def _lies_on_its_side(array: Array) -> bool:
    rows, columns = array.shape
    if rows > MOST_STACKED or columns < max(FEWEST_ROWS_STACKED, ROWS_PER_STACKED * rows):
        return False
    rows_are_distributions = array.dtype.kind == "f" and np.allclose(array[:3].sum(axis=1), 1, atol=0.01)
    return not rows_are_distributions


def open_npz(path: Path) -> list[Table]:
    """Arrays of one length make a table, so that OOF and test arrays may share a file with their ids and labels."""
    by_length: dict[int, dict[str, Array]] = defaultdict(dict)
    pickled = []
    with np.load(path, allow_pickle=False) as archive:
        for key in archive.files:
            try:
                columns = _columns_of(key, archive[key])
            except NotATable:  # the other keys may still be tables
                continue
            except ValueError:
                pickled.append(key)
                continue
            by_length[len(next(iter(columns.values())))] |= columns
    if not by_length:
        raise NotATable("it holds no plain arrays of rows.")
    return [
        HeldTable(
            path.as_posix(),
            list(columns),
            part=" ".join(columns),
            unreadable=tuple(pickled),
            rows=rows,
            held={title: cells.from_numpy(column) for title, column in columns.items()},
        )
        for rows, every in by_length.items()
        for columns in _sides_apart(every)
    ]


def _sides_apart(columns: dict[str, Array]) -> list[dict[str, Array]]:
    """There may be as many training rows as test rows."""
    tests = {title: column for title, column in columns.items() if not TEST_KEYS.isdisjoint(words(title))}
    others = {title: column for title, column in columns.items() if title not in tests}
    return [others, tests] if tests and not all(map(is_id_title, others)) else [columns]
