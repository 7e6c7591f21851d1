"""Every option of a run. The command line, `blend.toml` and the Python keywords all end here."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from blender.core.errors import BlendError, unknown


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


def _names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _weights(value: Any) -> Any:
    if isinstance(value, str):
        pairs = [part.rpartition("=") for part in value.split(",")]
        value = {name.strip(): weight for name, _, weight in pairs}
        if "" in value or len(value) < len(pairs):
            raise ValueError("write NAME=W,NAME=W with each model once")
    if value is None:
        return None
    if not hasattr(value, "items"):
        raise ValueError("give a dict from model name to weight")
    weights = {str(name): float(str(weight)) for name, weight in value.items()}
    if not 0 < sum(weights.values()) < math.inf:
        raise ValueError("the weights must be finite and add up to more than 0")
    return weights


PathText = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[PathText], BeforeValidator(_listed)]
Names = Annotated[list[str], BeforeValidator(_names)]


class ModelFiles(BaseModel):
    """A model's files, named outright. Several files on one side are its folds."""

    model_config = ConfigDict(extra="forbid")

    oof: Texts = []
    test: Texts = []


class Options(BaseModel):
    """docs/commands.md describes each option; docs/python.md those that take Python objects."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    metric: str | Callable[..., Any] | None = None
    direction: Literal["maximize", "minimize"] | None = None
    answer: Literal["number", "probability", "label", "list"] | None = None
    method: str = "auto"
    weights: Annotated[dict[str, float] | None, BeforeValidator(_weights)] = None

    train: PathText | None = None
    target: Names = []
    id: Names = []
    sample: Any = None
    oof: Texts = []
    test: Texts = []
    exclude: Texts = []
    models: dict[str, ModelFiles] = {}
    keep: Texts = []

    sample_weight: Any = None
    folds: Any = None
    groups: Any = None
    time: Any = None
    holdout: float | None = Field(None, gt=0, lt=1)
    repeats: int = Field(1, ge=1, le=100)

    negative: bool = False
    max_models: int | None = Field(None, ge=1)
    prune: bool = False
    calibrate: Literal["platt", "isotonic", "temperature"] | None = None
    calibrate_models: Literal["platt", "isotonic", "temperature"] | None = None
    meta: Any = None
    disagreement: bool = False
    features: Annotated[Any, BeforeValidator(_names)] = None
    feature_weighted: bool = False
    trials: int = Field(100, ge=3, le=1_000_000)
    timeout: float | None = Field(None, gt=0)
    storage: str | None = None
    study: str = "submission-blender"

    seed: int = Field(0, ge=0, lt=2**31)
    jobs: int | None = Field(None, ge=-1, le=1024)

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Options:
        """Validated options; None stands for an option that was not given."""
        for name in values.keys() - cls.model_fields.keys():
            raise unknown("option", name, cls.model_fields)
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            faults = {flag(str(fault["loc"][0])): fault["msg"] for fault in reversed(error.errors())}
            lines = [f"{name}: {text.removeprefix('Value error, ')}." for name, text in faults.items()]
            raise BlendError("\n".join(lines)) from None

    def given(self) -> set[str]:
        """The options that were set, flags left off aside."""
        return {name for name in self.model_fields_set if getattr(self, name) is not False}


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
