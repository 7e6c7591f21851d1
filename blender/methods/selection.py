"""Which method runs on which models, and whether the options make sense for it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from blender.audit import originals
from blender.core.arrays import Array
from blender.core.errors import BlendError, some, unknown
from blender.core.findings import Finding
from blender.core.library import Library, Model
from blender.core.options import Options, flag
from blender.core.task import Task
from blender.methods import METHODS
from blender.metrics import Metric, suited

METHOD_OPTIONS = frozenset().union(*(method.options for method in METHODS.values()))
LABEL_OPTIONS = {"calibrate", "calibrate_models", "folds", "groups", "time", "holdout", "repeats", "sample_weight"}
SIGNED_METHODS = ("mean", "logit", "rank")  # those that make sense with a negative weight
SHOWN_REASONS = 10  # a screenful


@dataclass(frozen=True)
class Selection:
    method: str  # the one that runs, which under `auto` may be another than was asked for
    members: list[Model]
    weights: Array  # for a method that fits none; they sum to 1
    findings: list[Finding]  # of the models that cannot be used
    notes: list[str]


def check_options(options: Options) -> None:
    """Before anything is read."""
    if options.method not in METHODS:
        raise unknown("method", options.method, METHODS)
    if ignored := (options.given() & METHOD_OPTIONS) - METHODS[options.method].options:
        option = min(ignored)
        takers = [name for name, method in METHODS.items() if option in method.options and name != "auto"]
        raise BlendError(
            f"{flag(option)} has no effect under --method {options.method}. Use it with {some(takers, 12)}."
        )
    for option, needed in (("feature_weighted", "features"), ("study", "storage")):
        if option in options.given() and getattr(options, needed) is None:
            raise BlendError(f"{flag(option)} needs {flag(needed)}.")
    if options.meta not in (None, "linear") and options.feature_weighted:
        raise BlendError("--feature-weighted is a form of the linear meta-learner. Leave out --meta.")


def select(library: Library, options: Options, metric: Metric | None) -> Selection:
    name, notes = _choose_method(library, options, metric)
    _check_labels_and_metric(name, library, options, metric)
    _check_suits_task(name, library.task, options)
    if options.weights:
        members, findings = _named_members(library, options.weights, name)
        weights = np.array([options.weights[model.name] for model in members])
    else:
        members, findings = _usable_members(library, options, name)
        weights = np.ones(len(members))
    _check_members(name, members, options)
    if name == "rank":
        _check_ranks_can_be_decided(library, members, metric)
    return Selection(name, members, weights / weights.sum(), findings, notes)


def _choose_method(library: Library, options: Options, metric: Metric | None) -> tuple[str, list[str]]:
    """`auto` stands for an unfitted method where there is nothing to learn from, or the weights are given."""
    if options.method != "auto" or (library.y is not None and not options.weights):
        return options.method, []
    if ignored := (options.given() & METHOD_OPTIONS) - {"weights"}:
        raise BlendError(
            f"{flag(min(ignored))} needs a blend that is fitted on OOF predictions and labels, without --weights."
        )
    name = _unfitted_method(library, options, metric)
    cause = "the weights are given" if options.weights else "there are no OOF predictions and labels to learn from"
    return name, [f"{name}, since {cause}"]


def _unfitted_method(library: Library, options: Options, metric: Metric | None) -> str:
    wants_labels = library.form.labels
    if library.task.lists:
        return "vote" if wants_labels else "log-position"
    if wants_labels and all(side.hard for model in library.sound for side in model.sides):
        return "vote"
    if metric and metric.averages_ranks and not options.weights:
        return "rank"
    return "mean"


def _check_suits_task(name: str, task: Task, options: Options) -> None:
    if not METHODS[name].suits(task):
        suiting = [other for other, method in METHODS.items() if method.suits(task)]
        raise BlendError(f"--method {name} does not suit {task.kind} predictions. These do: {', '.join(suiting)}.")
    for how in (options.calibrate, options.calibrate_models):
        if how and (task.lists or (how == "temperature" and not task.probabilities)):
            raise BlendError(
                f"Calibration by {how} does not suit {task.kind} predictions. Leave it out, or choose another."
            )
    if options.negative and task.lists:
        raise BlendError("--negative does not suit lists: a missing item would count in its favour. Leave it out.")


def _check_labels_and_metric(name: str, library: Library, options: Options, metric: Metric | None) -> None:
    fitted, label_options = METHODS[name].fit is not None, options.given() & LABEL_OPTIONS
    if not fitted and not label_options:
        return
    if library.y is None:
        needing = f"--method {name}" if fitted else flag(min(label_options))
        raise BlendError(
            f"{needing} needs OOF predictions with their labels, and none were found. "
            "Name them with --oof and --train, or blend the test files alone with --method mean."
        )
    if metric is None:
        raise BlendError(
            f"Fitting and scoring need --metric, which files cannot tell. These suit the data: {suited(library.task)}."
        )
    if fitted and library.by_position and any(finding.kind == "misaligned" for finding in library.findings):
        raise BlendError(
            f"The OOFs ({some((model.place for model in library.models), 1)}) agree with each other but not with the "
            "labels, and have no ids: they are probably in another row order. Save them with ids, or use --method mean."
        )


def _usable_members(library: Library, options: Options, name: str) -> tuple[list[Model], list[Finding]]:
    findings = []
    if METHODS[name].fit:
        _check_pairing(library)
        remedy = "To use it, give it a fixed weight with --weights."
        findings = [
            Finding("unpaired", model.name, f"{model.place} has no OOF to learn from.", remedy, left_out=True)
            for model in library.sound
            if not model.oof
        ]
    library = library.with_findings(findings)
    members = library.sound
    if not members:
        reasons = [f"{finding.message} {finding.remedy}" for finding in library.findings if finding.left_out]
        lines = ["No model is left to blend.", *reasons[:SHOWN_REASONS], "To use one all the same, add --keep NAME."]
        raise BlendError("\n".join(lines))
    if options.method == "auto":
        copies = originals(members)
        members = [model for model in members if model.name not in copies]
    return members, findings


def _check_pairing(library: Library) -> None:
    """Test files without an OOF are left out only if that leaves something to blend."""
    test_only = [model.place for model in library.sound if not model.oof]
    pairs = sum(1 for model in library.models if model.oof and model.test)
    if not test_only or pairs >= 2:
        return
    lines = [
        f"Only {pairs} of the models have both an OOF and a test file, so the pairing has probably failed.",
        f"Test files without an OOF: {some(test_only)}",
    ]
    if oof_only := [model.place for model in library.models if not model.test]:
        lines.append(f"OOFs without a test file: {some(oof_only)}")
    lines.append("Name each pair alike, list the models in blend.toml, or use --method mean or --weights.")
    raise BlendError("\n".join(lines))


def _named_members(library: Library, weights: dict[str, float], method: str) -> tuple[list[Model], list[Finding]]:
    known = [model.name for model in library.models]
    for name, weight in weights.items():
        if name not in known:
            raise unknown("model for --weights named", name, known)
        for finding in library.findings:
            if finding.model == name and finding.left_out and weight:
                keep = "" if finding.kind in ("unpaired", "infinite") else f", or add --keep {name}"
                raise BlendError(f"--weights names {name}, but {finding.message} Take it out of --weights{keep}.")
        if weight < 0 and method not in SIGNED_METHODS:
            raise BlendError(f"--weights: {name} has a negative weight, which --method {method} cannot take.")
    findings = [
        Finding("unnamed", model.name, f"{model.name} is not named in --weights.", left_out=True)
        for model in library.sound
        if model.name not in weights
    ]
    return [model for model in library.models if weights.get(model.name)], findings


def _check_members(name: str, members: list[Model], options: Options) -> None:
    label_options = options.given() & LABEL_OPTIONS
    for model in members:
        if label_options and not model.oof:
            option = flag(min(label_options))
            how = "take the model out of --weights" if options.weights else "leave its file out with --exclude"
            raise BlendError(
                f"{option} needs an OOF for every model in the blend, and {model.place} has none. "
                f"Drop {option}, or {how}."
            )
        if name == "geometric" and min(side.bounds[0] for side in model.sides) < 0:
            raise BlendError(f"{model.place} holds negative values, which have no geometric mean. Use --method mean.")


def _check_ranks_can_be_decided(library: Library, members: list[Model], metric: Metric | None) -> None:
    """Ranks are uniform, so without a learned threshold half of the rows would be called positive."""
    wants_labels = metric.answer == "label" if metric and metric.answer else library.form.labels
    can_learn = metric is not None and library.y is not None and all(model.oof for model in members)
    if wants_labels and not can_learn:
        raise BlendError(
            "--method rank gives labels only by a threshold, and learning one needs --metric, labels, and an OOF for "
            "every model in the blend. Use --method mean or --method vote."
        )
