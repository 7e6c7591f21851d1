"""Which columns of a table are predictions, and how they group into models."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from blender.core.classes import class_key
from blender.core.distributions import FEWEST_ROWS
from blender.core.errors import BlendError, some
from blender.core.grouping import grouped
from blender.core.manifest import LayoutName, Source
from blender.core.statistics import correlation
from blender.discovery.columns import class_columns, first_rows
from blender.discovery.columns.id_columns import is_in_series, is_index, value_columns
from blender.discovery.columns.shape import Shape
from blender.discovery.survey import names
from blender.loading.predictions import LEAST_CONFIDENCE
from blender.tables import Table
from blender.tables.titles import title_key

CLEARLY_NEGATIVE = -0.5  # further below 0 than a linear model's probability goes
OPPOSED = -0.3  # two models of one target are never correlated below this
FOLD_SPREADS = 2  # the models of one validation vary about equally
_GENERIC_TARGET = re.compile(r"(target|label|y|class)s?([\W_](cat|bin|class|label))?", re.IGNORECASE)


@dataclass(frozen=True)
class Group:
    """One model's columns. Several sources are its folds."""

    label: str
    sources: tuple[Source, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.sources[0].columns


@dataclass(frozen=True)
class Columns:
    groups: tuple[Group, ...] = ()
    truth: tuple[str, ...] = ()  # the table's own copy of the labels
    fold: str | None = None
    dropped: tuple[str, ...] = ()  # that could be mistaken for models


def sort_columns(table: Table, ids: Sequence[str], shape: Shape) -> Columns:
    columns = value_columns(table, ids)
    if not table.header:
        return Columns(tuple(_groups(table, columns, shape)))
    outputs = {title_key(name) for name in shape.outputs + shape.targets}
    # Whatever else a class's name means (true, low, loss), a column named after it is that class's probability.
    of_outputs = {title for title in columns if title_key(title) in outputs} | _class_probabilities(
        table, columns, shape
    )
    free = [title for title in columns if title not in of_outputs]
    folds = [title for title in free if _holds_folds(table, title)]
    truth = [title for title in free if names.is_truth(title)]
    spent = {*folds, *truth, *(title for title in free if title_key(title) in shape.features)}
    columns = [title for title in columns if title not in spent and (shape.lists or table.kind(title) != "array")]
    dropped = []
    if len(columns) > 1:
        dropped = [title for title in columns if title not in of_outputs and names.is_by_product(title, shape.targets)]
        dropped += _of_other_targets([title for title in columns if title not in dropped], shape)
    like_truth, columns = _truth_and_predictions(table, [title for title in columns if title not in dropped], shape)

    groups = _groups(table, columns, shape)
    kept = _like_predictions(table, groups)
    dropped += [group.label for group in groups if group not in kept]
    own_truth = like_truth + truth if like_truth and title_key(like_truth[0]) in outputs else truth + like_truth
    return Columns(tuple(kept), tuple(own_truth), folds[0] if len(folds) == 1 else None, tuple(dropped))


def one_group(table: Table, columns: Sequence[str], shape: Shape, label: str = "", holds: Sequence[str] = ()) -> Group:
    layout: LayoutName = "list" if shape.lists and not holds and not table.of_kind(columns, "fraction") else "columns"
    return Group(label, (Source(file=table.name, columns=tuple(columns), holds=tuple(holds), layout=layout),))


def _class_probabilities(table: Table, columns: list[str], shape: Shape) -> set[str]:
    if not shape.of_classes or not shape.outputs:
        return set()
    found = {title for title in table.of_kind(columns, "fraction") if class_columns.class_named(title, shape.outputs)}
    for rest, titles in class_columns.by_name(tuple(columns), shape.outputs).items():
        if not (names.is_truth(rest) or names.is_by_product(rest)):
            found.update(titles)
    return found


def _holds_folds(table: Table, title: str) -> bool:
    if table.kind(title) == "text":
        return names.are_fold_names(table.head(title))
    return table.kind(title) == "whole" and names.is_fold(title)


def _of_other_targets(columns: list[str], shape: Shape) -> list[str]:
    """spleen_pred beside liver_pred, where the target is liver and spleen is another column of labels."""
    marked = {title: title_key(names.bare(title)) for title in columns if names.is_prediction(title)}
    if set(map(title_key, shape.targets)).isdisjoint(marked.values()):
        return []
    return [title for title, bare in marked.items() if bare in shape.features]


def _truth_and_predictions(table: Table, columns: list[str], shape: Shape) -> tuple[list[str], list[str]]:
    """Named like the target, a column is the truth if something else is there to be the prediction."""
    targets = set(map(title_key, shape.targets))
    exact = [title for title in columns if title_key(title) in targets]
    like_target = [title for title in columns if title in exact or _GENERIC_TARGET.fullmatch(title)]
    if not like_target:
        return [], columns
    others = [title for title in columns if title not in like_target]
    if confident := _label_and_confidence(table, [title for title in columns if title not in exact], shape):
        return exact, confident
    marked = [title for title in others if names.is_prediction(title)]
    probabilities = table.of_kind(like_target, "fraction") if shape.of_classes else []
    if probabilities and not table.of_kind(marked, "fraction"):
        return [title for title in like_target if title not in probabilities], probabilities
    if marked or table.of_kind(others, "fraction"):
        return exact or like_target, others
    predictions = exact or like_target
    return [title for title in like_target if title not in predictions], predictions


def label_and_score(table: Table, columns: list[str]) -> list[str]:
    """The one column of predicted labels and the one of scores, if the table has that layout."""
    fractions = table.of_kind(columns, "fraction")
    said = [title for title in table.of_kind(columns, "whole", "text") if _says_label(title)] if table.header else []
    if len(said) == 1 and len(fractions) > 1:  # pycaret keeps the features
        pairs = {"label": "score", "predictionlabel": "predictionscore"}
        fractions = [title for title in fractions if title_key(title) == pairs.get(title_key(said[0]))]
    return said + fractions if len(said) == len(fractions) == 1 else []


def _label_and_confidence(table: Table, columns: list[str], shape: Shape) -> list[str]:
    found = label_and_score(table, columns) if shape.of_classes else []
    return found if found and _is_confidence(table, found[0], found[1], shape) else []


def _is_confidence(table: Table, label: str, score: str, shape: Shape) -> bool:
    """A probability of the positive class would fall below one half in the rows that are labelled negative."""
    lowest = 1 / max(len(shape.outputs), 2) - (0.5 - LEAST_CONFIDENCE)
    scores, said = table.head_numbers(score), {class_key(cell) for cell in table.head(label) if cell}
    in_range = lowest <= np.nanmin(scores) and np.nanmax(scores) <= 1
    return (
        bool(in_range)
        and said <= set(map(class_key, shape.outputs))
        and (len(said) > 1 or names.has(score, {"score", "confidence"}))
    )


def _groups(table: Table, columns: list[str], shape: Shape) -> list[Group]:
    fractions = table.of_kind(columns, "fraction")
    if shape.lists and not fractions and columns:
        if all(any(" " in cell for cell in table.head(title)) for title in columns):
            return [one_group(table, [title], shape, title) for title in columns]
        return [one_group(table, columns, shape)]
    if len(shape.outputs) > 1 and len(columns) > 1 and (groups := _one_for_each_output(table, columns, shape)):
        return _folds_joined(groups)
    if shape.of_classes and (found := label_and_score(table, columns)):
        if len(shape.outputs) > 2 and len(set(table.head(found[0]))) > 1:
            return [one_group(table, found[:1], shape)]
        if len(shape.outputs) == 2 and _is_confidence(table, found[0], found[1], shape):
            return [Group("", (Source(file=table.name, columns=tuple(found), layout="confidence"),))]
    if fractions:
        columns = [title for title in columns if _may_be_scores(table, title, fractions[0], shape)]
    return _folds_joined([_lone_column(table, title, shape) for title in columns])


def _says_label(title: str) -> bool:
    return names.is_prediction(title) or _GENERIC_TARGET.fullmatch(title) is not None


def _lone_column(table: Table, title: str, shape: Shape) -> Group:
    of_two = shape.of_classes and len(shape.outputs) == 2 and table.header and table.kind(title) == "fraction"
    named = class_columns.class_named(title, shape.outputs) if of_two else None
    return one_group(table, [title], shape, title, [named] if named else [])


def _may_be_scores(table: Table, title: str, anchor: str, shape: Shape) -> bool:
    """Beside scores, a label or a text is a by-product; a rounded prediction of a number is not."""
    if table.kind(title) in ("fraction", "empty"):
        return True
    if set(table.head(title)) <= {"0.0", "0", ""}:  # rows that no fold filled
        return not names.has(title, names.LABEL_WORDS)
    return not shape.of_classes and table.kind(title) == "whole" and first_rows.resembles(table, title, anchor)


def _one_for_each_output(table: Table, columns: list[str], shape: Shape) -> list[Group]:
    """Empty where each column may instead be a model of its own."""
    size, of_two = len(shape.outputs), shape.of_classes and len(shape.outputs) == 2
    numbered = columns == [str(number) for number in range(len(columns))]  # as pandas titles an array's columns
    named = {} if numbered else class_columns.by_name(tuple(columns), shape.outputs)
    found = named or class_columns.by_number(columns, size)
    if of_two:
        found = {rest: titles for rest, titles in found.items() if _are_both_classes(table, titles)}
    if found:
        holds = shape.outputs if named else ()
        return [one_group(table, titles, shape, rest, holds) for rest, titles in _disjoint(table, found).items()]

    numeric = table.of_kind(columns, "fraction", "whole", "empty")
    fractions = table.of_kind(columns, "fraction")
    if of_two:
        pair = next((own for own in (numeric, fractions) if len(own) == 2 and _are_both_classes(table, own)), None)
        return [one_group(table, pair, shape)] if pair else []
    if len(fractions) < 2:
        return []
    known = not set(map(title_key, shape.outputs)).isdisjoint(map(title_key, numeric))
    for own in (numeric, fractions):
        if len(own) == size and not known:
            return [one_group(table, own, shape)]
    if known or not shape.of_classes or first_rows.sums_to_one(first_rows.numbers(table, fractions)):
        raise BlendError(
            f"its columns ({some(numeric)}) do not give one for each of {some(shape.outputs, 6)}. "
            "Name a column after each, or check --target."
        )
    return []


def _are_both_classes(table: Table, titles: Sequence[str]) -> bool:
    """Two columns are the two classes, and not two models, if they sum to 1 or are opposed log-odds."""
    values = first_rows.numbers(table, titles)
    if first_rows.sums_to_one(values) or first_rows.sums_to_one(values / 100):
        return True
    return bool(np.nanmin(values, initial=0) < CLEARLY_NEGATIVE) and correlation(values[0], values[1]) < OPPOSED


def _disjoint(table: Table, found: class_columns.Named) -> class_columns.Named:
    """In m0_0 ... m2_2 either number could be the class. It is the one over which a row sums to 1."""
    if len({title for titles in found.values() for title in titles}) == sum(map(len, found.values())):
        return found
    summing = {rest: own for rest, own in found.items() if first_rows.sums_to_one(first_rows.numbers(table, own))}
    kept: class_columns.Named = {}
    used: set[str] = set()
    for rest, titles in (summing or found).items():
        if used.isdisjoint(titles):
            kept[rest] = titles
            used.update(titles)
    return kept


def _folds_joined(groups: list[Group]) -> list[Group]:
    """pred_fold0, pred_fold1, ... are one model, which is not needed if their combination is there too."""
    by_model = grouped(groups, lambda group: names.without_fold(group.label))
    whole = {names.key(group.label) for group in by_model.get(None, [])}
    whole |= {key[:-1] for key in whole if key[-1:] in (("mean",), ("avg",))}
    result = []
    for group in groups:
        label = names.without_fold(group.label)
        folds = by_model[label]
        if label is None or not names.are_folds([fold.label for fold in folds]):
            result.append(group)
        elif group is folds[0] and names.key(label) not in whole:
            result.append(replace(group, label=label, sources=tuple(fold.sources[0] for fold in folds)))
    return result


def are_numbered_folds(table: Table, groups: Sequence[Group]) -> bool:
    """Numbered columns that resemble each other, as a prediction and its standard deviation do not."""
    if not all(names.bare(group.label).isdecimal() for group in groups):
        return False
    first, *others = titles = [group.columns[0] for group in groups]
    if len(table.head(first)) < FEWEST_ROWS:
        return True
    spreads = np.nanstd(first_rows.numbers(table, titles), axis=1)
    if spreads.max() > FOLD_SPREADS * spreads.min():
        return False
    return all(first_rows.resembles(table, title, first) for title in others)


def _like_predictions(table: Table, groups: list[Group]) -> list[Group]:
    """Beside columns marked as predictions, an unmarked one must resemble them, or it is a feature."""
    marked = [group for group in groups if names.is_prediction(group.label) or title_key(group.label) == "score"]
    if not marked or len(marked) == len(groups):
        return groups
    anchor = marked[0].columns[0]
    return [group for group in groups if group in marked or first_rows.resembles(table, group.columns[0], anchor)]


def long_source(table: Table) -> Source | None:
    """If the table has a row for each item of each user, with a score or a rank."""
    columns = [title for title in table.titles if not (is_index(table, title) or names.is_fold(title))]
    if len(columns) not in (3, 4) or table.is_array or is_in_series(table, columns[0]):
        return None
    user, item, *scores = columns
    users, pairs = table.head(user), set(zip(table.head(user), table.head(item), strict=True))
    repeats = len(set(users)) < len(users) or names.only(scores[-1], {"score", "rank"})
    numeric = table.of_kind(scores, "fraction", "whole") == scores
    if not (repeats and numeric and table.kind(item) in ("whole", "text") and 2 * len(pairs) > len(users)):
        return None
    scores = [title for title in scores if not names.has(title, names.LABEL_WORDS | names.TRUTH_WORDS)] or scores
    score = next(iter(table.of_kind(scores, "fraction")), scores[-1])
    layout: LayoutName = "ranked" if names.has(score, {"rank", "position", "pos"}) else "long"
    return Source(file=table.name, id=(user,), columns=(item, score), layout=layout)
