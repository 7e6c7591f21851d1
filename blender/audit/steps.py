"""What a step of the audit is given and what it returns, and the loop that runs the steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from blender.audit.subsample import Subsample
from blender.core.findings import Finding
from blender.core.library import Library, Model
from blender.core.task import Task
from blender.metrics import Metric


class Needs(Enum):
    """What a check needs. It is skipped on a task that cannot supply it."""

    NOTHING = auto()
    LISTS = auto()  # predictions that are ranked items
    NUMBERS = auto()  # predictions that are numbers or probabilities
    SUBSAMPLE = auto()  # numbers, and `Evidence.subsample`

    def met_by(self, task: Task) -> bool:
        if self is Needs.NOTHING:
            return True
        if self is Needs.LISTS:
            return task.lists
        return not task.lists


@dataclass(frozen=True)
class Evidence:
    """What every step is given. `library.sound` and `subsample` hold the models that the earlier steps passed."""

    library: Library
    keep: Sequence[str] = ()
    metric: Metric | None = None
    needs_test: bool = False  # a submission is to be made
    scale_free: bool = False  # the metric or the method does not depend on a model's scale
    _subsample: Subsample | None = None

    @property
    def subsample(self) -> Subsample:
        assert self._subsample is not None, "register this check with Needs.SUBSAMPLE"
        return self._subsample


@dataclass(frozen=True)
class Check:
    """A step that returns its new findings, and changes nothing."""

    run: Callable[[Evidence], list[Finding]]
    needs: Needs = Needs.NOTHING


@dataclass(frozen=True)
class Repair:
    """A step that returns a new library: with other values, rows or findings."""

    run: Callable[[Evidence], Library]


def run_steps(steps: Iterable[Check | Repair], given: Evidence) -> Library:
    """The subsample is drawn for the first check that needs it, and shared until a repair makes it stale."""
    library = given.library
    subsample: Subsample | None = None
    for step in steps:
        evidence = replace(given, library=library)
        if isinstance(step, Repair):
            library, subsample = step.run(evidence), None
        elif step.needs.met_by(library.task):
            if step.needs is Needs.SUBSAMPLE:
                subsample = subsample.without(library.left_out) if subsample else Subsample.of(library)
                evidence = replace(evidence, _subsample=subsample)
            library = library.with_findings(step.run(evidence))
    return library


def leave_out(kind: str, model: Model, symptom: str, remedy: str) -> Finding:
    """The finding that leaves a model out. `symptom` continues a sentence that starts with the model's name."""
    return Finding(kind, model.name, f"{model.place} {symptom}.", remedy, left_out=True)
