"""Predictions on another scale than the target's: converted where the evidence is clear, each side on its own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from blender.library import Array, Finding, Library, Model, Side, Task, thinned
from blender.reading.columns import correlation
from blender.reading.found import Found
from blender.spaces import normalised, sigmoid, softmax

GLANCE_ROWS = 2_000
FEWEST_ROWS = 20  # with fewer, only the most glaring mismatch counts
LEVELS = np.linspace(0.025, 0.975, 20)
LOGS = ("log1p", "log")
FACTORS = tuple(f"x{10.0**power:g}" for power in (1, 2, 3, 4, 5, 6, -1, -2, -3))
WORDS = {
    "log": "logs",
    "log1p": "log(1 + x)",
    "logit": "log-odds",
    "softmax": "log-odds",
    "counts": "unnormalised scores",
}


def converted(values: Array, scale: str) -> Array:
    """From the named scale to the target's."""
    if not scale:
        return values
    values = values.astype(float)
    if scale.startswith("x"):
        return values * float(scale[1:])
    with np.errstate(all="ignore"):
        if scale in LOGS:
            return np.exp(np.minimum(values, 700)) - (scale == "log1p")
        return {"logit": sigmoid, "softmax": softmax, "counts": normalised}[scale](values)  # type: ignore[operator]


def clipped(side: Side, task: Task) -> Side:
    low, high = side.bounds
    return replace(side, values=np.clip(side.values, 0, 1)) if task.probabilities and (low < 0 or high > 1) else side


def settle_scales(library: Library, found: Found, labels: Array | None, scale_free: bool) -> None:
    """Converts in place. `labels` are all that are known, if only to tell the scale."""
    judge = _Judge(library, found, scale_free)
    if library.task.probabilities:
        for model in library.models:
            judge.probabilities(model, labels)
    elif library.task.kind == "regression":
        judge.numbers(labels)


def _glance(values: Array) -> Array:
    return values[:, thinned(values.shape[1], GLANCE_ROWS)].astype(float)


def _profile(values: Array) -> Array:
    """Quantiles of each column. Conversions are monotone, so they apply to these as to the values."""
    ordered = np.sort(_glance(values), axis=1)
    present = np.maximum((~np.isnan(ordered)).sum(axis=1, keepdims=True), 1)
    return np.clip(np.nan_to_num(np.take_along_axis(ordered, (LEVELS * present).astype(int), axis=1)), -1e100, 1e100)


def _distance(profile: Array, reference: Array, rows: int) -> float:
    """Under 1 for a like distribution: the gap in units of the reference's spread, plus the log ratio of spreads."""
    profile = np.clip(profile, -1e100, 1e100)
    spread, own = (
        np.abs(p - p[:, 10:11]).mean(axis=1) + 1e-3 * np.abs(reference).mean() + 1e-100 for p in (reference, profile)
    )
    ratio = np.abs(np.log(own / spread)) if rows >= FEWEST_ROWS else 0
    return float((np.abs(profile - reference).mean(axis=1) / spread + ratio).mean())


