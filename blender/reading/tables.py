"""Any readable file as tables, whose names and first rows are known before any column is loaded."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from blender.errors import BlendError, unknown
from blender.library import Array
from blender.reading import cells, dialect, names
from blender.reading.cells import Column
from blender.reading.dialect import HEAD_ROWS
from blender.reading.walk import COMPRESSED, TABLES, UNREAD, File, split_suffix

Look = Literal["fraction", "whole", "text", "array", "empty"]
HEAD_BYTES = 4_000_000
MOST_UNPACKED_BYTES = 4 << 30
MOST_COLUMNS = 20_000


class NotATable(BlendError):
    """A file that holds no predictions, and is skipped whatever its name says."""


@dataclass(eq=False)
class Table:
    file: File
    names: list[str]
    head: list[list[str]]  # the first cells of each column, as text
    header: bool = True
    separator: str = ","
    part: str = ""  # of a file that holds several tables
    _looks: dict[int, Look] = field(default_factory=dict)

    def __str__(self) -> str:
        return str(self.file)

    def load(self, ids: Sequence[int], values: Sequence[int]) -> list[Column]:
        """The columns `ids` as text, exactly as written, then `values` as numbers where they are numbers."""
        with reading():
            return self._load(list(ids), list(values))

    def _load(self, ids: list[int], values: list[int]) -> list[Column]:
        raise NotImplementedError

    @property
    def estimated_rows(self) -> float:
        raise NotImplementedError

    def find(self, name: str) -> int | None:
        if not self.header:
            return None
        if name in self.names:
            return self.names.index(name)
        return next((c for c, own in enumerate(self.names) if names.same(own) == names.same(name)), None)

    def find_all(self, titles: Sequence[str]) -> list[int]:
        """Empty unless it has every one."""
        found = [column for title in titles if (column := self.find(title)) is not None]
        return found if len(found) == len(titles) else []

    def others(self, ids: Sequence[int]) -> list[int]:
        """The columns that are neither ids, row numbers nor folds."""
        plain = (c for c, name in enumerate(self.names) if not (names.is_row_number(name) or names.is_fold(name)))
        return [column for column in plain if column not in ids]

    def lacks(self, option: str, title: str) -> BlendError:
        return BlendError(f"{option}: {self} lacks this column. {unknown('column', title, self.names)}")

    @property
    def is_array(self) -> bool:
        return isinstance(self, _InMemory) and not self.header

    def look(self, column: int) -> Look:
        if column not in self._looks:
            found = [cell for cell in self.head[column] if cell.casefold() not in cells.MISSING]
            numeric = sum(map(dialect.is_number, found[:30]))
            if not found:
                self._looks[column] = "empty"
            elif 2 * numeric > len(found[:30]):
                self._looks[column] = "fraction" if any(map(dialect.is_fraction, found)) else "whole"
            else:
                self._looks[column] = "array" if found[0].startswith("[") else "text"
        return self._looks[column]

    def head_numbers(self, column: int) -> Array:
        """NaN where a cell is not a plain number."""
        texts = [
            cell.replace(",", ".") if "." not in cell and cell.count(",") == 1 else cell for cell in self.head[column]
        ]
        return np.array([float(cell) if dialect.is_number(cell) and "," not in cell else np.nan for cell in texts])


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except (BlendError, MemoryError):
        raise
    except UnicodeDecodeError:
        raise BlendError("it is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except Exception as error:  # each parser has its own family of errors for damaged bytes
        cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
        remedy = "Save it as CSV in UTF-8." if "UTF8" in cause else "Mend it, or save it again."
        raise BlendError(f"it cannot be read ({cause}). {remedy}") from None


def open_tables(file: File) -> list[Table]:
    suffix = split_suffix(file.path.name)[1]
    if suffix in UNREAD:
        raise BlendError(UNREAD[suffix].format(load="pd.read_pickle", path=str(file)))
    with reading():
        with file.path.open("rb") as stream:
            if stream.read(40).startswith(b"version https://git-lfs"):
                raise NotATable("it is a Git LFS pointer; `git lfs pull` fetches the file.")
        if suffix == ".npy":
            return [in_memory(file, _array_columns("", _load_npy(file.path)), header=False)]
        if suffix == ".npz":
            return _npz_tables(file)
        return [_Typed.open(file, suffix) if suffix in TABLES[4:] else _Delimited.open(file)]


def open_table(path: str, option: str) -> Table:
    """The table that an option names."""
    given = Path(path).expanduser()
    if not given.is_file():
        raise BlendError(f"{option} {path}: there is no such file.")
    with about(path):
        return open_tables(File(given, given.parent, named=True))[0]


@contextmanager
def about(place: object) -> Iterator[None]:
    """Put the file's name before an error's message."""
    try:
        yield
    except BlendError as error:
        raise BlendError(f"{place}: {error}") from None


def _stream(path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix != ".zip":
        opener: Any = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}.get(suffix, open)
        return opener(path, "rb")
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX") and not name.endswith("/")]
        if len(members) != 1 or not members[0].lower().endswith((".csv", ".tsv", ".txt", path.stem.lower())):
            raise NotATable("it is an archive of something other than one CSV file.")
        return archive.open(members[0])


@dataclass(eq=False)
class _Delimited(Table):
    skip: int = 0
    width: int = 0

    @classmethod
    def open(cls, file: File) -> Table:
        with _stream(file.path) as stream:
            start = stream.read(16_384)
            while (
                start.count(b"\n") + start.count(b"\r") < 40
                and len(start) < HEAD_BYTES
                and (more := stream.read(len(start)))
            ):
                start += more
            whole = not stream.read(1)
        if b"\0" in start:
            raise BlendError("it is not UTF-8 text. Save it as CSV in UTF-8.")
        # Only the columns that are loaded must be valid; a stray byte in a feature is of no concern.
        lines = list(islice(io.StringIO(start.decode("utf-8-sig", "replace"), newline=""), HEAD_ROWS + 1))
        if not "".join(lines).strip():
            raise NotATable("it is empty.")
        found = dialect.sniff(lines if whole or len(lines) == 1 else lines[:-1])
        if not found.rows:
            raise NotATable("it has no rows.")
        if found.width > MOST_COLUMNS:
            raise NotATable(f"it has {found.width:,} columns; the limit is {MOST_COLUMNS:,}.")
        head = [list(column) for column in zip(*found.rows, strict=True)]
        header = found.header or [str(column) for column in range(found.width)]
        while len(head) > 1 and not any(head[-1]) and not (found.header and header[-1]):  # a separator ends each line
            head, header = head[:-1], header[:-1]
        return cls(file, header, head, found.header is not None, found.separator, skip=found.skip, width=found.width)

    @property
    def estimated_rows(self) -> float:
        size = self.file.path.stat().st_size * (3 if self.file.path.suffix.lower() in COMPRESSED else 1)
        return size / sum(len(column[-1]) + 1 for column in self.head)

    def _load(self, ids: list[int], values: list[int]) -> list[Column]:
        floats = {column for column in values if self.look(column) == "fraction"} - set(ids)
        try:
            table = self._parse(ids + values, floats, lenient=False)
        except pa.ArrowInvalid:  # as text, the odd cell can be read another way or named
            table = self._parse(ids + values, set(), lenient=True)
        columns = [table[str(column)].combine_chunks() for column in ids + values]
        columns[: len(ids)] = [pc.utf8_trim_whitespace(column) for column in columns[: len(ids)]]
        for place, column in enumerate(values, len(ids)):
            if columns[place].type == pa.string():
                columns[place] = cells.parsed(columns[place], self.names[column], self.separator == ";")
            else:
                columns[place] = columns[place].to_numpy(zero_copy_only=False)
        if ids and (blank := _blank_rows(columns)) is not None:
            return [cells.take(column, np.flatnonzero(~blank)) for column in columns]
        return columns

    def _parse(self, wanted: list[int], floats: set[int], lenient: bool) -> Any:
        def odd_row(row: Any) -> str:
            return "error" if row.text.strip(self.separator + ' \t"\r\x1a') else "skip"

        source: Any = str(self.file.path)
        if self.file.path.suffix.lower() in COMPRESSED:
            with _stream(self.file.path) as stream:
                source = pa.BufferReader(stream.read(MOST_UNPACKED_BYTES))
                if stream.read(1):
                    raise BlendError(f"it unpacks to more than {MOST_UNPACKED_BYTES >> 30} GB. Unpack it first.")
        titles = [str(column) for column in range(self.width)]
        return pyarrow.csv.read_csv(
            source,
            pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 21, skip_rows=self.skip, column_names=titles),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=lenient, invalid_row_handler=odd_row if lenient else None
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=[titles[column] for column in dict.fromkeys(wanted)],
                column_types={titles[c]: pa.float64() if c in floats else pa.string() for c in wanted},
            ),
        )


def _blank_rows(columns: list[Column]) -> Array | None:
    """Rows of separators alone, which spreadsheets leave behind. Without an id such a row may be a missing value."""
    blank = pc.equal(columns[0], "").to_numpy(zero_copy_only=False)
    for column in columns[1:] if blank.any() else ():
        blank &= (
            cells.absent(column)
            if cells.is_numeric(column)
            else cells.absent(pc.if_else(pc.equal(column, ""), None, column))
        )
    return blank if blank.any() else None


@dataclass(eq=False)
class _Typed(Table):
    """Parquet or Feather."""

    dataset: Any = None

    @classmethod
    def open(cls, file: File, suffix: str) -> Table:
        import pyarrow.dataset

        dataset = pyarrow.dataset.dataset(str(file.path), format="parquet" if suffix in (".parquet", ".pq") else "ipc")
        if len(dataset.schema) > MOST_COLUMNS or not dataset.count_rows():
            raise NotATable(f"it has no rows, or more than {MOST_COLUMNS:,} columns.")
        return cls(file, dataset.schema.names, _LazyHead(dataset), dataset=dataset)

    @property
    def estimated_rows(self) -> float:
        return self.dataset.count_rows()

    def _load(self, ids: list[int], values: list[int]) -> list[Column]:
        table = self.dataset.to_table(columns=[self.names[column] for column in dict.fromkeys(ids + values)])
        return _typed([cells.from_arrow(table[self.names[column]]) for column in ids + values], len(ids))


class _LazyHead(list[list[str]]):
    """A column's first cells are read when they are asked for: a feature table may have thousands of columns."""

    def __init__(self, dataset: Any) -> None:
        super().__init__([] for _ in dataset.schema)
        self.dataset = dataset

    def __getitem__(self, column: Any) -> Any:
        if not super().__getitem__(column):
            with reading():
                first = self.dataset.head(HEAD_ROWS, columns=[self.dataset.schema.names[column]], batch_size=HEAD_ROWS)
                self[column] = _head_text(cells.from_arrow(first.column(0)))
        return super().__getitem__(column)


