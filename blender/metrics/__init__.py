"""One record per metric, which carries its score, its losses and its decision. `catalogue.py` lists them."""

from blender.metrics.catalogue import METRICS
from blender.metrics.decisions import plain_decision
from blender.metrics.lookup import ignores_scale, metric_of, named, suited
from blender.metrics.losses import LossContext
from blender.metrics.record import Answer, Metric, Truth
from blender.metrics.scorer import Scorer, shown

__all__ = [
    "METRICS",
    "Answer",
    "LossContext",
    "Metric",
    "Scorer",
    "Truth",
    "ignores_scale",
    "metric_of",
    "named",
    "plain_decision",
    "shown",
    "suited",
]
