"""Every option of a run. The command line, `blend.toml` and the Python keywords all end here."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from blender.core.errors import BlendError, unknown
from blender.core.manifest import Source, Stated
from blender.core.scales import Scale
from blender.core.task import TASKS

SETTINGS = "blend.toml"
MOST_FOLDS = 100


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike | Mapping | Source) else value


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


def _scale(value: Any) -> str:
    return str(Scale.parse(value))


def _by_model(value: Any) -> Any:
    if isinstance(value, str | list | tuple):
        pairs = [str(text).rpartition("=") for text in _listed(value)]
        value = {name.strip(): how for name, _, how in pairs}
        if "" in value or len(value) < len(pairs):
            raise ValueError("write NAME=HOW, with each model once")
    return value


def _path_or_source(value: Any) -> Any:
    return Source.model_validate(value) if isinstance(value, Mapping) else _text(value)


def _class_name(value: Any) -> Any:
    return str(value)


def _task_kind(kind: str) -> str:
    if kind not in TASKS:
        raise ValueError(f"a task's kind is one of {', '.join(TASKS)}")
    return kind


PathText = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[PathText], BeforeValidator(_listed)]
Names = Annotated[list[str], BeforeValidator(_names)]


ScaleText = Annotated[str, BeforeValidator(_scale)]
Sources = Annotated[list[Annotated[str | Source, BeforeValidator(_path_or_source)]], BeforeValidator(_listed)]


class StatedModel(Stated):
    """A model's files, or columns of them. Several on one side are its folds."""

    oof: Sources = Field(default=[])
    test: Sources = Field(default=[])
    scale: ScaleText | None = None
    oof_scale: ScaleText | None = None
    test_scale: ScaleText | None = None


class StatedTask(Stated):
    kind: Annotated[str, AfterValidator(_task_kind)]
    targets: Annotated[list[str], BeforeValidator(_listed)] = Field(min_length=1)
    classes: list[str] = Field([])


class StatedSubmission(Stated):
    """Its look and its rows, where no sample gives them."""

    columns: list[str] = Field(min_length=1)
    copied: list[str] = Field([])  # from `rows`: its ids, then its columns
    header: bool = True
    separator: str = Field(",", min_length=1, max_length=1)
    long: bool = False
    rows: Source


class Options(BaseModel):
    """docs/commands.md describes each option; docs/python.md those that take Python objects."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    metric: str | Callable[..., Any] | None = None
    direction: Literal["maximize", "minimize"] | None = None
    answer: Literal["number", "probability", "label", "list"] | None = None
    method: str = "auto"
    weights: Annotated[dict[str, float] | None, BeforeValidator(_weights)] = None

    train: Sources = []
    target: Names = []
    id: Names = []
    sample: Any = None
    oof: Texts = []
    test: Texts = []
    exclude: Texts = []
    positive: Annotated[str, BeforeValidator(_class_name)] | None = None
    scale: Annotated[dict[str, ScaleText], BeforeValidator(_by_model)] = {}
    models: dict[str, StatedModel] = {}
    task: StatedTask | None = None
    submission: StatedSubmission | None = None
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
            faults: dict[str, str] = {}
            for fault in error.errors():
                cause = "there is no such key" if fault["type"] == "extra_forbidden" else fault["msg"]
                faults.setdefault(_place(fault["loc"]), cause.removeprefix("Value error, "))
            lines = [f"{name}: {cause}." for name, cause in faults.items()]
            raise BlendError("\n".join(lines)) from None

    def given(self) -> set[str]:
        """The options that were set, flags left off aside."""
        return {name for name in self.model_fields_set if getattr(self, name) is not False}


def fold_count(options: Options) -> int | None:
    """N of `--folds N`, as against a column, an array or a splitter."""
    folds = options.folds
    if not (isinstance(folds, Integral) or (isinstance(folds, str) and folds.lstrip("-").isdecimal())):
        return None
    if not 2 <= int(folds) <= MOST_FOLDS:
        raise BlendError(f"--folds {folds}: give a number from 2 to {MOST_FOLDS}, or a column's name.")
    return int(folds)


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _place(location: tuple[int | str, ...]) -> str:
    """An option's flag, or the dotted key of something that only blend.toml states."""
    if location[0] in ("models", "task", "submission"):
        return ".".join(str(part) for part in location if isinstance(part, str))
    return flag(str(location[0]))
