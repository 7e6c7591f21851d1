"""A progress bar on standard error, which appears only once the work has proved long."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from blender.core.threads import Progress

QUIET_SECONDS = 0.7
SECONDS_BETWEEN_LINES = 5  # where there is no terminal to redraw


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Progress | None]:
    bar: Any = None
    due = time.monotonic() + QUIET_SECONDS

    def update(label: str, done: int, total: int) -> None:
        nonlocal bar, due
        if time.monotonic() < due:
            return
        if bar is None:
            import rich.console
            import rich.progress

            bar = rich.progress.Progress(
                console=rich.console.Console(stderr=True), transient=True, redirect_stdout=False
            )
            bar.add_task(label)
            if bar.console.is_terminal or bar.console.is_jupyter:
                bar.start()
            else:
                due += SECONDS_BETWEEN_LINES
                return
        if bar.live.is_started:
            bar.update(bar.task_ids[0], description=label, completed=done, total=total)
        else:
            bar.console.print(f"{label}: {done} of {total}", highlight=False)
            due = time.monotonic() + SECONDS_BETWEEN_LINES

    try:
        yield update if wanted else None
    finally:
        if bar is not None and bar.live.is_started:
            bar.stop()
