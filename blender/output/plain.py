"""Fitted parts as plain data and back. Only the classes listed here are ever built from a file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from blender.core.arrays import Array
from blender.core.form import Form
from blender.core.library import Encoding
from blender.core.spaces import Space
from blender.core.task import TASKS, Task
from blender.evaluation.cross_validation import Procedure
from blender.methods.base import Blend
from blender.methods.linear import Linear
from blender.methods.stages import Stage, View
from blender.metrics.decisions import Decision
from blender.postprocess.calibration import Calibration
from blender.solvers.forest import Forest

INLINE_VALUES = 2_000  # a larger array goes into the file beside the recipe
STORED = (Procedure, Task, Form, Encoding, Space, Linear, View, Forest)
FAMILIES = (Blend, Stage, Decision, Calibration)


class NotPlain(TypeError):
    """A user's own estimator, which only a pickle could hold."""


def to_plain(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        if value.size <= INLINE_VALUES and np.isfinite(value).all():
            return {"dtype": value.dtype.name, "values": value.tolist()}
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, Task):
        return {"type": "Task", "kind": value.kind, "targets": list(value.targets), "classes": list(value.classes)}
    if is_dataclass(value) and issubclass(type(value), STORED + FAMILIES):
        return {"type": type(value).__name__} | {
            f.name: to_plain(getattr(value, f.name), arrays) for f in fields(value)
        }
    if isinstance(value, list | tuple):
        return [to_plain(item, arrays) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise NotPlain(type(value).__name__)


def from_plain(value: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(value, list):
        return tuple(from_plain(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "dtype" in value:
        return np.array(value["values"], value["dtype"])
    if value["type"] == "Task":
        return TASKS[value["kind"]](tuple(value["targets"]), tuple(value["classes"]))
    classes = {cls.__name__: cls for cls in [*STORED, *(cls for family in FAMILIES for cls in family.__subclasses__())]}
    return classes[value["type"]](**{name: from_plain(item, arrays) for name, item in value.items() if name != "type"})
