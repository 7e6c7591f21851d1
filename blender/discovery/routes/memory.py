"""The survey of predictions in memory. Each has a stated model and side; the rest is discovered as for files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from blender.core.errors import BlendError
from blender.core.limits import check_models
from blender.core.manifest import SideName, Source
from blender.core.options import Options
from blender.discovery.columns.id_columns import find_ids
from blender.discovery.survey.candidates import Candidate, Survey
from blender.discovery.survey.objects import column_options, given_objects, given_sample
from blender.tables import Catalog, frame_table, is_frame

FILE_OPTIONS = {"train", "oof", "test", "exclude", "models", "submission"}


def survey_memory(oof: Any, test: Any, y: Any, options: Options) -> Survey:
    for option in sorted(options.given() & FILE_OPTIONS | set(column_options(options))):
        raise BlendError(
            f"{option}= names files or their columns. With predictions in memory, pass the values themselves."
        )
    if (oof is None) != (y is None):
        raise BlendError("oof= and y= go together: the OOF predictions are scored against the labels. Give both.")
    candidates = [*_candidates(oof, "oof", options), *_candidates(test, "test", options)]
    if not candidates:
        raise BlendError("There are no models. Give oof= and test= as dicts from a model's name to its predictions.")
    labels = () if y is None else (Candidate(frame_table("y", y)),)
    objects = given_objects(options)
    catalog = Catalog([*(one.table for one in (*candidates, *labels)), *objects.values()])
    return Survey(options, catalog, tuple(candidates), labels, given_sample(options, objects, catalog), objects)


def _candidates(given: Any, side: SideName, options: Options) -> list[Candidate]:
    if given is None:
        return []
    if isinstance(given, Mapping):
        check_models(len(given))
        return [
            Candidate(frame_table(f"{side}[{name!r}]", value), side=side, model=str(name))
            for name, value in given.items()
        ]
    if not (is_frame(given) or getattr(given, "ndim", 0) == 2):
        raise BlendError(
            f"{side}= takes a dict from model name to predictions, or a DataFrame with a column per model."
        )
    table = frame_table(side, given)
    ids = find_ids(table, [options.id], by_name_only=True)
    models = table.without(ids, table.index)
    check_models(len(models))
    return [
        Candidate(table, side=side, model=title, stated=Source(file=side, columns=(title,)), label=title)
        for title in models
    ]
