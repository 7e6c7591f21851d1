"""Every method by its name, with what it needs of a task and the options that it takes."""

from __future__ import annotations

from functools import partial

from blender.core.task import Task
from blender.methods import auto, averages, fusion, search, stack, weights
from blender.methods.base import Method

FIXED = frozenset({"weights"})
SELECTION = frozenset({"max_models", "prune"})
SEARCH = frozenset({"negative", "trials", "timeout", "storage", "study"})
STACKING = frozenset({"meta", "disagreement", "features", "feature_weighted"})


def any_task(task: Task) -> bool:
    return True


def has_scores(task: Task) -> bool:
    return not task.lists


def has_probabilities(task: Task) -> bool:
    return task.probabilities


def has_classes(task: Task) -> bool:
    return bool(task.classes)


def has_lists(task: Task) -> bool:
    return task.lists


METHODS: dict[str, Method] = {
    "auto": Method(any_task, fit=auto.auto, options=FIXED | SELECTION | {"features"}, select=auto.select),
    "mean": Method(has_scores, averages.mean, options=FIXED),
    "median": Method(has_scores, averages.median, options=FIXED),
    "geometric": Method(has_scores, averages.geometric, options=FIXED),
    "logit": Method(has_probabilities, averages.logit, options=FIXED),
    "rank": Method(has_scores, averages.rank, options=FIXED),
    "vote": Method(has_classes, fusion.vote, options=FIXED),
    "log-position": Method(has_lists, partial(fusion.fuse, "log-position"), options=FIXED),
    "rrf": Method(has_lists, partial(fusion.fuse, "rrf"), options=FIXED),
    "borda": Method(has_lists, partial(fusion.fuse, "borda"), options=FIXED),
    "weights": Method(any_task, fit=weights.weights, options=SELECTION | {"negative"}, select=weights.select),
    "hill-climb": Method(any_task, fit=weights.hill_climb, options=frozenset({"max_models", "negative"})),
    "optuna": Method(any_task, fit=search.search, options=SELECTION | SEARCH, select=weights.select, threads=False),
    "stack": Method(has_scores, fit=stack.stack, options=SELECTION | STACKING, select=stack.select),
}
