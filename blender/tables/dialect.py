"""A delimited file's separator, title rows and header, from its first lines."""

from __future__ import annotations

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from blender.tables.cells import is_fraction, is_number, to_number
from blender.tables.table import HEAD_ROWS, NotATable
from blender.tables.titles import is_id_title

OTHER_SEPARATORS = ";\t|"
MOST_TITLE_ROWS = 20
JUDGED_ROWS = 3 * MOST_TITLE_ROWS  # so that rows of data outnumber any title
LONGEST_CELL = 50_000  # of the first rows; the longest list fits

csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # a cell may hold a whole document

Record = tuple[int, list[str]]  # the number of a row's last line, and its cells


@dataclass(frozen=True)
class Dialect:
    separator: str
    skip: int  # lines before the first row of data
    width: int
    header: list[str] | None
    rows: list[list[str]]


def sniff(lines: list[str], complete: bool) -> Dialect:
    """The separator is the one that splits most rows evenly. The comma comes last, since it also marks decimals.

    `complete` says that the lines are the whole file. Otherwise the last row may be cut short, and is left out.
    """
    first_lines = "".join(lines[: MOST_TITLE_ROWS + 1])
    tried = [separator for separator in OTHER_SEPARATORS if separator in first_lines]
    readings = {separator: _records(lines, separator, complete) for separator in [*tried, ","]}
    separator = max(readings, key=lambda separator: _evenness(readings[separator][:JUDGED_ROWS]))
    records = readings[separator]
    if not records:
        raise NotATable("it is empty.")
    if separator == "," and _lone_decimal_commas(records):
        return Dialect(";", records[0][0], 1, records[0][1], [[",".join(row)] for _, row in records[1:]])

    width = _usual_width(records)
    first = _title_rows([row for _, row in records], width)
    rows = [(row + [""] * width)[:width] for _, row in records[first:]]
    if _is_header(rows[0], rows[1:]):
        header = [rows[0][0].removeprefix("# "), *rows[0][1:]]  # as np.savetxt marks it
        return Dialect(separator, records[first][0], width, header, rows[1:])
    return Dialect(separator, records[first - 1][0] if first else 0, width, None, rows)


def _title_rows(rows: list[list[str]], width: int) -> int:
    """A title has another number of cells than the table, or was padded to its width with empty ones."""
    filled = Counter(sum(map(bool, row)) for row in rows[::-1]).most_common(1)[0][0]
    for number, row in enumerate(rows[:MOST_TITLE_ROWS]):
        cells = sum(map(bool, row))
        padded = cells < filled and row[0] and not row[-1] and not is_number(row[0])
        if (len(row) == width or cells == filled) and not padded:
            return number
    return 0


def _records(lines: list[str], separator: str, complete: bool) -> list[Record]:
    """The first rows that hold anything."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records = [
        (reader.line_num, [cell.strip()[:LONGEST_CELL] for cell in row]) for row in islice(reader, HEAD_ROWS + 1)
    ]
    if not complete and len(records) > 1 and reader.line_num == len(lines):
        records.pop()
    return [(line, row) for line, row in records if any(row)]


def _usual_width(records: list[Record]) -> int:
    return Counter(len(row) for _, row in records[::-1]).most_common(1)[0][0]


def _evenness(records: list[Record]) -> float:
    """The share of rows that have the usual number of cells, if that is more than one."""
    width = _usual_width(records) if records else 1
    if width == 1:
        return 0
    return sum(len(row) == width for _, row in records) / len(records)


def _lone_decimal_commas(records: list[Record]) -> bool:
    """One named column of 0,25 and 0,5, as against a title above two columns."""
    cells = [",".join(row) for _, row in records[1:]]
    numeric = all(re.fullmatch(r"-?\d+(,\d+)?([eE]-?\d+)?", cell) for cell in cells)
    return len(records[0][1]) == 1 and numeric and len({row[0] for _, row in records[1:]}) < len(cells)


def _is_header(first: list[str], rows: list[list[str]]) -> bool:
    if not rows:
        return not any(map(is_number, first))
    columns = list(zip(*rows[:JUDGED_ROWS], strict=True))
    numeric = [2 * sum(map(is_number, column)) > len(column) for column in columns]
    if any(is_numeric and not is_number(name) for name, is_numeric in zip(first, numeric, strict=True)):
        return True
    if any(is_id_title(name) and not re.search(r"\d", name) for name in first):
        return True
    if any(map(is_fraction, first)):
        return False
    if len(first) > 3 and first[1:] == [str(number) for number in range(len(first) - 1)] and not is_number(first[0]):
        return True
    if any(numeric):
        return _are_numbered_titles(first, columns)
    # All text: a header's words do not come again in the column below it.
    below = ({word for row in rows for word in row[c].split()} for c in range(len(first)))
    return not any(set(name.split()) & found for name, found in zip(first, below, strict=True))


def _are_numbered_titles(first: list[str], columns: list[tuple[str, ...]]) -> bool:
    """Whole numbers are titles (0,1,2) where they differ from each other and stand above nothing but fractions."""
    over_fractions = [all(map(is_fraction, column)) for column in columns]
    titles = [name for name, over in zip(first, over_fractions, strict=True) if over]
    if not titles or not all(map(str.isdecimal, titles)) or len(set(first)) < len(first):
        return False
    others = [(name, column) for name, column, over in zip(first, columns, over_fractions, strict=True) if not over]
    if not any(name for name, _ in others):
        return True
    if first == [str(number) for number in range(len(first))]:  # as pandas titles an array, unless id 1 follows id 0
        return columns[0][0] != "1"
    scores = [cell for column, over in zip(columns, over_fractions, strict=True) if over for cell in column]
    if len(titles) > 1 and max(map(int, titles)) > 1 and all(to_number(cell) <= 1 for cell in scores):
        return True
    # filename,0,1 above ids that all have digits
    return len(titles) > 1 and all(
        name.isalpha() and all(re.search(r"\d", cell) for cell in column) for name, column in others
    )
