"""Which rows of a table are trained on, which are tested on, and the folds."""

from __future__ import annotations

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from .tables import Table

FOLDS = 5
TRAINING_SHARE = 0.6  # of the rows or the groups; many test rows keep the lift's noise low
EARLY_SHARE = 0.7  # of the periods


def places(values: np.ndarray | pd.Series) -> np.ndarray:
    """Each value's place among the distinct values, from 0."""
    return np.unique(values, return_inverse=True)[1]


def split_rows(table: Table, frame: pd.DataFrame, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The training and the test rows, each in the table's order."""
    units = places(frame[table.groups]) if table.groups else np.arange(len(frame))
    draw = random.permutation(units.max() + 1)[units]  # a group's rows share a draw, and so stay together
    position, share = (places(frame[table.time]), EARLY_SHARE) if table.time else (draw, TRAINING_SHARE)
    trained = position < share * (position.max() + 1)

    def sample(side: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(side)
        return np.sort(rows[np.argsort(draw[rows], kind="stable")[: table.rows]])

    return sample(trained), sample(~trained)


def assign_folds(table: Table, train: pd.DataFrame, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if table.time and not table.shuffled:
        periods = places(train[table.time])
        return periods * FOLDS // (periods.max() + 1)
    if table.groups and not table.shuffled:
        groups = places(train[table.groups])
        return random.permutation(groups.max() + 1)[groups] % FOLDS
    splitter = KFold if table.kind == "regression" else StratifiedKFold
    fold = np.empty(len(y), int)
    for number, (_, held) in enumerate(splitter(FOLDS, shuffle=True, random_state=random.integers(2**31)).split(y, y)):
        fold[held] = number
    return fold
