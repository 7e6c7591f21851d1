"""blend.toml: the command line's options, kept in the working folder."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, StrictBool, ValidationError

from blender.core.errors import BlendError
from blender.core.options import Options, Texts
from blender.methods import METHODS
from blender.methods.selection import METHOD_OPTIONS

STATED = ("models", "task", "submission")  # these have no flag
# What blend.toml states under one of these options no longer holds if the command line gives it another value.
DEPENDENT = {
    "metric": ("task", "submission"),
    "train": ("task",),
    "target": ("task", "submission"),
    "sample": ("submission",),
}


class CommandSettings(BaseModel):
    """The options that belong to the command rather than to the blend."""

    paths: Texts = []
    output: str = ""
    force: StrictBool = False
    report: StrictBool = False
    competition: str = ""


def read_settings(path: Path, given: dict[str, Any]) -> dict[str, Any]:
    """Under their Python names, without those that the `given` options of the command line make void."""
    try:
        settings = {name.replace("-", "_"): value for name, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
        CommandSettings(**settings)
        Options.parse({name: value for name, value in settings.items() if name not in CommandSettings.model_fields})
    except ValidationError as error:
        raise BlendError(f"{path}: {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from None
    except (OSError, ValueError) as error:
        raise BlendError(f"{path}: {error}") from None
    void = {name for option, names in DEPENDENT.items() for name in names if _changes(option, settings, given)}
    if given.get("method") in METHODS:
        void |= METHOD_OPTIONS - METHODS[given["method"]].options
    return {name: value for name, value in settings.items() if name not in void}


def _changes(option: str, settings: dict[str, Any], given: dict[str, Any]) -> bool:
    return option in given and given[option] != settings.get(option)
