"""A delimited file's separator, title rows and header, from its first lines."""

from __future__ import annotations

import csv
import re
from collections import Counter
from dataclasses import dataclass

from blender.core.errors import BlendError
from blender.reading import names

SEPARATORS = ",;\t|"
HEAD_ROWS = 200
MOST_TITLE_ROWS = 20
_NUMBER = re.compile(r"[-+]?(\d[\d,\u00a0\u202f]*\.?\d*|\.\d+)([eE][-+]?\d+)?")
_WHOLE = re.compile(r"[-+]?\d+([.,]0*)?")


@dataclass(frozen=True)
class Dialect:
    separator: str
    skip: int  # lines before the first row of data
    width: int
    header: list[str] | None
    rows: list[list[str]]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_fraction(cell: str) -> bool:
    return is_number(cell) and _WHOLE.fullmatch(cell) is None


def sniff(lines: list[str]) -> Dialect:
    """The separator is the one that splits most lines evenly. The comma comes last, since it also marks decimals."""
    present = [separator for separator in ";\t|" if separator in "".join(lines[: 2 * MOST_TITLE_ROWS])] + [","]
    separator = max(present, key=lambda s: _evenness(_records(lines[: 3 * MOST_TITLE_ROWS], s))) if present[1:] else ","
    records = _records(lines, separator)
    if not records:
        raise BlendError("it is empty.")
    width = _usual_width(records)
    if separator == "," and _lone_decimal_commas(records):
        return Dialect(";", records[0][0], 1, records[0][1], [[",".join(row)] for _, row in records[1:]])

    first = _title_rows([row for _, row in records], width)
    rows = [(row + [""] * width)[:width] for _, row in records[first:]]
    if _is_header(rows[0], rows[1:]):
        return Dialect(separator, records[first][0], width, rows[0], rows[1:])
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


def _records(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with the number of its last line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    stripped = ([cell.strip() for cell in row] for row in reader)
    return [(reader.line_num, row) for row in stripped if any(row)]


def _usual_width(records: list[tuple[int, list[str]]]) -> int:
    return Counter(len(row) for _, row in records[::-1]).most_common(1)[0][0]


def _evenness(records: list[tuple[int, list[str]]]) -> int:
    width = _usual_width(records) if records else 1
    return sum(len(row) == width for _, row in records) if width > 1 else 0


def _lone_decimal_commas(records: list[tuple[int, list[str]]]) -> bool:
    """One named column of 0,25 and 0,5, as against a title above two columns."""
    cells = [",".join(row) for _, row in records[1:]]
    numeric = all(re.fullmatch(r"-?\d+(,\d+)?([eE]-?\d+)?", cell) for cell in cells)
    return len(records[0][1]) == 1 and numeric and len({row[0] for _, row in records[1:]}) < len(cells)


def _is_header(first: list[str], rows: list[list[str]]) -> bool:
    if not rows:
        return not any(map(is_number, first))
    columns = list(zip(*rows[:50], strict=True))
    numeric = [2 * sum(map(is_number, column)) > len(column) for column in columns]
    if any(is_numeric and not is_number(name) for name, is_numeric in zip(first, numeric, strict=True)):
        return True
    if any(names.is_id(name) and not re.search(r"\d", name) for name in first):
        return True
    if any(map(is_fraction, first)):
        return False
    if len(first) > 3 and first[1:] == [str(number) for number in range(len(first) - 1)] and not is_number(first[0]):
        return True
    if any(numeric):
        # Whole numbers are names (0,1,2) where they differ from each other and stand above nothing but fractions.
        over_fractions = [all(map(is_fraction, column)) for column in columns]
        others = [name for name, over in zip(first, over_fractions, strict=True) if not over]
        named = all(name.isdecimal() for name in set(first) - set(others)) and len(set(first)) == len(first)
        return named and any(over_fractions) and not any(others)
    # All text: a header's words do not come again in the column below it.
    below = ({word for row in rows for word in row[c].split()} for c in range(len(first)))
    return not any(set(name.split()) & found for name, found in zip(first, below, strict=True))
