"""Input that is too large is refused before it is read, not after the machine has started to swap."""

from __future__ import annotations

from blender.core.errors import BlendError

MOST_MODELS = 2_000
MOST_ITEMS = 2_000  # in one list
UNCHECKED_BYTES = 200_000_000


def check_models(models: int) -> None:
    if models > MOST_MODELS:
        raise BlendError(f"There are {models:,} models; the limit is {MOST_MODELS:,}. Leave some out with --exclude.")


def check_memory(needed: float) -> None:
    if needed < UNCHECKED_BYTES:
        return
    import psutil

    if needed > (free := psutil.virtual_memory().available):
        raise BlendError(
            f"These predictions need about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            "Leave out some models with --exclude, or use a larger machine."
        )
