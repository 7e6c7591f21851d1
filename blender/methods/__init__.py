"""The registry of methods. A new one is a module and a line here."""

from __future__ import annotations

from functools import partial

from blender.methods import auto, averages, fusion, pruning, search, stack, weights
from blender.methods.base import NUMERIC, Method

EVERY_KIND = (*NUMERIC, "lists")
FIXED = frozenset({"weights"})
SELECTION = frozenset({"max_models", "prune"})
SEARCH = frozenset({"negative", "trials", "timeout", "storage", "study"})
STACKING = frozenset({"meta", "disagreement", "features", "feature_weighted"})

METHODS: dict[str, Method] = {
    "auto": Method(EVERY_KIND, fit=auto.auto, options=FIXED | SELECTION | {"features"}, select=auto.select),
    "mean": Method(NUMERIC, averages.mean, options=FIXED),
    "median": Method(NUMERIC, averages.median, options=FIXED),
    "geometric": Method(NUMERIC, averages.geometric, options=FIXED),
    "logit": Method(("binary", "multiclass"), averages.logit, options=FIXED),
    "rank": Method(NUMERIC, averages.rank, options=FIXED),
    "vote": Method(EVERY_KIND, fusion.vote, options=FIXED),
    **{str(rule): Method(("lists",), partial(fusion.fuse, rule), options=FIXED) for rule in fusion.RULES},
    "weights": Method(EVERY_KIND, fit=weights.weights, options=SELECTION | {"negative"}, select=weights.select),
    "hill-climb": Method(EVERY_KIND, fit=weights.hill_climb, options=frozenset({"max_models", "negative"})),
    "optuna": Method(EVERY_KIND, fit=search.search, options=SELECTION | SEARCH, select=weights.select, threads=False),
    "stack": Method(NUMERIC, fit=stack.stack, options=SELECTION | STACKING, select=pruning.select),
}
