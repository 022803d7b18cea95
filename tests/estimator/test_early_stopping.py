import inspect
import math
import warnings

import lightgbm
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_absolute_error, r2_score, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from xgboost import XGBClassifier, XGBRegressor
from xgboost.callback import EarlyStopping

import foldwise as fw
from foldwise.estimator.data.stopping_rows import hold_out
from foldwise.estimator.setup.default_space import default_space_for_stopping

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
        stop = params["eval_X"][0] if "eval_X" in params else stop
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
    # Without early stopping, fits are shared, after two small ones that check that short cut.
    folds = [0, 1, 2] * 4 if patience else [0, 0] + [0, 1, 2] * 2
    for i, (fitted, stop, fit_weights, stop_weights) in zip(folds, calls, strict=True):
        train, rows = set(search.splits_[i][0]), fitted[:, 0].astype(int)
        stop_rows = stop[:, 0].astype(int) if patience else []
        assert set(rows) == SEEN[i] and set(rows).isdisjoint(stop_rows)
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
    plain = clone(search.estimator).set_params(**search.best_params_)
    assert refitted.get_params() == plain[-1].get_params()
    assert refitted.get_params()[size] == search.best_rounds_
    np.testing.assert_array_equal(search.predict(X), plain.fit(X, y).predict(X))
    again = search_over(model, cv=search.splits_, initial=[search.best_params_]).fit(X, y)
    assert again.best_score_ == search.best_score_ and len(again.results_) == 2


@pytest.mark.parametrize(("size", "ceiling"), [(None, 1000), (1200, 1200), (7, 7)])
def test_the_models_own_size_is_the_ceiling_and_reaching_it_gives_a_hint(size, ceiling):
    model = XGBRegressor(n_estimators=size, n_jobs=1)
    options = {"cv": ONE_FOLD, "n_iter": 1, "refit": False}
    space = default_space_for_stopping(model)
    assert space["n_estimators"] == [ceiling]
    slow = {"n_estimators": space["n_estimators"], "learning_rate": [1e-4], "max_depth": [1]}
    search = fw.SearchCV(model, slow, early_stopping_rounds=5, **options).fit(*IMBALANCED)
    assert search.best_rounds_ == ceiling
    assert "reached its ceiling of rounds before it could stop early" in repr(search.results_)
    search.set_params(space=slow | {"learning_rate": [2.0]}, early_stopping_rounds=1)
    assert "ceiling" not in repr(search.fit(*IMBALANCED).results_)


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
    assert search.best_rounds_ < 300


def test_a_family_that_cannot_stop_gets_the_whole_training_fold():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])
    space = {"model": [MODELS[0], LogisticRegression()]}
    runs = [
        fw.SearchCV(pipeline, space, strategy="grid", early_stopping_rounds=r) for r in (3, None)
    ]
    stopped, plain = (run.fit(X, y).cv_results_["mean_test_score"] for run in runs)
    assert stopped[0] != plain[0] and stopped[1] == plain[1]


IMBALANCED = make_classification(1000, 8, weights=[0.9], flip_y=0.05, random_state=0)
#: These folds are in time order, so the stopping rows are the last tenth of the training rows.
FIT, STOP, ONE_FOLD = slice(720), slice(720, 800), [(np.arange(800), np.arange(800, 1000))]


def rounds_of(model, patience=10, labels=IMBALANCED[1], **keywords):
    search = fw.SearchCV(model, {}, cv=ONE_FOLD, early_stopping_rounds=patience)
    return search.fit(IMBALANCED[0], labels, **keywords).best_rounds_


def lightgbm_rounds(model, **keywords):
    X, y = IMBALANCED
    with warnings.catch_warnings(action="ignore"):
        fitted = clone(model).fit(X[FIT], y[FIT], eval_set=[(X[STOP], y[STOP])], **keywords)
    return fitted.best_iteration_


