"""What all parts of the schema share: strictness, and faults that know their place in the recipe."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import BaseModel, ConfigDict, Field

from blender.core.arrays import Array

Place = tuple[str | int, ...]  # the keys and positions that lead to a value
Archive = dict[str, Array]  # the arrays of arrays.npz, by name

MAX_TEXT_LENGTH = 1_000_000  # far above any name; a bound also makes pydantic refuse text that is not Unicode
MAX_LIST_LENGTH = 1_000_000  # of a submitted list, which may hold every class

Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]
Count = Annotated[int, Field(ge=0)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Invalid(Exception):
    """A fault at one place in a recipe."""

    def __init__(self, place: Place, problem: str) -> None:
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place).removeprefix(".")
        super().__init__(f"{path}: {problem}" if path else problem)


class Stored(BaseModel):
    """A field has a default only if released recipes lack it."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class StoredKind(Stored):
    """One of several kinds of fitted part, told apart in the file by its `type`."""

    fitted_class: ClassVar[type]

    @classmethod
    def stores(cls, fitted: object) -> bool:
        return type(fitted) is cls.fitted_class

    @classmethod
    def of(cls, fitted: Any, archive: Archive) -> Self:
        raise NotImplementedError


def store(kinds: Any, fitted: object, archive: Archive) -> Any:
    """A fitted part as whichever of the `kinds`, an annotated union, stores it."""
    for kind in get_args(get_args(kinds)[0]):
        if kind.stores(fitted):
            return kind.of(fitted, archive)
    raise TypeError(f"The recipe's schema has no kind that stores a {type(fitted).__name__}.")


def all_distinct(items: Sequence[Hashable]) -> bool:
    return len(set(items)) == len(items)
