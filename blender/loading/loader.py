"""The one route from a Manifest to a Library."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from blender.core.arrays import Array
from blender.core.errors import about
from blender.core.findings import Finding
from blender.core.library import Library, Model
from blender.core.limits import check_models
from blender.core.manifest import Manifest, SideName
from blender.core.remarks import Note, Problem, Remark, Skipped, stop_on_problems
from blender.core.task import Task
from blender.loading import per_row
from blender.loading.rows import Rows
from blender.loading.sides import read_sides
from blender.loading.sources import ids_of, prefetch, table_of
from blender.tables import Catalog, cells


def load(manifest: Manifest, catalog: Catalog, remarks: Sequence[Remark] = ()) -> Library:
    """`remarks` are those of whoever made the manifest. Their problems stop the run together with those found here."""
    check_models(len(manifest.models))
    faults = prefetch(manifest.sources("oof") + manifest.sources("test"), catalog)
    remarks = [*remarks, *(Problem(file, fault, (file,)) for file, fault in faults.items())]
    rows: dict[SideName, Rows] = {}
    if manifest.sources("oof"):
        rows["oof"] = Rows.for_training(manifest.labels, catalog)
    if manifest.test_rows and manifest.sources("test"):
        rows["test"] = Rows.for_test(manifest.test_rows, catalog)
    read = read_sides(manifest, rows)
    stop_on_problems([*remarks, *read.problems], manifest.models)

    names = [model.name for model in manifest.models]
    library = Library(
        manifest,
        read.task,
        tuple(Model(name, read.sides.get((name, "oof")), read.sides.get((name, "test"))) for name in names),
        read.y,
        label_values=_label_values(manifest, read.task, catalog),
        findings=(*(remark for remark in remarks if isinstance(remark, Finding)), *_conversions(manifest)),
        notes=tuple(dict.fromkeys(remark.text for remark in remarks if isinstance(remark, Note))),
        skipped={remark.place: remark.reason for remark in remarks if isinstance(remark, Skipped)},
        inputs={file: Path(file).expanduser().absolute() for file in manifest.files if catalog.is_file(file)},
        encodings=manifest.encodings,
    )
    if "oof" in rows:
        library = _with_training_rows(library, rows["oof"])
    return _with_test_rows(library, rows["test"]) if "test" in rows else library


def _conversions(manifest: Manifest) -> list[Finding]:
    return [
        Finding("scale", model.name, f"{entry.place} was {entry.scale.describe()}.")
        for model in manifest.models
        for entry in model.sides.values()
        if entry.scale
    ]


def _with_training_rows(library: Library, rows: Rows) -> Library:
    given, changes = library.manifest.per_row, dict[str, Any]()
    if rows.ids:
        columns = [cells.take(column, rows.selection) for column in rows.ids.columns(len(rows.source.id))]
        changes["train_ids"] = {title or "id": column for title, column in zip(rows.source.id, columns, strict=True)}
    if "sample_weight" in given:
        changes["weight"] = per_row.read_weights(given["sample_weight"], rows)
    for option in given.keys() - {"sample_weight"}:
        changes[option] = per_row.read_codes(given[option], rows, times=option == "time")
    if source := library.manifest.features.get("oof"):
        features = per_row.read_features(source, rows)
        changes["encodings"] = per_row.learn_encodings(features)
        changes["train_features"] = per_row.encode_features(features, changes["encodings"])
    order = rows.selection if isinstance(rows.selection, np.ndarray) else None
    return replace(library, order=order, **changes)


def _with_test_rows(library: Library, rows: Rows) -> Library:
    """The submission's ids, and any other column that it copies, are spelled as in the file that gives them."""
    source, catalog, titles = rows.source, rows.catalog, library.form.id_columns
    copied: list[Any] = []
    with about(source.file):
        if source.is_long and (ids := ids_of(source, catalog)):
            copied.append(ids.keys)
        elif titles:
            own = table_of(source, catalog)
            keyed = catalog.table(source.ids_from, source.id) if source.ids_from else own
            copied += [*catalog.texts(keyed, source.id), *catalog.texts(own, source.columns)]
    features = None
    if library.encodings:
        given = library.manifest.features.get("test")
        features = per_row.encode_features(
            per_row.read_features(given, rows, library.encodings) if given else {}, library.encodings
        )
    columns = dict(zip(titles, copied[len(copied) - len(titles) :], strict=True))
    return replace(library, test_ids=columns, id_values=_id_values(library.manifest, rows), test_features=features)


def _id_values(manifest: Manifest, rows: Rows) -> dict[str, Array]:
    """Numeric ids from memory go back to the caller as numbers."""
    titles = manifest.form.id_columns
    for source in [rows.source] if manifest.sample else [rows.source, *manifest.sources("test")[:1]]:
        own = source.id + source.columns if source is rows.source else source.id
        if (
            titles
            and len(own) == len(titles)
            and not (rows.catalog.is_file(source.file) or source.is_long or source.ids_from)
        ):
            (columns,) = rows.read(source.with_columns(*own))
            return {title: column for title, column in zip(titles, columns, strict=True) if cells.is_numeric(column)}
    return {}


def _label_values(manifest: Manifest, task: Task, catalog: Catalog) -> Array:
    """Each class in the type of the caller's labels; from files, numbers where every name is one."""
    names = pa.array(task.classes, pa.string())
    source = (manifest.labels or manifest.sources("test"))[0]
    table = table_of(source, catalog)
    kind = table.dtype(source.columns[0]) if task.classes else None
    if kind is not None and kind.kind in "bO" and set(task.classes) == {"False", "True"}:
        return np.array([name == "True" for name in task.classes])
    kind = kind if manifest.labels else None
    numbers = cells.whole_numbers(names)
    if numbers is None or (kind is not None and cells.is_text(catalog.values(table, source.columns[:1])[0])):
        return names.to_numpy(zero_copy_only=False).astype(str if kind is not None and kind.kind == "U" else object)
    return numbers.astype(kind) if kind is not None and kind.kind in "fiu" and not task.lists else numbers
