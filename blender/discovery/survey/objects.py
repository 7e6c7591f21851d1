"""The options that take a Python object in place of a file's or a column's name."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from blender.core.errors import BlendError, about
from blender.core.manifest import SideName
from blender.core.options import Options, fold_count
from blender.tables import Catalog, Table, frame_table

PER_ROW = ("sample_weight", "folds", "groups", "time")
FEATURES: dict[SideName, str] = {"oof": "the training features", "test": "the test features"}


def given_objects(options: Options) -> dict[str, Table]:
    """By option, or for the features by side."""
    objects: dict[str, Table] = {}
    if not (options.sample is None or isinstance(options.sample, str | os.PathLike)):
        objects["sample"] = frame_table("sample=", options.sample)
    for option in _per_row_options(options):
        if not isinstance(value := getattr(options, option), str):
            objects[option] = frame_table(f"{option}=", value)
    if options.features is not None and not feature_names(options):
        if not (isinstance(options.features, list | tuple) and len(options.features) == len(FEATURES)):
            raise BlendError(
                "features= takes the pair (training features, test features), or with paths, column names."
            )
        for (side, name), value in zip(FEATURES.items(), options.features, strict=True):
            if value is not None:
                objects[side] = frame_table(name, value)
    return objects


def given_sample(options: Options, objects: Mapping[str, Table], catalog: Catalog) -> Table | None:
    if options.sample is None or "sample" in objects:
        return objects.get("sample")
    with about(f"--sample {options.sample}"):
        return catalog.tables(Path(options.sample).expanduser().as_posix())[0]


def column_options(options: Options) -> dict[str, str]:
    """The per-row options that name a column."""
    values = {option: getattr(options, option) for option in _per_row_options(options)}
    return {option: value for option, value in values.items() if isinstance(value, str)}


def feature_names(options: Options) -> list[str]:
    given = options.features
    return list(given) if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given) else []


def _per_row_options(options: Options) -> list[str]:
    """`folds` may instead be a number or a splitter."""
    given = [option for option in PER_ROW if getattr(options, option) is not None]
    if fold_count(options) or hasattr(options.folds, "get_n_splits"):
        given.remove("folds")
    return given
