"""Columns that are named after classes or targets: cat, prob_cat, .pred_big.cat, X3, c0_lgbm."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

from blender.core.classes import class_key, usual_order
from blender.discovery.columns import first_rows
from blender.discovery.columns.shape import MOST_CLASS_COLUMNS, sorted_names
from blender.discovery.survey import names
from blender.tables import Table

Named = dict[str, tuple[str, ...]]  # what is left of the titles, and the title for each output
MOST_PARTS = 24  # of a title; a longer one is a sentence
_PART = re.compile(r"\d+|[^\W\d_]+|.")
_AFTER_FOLD = re.compile(r"(fold|rep|repeat|seed)[\W_]?$", re.IGNORECASE)
_CLASS_PREFIXES = names.ROLE_WORDS | {"p", "is", "score", "class"}


@lru_cache(maxsize=256)
def by_name(titles: tuple[str, ...], outputs: tuple[str, ...]) -> Named:
    """Each set of columns that names every output once, and differs in nothing else."""
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for title in titles:
        for rest, place in _mentions(title, outputs):
            found[rest].setdefault(place, title)
    return {rest: tuple(own[place] for place in sorted(own)) for rest, own in found.items() if len(own) == len(outputs)}


def by_number(titles: Sequence[str], size: int) -> Named:
    """Each set of columns that is numbered from 0 or from 1, such as c0, c1, c2."""
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for title in titles:
        for match in re.finditer(r"\d+", title):
            if not _AFTER_FOLD.search(title[: match.start()]):
                found[_rest(title, *match.span())][int(match[0])] = title
    runs = (list(range(size)), list(range(1, size + 1)))
    return {rest: tuple(own[number] for number in sorted(own)) for rest, own in found.items() if sorted(own) in runs}


def class_named(title: str, classes: tuple[str, ...]) -> str | None:
    """The class of a lone column such as prob_fraud. A number or a letter is likelier to mean something else."""
    for rest, place in _mentions(title, classes):
        name = classes[place]
        if len(name) > 1 and re.search(r"[^\W\d_]", name) and _CLASS_PREFIXES.issuperset(names.words(rest)):
            return name
    return None


def _mentions(title: str, outputs: tuple[str, ...]) -> list[tuple[str, int]]:
    """What is left of the title without an output's name, and that output's place. Longer names win: -1 over 1."""
    exact, loose = _lookups(outputs)
    if (place := exact.get(title, exact.get(class_key(title)))) is not None:
        return [("", place)]
    cuts = [0, *(part.end() for part in _PART.finditer(title))]
    if len(cuts) > MOST_PARTS:
        cuts = cuts[: MOST_PARTS // 2] + cuts[-MOST_PARTS // 2 :]
    spans = {}
    for start in cuts:
        for end in (cut for cut in cuts if cut > start):
            text = title[start:end]
            place = exact.get(text, exact.get(class_key(text))) if text == text.strip() else None
            if place is None and text[0].isalnum() and text[-1].isalnum():
                place = loose.get(_loosely(text))
            if place is not None and not (text.isdecimal() and _AFTER_FOLD.search(title[:start])):
                spans[start, end] = place
    longest = [span for span in spans if not any(a <= span[0] and span[1] <= b for a, b in spans.keys() - {span})]
    return [(_rest(title, *span), spans[span]) for span in longest]


@lru_cache(maxsize=16)
def _lookups(outputs: tuple[str, ...]) -> tuple[dict[str, int], dict[str, int]]:
    """R and others replace the punctuation in a name, so that is ignored where it leaves the names distinct."""
    exact = {class_key(name): place for place, name in enumerate(outputs)}
    exact |= {name: place for place, name in enumerate(outputs)}
    uses = Counter(map(_loosely, outputs))
    return exact, {_loosely(name): place for place, name in enumerate(outputs) if uses[_loosely(name)] == 1}


def _loosely(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def _rest(title: str, start: int, end: int) -> str:
    """The letter in c0, p1 and X3 belongs to the number."""
    before = re.sub(r"(?<![^\W_])(c|p|x|class)$", "", title[:start], flags=re.IGNORECASE)
    return (before + title[end:]).strip(" _.")


def outputs_named(titles: tuple[str, ...], outputs: tuple[str, ...]) -> tuple[int, ...]:
    """The output that each title stands for, by name or by number; empty if the titles do not say."""
    found = by_name(titles, outputs) or by_number(titles, len(outputs))
    if not found or len(titles) != len(outputs):
        return ()
    places = {title: place for place, title in enumerate(next(iter(found.values())))}
    return tuple(places[title] for title in titles)


def probability_columns(table: Table, columns: Sequence[str]) -> list[str]:
    """Those that sum to 1 in every row, if any do."""
    fractions = table.of_kind(columns, "fraction")
    for chosen in (table.of_kind(columns, "fraction", "whole"), fractions):
        if (
            fractions
            and 1 < len(chosen) <= MOST_CLASS_COLUMNS
            and first_rows.sums_to_one(first_rows.numbers(table, chosen))
        ):
            return chosen
    return []


def classes_of(titles: Sequence[str]) -> tuple[str, ...]:
    """Where there are no labels to say: prob_a and prob_b give a and b."""
    shared = titles[0]
    while not all(title.startswith(shared) for title in titles):
        shared = shared[:-1]
    prefix = re.sub(r"[^\W_]*$", "", shared)
    return usual_order(sorted_names([title[len(prefix) :] for title in titles]))
