"""What each candidate holds: its ids, its models' columns, and its own copy of the labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from blender.core.errors import BlendError, some
from blender.core.manifest import Source
from blender.core.remarks import Remark, Skipped
from blender.discovery.columns import first_rows
from blender.discovery.columns.id_columns import find_ids, find_index, is_index, value_columns
from blender.discovery.columns.prediction_columns import (
    Columns,
    Group,
    are_numbered_folds,
    long_source,
    one_group,
    sort_columns,
)
from blender.discovery.columns.shape import Shape
from blender.discovery.survey import names
from blender.discovery.survey.candidates import Candidate, Survey
from blender.discovery.survey.objects import column_options
from blender.loading import prefetch
from blender.tables import Table
from blender.tables.titles import title_key

MOST_UNMARKED_MODELS = 200  # in one table; more columns than that are an embedding
MOST_NARROW_COLUMNS = 3  # an id, a prediction and the truth
NO_LABELS = "an OOF, but no labels were found; name them with --train"


@dataclass(frozen=True, eq=False)
class Layout:
    candidate: Candidate
    source: Source  # its rows, with some of its columns
    index: str | None  # a saved index, whose meaning is still open
    columns: Columns
    fault: str = ""  # what is wrong with its columns, which matters only if its rows are the right ones

    def __str__(self) -> str:
        return str(self.candidate)

    @property
    def table(self) -> Table:
        return self.candidate.table

    @property
    def truth(self) -> Source:
        return self.source.with_columns(*self.columns.truth)

    @cached_property
    def groups(self) -> list[Group]:
        """With its way of matching rows."""

        def complete(source: Source) -> Source:
            return source.matched_like(self.source).but(fold=self.columns.fold)

        return [replace(group, sources=tuple(map(complete, group.sources))) for group in self.columns.groups]

    def matched_like(self, reading: Source) -> Layout:
        return replace(self, source=self.source.matched_like(reading), index=None)


@dataclass(frozen=True)
class KnownIds:
    """The titles of the ids in the tables that set the rows."""

    given: tuple[str, ...] = ()
    training: tuple[str, ...] = ()
    test: tuple[str, ...] = ()

    def of(self, candidate: Candidate, values: Sequence[str] = ()) -> tuple[str, ...]:
        table, stated = candidate.table, candidate.stated
        if stated and stated.states_rows and not table.find_all(self.given):
            return () if stated.ids_from else stated.id
        own, other = (self.test, self.training) if candidate.named_side == "test" else (self.training, self.test)
        values = [*values, *(stated.columns if stated else ())]
        return find_ids(table, [self.given, own, other], values, by_name_only=table.in_memory and bool(candidate.label))


def rows_of(candidate: Candidate, ids: tuple[str, ...], columns: Columns, some_columns: Sequence[str]) -> Layout:
    table, stated = candidate.table, candidate.stated
    source = Source(file=table.name, id=ids, columns=tuple(some_columns))
    if stated and stated.states_rows and ids in (stated.id, ()):
        return Layout(candidate, source.matched_like(stated), None, columns)
    return Layout(candidate, source, None if ids else find_index(table), columns)


def read_layouts(
    survey: Survey, shape: Shape, known: KnownIds, labelled: bool, sample: Table | None, remarks: list[Remark]
) -> list[Layout]:
    """Of the candidates that may hold predictions, with the columns that matter read."""

    def give_up(candidate: Candidate, message: str) -> None:
        like_sample = sample and list(map(title_key, candidate.table.titles)) == list(map(title_key, sample.titles))
        meant = candidate.is_marked or like_sample
        remarks.append(candidate.problem(message) if meant else Skipped(str(candidate), message))

    layouts = []
    ids_by_table: dict[Table, tuple[str, ...]] = {}  # the columns of one wide frame share theirs
    for candidate in survey.candidates:
        try:
            if candidate.file or candidate.table not in ids_by_table:
                ids_by_table[candidate.table] = known.of(candidate, [*survey.options.target, *shape.targets])
            ids = ids_by_table[candidate.table]
            if reason := _why_not(candidate, ids, shape, labelled):
                remarks.append(Skipped(str(candidate), reason))
            elif layout := _layout(candidate, ids, shape):
                layouts.append(layout)
            elif candidate.model:
                give_up(candidate, "it has no column of predictions. Name its columns, or check --id and --target.")
            else:
                remarks.append(Skipped(str(candidate), "it has no column of predictions"))
        except BlendError as error:
            give_up(candidate, str(error))

    named = list(column_options(survey.options).values())
    files = [layout for layout in layouts if layout.candidate.file]
    faults = prefetch([source for layout in files for source in _needed(layout, named)], survey.catalog)
    for layout in layouts:
        if layout.table.name in faults:
            give_up(layout.candidate, faults[layout.table.name])
    return [layout for layout in layouts if layout.table.name not in faults]


def _needed(layout: Layout, named: list[str]) -> list[Source]:
    """All that will be asked of a table, so that it is parsed once."""
    sources = [source for group in layout.groups for source in group.sources] or [layout.source]
    if layout.source.is_long:
        return sources
    others = [title for name in named if (title := layout.table.find(name)) is not None]
    sources.append(layout.source.with_columns(*layout.columns.truth, *others))
    return sources if layout.index is None else [source.but(id=(layout.index,)) for source in sources]


def _layout(candidate: Candidate, ids: tuple[str, ...], shape: Shape) -> Layout | None:
    table, stated = candidate.table, candidate.stated
    if stated and stated.columns:
        return _stated_layout(candidate, stated, ids, shape)
    if shape.lists and (long := long_source(table)):
        return Layout(candidate, long, None, Columns((Group("", (long,)),)))
    if not ids and any(map(names.is_id, table.unreadable)):
        raise BlendError(
            f"its ids ({some(table.unreadable)}) are pickled objects, which are never opened. "
            "Save them as text: np.savez(..., id=np.asarray(ids, dtype=str))"
        )
    values = value_columns(table, ids)
    if table.in_memory and (table.is_array or len(values) <= 1):
        columns = Columns((one_group(table, values, shape),))
        if len(values) == 1 and table.header:  # a Series may be named after a class
            columns = Columns(sort_columns(table, ids, shape).groups or columns.groups)
        return rows_of(candidate, ids, columns, values)
    try:
        columns = sort_columns(table, ids, shape)
    except BlendError as error:
        return replace(rows_of(candidate, ids, Columns(), table.titles[-1:]), fault=str(error))
    if candidate.model and len(columns.groups) > 1:
        columns = replace(columns, groups=(_group_of_model(candidate, columns.groups),))
    return rows_of(candidate, ids, columns, columns.groups[0].columns) if columns.groups else None


def _stated_layout(candidate: Candidate, stated: Source, ids: tuple[str, ...], shape: Shape) -> Layout:
    table = candidate.table
    for title in (*stated.columns, *ids):
        if title not in table.titles:
            raise BlendError(f"it has no column {title!r}. Name its columns as they are now: {some(table.titles, 12)}.")
    source = stated.but(file=table.name)
    if "layout" not in stated.model_fields_set and shape.lists:
        source = source.but(layout=one_group(table, stated.columns, shape, holds=stated.holds).sources[0].layout)
    columns = Columns((Group(candidate.label, (source,)),), fold=stated.fold)
    if stated.is_long:
        source = source.but(id=stated.id or tuple(table.without(stated.columns)[:1]))
        return Layout(candidate, source, None, columns)
    return rows_of(candidate, ids, columns, stated.columns)


def _group_of_model(candidate: Candidate, groups: Sequence[Group]) -> Group:
    """In a table of several, the one with the model's name. Columns that are merely numbered are its folds."""
    wanted = names.key(candidate.label or candidate.model or "")
    for group in groups:
        if group.label == candidate.label or (candidate.file and names.key(group.label) == wanted):
            return group
    marked = [group for group in groups if names.is_prediction(group.label)]
    if len(marked) == 1 and not candidate.label:  # the others are features
        return marked[0]
    if candidate.side == "test" and are_numbered_folds(candidate.table, groups):
        return Group("", tuple(source for group in groups for source in group.sources))
    labels = some(group.label for group in groups)
    if candidate.file is None:
        raise BlendError(f"its columns ({labels}) are not one model's. Give each model its own entry.")
    raise BlendError(
        f"it holds several models ({labels}), and none is named {candidate.model}. "
        f'Name its columns: {{file = "{candidate}", columns = "{groups[0].columns[0]}"}}'
    )


