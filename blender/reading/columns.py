"""Which columns of a table are predictions, and how they group into models."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa

from blender.core.arrays import Array
from blender.core.errors import BlendError, some
from blender.reading import cells, names
from blender.reading.cells import Column
from blender.reading.dialect import is_fraction
from blender.reading.tables import Table
from blender.reading.walk import File


@dataclass(frozen=True)
class Shape:
    """What one model's predictions are expected to look like."""

    targets: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()  # the classes or targets, if a model may have a column for each
    of_classes: bool = False
    lists: bool = False
    several_true: bool = False  # a label is a list of the outputs
    features: frozenset[str] = frozenset()  # the labels file's other columns


@dataclass
class Group:
    """One model's columns. Several parts are its folds, to be averaged."""

    label: str
    parts: list[list[int]]


@dataclass
class Layout:
    groups: list[Group]
    truth: list[int] = field(default_factory=list)
    fold: int | None = None
    dropped: list[str] = field(default_factory=list)  # columns that could be mistaken for models
    by_name: bool = True


def layout(table: Table, ids: list[int], shape: Shape) -> Layout:
    titles = table.names
    columns = [c for c, name in enumerate(titles) if c not in ids and not names.is_row_number(name)]
    if not table.header:
        groups = _groups(table, columns, shape)
        return Layout(groups, by_name=all(len(group.parts[0]) == 1 for group in groups))
    own = {names.same(name) for name in shape.outputs + shape.targets}
    free = {c for c in columns if names.same(titles[c]) not in own}
    folds = [c for c in columns if c in free and names.is_fold(titles[c]) and table.look(c) == "whole"]
    truth = [c for c in columns if c in free and names.is_truth(titles[c])]
    spent = {c for c in free if names.same(titles[c]) in shape.features} | {*folds, *truth}
    columns = [c for c in columns if c not in spent and (shape.lists or table.look(c) != "array")]
    errors = [c for c in columns if c in free and names.is_by_product(titles[c], shape.targets) and len(columns) > 1]
    columns = [c for c in columns if c not in errors]

    # Named like the target, a column is the truth if something else is there to be the prediction.
    like_target = [c for c in columns if _named_like(titles[c], shape.targets)]
    others = [c for c in columns if c not in like_target]
    marked = [c for c in others if names.is_prediction(titles[c])]
    soft = [c for c in like_target if shape.of_classes and table.look(c) == "fraction"]
    exact = [c for c in like_target if c not in free]
    if (marked or any(table.look(c) == "fraction" for c in others)) and not (
        soft and not _has_fractions(table, marked)
    ):
        truth, columns = (exact or like_target) + truth, others
    elif like_target:
        columns = soft or exact or like_target
        truth += [c for c in like_target if c not in columns]
    groups = _groups(table, columns, shape)
    kept = _like_predictions(table, groups)
    dropped = [titles[c] for c in errors] + [group.label for group in groups if group not in kept]
    by_name = all(len(group.parts[0]) == 1 for group in kept) or bool(_by_name(table, columns, shape))
    numbered = [titles[column] for column in columns] == [str(number) for number in range(len(columns))]
    return Layout(
        kept, truth, folds[0] if len(folds) == 1 else None, dropped, by_name and not (numbered and len(columns) > 1)
    )


def _named_like(name: str, targets: tuple[str, ...]) -> bool:
    generic = bool(re.fullmatch(r"(target|label|y|class)s?([\W_](cat|bin|class|label))?", name.casefold()))
    return generic or names.same(name) in map(names.same, targets)


def _has_fractions(table: Table, columns: list[int]) -> bool:
    return any(table.look(column) == "fraction" for column in columns)


