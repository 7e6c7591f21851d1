"""Which members a linear stack can do without, from the quadratic model of its loss at the optimum.

Setting one weight to 0 and refitting the others has a closed form there (Hassibi and Stork, 1993).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import TINIEST, Array
from blender.core.plan import Blocks
from blender.methods.problem import Problem
from blender.methods.stack.linear import Linear, Optimum, optimum
from blender.solvers import newton

LEAST_WORTH = 1.0  # in log-likelihood: what Akaike's criterion asks a parameter to earn


@dataclass(frozen=True)
class Elimination:
    """A state of backward elimination: the stack, refitted with some weights held at 0."""

    fitted: Optimum
    theta: Array
    covariance: Array  # of theta, given those weights
    jacobian: Array  # (members, parameters): the derivative of each weight

    @classmethod
    def of(cls, problem: Problem, blocks: Blocks) -> Elimination:
        """With every member still in."""
        fitted = optimum(problem, blocks)
        at_zero = fitted.linear(np.zeros(len(fitted.theta))).weights
        jacobian = np.stack([fitted.linear(unit).weights - at_zero for unit in np.eye(len(fitted.theta))], axis=1)
        return cls(fitted, fitted.theta, np.linalg.inv(newton.jittered(fitted.hessian)), jacobian)

    @property
    def linear(self) -> Linear:
        return self.fitted.linear(self.theta)

    def costs(self, members: Array) -> Array:
        """The log-likelihood lost by dropping each one."""
        variances = ((self.jacobian[members] @ self.covariance) * self.jacobian[members]).sum(axis=1)
        return self.linear.weights[members] ** 2 / (2 * np.maximum(variances, TINIEST) * self.fitted.dispersion)

    def without(self, member: int) -> Elimination:
        return self.with_weight(member, 0)

    def with_weight(self, member: int, weight: float) -> Elimination:
        with_weight = self.covariance @ self.jacobian[member]  # each parameter's covariance with the member's weight
        variance = max(with_weight @ self.jacobian[member], TINIEST)
        theta = self.theta - with_weight * (self.linear.weights[member] - weight) / variance
        return replace(self, theta=theta, covariance=self.covariance - np.outer(with_weight, with_weight) / variance)


def select(problem: Problem, blocks: Blocks, most_models: int) -> Array:
    """Backward elimination down to `most_models` and, under --prune, on until every member earns its place."""
    order, costs = problem.shared(("elimination", blocks), lambda: _eliminate_all(problem, blocks))
    dropped = max(problem.members - most_models, 0)
    if problem.options.prune:
        while dropped < len(costs) and costs[dropped] < LEAST_WORTH:
            dropped += 1
    return np.sort(order[dropped:])


def _eliminate_all(problem: Problem, blocks: Blocks) -> tuple[Array, list[float]]:
    """The members in the order in which they go, and what each but the last costs."""
    state, remaining = Elimination.of(problem, blocks), np.arange(problem.members)
    order, costs = [], []
    while len(remaining) > 1:
        remaining_costs = state.costs(remaining)
        cheapest = remaining_costs.argmin()
        order.append(int(remaining[cheapest]))
        costs.append(float(remaining_costs[cheapest]))
        state, remaining = state.without(order[-1]), np.delete(remaining, cheapest)
    return np.array([*order, *remaining]), costs
