"""Which of scikit-learn's splitters draws the folds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from blender.core.arrays import Array

DEFAULT_FOLDS = 5


class Splitter(Protocol):
    """scikit-learn's interface."""

    def get_n_splits(self, X: Any = ..., y: Any = ..., groups: Any = ...) -> int: ...

    def split(self, X: Any, y: Any = ..., groups: Any = ...) -> Iterator[tuple[Array, Array]]: ...


def make_splitter(
    n_splits: int = DEFAULT_FOLDS,
    holdout: float | None = None,
    *,
    stratified: bool = False,
    grouped: bool = False,
    seed: int | np.random.RandomState = 0,
) -> Splitter:
    """Shuffled folds or, with `holdout`, a single split. A holdout is a share, or a count of rows or of groups.

    scikit-learn has no stratified holdout of groups, so there `stratified` gives way.
    """
    from sklearn import model_selection  # takes about a second, which a run on the user's own folds is spared

    if holdout:
        if grouped:
            return model_selection.GroupShuffleSplit(1, test_size=holdout, random_state=seed)
        if stratified:
            return model_selection.StratifiedShuffleSplit(1, test_size=holdout, random_state=seed)
        return model_selection.ShuffleSplit(1, test_size=holdout, random_state=seed)
    if grouped and stratified:
        return model_selection.StratifiedGroupKFold(n_splits, shuffle=True, random_state=seed)
    if grouped:
        return model_selection.GroupKFold(n_splits, shuffle=True, random_state=seed)
    if stratified:
        return model_selection.StratifiedKFold(n_splits, shuffle=True, random_state=seed)
    return model_selection.KFold(n_splits, shuffle=True, random_state=seed)