class _Judge:
    def __init__(self, library: Library, found: Found, scale_free: bool) -> None:
        self.library, self.found, self.scale_free = library, found, scale_free
        self.idle = library.left_out

    def convert(self, model: Model, role: str, scale: str) -> None:
        side: Side = getattr(model, role)
        if scale:
            setattr(model, role, replace(side, values=converted(side.values, scale), scale=scale))
            what = f"multiplied by {float(scale[1:]):g}" if scale.startswith("x") else f"converted from {WORDS[scale]}"
            self.library.findings.append(Finding("scale", model.name, f"{self.place(model, role)} was {what}."))

    def place(self, model: Model, role: str) -> str:
        return getattr(self.found, role)[model.name].place

    def refuse(self, model: Model, role: str, cause: str) -> None:
        """A test file beside a sound OOF is one bad model; anything else may be a misread folder, and stops."""
        remedy = "Save it on the target's scale."
        if model.name in self.idle:
            return
        if role == "test" and model.oof:
            message = f"{self.place(model, role)} is not on its OOF's scale: {cause}."
            self.library.findings.append(Finding("mismatch", model.name, message, remedy, left_out=True))
        else:
            self.found.refuse(self.place(model, role), f"{cause}. {remedy}", getattr(model, role).files)

    def probabilities(self, model: Model, labels: Array | None) -> None:
        multiclass = self.library.task.kind == "multiclass"
        for role in ("oof", "test"):
            if (side := getattr(model, role)) is None or side.hard:
                continue
            values = _glance(side.values)
            values = values[:, np.isfinite(values).all(axis=0) & (values.any(axis=0) | (not multiclass))]
            if not values.size:
                continue
            if multiclass and values.min() >= 0:
                counts = np.median(np.abs(values.sum(axis=0) - 1)) > 0.02 and (
                    values.max() > 1.01 or not self.scale_free
                )
                self.convert(model, role, "counts" * bool(counts))
            elif ((values < -0.3) | (values > 1.3)).mean() <= 0.05 and 0 <= np.median(values) + 0.05 <= 1.1:
                continue  # probabilities, or a linear model's slight overshoot
            elif values.min() < 0 and np.median(np.abs(values)) < 50:
                self.convert(model, role, "softmax" if multiclass else "logit")
            elif (
                values.min() >= 0
                and np.nanmax(side.values) <= 100
                and values.max() > 10
                and self.near(values / 100, labels)
            ):
                self.convert(model, role, "x0.01")
            elif values.min() >= 0 and self.scale_free and np.isfinite(top := np.nanmax(side.values)):
                self.convert(model, role, f"x{1 / float(top)!r}")
            else:
                self.refuse(
                    model,
                    role,
                    f"its values run from {values.min():.4g} to {values.max():.4g}, which are neither probabilities nor log-odds",
                )

    def near(self, values: Array, labels: Array | None) -> bool:
        return labels is None or 0.3 < values.mean() / np.nanmean(labels) < 3

    def numbers(self, labels: Array | None) -> None:
        models = self.library.models
        for model in models:
            if model.oof:
                raw = _profile(model.oof.values)
                self.oof_against_labels(model)
                if model.test:
                    self.test_against_oof(model, raw)
        alone = {model.name: _profile(model.test.values) for model in models if model.test and not model.oof}
        if not alone:
            return
        anchored = [_profile(model.test.values) for model in self.library.sound if model.oof and model.test]
        rows = next(model.test.values.shape[1] for model in models if model.test)
        bar = 6 if rows >= FEWEST_ROWS else 1_000
        varied = [p for p in alone.values() if np.ptp(p) > 0] or list(alone.values())
        # With nothing else to go by, logs are taken back to the larger scale, and otherwise the majority sets it.
        larger = (
            [p for p in varied if any(self.best(q, p, rows, LOGS, bar) for q in varied)] if len(varied) <= 50 else []
        )
        reference = np.median(anchored or larger or varied, axis=0)
        agreed = anchored or larger or 2 * sum(_distance(p, reference, rows) < bar for p in varied) > len(varied)
        if not anchored and labels is not None and rows >= FEWEST_ROWS:
            known = _profile(labels)
            if not agreed or _distance(reference, known, rows) > bar:
                if any(_distance(p, known, rows) < 1 or self.best(p, known, rows, LOGS + FACTORS, bar) for p in varied):
                    reference, agreed = known, True
        for model in models:
            if (profile := alone.get(model.name)) is None or (rows > 1 and np.ptp(profile) == 0):
                continue
            scale = self.best(profile, reference, rows, LOGS + (*FACTORS, "logit") * (rows >= FEWEST_ROWS), bar / 2)
            off = max(_distance(profile, reference, rows), _distance(reference, profile, rows) * (not agreed))
            if scale and agreed:
                self.convert(model, "test", scale)
            elif off > bar and not self.scale_free and not (agreed and np.abs(profile).max() > 1e12):
                self.refuse(
                    model, "test", f"its values are about {profile[0, 10]:.4g}, and other files' are on another scale"
                )

    def best(self, profile: Array, reference: Array, rows: int, scales: tuple[str, ...], bar: float) -> str:
        """The conversion that turns a clear mismatch into a close match, if there is one."""
        if _distance(profile, reference, rows) <= bar:
            return ""
        distances = [
            _distance(converted(profile, scale), reference, rows) + 0.02 * (scale == "log") for scale in scales
        ]
        return scales[int(np.argmin(distances))] if min(distances) < (0.7 if rows >= FEWEST_ROWS else 3) else ""

    def oof_against_labels(self, model: Model) -> None:
        assert model.oof is not None and self.library.y is not None
        values, y = _glance(model.oof.values), _glance(self.library.y)
        rows = np.isfinite(values).all(axis=0)
        values, y = np.clip(values[:, rows], -1e100, 1e100), y[:, rows]
        if y.shape[1] < 5 or not np.ptp(y, axis=1).all() or not np.ptp(values):
            return

        def error(guess: Array) -> float:
            """Against a constant's. Each row's is capped, so that a few wild values do not decide."""
            unit = np.abs(y - np.median(y, axis=1, keepdims=True)).mean(axis=1, keepdims=True)
            return float((np.minimum(np.abs(guess - y), np.ptp(y, axis=1, keepdims=True) * 20) / unit).mean())

        plain = error(values)
        if plain < 0.7:
            return
        scales = [*LOGS * bool(y.min() >= 0), *FACTORS]
        errors = [error(converted(values, scale)) * (1 + 0.01 * (scale == "log")) for scale in scales]
        scale, lowest = scales[int(np.argmin(errors))], min(errors)
        signal = correlation(np.argsort(np.argsort(values[0])), np.argsort(np.argsort(y[0])))
        fits = _distance(_profile(converted(values, scale)), _profile(y), 0) < _distance(
            _profile(values), _profile(y), 0
        )
        telling = signal * y.shape[1] ** 0.5 > 4
        centred = abs(converted(values, scale).mean() - y.mean()) < 0.5 * y.std()
        shrinks = scale.startswith("x0")  # shrinking any noise toward 0 lowers its error
        if (
            fits
            and centred
            and (
                (telling and lowest < min(0.85 * plain, 1.05) and (not shrinks or plain > 4))
                or (lowest < 1.5 and plain > 4 * lowest and (telling or not shrinks or abs(y.mean()) > y.std()))
            )
        ):
            self.convert(model, "oof", scale)
        elif plain > 3 and telling and signal > 0.3 and not self.scale_free and not self.is_residual(model):
            ratio = values.std() / y.std()
            if not 0.5 < ratio < 2 or abs(values.mean() - y.mean()) > 3 * y.std():
                self.refuse(
                    model,
                    "oof",
                    f"its values are about {np.median(values):.4g} and the labels about {np.median(y):.4g}, and no usual conversion fits",
                )

    def is_residual(self, model: Model) -> bool:
        """The labels less some model's predictions: the audit names it for what it is."""
        assert model.oof is not None and self.library.y is not None
        rest = _glance(self.library.y) - _glance(model.oof.values)
        others = [_glance(other.oof.values) for other in self.library.models if other.oof and other is not model]
        return any(
            np.nanmean(np.abs(rest - other)) < 0.2 * np.nanstd(other) for other in others if np.isfinite(other).any()
        )

    def test_against_oof(self, model: Model, raw_oof: Array) -> None:
        assert model.oof is not None and model.test is not None
        rows, profile = model.test.values.shape[1], _profile(model.test.values)
        reference = converted(raw_oof, model.oof.scale)
        if not np.ptp(reference) or (rows >= FEWEST_ROWS and not np.ptp(profile)):
            return None
        usual = min((model.oof.scale, ""), key=lambda scale: _distance(converted(profile, scale), reference, rows))
        now = converted(profile, usual)
        span = np.ptp(reference)
        inside = (now.max() >= reference.min() - span / 2) and (now.min() <= reference.max() + span / 2)
        inside = inside and not (reference.min() > 0 and now.max() < reference.min() / 3)
        if rows < FEWEST_ROWS and inside:
            return self.convert(model, "test", usual)
        better = (
            self.best(profile, reference, rows, LOGS + FACTORS, 1.5) if _distance(now, reference, rows) > 1.5 else ""
        )
        self.convert(model, "test", better or usual)
        if not better and _distance(now, reference, rows) > 20 and np.abs(now).max() < 1e12 and not self.scale_free:
            self.refuse(model, "test", f"its values are about {now[0, 10]:.4g}, against {reference[0, 10]:.4g}")
        return None
