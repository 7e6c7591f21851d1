"""Extremely randomised trees on a loss's gradient, grown by scikit-learn and kept as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blender.core.arrays import TINY, Array
from blender.core.threads import each

DEPTH = 11
FEATURE_SHARE = 0.3  # tried at each split, as is usual for regression forests
LEAST_ROW_WEIGHT = 0.01  # of the mean: a row's Newton step is divided by its hessian, which may be nearly 0
PATHS_IN_CACHE = 60_000  # (tree, row) pairs followed at once

# Limits on the time that one tree takes.
MOST_TRIED_FEATURES = 32
MOST_TREE_ROWS = 6_000
MOST_TREE_CELLS = 60_000  # rows times columns of the target, which is what a split costs
FEWEST_TREE_ROWS = 500  # however many columns there are


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees. A leaf is its own child, so every path can take the same number of steps."""

    roots: Array
    feature: Array
    threshold: Array
    children: Array  # (nodes, 2)
    value: Array  # (nodes, columns)
    depth: int

    @cached_property
    def _indices(self) -> tuple[Array, Array]:
        """In the type that `take` needs, converted once."""
        return self.feature.astype(np.intp), self.children.astype(np.intp).ravel()

    def predict(self, features: Array) -> Array:
        """The trees' mean (columns, rows) for features (features, rows)."""
        feature, children = self._indices
        step = max(PATHS_IN_CACHE // len(self.roots), 1)
        parts = []
        for start in range(0, features.shape[1], step):
            table = np.ascontiguousarray(features[:, start : start + step].T, dtype=np.float32)
            offsets = np.arange(len(table)) * table.shape[1]
            node = np.repeat(self.roots[:, None], len(table), axis=1)
            for _ in range(self.depth):
                goes_right = table.take(feature.take(node) + offsets) > self.threshold.take(node)
                node = children.take(2 * node + goes_right)
            parts.append(self.value.take(node, axis=0).mean(axis=0, dtype=float).T)
        return np.concatenate(parts, axis=1)


def grow(
    features: Array, gradient: Array, hessian: Array, trees: int, leaf_rows: int, l2_penalty: Array, seed: int
) -> Forest:
    """Each leaf holds its rows' penalised Newton step. A tree's shape comes from a subsample, its values from all."""
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    table = np.ascontiguousarray(features.T, dtype=np.float32)
    relative_hessian = hessian / (hessian.mean(axis=1, keepdims=True) + TINY)
    weight = relative_hessian.mean(axis=0) + LEAST_ROW_WEIGHT
    target = np.ascontiguousarray((gradient / (gradient.std() + TINY) / weight).T)
    tried = max(1, min(round(FEATURE_SHARE * len(features)), MOST_TRIED_FEATURES))
    most_rows = max(min(MOST_TREE_ROWS, MOST_TREE_CELLS // len(gradient)), FEWEST_TREE_ROWS)

    def grow_tree(number: int) -> tuple[Array, Array, Array, Array]:
        random = np.random.RandomState([seed, number])
        rows: Array | slice = slice(None)
        if len(table) > most_rows:
            rows = np.sort(random.permutation(len(table))[:most_rows])
        model = ExtraTreeRegressor(max_depth=DEPTH, min_samples_leaf=leaf_rows, max_features=tried, random_state=random)
        with config_context(skip_parameter_validation=True, assume_finite=True):
            tree = model.fit(table[rows], target[rows], weight[rows], check_input=False).tree_
        leaves = tree.apply(table)

        def leaf_sums(cells: Array) -> Array:
            return np.stack([np.bincount(leaves, column, tree.node_count) for column in cells], axis=1)

        children = np.stack([tree.children_left, tree.children_right], axis=1)
        children = np.where(children < 0, np.arange(tree.node_count)[:, None], children)
        value = -leaf_sums(gradient) / (leaf_sums(hessian) + l2_penalty)
        return np.maximum(tree.feature, 0), tree.threshold, children, value

    feature, threshold, children, value = zip(*each(grow_tree, range(trees)), strict=True)
    roots = np.cumsum([0, *map(len, feature)])[:-1]
    return Forest(
        roots,
        np.concatenate(feature).astype(np.int32),
        np.concatenate(threshold).astype(np.float32),
        np.concatenate([links + root for links, root in zip(children, roots, strict=True)]).astype(np.int32),
        np.concatenate(value).astype(np.float32),
        DEPTH,
    )
