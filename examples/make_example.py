"""Train eight models on generated data, and write oof/ and submissions/.  python examples/make_example.py [FOLDER]"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

import blender

TRAIN_ROWS, TEST_ROWS = 4_000, 2_000

folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]
features, target = make_classification(
    TRAIN_ROWS + TEST_ROWS, 24, n_informative=10, n_clusters_per_class=4, weights=[0.7], flip_y=0.04, random_state=0
)
# Skewed columns suit trees, and the rest suit kernels, so that no one kind of model wins.
features[:, ::3] = np.exp(features[:, ::3])
data = pd.DataFrame(features).rename_axis("id")
X, X_test, y = data[:TRAIN_ROWS], data[TRAIN_ROWS:], pd.Series(target[:TRAIN_ROWS], name="target")

scaled = StandardScaler()
models = {
    "boosting": (HistGradientBoostingClassifier(learning_rate=0.06, max_iter=150, random_state=0), {}),
    "boosting_subset": (HistGradientBoostingClassifier(max_depth=4, random_state=0), {"features": 0.7, "rows": 0.8}),
    "forest": (RandomForestClassifier(200, min_samples_leaf=2, random_state=0), {}),
    "extra_trees": (ExtraTreesClassifier(200, min_samples_leaf=2, max_features=0.5, random_state=0), {}),
    "linear": (make_pipeline(SplineTransformer(knots="quantile"), LogisticRegression(max_iter=1000)), {}),
    "kernel": (
        make_pipeline(
            scaled,
            Nystroem(n_components=500, random_state=0),
            SGDClassifier(loss="log_loss", alpha=2e-5, average=True, random_state=0),
        ),
        {},
    ),
    "neighbours": (make_pipeline(scaled, KNeighborsClassifier(25, weights="distance")), {}),
    "network": (
        make_pipeline(
            scaled,
            MLPClassifier(hidden_layer_sizes=(64, 32), early_stopping=True, learning_rate_init=0.005, random_state=0),
        ),
        {},
    ),
}
for name, (estimator, subset) in models.items():
    blender.cross_predict(estimator, X, y, X_test, name=name, directory=folder, overwrite=True, **subset)
    print("trained", name)

y.rename_axis("id").to_csv(folder / "oof" / "train.csv")
pd.DataFrame({"target": 0.5}, X_test.index).to_csv(folder / "submissions" / "sample_submission.csv")
