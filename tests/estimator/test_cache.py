import threading
from collections import Counter

import numpy as np
import pytest
from helpers import assert_same
from numpy.random import RandomState
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import make_regression
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import foldwise as fw
from foldwise.estimator.pipeline import preprocessing

X, y = make_regression(100, 6, noise=20, random_state=0)
FITS = Counter()


class Shift(TransformerMixin, BaseEstimator):
    def __init__(self, label, by=0):
        self.label, self.by = label, by

    def fit(self, X, y=None):
        FITS[self.label] += 1
        return self

    def transform(self, X):
        X += self.by
        return X


class Scribbler(Ridge):
    """Writes to whatever it is given."""

    def fit(self, X, y):
        super().fit(X, y)
        X[:], y[:] = 0, 0
        return self

    def predict(self, X):
        predictions = super().predict(X)
        X[:] = 0
        return predictions


class Opaque(Pipeline):
    """A subclass is fitted whole, so it shows what the scores are without any short cut."""


def test_each_step_is_fitted_once_per_fold_and_setting():
    FITS.clear()
    inner = Pipeline([("c", Shift("c")), ("model", Ridge())])
    pipeline = Pipeline([("a", Shift("a")), ("b", Shift("b")), ("inner", inner)])
    space = {"b__by": [1, 2], "inner__model__alpha": [1, 2, 3]}
    fw.SearchCV(pipeline, space, strategy="grid", refit=False).fit(X, y)
    assert FITS == {"a": 5, "b": 10, "c": 10}


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_scores_equal_those_without_the_cache_for_steps_that_write_to_their_input(n_jobs):
    steps = [
        ("scale", StandardScaler(copy=False)),
        ("square", FunctionTransformer(lambda X: X + 0.1 * X**2)),
        ("shift", Shift("")),
        ("pca", PCA(copy=False)),
        ("model", Scribbler(fit_intercept=False)),
    ]
    space = {"shift__by": [1, 2], "pca__n_components": [3, 5], "model__alpha": fw.Real(1, 99)}
    options = {"n_iter": 15, "refit": False, "random_state": 0, "n_jobs": n_jobs}
    with pytest.warns(fw.FoldwiseWarning, match="as you gave it scores"):
        runs = [fw.SearchCV(kind(steps), space, **options).fit(X, y) for kind in (Pipeline, Opaque)]
    assert_same(*(run.results_ for run in runs))


class Noise(TransformerMixin, BaseEstimator):
    """Seeded, but each call of transform draws other numbers."""

    def __init__(self, locked=False):
        self.locked = locked

    def fit(self, X, y=None):
        self.rng_, self.lock_ = np.random.default_rng(0), threading.Lock() if self.locked else None
        return self

    def transform(self, X):
        return X + self.rng_.normal(0, 0.3, X.shape)


@pytest.mark.parametrize(
    "scoring",
    [None, lambda model, X, y: model.score(X, y), ["accuracy", "neg_log_loss", "roc_auc"]],
)
@pytest.mark.parametrize(
    "step",
    [
        Noise(),
        Noise(locked=True),
        IterativeImputer(max_iter=2, sample_posterior=True, random_state=0),
    ],
)
def test_a_step_that_draws_as_it_transforms_gives_the_scores_of_grid_search(scoring, step):
    holed = np.where(np.arange(X.size).reshape(X.shape) % 7, X, np.nan)[:, :3]
    model = RandomForestClassifier(random_state=0)
    pipeline = Pipeline([("draw", step), ("scale", StandardScaler()), ("m", model)])
    grid = {"m__max_depth": [1, 3], "m__n_estimators": [2, 4]}
    options = {"scoring": scoring, "cv": 2, "refit": False, "return_train_score": True}
    ours = fw.SearchCV(pipeline, grid, strategy="grid", **options).fit(holed, y > 0).cv_results_
    theirs = GridSearchCV(pipeline, grid, **options).fit(holed, y > 0).cv_results_
    for key in (key for key in theirs if key.startswith("split")):
        np.testing.assert_array_equal(ours[key], theirs[key], key)


def test_steps_that_differ_only_in_a_generators_seed_are_cached_apart():
    def add_noise(X, rng):
        return X + rng.normal(size=X.shape)

    steps = [FunctionTransformer(add_noise, kw_args={"rng": RandomState(n)}) for n in (0, 1)]
    pipeline, grid = Pipeline([("a", "passthrough"), ("m", Ridge())]), {"a": steps}
    searches = fw.SearchCV(pipeline, grid, strategy="grid"), GridSearchCV(pipeline, grid)
    np.testing.assert_array_equal(*(s.fit(X, y).cv_results_["mean_test_score"] for s in searches))


def test_a_cache_too_small_for_every_fold_still_serves_some(monkeypatch):
    FITS.clear()
    monkeypatch.setattr(preprocessing, "CACHE_BYTES", int(2.5 * X.nbytes))
    pipeline = Pipeline([("a", Shift("a")), ("model", Ridge())])
    fw.SearchCV(pipeline, {"model__alpha": [1, 2, 3]}, strategy="grid", refit=False).fit(X, y)
    assert FITS["a"] == 2 + 3 * 3


def test_the_cache_keeps_its_bound_and_evicts_the_least_recent_setting():
    kept = preprocessing.Cache(30_000)
    keys = [preprocessing.Key((0, 1), 1, (str(setting),)) for setting in range(20)]
    for key in keys:
        kept.put(key, preprocessing.Prepared([], {"fit": np.zeros(1000)}))
        kept.get(keys[0])
    kept.put(preprocessing.Key((0, 1), 1, ("huge",)), preprocessing.Prepared([np.zeros(5000)], {}))
    assert [key for key in keys if kept.get(key)] == [keys[0], *keys[-2:]]
    assert 24_000 < kept.size <= 30_000


class ClipsLabels(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        np.clip(y, -20, 20, out=y)
        return self

    def transform(self, X):
        return X


def test_a_step_that_writes_to_the_labels_does_so_for_every_candidate():
    data = make_regression(60, 3, random_state=0)
    model, grid = make_pipeline(ClipsLabels(), Ridge()), {"ridge__alpha": [1, 2]}
    ours = fw.SearchCV(model, grid, strategy="grid", refit=False).fit(*data)
    theirs = GridSearchCV(model, grid, refit=False).fit(*data)
    np.testing.assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)))
