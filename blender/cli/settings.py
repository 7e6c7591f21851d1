"""blend.toml: the command line's options, kept in the working folder."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, StrictBool, ValidationError

from blender.core.errors import BlendError
from blender.core.manifest import Source
from blender.core.options import Options, StatedModel, Texts
from blender.core.task import Binary
from blender.methods import METHODS
from blender.methods.selection import METHOD_OPTIONS
from blender.metrics import Metric, named

STATED = ("models", "task", "submission")  # these have no flag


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
        stated = Options.parse(
            {name: value for name, value in settings.items() if name not in CommandSettings.model_fields}
        )
    except ValidationError as error:
        raise BlendError(f"{path}: {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from None
    except (OSError, ValueError) as error:
        raise BlendError(f"{path}: {error}") from None
    void: set[str] = set()
    if given.get("method") in METHODS:
        void |= METHOD_OPTIONS - METHODS[given["method"]].options
    if "train" in given and given["train"] != settings.get("train"):
        void.add("task")
    if "sample" in given and given["sample"] != settings.get("sample"):
        void.add("submission")
    if "metric" in given and not _task_holds(stated, named(given["metric"])):
        void |= {"task", "submission"}
    if "target" in given and _is_another_target(stated, Options.parse({"target": given["target"]}).target):
        void |= {"task", "submission"}
        settings["models"] = {name: _without_columns(model) for name, model in stated.models.items()}
    return {name: value for name, value in settings.items() if name not in void}


def _task_holds(stated: Options, metric: Metric) -> bool:
    """It does for a metric that takes the same kind of answer, and two classes do for any metric of classes."""
    if stated.task and stated.task.kind == Binary.kind and metric.answer in ("probability", "label"):
        return True
    return isinstance(stated.metric, str) and named(stated.metric).answer == metric.answer


def _is_another_target(stated: Options, target: list[str]) -> bool:
    columns = stated.train[0].columns if stated.train and isinstance(stated.train[0], Source) else ()
    own = columns or (stated.task.targets if stated.task else ())
    return bool(own) and list(own) != target


def _without_columns(model: StatedModel) -> StatedModel:
    """Its columns and scales were those of another target."""

    def rows_only(given: str | Source) -> str | Source:
        if isinstance(given, str):
            return given
        return Source(
            **given.model_dump(include={"file", "id", "ids_from", "row_number", "first_row"}, exclude_unset=True)
        )

    return StatedModel(
        oof=list(dict.fromkeys(map(rows_only, model.oof))), test=list(dict.fromkeys(map(rows_only, model.test)))
    )
