"""Caching, levels and early stopping through samplers, transformed targets and thresholds."""

from typing import ClassVar

import numpy as np
import pytest
import sklearn
from helpers import target_encoder
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline as SamplingPipeline
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBRegressor

import foldwise as fw
from foldwise.estimator.data.stopping_rows import hold_out
from foldwise.strategies import STRATEGIES

X, y = make_classification(240, 6, weights=[0.8], flip_y=0.1, random_state=0)
X_numbers, y_numbers = make_friedman1(200, 5, noise=2, random_state=0)
LIGHTGBM = {"verbose": -1, "n_jobs": 1, "min_child_samples": 5, "force_col_wise": True}
LOGARITHM = {"func": np.log1p, "inverse_func": np.expm1}


class CountingSMOTE(SMOTE):
    sizes: ClassVar[list] = []

    def fit_resample(self, X, y):
        self.sizes.append(len(X))
        return super().fit_resample(X, y)


class CountingLogistic(LogisticRegression):
    fits: ClassVar[list] = []

    def fit(self, X, y):
        self.fits.append(self.C)
        return super().fit(X, y)


def n_fits_if_equal(model, grid, data, keywords=None, **options):
    ours = fw.SearchCV(model, grid, strategy="grid", cv=3, **options).fit(*data, **keywords or {})
    theirs = GridSearchCV(model, grid, cv=3, **options).fit(*data, **keywords or {})
    for name, column in theirs.cv_results_.items():
        if name.endswith("_score") or name == "params":
            np.testing.assert_array_equal(ours.cv_results_[name], column, name)
    np.testing.assert_array_equal(ours.predict(data[0]), theirs.predict(data[0]))
    return ours.results_.n_fits


def sampling(model):
    steps = [("scale", StandardScaler()), ("smote", CountingSMOTE(random_state=0)), ("m", model)]
    return SamplingPipeline(steps)


def test_a_sampler_runs_once_for_each_fold_and_setting_and_sizes_share_their_fits():
    grid = {"smote__k_neighbors": [2, 4], "m__n_estimators": [3, 9], "m__num_leaves": [3, 6]}
    model = sampling(LGBMClassifier(**LIGHTGBM))
    assert n_fits_if_equal(model, grid, (X, y), scoring="f1", return_train_score=True) == 12
    CountingSMOTE.sizes.clear()
    fw.SearchCV(model, grid, strategy="grid", cv=3, refit=False).fit(X, y)
    assert CountingSMOTE.sizes == [160] * 6


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
def test_the_stopping_rows_are_never_resampled():
    model = sampling(LGBMClassifier(**LIGHTGBM))
    search = fw.SearchCV(model, {"m__num_leaves": [4]}, cv=3, early_stopping_rounds=3).fit(X, y)
    train, test = search.splits_[0]
    fit, stop = hold_out(train, 0.1, y[train], None, False, seed=0)
    scaler = StandardScaler().fit(X[fit])
    resampled = SMOTE(random_state=0).fit_resample(scaler.transform(X[fit]), y[fit])
    plain = LGBMClassifier(**LIGHTGBM, num_leaves=4, early_stopping_round=3)
    plain.fit(*resampled, eval_set=[(scaler.transform(X[stop]), y[stop])])
    first = search.results_.folds().iloc[0]
    assert first["rounds"] == plain.best_iteration_ < 100
    assert first["score"] == plain.score(scaler.transform(X[test]), y[test])


def test_a_pipeline_that_imbalanced_learn_refuses_fails_with_its_own_words():
    nested = SamplingPipeline([("inner", Pipeline([("s", StandardScaler())])), ("m", SVC())])
    with pytest.raises(fw.NoWinnerError, match="should not be Pipelines"):
        fw.SearchCV(nested, {"m__C": [1]}).fit(X, y)


def test_steps_inside_a_transformed_target_see_that_target():
    encode = target_encoder(target_type="continuous")
    inner = Pipeline([("encode", encode), ("m", XGBRegressor(n_jobs=1, max_depth=2))])
    model = TransformedTargetRegressor(inner, transformer=StandardScaler())
    grid = {"regressor__m__n_estimators": [2, 8], "transformer__with_std": [True, False]}
    assert n_fits_if_equal(model, grid, (X_numbers.round(1), y_numbers)) == 6


def test_a_transformed_target_may_have_several_columns_and_a_scorer_of_your_own():
    def scorer(model, X, y):
        return -np.abs(model.predict(X) - y).mean() - model.regressor_[-1].alpha

    model = TransformedTargetRegressor(
        Pipeline([("s", StandardScaler()), ("m", Ridge())]), **LOGARITHM
    )
    data = X_numbers, np.column_stack([y_numbers, y_numbers**2])
    n_fits_if_equal(model, {"regressor__m__alpha": [0.1, 1]}, data, scoring=scorer)