@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 20}])
def test_class_weights_reach_the_stopping_rows(class_weight):
    X, y = IMBALANCED
    weights = compute_sample_weight(class_weight, y[:800])
    model = HistGradientBoostingClassifier(max_iter=500, class_weight=class_weight)
    by_hand = clone(model).set_params(early_stopping=True)
    validation = {"X_val": X[STOP], "y_val": y[STOP]}
    weighted = by_hand.fit(X[FIT], y[FIT], sample_weight_val=weights[STOP], **validation).n_iter_
    assert rounds_of(model) == weighted != by_hand.fit(X[FIT], y[FIT], **validation).n_iter_

    model = clone(MODELS[2]).set_params(class_weight=class_weight, early_stopping_round=10)
    weighted = lightgbm_rounds(model, eval_class_weight=[class_weight])
    assert rounds_of(model) == weighted != lightgbm_rounds(model)


@pytest.mark.parametrize(
    "settings",
    [{"first_metric_only": True}, {"early_stopping_min_delta": 0.01, "metric": "binary_logloss"}],
)
def test_lightgbms_own_options_for_stopping_apply(settings):
    plain = clone(MODELS[2]).set_params(learning_rate=0.02, early_stopping_round=10)
    plain.set_params(metric=settings.get("metric", ["binary_logloss", "binary_error"]))
    model = clone(plain).set_params(**settings)
    assert rounds_of(model, np.int64(10)) == lightgbm_rounds(model) != lightgbm_rounds(plain)


def test_a_lightgbm_callback_that_stops_is_left_out_of_the_refit():
    def callbacks():
        return [lightgbm.early_stopping(10, min_delta=0.01, verbose=False)]

    expected = lightgbm_rounds(MODELS[2], callbacks=callbacks())
    assert rounds_of(MODELS[2], callbacks=callbacks()) == expected


@pytest.mark.parametrize("own_callback", [False, True])
@pytest.mark.parametrize(
    ("model", "metric", "builtin"),
    [
        (MODELS[0], roc_auc_score, "auc"),
        (MODELS[0], log_loss, "logloss"),
        (MODELS[1], r2_score, "rmse"),
        (MODELS[1], mean_absolute_error, "mae"),
    ],
)
def test_xgboost_seeks_a_metric_of_ones_own_in_the_right_direction(
    model, metric, builtin, own_callback
):
    model = clone(model).set_params(learning_rate=0.05, max_depth=2)
    expected = rounds_of(clone(model).set_params(eval_metric=builtin))
    if own_callback:
        maximize = metric.__name__.endswith("_score")
        model.set_params(callbacks=[EarlyStopping(rounds=10, maximize=maximize, save_best=True)])
    assert rounds_of(model.set_params(eval_metric=metric)) == expected > 5


def test_a_metric_of_several_classes_is_maximised_too():
    def accuracy(y, proba):
        return np.mean(proba.argmax(axis=1) == y)

    labels = np.digitize(IMBALANCED[0][:, :3].sum(axis=1), [-1, 1])
    ours, theirs = (clone(MODELS[0]).set_params(eval_metric=m) for m in (accuracy, "merror"))
    assert rounds_of(ours, labels=labels) == rounds_of(theirs, labels=labels) > 5


def test_a_continued_xgboost_model_is_refitted_with_the_rounds_that_it_added():
    X, y = make_classification(400, flip_y=0.2, random_state=0)
    old = XGBClassifier(n_estimators=20).fit(X, y)
    search = fw.SearchCV(XGBClassifier(), {"max_depth": [2]}, early_stopping_rounds=3, cv=3)
    search.fit(X, y, xgb_model=old)
    # With this much noise, the curve turns long before 20 more rounds.
    assert search.best_rounds_ < 20
    assert search.best_estimator_.get_booster().num_boosted_rounds() == 20 + search.best_rounds_


def test_tuning_the_models_own_patience_is_said_to_have_no_effect():
    space = {"early_stopping_rounds": [2, 20]}
    search = fw.SearchCV(XGBClassifier(n_estimators=3), space, early_stopping_rounds=3, cv=2)
    with pytest.warns(fw.FoldwiseWarning, match="'early_stopping_rounds' has no effect"):
        search.fit(*make_classification(random_state=0))
