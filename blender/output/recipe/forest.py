"""Stored trees, and the proof that their nodes are trees."""

from __future__ import annotations

from typing import Self

import numpy as np
from pydantic import Field

from blender.core.arrays import Array
from blender.output.recipe.arrays import StoredArray, store_array
from blender.output.recipe.base import Archive, Stored
from blender.output.recipe.context import Context
from blender.solvers.forest import Forest

# Each row takes depth steps in each tree, so these bound the time. Both are several times what a run grows.
MAX_DEPTH = 64
MAX_TREES = 2_000


class StoredForest(Stored):
    roots: StoredArray
    feature: StoredArray
    threshold: StoredArray
    children: StoredArray
    value: StoredArray
    depth: int = Field(ge=1, le=MAX_DEPTH)

    @classmethod
    def of(cls, forest: Forest, archive: Archive) -> Self:
        return cls(
            roots=store_array(forest.roots, archive),
            feature=store_array(forest.feature, archive),
            threshold=store_array(forest.threshold, archive),
            children=store_array(forest.children, archive),
            value=store_array(forest.value, archive),
            depth=forest.depth,
        )

    def build(self, context: Context, inputs: int) -> Forest:
        feature = context.at("feature").indices(self.feature, (None,), inputs)
        nodes = len(feature)
        roots = context.at("roots").indices(self.roots, (None,), nodes)
        context.at("roots").require(len(roots) <= MAX_TREES, f"there are more than {MAX_TREES:,} trees")
        children = context.at("children").indices(self.children, (nodes, 2), nodes)
        _check_trees(context, roots, children, self.depth)
        threshold = context.at("threshold").floats(self.threshold, (nodes,))
        value = context.at("value").floats(self.value, (nodes, context.columns))
        return Forest(roots, feature, threshold, children, value, self.depth)


def _check_trees(context: Context, roots: Array, children: Array, depth: int) -> None:
    """Every node is reached from one root by one path of at most `depth` steps. A leaf is both its own children."""
    nodes = len(children)
    is_leaf = (children == np.arange(nodes)[:, None]).all(axis=1)
    parents = np.bincount(np.concatenate([roots, children[~is_leaf].ravel()]), minlength=nodes)
    context.at("children").require((parents == 1).all(), "each node should be a root, or the child of one other node")
    level, reached = roots, len(roots)
    for _ in range(depth):
        level = children[level[~is_leaf[level]]].ravel()
        reached += len(level)
    context.at("depth").require(reached == nodes, f"some nodes are not within {depth} steps of a root")
