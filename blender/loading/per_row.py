"""What is known of each row beside its predictions: weights, folds, groups, times and original features."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from blender.core.arrays import NO_ITEM, Array
from blender.core.errors import BlendError, about
from blender.core.manifest import Encoding, Source
from blender.loading.predictions import read_cells
from blender.loading.rows import Rows
from blender.loading.sources import table_of
from blender.tables import Column, cells, dates

MOST_LEVELS = 20  # of a feature that is text
MOST_DEVIATIONS = 6  # a feature further from its mean is held there


def read_weights(source: Source, rows: Rows) -> Array:
    with about(place_of(source)):
        return cells.numbers(read_cells([source], rows)[0], "of weights").astype(float)


def read_codes(source: Source, rows: Rows, times: bool = False) -> Array:
    """Each row's fold, group or moment as a number that sorts like it; NO_ITEM where it has none."""
    with about(place_of(source)):
        (column,) = read_cells([source], rows)
        if cells.is_numeric(column):
            return np.where(np.isnan(column), NO_ITEM, np.unique(column, return_inverse=True)[1])
        names, (codes,) = cells.encode([column])
        return np.append(_time_order(names), NO_ITEM)[codes] if times and names else codes.astype(np.intp)


def place_of(source: Source) -> str:
    return source.file if source.file.endswith("=") else f"{source.file}, column {source.columns[0]}"


def _time_order(times: list[str]) -> Array:
    orders = [np.unique(reading, return_inverse=True)[1] for reading in dates.readings(times)]
    if not orders or any((order != orders[0]).any() for order in orders):
        cause = "could have the day or the month first" if orders else "are not numbers, or dates in one spelling"
        raise BlendError(f"times such as {times[0]!r} {cause}. Write them as 2024-12-31.")
    return orders[0]


def read_features(source: Source, rows: Rows, encodings: tuple[Encoding, ...] = ()) -> dict[str, Column]:
    """One that was text in training is text here too, even in a batch where every cell is NA or a number."""
    as_text = {encoding.name for encoding in encodings if encoding.levels}
    features = {}
    with about(source.file):
        for name, title, column in zip(
            source.holds or source.columns, source.columns, read_cells([source], rows), strict=True
        ):
            if name in as_text and cells.is_numeric(column):
                (text,) = rows.catalog.texts(table_of(source, rows.catalog), [title])
                column = cells.take(text, rows.positions(source)[0])
            features[name] = column
    return features


def learn_encodings(features: Mapping[str, Column]) -> tuple[Encoding, ...]:
    return tuple(_encoding(name, column) for name, column in features.items())


def _encoding(name: str, column: Column) -> Encoding:
    if cells.is_numeric(column):
        finite = column[np.isfinite(column)].astype(float)
        return Encoding(name, float(finite.mean()), float(finite.std()) or 1.0) if len(finite) else Encoding(name)
    levels, (codes,) = cells.encode([column])
    commonest = np.argsort(-np.bincount(codes[codes != NO_ITEM]), kind="stable")[:MOST_LEVELS]
    return Encoding(name, levels=tuple(levels[code] for code in commonest))


def encode_features(features: Mapping[str, Column], encodings: tuple[Encoding, ...]) -> Array:
    """A missing number becomes the mean."""
    columns = []
    for encoding in encodings:
        if encoding.name not in features:
            raise BlendError(f"The feature {encoding.name} is needed too. Give it for training and test rows.")
        column = features[encoding.name]
        if encoding.levels:
            names, (codes,) = cells.encode([column])
            for level in encoding.levels:
                columns.append(codes == names.index(level) if level in names else np.zeros(len(codes), bool))
        else:
            standard = (cells.numbers(column, encoding.name) - encoding.mean) / encoding.spread
            columns.append(np.clip(np.nan_to_num(standard), -MOST_DEVIATIONS, MOST_DEVIATIONS))
    return np.stack(columns, dtype=np.float32)
