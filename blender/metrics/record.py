"""What a metric declares. Other code asks the record, and never which metric it is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from blender.core.arrays import Array
from blender.core.confusion import CountScore
from blender.core.decisions import Decision
from blender.core.spaces import SpaceName
from blender.core.task import Task
from blender.metrics.losses import LossFactory

Answer = Literal["number", "probability", "label", "list"]


class Truth(NamedTuple):
    """All that is known of the rows being scored."""

    task: Task
    y: Array
    weight: Array | None = None
    label_values: Array | None = None  # the classes as the caller's labels held them


Score = Callable[[Truth, Array], float]  # of answers (columns, rows), with its natural sign; NaN where not defined
# From fused scores, and the labels' expected values in the same shape. None leaves the plain decision.
DecisionLearner = Callable[[Truth, Array, Array], Decision | None]


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str
    answer: Answer | None  # what the submission holds; None for a user's function that takes scores as they are
    greater_is_better: bool
    score: Score
    suits: Callable[[Task], bool]

    # Fitting. The losses have no default: a metric without one of its own must name its stand-in.
    loss: LossFactory  # of an average in `space`
    stacking_loss: LossFactory  # of a stack: in `space` for numbers, and in the task's link for probabilities
    space: SpaceName = "plain"
    searched: bool = False  # the loss gives only a start, from which weights are searched on the score itself
    averages_ranks: bool = False  # without labels, a mean of ranks serves it better than a mean of scores

    # Deciding.
    learn_decision: DecisionLearner | None = None
    plain_is_best: bool = False  # on calibrated scores, so that only a blend of ranks needs its decision learned
    of_counts: CountScore | None = None  # its value from a confusion matrix of two classes, for a threshold curve

    # What reading and the audit may assume.
    task: type[Task] | None = None  # the kind of task that it implies; None where the data must tell
    order_only: bool = False  # unchanged by any rising function of the answers
    scale_free: bool = False  # unchanged when the answers are stretched or shifted
    non_negative: bool = False  # defined only for labels and answers of 0 or more
    ordinal: bool = False  # takes numeric labels as quantities, so that a column of whole numbers estimates them

    with_parameter: Callable[[str], Metric] | None = None  # for a name such as map@K: the record for the text after @
    k: int = 0  # the length of the lists that it scores
    custom: bool = False  # a user's function, which may be slow, and is never called from two threads at once

    @property
    def tuned(self) -> bool:
        """The best decision is not the plain one."""
        return self.learn_decision is not None and not self.plain_is_best
