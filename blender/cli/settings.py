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


class CommandSettings(BaseModel):
    """The options that belong to the command rather than to the blend."""

    paths: Texts = []
    output: str = ""
    force: StrictBool = False
    report: StrictBool = False
    competition: str = ""


def read_settings(path: Path, method: str | None) -> dict[str, Any]:
    """Under their Python names. Options that the command line's `method` does not take are dropped."""
    try:
        settings = {name.replace("-", "_"): value for name, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
        CommandSettings(**settings)
        Options.parse({name: value for name, value in settings.items() if name not in CommandSettings.model_fields})
    except ValidationError as error:
        raise BlendError(f"{path}: {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from None
    except (OSError, ValueError) as error:
        raise BlendError(f"{path}: {error}") from None
    foreign = METHOD_OPTIONS - METHODS[method].options if method in METHODS else set()
    return {name: value for name, value in settings.items() if name not in foreign}
