"""Which method runs on which models, and whether the options make sense for it."""

from __future__ import annotations

import numpy as np

from blender.audit.likeness import originals
from blender.core.arrays import Array
from blender.core.errors import BlendError, some, unknown
from blender.core.findings import Finding
from blender.core.library import Library, Model
from blender.core.options import Options, flag
from blender.methods import METHODS
from blender.metrics import Metric, suited

METHOD_OPTIONS = frozenset().union(*(method.options for method in METHODS.values()))
LABEL_OPTIONS = {"calibrate", "calibrate_models", "folds", "groups", "time", "holdout", "repeats", "sample_weight"}


def check_options(options: Options) -> None:
    """Before anything is read."""
    if options.method not in METHODS:
        raise unknown("method", options.method, METHODS)
    for option in sorted(options.given() & METHOD_OPTIONS - METHODS[options.method].options):
        takers = [name for name, method in METHODS.items() if option in method.options and name != "auto"]
        raise BlendError(
            f"{flag(option)} has no effect under --method {options.method}. Use it with {some(takers, 12)}."
        )
    for option, needed in (("feature_weighted", "features"), ("study", "storage")):
        if option in options.given() and getattr(options, needed) is None:
            raise BlendError(f"{flag(option)} needs {flag(needed)}.")
    if options.meta not in (None, "linear") and options.feature_weighted:
        raise BlendError("--feature-weighted is a form of the linear meta-learner. Leave out --meta.")


def choose_method(library: Library, options: Options, metric: Metric | None) -> str:
    """`auto` stands for an unfitted method where there is nothing to learn from, or the weights are given."""
    task, name = library.task, options.method
    if name == "auto" and (library.y is None or options.weights):
        hard = all(side.hard for model in library.sound for side in model.sides)
        if task.kind == "lists":
            name = "vote" if library.form.labels else "log-position"
        elif hard and library.form.labels:
            name = "vote"
        else:
            name = "rank" if metric and metric.loss == "auc" and not options.weights else "mean"
        if unused := options.given() & METHOD_OPTIONS - {"weights"}:
            raise BlendError(
                f"{flag(min(unused))} needs a blend that is fitted on OOF predictions and labels, without --weights."
            )
    method = METHODS[name]
    if task.kind not in method.kinds or (name == "vote" and not task.classes):
        suiting = [other for other, m in METHODS.items() if task.kind in m.kinds and (other != "vote" or task.classes)]
        raise BlendError(f"--method {name} does not suit {task.kind} predictions. These do: {', '.join(suiting)}.")
    needing = [f"--method {name}"] * bool(method.fit) + [
        flag(option) for option in sorted(options.given() & LABEL_OPTIONS)
    ]
    if needing and library.y is None:
        raise BlendError(
            f"{needing[0]} needs OOF predictions with their labels, and none were found. "
            "Name them with --oof and --train, or blend the test files alone with --method mean."
        )
    if needing and metric is None:
        raise BlendError(
            f"Fitting and scoring need --metric, which files cannot tell. These suit the data: {suited(task)}."
        )
    if method.fit and library.by_position and any(finding.kind == "misaligned" for finding in library.findings):
        raise BlendError(
            f"The OOFs ({some((model.place for model in library.models), 1)}) agree with each other but not with the "
            "labels, and have no ids: they are probably in another row order. Save them with ids, or use --method mean."
        )
    for how in {options.calibrate, options.calibrate_models} - {None}:
        if task.kind == "lists" or (how == "temperature" and not task.probabilities):
            raise BlendError(
                f"Calibration by {how} does not suit {task.kind} predictions. Leave it out, or choose another."
            )
    if options.negative and task.kind == "lists":
        raise BlendError("--negative does not suit lists: a missing item would count in its favour. Leave it out.")
    return name


def choose_members(library: Library, options: Options, name: str) -> tuple[list[Model], Array]:
    """The models to blend and their fixed weights. Those that cannot be used get a finding."""
    if options.weights:
        members, shares = _named(library, options.weights, name)
    else:
        if METHODS[name].fit or options.given() & LABEL_OPTIONS:
            _leave_out_test_only(library, fitted=bool(METHODS[name].fit))
        members = library.sound
        if options.method == "auto":
            copies = originals(members)
            members = [model for model in members if model.name not in copies]
        shares = np.ones(len(members))
    if not members:
        reasons = "\n".join(
            f"{finding.message} {finding.remedy}" for finding in library.findings[:10] if finding.left_out
        )
        raise BlendError(f"No model is left to blend.\n{reasons}\nTo use one all the same, add --keep NAME.")
    for model in members if name == "geometric" else ():
        if min(side.bounds[0] for side in model.sides) < 0:
            raise BlendError(f"{model.place} holds negative values, which have no geometric mean. Use --method mean.")
    return members, shares / shares.sum()


def _leave_out_test_only(library: Library, fitted: bool) -> None:
    alone = [model for model in library.sound if not model.oof]
    pairs = [model for model in library.models if model.oof and model.test]
    if alone and fitted and len(pairs) < 2:
        oofs = [model.place for model in library.models if not model.test]
        raise BlendError(
            f"Only {len(pairs)} of the models have both an OOF and a test file, so the pairing has probably failed.\n"
            f"Test files without an OOF: {some(model.place for model in alone)}\n"
            + f"OOFs without a test file: {some(oofs)}\n" * bool(oofs)
            + "Name each pair alike, list the models in blend.toml, or use --method mean or --weights."
        )
    for model in alone:
        remedy = "To use it, give it a fixed weight with --weights."
        library.findings.append(
            Finding("unpaired", model.name, f"{model.place} has no OOF to learn from.", remedy, left_out=True)
        )


def _named(library: Library, weights: dict[str, float], method: str) -> tuple[list[Model], Array]:
    models = {model.name: model for model in library.models}
    for name, weight in weights.items():
        if name not in models:
            raise unknown("model for --weights named", name, models)
        for finding in library.findings:
            if finding.model == name and finding.left_out and weight:
                keep = "" if finding.kind in ("unpaired", "infinite") else f", or add --keep {name}"
                raise BlendError(f"--weights names {name}, but {finding.message} Take it out of --weights{keep}.")
        if weight < 0 and method not in ("mean", "logit", "rank"):
            raise BlendError(f"--weights: {name} has a negative weight, which --method {method} cannot take.")
    for model in library.sound:
        if model.name not in weights:
            library.findings.append(
                Finding("unnamed", model.name, f"{model.name} is not named in --weights.", left_out=True)
            )
    members = [model for model in library.models if weights.get(model.name)]
    return members, np.array([weights[model.name] for model in members])
