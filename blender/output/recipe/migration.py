"""Format 1 to format 2, as plain JSON. The names here are those that release 0.1.0 wrote, and never change.

Nothing is judged here. What is not recognised is passed on as it is, for the schema to refuse.
"""

from __future__ import annotations

import re
from typing import Any

# Format 1 tagged every object with its Python class. Format 2 tags only those that come in several kinds.
UNTAGGED = ("Task", "Form", "Encoding", "Procedure", "Space", "Linear", "View", "Forest")
TAGS = {
    "Average": "average",
    "Median": "median",
    "Vote": "vote",
    "Fusion": "fusion",
    "Stack": "stack",
    "Ridge": "kernel",
    "Trees": "trees",
    "Toward": "shrinkage",
    "Scaling": "scaling",
    "Isotonic": "isotonic",
    "Clip": "clip",
    "Cuts": "thresholds",
    "Likeliest": "argmax",
    "TopClasses": "top-k",
    "FirstItems": "first-k",
}
RENAMED_KEYS = {
    "Encoding": {"spread": "std"},
    "View": {"origin": "mean", "unit": "std"},
    "Ridge": {"view": "inputs", "waves": "frequencies"},
    "Trees": {"view": "inputs"},
    "Cuts": {"cuts": "thresholds"},
}
NAMED_METRICS = re.compile(
    r"auc|gini|average_precision|logloss|brier|(balanced_)?accuracy|f1(_macro|_micro|_weighted)?|mcc|qwk"
    r"|r?mse|mae|medae|r2|rmsle|s?mape|pearson|spearman|(map|mrr|ndcg|recall)@\d+"
)


def from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """`models` and the other keys that are not named here are the same in both formats."""
    parts = {key: _converted(content[key]) for key in ("task", "form", "encodings", "procedure") if key in content}
    return content | parts | {"version": 2, "custom_metric": _had_custom_metric(content)}


def _converted(value: Any) -> Any:
    if isinstance(value, list):
        return [_converted(item) for item in value]
    if not isinstance(value, dict) or not isinstance(value.get("type"), str):
        return value
    old_tag = value["type"]
    renamed = RENAMED_KEYS.get(old_tag, {})
    part = {renamed.get(key, key): _converted(item) for key, item in value.items()}
    if old_tag in UNTAGGED:
        del part["type"]
    elif old_tag == "Ridge" and "waves" in value and value["waves"] is None:
        part["type"] = "ridge"
        del part["frequencies"]
    else:
        part["type"] = TAGS.get(old_tag, old_tag)
    return part


def _had_custom_metric(content: dict[str, Any]) -> bool:
    """A run recorded a function as <name> among its options. `apply` recorded only the name."""
    metric, options = content.get("metric"), content.get("options")
    if content.get("method") == "apply":
        return isinstance(metric, str) and not NAMED_METRICS.fullmatch(metric)
    return isinstance(options, dict) and str(options.get("metric")).startswith("<")
