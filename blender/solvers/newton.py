"""Newton's method with constraints, for the few hundred parameters of a linear blend."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from blender.core.arrays import Array
from blender.solvers.objective import Objective

Step = Callable[[Array, Array, Array], Array]  # (Hessian, gradient, theta) to the best allowed theta of that quadratic
MOST_STEPS = 60
TOLERANCE = 0.02  # a gain, in units of one row's loss; chance alone moves a fit by about one unit per parameter


def minimise(
    objective: Objective,
    start: Array,
    step: Step,
    penalty: Array | None = None,
    prior: Array | None = None,
    start_hessian: Array | None = None,
    tolerance: float = TOLERANCE,
) -> Array:
    """Minimise the objective plus sum(penalty * (theta - prior)^2) / 2.

    Gradients are exact. The Hessian may come from a sample; once steps are small it is only corrected (BFGS).
    """
    stiffness = np.zeros(len(start)) if penalty is None else penalty
    home = np.zeros(len(start)) if prior is None else prior

    def evaluate(theta: Array) -> tuple[float, Array]:
        value, gradient = objective.evaluate(theta)
        pull = stiffness * (theta - home)
        return value + pull @ (theta - home) / 2, gradient + pull

    theta = start
    value, gradient = evaluate(theta)
    hessian = (objective.hessian(theta) if start_hessian is None else start_hessian) + np.diag(stiffness)
    for _ in range(MOST_STEPS):
        move = step(hessian, gradient, theta) - theta
        promised = -move @ (gradient + hessian @ move / 2)
        if promised <= tolerance * abs(value) / len(objective.rows):
            return theta + move if promised > 0 else theta
        for _ in range(12):
            new_value, new_gradient = evaluate(theta + move)
            if new_value < value:
                break
            move = move / 3
        else:
            break
        theta, change, pushed = theta + move, new_gradient - gradient, hessian @ move
        if value - new_value > 0.01 * value:
            hessian = objective.hessian(theta) + np.diag(stiffness)
        elif not objective.exact and change @ move > 1e-3 * (pushed @ move) > 0:
            hessian = hessian + np.outer(change, change) / (change @ move) - np.outer(pushed, pushed) / (pushed @ move)
        value, gradient = new_value, new_gradient
    return theta


def steadied(hessian: Array) -> Array:
    """Made safely invertible: copies of a model leave it singular, and single precision slightly indefinite."""
    diagonal = np.abs(np.diag(hessian))
    return hessian + np.diag(1e-6 * np.where(diagonal > 0, diagonal, diagonal.max() or 1.0))


def free(hessian: Array, gradient: Array, theta: Array) -> Array:
    return theta - np.linalg.solve(steadied(hessian), gradient)


def non_negative(hessian: Array, gradient: Array, theta: Array) -> Array:
    return _nnls(*_as_least_squares(hessian, gradient, theta))


def simplex(hessian: Array, gradient: Array, theta: Array) -> Array:
    """On the simplex |Aw - b| is |(A - b1')w|, and a homogeneous problem's sum can be fixed afterwards by scaling."""
    matrix, target = _as_least_squares(hessian, gradient, theta)
    matrix = matrix - target[:, None]
    size = np.linalg.norm(matrix, axis=0).mean() or 1.0
    weights = _nnls(np.vstack([matrix / size, np.ones(len(theta))]), np.append(np.zeros(len(matrix)), 1))
    return weights / weights.sum()


def _as_least_squares(hessian: Array, gradient: Array, theta: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(hessian)
    roots = np.sqrt(np.maximum(values, 1e-9 * (np.abs(values).max() or 1.0)))
    matrix = roots[:, None] * vectors.T
    return matrix, matrix @ theta - gradient @ vectors / roots


def _nnls(matrix: Array, target: Array) -> Array:
    from scipy.optimize import nnls

    return nnls(matrix, target, maxiter=100 * len(target))[0]
