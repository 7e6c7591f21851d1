"""Bringing predictions to the target's scale: where the evidence is clear, and each side on its own."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.findings import Finding
from blender.core.library import Library, Model, Side
from blender.core.spaces import ranks
from blender.reading import cells
from blender.reading.columns import correlation
from blender.reading.found import Found
from blender.reading.scales import (
    FACTORS,
    FEWEST_ROWS,
    LOGS,
    converted,
    described,
    distance,
    glance,
    matching,
    middle,
    profile,
)

EXPLODED = 1e12  # values beyond this are the audit's business


def settle_scales(library: Library, found: Found, labels: Array | None, scale_free: bool) -> None:
    """Converts in place. `labels` are all that are known, if only to tell the scale."""
    judge = _Judge(library, found, scale_free)
    for model in library.models:
        if library.task.probabilities:
            for role in ("oof", "test"):
                _probabilities(judge, model, role, labels)
        elif library.task.kind == "regression" and model.oof:
            _oof_against_labels(judge, model)
            _test_against_oof(judge, model)
    if library.task.kind == "regression":
        _tests_alone(judge, labels)
        _labels_against_sample(library, found)


@dataclass
class _Judge:
    library: Library
    found: Found
    scale_free: bool  # the metric or the method does not depend on the scale

    def convert(self, model: Model, role: str, scale: str) -> None:
        if scale:
            side: Side = getattr(model, role)
            setattr(model, role, replace(side, values=converted(side.values, scale), scale=scale))
            message = f"{getattr(self.found, role)[model.name].place} was {described(scale)}."
            self.library.findings.append(Finding("scale", model.name, message))

    def refuse(self, model: Model, role: str, cause: str) -> None:
        """A test file beside a sound OOF is one bad model; anything else may be a misread folder, and stops."""
        raw, remedy = getattr(self.found, role)[model.name], "Save it on the target's scale."
        if model.name in self.library.left_out:
            return
        if role == "test" and model.oof:
            message = f"{raw.place} is not on its OOF's scale: {cause}."
            self.library.findings.append(Finding("mismatch", model.name, message, remedy, left_out=True))
        else:
            self.found.refuse(raw.place, f"{cause}. {remedy}", raw.files)


def _probabilities(judge: _Judge, model: Model, role: str, labels: Array | None) -> None:
    side, multiclass = getattr(model, role), judge.library.task.kind == "multiclass"
    if side is None or side.hard:
        return
    values = glance(side.values)
    values = values[:, np.isfinite(values).all(axis=0) & (values.any(axis=0) | (not multiclass))]
    if not values.size:
        return
    low, high = values.min(), values.max()
    if multiclass and low >= 0:
        unnormalised = np.median(np.abs(values.sum(axis=0) - 1)) > 0.02
        judge.convert(model, role, "counts" if unnormalised and (high > 1.01 or not judge.scale_free) else "")
    elif (np.abs(values - 0.5) > 0.8).mean() <= 0.05 and -0.05 <= np.median(values) <= 1.05:
        # Probabilities, or a linear model's slight overshoot; but perhaps divided by the number of folds twice.
        if role == "test" and model.oof and values.shape[1] >= 100 and high > low and not judge.scale_free:
            own = np.nan_to_num(glance(model.oof.values))
            if high <= 0.51 and own.max() > 1.8 * high and (own > 1.5 * high).mean() * values.size > 15:
                judge.refuse(model, role, f"it never exceeds {high:.3g}, as its OOF often does")
    elif low < 0 and np.median(np.abs(values)) < 50:
        judge.convert(model, role, "softmax" if multiclass else "logit")
    elif low >= 0 and 10 < high <= 100 and (labels is None or 30 < values.mean() / np.nanmean(labels) < 300):
        judge.convert(model, role, "x0.01")
    elif low >= 0 and judge.scale_free and np.isfinite(top := float(np.nanmax(side.values))):
        judge.convert(model, role, f"x{1 / top!r}")
    else:
        judge.refuse(model, role, f"its values, from {low:.4g} to {high:.4g}, are neither probabilities nor log-odds")


def _oof_against_labels(judge: _Judge, model: Model) -> None:
    assert model.oof is not None and judge.library.y is not None
    values, y = glance(model.oof.values), glance(judge.library.y)
    rows = np.isfinite(values).all(axis=0)
    values, y = values[:, rows], y[:, rows]
    scales = [_scale_of(*column) for column in zip(values[:20], y, strict=False)]
    found = [scale for scale in scales if scale]
    if found and None not in scales and (len(found) == len(scales)) and len({s.removesuffix("1p") for s in found}) == 1:
        judge.convert(model, "oof", found[0])
    elif (found or None in scales) and not (judge.scale_free or _is_residual(judge, model)):
        odd = next(column for column, scale in enumerate(scales) if scale != "")
        sizes = f"about {np.median(values[odd]):.4g} and the labels about {np.median(y[odd]):.4g}"
        what = f"its values for {judge.library.task.targets[odd]} are" if len(y) > 1 else "its values are"
        judge.refuse(model, "oof", f"{what} {sizes}, and no usual conversion fits")


def _scale_of(values: Array, y: Array) -> str | None:
    """Empty if it is the labels' own; None if it is clearly another, but no usual one."""
    if len(y) < 5 or not np.ptp(y) or not np.ptp(values):
        return ""
    unit = np.abs(y - np.median(y)).mean()

    def error(scale: str) -> float:
        """As a share of a constant's. Each row's is capped, so that a few wild values do not decide."""
        gaps = abs(converted(values, scale) - y).clip(0, 20 * float(np.ptp(y)))
        return float(gaps.mean() / unit) * (1 + 0.01 * (scale == "log"))

    if y.min() >= 0 and _centred_on_logs(values, y):
        return min(("log1p", "log"), key=error)
    if (before := error("")) < 0.7:
        return ""
    scale = min([*(*LOGS, "sqrt") * bool(y.min() >= 0), *FACTORS], key=error)
    after, better = error(scale), converted(values, scale).clip(-1e100, 1e100)
    signal = correlation(ranks(values), ranks(y))
    informed = signal * len(y) ** 0.5 > 4
    shrinks = scale.startswith("x0")  # shrinking any noise toward 0 lowers its error, so that needs more proof
    improves = informed and after < min(0.85 * before, 1.05) and (before > 4 or not shrinks)
    transforms = after < min(1.5, before / 4) and (informed or not shrinks or abs(y.mean()) > y.std())
    # The right conversion leaves little for a fitted line to improve; a wrong one that happens to land near does.
    inner = np.clip(values, *np.quantile(values, [0.01, 0.99]))
    line = (
        np.abs(np.polyval(np.polyfit(inner - inner.mean(), y, 1), inner - inner.mean()) - y).mean() / unit
        if np.ptp(inner)
        else 1
    )
    as_good = not informed or after < 1.25 * line + 0.03
    if (improves or transforms) and as_good and abs(better.mean() - y.mean()) < 0.5 * y.std():
        return scale
    misplaced = not 0.5 < values.std() / y.std() < 2 or abs(values.mean() - y.mean()) > 3 * y.std()
    return None if informed and signal > 0.3 and misplaced and (before > 3 or (improves and before > 1.2)) else ""


