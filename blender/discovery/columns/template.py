"""The table that gives the submission its look: the sample, or without one a typical test file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from blender.core.errors import BlendError, about, some
from blender.core.form import Form
from blender.core.manifest import Source
from blender.discovery.columns import first_rows
from blender.discovery.columns.id_columns import find_ids, find_index, is_index, value_columns, widened
from blender.discovery.columns.prediction_columns import long_source
from blender.discovery.survey import names
from blender.discovery.survey.candidates import Candidate, Goal, Survey
from blender.tables import Catalog, Table, dates
from blender.tables.titles import title_key

MOST_LISTS_SHORT = 0.2  # the share of lists that may have a single item
COMPARED_IDS = 20  # to tell two samples from two copies of one


@dataclass(frozen=True)
class Template:
    table: Table
    ids: tuple[str, ...]
    values: tuple[str, ...]  # the columns to fill in
    carried: tuple[str, ...] = ()  # the others, which are copied
    is_sample: bool = True
    agreed: bool = False  # it is no sample, but several submissions have its header
    long: bool = False

    @property
    def form(self) -> Form:
        table, used = self.table, {*self.ids, *self.carried, *self.values}
        columns = tuple(title for title in table.titles if title in used)
        return Form(columns, self.ids + self.carried, table.header or table.is_array, table.separator, long=self.long)

    @property
    def rows(self) -> Source:
        return Source(file=self.table.name, id=self.ids, columns=self.carried)

    @property
    def id_names(self) -> tuple[str, ...]:
        """As other tables may title theirs."""
        if len(self.ids) == 1 and (is_index(self.table, self.ids[0]) or not self.table.header):
            return ()
        return self.ids

    def holds_lists(self) -> bool:
        """Items that change places between rows, or numbered columns of distinct items; 'Class 1' is a label."""
        table = self.table
        if self.long or table.kind(self.values[0]) == "array":
            return True
        if table.of_kind(self.values[:3], "fraction"):
            return False
        head = [table.head(title) for title in self.values]
        if len(head) == 1:
            rows = [cell.split() for cell in head[0]]
            places = {(item, place) for row in rows for place, item in enumerate(row)}
            moved = len(places) > len({item for item, _ in places}) or len(places) > 2 * len(rows)
            return moved and sum(len(row) < 2 for row in rows) <= MOST_LISTS_SHORT * len(rows)
        numbered = len({re.sub(r"\d+", "", title) for title in self.values}) == 1
        distinct = all(len(set(row)) == len(row) for row in zip(*head, strict=True))
        titled = table.header or (table.in_memory and not table.of_kind(self.values, "whole"))
        return len(head) > 2 and numbered and distinct and titled

    def outputs(self, lists: bool) -> tuple[str, ...]:
        """The names of what is to be predicted. A test file's columns may instead be its models, or its folds."""
        if self.long or (len(self.values) == 1 and not self.table.header):
            return ()
        if self.is_sample or len(self.values) == 1 or lists:
            return self.values
        if all(names.without_fold(title) is not None for title in self.values):
            return ()
        classes = first_rows.sums_to_one(first_rows.numbers(self.table, self.values))
        return self.values if classes or self.agreed or self.table.in_memory else ()


def template_of(table: Table, catalog: Catalog, known_ids: Sequence[str] = (), targets: Sequence[str] = ()) -> Template:
    with about(table):
        ids = tuple(table.find_all(known_ids)) or widened(table, find_ids(table, values=targets), catalog)
    values = value_columns(table, ids)
    if not ids and not table.default_index and (index := find_index(table)) is not None:
        ids = (index,)  # it is part of the format
    if not values:
        raise BlendError(f"{table} has no column beside its id. Check --id and --sample.")
    return Template(table, ids, tuple(values))


def sample_template(table: Table) -> Template:
    """Of a sample with no test files beside it."""
    return _with_carried(template_of(table, Catalog([table])), [], [])


def find_template(survey: Survey, goal: Goal) -> tuple[Template | None, bool]:
    """Also whether the predictions are lists, which without a metric the tables must tell."""
    options, sample = survey.options, survey.sample or _named_sample(survey)
    others = survey.without(sample_copies(survey)).candidates
    every = [*([sample] if sample else []), *(one.table for one in others)]
    for name in options.id:
        if every and all(table.find(name) is None for table in every):
            raise BlendError(f"--id: {every[0].lacks(name)}")

    tests = _likely_test_files(others)
    typical = _typical(tests, survey, goal)
    template = None
    if sample:
        template = template_of(sample, survey.catalog, options.id, options.target)
        template = _with_carried(template, [one.table for one in tests], options.target)
    lists = goal.lists or any(one.stated and one.stated.has_lists for one in others)
    if options.metric is None and not lists:
        scored_pairs = template and typical and typical.long and len(template.ids) > 1  # the sample wants the scores
        lists = not scored_pairs and any(one.holds_lists() for one in (template, typical) if one)
    return template or typical, lists


