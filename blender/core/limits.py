"""Input that is too large is refused before it is read, not after the machine has started to swap."""

from __future__ import annotations

from pathlib import Path

from blender.core.errors import BlendError

MOST_MODELS = 2_000
MOST_ITEMS = 2_000  # in one list
UNCHECKED_BYTES = 200_000_000
CGROUP = Path("/sys/fs/cgroup")
# The files of a container's limit and of its statistics, and the statistic of what cannot be reclaimed.
CGROUP_VERSIONS = (
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
)


def check_models(models: int) -> None:
    if models > MOST_MODELS:
        raise BlendError(f"There are {models:,} models; the limit is {MOST_MODELS:,}. Leave some out with --exclude.")


def check_memory(needed: float) -> None:
    if needed < UNCHECKED_BYTES:
        return
    if needed > (free := free_memory()):
        raise BlendError(
            f"These predictions need about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            "Leave out some models with --exclude, or use a larger machine."
        )


def free_memory() -> int:
    """psutil reports the host's, even inside a container that may use less."""
    import psutil

    free = psutil.virtual_memory().available
    for limit_file, statistics_file, in_use in CGROUP_VERSIONS:
        try:
            statistics = dict(line.split() for line in (CGROUP / statistics_file).read_text().splitlines())
            free = min(free, int((CGROUP / limit_file).read_text()) - int(statistics[in_use]))
        except (OSError, ValueError, KeyError):  # not in such a container, or its limit is "max"
            continue
    return free
