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
from blender.core.manifest import SIDES, ModelEntry, SideEntry, SideName, Source
from blender.core.options import Options
from blender.core.remarks import Problem, Remark
from blender.core.scales import CONVERSIONS, FACTORS, LOGS, NO_SCALE, Scale
from blender.core.statistics import correlation
from blender.core.task import Task
from blender.discovery.columns.first_rows import SUM_TOLERANCE
from blender.discovery.meaning import free_scales
from blender.discovery.meaning.scale_evidence import CLOSE, close_match, scale_against_labels
from blender.discovery.survey.candidates import Goal
from blender.loading import Predictions, Rows, read_labels, read_predictions

MOST_COLUMNS_JUDGED = 20
LARGEST_LOG_ODDS = 30  # beyond it, probabilities round to 0 or 1 and lose their order
USUAL_LOG_ODDS = 50  # a median beyond this is not one of log-odds
UNLIKE_OOF = 1.5  # distances, as `distributions.distance` measures them
UNLIKE_OTHERS = 6
UNLIKE_ON_FEW_ROWS = 1_000
EXPLODED = 1e12  # values beyond this are the audit's business
RESIDUAL_CORRELATION = 0.5
NO_CHANCE_ROWS = 15  # were this many expected, none at all is no chance
RARER_CLASS_ROWS = 200  # a slope is then known to about a tenth
BEYOND_DRIFT = 3  # one kind of model can respond to a drift this many times as much as another
MOST_GROWTH = 10  # a target may grow or shrink this much while some models fail to follow it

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
    label_sources: Sequence[Source],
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
    stated = _stated(evidence, options)
    scales = dict(stated)
    found: list[Remark] = []
    for model in models:
        if task.probabilities:
            scales |= _of_probabilities(evidence, model, scales, found)
        elif model.oof:
            scales |= _of_numbers(evidence, model, scales, found)
    if task.numeric:
        scales |= _of_tests_beside_oofs(evidence, scales)
        scales |= _of_tests_alone(evidence, scales, found)
    if goal.scale_free and (goal.fits or goal.method == "rank"):  # a fixed average takes the values as they are
        scales |= _of_free_scores(evidence, label_sources, stated, scales)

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
        of_oof = (stated | scales).get((model.name, "oof"), NO_SCALE)
        if side == "test" and not evidence.task.exclusive and of_oof.factor == 1 and _saved_alike(evidence, model):
            scales[model.name, side] = of_oof  # small margins may pass for probabilities on one side only
            continue
        if not filled.size or (not evidence.task.exclusive and are_probabilities(values)):
            continue
        scale = _scale_of_scores(evidence, filled, entry, side, of_oof)
        if scale == Scale("logit") and side == "test" and not of_oof:
            scale = _logs_or_log_odds(values, evidence.values(model.name, "oof"), evidence.task)
        if scale is not None:
            scales[model.name, side] = scale
        elif side == "oof" or not model.oof:  # a test file beside a sound OOF is one bad model, for the audit
            cause = f"its values, from {values.min():.4g} to {values.max():.4g}, are neither probabilities nor log-odds"
            problems.append(evidence.problem(model, side, cause))
    return scales


def _logs_or_log_odds(test: Array, oof: Array | None, task: Task) -> Scale:
    """Scores that are never positive may be either, and the OOF's probabilities tell which."""
    if oof is None or test.max() > 0 or not len(oof) == len(test) == len(task.targets) or test.shape[1] < FEWEST_ROWS:
        return Scale("logit")
    expected = np.mean(oof > 0.5) * test.size  # of positive log-odds
    return Scale("log") if expected > NO_CHANCE_ROWS else Scale("logit")


def _saved_alike(evidence: ScaleEvidence, model: ModelEntry) -> bool:
    """The test file holds negative scores, which lie as its OOF's do."""
    oof, test = evidence.values(model.name, "oof"), evidence.values(model.name, "test")
    if oof is None or test is None or len(oof) != len(test) or test.shape[1] < FEWEST_ROWS or not test.min() < 0:
        return False
    return distance(quantiles(test), quantiles(oof), test.shape[1]) < CLOSE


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
    """The OOF against the labels."""
    oof = evidence.values(model.name, "oof")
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