def _groups(table: Table, columns: list[int], shape: Shape) -> list[Group]:
    fractions = [column for column in columns if table.look(column) == "fraction"]
    if shape.lists and not fractions:
        spaced = all(any(" " in cell for cell in table.head[column]) for column in columns)
        return [Group(table.names[c], [[c]]) for c in columns] if spaced or not columns else [Group("", [columns])]
    if len(shape.outputs) > 1 and len(columns) > 1:
        groups = _by_name(table, columns, shape) or _by_number(table, columns, shape)
        if groups and (len(shape.outputs) > 2 or not shape.of_classes or all(_complementary(table, g) for g in groups)):
            return _folds_joined(groups)
        numeric = [column for column in columns if table.look(column) != "text"]
        if len(fractions) > 1 and (len(shape.outputs) > 2 or not shape.of_classes):
            known = [c for c in numeric if names.same(table.names[c]) in map(names.same, shape.outputs)]
            if len(numeric) == len(shape.outputs) and not known:
                return [Group("", [numeric])]
            if known or sums_to_one(np.stack([table.head_numbers(c) for c in fractions])) or not shape.of_classes:
                raise BlendError(
                    f"its columns ({some(table.names[c] for c in numeric)}) do not give one for each of "
                    f"{some(shape.outputs, 6)}. Name a column after each, or check --target."
                )
        elif len(numeric) == 2 and shape.of_classes and _complementary(table, Group("", [numeric])):
            return [Group("", [numeric])]
    said = [c for c in columns if c not in fractions and table.header and names.is_prediction(table.names[c])]
    if shape.of_classes and len(fractions) == len(said) == 1 and len(set(table.head[said[0]])) > 1:
        if len(shape.outputs) > 2:
            return [Group("", [said])]
        if np.nanmin(table.head_numbers(fractions[0])) >= 0.5:  # a label and the confidence in it
            return [Group("", [said + fractions])]
    if fractions:  # beside scores, a label or a text is a by-product; a rounded prediction of a number is not
        anchor = table.head_numbers(fractions[0])
        rounded = [
            c
            for c in columns
            if not shape.of_classes and table.look(c) == "whole" and resembles(table.head_numbers(c), anchor)
        ]
        columns = [
            c for c in columns if table.look(c) in ("fraction", "empty") or _starts_with_zeros(table, c) or c in rounded
        ]
    return _folds_joined([Group(table.names[column], [[column]]) for column in columns])


def _starts_with_zeros(table: Table, column: int) -> bool:
    return set(table.head[column]) <= {"0.0", "0", ""} and not names.has(table.names[column], names.LABEL_WORDS)


def _by_name(table: Table, columns: list[int], shape: Shape) -> list[Group]:
    """A column names an output, and what is left of its name is the model's: prob_cat, cat_lgbm."""
    exact = {cells.label_key(output): place for place, output in enumerate(shape.outputs)}
    exact |= {output: place for place, output in enumerate(shape.outputs)}
    longest_first = sorted(enumerate(shape.outputs), key=lambda pair: -len(pair[1]))
    models: dict[str, dict[int, int]] = {}
    for column in columns:
        title = table.names[column]
        if (place := exact.get(title, exact.get(cells.label_key(title)))) is not None:
            models.setdefault("", {})[place] = column
            continue
        for place, output in longest_first:
            word = r"[\s_]+".join(map(re.escape, re.split(r"[\s_]+", output)))
            for match in re.finditer(rf"(?<![^\W_]){word}(?![^\W_])", title, re.IGNORECASE):
                models.setdefault((title[: match.start()] + title[match.end() :]).strip(" _"), {}).setdefault(
                    place, column
                )
    whole = {label: found for label, found in models.items() if len(found) == len(shape.outputs)}
    return [Group(label, [[found[place] for place in sorted(found)]]) for label, found in whole.items()]


def _by_number(table: Table, columns: list[int], shape: Shape) -> list[Group]:
    """c0, c1, ... or score_1, score_2, ... follow the sorted classes."""
    models: dict[str, dict[int, int]] = {}
    for column in columns:
        title = table.names[column]
        for match in re.finditer(r"(?<![^\W_])(?:c|p|class)(\d+)|(\d+)", title, re.IGNORECASE):
            label = (title[: match.start()] + title[match.end() :]).strip(" _")
            models.setdefault(label, {})[int(match[1] or match[2])] = column
    size = len(shape.outputs)
    whole = {k: found for k, found in models.items() if sorted(found) in (list(range(size)), list(range(1, size + 1)))}
    return [Group(label, [[found[number] for number in sorted(found)]]) for label, found in whole.items()]


