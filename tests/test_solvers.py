import numpy as np
import pytest
from data import make
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from blender.core import losses
from blender.core.spaces import PLAIN, Space
from blender.core.task import TASKS
from blender.metrics.losses import AbsoluteError, PercentageError, SymmetricError
from blender.metrics.smooth_auc import SmoothAuc
from blender.solvers import Objective, Rows, Source, forest, newton

LOSSES = [
    ("regression", PLAIN, losses.SquaredError()),
    ("regression", PLAIN, AbsoluteError((20.0,), 0.2)),
    ("regression", PLAIN, PercentageError((0.1,), 0.2)),
    ("regression", Space("signed-log"), SymmetricError((0.1,), 0.2)),
    ("binary", Space("logit", 1e-6), losses.LogisticLoss()),
    ("binary", PLAIN, losses.BinaryLogLoss()),
    ("binary", PLAIN, SmoothAuc.covering(make().oof["cat"][None], 300)),
    ("multiclass", Space("softmax", 1e-6), losses.SoftmaxLoss()),
    ("multiclass", PLAIN, losses.MulticlassLogLoss()),
]


def objective_of(kind, space, loss, weight=None):
    data = make(kind)
    task = TASKS[kind](("y",), tuple("abcd") if kind == "multiclass" else ())
    members = [np.atleast_2d(values.T).copy() for values in data.oof.values()]
    columns = len(members[0])
    basis = np.eye(4 + columns)[:, : 3 if space == PLAIN and kind != "regression" else None]
    rows = Rows.for_training(Source(task, members), np.arange(len(data.y)), data.y[None], weight)
    return Objective(rows, space, loss, basis, np.zeros((columns, 1)))


@pytest.mark.parametrize(("kind", "space", "loss"), LOSSES)
def test_gradients_match_finite_differences(kind, space, loss):
    objective = objective_of(kind, space, loss, np.random.default_rng(0).random(300) + 0.5)
    theta = np.linspace(0.01, 0.05, objective.basis.shape[1])
    steps = 1e-3 * np.eye(len(theta))
    numeric = (
        np.array([objective.evaluate(theta + step)[0] - objective.evaluate(theta - step)[0] for step in steps]) / 2e-3
    )
    assert objective.evaluate(theta)[1] == pytest.approx(numeric, rel=0.02, abs=0.01 * np.abs(numeric).max())
    if isinstance(loss, losses.LogisticLoss | losses.SoftmaxLoss | losses.SquaredError):
        numeric = np.array([objective.evaluate(theta + s)[1] - objective.evaluate(theta - s)[1] for s in steps]) / 2e-3
        assert objective.hessian(theta) == pytest.approx(numeric, abs=0.01 * np.abs(numeric).max())


def test_newton_finds_scikit_learns_logistic_regression():
    space, data = Space("logit"), make()
    objective = objective_of("binary", space, losses.LogisticLoss())
    theta = newton.minimise(objective, np.zeros(5), newton.unconstrained, np.full(5, 1e-6))
    x = space.to(np.stack(list(data.oof.values()), axis=1))
    reference = LogisticRegression(tol=1e-10).fit(x, data.y, np.full(300, 1e6)).decision_function(x)
    assert objective.raw_prediction(objective.rows.batches[0], theta)[0] == pytest.approx(reference, abs=0.01)


@given(st.integers(0, 1000), st.integers(2, 8))
def test_the_simplex_step_meets_the_optimality_conditions(seed, size):
    random = np.random.default_rng(seed)
    root = random.normal(size=(size + 2, size))
    hessian, gradient, start = root.T @ root, random.normal(size=size) * 3, np.full(size, 1 / size)
    weights = newton.simplex(hessian, gradient, start)
    remaining = gradient + hessian @ (weights - start)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
    assert remaining[weights > 1e-9] == pytest.approx(remaining.min(), abs=1e-6)
    assert newton.simplex(hessian, remaining, weights) == pytest.approx(weights, abs=1e-6)  # and stays there


def test_a_forest_of_plain_arrays_learns_a_step():
    features = np.random.default_rng(0).normal(size=(2, 2000))
    step = np.sign(features[:1])
    grown = forest.grow(features, -step, np.ones_like(step), 20, 15, np.ones(1), seed=0)
    assert np.mean(np.sign(grown.predict(features)) == step) > 0.95
