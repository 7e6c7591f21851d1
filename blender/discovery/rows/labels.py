"""The labels, and from them the shape that a model's predictions must have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from blender.core.classes import both_truths, truth_value, usual_order
from blender.core.distributions import are_probabilities
from blender.core.errors import BlendError, about, count
from blender.core.manifest import Source
from blender.core.remarks import Skipped
from blender.discovery.columns import class_columns
from blender.discovery.columns.id_columns import is_index
from blender.discovery.columns.label_columns import Choice, choose_labels
from blender.discovery.columns.layouts import KnownIds, Layout, rows_of
from blender.discovery.columns.prediction_columns import Columns, label_and_score
from blender.discovery.columns.shape import (
    Shape,
    class_orders,
    shape_of_labels,
    shape_without_labels,
    with_unseen_classes,
)
from blender.discovery.columns.template import Template
from blender.discovery.rows.readings import own_ids
from blender.discovery.survey import names
from blender.discovery.survey.candidates import Goal, Survey
from blender.discovery.survey.objects import column_options
from blender.loading import columns_of, ids_of
from blender.tables import Catalog, Table, cells
from blender.tables.titles import title_key

MOST_TABLES_SEARCHED = 20  # for a column per class


@dataclass(frozen=True)
class Labels:
    layout: Layout  # of the table that holds them, or the first of several
    sources: tuple[Source, ...]
    within_oofs: bool = False

    def __str__(self) -> str:
        return str(self.layout)


def find_labels(
    survey: Survey, template: Template | None, goal: Goal, lists: bool
) -> tuple[Labels | None, Shape, list[Table]]:
    """Also the tables that are now known not to be models."""
    outputs = template.outputs(lists) if template else ()
    from_sample = bool(template and template.is_sample)
    if template and template.table.in_memory and not from_sample and len(outputs) == 1:
        outputs = ()  # a Series is named after its model as often as after the target
    hint = tuple(survey.options.target) or outputs
    known = KnownIds(tuple(survey.options.id), (), template.id_names if template else ())
    choice, others = choose_labels(survey, known, hint)
    has_oofs = any(one.is_marked for one in survey.named("oof"))
    if choice and lists and not (survey.labels or has_oofs or choice.candidate.table.find_all(hint)):
        choice = None  # a recommender's training file holds interactions, and no labels
    carried = template.carried if template else ()
    if choice is None:
        _refuse_unread_labels(survey)
        shape = shape_without_labels(hint, lists)
        if goal.answer != "number" and not (from_sample and len(outputs) > 1):
            shape = _with_classes_of_columns(shape, survey, known)
        return None, replace(shape, features=frozenset(map(title_key, carried))), others

    within_oofs = choice.candidate in survey.candidates and choice.candidate.table not in others
    with about(choice.candidate):
        labels = _labels(survey, choice, lists, within_oofs)
        truth = columns_of(labels.sources[0], survey.catalog)
    shape = shape_of_labels(_target_names(choice, hint), truth, goal.answer == "number", lists)
    if shape.of_classes and not shape.several_true:
        classes = with_unseen_classes(shape.outputs, outputs if from_sample else _listed_in_memory(survey, shape))
        ordered, as_sorted = class_orders(classes, choice.candidate.table, choice.targets[0], truth[0])
        shape = replace(shape, outputs=ordered, sorted_classes=as_sorted)
    if len(truth) == 1 and not cells.is_numeric(truth[0]) and (shape.lists or not cells.is_text(truth[0])):
        listed = [source if source.has_lists else source.but(layout="list") for source in labels.sources]
        labels = replace(labels, sources=tuple(listed))
    features = [*_features(survey, choice, within_oofs), *column_options(survey.options).values(), *carried]
    return labels, replace(shape, features=frozenset(map(title_key, features))), others


def _refuse_unread_labels(survey: Survey) -> None:
    if any(one.is_marked for one in survey.named("oof")):
        for remark in survey.remarks:
            if isinstance(remark, Skipped) and names.labels_rank(Path(remark.place).stem) == 0:
                raise BlendError(f"{remark.place}: {remark.reason}. Give the OOFs' labels with --train.")


def _with_classes_of_columns(shape: Shape, survey: Survey, known: KnownIds) -> Shape:
    tests = [one for one in survey.candidates if one.named_side != "oof" and len(one.table.titles) > 1]
    for candidate in [one for one in tests if not one.label][:MOST_TABLES_SEARCHED]:
        table, stated = candidate.table, candidate.stated
        columns = [title for title in table.without(known.of(candidate)) if not is_index(table, title)]
        columns = list(stated.columns) if stated and stated.columns else columns
        if classes := _classes_shown(table, columns):
            return Shape(shape.targets if len(shape.targets) == 1 else (), classes, True, shape.lists)
    return shape


def _classes_shown(table: Table, columns: list[str]) -> tuple[str, ...]:
    """By a column for each, or by a column of labels beside a probability."""
    if titles := class_columns.probability_columns(table, columns):
        return class_columns.classes_of(titles)
    found = label_and_score(table, columns)
    if not found or not are_probabilities(np.nan_to_num(table.head_numbers(found[1]))):
        return ()
    seen = tuple(cells.encode([pa.array([cell for cell in table.head(found[0]) if cell])])[0])
    if len(seen) == 1:
        return () if truth_value(seen[0]) is None else both_truths(seen[0])
    return usual_order(seen) if 2 * len(seen) <= len(table.head(found[0])) else ()


def _labels(survey: Survey, choice: Choice, lists: bool, within_oofs: bool) -> Labels:
    candidate, catalog = choice.candidate, survey.catalog
    layout = rows_of(candidate, choice.ids, Columns(truth=choice.targets), choice.targets)
    if candidate.stated and candidate.stated.columns == choice.targets and candidate.stated.states_rows:
        stated = [one.stated.but(file=str(one)) for one in survey.labels if one.stated]
        return Labels(replace(layout, source=stated[0]), tuple(stated))
    if len(survey.labels) > 1:
        raise BlendError(
            "several files of labels each need their `columns` and `id` stated, as `blend init` writes them."
        )

    named = [title for name in column_options(survey.options).values() if (title := candidate.table.find(name))]
    catalog.fetch(candidate.table, choice.ids, [*choice.targets, *named])
    source = own_ids(layout, catalog) or layout.source
    ids = ids_of(source, catalog)
    is_oof = within_oofs or (candidate.is_marked and not survey.labels)  # where repeated validation repeats the ids
    if ids and len(ids.repeated) and not is_oof:
        if lists and len(source.id) == len(source.columns) == 1:  # a row for each true item
            source = source.but(layout="long")
        elif len(source.id) == 1 and not names.is_id(source.id[0]) and not survey.options.id:
            source = source.but(id=())  # a first column that only seemed to be unique
        else:
            raise BlendError(
                f"it repeats {count(len(ids.repeated), 'id')} ({ids.shown(ids.repeated[0])}). "
                "Keep one row for each id, or name all of the id's columns with --id."
            )
    return Labels(layout, (source,), within_oofs)


def _target_names(choice: Choice, hint: tuple[str, ...]) -> tuple[str, ...]:
    table, titles = choice.candidate.table, choice.targets
    if table.header and not names.is_truth(titles[0]):
        return titles
    if len(hint) == len(titles):
        return hint
    return titles if len(titles) > 1 and not table.header else tuple(map(names.without_truth, titles))


def _listed_in_memory(survey: Survey, shape: Shape) -> list[str]:
    """Classes 0, 1 and 3 beside four columns: class 2 has no row."""
    tables = [one.table for one in survey.candidates if one.table.in_memory and not one.label]
    if not tables or (tables[0].is_array and len(shape.outputs) <= 2):
        return []
    return tables[0].without(tables[0].index, [title for title in tables[0].titles if names.is_id(title)])


def _features(survey: Survey, choice: Choice, within_oofs: bool) -> list[str]:
    """The labels' other columns. In an OOF file, those are known only by having predictions of their own."""
    table = choice.candidate.table
    plain = [title for title in table.without(choice.targets) if not names.is_prediction(title)]
    if table.in_memory:
        return []
    if not within_oofs and not any(one.table is table for one in survey.candidates if one.side or one.is_marked):
        return plain
    marked = {names.key(title) for title in table.titles if names.is_prediction(title)}
    return [title for title in plain if names.key(title) in marked]


def own_labels(oofs: Sequence[Layout], width: int, catalog: Catalog) -> Labels:
    """From the OOF files' own copies: those of the longest, and of any that has further rows, as per-fold files do."""
    sources = {}
    for layout in oofs:
        source = own_ids(layout, catalog) or layout.source
        sources[layout] = source.with_columns(*layout.columns.truth[:width])
    first = max(oofs, key=lambda layout: (bool(sources[layout].id), catalog.rows(layout.table)))
    chosen = [sources[first]]
    if ids := ids_of(chosen[0], catalog):
        seen = [ids]
        for source in sources.values():
            own = ids_of(source, catalog)
            if (
                own
                and len(source.id) == len(chosen[0].id)
                and not any(own is other or own.places_in(other).min() >= 0 for other in seen)
            ):
                chosen.append(source)
                seen.append(own)
    return Labels(first, tuple(chosen), within_oofs=True)
