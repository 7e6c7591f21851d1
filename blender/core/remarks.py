"""What a step of reading has to say beside its value. Steps return lists of these."""

from __future__ import annotations

import glob
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from blender.core.errors import BlendError
from blender.core.findings import Finding
from blender.core.manifest import SIDES, ModelEntry, SideName
from blender.core.text import shell_quoted

MOST_PROBLEMS_SHOWN = 30


@dataclass(frozen=True)
class Note:
    """Something that was inferred."""

    text: str


@dataclass(frozen=True)
class Skipped:
    place: str
    reason: str
    alike: bool = False  # it is shaped like the files in use, so the user may well have meant it


@dataclass(frozen=True)
class Problem:
    """Bad input that will stop the run. It is held back, so that all bad files are named at once."""

    place: str
    message: str  # the cause and the remedy
    files: tuple[str, ...] = ()  # that the run can go on without
    side: SideName | None = None  # of those files, where it is known


Remark = Note | Skipped | Problem | Finding


def stop_on_problems(remarks: Iterable[Remark], models: Sequence[ModelEntry] = ()) -> None:
    """`models` are those that were found, which tell whether going on without the bad files is sound advice."""
    problems = [remark for remark in remarks if isinstance(remark, Problem)]
    if not problems:
        return
    messages = {problem.place: problem.message for problem in reversed(problems)}  # the first for each place
    lines = [f"{place}: {message}" for place, message in sorted(messages.items())]
    if len(lines) > MOST_PROBLEMS_SHOWN:
        lines[MOST_PROBLEMS_SHOWN:] = [f"... and {len(lines) - MOST_PROBLEMS_SHOWN:,} more."]
    if files := _dispensable(problems, models):
        # A bare name would also match files of that name in other folders.
        patterns = [glob.escape(file if "/" in file else f"./{file}") for file in files]
        excludes = " ".join(f"--exclude {shell_quoted(pattern)}" for pattern in patterns)
        lines.append(f"To go on without {'it' if len(files) == 1 else 'them'}, add: {excludes}")
    raise BlendError("\n".join(lines))


def _dispensable(problems: list[Problem], models: Sequence[ModelEntry]) -> list[str]:
    """The bad files, unless they are half of a side: there the likelier fault is in the labels, the sample, or us."""
    bad = {file for problem in problems for file in problem.files}
    for name in SIDES:
        entries = [model.sides[name] for model in models if name in model.sides]
        sound = sum(bad.isdisjoint(entry.files) for entry in entries)
        unread = {problem.place for problem in problems if problem.side == name and problem.files}
        faulty = max(len(entries) - sound, len(unread))
        if faulty > sound or faulty == sound > 1:
            return []
    return sorted(bad) if models and all(problem.files for problem in problems) else []


def skipped_lines(remarks: Iterable[Remark], most: int = 10) -> str:
    """For the end of a message that says what was not found."""
    skipped = [remark for remark in remarks if isinstance(remark, Skipped)]
    return "".join(f"\nSkipped {remark.place}: {remark.reason}" for remark in skipped[:most])
