"""From the options to a metric, and from a task to the metrics that suit it."""

from __future__ import annotations

from blender.core.errors import BlendError, unknown
from blender.core.options import Options
from blender.core.task import Task
from blender.metrics.catalogue import ALIASES, METRICS
from blender.metrics.custom import custom_metric
from blender.metrics.record import Metric


def metric_of(options: Options) -> Metric | None:
    if callable(options.metric):
        if options.direction is None:
            raise BlendError('A metric function needs its direction: add direction="maximize" or "minimize".')
        return custom_metric(options.metric, options.direction == "maximize", options.answer)
    if options.direction or options.answer:
        raise BlendError("direction= and answer= describe a metric function. Leave them out with a named metric.")
    return None if options.metric is None else named(options.metric)


def named(text: str) -> Metric:
    name, at, parameter = text.strip().lower().partition("@")
    name = name.replace("-", "_")
    metric = {key.partition("@")[0]: record for key, record in METRICS.items()}.get(ALIASES.get(name, name))
    if metric and metric.with_parameter:
        try:
            return metric.with_parameter(parameter)
        except ValueError as error:
            raise BlendError(f"--metric {text}: {error}.") from None
    if metric is None or at:
        raise unknown("metric", text, METRICS)
    return metric


def suited(task: Task) -> str:
    """The metrics that fit a task, for a message."""
    return ", ".join(name for name, metric in METRICS.items() if metric.suits(task))


def ignores_scale(metric: Metric | None, method: str) -> bool:
    """A model's scale cannot change the score."""
    return method == "rank" or bool(metric and metric.scale_free)
