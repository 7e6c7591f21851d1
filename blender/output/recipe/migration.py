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
SCALES = {"": "none", "softmax": "logit"}
UNKNOWN_COLUMNS: dict[str, Any] = {"columns": [], "id": [], "ids_from": None, "row_number": None, "first_row": 0}
LIST_RULES = ("log-position", "rrf", "borda")
NAMED_METRICS = re.compile(
    r"auc|gini|average_precision|logloss|brier|(balanced_)?accuracy|f1(_macro|_micro|_weighted)?|mcc|qwk"
    r"|r?mse|mae|medae|r2|rmsle|s?mape|pearson|spearman|(map|mrr|ndcg|recall)@\d+"
)


def from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """The keys that are not named here are the same in both formats."""
    parts: dict[str, Any] = {
        key: _converted(content[key]) for key in ("task", "form", "encodings", "procedure") if key in content
    }
    if isinstance(content.get("models"), list):
        parts["models"] = [_model(model, content) for model in content["models"]]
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


def _model(model: Any, content: dict[str, Any]) -> Any:
    """Format 1 named a model's files but not their columns, and gave the order of unnamed ones as a permutation."""
    old_keys = ("files", "column", "scale", "order")
    try:
        files, column, scale, order = (model[key] for key in old_keys)
        holds = _holds(order, content["task"])
        layout = "list" if content["task"]["kind"] == "lists" and content["method"] in LIST_RULES else "columns"
        sources = [{"file": file, "holds": holds, "layout": layout} | UNKNOWN_COLUMNS for file in files or [""]]
        scale = SCALES.get(scale, scale.removeprefix("x"))
    except (AttributeError, LookupError, TypeError, ValueError):
        return model
    if not (isinstance(files, list) and isinstance(order, list)):
        return model
    return {key: value for key, value in model.items() if key not in old_keys} | {
        "sources": sources,
        "label": column,
        "scale": scale,
    }


def _holds(order: list[int], task: dict[str, Any]) -> list[str]:
    """A lone column of two classes was always the positive one's, whatever its title."""
    if task["kind"] == "binary" and len(task["targets"]) == 1 and not order:
        return task["classes"][1:]
    outputs = task["classes"] if task["kind"] == "multiclass" else task["targets"]
    return [outputs[order.index(column)] for column in range(len(outputs))] if order else []


def _had_custom_metric(content: dict[str, Any]) -> bool:
    """A run recorded a function as <name> among its options. `apply` recorded only the name."""
    metric, options = content.get("metric"), content.get("options")
    if content.get("method") == "apply":
        return isinstance(metric, str) and not NAMED_METRICS.fullmatch(metric)
    return isinstance(options, dict) and str(options.get("metric")).startswith("<")
