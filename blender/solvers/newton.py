"""Newton's method with constraints, for the few hundred parameters of a linear blend."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from blender.core.arrays import Array
from blender.solvers.objective import Objective

Step = Callable[[Array, Array, Array], Array]  # (Hessian, gradient, theta) to the best allowed theta of that quadratic
MOST_STEPS = 60
TOLERANCE = 0.02  # a gain, in units of one row's loss; chance alone moves a fit by about one unit per parameter
MOST_BACKTRACKS = 12
BACKTRACK = 3  # what a step that fails is divided by
LONG_STEP = 0.01  # a step that gains this share of the loss has left the old Hessian's neighbourhood
LEAST_CURVATURE = 1e-3  # of the predicted one; below it a BFGS update would be nearly singular
JITTER = 1e-6  # of the diagonal: just above single precision's rounding
LEAST_EIGENVALUE = 1e-9  # of the largest
NNLS_STEPS_PER_ROW = 100  # SciPy's default gives up on nearly collinear models


def minimise(
    objective: Objective,
    start: Array,
    step: Step,
    l2_penalty: Array | None = None,
    prior_mean: Array | None = None,
    start_hessian: Array | None = None,
    tolerance: float = TOLERANCE,
) -> Array:
    """Minimise the objective plus sum(l2_penalty * (theta - prior_mean)^2) / 2.

    Gradients are exact. The Hessian may come from a subsample; once steps are short it is only corrected (BFGS).
    """
    if l2_penalty is None:
        l2_penalty = np.zeros(len(start))
    if prior_mean is None:
        prior_mean = np.zeros(len(start))

    def evaluate(theta: Array) -> tuple[float, Array]:
        value, gradient = objective.evaluate(theta)
        penalty_gradient = l2_penalty * (theta - prior_mean)
        return value + float(penalty_gradient @ (theta - prior_mean)) / 2, gradient + penalty_gradient

    theta = start
    value, gradient = evaluate(theta)
    if start_hessian is None:
        start_hessian = objective.hessian(theta)
    hessian = start_hessian + np.diag(l2_penalty)
    for _ in range(MOST_STEPS):
        move = step(hessian, gradient, theta) - theta
        predicted_gain = -move @ (gradient + hessian @ move / 2)
        if predicted_gain <= tolerance * abs(value) / len(objective.rows):
            return theta + move if predicted_gain > 0 else theta
        for _ in range(MOST_BACKTRACKS):
            new_value, new_gradient = evaluate(theta + move)
            if new_value < value:
                break
            move = move / BACKTRACK
        else:
            return theta
        theta = theta + move
        if value - new_value > LONG_STEP * value:
            hessian = objective.hessian(theta) + np.diag(l2_penalty)
        elif not objective.loss.quadratic:
            hessian = _bfgs_update(hessian, move, new_gradient - gradient)
        value, gradient = new_value, new_gradient
    return theta


def _bfgs_update(hessian: Array, move: Array, change: Array) -> Array:
    """`change` is what the move did to the gradient."""
    predicted = hessian @ move
    if not change @ move > LEAST_CURVATURE * (predicted @ move) > 0:
        return hessian
    return hessian + np.outer(change, change) / (change @ move) - np.outer(predicted, predicted) / (predicted @ move)


def jittered(hessian: Array) -> Array:
    """Made safely invertible: copies of a model leave it singular, and single precision slightly indefinite."""
    diagonal = np.abs(np.diag(hessian))
    return hessian + np.diag(JITTER * np.where(diagonal > 0, diagonal, diagonal.max() or 1.0))


def unconstrained(hessian: Array, gradient: Array, theta: Array) -> Array:
    return theta - np.linalg.solve(jittered(hessian), gradient)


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
    """A and b such that the quadratic is |Aw - b|^2 / 2 plus a constant."""
    values, vectors = np.linalg.eigh(hessian)
    roots = np.sqrt(np.maximum(values, LEAST_EIGENVALUE * (np.abs(values).max() or 1.0)))
    matrix = roots[:, None] * vectors.T
    return matrix, matrix @ theta - gradient @ vectors / roots


def _nnls(matrix: Array, target: Array) -> Array:
    from scipy.optimize import nnls

    return nnls(matrix, target, maxiter=NNLS_STEPS_PER_ROW * len(target))[0]
