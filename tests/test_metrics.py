import numpy as np
import pytest
from data import make
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

import blender
from blender.metrics import METRICS, numbers


def weighted_pearson(y, p, sample_weight):
    covariance = np.cov(y, p, aweights=sample_weight)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


def labelled(score, **fixed):
    return lambda y, p, **k: score(y, p.argmax(axis=1) if p.ndim > y.ndim else (p > 0.5).astype(int), **fixed, **k)


REFERENCES = {
    ("auc", "binary"): sk.roc_auc_score,
    ("auc", "multilabel"): sk.roc_auc_score,
    ("auc", "multiclass"): lambda y, p, **k: sk.roc_auc_score(np.eye(4)[y], p, **k),
    ("gini", "binary"): lambda y, p, **k: 2 * sk.roc_auc_score(y, p, **k) - 1,
    ("average_precision", "binary"): sk.average_precision_score,
    ("average_precision", "multilabel"): sk.average_precision_score,
    ("logloss", "binary"): lambda y, p, sample_weight: (
        -np.average(np.log(np.where(y, p, 1 - p).clip(1e-15)), weights=sample_weight)
    ),
    ("logloss", "multiclass"): sk.log_loss,
    ("brier", "binary"): sk.brier_score_loss,
    ("brier", "multiclass"): lambda y, p, **k: 4 * sk.mean_squared_error(np.eye(4)[y], p, **k),
    **{("accuracy", kind): labelled(sk.accuracy_score) for kind in ("binary", "multiclass", "multilabel")},
    **{("balanced_accuracy", kind): labelled(sk.balanced_accuracy_score) for kind in ("binary", "multiclass")},
    ("f1", "binary"): labelled(sk.f1_score),
    **{
        (f"f1_{way}", kind): labelled(sk.f1_score, average=way)
        for way in ("macro", "micro", "weighted")
        for kind in ("binary", "multiclass", "multilabel")
    },
    **{("mcc", kind): labelled(sk.matthews_corrcoef) for kind in ("binary", "multiclass")},
    **{("qwk", kind): labelled(sk.cohen_kappa_score, weights="quadratic") for kind in ("binary", "multiclass")},
    ("qwk", "grades"): lambda y, p, **k: sk.cohen_kappa_score(y, np.ceil(p - 0.5).clip(3, 8), weights="quadratic", **k),
    **{("rmse", kind): sk.root_mean_squared_error for kind in ("regression", "multitarget")},
    ("mse", "regression"): sk.mean_squared_error,
    ("mae", "multitarget"): sk.mean_absolute_error,
    ("medae", "regression"): lambda y, p, sample_weight: np.median(
        np.repeat(abs(y - p), 1 if sample_weight is None else sample_weight)
    ),
    ("r2", "multitarget"): sk.r2_score,
    ("rmsle", "regression"): sk.root_mean_squared_log_error,
    ("mape", "regression"): sk.mean_absolute_percentage_error,
    ("smape", "regression"): lambda y, p, sample_weight: np.average(2 * abs(y - p) / (y + p), weights=sample_weight),
    ("pearson", "regression"): weighted_pearson,
    ("spearman", "regression"): lambda y, p, sample_weight: stats.spearmanr(
        *(np.repeat(v, 1 if sample_weight is None else sample_weight) for v in (y, p))
    )[0],
}
# Two rows. The first has the true items a and b, and its list repeats a; the second has c, in third place.
WORKED_LISTS = {
    "map@3": ((1 + 2 / 3) / 2 + 1 / 3) / 2,
    "mrr@3": (1 + 1 / 3) / 2,
    "ndcg@3": ((1 + 0.5) / (1 + 1 / np.log2(3)) + 0.5) / 2,
    "recall@3": 1,
    "map@1": 0.5,
    "recall@2": 0.25,
}


def score_of(metric, y, p, **options):
    return blender.inspect(oof={"m": p}, y=y, metric=metric, **options).models.score[0]


def test_every_metric_has_a_reference():
    assert {name for name, _ in REFERENCES} | {name.split("@")[0] + "@K" for name in WORKED_LISTS} == set(METRICS)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("metric", "kind"), REFERENCES)
def test_matches_its_reference(metric, kind, weighted):
    data = make(kind)
    p = data.oof["cat"] if kind == "multiclass" else data.oof["cat"].round(1)  # ties, and exact 0 and 1
    weight = np.random.default_rng(0).integers(1, 4, len(p)) if weighted else None
    assert score_of(metric, data.y, p, sample_weight=weight) == pytest.approx(
        REFERENCES[metric, kind](data.y, p, sample_weight=weight), rel=1e-9
    )


@pytest.mark.parametrize(("metric", "expected"), WORKED_LISTS.items())
def test_list_metrics_by_hand(metric, expected):
    assert score_of(metric, ["a b", "c"], ["a a b", "a b c"]) == pytest.approx(expected)


def test_smape_takes_zero_over_zero_as_zero():
    assert score_of("smape", [0.0, 1.0], [0.0, 3.0]) == pytest.approx(0.5)


def test_kappa_measures_distance_by_value():
    y, p = np.array([1, 2, 10, 10]), np.array([2, 2, 10, 1])
    assert score_of("qwk", y, p) == pytest.approx(sk.cohen_kappa_score(y, p, weights="quadratic", labels=range(1, 11)))


def test_rmsle_clips_at_zero():
    assert score_of("rmsle", [0.0, 3.0], [-0.5, 3.0]) == 0


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0.0, -0.0, 5e-324, 0.3, 0.1 + 0.2, 0.5, 1.0])), min_size=1))
def test_auc_with_any_ties(pairs):
    y, p = np.array([(0, 0.5), (1, 0.5), *pairs], float).T
    assert numbers.auc(y, p, None) == pytest.approx(sk.roc_auc_score(y, p))


@pytest.mark.parametrize(("metric", "words"), [("aucc", "Did you mean auc"), ("map", "map@3"), ("f1", "f1_macro")])
def test_a_wrong_metric_suggests_a_right_one(metric, words):
    with pytest.raises(blender.BlendError, match=words):
        make("multiclass").blend(metric)
