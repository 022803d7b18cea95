from collections import Counter

import numpy as np
import pytest
from helpers import assert_same
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import make_regression
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import foldwise as fw
from foldwise.estimator import cache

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
    runs = [fw.SearchCV(kind(steps), space, **options).fit(X, y) for kind in (Pipeline, Opaque)]
    assert_same(*(run.results_ for run in runs))


def test_a_cache_too_small_for_every_fold_still_serves_some(monkeypatch):
    FITS.clear()
    monkeypatch.setattr(cache, "CACHE_BYTES", int(2.5 * X.nbytes))
    pipeline = Pipeline([("a", Shift("a")), ("model", Ridge())])
    fw.SearchCV(pipeline, {"model__alpha": [1, 2, 3]}, strategy="grid", refit=False).fit(X, y)
    assert FITS["a"] == 2 + 3 * 3


def test_the_cache_keeps_its_bound_and_evicts_the_least_recent_setting():
    kept = cache.Cache(30_000)
    keys = [cache.Key(0, 1, (str(setting),)) for setting in range(20)]
    for key in keys:
        kept.put(key, cache.Prepared([], {"fit": np.zeros(1000)}))
        kept.get(keys[0])
    kept.put(cache.Key(0, 1, ("huge",)), cache.Prepared([np.zeros(5000)], {}))
    assert [key for key in keys if kept.get(key)] == [keys[0], *keys[-2:]]
    assert 24_000 < kept.size <= 30_000
