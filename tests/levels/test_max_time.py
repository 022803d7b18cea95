"""Under `max_time`, an ensemble gets only as many trees as there is time for."""

import itertools
from types import SimpleNamespace

import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.model_selection import cross_val_score
from xgboost import XGBRegressor

import foldwise as fw
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.stop_rules import BoostingStop
from foldwise.estimator.fitting import sizes
from foldwise.search.budget import Budget

X, y = make_friedman1(300, 5, random_state=0)


@pytest.mark.parametrize(
    ("seconds_a_size", "last"), [([1] * 5, 40), ([0.1] * 5, 160), ([9, 0, 0, 0, 0], 160)]
)
def test_a_fit_ends_when_it_is_late_unless_its_trees_are_already_there(
    seconds_a_size, last, monkeypatch
):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(sizes, "time", clock)
    ensemble = sizes.Ensemble(None, None, None, [10, 20, 40, 80, 160], 0)
    visit = sizes.SizeScores(
        lambda model, size: [LevelScore(size, {"score": size})],
        ensemble,
        BoostingStop(seconds=2.5),
        Goal("maximize", "score"),
    )
    for size, clock.now in zip(ensemble.sizes, itertools.accumulate(seconds_a_size), strict=True):
        if visit(size, None):
            break
    assert size == last


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(verbose=-1, n_jobs=1, num_leaves=3),
        XGBRegressor(n_jobs=1, max_depth=2),
        GradientBoostingRegressor(max_depth=2, random_state=0),
        CatBoostRegressor(verbose=0, allow_writing_files=False, depth=2, thread_count=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_with_no_time_a_booster_ends_after_its_warm_up_with_a_true_score(model, monkeypatch):
    monkeypatch.setattr(sizes, "_LEAST_PAUSE", 0)
    space = {"n_estimators": fw.Int(30, 1000, log=True), "learning_rate": [0.03]}
    found = fw.SearchCV(model, space, cv=2, max_time=1e-9, baseline=False).fit(X, y)
    assert 100 <= found.best_params_["n_estimators"] < 300
    plain = cross_val_score(found.best_estimator_, X, y, cv=2).mean()
    assert found.best_score_ == pytest.approx(plain)


def test_a_first_forest_is_grown_as_far_as_the_time_allows(monkeypatch):
    def twice_the_previews(self, view, n_workers, seconds):
        return 2.01 * sum(fit.fit_time for fit in view.candidates[0].fits) / view.n_folds

    monkeypatch.setattr(Budget, "seconds_for_fit", twice_the_previews)
    space = {"n_estimators": fw.Int(21, 120), "min_samples_leaf": fw.Int(1, 20)}
    search = fw.SearchCV(ExtraTreesRegressor(), space, cv=2, max_time=1e-9, baseline=False)
    assert search.fit(X, y).best_params_["n_estimators"] == 60


def test_the_time_is_shared_among_the_folds_until_there_is_a_winner():
    options = {"cv": 4, "n_iter": 7, "max_time": 40_000, "baseline": False, "random_state": 0}
    space = {"n_estimators": fw.Int(5, 20), "learning_rate": fw.Real(0.1, 0.5)}
    found = fw.SearchCV(LGBMRegressor(verbose=-1, n_jobs=1), space, **options).fit(X, y)
    rules = [fit.stop_rule for fit in found.results_.record.view.fits if fit.stop_rule]
    assert (rules[0].seconds, rules[-1].seconds) == pytest.approx((8000, 40_000), rel=0.1)