@dataclass(eq=False)
class _InMemory(Table):
    columns: list[Column] = field(default_factory=list)

    @property
    def estimated_rows(self) -> float:
        return len(self.columns[0])

    def _load(self, ids: list[int], values: list[int]) -> list[Column]:
        chosen = [self.columns[column] for column in ids + values]
        return _typed([np.array(column) if isinstance(column, np.memmap) else column for column in chosen], len(ids))


def in_memory(file: File, columns: dict[str, Column], header: bool = True, part: str = "") -> Table:
    if not columns or not len(next(iter(columns.values()))):
        raise NotATable("it has no rows.")
    head = [_head_text(column[: HEAD_ROWS if len(columns) < 100 else 20]) for column in columns.values()]
    return _InMemory(file, list(columns), head, header, part=part, columns=list(columns.values()))


def _head_text(column: Column) -> list[str]:
    values = column.tolist()
    return ["" if value is None else str(value) for value in values]


def _typed(columns: list[Column], ids: int) -> list[Column]:
    keys = [cells.text(column).fill_null("") for column in columns[:ids]]
    return keys + [cells.parsed(c, "of text") if getattr(c, "type", None) == pa.string() else c for c in columns[ids:]]


def _load_npy(path: Path) -> Array:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        if "objects" in str(error).lower() or "pickle" in str(error):
            raise NotATable(
                "it holds pickled objects, which are never opened. If it is yours, convert it: "
                f"np.save({str(path)!r}, np.array(np.load({str(path)!r}, allow_pickle=True).tolist()))"
            ) from None
        raise


