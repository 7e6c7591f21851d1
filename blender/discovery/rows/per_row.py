"""Where the row weights, folds, groups, times and original features are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from blender.core.errors import BlendError, about, some
from blender.core.manifest import SideName, Source
from blender.core.options import flag
from blender.discovery.columns.id_columns import find_ids
from blender.discovery.columns.layouts import KnownIds, Layout, rows_of
from blender.discovery.columns.prediction_columns import Columns
from blender.discovery.rows.labels import Labels
from blender.discovery.rows.readings import certain_reading, index_ids, is_keyed_by_index, readings, same_places
from blender.discovery.survey import names
from blender.discovery.survey.candidates import Candidate, Survey
from blender.discovery.survey.objects import PER_ROW, column_options, feature_names
from blender.loading import Rows, table_of
from blender.tables import Table
from blender.tables.titles import title_key


def per_row_sources(survey: Survey, labels: Labels, oofs: Sequence[Layout], rows: Rows) -> dict[str, Source]:
    """A named column is looked for beside the labels, then in the OOF files."""
    sources = {}
    for option, name in column_options(survey.options).items():
        holders = [labels.sources[0]] if len(labels.sources) == 1 else []
        holders += [layout.source for layout in oofs]
        for holder in holders:
            if (title := table_of(holder, survey.catalog).find(name)) is not None:
                sources[option] = holder.with_columns(title)
                break
        else:
            raise BlendError(f"{flag(option)}: {labels.layout.table.lacks(name)}")
    for option in PER_ROW:
        if table := survey.objects.get(option):
            sources[option] = _given(table, rows, labels.layout.table)
            if len(sources[option].columns) != 1:
                raise BlendError(f"{table}: it has several columns. Give one value for each row.")
    return sources


def feature_sources(
    survey: Survey,
    labels: Labels | None,
    targets: Sequence[str],
    rows: Mapping[SideName, Rows],
    tests: Sequence[Source],
    known: KnownIds,
) -> dict[SideName, Source]:
    if survey.options.features is None:
        return {}
    wanted, sources = feature_names(survey.options), dict[SideName, Source]()
    if labels and "oof" in rows:
        if wanted:
            sources["oof"] = _named_features(labels.sources[0], labels.layout.table, wanted, targets)
        else:
            sources["oof"] = _given(survey.objects["oof"], rows["oof"], labels.layout.table)
    if "test" in rows and "test" in survey.objects:
        sources["test"] = _given(survey.objects["test"], rows["test"], None)
        keyed = next((source for source in tests if source.id and not source.is_long), None)
        if sources["test"].by_position and keyed and not survey.catalog.is_file(keyed.file):
            sources["test"] = sources["test"].but(id=keyed.id, ids_from=keyed.file)  # it follows that model's rows
    elif "test" in rows and wanted:
        sources["test"] = _test_features(survey, wanted, rows["test"], known)
    return sources


def _named_features(source: Source, table: Table, wanted: list[str], targets: Sequence[str]) -> Source:
    for name in wanted:
        if table.find(name) is None:
            raise BlendError(f"--features: {table.lacks(name)}")
        if title_key(name) in map(title_key, targets):
            raise BlendError(f"--features: {name} is the target, which would leak it. Leave it out.")
    return source.with_columns(*table.find_all(wanted)).but(holds=tuple(wanted))


def _test_features(survey: Survey, wanted: list[str], rows: Rows, known: KnownIds) -> Source:
    found = [one for one in survey.named("test") if not one.is_marked and one.table.find_all(wanted)]
    if not found:
        raise BlendError(f"--features: no test.csv with the columns {some(wanted)} was found. Add it as a PATH.")
    candidate = max(found, key=lambda one: names.is_test_features(one.stem))
    with about(candidate):
        layout = rows_of(candidate, known.of(candidate, wanted), Columns(), candidate.table.find_all(wanted))
        return certain_reading(layout, rows).but(holds=tuple(wanted))


def _given(table: Table, rows: Rows, labels: Table | None) -> Source:
    """An object in memory. It follows the labels' index as pandas would, or their order if either has no index."""
    ids = find_ids(table, [rows.source.id], by_name_only=True) if rows.ids else ()
    ids = ids if ids and (set(ids) <= set(table.index) or table.find_all(rows.source.id)) else ()
    layout = rows_of(Candidate(table), ids, Columns(), table.without(ids, table.index))
    by_position = layout.source.but(id=())
    with about(table):
        if table.rows != rows.count and not (ids or index_ids(layout, rows.catalog)):
            raise BlendError(f"it has {table.rows:,} values for {rows.count:,} rows. Give one for each row.")
        if labels is None:
            return certain_reading(layout, rows)
        if not rows.ids and not labels.index:
            return by_position
        if table.index and labels.index and not (table.default_index or labels.default_index):
            own_index, of_labels = (rows.catalog.ids(one, one.index) for one in (table, labels))
            if own_index.keys.equals(of_labels.keys):
                return by_position
            if len(of_labels.repeated):
                raise BlendError("its index is not in the order of y's, which repeats. Give it y's index.")
        first, *others = readings(layout, rows)
        if table.default_index and is_keyed_by_index(rows) and others and not same_places(first, others[0], rows):
            raise BlendError(
                "it has the default index, and y has those numbers in another order, so its rows could follow either. "
                "Give it y's index, or pass a plain array in y's order."
            )
        own = index_ids(layout, rows.catalog)
        if first.by_position and own and rows.ids and not rows.source.ids_from and is_keyed_by_index(rows):
            raise BlendError("its index is not y's. Give it y's index, or pass a plain array in y's order.")
        return first
