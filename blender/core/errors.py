"""The one exception that bad input raises, and helpers for wording its message."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class BlendError(ValueError):
    """Bad input or options. The message names the file, the cause and the remedy."""


def some(items: Iterable[object], most: int = 4) -> str:
    """The first few items and a count of the rest: 'a, b and 7 more'."""
    texts = [str(item) for item in items]
    shown = ", ".join(text if len(text) <= 200 else text[:200] + "..." for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def count(number: int, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def unknown(what: str, name: str, known: Iterable[str]) -> BlendError:
    """The error for a name that is not among the known ones, with the likeliest correction."""
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1)
    guess = f" Did you mean {close[0]}?" if close else ""
    return BlendError(f"There is no {what} {name!r}.{guess} Choose from: {some(known, 30)}.")


@contextmanager
def about(place: object) -> Iterator[None]:
    """Put the file's name, if there is one, before an error's message."""
    try:
        yield
    except BlendError as error:
        if place is None:
            raise
        raise BlendError(f"{place}: {error}") from None
