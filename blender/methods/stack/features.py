"""The features that a correction sees."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import Array
from blender.core.spaces import Space
from blender.solvers import Batch

LEAST_VARIATION = 1e-6  # of a feature's mean: less is single precision's rounding
CONSTANT_SCALE = np.float32(1e30)  # brings such a feature to 0


@dataclass(frozen=True)
class FeatureMap:
    """The linear stack's raw prediction, some members' gaps to it, and what else is asked for."""

    space: Space
    members: Array
    disagreement: bool = False  # the members' standard deviation
    predictions: bool = False  # the members themselves, beside their gaps
    features: bool = False  # the original features
    products: bool = False  # gap times feature: each weight becomes linear in the features (Sill et al., 2009)
    mean: Array | None = None  # with `scale`, standardises the result
    scale: Array | None = None

    def transform(self, batch: Batch, raw_prediction: Array) -> Array:
        """(features, rows)."""
        design = batch.design(self.space)
        gaps = design.gaps.take(self.members, axis=0)
        gaps += (design.mean - raw_prediction).astype(gaps.dtype)
        flat_gaps = gaps.reshape(-1, len(batch))
        parts = [raw_prediction, flat_gaps]
        if self.disagreement:
            parts.append(gaps.std(axis=0))
        if self.predictions:
            parts.append((gaps + raw_prediction.astype(gaps.dtype)).reshape(flat_gaps.shape))
        if batch.source.features is not None:
            original = batch.take(batch.source.features)
            if self.features:
                parts.append(original)
            if self.products:
                parts += [flat_gaps * feature for feature in original]
        table = np.concatenate(parts, dtype=design.gaps.dtype)
        if self.mean is not None and self.scale is not None:
            table -= self.mean
            table /= self.scale
        return table

    def standardised(self, sample: Array) -> FeatureMap:
        """`sample` is this map's result on some rows."""
        mean, deviation = sample.mean(axis=1, keepdims=True), sample.std(axis=1, keepdims=True)
        varies = deviation > LEAST_VARIATION * np.abs(mean)
        return replace(self, mean=mean, scale=np.where(varies, deviation, CONSTANT_SCALE))