def _why_not(candidate: Candidate, ids: tuple[str, ...], shape: Shape, labelled: bool) -> str:
    """Why the table is not worth reading, judged by its name and first rows; empty if it may hold predictions."""
    table, stem = candidate.table, candidate.stem
    if candidate.named_side == "oof" and not labelled and names.has(stem, names.OOF_WORDS):
        return NO_LABELS
    if candidate.is_id_list and not candidate.model:
        return "by its name it holds labels, folds, ids or features"
    if candidate.is_marked:
        return ""
    if names.is_bookkeeping(stem) or (names.has(stem, names.DATA_WORDS) and len(table.titles) > MOST_NARROW_COLUMNS):
        return "by its name it holds labels, folds, ids or features"
    values = [
        title for title in table.without(ids) if not is_index(table, title) and title_key(title) not in shape.features
    ]
    if len(values) < len(table.without(ids)) - 1 or not _may_be_models(table, values, shape):
        return "its columns look like features; --oof or --test would mark it as predictions"
    return ""


def _may_be_models(table: Table, values: list[str], shape: Shape) -> bool:
    """It is as narrow as one model, or all its columns resemble each other."""
    outputs = len(shape.outputs)
    if table.is_array and names.without_fold(table.titles[0]) is not None:  # it has an axis of folds
        values = [title for title in values if title.startswith("fold0_")]
    if outputs > 1 and table.find_all(shape.outputs) and len(values) == outputs:
        return True
    if shape.of_classes and len(values) == outputs > 2 and not shape.lists:
        return table.is_array or first_rows.sums_to_one(first_rows.numbers(table, values))
    if shape.lists or len(values) <= (outputs + 1 if outputs > 1 else 1):
        return True
    values = [title for title in values if title not in table.find_all(shape.targets)] or values
    if len(values) > MOST_UNMARKED_MODELS or table.of_kind(values, "fraction") != values:
        return False
    return all(first_rows.resembles(table, title, values[0]) for title in values[1:])
