"""The blender as scikit-learn estimators, whose X is a matrix of models' predictions."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from blender.api import blend
from blender.audit import audit_replay
from blender.core.arrays import Array
from blender.core.errors import BlendError
from blender.core.manifest import Manifest, ModelEntry
from blender.core.threads import session
from blender.loading import load
from blender.metrics import plain_decision, shown
from blender.solvers import Source
from blender.tables import Catalog, frame_table


class _Blender(BaseEstimator):
    metric: Any

    def __init__(
        self, metric: Any, method: str, folds: Any, seed: int, n_jobs: int | None, options: dict[str, Any] | None
    ) -> None:
        self.metric, self.method, self.folds, self.seed, self.n_jobs, self.options = (
            metric,
            method,
            folds,
            seed,
            n_jobs,
            options,
        )

    def _fit(self, X: Array, y: Array, sample_weight: Any, width: int) -> Self:
        if "features" in (self.options or {}):
            raise BlendError("The estimators take predictions only. For features=, call blender.blend.")
        if X.shape[1] % width:
            raise BlendError(
                f"X has {X.shape[1]} columns. With {width} classes it needs {width} for each model, side by side."
            )
        titles = getattr(self, "feature_names_in_", range(X.shape[1])) if width == 1 else range(X.shape[1] // width)
        places = {str(title): slice(model * width, (model + 1) * width) for model, title in enumerate(titles)}
        options = {
            "metric": self.metric,
            "method": self.method,
            "folds": self.folds,
            "seed": self.seed,
            "jobs": self.n_jobs,
        }
        oof = {name: X[:, place] for name, place in places.items()}
        result = blend(oof=oof, y=y, sample_weight=sample_weight, **options | (self.options or {}))
        assert result.procedure is not None
        if result.procedure.blend.ranks:
            raise BlendError(
                "A blend of ranks makes each row's answer depend on the other rows. Choose another method."
            )
        self._task, self._procedure = result.library.task, result.procedure
        # New rows are read as the OOF rows were.
        models = tuple(ModelEntry(model.name, test=model.sides[0].entry) for model in result.members)
        self._manifest = Manifest(
            self._task, result.library.form, models, test_rows=result.members[0].sides[0].entry.sources[0]
        )
        self._places = {model.sides[0].entry.files[0]: places[model.name] for model in result.members}
        self._label_values = np.asarray(result.library.label_values)
        self.weights_ = np.array([result.weights.get(name, 0.0) for name in places])
        self.held_out_score_, self.findings_ = result.score, result.findings
        return self

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=float)
        catalog = Catalog(frame_table(name, X[:, place]) for name, place in self._places.items())
        with session(self.n_jobs):
            library = audit_replay(load(self._manifest, catalog), ranges={})
            return self._procedure.predict(Source(self._task, [model.sides[0].values for model in library.models]))


class BlendClassifier(ClassifierMixin, _Blender):
    """X holds each model's probability of the positive class or, with more classes, each model's columns in turn.

    Numeric hard labels, a column for each model, will do too.

    X must be out-of-fold. `options` takes any other keyword of `blender.blend`. After `fit`: `classes_`, `weights_`,
    `held_out_score_` and `findings_`.
    """

    def __init__(
        self,
        metric: Any = "logloss",
        *,
        method: str = "auto",
        folds: Any = None,
        seed: int = 0,
        n_jobs: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(metric, method, folds, seed, n_jobs, options)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float, ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        hard = self.classes_.dtype.kind in "iuf" and np.isin(X, self.classes_).all() and not np.isin(X, (0, 1)).all()
        self._fit(X, y, sample_weight, 1 if hard or len(self.classes_) <= 2 else len(self.classes_))
        if not self._task.probabilities:
            raise BlendError(f"BlendClassifier needs a metric of classes. For {self.metric} here, use BlendRegressor.")
        return self

    def predict_proba(self, X: Any) -> Array:
        scores = np.clip(self._scores(X), 0, 1)
        scores = np.concatenate([1 - scores, scores]) if len(scores) == 1 else scores / scores.sum(axis=0)
        return scores[np.argsort(self._label_values)].T

    def predict(self, X: Any) -> Array:
        """Under a label metric, by the decision learned for it; otherwise the likeliest class."""
        scores, decision = self._scores(X), self._procedure.decision
        answers = decision.apply(scores)
        if answers.dtype.kind == "f":
            answers = plain_decision(self._task, None, labels=True).apply(scores)
        places = np.searchsorted(self.classes_, self._label_values)
        return self.classes_.take(places[answers[0]])


class BlendRegressor(RegressorMixin, _Blender):
    """X holds a column for each model, and must be out-of-fold. Otherwise as `BlendClassifier`."""

    def __init__(
        self,
        metric: Any = "rmse",
        *,
        method: str = "auto",
        folds: Any = None,
        seed: int = 0,
        n_jobs: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(metric, method, folds, seed, n_jobs, options)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        return self._fit(X, y, sample_weight, 1)

    def predict(self, X: Any) -> Array:
        scores = self._scores(X)
        answers = self._procedure.decision.apply(scores)
        return shown(answers, self._task.grades if answers.dtype.kind == "i" else None)
