"""Dates as text, in whichever one spelling a column uses."""

from __future__ import annotations

import re
import warnings
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from blender.core.arrays import Array

_OTHER_SPELLINGS = re.compile(
    r"(\d{1,2}[-/.]\d{1,2}[-/.](\d\d){1,2}|\d{4}[/.]\d\d?[/.]\d\d?"
    r"|\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4})"
    r"([ T]\d\d?:\d\d.*)?|\d{4}-\d\d-\d\d[ T]\d\d:\d\d.*"
)
# pandas does not guess two-digit years, or the months that SAS writes without a gap.
UNGUESSED_FORMS = {
    day + time
    for day in ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%b-%y", "%d%b%Y")
    for time in ("", " %H:%M", " %H:%M:%S")
}


def is_respelled(text: str) -> bool:
    return _OTHER_SPELLINGS.fullmatch(text) is not None


def is_date(text: str) -> bool:
    return is_respelled(text) or re.fullmatch(r"\d{4}-\d\d-\d\d", text) is not None


def readings(texts: list[str]) -> list[Array]:
    """Every way to read all the texts as moments: two if day and month could be swapped, none if they are not dates."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        day_first = (False, not texts[0][:4].isdecimal())
        forms = {guess_datetime_format(texts[0], first) for first in day_first} - {None} or UNGUESSED_FORMS
        found = [pd.to_datetime(texts, format=form, errors="coerce", utc=True) for form in [*sorted(forms), "ISO8601"]]
    return [reading.tz_localize(None).to_numpy() for reading in found if not reading.hasnans]


def in_iso(column: Any) -> Any:
    """As 2024-12-31, with the time only where there is one. Unchanged unless that is certain."""
    coded = pc.dictionary_encode(column)
    found = readings(coded.dictionary.to_pylist())
    if not found or any((reading != found[0]).any() for reading in found) or len(set(found[0])) < len(found[0]):
        return column
    texts = pc.replace_substring_regex(pa.array(found[0]).cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
    return texts.take(coded.indices)
