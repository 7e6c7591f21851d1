"""The models of a library: what a competitor would try first on a table, and a few that are weak."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neighbors, neural_network
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, QuantileTransformer, StandardScaler

from .tables import Kind

Rows = tuple[np.ndarray, np.ndarray]  # features and labels
Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Model:
    fit: Callable[[Kind, Rows, Rows, int], Predict]  # takes the training rows, the held-out fold and a seed
    features: str = "codes"
    on_logs: bool = False  # a positive target is fitted as its logarithm


def encoders(features: pd.DataFrame) -> dict[str, ColumnTransformer]:
    """Codes for trees; dummies and evenly spread numbers for the rest. Neither looks at the labels."""
    numbers = list(features.select_dtypes("number"))
    words = [name for name in features if name not in numbers]
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1)
    dummies = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=15, sparse_output=False)
    filled = SimpleImputer(strategy="median", add_indicator=True)
    spread = make_pipeline(filled, QuantileTransformer(n_quantiles=200, subsample=None), StandardScaler())
    steps = {"codes": (filled, codes), "scaled": (make_pipeline(filled, StandardScaler()), dummies)}
    return {
        name: ColumnTransformer([("numbers", for_numbers, numbers), ("words", for_words, words)])
        for name, (for_numbers, for_words) in (steps | {"quantiles": (spread, dummies)}).items()
    }


def booster(kind: Kind, train: Rows, held: Rows, seed: int, **settings: object) -> Predict:
    """LightGBM, stopped early on the held-out fold, as is the custom."""
    fixed = {"objective": kind, "seed": seed, "num_threads": 1, "deterministic": True, "force_col_wise": True}
    if kind == "multiclass":
        fixed["num_class"] = int(train[1].max()) + 1
    return lightgbm.train(
        fixed | {"verbosity": -1} | settings,
        lightgbm.Dataset(*train),
        num_boost_round=600,
        valid_sets=[lightgbm.Dataset(*held)],
        callbacks=[lightgbm.early_stopping(25, verbose=False)],
    ).predict


def fitted(kind: Kind, estimator: BaseEstimator, train: Rows) -> Predict:
    estimator.fit(*train)
    if kind == "binary":
        return lambda x: estimator.predict_proba(x)[:, 1]
    return estimator.predict if kind == "regression" else estimator.predict_proba


def histogram_booster(kind: Kind, train: Rows, held: Rows, seed: int) -> Predict:
    make = ensemble.HistGradientBoostingRegressor if kind == "regression" else ensemble.HistGradientBoostingClassifier
    estimator = make(max_iter=200, max_leaf_nodes=15, l2_regularization=1.0, early_stopping=True, random_state=seed)
    return fitted(kind, estimator, train)


def forest(kind: Kind, train: Rows, held: Rows, seed: int) -> Predict:
    make = ensemble.RandomForestRegressor if kind == "regression" else ensemble.RandomForestClassifier
    return fitted(kind, make(80, min_samples_leaf=4, max_features=0.33, max_samples=0.6, random_state=seed), train)


def extra_trees(kind: Kind, train: Rows, held: Rows, seed: int) -> Predict:
    make = ensemble.ExtraTreesRegressor if kind == "regression" else ensemble.ExtraTreesClassifier
    return fitted(kind, make(80, min_samples_leaf=4, max_features=0.5, random_state=seed), train)


def linear(kind: Kind, train: Rows, held: Rows, seed: int) -> Predict:
    estimator = linear_model.Ridge(10.0) if kind == "regression" else linear_model.LogisticRegression(max_iter=300)
    return fitted(kind, estimator, train)


def network(kind: Kind, train: Rows, held: Rows, seed: int) -> Predict:
    make = neural_network.MLPRegressor if kind == "regression" else neural_network.MLPClassifier
    # A fixed schedule: scikit-learn's early stopping watches accuracy, which ends too soon on a rare class.
    schedule = {"batch_size": 128, "learning_rate_init": 0.003, "max_iter": 30}
    estimator = make(hidden_layer_sizes=(48,), alpha=0.3, random_state=seed, **schedule)
    if kind == "regression":
        estimator = TransformedTargetRegressor(estimator, transformer=StandardScaler())
    return fitted(kind, estimator, train)


def neighbours(kind: Kind, train: Rows, held: Rows, seed: int) -> Predict:
    make = neighbors.KNeighborsRegressor if kind == "regression" else neighbors.KNeighborsClassifier
    return fitted(kind, make(30, algorithm="brute"), train)


MODELS = {
    "lightgbm": Model(partial(booster, learning_rate=0.06, feature_fraction=0.8)),
    "lightgbm_shallow": Model(partial(booster, learning_rate=0.12, max_depth=3, num_leaves=8), "scaled"),
    "lightgbm_deep": Model(
        partial(booster, learning_rate=0.06, num_leaves=80, min_data_in_leaf=10, feature_fraction=0.5, lambda_l2=5)
    ),
    "lightgbm_bagged": Model(
        partial(booster, learning_rate=0.07, num_leaves=16, bagging_fraction=0.7, bagging_freq=1), on_logs=True
    ),
    "lightgbm_extra": Model(partial(booster, learning_rate=0.1, num_leaves=24, extra_trees=True), "scaled"),
    "histogram_booster": Model(histogram_booster),
    "forest": Model(forest),
    "extra_trees": Model(extra_trees),
    "network": Model(network, "scaled"),
    "linear": Model(linear, "scaled"),
    "neighbours": Model(neighbours, "quantiles"),
}