def sums_to_one(values: Array) -> bool:
    totals = values.sum(axis=0)
    totals = totals[np.isfinite(totals) & (totals != 0)]
    return bool(len(values) > 1 and (np.abs(totals - 1) < 0.02).all())


def _complementary(table: Table, group: Group) -> bool:
    """Two columns are the two classes, and not two models, if they sum to 1 or are opposed logits."""
    values = np.stack([table.head_numbers(column) for column in group.parts[0]])
    return sums_to_one(values) or (np.nanmin(values, initial=0) < -0.5 and correlation(*values) < -0.3)


def _folds_joined(groups: list[Group]) -> list[Group]:
    joined: dict[tuple[str, int], Group] = {}
    for number, group in enumerate(groups):
        label = names.without_fold(group.label)
        key = (group.label, number) if label is None else (label, -1)
        joined.setdefault(key, Group(key[0], [])).parts.extend(group.parts)
    whole = {names.key(label) for label, number in joined if number >= 0}
    return [group for (label, number), group in joined.items() if number >= 0 or names.key(label) not in whole]


def _like_predictions(table: Table, groups: list[Group]) -> list[Group]:
    """Beside columns marked as predictions, an unmarked one must resemble them, or it is a feature."""
    marked = [group for group in groups if names.is_prediction(group.label) or names.same(group.label) == "score"]
    if not marked or len(marked) == len(groups):
        return groups
    anchor = table.head_numbers(marked[0].parts[0][0])
    return [g for g in groups if g in marked or resembles(table.head_numbers(g.parts[0][0]), anchor)]


def resembles(values: Array, anchor: Array) -> bool:
    """Correlated with the anchor, and on its scale."""
    both = np.isfinite(values) & np.isfinite(anchor) & (np.abs(values) < 1e100) & (np.abs(anchor) < 1e100)
    values, anchor = values[both], anchor[both]
    return correlation(values, anchor) > 0.5 and np.abs(values - anchor).mean() < 1.5 * anchor.std()


def correlation(first: Array, second: Array) -> float:
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.corrcoef(first, second)[0, 1])) if len(first) > 2 else 0.0


def has_fractions(text: Column) -> bool:
    return any(map(is_fraction, text.slice(0, 200).to_pylist()))


def named_after(titles: tuple[str, ...], outputs: tuple[str, ...]) -> tuple[int, ...]:
    """The output that each title stands for, by name or by number; empty if the titles do not say."""
    table, shape = Table(File(Path(), Path()), list(titles), []), Shape(outputs=outputs)
    groups = _by_name(table, list(range(len(titles))), shape) or _by_number(table, list(range(len(titles))), shape)
    return tuple(np.argsort(groups[0].parts[0]).tolist()) if groups else ()


def class_columns(table: Table, ids: list[int]) -> tuple[str, ...]:
    """The classes that a table's probabilities are for, where there are no labels to say: prob_a, prob_b give a, b."""
    numeric = [c for c in table.others(ids) if table.look(c) in ("fraction", "whole")]
    fractions = [c for c in numeric if table.look(c) == "fraction"]
    summing = (
        c for c in (numeric, fractions) if 1 < len(c) <= 5_000 and sums_to_one(np.stack([*map(table.head_numbers, c)]))
    )
    if not fractions or not (chosen := next(summing, None)):
        return ()
    titles = [table.names[column] for column in chosen]
    prefix = re.sub(
        r"[^\W_]*$",
        "",
        "".join(chars[0] for chars in takewhile(lambda c: len(set(c)) == 1, zip(*titles, strict=False))),
    )
    classes = cells.encode([cells.text(pa.array([title[len(prefix) :] for title in titles]))])[0]
    return tuple(cells.positive_last(classes))
