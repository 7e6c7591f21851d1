"""The scale that each side was saved on: where the evidence is clear, and each side on its own."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import Array
from blender.core.distributions import (
    COMPARED_ROWS,
    FEWEST_ROWS,
    are_probabilities,
    bounded,
    distance,
    drift,
    medians,
    quantiles,
    same_range,
)
from blender.core.errors import BlendError, unknown
from blender.core.manifest import SIDES, ModelEntry, SideEntry, SideName
from blender.core.options import Options
from blender.core.remarks import Problem, Remark
from blender.core.scales import CONVERSIONS, FACTORS, LOGS, NO_SCALE, Scale
from blender.core.statistics import correlation
from blender.core.task import Task
from blender.discovery.columns.first_rows import SUM_TOLERANCE
from blender.discovery.meaning.scale_evidence import close_match, scale_against_labels
from blender.discovery.survey.candidates import Goal
from blender.loading import Rows, read_predictions

MOST_COLUMNS_JUDGED = 20
LARGEST_LOG_ODDS = 30  # beyond it, probabilities round to 0 or 1 and lose their order
USUAL_LOG_ODDS = 50  # a median beyond this is not one of log-odds
UNLIKE_OOF = 1.5  # distances, as `distributions.distance` measures them
UNLIKE_OTHERS = 6
UNLIKE_ON_FEW_ROWS = 1_000
EXPLODED = 1e12  # values beyond this are the audit's business
RESIDUAL_CORRELATION = 0.5

Key = tuple[str, SideName]
Scales = dict[Key, Scale]


@dataclass(frozen=True)
class ScaleEvidence:
    task: Task
    models: Sequence[ModelEntry]
    rows: Mapping[SideName, Rows]
    goal: Goal
    labels: Array | None  # on the rows of the OOFs' previews, or without OOFs on any rows
    previews: Mapping[Key, Array]  # of the sides that hold scores

    def values(self, name: str, side: SideName) -> Array | None:
        return self.previews.get((name, side))

    def problem(self, model: ModelEntry, side: SideName, cause: str) -> Problem:
        entry = model.sides[side]
        files = tuple(filter(self.rows[side].catalog.is_file, entry.files))
        remedy = f"Say what it is with --scale {model.name}=HOW (log, log1p, sqrt, logit, a factor, or none)."
        return Problem(entry.place, f"{cause}. {remedy}", files, side)


def with_scales(
    models: Sequence[ModelEntry],
    task: Task,
    rows: Mapping[SideName, Rows],
    labels: Array | None,
    options: Options,
    goal: Goal,
    remarks: list[Remark],
) -> list[ModelEntry]:
    for name in options.scale.keys() - {model.name for model in models}:
        raise unknown("model for --scale named", name, [model.name for model in models])
    if task.lists:
        if options.scale:
            raise BlendError("--scale has no effect on lists. Leave it out.")
        return list(models)
    evidence = ScaleEvidence(
        task, models, rows, goal, None if labels is None else bounded(labels), _previews(models, task, rows)
    )
    scales = _stated(evidence, options)
    found: list[Remark] = []
    for model in models:
        if task.probabilities:
            scales |= _of_probabilities(evidence, model, scales, found)
        elif model.oof:
            scales |= _of_numbers(evidence, model, scales, found)
    if task.numeric:
        scales |= _of_tests_alone(evidence, scales, found)

    # A model that will not be used cannot spoil the blend.
    unused = [
        one for one in models if (goal.needs_test and "test" in rows and not one.test) or one.name in options.keep
    ]
    if options.weights:
        unused += [one for one in models if not options.weights.get(one.name)]
    spared = {entry.place for model in unused for entry in model.sides.values()}
    remarks += [one for one in found if not (isinstance(one, Problem) and one.place in spared)]

    def scaled(model: ModelEntry) -> ModelEntry:
        return model.with_sides(lambda side, entry: replace(entry, scale=scales.get((model.name, side), NO_SCALE)))

    return list(map(scaled, models))


def _previews(models: Sequence[ModelEntry], task: Task, rows: Mapping[SideName, Rows]) -> dict[Key, Array]:
    previews = {}
    few = {side: own.subsample(COMPARED_ROWS) for side, own in rows.items()}
    for model in models:
        for side, entry in model.sides.items():
            try:
                saved = read_predictions(entry.sources, task, few[side])
            except BlendError:
                continue  # loading names the fault
            if not ((saved.hard or saved.per_class) if task.numeric and task.classes else saved.hard):
                previews[model.name, side] = bounded(saved.values)
    return previews


def _stated(evidence: ScaleEvidence, options: Options) -> Scales:
    """A model's one scale holds for both sides, unless one of them is plainly on the target's scale already."""
    scales: Scales = {}
    for model in evidence.models:
        in_file = options.models.get(model.name)
        both = options.scale.get(model.name) or (in_file.scale if in_file else None)
        for side in model.sides:
            own = None if model.name in options.scale or not in_file else getattr(in_file, f"{side}_scale")
            if text := own or both:
                scales[model.name, side] = Scale.parse(text)
        oof, test = evidence.values(model.name, "oof"), evidence.values(model.name, "test")
        if model.name in options.scale and oof is not None and test is not None and len(oof) == len(test) == 1:
            scale, rows = scales[model.name, "oof"], test.shape[1]
            saved = {"oof": quantiles(oof), "test": quantiles(test)}
            converted = {side: scale.convert(own) for side, own in saved.items()}
            if distance(converted["test"], converted["oof"], rows) > UNLIKE_OOF:
                for side, other in (SIDES, SIDES[::-1]):
                    if distance(saved[side], converted[other], rows) < UNLIKE_OOF:
                        scales[model.name, side] = NO_SCALE
    return scales


def _of_probabilities(evidence: ScaleEvidence, model: ModelEntry, stated: Scales, problems: list[Remark]) -> Scales:
    scales: Scales = {}
    for side, entry in model.sides.items():
        values = evidence.values(model.name, side)
        if values is None or (model.name, side) in stated:
            continue
        values = values[:, np.isfinite(values).all(axis=0)]
        filled = values[:, (values != 0).any(axis=0) & (values != -1).any(axis=0)]  # without placeholders
        if not filled.size or (not evidence.task.exclusive and are_probabilities(values)):
            continue
        of_oof = (stated | scales).get((model.name, "oof"), NO_SCALE)
        scale = _scale_of_scores(evidence, filled, entry, side, of_oof)
        if scale is not None:
            scales[model.name, side] = scale
        elif side == "oof" or not model.oof:  # a test file beside a sound OOF is one bad model, for the audit
            cause = f"its values, from {values.min():.4g} to {values.max():.4g}, are neither probabilities nor log-odds"
            problems.append(evidence.problem(model, side, cause))
    return scales


def _scale_of_scores(
    evidence: ScaleEvidence, values: Array, entry: SideEntry, side: SideName, of_oof: Scale
) -> Scale | None:
    """None if they are on no scale that the goal can use."""
    low, high, scale_free = values.min(), values.max(), evidence.goal.scale_free
    if evidence.task.exclusive and low >= 0:
        unnormalised = np.median(np.abs(values.sum(axis=0) - 1)) > SUM_TOLERANCE
        return Scale("counts") if unnormalised and (high > 1 + SUM_TOLERANCE or not scale_free) else NO_SCALE
    if are_probabilities(values):
        return NO_SCALE
    if low < 0:
        if of_oof.transform == "logit":
            return of_oof
        if scale_free and max(-low, high) > LARGEST_LOG_ODDS and (spread := float(values.std())) > 0:
            return Scale("logit", min(10.0 ** -math.ceil(math.log10(spread)), 1.0))  # margins: only their order counts
        return Scale("logit") if np.median(np.abs(values)) < USUAL_LOG_ODDS else None
    if 10 < high <= 100 and _are_percentages(values, evidence.labels):
        return Scale(factor=0.01)
    if not scale_free:
        return None
    highest = float(np.nanmax(read_predictions(entry.sources, evidence.task, evidence.rows[side]).values))
    return Scale(factor=1 / highest) if math.isfinite(highest) else None


def _are_percentages(values: Array, labels: Array | None) -> bool:
    """Their mean is within a factor of three of the positive class's share, or of the other's."""
    if labels is None:
        return True
    share = float(np.nanmean(labels))
    return any(own / 3 < values.mean() / 100 < own * 3 for own in (share, 1 - share))


def _of_numbers(evidence: ScaleEvidence, model: ModelEntry, stated: Scales, problems: list[Remark]) -> Scales:
    """The OOF against the labels, and the test file against the OOF."""
    oof, test = evidence.values(model.name, "oof"), evidence.values(model.name, "test")
    if oof is None or evidence.labels is None:
        return {}
    y = evidence.labels
    filled = np.isfinite(oof).all(axis=0) & np.isfinite(y).all(axis=0)
    if (unblank := filled & (oof != 0).any(axis=0) & (oof != -1).any(axis=0)).any():
        filled = unblank
    scales = {(model.name, "oof"): stated.get((model.name, "oof"), NO_SCALE)}
    if (model.name, "oof") not in stated:
        own = [
            scale_against_labels(*pair) for pair in zip(oof[:MOST_COLUMNS_JUDGED, filled], y[:, filled], strict=False)
        ]
        kinds = {str(scale).removesuffix("1p") for scale in own}  # log and log1p cannot always be told apart
        if own[0] is not None and len(kinds) == 1:
            scales[model.name, "oof"] = own[0]
        elif not (evidence.goal.scale_free or _is_residual(evidence, oof, y)):
            odd = next(column for column, scale in enumerate(own) if scale != NO_SCALE)
            what = f"its values for {evidence.task.targets[odd]} are" if len(y) > 1 else "its values are"
            sizes = f"about {np.median(oof[odd, filled]):.4g} and the labels about {np.median(y[odd, filled]):.4g}"
            problems.append(evidence.problem(model, "oof", f"{what} {sizes}, and no usual conversion fits"))
    if test is not None and (model.name, "test") not in stated:
        of_oof = scales[model.name, "oof"]
        if of_oof or not same_range((test.min(), test.max()), (oof.min(), oof.max())):
            scales[model.name, "test"] = _test_against_oof(quantiles(test), quantiles(oof), of_oof, test.shape[1])
    return scales  # type: ignore[return-value]


def _is_residual(evidence: ScaleEvidence, oof: Array, y: Array) -> bool:
    """The labels less some model's predictions: the audit names it for what it is."""
    values, truth = np.nan_to_num(oof).ravel(), np.nan_to_num(y).ravel()
    for model in evidence.models:
        if (other := evidence.values(model.name, "oof")) is not None:
            own = np.nan_to_num(other).ravel()
            if correlation(values, own) < RESIDUAL_CORRELATION < correlation(values, truth - own):
                return True
    return False


