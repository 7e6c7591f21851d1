"""Which rows the submission has, and how each test table's rows lie among them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from blender.core.errors import BlendError, about, count, some
from blender.core.form import Form
from blender.core.remarks import Note, Remark
from blender.discovery.columns.layouts import KnownIds, Layout
from blender.discovery.columns.template import Template
from blender.discovery.rows.id_lists import id_lists, with_listed_ids
from blender.discovery.rows.readings import (
    NEARLY,
    certain_reading,
    index_ids,
    is_among,
    other_order_of_repeats,
    own_ids,
    readings,
    share,
)
from blender.discovery.survey.candidates import Survey
from blender.loading import Rows, count_rows, ids_of

NEAR_MISS = 0.02  # row counts that differ by no more than this share are one set of rows with a fault


@dataclass(frozen=True)
class TestRows:
    rows: Rows
    form: Form  # its columns, before the task is known
    anchor: Layout | None = None  # the test table that gave the rows, if the sample did not


def find_test_rows(
    survey: Survey,
    template: Template | None,
    layouts: Sequence[Layout],
    train: Rows | None,
    known: KnownIds,
    remarks: list[Remark],
) -> TestRows | None:
    """The sample's rows; or, without a sample that fits, the rows that most test files have."""
    catalog = survey.catalog
    if stated := survey.options.submission:
        available = len(stated.rows.id + stated.rows.columns)
        if not set(stated.copied) < set(stated.columns) or len(stated.copied) > available:
            raise BlendError("submission.copied must name some of its columns, one for each id and column of its rows.")
        form = Form(tuple(stated.columns), tuple(stated.copied), stated.header, stated.separator, long=stated.long)
        return TestRows(Rows.for_test(stated.rows, catalog), form)
    if template is None:
        return None
    usual = _usual_test_table(survey, layouts, train, template)
    keyed = own_ids(usual, catalog) if usual else None
    size = count_rows(usual.source, catalog) if usual else 0
    if template.is_sample:
        rows = Rows.for_test(template.rows, catalog)
        # Code competitions have a few dummy rows, and some samples list the training rows too.
        stand_in = usual and (2 * rows.count < size or (train and rows.count == size + train.count))
        if not stand_in or any(is_among(layout, rows) for layout in layouts):
            if not template.table.in_memory:
                remarks.append(Note(f"Sample: {rows}, {count(rows.count, 'row')}"))
            if rows.ids is None and keyed and size == rows.count and not keyed.is_long and usual and usual.source.id:
                rows = Rows.for_test(template.rows.but(id=keyed.id, ids_from=keyed.file), catalog)
            return TestRows(rows, template.form)
        remarks.append(Note(f"Sample: {rows} gives the header only; its {rows.count:,} rows are not the test files'"))
    if usual is None:
        return None
    test = _rows_of_test_table(survey, template, usual, known)
    first = next(layout for layout in layouts if layout is usual or layout.candidate.side == "test")
    if first.table.default_index and (reading := readings(first, test.rows)[0]).id:
        # Beside an index that shuffles 0, 1, 2, ..., the default index holds ids too, as it does for pandas.
        return replace(test, rows=Rows.for_test(reading.with_columns(), catalog))
    return test


