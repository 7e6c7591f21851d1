"""Wording that the terminal and the report share."""

from __future__ import annotations

import math
import re
import shlex
import sys
from typing import TYPE_CHECKING

from blender.core.errors import count

if TYPE_CHECKING:  # they load numpy, which `blend --help` does without
    from blender.core.library import Library
    from blender.core.task import Task

LARGEST_IN_FULL = 1e12  # beyond this, digits are harder to read than an exponent


def harmless(text: str) -> str:
    """Control characters spelled out, so that a file's name cannot move the cursor or change colours."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def shell_quoted(word: str, platform: str = sys.platform) -> str:
    """One word of a command to paste. cmd.exe has no single quotes, and PowerShell takes double ones too."""
    if platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w./\\:+-]+", word):
        return word
    # A backslash is an escape only before a quote. A doubled quote keeps cmd.exe inside the quoted text.
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    return f'"{escaped}"'


def number(value: float | None, spec: str = "#.6g") -> str:
    """Empty for a missing value. A large value that the format would give an exponent is written in full."""
    if value is None or math.isnan(value):
        return ""
    text = f"{value + 0:{spec}}"  # adding 0 turns -0.0 into 0.0
    if "e+" in text and abs(value) < LARGEST_IN_FULL:
        return f"{value:+,.0f}" if spec.startswith("+") else f"{value:,.0f}"
    return text.rstrip(".")


def headline(library: Library) -> str:
    models = count(len(library.models), "model")
    if library.left_out:
        models = f"{len(library.sound):,} of {models}"
    parts = [models, _task_in_words(library.task)]
    if library.y is not None:
        parts.append(count(library.y.shape[1], "OOF row"))
    if tests := [model.test for model in library.models if model.test]:
        parts.append(count(tests[0].values.shape[1], "test row"))
    return ", ".join(parts)


def _task_in_words(task: Task) -> str:
    if task.exclusive:
        return count(len(task.classes), "class")
    what = task.kind if task.positive is None else "two classes"
    if len(task.targets) > 1:
        return f"{what}, {len(task.targets)} targets"
    return what if task.positive is None else f"{what} (positive: {task.positive})"