def test_routed_weights_pass_through_both_wrappers():
    weights = {"sample_weight": np.linspace(0.2, 3, 200)}
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        for wrap, last, name, labels in (
            (TransformedTargetRegressor, Ridge(), "regressor__m__alpha", y_numbers),
            (FixedThresholdClassifier, LogisticRegression(), "threshold", y_numbers > 14),
        ):
            inner = Pipeline([("s", scaler), ("m", last.set_fit_request(sample_weight=True))])
            model = wrap(inner).set_score_request(sample_weight=True)
            n_fits_if_equal(model, {name: [0.3, 0.6]}, (X_numbers, labels), weights)


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
def test_boosting_stops_on_the_transformed_target():
    model = TransformedTargetRegressor(LGBMRegressor(**LIGHTGBM, learning_rate=0.3), **LOGARITHM)
    space = {"regressor__num_leaves": [4]}
    search = fw.SearchCV(model, space, cv=3, early_stopping_rounds=3).fit(X_numbers, y_numbers)
    fit, stop = hold_out(search.splits_[0][0], 0.1, None, None, False, seed=0)
    plain = clone(model.regressor).set_params(num_leaves=4, early_stopping_round=3)
    logs = np.log1p(y_numbers)
    plain.fit(X_numbers[fit], logs[fit], eval_set=[(X_numbers[stop], logs[stop])])
    assert search.results_.folds()["rounds"][0] == plain.best_iteration_ < 100
    assert search.best_estimator_.regressor_.n_estimators == search.best_rounds_


def test_a_wrapped_booster_has_a_curve_and_a_prior():
    model = TransformedTargetRegressor(LGBMRegressor(**LIGHTGBM), **LOGARITHM)
    search = fw.SearchCV(model, n_iter=1, cv=3, random_state=0).fit(X_numbers, y_numbers)
    (candidate,) = search.results_.record.view.candidates
    assert candidate.levels.scored_during_fit
    assert candidate.notes["source"] == "prior"
    plain = clone(model).set_params(**search.best_params_)
    assert search.best_score_ == cross_val_score(plain, X_numbers, y_numbers, cv=3).mean()


@pytest.mark.parametrize(
    ("inner", "values"), [(LogisticRegression(), [0.6, 0.2, 0.4]), (SVC(), [-0.5, 0, 0.5])]
)
@pytest.mark.parametrize("scoring", ["f1", lambda model, X, y: f1_score(y, model.predict(X))])
def test_one_fit_scores_every_threshold_of_a_grid(inner, values, scoring):
    model, grid = FixedThresholdClassifier(inner), {"threshold": values, "estimator__C": [0.1, 1]}
    assert n_fits_if_equal(model, grid, (X, y), scoring=scoring) == 6


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_strategy_fits_a_model_again_for_another_listed_threshold(strategy):
    space = {"threshold": [0.2, 0.3, 0.4, 0.5], "estimator__C": [0.01, 0.1, 1]}
    CountingLogistic.fits.clear()
    model = FixedThresholdClassifier(CountingLogistic(C=5))
    options = {"scoring": "f1", "cv": 3, "racing": None, "refit": False, "random_state": 0}
    search = fw.SearchCV(model, space, strategy=strategy, **options).fit(X, y)
    assert {CountingLogistic.fits.count(C) for C in space["estimator__C"]} <= {3, 0}
    if strategy != "sequential_grid":
        best = GridSearchCV(model, space, scoring="f1", cv=3).fit(X, y).best_score_
        assert search.best_score_ == best


def test_a_range_of_thresholds_costs_one_candidate():
    model, space = FixedThresholdClassifier(LogisticRegression()), {"threshold": fw.Real(0, 1)}
    search = fw.SearchCV(model, space, scoring="f1", cv=3, baseline=False).fit(X, y)
    assert (search.results_.n_fits, search.results_.stop_reason) == (3, "exhausted")
    grid = {"threshold": np.linspace(0, 1, 41).round(3)}
    assert search.best_score_ == GridSearchCV(model, grid, scoring="f1", cv=3).fit(X, y).best_score_


def test_thresholds_share_a_fit_that_stops_early_and_a_store_keeps_them(tmp_path):
    model = FixedThresholdClassifier(sampling(LGBMClassifier(**LIGHTGBM)))
    options = {"scoring": "f1", "cv": 3, "early_stopping_rounds": 3, "store": tmp_path / "a.db"}
    search = fw.SearchCV(model, {"threshold": [0.3, 0.5, 0.7]}, strategy="grid", **options)
    folds = search.fit(X, y).results_.folds()
    assert search.results_.n_fits == 3
    assert list(folds.groupby("fold")["rounds"].nunique()) == [1, 1, 1]
    assert folds["score"].nunique() > 3
    assert search.best_params_["estimator__m__n_estimators"] == search.best_rounds_
    assert fw.load(tmp_path / "a.db").best_params == search.best_params_
    assert clone(search).fit(X, y).best_params_ == search.best_params_
