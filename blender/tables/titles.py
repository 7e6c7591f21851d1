"""How the titles of columns are compared."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

ID_WORDS = {"id", "ids", "uid", "uuid", "key"}


@lru_cache(maxsize=50_000)
def words(name: str) -> tuple[str, ...]:
    """In lower case, split at punctuation, capitals and digits."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)", " ", name)
    return tuple(re.findall(r"[^\W_]+", spaced.casefold()))


@lru_cache(maxsize=50_000)
def title_key(title: str) -> str:
    """Letter case, spacing and punctuation between words do not count."""
    return re.sub(r"(?<=[^\W\d_])[\s_.-]+|[\s_]+", "", title.casefold())


def is_id_title(title: str) -> bool:
    found = words(title)
    return bool(found) and (found[-1] in ID_WORDS or found[0] == "id")


def distinct(titles: Iterable[str]) -> list[str]:
    """A repeated title gets a number, as pandas gives it one: pred, pred.1."""
    found: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for title in titles:
        name = title
        while name in found:
            repeats[title] = repeats.get(title, 0) + 1
            name = f"{title}.{repeats[title]}" if title else f"Unnamed: {repeats[title]}"
        found[name] = None
    return list(found)