def _array_columns(prefix: str, array: Array) -> dict[str, Column]:
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiubUS":
        raise NotATable(f"it is a {array.dtype} array of shape {array.shape}, not (rows,) or (rows, columns).")
    if array.ndim == 2 and len(array) <= 100 and array.shape[1] >= max(500, 20 * len(array)):
        array = array.T  # a few folds or models stacked as rows
    if array.ndim == 2 and array.shape[1] > MOST_COLUMNS:
        raise NotATable(f"it has {array.shape[1]:,} columns; the limit is {MOST_COLUMNS:,}.")
    if array.ndim == 1:
        return {prefix or "0": array_column(array)}
    return {f"{prefix}_{c}" if prefix else str(c): array_column(array[:, c]) for c in range(array.shape[1])}


def array_column(array: Array) -> Column:
    if array.dtype.kind in "fiu":
        return array if array.dtype.isnative and array.dtype != np.float16 else array.astype(float)
    return cells.from_arrow(pa.array(array, from_pandas=True))


def _npz_tables(file: File) -> list[Table]:
    """Arrays of one length make a table, so that OOF and test arrays may share a file with their ids and labels."""
    with np.load(file.path, allow_pickle=False) as archive:
        labels = [file.stem, *file.below[1:], *archive.files]
        if not (file.named or file.role or any(names.says_prediction(name) for name in labels)):
            if not names.has(file.stem, names.TEST_WORDS | names.TRAIN_WORDS) or file.path.stat().st_size > 1 << 28:
                raise NotATable("neither its name nor its keys mention predictions.")
        groups: dict[tuple[int, bool], dict[str, Column]] = {}
        for key in archive.files:
            try:
                array = archive[key]
                columns = _array_columns(key, array) if array.ndim else {}
            except ValueError:  # pickled, or not a table: the other keys may still be predictions
                continue
            if columns:
                place = len(next(iter(columns.values()))), names.has(key, names.TEST_WORDS)
                groups.setdefault(place, {}).update(columns)
    if not groups:
        raise NotATable("it holds no plain arrays of rows.")
    return [
        in_memory(file, columns, part="test" if test else "oof" if any(names.role(k, ()) for k in columns) else "")
        for (_, test), columns in groups.items()
    ]
