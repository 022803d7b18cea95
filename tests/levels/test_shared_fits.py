import functools

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_diabetes, make_classification
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw
from foldwise.estimator.scoring.stand_ins import stand_in
from foldwise.models import ADAPTERS, Rows, adapter_for
from foldwise.strategies import STRATEGIES

X, y = make_classification(150, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
LIBRARIES = {"sklearn": ensemble, "xgboost": xgboost, "lightgbm": lightgbm}
RANDOMISED = {"random_state": 0, "subsample": 0.7, "subsample_freq": 1, "colsample_bytree": 0.6}
RANDOMISED |= {"max_features": 0.6, "n_jobs": 1}


def make(name, **params):
    library, kind = name.split(".")
    if library == "catboost":
        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        return getattr(catboost, kind)(learning_rate=0.2, depth=3, **quiet)
    model = getattr(LIBRARIES[library], kind)(**{"verbose": -1} if library == "lightgbm" else {})
    known = {name: value for name, value in RANDOMISED.items() if name in model.get_params()}
    return model.set_params(**known | params)


SHARING = [f"{a.library}.{kind}" for a in ADAPTERS for kind in a.sharing if kind not in a.rankers]


@pytest.mark.parametrize("name", SHARING)
@pytest.mark.parametrize("binary", [False, True])
def test_the_first_members_predict_as_a_smaller_fit_does(name, binary):
    model, target, weights = make(name), y % 2 if binary else y, np.linspace(0.5, 2, len(y))
    size = adapter_for(model).size_name(model)
    large = clone(model).set_params(**{size: 12})
    predictor = adapter_for(model).fit_shared(
        large, Rows(X, target, {"sample_weight": weights}), [1, 7]
    )
    for k in (1, 7):
        head = stand_in(large, functools.partial(predictor, size=k))
        small = clone(model).set_params(**{size: k}).fit(X, target, sample_weight=weights)
        assert is_classifier(head) == is_classifier(small)
        assert head.score(X, target) == small.score(X, target)
        for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
            assert hasattr(head, method) == hasattr(small, method)
            if hasattr(small, method):
                np.testing.assert_array_equal(getattr(head, method)(X), getattr(small, method)(X))


def fits_if_equal(model, grid, **params):
    options = {"scoring": "neg_log_loss", "cv": 3, "refit": False}
    ours = fw.SearchCV(model, grid, strategy="grid", **options).fit(X, y, **params)
    theirs = GridSearchCV(model, grid, **options).fit(X, y, **params)
    np.testing.assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)))
    return ours.results_.n_fits


@pytest.mark.parametrize(
    ("model", "fits"),
    [
        (make("sklearn.GradientBoostingClassifier", n_iter_no_change=1, learning_rate=1), 3),
        (
            make(
                "sklearn.HistGradientBoostingClassifier",
                early_stopping=True,
                n_iter_no_change=1,
                learning_rate=1,
            ),
            3,
        ),
        (make("xgboost.XGBClassifier", num_parallel_tree=2), 3),
        (make("lightgbm.LGBMClassifier", min_data_in_leaf=500), 3),
        (make("xgboost.XGBClassifier", booster="dart"), 9),
        (
            make(
                "xgboost.XGBClassifier", booster="gblinear", subsample=None, colsample_bytree=None
            ),
            9,
        ),
        (make("xgboost.XGBRFClassifier"), 9),
        (make("lightgbm.LGBMClassifier", boosting_type="dart"), 9),
        (make("lightgbm.LGBMClassifier", boosting="rf"), 9),
        (make("sklearn.AdaBoostClassifier"), 9),
    ],
)
def test_only_what_is_known_to_be_equal_is_shared(model, fits):
    size = "max_iter" if "max_iter" in model.get_params() else "n_estimators"
    assert fits_if_equal(model, {size: [2, 9, 30]}) == fits


def test_rounds_that_lightgbm_discards_are_counted():
    X, y = load_diabetes(return_X_y=True)
    settings = {"subsample": 0.57, "subsample_freq": 1, "min_child_samples": 84, "n_jobs": 1}
    model = lightgbm.LGBMRegressor(learning_rate=0.03, verbose=-1, **settings)
    fits = cross_validate(model.set_params(n_estimators=60), X, y, cv=3, return_estimator=True)
    assert min(fitted.n_estimators_ for fitted in fits["estimator"]) < 60
    grid = {"n_estimators": [30, 60, 200]}
    ours, theirs = fw.SearchCV(model, grid, strategy="grid", cv=3), GridSearchCV(model, grid, cv=3)
    np.testing.assert_array_equal(
        *(search.fit(X, y).cv_results_["mean_test_score"] for search in (ours, theirs))
    )
    assert ours.results_.n_fits == 3


