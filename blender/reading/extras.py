"""The per-row inputs beside the predictions: weights, folds, groups, times and original features."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from blender.core.arrays import NO_ITEM, Array
from blender.core.errors import BlendError, about
from blender.core.library import Encoding
from blender.core.options import Options, flag
from blender.evaluation.splits import fold_count
from blender.reading import cells, dates
from blender.reading.cells import Column
from blender.reading.found import Raw
from blender.reading.ids import IdPool
from blender.reading.objects import frame_columns, index_columns, to_column
from blender.reading.rows import RowSet

PER_ROW = ("sample_weight", "folds", "groups", "time")
MOST_LEVELS = 20


def column_options(options: Options) -> dict[str, str]:
    """The options that name a column."""
    named = {option: value for option in PER_ROW if isinstance(value := getattr(options, option), str)}
    return {option: name for option, name in named.items() if option != "folds" or fold_count(options) is None}


def by_index(value: Any, rows: RowSet, otherwise: Array | None = None) -> Array | None:
    """Where a pandas object holds each of the rows, if its index names them all."""
    ids = index_columns(value)
    if rows.ids is None or not ids or len(value) != rows.rows:
        return otherwise
    positions = rows.ids.places_in(IdPool().add([cells.text(column).fill_null("") for column in ids.values()]))
    return positions if positions.min() >= 0 else otherwise


def given_extras(options: Options, train: RowSet, order: Array | None) -> dict[str, Raw]:
    """The options that hold a value for each training row."""
    extras, rows = {}, train.rows
    for option in PER_ROW:
        value = getattr(options, option)
        if value is None or isinstance(value, str) or hasattr(value, "get_n_splits"):
            continue
        if option == "folds" and fold_count(options):
            continue
        with about(f"{option}="):
            column = to_column(value)
            if len(column) != rows:
                raise BlendError(f"it has {len(column):,} values for {rows:,} labelled rows. Give one for each row.")
        extras[option] = Raw([cells.take(cells.take(column, by_index(value, train)), order)], f"{option}=")
    return extras


def feature_names(options: Options) -> list[str]:
    given = options.features
    return list(given) if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given) else []


def given_features(
    options: Options, side: int, rows: RowSet, order: Array | None, otherwise: Array | None = None
) -> dict[str, Column]:
    """The training (0) or test (1) half of features=, for these rows."""
    if not (isinstance(options.features, list | tuple) and len(options.features) == 2) or feature_names(options):
        raise BlendError("features= takes the pair (training features, test features), or with paths, column names.")
    with about("features="):
        columns = frame_columns(table := options.features[side])
        if any(len(column) != rows.rows for column in columns.values()):
            raise BlendError(f"the {('training', 'test')[side]} features must have {rows.rows:,} rows.")
    positions = by_index(table, rows, otherwise)
    return {name: cells.take(cells.take(column, positions), order) for name, column in columns.items()}


def weights_from(raw: Raw) -> Array:
    with about(raw.place):
        weight = cells.numbers(raw.columns[0], "of weights").astype(float)
        if not (np.isfinite(weight).all() and weight.min() >= 0 and weight.any()):
            raise BlendError(
                "row weights must be finite, not negative, and not all 0. Mend them, or name another column."
            )
    return weight / weight.mean()


def codes_from(raw: Raw, option: str) -> Array:
    """Each row's fold, group or moment as a number that sorts like it."""
    column = raw.columns[0]
    if cells.absent(column).any():
        raise BlendError(f"{raw.place}: {flag(option)} needs a value in every row. Fill the empty cells.")
    if option == "time" and not cells.is_numeric(column):
        column = _moments(column, raw.place)
    return (
        np.unique(column, return_inverse=True)[1]
        if cells.is_numeric(column)
        else cells.encode([column])[1][0].astype(np.intp)
    )


def _moments(column: Any, place: str) -> Array:
    labels, (codes,) = cells.encode([column])
    orders = [np.unique(reading, return_inverse=True)[1] for reading in dates.readings(labels)]
    if not orders or any((order != orders[0]).any() for order in orders):
        cause = "could have the day or the month first" if orders else "are not numbers, or dates in one spelling"
        raise BlendError(f"{place}: times such as {labels[0]!r} {cause}. Write them as 2024-12-31.")
    return orders[0][codes]


def learn_encodings(features: dict[str, Column]) -> tuple[Encoding, ...]:
    encodings = []
    for name, column in features.items():
        if cells.is_numeric(column):
            finite = column[np.isfinite(column)].astype(float)
            encodings.append(
                Encoding(name, float(finite.mean()), float(finite.std()) or 1.0) if len(finite) else Encoding(name)
            )
        else:
            levels, (codes,) = cells.encode([column])
            common = Counter(dict(enumerate(np.bincount(codes[codes != NO_ITEM]).tolist()))).most_common(MOST_LEVELS)
            encodings.append(Encoding(name, levels=tuple(levels[code] for code, _ in common)))
    return tuple(encodings)


def encoded(features: dict[str, Column], encodings: tuple[Encoding, ...], rows: int) -> Array:
    """A missing number becomes the mean, and an extreme one is held at six standard deviations."""
    columns = []
    for encoding in encodings:
        column = features.get(encoding.name)
        if column is None or len(column) != rows:
            raise BlendError(
                f"The feature {encoding.name} is needed for each of {rows:,} rows. Give it for training and test rows."
            )
        if encoding.levels:
            levels, (codes,) = cells.encode([column])
            columns += [codes == (levels.index(level) if level in levels else -2) for level in encoding.levels]
        else:
            standard = (cells.numbers(column, encoding.name) - encoding.mean) / encoding.spread
            columns.append(np.clip(np.nan_to_num(standard), -6, 6))
    return np.stack(columns, dtype=np.float32)
