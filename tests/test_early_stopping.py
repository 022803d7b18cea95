import inspect
import math

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import foldwise as fw
from foldwise.estimator.early_stopping import hold_out

X, y = make_classification(300, 6, flip_y=0.2, weights=[0.8], random_state=0)
# The first column numbers the rows, so that they can be followed through a pipeline.
X[:, 0] = np.arange(300)
MODELS = [
    XGBClassifier(n_estimators=300, n_jobs=1),
    XGBRegressor(n_estimators=300, n_jobs=1),
    LGBMClassifier(n_estimators=300, n_jobs=1, verbose=-1),
    LGBMRegressor(n_estimators=300, n_jobs=1, verbose=-1),
    HistGradientBoostingClassifier(max_iter=300),
    HistGradientBoostingRegressor(max_iter=300),
]
SEEN = []


class Stamp(TransformerMixin, BaseEstimator):
    """Adds a column that tells which rows this step was fitted on."""

    def fit(self, X, y=None):
        self.rows_ = frozenset(X[:, 0].astype(int))
        SEEN.append(self.rows_)
        return self

    def transform(self, X):
        return np.column_stack([X, np.full(len(X), sum(self.rows_))])


def spy_on(model, monkeypatch):
    """Record the rows to fit, the rows to stop on and their weights, for each fit."""
    calls, fit = [], type(model).fit

    def spy(self, X, y, **params):
        stop = params["eval_set"][0][0] if "eval_set" in params else params.get("X_val")
        weights = params.get("sample_weight_eval_set") or params.get("eval_sample_weight")
        stop_weights = weights[0] if weights else params.get("sample_weight_val")
        calls.append((X, stop, params.get("sample_weight"), stop_weights))
        return fit(self, X, y, **params)

    spy.__signature__ = inspect.signature(fit)
    monkeypatch.setattr(type(model), "fit", spy)
    return calls


def search_over(model, space=None, **options):
    pipeline = Pipeline([("stamp", Stamp()), ("model", model)])
    space = space or {"model__learning_rate": [0.2, 0.4]}
    return fw.SearchCV(
        pipeline, space, **{"strategy": "grid", "early_stopping_rounds": 3} | options
    )


@pytest.mark.parametrize("model", MODELS[::2])
@pytest.mark.parametrize("patience", [None, 3])
def test_no_validation_row_reaches_any_fitted_step(model, patience, monkeypatch):
    calls, weights = spy_on(model, monkeypatch), 1 + np.arange(300.0) / 300
    SEEN.clear()
    size = "max_iter" if "max_iter" in model.get_params() else "n_estimators"
    space = {"model__learning_rate": [0.2, 0.4], f"model__{size}": [5, 10]}
    search = search_over(model, space, cv=3, early_stopping_rounds=patience, refit=False)
    search.fit(X, y, sample_weight=weights)
    assert len(SEEN) == 3, "the cache was on"
    assert len(calls) == (12 if patience else 6), "without early stopping, fits were shared"
    for i, (fitted, stop, fit_weights, stop_weights) in enumerate(calls):
        train, rows = set(search.splits_[i % 3][0]), fitted[:, 0].astype(int)
        stop_rows = stop[:, 0].astype(int) if patience else []
        assert set(rows) == SEEN[i % 3] and set(rows).isdisjoint(stop_rows)
        assert {*rows, *stop_rows} == train
        np.testing.assert_array_equal(fit_weights, weights[rows])
        if patience:
            assert set(stop[:, -1]) == {rows.sum()}
            assert len(stop_rows) == 20 and abs(y[stop_rows].sum() - 20 * y.mean()) < 1
            np.testing.assert_array_equal(stop_weights, weights[stop_rows])


def test_stopping_rows_are_whole_groups(monkeypatch):
    calls, groups = spy_on(MODELS[0], monkeypatch), np.arange(300) % 30
    search_over(MODELS[0], cv=GroupKFold(3), refit=False).fit(X, y, groups=groups)
    for fitted, stop, *_ in calls:
        assert len(stop) == 20 and set(fitted[:, 0] % 30).isdisjoint(stop[:, 0] % 30)


def test_stopping_rows_come_last_in_time(monkeypatch):
    calls = spy_on(MODELS[1], monkeypatch)
    search_over(MODELS[1], cv=TimeSeriesSplit(3), refit=False).fit(X, y)
    assert len(calls) == 6
    assert all(fitted[:, 0].max() < stop[:, 0].min() for fitted, stop, *_ in calls)


@pytest.mark.parametrize("groups", [None, np.arange(40) // 4])
@pytest.mark.parametrize("ordered", [False, True])
def test_a_rare_class_stays_in_the_rows_to_fit(groups, ordered):
    labels = np.array([0, 1] * 19 + [0, 2])
    fit, stop = hold_out(np.arange(40), 0.2, labels, groups, ordered, 0)
    assert 39 in fit and set(labels[stop]) == {0, 1}


@pytest.mark.parametrize("model", MODELS)
def test_the_refit_runs_the_median_rounds_and_the_score_can_be_reproduced(model):
    search = search_over(model, cv=KFold(4, shuffle=True, random_state=0)).fit(X, y)
    rounds = search.results_.folds().query("candidate == @search.best_index_")["rounds"]
    assert 1 <= search.best_rounds_ == math.ceil(np.median(rounds)) < 100
    refitted = search.best_estimator_[-1]
    size = "max_iter" if "max_iter" in model.get_params() else "n_estimators"
    plain = clone(search.estimator).set_params(
        **search.best_params_, **{f"model__{size}": search.best_rounds_}
    )
    assert refitted.get_params()[size] == search.best_rounds_
    np.testing.assert_array_equal(search.predict(X), plain.fit(X, y).predict(X))
    winner = {name: [value] for name, value in search.best_params_.items()}
    assert search_over(model, winner, cv=search.splits_).fit(X, y).best_score_ == search.best_score_


def test_the_score_is_that_of_the_best_round():
    model, cv = XGBRegressor(n_estimators=300, n_jobs=1), [(np.arange(200), np.arange(200, 300))]
    search = fw.SearchCV(model, {"max_depth": [2]}, cv=cv, early_stopping_rounds=5).fit(X, y)
    by_hand = XGBRegressor(n_estimators=search.best_rounds_, max_depth=2).fit(X[:180], y[:180])
    assert search.best_score_ == by_hand.score(X[200:], y[200:])


@pytest.mark.parametrize("model", [MODELS[2], MODELS[4]])
def test_frames_string_labels_and_the_default_space(model):
    frame = pd.DataFrame(X[:, 1:], columns=list("abcde")).assign(k=pd.Categorical(X[:, 0] % 3))
    search = fw.SearchCV(model, n_iter=2, cv=2, early_stopping_rounds=3, random_state=0)
    assert search.fit(frame, np.array(["no", "yes"])[y]).best_score_ > 0.7
    assert 1000 in search.best_params_.values() and search.best_rounds_ < 1000


def test_a_family_that_cannot_stop_gets_the_whole_training_fold():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])
    space = {"model": [MODELS[0], LogisticRegression()]}
    runs = [
        fw.SearchCV(pipeline, space, strategy="grid", early_stopping_rounds=r) for r in (3, None)
    ]
    stopped, plain = (run.fit(X, y).cv_results_["mean_test_score"] for run in runs)
    assert stopped[0] != plain[0] and stopped[1] == plain[1]
