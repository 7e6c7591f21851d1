"""Extremely randomised trees on a loss's slope, grown by scikit-learn and kept as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blender.core.arrays import Array
from blender.core.threads import each

DEPTH = 11
LEAF_ROWS = 15
ROWS_PER_TREE = 6_000
CELLS_PER_TREE = 60_000  # rows times columns of the target, which is what a split costs
FEATURE_SHARE = 0.3
WALKERS = 60_000  # (tree, row) pairs followed at once: few enough to stay in the cache


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees. A leaf is its own child, so every walk can take the same number of steps."""

    roots: Array
    feature: Array
    threshold: Array
    children: Array  # (nodes, 2)
    value: Array  # (nodes, columns)
    depth: int

    @cached_property
    def _links(self) -> tuple[Array, Array]:
        return self.feature.astype(np.intp), self.children.astype(np.intp).ravel()

    def predict(self, features: Array) -> Array:
        """The trees' mean (columns, rows) for features (features, rows)."""
        (feature, children), step, parts = self._links, max(WALKERS // len(self.roots), 1), []
        for start in range(0, features.shape[1], step):
            table = np.ascontiguousarray(features[:, start : start + step].T, dtype=np.float32)
            offsets = np.arange(len(table)) * table.shape[1]
            node = np.repeat(self.roots[:, None], len(table), axis=1)
            for _ in range(self.depth):
                right = table.take(feature.take(node) + offsets) > self.threshold.take(node)
                node = children.take(2 * node + right)
            parts.append(self.value.take(node, axis=0).mean(axis=0, dtype=float).T)
        return np.concatenate(parts, axis=1)


def grow(features: Array, slope: Array, curvature: Array, trees: int, damping: Array, seed: int) -> Forest:
    """Each leaf holds the damped Newton step of its rows. A tree's shape comes from a sample, its values from all."""
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    table = np.ascontiguousarray(features.T, dtype=np.float32)
    level = curvature.mean(axis=1, keepdims=True) + 1e-100
    weight = (curvature / level).mean(axis=0) + 0.01
    target = np.ascontiguousarray((slope / (slope.std() + 1e-100) / weight).T)
    tried = max(1, min(round(FEATURE_SHARE * len(features)), 32))

    most = max(min(ROWS_PER_TREE, CELLS_PER_TREE // len(slope)), 500)

    def one(number: int) -> tuple[Array, Array, Array, Array]:
        random = np.random.RandomState([seed, number])
        rows = np.sort(random.permutation(len(table))[:most]) if len(table) > most else slice(None)
        model = ExtraTreeRegressor(max_depth=DEPTH, min_samples_leaf=LEAF_ROWS, max_features=tried, random_state=random)
        with config_context(skip_parameter_validation=True, assume_finite=True):
            tree = model.fit(table[rows], target[rows], weight[rows], check_input=False).tree_
        leaves, nodes = tree.apply(table), np.arange(tree.node_count)
        pull, bend = (np.stack([np.bincount(leaves, c, len(nodes)) for c in part], 1) for part in (slope, curvature))
        children = np.stack([tree.children_left, tree.children_right], axis=1)
        children = np.where(children < 0, nodes[:, None], children)
        return np.maximum(tree.feature, 0), tree.threshold, children, -pull / (bend + damping)

    feature, threshold, children, value = zip(*each(one, range(trees)), strict=True)
    roots = np.cumsum([0, *map(len, feature)])[:-1]
    return Forest(
        roots,
        np.concatenate(feature).astype(np.int32),
        np.concatenate(threshold).astype(np.float32),
        np.concatenate([links + root for links, root in zip(children, roots, strict=True)]).astype(np.int32),
        np.concatenate(value).astype(np.float32),
        DEPTH,
    )
