"""Which members a linear stack can do without, from the quadratic model of its loss at the optimum.

Setting one weight to 0 and refitting the others has a closed form there (Hassibi and Stork, 1993).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from blender.core.arrays import Array
from blender.core.plan import Blocks
from blender.methods.linear import Linear, Optimum, optimum
from blender.methods.problem import Problem
from blender.solvers.newton import steadied

USELESS = 1.0  # in log-likelihood: what Akaike's criterion asks a parameter to earn


@dataclass(frozen=True)
class Surgery:
    fitted: Optimum
    theta: Array
    covariance: Array  # of theta, given the weights that are already 0
    rates: Array  # (members, parameters): the derivative of each weight

    @classmethod
    def of(cls, problem: Problem, blocks: Blocks) -> Surgery:
        fitted = optimum(problem, blocks)
        origin, units = np.zeros(len(fitted.theta)), np.eye(len(fitted.theta))
        rates = (
            np.stack([fitted.linear(unit).weights for unit in units], axis=1) - fitted.linear(origin).weights[:, None]
        )
        return cls(fitted, fitted.theta, np.linalg.inv(steadied(fitted.hessian)), rates)

    @property
    def linear(self) -> Linear:
        return self.fitted.linear(self.theta)

    def costs(self, members: Array) -> Array:
        """The log-likelihood lost by dropping each one."""
        variances = ((self.rates[members] @ self.covariance) * self.rates[members]).sum(axis=1)
        return self.linear.weights[members] ** 2 / (2 * np.maximum(variances, 1e-300) * self.fitted.dispersion)

    def without(self, member: int) -> Surgery:
        link = self.covariance @ self.rates[member]
        variance = max(link @ self.rates[member], 1e-300)
        theta = self.theta - link * self.linear.weights[member] / variance
        return replace(self, theta=theta, covariance=self.covariance - np.outer(link, link) / variance)


def select(problem: Problem, blocks: Blocks, most: int) -> Array:
    """Backward elimination down to `most` members and, under --prune, on until every member earns its place."""
    order, costs = problem.shared(("elimination", blocks), lambda: _elimination(problem, blocks))
    dropped = max(problem.members - most, 0)
    while problem.options.prune and dropped < len(costs) and costs[dropped] < USELESS:
        dropped += 1
    return np.sort(order[dropped:])


def _elimination(problem: Problem, blocks: Blocks) -> tuple[Array, list[float]]:
    """The members in the order in which they go, and what each but the last costs."""
    surgery, left, order, costs = Surgery.of(problem, blocks), np.arange(problem.members), [], []
    while len(left) > 1:
        each = surgery.costs(left)
        order.append(int(left[each.argmin()]))
        costs.append(float(each.min()))
        surgery, left = surgery.without(order[-1]), np.delete(left, each.argmin())
    return np.array([*order, *left]), costs
