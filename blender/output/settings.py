"""Writing blend.toml. `cli/settings.py` reads it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from blender.core import files
from blender.core.errors import BlendError
from blender.core.library import Library
from blender.core.options import SETTINGS, Options
from blender.core.text import harmless

# What these options led to is stated in their place.
SPENT_OPTIONS = {
    "train",
    "target",
    "oof",
    "test",
    "exclude",
    "positive",
    "scale",
    "models",
    "task",
    "submission",
}
HEADING = "How `blend run` and `blend inspect` read this folder. Check it, and correct whatever is wrong."


def options_to_keep(options: Options) -> dict[str, Any]:
    """Those that were given, under their names in blend.toml."""
    kept = {}
    for name in Options.model_fields:
        value = getattr(options, name)
        if name in options.given() and name not in SPENT_OPTIONS:
            value = os.fspath(value) if isinstance(value, os.PathLike) else value
            if not _is_plain(value):
                raise BlendError(f"{name}= is a Python object, which {SETTINGS} cannot hold. Give a name or a path.")
            kept[name.replace("_", "-")] = value
    return kept


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float)


def check_absent(force: bool) -> None:
    if os.path.lexists(SETTINGS) and not force:
        raise BlendError(f"{SETTINGS} exists. Edit it, or add --force to replace it.")


def write_settings(settings: dict[str, Any], library: Library) -> None:
    """Findings about a model stand beside it, since the audit will make them again."""
    import tomlkit

    def table(values: dict[str, Any]) -> Any:
        made = tomlkit.table()
        made.update({key: _inline(value) for key, value in values.items()})
        return made

    document = tomlkit.document()
    document.add(tomlkit.comment(HEADING))
    for name, value in sorted(settings.items(), key=lambda item: item[0] in ("task", "submission", "models")):
        if name == "paths" and not value:
            document.add(tomlkit.comment("Nothing is searched for. To add a model, list its `oof` and `test` paths."))
        if name == "models":
            models = tomlkit.table(is_super_table=True)
            for model, stated in value.items():
                models[model] = table(stated)
                for finding in library.findings:
                    if finding.model == model and finding.left_out:
                        models[model].comment(f"left out: {harmless(finding.message).replace(chr(10), ' ')}")
            document[name] = models
        elif name in ("task", "submission"):
            document[name] = table(value)
        else:
            document[name] = _inline(value)
    if library.task.positive is not None:
        document["task"]["classes"].comment("the second is the positive one")  # type: ignore[index, union-attr]
    files.replace_whole(Path(SETTINGS), tomlkit.dumps(document).encode())


def _inline(value: Any) -> Any:
    """A source to a line."""
    import tomlkit

    if isinstance(value, dict):
        made = tomlkit.inline_table()
        made.update(value)
        return made
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        several = tomlkit.array()
        several.extend(map(_inline, value))
        return several.multiline(True)
    return value