def _centred_on_logs(values: Array, y: Array) -> bool:
    """For small counts the errors say little. But logs have the mean of the labels' logs, which no raw model has."""
    logs = np.log1p(y)
    gap, noise = np.expm1(logs.mean()) - logs.mean(), (logs - values).std() / len(y) ** 0.5
    if gap < 4 * noise or abs(values.mean() - logs.mean()) > min(0.4 * gap, 4 * noise + 0.05 * logs.std()):
        return False
    as_given = np.log1p(np.maximum(values, 0))
    return bool(np.mean((values - logs) ** 2) < 1.02 * np.mean((as_given - logs) ** 2))


def _is_residual(judge: _Judge, model: Model) -> bool:
    """The labels less some model's predictions: the audit names it for what it is."""
    assert model.oof is not None and judge.library.y is not None
    values, y = np.nan_to_num(glance(model.oof.values)).ravel(), glance(judge.library.y).ravel()
    others = [np.nan_to_num(glance(other.oof.values)).ravel() for other in judge.library.models if other.oof]
    return any(correlation(values, own) < 0.5 < correlation(values, y - own) for own in others)


def _test_against_oof(judge: _Judge, model: Model) -> None:
    if not (model.oof and model.test):
        return
    rows, raw, reference = model.test.values.shape[1], profile(model.test.values), profile(model.oof.values)
    if not np.ptp(reference) or (rows >= FEWEST_ROWS and not np.ptp(raw)):
        return
    usual = min((model.oof.scale, ""), key=lambda scale: distance(converted(raw, scale), reference, rows))
    now, (low, high) = converted(raw, usual), (reference.min(), reference.max())
    overlaps = (
        now.max() >= max(low - (high - low) / 2, low / 3 if low > 0 else -np.inf)
        and now.min() <= high + (high - low) / 2
    )
    gap = 0 if rows < FEWEST_ROWS and overlaps else distance(now, reference, rows)
    better = matching(raw, reference, rows, (*LOGS, "sqrt", *FACTORS), bar=1.5) if gap > 1.5 else ""
    judge.convert(model, "test", better or usual)
    if not better and gap > 20 and np.abs(now).max() < EXPLODED and not judge.scale_free:
        judge.refuse(
            model, "test", f"its values are about {middle(now)[0, 0]:.4g}, against {middle(reference)[0, 0]:.4g}"
        )


