"""Blend the out-of-fold and test predictions of many models into one submission."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blender.errors import BlendError

if TYPE_CHECKING:
    from blender.api import apply, blend, inspect
    from blender.checking import check
    from blender.estimators import BlendClassifier, BlendRegressor
    from blender.history import record_leaderboard, runs
    from blender.result import Result
    from blender.training import cross_predict, record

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
    "inspect",
    "record",
    "record_leaderboard",
    "runs",
]

# Each name is imported on first use, so that `blend --help` loads no numerical library.
_HOMES = {
    **dict.fromkeys(["apply", "blend", "inspect"], "api"),
    **dict.fromkeys(["BlendClassifier", "BlendRegressor"], "estimators"),
    **dict.fromkeys(["record_leaderboard", "runs"], "history"),
    **dict.fromkeys(["cross_predict", "record"], "training"),
    "check": "checking",
    "Result": "result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blender' has no attribute {name!r}")
    return getattr(import_module(f"blender.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
