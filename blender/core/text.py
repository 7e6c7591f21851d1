"""Wording that the terminal and the report share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from blender.core.errors import count

if TYPE_CHECKING:
    from blender.core.library import Library


def harmless(text: str) -> str:
    """Control characters spelled out, so that a file's name cannot move the cursor or change colours."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def number(value: float | None, form: str = "#.6g") -> str:
    """Empty for a missing value. A value that the form would give an exponent is written in full if it is large."""
    if value is None or value != value:
        return ""
    text = f"{value + 0:{form}}"
    return f"{value:{'+' * form.startswith('+')},.0f}" if "e+" in text and abs(value) < 1e12 else text.rstrip(".")


def headline(library: Library) -> str:
    task, models = library.task, count(len(library.models), "model")
    what = {"binary": "two classes", "multiclass": count(len(task.classes), "class")}.get(task.kind, task.kind)
    if len(task.targets) > 1:
        what += f", {len(task.targets)} targets"
    elif task.kind == "binary":
        what += f" (positive: {task.classes[1]})"
    parts = [f"{len(library.sound):,} of {models}" if library.left_out else models, what]
    parts += [] if library.y is None else [count(library.y.shape[1], "OOF row")]
    parts += [count(model.test.values.shape[1], "test row") for model in library.models if model.test][:1]
    return ", ".join(parts)
