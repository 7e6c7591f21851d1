"""Blend the out-of-fold and test predictions of many models into one submission."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blender.core.errors import BlendError

if TYPE_CHECKING:
    from blender.api import apply, blend, init, inspect
    from blender.estimators import BlendClassifier, BlendRegressor
    from blender.output.check import check
    from blender.output.history import record_leaderboard, runs
    from blender.recording import cross_predict, record
    from blender.result import Result

__version__ = "0.1.0"
__all__ = [
    "BlendClassifier",
    "BlendError",
    "BlendRegressor",
    "Result",
    "apply",
    "blend",
    "check",
    "cross_predict",
    "init",
    "inspect",
    "record",
    "record_leaderboard",
    "runs",
]

# Each name is imported on first use, so that `blend --help` loads no numerical library.
_HOMES = {
    **dict.fromkeys(["apply", "blend", "init", "inspect"], "api"),
    **dict.fromkeys(["BlendClassifier", "BlendRegressor"], "estimators"),
    **dict.fromkeys(["record_leaderboard", "runs"], "output.history"),
    **dict.fromkeys(["cross_predict", "record"], "recording"),
    "check": "output.check",
    "Result": "result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blender' has no attribute {name!r}")
    return getattr(import_module(f"blender.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
