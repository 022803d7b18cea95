"""How a search spends `max_time`, on a clock that only its fits advance."""

import math
import types

import numpy as np
import pytest
from helpers import MIXED, Calls, jitter, loss
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.pipeline import Pipeline

import foldwise as fw

NOW = [0.0]


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    NOW[0] = 0.0
    fake = types.SimpleNamespace(monotonic=lambda: NOW[0], perf_counter=lambda: NOW[0])
    for module in ("search.budget", "backends.base", "estimator.evaluator"):
        monkeypatch.setattr(f"foldwise.{module}.time", fake)


def one_second(params, fold):
    NOW[0] += 1
    return loss(params, fold)


@pytest.mark.parametrize("strategy", ["bayes", "random", "swarm", "grid"])
@pytest.mark.parametrize("racing", [None, "paired", "anova"])
@pytest.mark.parametrize("seconds", [7.5, 22.5, 31.5])
def test_the_time_limit_is_overrun_by_one_fit_at_most(strategy, racing, seconds):
    options = {"strategy": strategy, "racing": racing, "random_state": 0}
    results = fw.minimize(one_second, MIXED, folds=5, max_time=seconds, **options)
    assert results.stop_reason == "max_time" and results.has_winner
    assert seconds - 5 < results.n_fits < seconds + 1


@pytest.mark.parametrize("racing", [None, "paired", "anova"])
def test_however_short_the_time_one_candidate_is_finished(racing):
    objective = Calls(one_second)
    results = fw.minimize(objective, MIXED, folds=5, racing=racing, max_time=0.001)
    assert len(results) == 1 and results.has_winner and len(objective.calls) == 5


def test_with_a_time_limit_bayes_prefers_the_cheaper_of_equal_points():
    def objective(params, fold):
        NOW[0] += params["cost"]
        return (params["x"] - 0.3) ** 2 + 0.01 * jitter(params, fold)

    space = {"x": fw.Real(0, 1), "cost": fw.Real(1, 100, log=True)}
    options = {"folds": 3, "max_time": 1e9, "n_iter": 30, "random_state": 0}
    tables = [fw.minimize(objective, space, repeatable=r, **options).table() for r in (None, True)]
    timed, repeatable = (table.param_cost[10:].mean() for table in tables)
    assert timed < repeatable / 3


class Slow(TransformerMixin, BaseEstimator):
    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, X, y=None):
        NOW[0] += 100
        return self

    def transform(self, X):
        return X + self.shift


class Quick(RegressorMixin, BaseEstimator):
    def __init__(self, a=0.0, b=0.0):
        self.a, self.b = a, b

    def fit(self, X, y):
        NOW[0] += 1
        return self

    def score(self, X, y):
        return math.sin(5 * self.a) * math.cos(4 * self.b) - (X.mean() - 0.5) ** 2


def test_with_a_time_limit_bayes_reuses_slow_preprocessing():
    pipeline = Pipeline([("slow", Slow()), ("quick", Quick())])
    space = dict.fromkeys(["slow__shift", "quick__a", "quick__b"], fw.Real(0, 1))
    options = {"cv": 2, "max_time": 1e9, "n_iter": 30, "random_state": 0, "refit": False}
    search = fw.SearchCV(pipeline, space, **options).fit(np.zeros((8, 1)), np.zeros(8))
    assert search.results_.table().param_slow__shift.duplicated().sum() >= 8