def _of_tests_beside_oofs(evidence: ScaleEvidence, known: Scales) -> Scales:
    """The OOF's scale or the target's, unless neither is near and another conversion fits closely."""
    usual: Scales = {}
    matches: Scales = {}
    drifts: dict[Key, float] = {}
    for model in evidence.models:
        key: Key = (model.name, "test")
        oof, test = evidence.values(model.name, "oof"), evidence.values(*key)
        if oof is None or test is None or (model.name, "oof") not in known:
            continue
        of_oof, rows = known[model.name, "oof"], test.shape[1]
        usual[key], drifts[key] = known.get(key, of_oof), 0.0
        if key in known or (not of_oof and same_range((test.min(), test.max()), (oof.min(), oof.max()))):
            continue
        own, reference = quantiles(test), of_oof.convert(quantiles(oof))
        if not np.ptp(reference) or (rows >= FEWEST_ROWS and not np.ptp(own)):
            continue
        usual[key] = min((of_oof, NO_SCALE), key=lambda scale: distance(scale.convert(own), reference, rows))
        drifts[key] = drift(usual[key].convert(own), reference, rows)
        if drifts[key] > UNLIKE_OOF and (match := close_match(own, reference, rows, CONVERSIONS, UNLIKE_OOF)):
            matches[key] = match
    unmatched = [size for key, size in drifts.items() if key not in matches]
    return usual | {
        key: scale for key, scale in matches.items() if not _may_be_growth(scale, drifts[key], unmatched, len(drifts))
    }


def _may_be_growth(scale: Scale, own: float, unmatched: list[float], models: int) -> bool:
    """By the drifts of the models that no conversion fits. Those near their OOFs show that the target did not move."""
    if scale in LOGS:  # they change the shape too, so all files may be logs
        return bool(unmatched) and own < BEYOND_DRIFT * float(np.median(unmatched))
    still = sum(size < CLOSE for size in unmatched)
    if 1 / MOST_GROWTH <= scale.factor <= MOST_GROWTH:
        return not still or 2 * still < models - 1
    return not still and models > 1


def _of_free_scores(evidence: ScaleEvidence, label_sources: Sequence[Source], stated: Scales, usual: Scales) -> Scales:
    """Where only their order counts, scores need not be on any usual scale."""
    task = evidence.task
    if evidence.labels is None or "oof" not in evidence.rows:
        return {}
    rarer = max(min(int((evidence.labels == 0).sum()), int((evidence.labels == 1).sum())), 1)
    more = max(RARER_CLASS_ROWS / rarer, 1) if task.probabilities else 1
    rows = evidence.rows["oof"].subsample(int(COMPARED_ROWS * more))
    y = read_labels(label_sources, task, rows)
    scales: Scales = {}
    for model in evidence.models:
        oof, test = evidence.values(model.name, "oof"), evidence.values(model.name, "test")
        if oof is None or model.oof is None or (model.name, "oof") in stated:
            continue
        own = usual.get((model.name, "oof"), NO_SCALE)
        try:
            scale = _free_scale(read_predictions(model.oof.sources, task, rows), y, task, own)
        except BlendError:
            continue  # loading names the fault
        if scale == own:
            continue
        scales[model.name, "oof"] = scale
        if test is not None and (model.name, "test") not in stated:
            other = usual.get((model.name, "test"), NO_SCALE)
            scales[model.name, "test"] = _like_its_oof(quantiles(test), quantiles(oof), scale, other, test.shape[1])
    return scales


def _free_scale(saved: Predictions, y: Array, task: Task, usual: Scale) -> Scale:
    if usual and (task.numeric or saved.per_class):
        return usual
    scores = saved.values[-1:] if saved.per_class else saved.values
    filled = (np.abs(scores) < EXPLODED) & np.isfinite(y) & (scores != 0) & (scores != -1)  # without placeholders
    if filled.sum() < FEWEST_ROWS:
        return usual
    scores, y = scores[filled].astype(float), y[filled]
    if task.numeric:
        return free_scales.for_numbers(scores, y)
    return free_scales.for_probabilities(scores, 1 - y if saved.of_negative else y, usual)


def _like_its_oof(test: Array, oof: Array, of_oof: Scale, usual: Scale, rows: int) -> Scale:
    """The OOF's scale, unless the test file was saved otherwise, and its usual scale brings it nearer."""
    if drift(test, oof, rows) <= UNLIKE_OOF:
        return of_oof
    return min((of_oof, usual), key=lambda scale: distance(scale.convert(test), of_oof.convert(oof), rows))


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
    tried = LOGS if agreed and len(tests) > 1 else LOGS + FACTORS  # a factor that all files share may be growth
    if any(distance(own, known, rows) < 1 or close_match(own, known, rows, tried, bar) for own in tests):
        return known, True
    return reference, agreed
