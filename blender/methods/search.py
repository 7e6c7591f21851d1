"""Optuna's search over weights and the way of averaging, on the metric itself."""

from __future__ import annotations

import hashlib
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.plan import Blocks
from blender.core.spaces import Space
from blender.core.threads import report
from blender.methods import weights
from blender.methods.averages import Average
from blender.methods.base import Blend, Fit
from blender.methods.fusion import RULES, fuse
from blender.methods.objectives import stacking_space
from blender.methods.problem import Problem
from blender.postprocess.thresholds import learn_decision

if TYPE_CHECKING:
    import optuna

FOLD_SHARE = 0.2  # of the final study's trials, for each fold's study
MOST_SEARCHED = 20  # members with a weight of their own; the others keep their start's
REACH = 0.3  # how far, at most, a trial moves a weight from the start that it builds on


def search(problem: Problem, blocks: Blocks) -> Fit:
    """Each trial takes one of the starts (best single, mean, solver), a way of averaging, and a move of the weights.

    The starts themselves are scored too, and win if no trial beats them.
    """
    options, rows, scorer = problem.options, problem.rows(blocks), problem.scorer
    final = blocks == problem.everything
    budget = options.trials if final else max(3, round(options.trials * FOLD_SHARE))
    seconds = (options.timeout or np.inf) / (2 if final else 2 * len(problem.plan.splits) * options.repeats)
    deadline = time.monotonic() + seconds
    space = _SearchSpace(problem, blocks)

    def error(scores: Array) -> float:
        decision = learn_decision(scorer, scores, rows.y, rows.weight) if scorer.metric.tuned else scorer.plain
        return problem.error(rows, decision.apply(scores))

    interrupted = False
    with _study(problem, blocks) as study:
        from optuna.samplers import TPESampler
        from optuna.trial import TrialState

        def finished() -> list[optuna.trial.FrozenTrial]:
            return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])

        for parameters in () if study.get_trials(deepcopy=False) else space.first_trials():
            study.enqueue_trial(parameters, skip_if_exists=True)
        # Workers that share a study must not propose the same trials; a lone search repeats under its seed.
        study.sampler = TPESampler(seed=options.seed + len(study.get_trials(deepcopy=False)), multivariate=True)
        try:
            while (done := len(finished())) < budget and time.monotonic() < deadline:
                report("Searching" if final else "Searching a fold", done, budget)
                trial = study.ask()
                if trial.number > done:  # another worker's trial is under way
                    study.sampler.reseed_rng()
                study.tell(trial, error(weights.quick_scores(space.blend(trial), rows)))
        except KeyboardInterrupt:
            if not final:
                raise
            interrupted = True
        trials = finished()
    errors = [float(trial.value or 0) for trial in trials]
    finalists = [weights.weighted(problem, shares) for shares in space.starts.values()]
    finalists += [space.blend(trials[int(np.argmin(errors))])] if trials else []
    best = min(finalists, key=lambda blend: error(rows.join(blend.predict)))
    way = getattr(best, "rule", None) or getattr(best, "space", Space()).name
    history = [-value if scorer.metric.greater_is_better else value for value in errors]
    return Fit(best, [f"best of {len(trials)} trials, averaging: {way}"], history=history, interrupted=interrupted)


class _SearchSpace:
    def __init__(self, problem: Problem, blocks: Blocks) -> None:
        members, task, metric = problem.members, problem.task, problem.scorer.metric
        cheap = weights.solved if metric.custom else lambda *given: weights.weights(*given).blend
        self.negative = problem.options.negative
        self.starts = {
            "solver": cheap(problem, blocks).weights,
            "single": np.eye(members)[problem.best_member(blocks)],
            "mean": np.full(members, 1 / members),
        }
        self.searched = np.sort(
            np.argsort(-self.starts["solver"] - self.starts["single"], kind="stable")[:MOST_SEARCHED]
        )
        self.ways: dict[str, Blend]
        if task.kind == "lists":
            self.ways = {rule: fuse(rule, problem.source, self.starts["mean"], metric.k) for rule in RULES}
            return
        spaces = [Space(metric.space), Space()]
        if task.probabilities:
            spaces += [stacking_space(problem)] + [Space("rank")] * metric.order_only
        elif problem.shared("positive", lambda: min(member.min() for member in problem.source.members) >= 0):
            spaces.append(Space("log1p"))
        self.ways = {space.name: Average(self.starts["mean"], space) for space in spaces}

    def first_trials(self) -> list[dict[str, Any]]:
        """Each start as it is, then the solver's weights under each other way of averaging."""
        (usual, *others), moves = self.ways, {f"move {member}": 0.0 for member in self.searched}
        pairs = [(start, usual) for start in self.starts] + [("solver", way) for way in others]
        return [{"start": start, "averaging": way, "reach": REACH, **moves} for start, way in pairs]

    def blend(self, trial: optuna.trial.BaseTrial) -> Blend:
        shares = self.starts[trial.suggest_categorical("start", list(self.starts))].copy()
        way = self.ways[trial.suggest_categorical("averaging", list(self.ways))]
        reach = trial.suggest_float("reach", REACH / 30, REACH, log=True)
        shares[self.searched] += reach * np.array([trial.suggest_float(f"move {m}", -1, 1) for m in self.searched])
        shares = shares if self.negative else np.maximum(shares, 0)
        return way.with_weights(shares / shares.sum() if shares.sum() > 0.05 else self.starts["mean"])


@contextmanager
def _study(problem: Problem, blocks: Blocks) -> Iterator[optuna.Study]:
    import optuna

    options, verbosity = problem.options, optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield _stored_study(problem, blocks) if options.storage else optuna.create_study()
    finally:
        optuna.logging.set_verbosity(verbosity)


def _stored_study(problem: Problem, blocks: Blocks) -> optuna.Study:
    import optuna
    from sqlalchemy.exc import SQLAlchemyError

    options, rows = problem.options, problem.rows(blocks)
    fold = hashlib.sha256(np.sort(rows.index).data).hexdigest()[:12]
    name = options.study if blocks == problem.everything else f"{options.study}/fold-{fold}"
    for attempt in range(5):
        try:
            study = optuna.create_study(storage=options.storage, study_name=name, load_if_exists=True)
            break
        except (SQLAlchemyError, ImportError, ValueError, RuntimeError) as error:
            # Workers that start together race to create Optuna's tables, and the loser succeeds on its next try.
            if attempt == 4 or not any(word in str(error) for word in ("already exists", "UNIQUE", "compatible")):
                raise BlendError(
                    f"--storage cannot be opened: {str(error).splitlines()[0]}\nGive a URL such as sqlite:///study.db, "
                    "or postgresql+psycopg://user@host/database after installing psycopg."
                ) from None
            time.sleep(0.5)
    fingerprint = problem.shared("fingerprint", lambda: _fingerprint(problem))
    if study.user_attrs.get("data", fingerprint) != fingerprint or (study.trials and "data" not in study.user_attrs):
        raise BlendError(
            f"The study {name!r} in --storage was made on other data or under another metric. "
            "Give another --study name, or another --storage."
        )
    study.set_user_attr("data", fingerprint)
    return study


def _fingerprint(problem: Problem) -> str:
    metric = problem.scorer.metric
    digest = hashlib.sha256(repr((metric.name, metric.greater_is_better, problem.options.negative)).encode())
    for array in (problem.y, problem.weight, *problem.source.members):
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()
