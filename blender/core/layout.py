"""What is known of how the training rows hang together."""

from __future__ import annotations

from dataclasses import dataclass

from blender.core.arrays import Array


@dataclass(frozen=True)
class Layout:
    """Each array has a code for every training row, or is None where it is not known."""

    folds: Array | None = None  # those that the models were trained on
    groups: Array | None = None
    time: Array | None = None
