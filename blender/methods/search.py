"""Optuna's search over weights and the way of averaging, on the metric itself."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from blender.core.arrays import Array
from blender.core.plan import Blocks
from blender.core.spaces import PLAIN, Space
from blender.core.threads import report
from blender.methods import weights
from blender.methods.averages import Average
from blender.methods.base import Blend, Fit
from blender.methods.fusion import RULES, fuse
from blender.methods.objectives import averaging_space, stacking_space
from blender.methods.problem import Problem
from blender.methods.studies import open_study
from blender.postprocess import learn_decision

if TYPE_CHECKING:
    import optuna

FOLD_SHARE = 0.2  # of the final study's trials, for each fold's study
FEWEST_TRIALS = 3  # one for each start
MOST_SEARCHED = 20  # members with a weight of their own; the others keep their start's
REACH = 0.3  # how far, at most, a trial moves a weight from the start that it builds on
LEAST_REACH = REACH / 30  # a smaller move hardly changes a score
LEAST_TOTAL = 0.05  # weights that sum to less would be blown up by dividing by their sum


def search(problem: Problem, blocks: Blocks) -> Fit:
    """Each trial takes one of the starts (best single, mean, solver), a way of averaging, and a move of the weights.

    The starts themselves are scored too, and win if no trial beats them.
    """
    rows = problem.rows(blocks)
    deadline = time.monotonic() + _seconds(problem, blocks)
    space = _SearchSpace(problem, blocks)

    def error(scores: Array) -> float:
        if not problem.metric.tuned:
            return problem.plain_error(rows, scores)
        return problem.error(rows, learn_decision(problem.scorer, scores, rows.y, rows.weight).apply(scores))

    def error_of_trial(trial: optuna.Trial) -> float:
        return error(weights.quick_scores(space.blend(trial), rows))

    interrupted = False
    with open_study(problem, blocks) as study:
        if not study.get_trials(deepcopy=False):
            for parameters in space.first_trials():
                study.enqueue_trial(parameters, skip_if_exists=True)
        try:
            _optimise(study, error_of_trial, problem, blocks, deadline)
        except KeyboardInterrupt:
            if blocks != problem.everything:
                raise
            interrupted = True
        trials = _finished(study)

    errors = [float(trial.value or 0) for trial in trials]
    finalists = [(space.usual_way, weights.weighted(problem, shares)) for shares in space.starts.values()]
    if trials:
        best_trial = trials[int(np.argmin(errors))]
        finalists.append((best_trial.params["averaging"], space.blend(best_trial)))
    way, best = min(finalists, key=lambda finalist: error(rows.join(finalist[1].predict)))
    history = [-value if problem.metric.greater_is_better else value for value in errors]
    return Fit(best, [f"best of {len(trials)} trials, averaging: {way}"], history=history, interrupted=interrupted)


def _seconds(problem: Problem, blocks: Blocks) -> float:
    """Half of --timeout goes to the final study, and the folds share the other half."""
    half = (problem.options.timeout or np.inf) / 2
    if blocks == problem.everything:
        return half
    return half / (len(problem.plan.splits) * problem.options.repeats)


def _optimise(
    study: optuna.Study, error: Callable[[optuna.Trial], float], problem: Problem, blocks: Blocks, deadline: float
) -> None:
    from optuna.samplers import TPESampler

    options = problem.options
    if blocks == problem.everything:
        label, budget = "Searching", options.trials
    else:
        label, budget = "Searching a fold", max(FEWEST_TRIALS, round(options.trials * FOLD_SHARE))
    # Workers that share a study must not propose the same trials; a lone search repeats under its seed.
    study.sampler = TPESampler(seed=options.seed + len(study.get_trials(deepcopy=False)), multivariate=True)
    while (done := len(_finished(study))) < budget and time.monotonic() < deadline:
        report(label, done, budget)
        trial = study.ask()
        if trial.number > done:  # another worker's trial is under way
            study.sampler.reseed_rng()
        study.tell(trial, error(trial))


def _finished(study: optuna.Study) -> list[optuna.trial.FrozenTrial]:
    from optuna.trial import TrialState

    return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])


class _SearchSpace:
    def __init__(self, problem: Problem, blocks: Blocks) -> None:
        if problem.metric.custom:  # its calls are kept for the trials
            solved = weights.solve(problem, blocks)
        else:
            solved = weights.weights(problem, blocks).blend
        single = np.eye(problem.members)[problem.best_member(blocks)]
        self.starts = {"solver": solved.weights, "single": single, "mean": problem.equal_weights}
        self.searched = np.sort(np.argsort(-solved.weights - single, kind="stable")[:MOST_SEARCHED])
        self.negative = problem.options.negative
        self.ways = _ways_of_averaging(problem)
        self.usual_way = next(iter(self.ways))

    def first_trials(self) -> list[dict[str, Any]]:
        """Each start as it is, then the solver's weights under each other way of averaging."""
        pairs = [(start, self.usual_way) for start in self.starts]
        pairs += [("solver", way) for way in self.ways if way != self.usual_way]
        no_moves = {f"move {member}": 0.0 for member in self.searched}
        return [{"start": start, "averaging": way, "reach": REACH, **no_moves} for start, way in pairs]

    def blend(self, trial: optuna.trial.BaseTrial) -> Blend:
        shares = self.starts[trial.suggest_categorical("start", list(self.starts))].copy()
        way = self.ways[trial.suggest_categorical("averaging", list(self.ways))]
        reach = trial.suggest_float("reach", LEAST_REACH, REACH, log=True)
        moves = [trial.suggest_float(f"move {member}", -1, 1) for member in self.searched]
        shares[self.searched] += reach * np.array(moves)
        if not self.negative:
            shares = np.maximum(shares, 0)
        if shares.sum() <= LEAST_TOTAL:
            return way.with_weights(self.starts["mean"])
        return way.with_weights(shares / shares.sum())


def _ways_of_averaging(problem: Problem) -> dict[str, Blend]:
    """By name, the usual one first."""
    if problem.task.lists:
        return {rule: fuse(rule, problem.source, problem.equal_weights, problem.metric.k) for rule in RULES}
    spaces = [averaging_space(problem), PLAIN]
    if problem.task.probabilities:
        spaces.append(stacking_space(problem))
        if problem.metric.order_only:
            spaces.append(Space("rank"))
    elif problem.shared("non-negative", lambda: all(member.min() >= 0 for member in problem.source.members)):
        spaces.append(Space("log1p"))
    return {space.name: Average(problem.equal_weights, space) for space in spaces}
