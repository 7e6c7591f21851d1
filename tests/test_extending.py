"""A new metric is one record, and a new kind of task is one class. Nothing else in the package is told of either."""

from dataclasses import dataclass

import numpy as np
import pytest
from data import make
from scipy.special import softmax, xlogy

import blender
from blender.core.arrays import average
from blender.core.losses import Loss
from blender.core.options import Options
from blender.core.plan import Plan, Split
from blender.core.spaces import PLAIN, Space
from blender.core.task import Task
from blender.evaluation import fit_procedure, hold_out
from blender.methods import METHODS, Problem
from blender.metrics import METRICS, Metric, Scorer, losses
from blender.metrics.catalogue import of_numbers
from blender.solvers import Source

QUANTILE = 0.9


def pinball(y, p, weight=None):
    return average(np.maximum(QUANTILE * (y - p), (QUANTILE - 1) * (y - p)), weight)


class PinballLoss(losses.AbsoluteError):
    """Twice the pinball loss is the absolute error plus a line."""

    def pointwise(self, raw_prediction, target):
        value, gradient, hessian = super().pointwise(raw_prediction, target)
        tilt = 1 - 2 * QUANTILE
        return value + tilt * (raw_prediction - target), gradient + tilt, hessian


@pytest.fixture
def pinball_record(monkeypatch):
    monkeypatch.setitem(METRICS, "pinball", of_numbers("pinball", pinball, PinballLoss.scaled))


@pytest.mark.parametrize("method", ["auto", "stack"])
def test_a_stack_under_a_new_metric_reaches_its_quantile(method, pinball_record):
    data = make("regression", rows=2000, test_rows=4000)
    result, by_squares = (data.blend(metric, method=method) for metric in ("pinball", "rmse"))
    assert np.mean(data.y_test < result.predictions) == pytest.approx(QUANTILE, abs=0.025)
    assert pinball(data.y_test, result.predictions) < 0.6 * pinball(data.y_test, by_squares.predictions)
    assert result.score == pytest.approx(pinball(data.y, result.oof))
    assert np.array_equal(blender.apply(result.save(), test=data.test).predictions, result.predictions)


@pytest.mark.parametrize("method", ["weights", "hill-climb"])
def test_weights_under_a_new_metric_reach_its_optimum(method, pinball_record):
    data = make("regression", rows=2000, models=2)
    for side in (data.oof, data.test):
        side["knn"] = side["knn"] + 50
    shares = np.linspace(0, 1, 201)
    best = min(shares, key=lambda share: pinball(data.y, (1 - share) * data.oof["cat"] + share * data.oof["knn"]))
    assert data.blend("pinball", method=method).weights["knn"] == pytest.approx(best, abs=0.02)
    assert data.blend("rmse", method=method).weights["knn"] < best - 0.3


def test_a_metric_must_name_its_losses():
    with pytest.raises(TypeError, match="'loss' and 'stacking_loss'"):
        Metric(name="pinball", answer="number", greater_is_better=False, score=pinball, suits=lambda task: True)


def test_a_stack_names_the_loss_that_stands_in_for_a_function():
    result = make("regression").blend(pinball, direction="minimize", method="stack")
    assert "fitted by squared error" in " ".join(result.explanation)


@dataclass(frozen=True)
class CrossEntropy(Loss):
    """Of probabilities."""

    def pointwise(self, raw_prediction, target):
        p = np.maximum(raw_prediction, 1e-9)
        return -target * np.log(p), -target / p, target / p**2


@dataclass(frozen=True)
class SoftmaxCrossEntropy(Loss):
    coupled = True

    def pointwise(self, raw_prediction, target):
        p = softmax(raw_prediction, axis=0)
        return -target * np.log(p), p - target, p


@dataclass(frozen=True)
class Shares(Task):
    """Each row's label is a distribution over the targets, such as shares of votes."""

    kind = "shares"
    probabilities = True
    exclusive = True

    def link(self, floor):
        return Space("softmax", floor)

    def likelihood(self, space):
        return CrossEntropy() if space == PLAIN else SoftmaxCrossEntropy()


SHARES = Shares(("a", "b", "c"))
KL = Metric(
    name="kl",
    answer="probability",
    greater_is_better=False,
    score=lambda truth, answers: average(xlogy(truth.y, truth.y / answers).sum(axis=0), truth.weight),
    suits=lambda task: task.exclusive,
    loss=losses.likelihood,
    stacking_loss=losses.likelihood,
)


def problem_of_shares(rows=900, **options):
    random = np.random.default_rng(0)
    signal = random.normal(size=(3, rows))
    y = random.multinomial(20, softmax(signal, axis=0).T).T / 20
    members = [softmax(signal + random.normal(size=signal.shape) * noise, axis=0) for noise in (0.6, 0.7, 0.8)]
    blocks = frozenset(range(4))
    plan = Plan(np.arange(rows) % 4, [Split(blocks - {held}, frozenset([held])) for held in blocks], "4 folds")
    return Problem(Source(SHARES, members), y, None, Scorer(KL, SHARES), plan, Options(**options))


def held_out_scores(problem, name):
    held_out = hold_out(problem, METHODS[name], problem.equal_weights)
    return {key: problem.scorer.score(problem.y, answers) for key, answers in held_out.answers.items()}


def test_methods_say_whether_they_suit_a_new_task():
    unsuited = {name for name, method in METHODS.items() if not method.suits(SHARES)}
    assert unsuited == {"vote", "log-position", "rrf", "borda"}


@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if method.suits(SHARES)])
def test_every_method_blends_a_new_task(name):
    # Ranks are not probabilities until they are calibrated.
    problem = problem_of_shares(trials=6, calibrate="platt" if name == "rank" else None)
    scores = held_out_scores(problem, name)
    assert scores["blend"] < 0.9 * scores["best single"]

    procedure = fit_procedure(problem, METHODS[name], problem.equal_weights, problem.everything)[0]
    answers = procedure.decision.apply(procedure.predict(problem.source))
    assert answers.min() >= 0 and answers.sum(axis=0) == pytest.approx(1)


def test_a_stack_fits_a_new_task_by_its_likelihood():
    problem = problem_of_shares()
    too_bold = [softmax(3 * np.log(member), axis=0) for member in problem.source.members]
    scores = held_out_scores(problem.with_source(Source(SHARES, too_bold)), "stack")
    assert scores["blend"] == pytest.approx(held_out_scores(problem, "stack")["blend"], rel=0.05)
    assert scores["blend"] < 0.5 * scores["mean"]
