"""The look of the submission file."""

from __future__ import annotations

from dataclasses import dataclass

SPACED = ("", " ", "")


@dataclass(frozen=True)
class Form:
    columns: tuple[str, ...]
    id_columns: tuple[str, ...] = ()
    header: bool = True
    separator: str = ","
    spelling: tuple[str, ...] = ()  # of each class, where it is not the class's own name
    depth: int = 0  # the length of the sample's lists
    list_style: tuple[str, str, str] = SPACED  # before, between and after a list's items
    labels: bool = False  # it holds labels, whatever the metric
    long: bool = False  # lists as (user, item, score) rows
    outputs: tuple[int, ...] = ()  # the class or target that each value column holds

    @property
    def value_columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.columns if name not in self.id_columns)
