"""The default: the best blend we know how to make. docs/auto.md explains each part."""

from __future__ import annotations

from dataclasses import replace

from blender.core.arrays import Array
from blender.core.findings import Finding
from blender.core.plan import Blocks
from blender.methods import challengers, stack, weights
from blender.methods.base import Fit
from blender.methods.problem import Problem
from blender.methods.shift import only_class_shares_differ, shift

NEW_CASES = Finding(
    "groups",
    None,
    "Test rows lie farther from the training rows than held-out rows do, so the blend uses no trees or kernel.",
    "If rows come in groups or periods, --groups or --time gives a truer held-out score.",
)


def select(problem: Problem, blocks: Blocks, most_models: int) -> Array:
    if problem.task.lists:
        return weights.select(problem, blocks, most_models)
    return stack.select(problem, blocks, most_models)


def auto(problem: Problem, blocks: Blocks) -> Fit:
    if problem.task.lists:
        return weights.weights(problem, blocks)
    trial, findings = _stacked(problem, blocks)
    if problem.task.numeric:
        trial = trial.bounded(problem, blocks)
    if simpler := challengers.winner(problem, blocks, trial):
        return simpler
    trial, shifts = stack.hedged(problem, blocks, trial)
    return replace(trial.fit(), findings=[*findings, *shifts], decides_for_test=_decides_for_test(problem, blocks))


def _decides_for_test(problem: Problem, blocks: Blocks) -> bool:
    """Test rows have no weights, nor labels for a user's function. Other class shares make the probabilities wrong."""
    if problem.test is None or blocks != problem.everything or problem.weight is not None:
        return False
    metric = problem.metric
    return problem.task.probabilities and metric.tuned and not metric.custom and not only_class_shares_differ(problem)


def _stacked(problem: Problem, blocks: Blocks) -> tuple[stack.Trial, list[Finding]]:
    if stack.amplifies_leader(problem, blocks):  # and so would any correction
        return stack.with_leader_capped(problem, blocks), []
    learners, findings = [*stack.FORESTS, stack.KERNEL], []
    if shift(problem).farther:
        learners, findings = [], [NEW_CASES]
    if len(problem.task.outputs) > 1 or problem.source.features is not None:
        learners.append(stack.MATRIX)
    return stack.with_corrections(problem, blocks, learners), findings