def test_an_alias_of_the_size_shares_and_a_size_that_it_overrides_is_reported():
    model = make("lightgbm.LGBMClassifier", num_iterations=5)
    assert fits_if_equal(model, {"num_iterations": [2, 9, 30]}) == 3
    with pytest.warns(fw.FoldwiseWarning, match="'n_estimators' has no effect.*'num_iterations'"):
        assert fits_if_equal(model, {"n_estimators": [2, 9, 30]}) == 9


def test_sharing_is_decided_for_each_candidate():
    grid = {"n_estimators": [2, 4, 6], "boosting_type": ["gbdt", "dart"]}
    assert fits_if_equal(make("lightgbm.LGBMClassifier"), grid) == 3 + 9


def test_twenty_sizes_by_two_settings_by_five_folds_cost_ten_fits():
    pipeline = make_pipeline(StandardScaler(), make("xgboost.XGBRegressor"))
    grid = {"xgbregressor__n_estimators": range(1, 21), "xgbregressor__subsample": [0.5, 1]}
    ours = fw.SearchCV(pipeline, grid, strategy="grid").fit(X, y)
    theirs = GridSearchCV(pipeline, grid).fit(X, y)
    assert ours.results_.n_fits == 10
    assert ours.best_params_ == theirs.best_params_
    np.testing.assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_other_strategies_get_smaller_sizes_free_within_the_constraint(strategy):
    model = make("lightgbm.LGBMRegressor")
    ranges = {"n_estimators": fw.Int(2, 60, log=True), "learning_rate": fw.Real(0.05, 1)}
    space = fw.Space(ranges, constraint=lambda p: p["n_estimators"] * p["learning_rate"] > 1)
    options = {"strategy": strategy, "n_iter": 10, "cv": 3, "random_state": 0}
    search = fw.SearchCV(model, space, baseline=False, **options).fit(X, y)
    table = search.results_.table()
    assert (table.origin == "proposed").sum() == 10 or "grid" in strategy
    assert search.results_.n_fits == table.n_folds[table.origin == "proposed"].sum()
    assert all(map(space.constraint, search.cv_results_["params"]))
    assert not table.duplicated(["param_n_estimators", "param_learning_rate"]).any()
    free = table[(table.origin == "free") & (table.status == "complete")].iloc[0]
    params = search.cv_results_["params"][free.candidate]
    assert free["mean"] == cross_val_score(clone(model).set_params(**params), X, y, cv=3).mean()


def test_free_sizes_do_not_flood_the_surrogate():
    space = {"n_estimators": fw.Int(2, 60), "learning_rate": fw.Real(0.05, 1)}
    results = fw.SearchCV(make("lightgbm.LGBMRegressor"), space, n_iter=8, cv=3).fit(X, y).results_
    seen = fw.strategies.bayes.observations.Observations.of(results.record.view)
    assert len(seen.scores) == 8 and results.record.view.n_levels > 16


def test_if_the_largest_size_fails_a_grid_still_scores_the_others(monkeypatch):
    fit = ensemble.RandomForestRegressor.fit

    def short_of_memory(model, rows, y):
        if model.n_estimators > 3 and not (rows == X[70]).all(axis=1).any():
            raise MemoryError
        return fit(model, rows, y)

    model, grid = make("sklearn.RandomForestRegressor"), {"n_estimators": [2, 3, 4, 5]}
    expected = GridSearchCV(model, grid).fit(X, y).cv_results_["mean_test_score"]
    monkeypatch.setattr(ensemble.RandomForestRegressor, "fit", short_of_memory)
    with pytest.warns(fw.FoldwiseWarning, match="2 of 4.*MemoryError"):
        search = fw.SearchCV(model, grid, strategy="grid").fit(X, y)
    np.testing.assert_array_equal(
        search.cv_results_["mean_test_score"], [*expected[:2], np.nan, np.nan]
    )
