"""Class names. Which class a name stands for is decided here, for cells, columns, options and recipes alike."""

from __future__ import annotations

import re
from collections.abc import Sequence

from blender.core.errors import BlendError, some

TRUE = ("1", "true", "yes", "y", "t", "positive", "pos")
FALSE = ("0", "false", "no", "n", "f", "negative", "neg")


def class_key(name: str) -> str:
    """A name as it is compared: 1.0 is 1, and letter case does not count."""
    return re.sub(r"^(-?\d+)\.0*$", r"\1", name.strip()).casefold()


def truth_value(name: str) -> int | None:
    """1 for Yes, True and 1; 0 for their opposites."""
    key = class_key(name)
    if key in TRUE:
        return 1
    return 0 if key in FALSE else None


def are_opposites(classes: Sequence[str]) -> bool:
    return len(classes) == 2 and {truth_value(name) for name in classes} == {0, 1}


def both_truths(name: str) -> tuple[str, str]:
    """The negative and the positive, in the style of one of them."""
    place = (TRUE + FALSE).index(class_key(name)) % len(TRUE)
    pair = [FALSE[place], TRUE[place]]
    if name.isupper():
        pair = [word.upper() for word in pair]
    elif name[0].isupper():
        pair = [word.capitalize() for word in pair]
    elif name.endswith(".0"):
        pair = [f"{word}.0" for word in pair]
    return pair[0], pair[1]


def one_spelling(names: Sequence[str]) -> tuple[str, ...]:
    """Of names that differ only in letter case, the first."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(class_key(name), name)
    return tuple(spellings.values())


def usual_order(classes: Sequence[str]) -> tuple[str, ...]:
    """Sorted classes stay as they are, except that Yes comes after No."""
    if are_opposites(classes):
        return tuple(sorted(classes, key=lambda name: truth_value(name) == 1))
    return tuple(classes)


def match_classes(names: Sequence[str], classes: Sequence[str]) -> list[int]:
    """Each name's place among the classes.

    By name; else whatever the letter case; else True for Yes; else 0, 1, ... for classes that are words.
    """
    known = {class_key(name): place for place, name in enumerate(classes)}
    known |= {name: place for place, name in enumerate(classes)}
    strangers = [name for name in names if name not in known and class_key(name) not in known]
    if not strangers:
        return [known[name] if name in known else known[class_key(name)] for name in names]
    truths = [truth for name in names if (truth := truth_value(name)) is not None]
    if len(classes) == 2 and len(truths) == len(names):
        if are_opposites(classes) and truth_value(classes[0]) == 1:
            return [1 - truth for truth in truths]
        return truths
    codes = {str(place) for place in range(len(classes))}
    if codes.issuperset(names) and not any(name.isdecimal() for name in classes):
        return [int(name) for name in names]
    raise BlendError(
        f"it holds {some(strangers)}, but the classes are {some(classes, 8)}. Spell them as the labels do."
    )