def _rows_of_test_table(survey: Survey, template: Template, usual: Layout, known: KnownIds) -> TestRows:
    catalog, form = survey.catalog, template.form
    size = count_rows(usual.source, catalog)
    keyed = own_ids(usual, catalog) or next(iter(id_lists(survey, "test", size, known)), None)
    has_saved_index = usual.index is not None and not usual.table.in_memory and index_ids(usual, catalog) is None
    if keyed is None and has_saved_index and form.id_columns:  # it only counts the rows, but is part of the format
        keyed = usual.source.but(id=(usual.index,))
    if keyed is None:
        if template.is_sample and template.ids:
            raise BlendError(f"{usual} has {size:,} rows and no ids, and the sample has other rows. Check --sample.")
        form = replace(form, columns=form.value_columns, id_columns=())
        return TestRows(Rows.for_test(usual.source, catalog), form, usual)

    table = catalog.table(keyed.file, () if keyed.ids_from else keyed.id)
    carried = tuple(table.find_all(template.carried))
    if len(carried) < len(template.carried) or len(keyed.id) != len(template.ids):
        if template.is_sample and template.ids:
            raise BlendError(
                f"{usual} lacks some of the columns {some(form.id_columns)}, and the sample has other rows. "
                "Check --sample and --id."
            )
        carried, form = (), replace(form, columns=form.value_columns, id_columns=())
    titled = table.header or keyed.id[0] in table.index
    titles = keyed.id if titled and not (table.in_memory and keyed.id == ("",)) else ("id",) * len(keyed.id)
    if not form.id_columns:
        form = replace(form, columns=titles + form.columns, id_columns=titles)
    elif form.id_columns == ("",) and not template.is_sample:
        form = replace(form, columns=titles + form.value_columns, id_columns=titles)
    return TestRows(Rows.for_test(keyed if keyed.is_long else keyed.with_columns(*carried), catalog), form, usual)


def _usual_test_table(
    survey: Survey, layouts: Sequence[Layout], train: Rows | None, template: Template
) -> Layout | None:
    catalog = survey.catalog

    def may_be_test(layout: Layout) -> bool:
        side = layout.candidate.named_side
        return side == "test" or (side is None and share(layout, train) < NEARLY)

    tests = list(filter(may_be_test, layouts))
    # Beside a sample, a table that nothing marks must have its header to outvote it.
    unmarked = [one for one in tests if not template.is_sample or one.table.find_all(template.table.titles)]
    tests = [one for one in tests if one.candidate.is_marked or one.candidate.named_side] or unmarked
    if not tests:
        return None
    sizes, ids = {}, {}
    for layout in tests:
        with about(layout):
            sizes[layout] = count_rows(layout.source, catalog)
            ids[layout] = ids_of(own_ids(layout, catalog) or layout.source, catalog)
    by_size = Counter(sizes.values())
    by_ids = Counter(own.among for own in ids.values() if own)

    def support(layout: Layout) -> tuple[int, int, bool, int]:
        own = ids[layout]
        sharing = by_ids[own.among] if own and not len(own.repeated) else 0
        return by_size[sizes[layout]], sharing, own is not None, sizes[layout]

    usual = max(tests, key=support)
    for rival in [] if template.is_sample or usual.candidate.model else tests:
        alike = rival.table.titles == usual.table.titles and rival.candidate.named_side == usual.candidate.named_side
        tied = by_size[sizes[rival]] == by_size[sizes[usual]]
        if alike and tied and abs(sizes[rival] - sizes[usual]) > NEAR_MISS * sizes[usual] + 1:
            raise BlendError(
                f"{usual} and {rival} describe different rows. Say which are the test rows with --sample or --exclude."
            )
    return usual


def place_tests(
    survey: Survey, test: TestRows, layouts: Sequence[Layout], known: KnownIds, remarks: list[Remark]
) -> list[Layout]:
    """Each with its way of matching rows settled."""
    placed = []
    for layout in with_listed_ids(survey, layouts, "test", test.rows, known, remarks):
        try:
            if fault := layout.fault or (test.anchor and other_order_of_repeats(layout, test.anchor, survey.catalog)):
                raise BlendError(fault)
            settled = layout.matched_like(certain_reading(layout, test.rows))
            test.rows.check(settled.source)
            placed.append(settled)
        except BlendError as error:
            message = str(error)
            if test.anchor and layout.candidate.file:
                message += " If the others are wrong, name a right one with --sample."
            remarks.append(layout.candidate.problem(message, "test"))
    loose = [str(layout) for layout in placed if layout.source.by_position and layout.candidate.file]
    if loose and test.rows.ids:
        remarks.append(
            Note(f"Aligned with the test rows by position, for want of ids: {some(dict.fromkeys(loose), 1)}")
        )
    return placed
