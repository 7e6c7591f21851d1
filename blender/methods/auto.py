"""The default: the best blend we know how to make. docs/methods.md has the evidence for each part."""

from __future__ import annotations

from blender.core.arrays import Array
from blender.core.plan import Blocks
from blender.methods import stack, weights
from blender.methods.base import Blend, Fit, cross_predict
from blender.methods.problem import Problem


def select(problem: Problem, blocks: Blocks, most_models: int) -> Array:
    if problem.task.lists:
        return weights.select(problem, blocks, most_models)
    return stack.select(problem, blocks, most_models)


def auto(problem: Problem, blocks: Blocks) -> Fit:
    if problem.task.lists:
        return weights.weights(problem, blocks)
    learners = []
    if not problem.split_twins:
        learners += [stack.TREES, stack.KERNEL]
    learners.append(stack.AVERAGE)
    if len(problem.task.outputs) > 1 or problem.source.features is not None:
        learners.append(stack.MATRIX)
    stacked = stack.with_corrections(problem, blocks, learners)
    if problem.metric.custom:
        return _or_searched_weights(stacked, problem, blocks)
    return stacked


def _or_searched_weights(stacked: Fit, problem: Problem, blocks: Blocks) -> Fit:
    """The stack minimises a likelihood, which a user's function may not follow. The inner folds choose."""
    if stacked.cross_fitted is None:
        return stacked

    def searched(train: Blocks) -> Blend:
        return problem.shared(("searched", train), lambda: weights.weights(problem, train).blend)

    stack_error = problem.plain_error(*stacked.cross_fitted())
    weights_error = problem.plain_error(*cross_predict(problem, problem.plan.inner(blocks), searched))
    if stack_error <= weights_error:
        return stacked
    note = f"weights searched on {problem.metric.name}, which beat the stack on the inner folds"
    return Fit(searched(blocks), [note])