def _tests_alone(judge: _Judge, labels: Array | None) -> None:
    """Test files without an OOF, against the scale that the rest agree on."""
    alone = [(model, profile(model.test.values)) for model in judge.library.models if model.test and not model.oof]
    rows = next((model.test.values.shape[1] for model, _ in alone if model.test), 0)
    alone = [(model, own) for model, own in alone if rows == 1 or np.ptp(own)]
    if not alone:
        return
    bar = 6 if rows >= FEWEST_ROWS else 1_000
    reference, agreed = _agreed_scale(judge.library, [own for _, own in alone], labels, rows, bar)
    for model, own in alone:
        scale = matching(own, reference, rows, LOGS + (*FACTORS, "logit") * (rows >= FEWEST_ROWS), bar / 2)
        gap = max(distance(own, reference, rows), 0 if agreed else distance(reference, own, rows))
        if scale and agreed:
            judge.convert(model, "test", scale)
        elif gap > bar and not judge.scale_free and not (agreed and np.abs(own).max() > EXPLODED):
            judge.refuse(
                model, "test", f"its values are about {middle(own)[0, 0]:.4g}; other files are on another scale"
            )


def _agreed_scale(
    library: Library, profiles: list[Array], labels: Array | None, rows: int, bar: float
) -> tuple[Array, bool]:
    """That of the models with OOFs; else of files that others are logs of; else the majority's or the labels'."""
    if anchored := [profile(model.test.values) for model in library.sound if model.oof and model.test]:
        return np.median(anchored, axis=0), True
    smallest = min(profiles, key=lambda own: np.abs(own).mean())
    unlogged = [own for own in profiles if matching(smallest, own, rows, LOGS, bar)]
    reference = np.median(unlogged or profiles, axis=0)
    agreed = bool(unlogged) or 2 * sum(distance(own, reference, rows) < bar for own in profiles) > len(profiles)
    if labels is not None and rows >= FEWEST_ROWS:
        known = profile(labels)
        reachable = any(
            distance(own, known, rows) < 1 or matching(own, known, rows, LOGS + FACTORS, bar) for own in profiles
        )
        if reachable and (not agreed or distance(reference, known, rows) > bar):
            return known, True
    return reference, agreed


def _labels_against_sample(library: Library, found: Found) -> None:
    """Labels and predictions that are all logs agree with each other; only the sample shows it."""
    if library.y is None or len(found.sample) != 1 or not found.labels:
        return
    sample = cells.parsed(found.sample[0].slice(0, 1_000), "of the sample")
    typical = float(np.median(sample)) if cells.is_numeric(sample) else 0.0
    if typical > 10 * np.abs(library.y).max():
        low, high = np.quantile(library.y, [0.05, 0.95])
        if low < np.log1p(typical) < high < 2 * low:
            raise BlendError(
                f"{found.labels.place}: the labels look like logs (about {np.median(library.y):.3g}), but the sample "
                f"holds about {typical:,.0f}. Give the labels on the submission's scale with --train and --target."
            )
