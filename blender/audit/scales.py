"""Test predictions that are on another scale than their OOF, or than they were when a recipe was made."""

from __future__ import annotations

from dataclasses import replace
from statistics import median_low

import numpy as np

from blender.audit.steps import Evidence
from blender.core.arrays import Array, subsample
from blender.core.distributions import FEWEST_ROWS, are_probabilities, bounded, drift, medians, quantiles, same_range
from blender.core.errors import BlendError
from blender.core.findings import Finding
from blender.core.library import Library, Model, Side
from blender.core.scales import OF_ONE_CLASS
from blender.core.task import Task

FAR_OFF = 20  # a distance that no drift explains, or this many times that of the other models
EXPLODED = 1e12  # values beyond this get a finding of their own
MAX_RANKED_ROWS = 100_000

SLACK = 3  # times the recorded range, on either side of it
MOST_OUTSIDE = 0.05
MOST_BEYOND_RANGE = 0.5
WILD = 100
SHRUNK = 10


def off_scale(evidence: Evidence) -> list[Finding]:
    library = evidence.library
    pairs = {one.name: (one.oof, one.test) for one in library.sound if one.oof and one.test and not one.test.hard}
    if library.task.probabilities:
        causes = {name: _not_probabilities(*pair) for name, pair in pairs.items()}
    else:
        causes = {} if evidence.scale_free else _far_off(pairs)
    remedy = "Save it on the target's scale."
    return [
        Finding("mismatch", name, f"{pairs[name][1].entry.place} is not on its OOF's scale: {cause}.", remedy, True)
        for name, cause in causes.items()
        if cause
    ]


def _not_probabilities(oof: Side, test: Side) -> str:
    if same_range(test.bounds, oof.bounds):
        return ""
    low, high = test.bounds
    if (low < 0 or high > 1) and np.isfinite([low, high]).all() and not are_probabilities(bounded(test.values)):
        return f"its values, from {low:.4g} to {high:.4g}, are neither probabilities nor log-odds"
    return ""


def _far_off(pairs: dict[str, tuple[Side, Side]]) -> dict[str, str]:
    drifts = {name: _drift(oof, test) for name, (oof, test) in pairs.items()}
    causes = {}
    for name, own in drifts.items():
        if own <= FAR_OFF:
            continue
        others = [size for other, size in drifts.items() if other != name]
        if not others or own > FAR_OFF * median_low(others):
            of_oof, of_test = (medians(quantiles(side.values))[0, 0] for side in pairs[name])
            causes[name] = f"its values are about {of_test:.4g}, against {of_oof:.4g}"
    return causes


def _drift(oof: Side, test: Side) -> float:
    """0 where a check of its own will name the fault."""
    if same_range(test.bounds, oof.bounds):
        return 0.0
    rows, own, reference = test.values.shape[1], quantiles(test.values), quantiles(oof.values)
    if not np.ptp(reference) or (rows >= FEWEST_ROWS and not np.ptp(own)) or np.abs(own).max() >= EXPLODED:
        return 0.0
    return drift(own, reference, rows)


def harden_oofs(evidence: Evidence) -> Library:
    """A blend learned on probabilities must not be fed labels, so such a model's OOF is turned into labels too."""
    library, left_out = evidence.library, evidence.library.left_out
    if not library.task.probabilities:
        return library
    models, findings = [], []
    for model in library.models:
        oof, test = model.oof, model.test
        mixed = oof and test and test.hard and not oof.hard and model.name not in left_out
        if oof and test and mixed and test.values.shape[1] >= FEWEST_ROWS and np.ptp(test.values):
            model = replace(model, oof=replace(oof, values=_hardened(oof.values, test.values, library.task), hard=True))
            message = (
                f"{model.place} has probabilities for its OOF but labels for its test rows; both are used as labels."
            )
            findings.append(Finding("labels", model.name, message, "Save its test probabilities: they blend better."))
        models.append(model)
    return replace(library, models=tuple(models)).with_findings(findings)


def _hardened(oof: Array, test: Array, task: Task) -> Array:
    """Two classes are cut so that the positive one is as common as in the test file."""
    if task.exclusive:
        return task.spread_out(oof.argmax(axis=0)[None])
    some = oof[:, subsample(oof.shape[1], MAX_RANKED_ROWS)]
    cuts = [[np.quantile(column, 1 - share)] for column, share in zip(some, test.mean(axis=1), strict=True)]
    return (oof > np.array(cuts)).astype(float)


def check_recorded_range(model: Model, recorded: tuple[float, float] | None, task: Task) -> None:
    """Under `apply`, where there is no OOF to compare with. Format 1 has no range for probabilities."""
    side = model.sides[0]
    if task.lists:
        return
    low, high = recorded or (0.0, 1.0)
    if task.probabilities:
        floor, ceiling = -0.5, 1.5
    else:
        slack = SLACK * (high - low) or abs(high)
        floor, ceiling = low - slack, high + slack
    enough = side.values.shape[1] >= FEWEST_ROWS
    wild = np.abs(side.bounds).max() > WILD * max(abs(floor), abs(ceiling))
    shrunk = enough and task.numeric and low > 0 and side.bounds[1] < low / SHRUNK
    outside = np.mean((side.values < floor) | (side.values > ceiling)) > MOST_OUTSIDE
    if enough and side.entry.scale.transform in OF_ONE_CLASS:  # any value becomes a probability, if an extreme one
        outside = np.mean((side.values < low) | (side.values > high)) > MOST_BEYOND_RANGE
    if wild or shrunk or outside:
        raise BlendError(
            f"{model.place} runs from {side.bounds[0]:.4g} to {side.bounds[1]:.4g}, but the recipe was made with "
            f"values from {low:.4g} to {high:.4g}. Save it on the scale that it had then."
        )
    if enough and task.probabilities and _were_probabilities(side, low, high, task):
        raise BlendError(
            f"{model.place} holds probabilities, but when the recipe was made it had to be "
            f"{side.entry.scale.describe()}. Save it on the scale that it had then, or blend again."
        )


def _were_probabilities(side: Side, low: float, high: float, task: Task) -> bool:
    """They all lie where the conversion takes [0, 1], as the recorded ones did not."""
    scale = side.entry.scale
    if not scale or scale.transform in ("counts", *OF_ONE_CLASS):
        return False
    per_class = len(side.entry.sources[0].columns) == len(task.classes) and len(task.targets) == 1
    corners = np.eye(len(task.classes)) if per_class else np.array([[0.0, 1.0]])
    images = scale.convert(corners, per_class)
    if side.entry.sources[0].holds == task.classes[:1]:
        images = 1 - images
    floor, ceiling = images.min() - 1e-9, images.max() + 1e-9
    return bool(floor <= side.bounds[0] and side.bounds[1] <= ceiling and (low < floor or high > ceiling))