def _test_against_oof(test: Array, oof: Array, of_oof: Scale, rows: int) -> Scale:
    """The OOF's scale or the target's, unless neither is near and another conversion fits closely."""
    reference = of_oof.convert(oof)
    if not np.ptp(reference) or (rows >= FEWEST_ROWS and not np.ptp(test)):
        return of_oof
    usual = (
        min((of_oof, NO_SCALE), key=lambda scale: distance(scale.convert(test), reference, rows)) if of_oof else of_oof
    )
    if drift(usual.convert(test), reference, rows) <= UNLIKE_OOF:
        return usual
    return close_match(test, reference, rows, CONVERSIONS, UNLIKE_OOF) or usual


def _of_tests_alone(evidence: ScaleEvidence, known: Scales, problems: list[Remark]) -> Scales:
    """Test files without an OOF, against the scale that the rest agree on."""
    tests = {
        model.name: values for model in evidence.models if (values := evidence.values(model.name, "test")) is not None
    }
    rows = next((values.shape[1] for values in tests.values()), 0)
    alone, anchored = {}, []
    for model in evidence.models:
        if model.name in tests and (model.oof or (model.name, "test") in known):
            anchored.append((model, known.get((model.name, "test"), NO_SCALE)))
        elif model.name in tests and np.ptp(own := quantiles(tests[model.name])) + (rows == 1):
            alone[model] = own
    if not alone:
        return {}
    bar = UNLIKE_OTHERS if rows >= FEWEST_ROWS else UNLIKE_ON_FEW_ROWS
    if anchored:
        reference, agreed = (
            np.median([scale.convert(quantiles(tests[one.name])) for one, scale in anchored], axis=0),
            True,
        )
    else:
        reference, agreed = _agreed_scale(list(alone.values()), evidence.labels, rows, bar)
    tried = (*LOGS, *FACTORS, Scale("logit")) if rows >= FEWEST_ROWS else LOGS
    scales: Scales = {}
    for model, own in alone.items():
        scale = close_match(own, reference, rows, tried, bar / 2)
        gap = max(distance(own, reference, rows), 0 if agreed else distance(reference, own, rows))
        if scale and agreed:
            scales[model.name, "test"] = scale
        elif gap > bar and not evidence.goal.scale_free and not (agreed and np.abs(own).max() > EXPLODED):
            cause = f"its values are about {medians(own)[0, 0]:.4g}; other files are on another scale"
            problems.append(evidence.problem(model, "test", cause))
    return scales


def _agreed_scale(tests: list[Array], labels: Array | None, rows: int, bar: float) -> tuple[Array, bool]:
    """The quantiles of files that others are logs of; else the majority's, or the labels'. And whether they agree."""
    smallest = min(tests, key=lambda own: np.abs(own).mean())
    unlogged = [own for own in tests if close_match(smallest, own, rows, LOGS, bar)]
    reference = np.median(unlogged or tests, axis=0)
    agreed = bool(unlogged) or 2 * sum(distance(own, reference, rows) < bar for own in tests) > len(tests)
    if labels is None or rows < FEWEST_ROWS or (agreed and distance(reference, quantiles(labels), rows) <= bar):
        return reference, agreed
    known = quantiles(labels)
    if any(distance(own, known, rows) < 1 or close_match(own, known, rows, LOGS + FACTORS, bar) for own in tests):
        return known, True
    return reference, agreed