def sample_copies(survey: Survey) -> list[Table]:
    return [one.table for one in survey.candidates if not one.side and names.sample_rank(one.stem) is not None]


def _named_sample(survey: Survey) -> Table | None:
    copies = sample_copies(survey)
    ranks = {one.table: names.sample_rank(one.stem) or 0 for one in survey.candidates if one.table in copies}
    best = sorted((table for table in ranks if ranks[table] == min(ranks.values())), key=lambda table: len(table.name))

    def look(table: Table) -> tuple[list[str], list[str]]:
        return table.titles, table.head(table.titles[0])[:COMPARED_IDS]

    if rivals := [table for table in best if look(table) != look(best[0])]:
        raise BlendError(f"{some([best[0], *rivals])} could each be the sample submission. Name one with --sample.")
    return best[0] if best else None


def _likely_test_files(candidates: Sequence[Candidate]) -> list[Candidate]:
    found = [one for one in candidates if one.named_side != "oof" and (one.side or names.labels_rank(one.stem) is None)]
    found = [one for one in found if one.is_marked] or [one for one in found if not names.is_test_features(one.stem)]
    # Submissions have the competition's header; other test predictions may have any.
    headers = Counter(_header(one.table) for one in found)
    shared = [one for one in found if headers[_header(one.table)] > 1 and len(one.table.titles) > 1]
    named = [one for one in found if one.named_side == "test"]
    if any(headers[_header(one.table)] > 1 or _is_submission(one) for one in named) or not shared:
        return named or found
    return shared


def _header(table: Table) -> tuple[str, ...]:
    return tuple(sorted(map(title_key, table.titles)))


def _is_submission(candidate: Candidate) -> bool:
    folders = candidate.file.below if candidate.file else ()
    return any(names.has(name, names.SUBMISSION_WORDS) for name in (candidate.stem, *filter(names.is_telling, folders)))


def _typical(tests: list[Candidate], survey: Survey, goal: Goal) -> Template | None:
    """A test file with the commonest header; of equally common ones, the narrowest."""
    if not tests:
        return None
    tables = list(dict.fromkeys(one.table for one in tests))
    counts = Counter(map(_header, tables))
    chosen = max(tests, key=lambda one: (len(one.table.titles) > 1, counts[_header(one.table)], -len(one.table.titles)))
    table = chosen.table
    if long := long_source(table):
        item, score = long.columns
        named = names.has(item, names.ITEM_WORDS) and names.has(score, {"score", "rank"})
        if goal.lists or (named and goal.metric is None and goal.method == "auto"):
            return Template(table, long.id, long.columns, is_sample=False, long=True)
    if chosen.label and table.in_memory:  # its columns are models, whose names say nothing
        return Template(
            table, find_ids(table, [survey.options.id], by_name_only=True), (chosen.label,), is_sample=False
        )
    try:
        template = template_of(table, survey.catalog, survey.options.id, survey.options.target)
    except BlendError:
        return None  # it is reported later, with the other bad files
    template = replace(template, is_sample=False)
    if chosen.label:  # the columns are models, whose names say nothing
        return replace(template, values=(chosen.label,)) if chosen.label in template.values else template
    twins = [other for other in tables if other is not table and _header(other) == _header(table)]
    if not (twins and table.header):
        return replace(template, agreed=bool(twins))
    generic = len(template.values) == 1 and names.only(template.values[0], names.ROLE_WORDS | {"y", "score"})
    template = replace(template, agreed=not generic or _is_submission(chosen))
    return _with_carried(template, twins, survey.options.target) if not table.in_memory else template


def _with_carried(template: Template, tests: list[Table], targets: Sequence[str]) -> Template:
    """Text beside the numbers to fill in, and whole numbers that all test files repeat from the template."""
    table, values = template.table, template.values
    numeric = table.of_kind(values, "whole", "fraction", "empty")
    if len(values) == 1 or not numeric or not table.header:
        return template
    twins = [other for other in tests if other is not table and other.titles == table.titles]

    def is_carried(title: str) -> bool:
        if names.is_prediction(title) or title in table.find_all(targets):
            return False
        head = table.head(title)
        if title not in numeric:  # text that differs between test files is a prediction, unless it is a date respelled
            return template.is_sample or dates.is_date(head[0]) or _same_in_all(table, title, twins)
        varies = len(set(head)) > 2  # a sample's column of zeros is there to be filled in
        return bool(twins) and varies and table.kind(title) == "whole" and _same_in_all(table, title, twins)

    carried = tuple(filter(is_carried, values))
    if len(carried) == len(values):
        return template
    return replace(template, values=tuple(title for title in values if title not in carried), carried=carried)


def _same_in_all(table: Table, title: str, twins: list[Table]) -> bool:
    return all(other.head(title) == table.head(title) for other in twins)
