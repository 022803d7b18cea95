"""CatBoost, against the real library."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import Pipeline

import foldwise as fw
from foldwise.estimator.data.stopping_rows import hold_out
from foldwise.estimator.pipeline import cloning

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(160, 2)), columns=["a", "b"])
X["kind"], X["rare"] = rng.choice(list("pqrs"), 160), rng.geometric(0.1, 160).astype(str)
target = (X.a + (X.kind > "q") + rng.normal(size=160)).to_numpy()
y = (target > 0.5).astype(int)
CV = KFold(2, shuffle=True, random_state=0)
SMALL = {"depth": 2, "border_count": 8, "thread_count": 1}
PLAIN = SMALL | {"cat_features": ("kind", "rare"), "verbose": 0, "allow_writing_files": False}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def grids(model, grid, **options):
    ours = fw.SearchCV(model, grid, strategy="grid", cv=CV, **options).fit(X, y)
    theirs = GridSearchCV(model, grid, cv=CV, **options).fit(X, y)
    for column in ("split0_test_score", "split1_test_score", "rank_test_score"):
        np.testing.assert_array_equal(ours.cv_results_[column], theirs.cv_results_[column])
    return ours.results_.n_fits


@pytest.mark.parametrize(
    ("settings", "n_fitted"),
    [
        ({"learning_rate": 0.1}, 2),
        ({"l2_leaf_reg": 2}, 2),
        ({"learning_rate": 0.1, "leaf_estimation_iterations": 3, "max_ctr_complexity": 2}, 1),
        ({}, 4),
        ({"learning_rate": 0.1, "langevin": True}, 4),
    ],
)
def test_sizes_share_a_fit_only_where_catboost_fits_them_alike(settings, n_fitted):
    model, grid = CatBoostClassifier(**PLAIN, **settings), {"iterations": [10, 199, 200, 220]}
    assert grids(model, grid, scoring="neg_log_loss") == 2 * n_fitted


@pytest.mark.parametrize(
    ("kind", "labels", "scoring"),
    [
        (CatBoostClassifier, np.array(["no", "yes"])[y], "neg_log_loss"),
        (CatBoostClassifier, np.digitize(target, [0, 1]), "neg_log_loss"),
        (CatBoostRegressor, target, None),
    ],
)
def test_a_curve_ends_where_it_turns_with_the_scores_of_plain_fits(kind, labels, scoring):
    model = kind(**PLAIN, learning_rate=0.5, leaf_estimation_iterations=1, max_ctr_complexity=2)
    space = {"iterations": fw.Int(3, 2000, log=True)}
    search = fw.SearchCV(model, space, cv=CV, scoring=scoring, n_iter=1, random_state=0)
    first_fit = search.fit(X, labels).results_.record.view.fits[0]
    assert first_fit.levels[-1] == 2000
    assert first_fit.scores[-1].level < 300
    for row in search.results_.rows:
        plain = cross_val_score(
            clone(model).set_params(**row.params), X, labels, cv=CV, scoring=scoring
        )
        assert row.scores(search.results_.metric) == plain.tolist()


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_lists_and_dicts_in_its_constructor_work_and_it_leaves_no_trace(n_jobs, tmp_path, capfd):
    listed = {"cat_features": ["kind", "rare"], "class_weights": {0: 1, 1: 2}}
    given = CatBoostClassifier(**SMALL, **listed, iterations=5)
    before = given.get_params()
    with pytest.raises(RuntimeError, match="Cannot clone"):
        clone(given)
    search = fw.SearchCV(given, {"learning_rate": [0.1, 0.3]}, cv=CV, n_jobs=n_jobs).fit(X, y)
    assert list(tmp_path.iterdir()) == []
    assert capfd.readouterr().out == ""
    assert given.get_params() == before
    plain = CatBoostClassifier(**PLAIN | listed, iterations=5, **search.best_params_).fit(X, y)
    np.testing.assert_array_equal(search.predict_proba(X), plain.predict_proba(X))
    assert b"foldwise" not in pickle.dumps(search.best_estimator_)


def test_it_is_cloned_inside_other_models_as_a_choice_and_in_a_nested_search():
    model = CatBoostClassifier(**SMALL, cat_features=np.array([2, 3]), iterations=3)
    calibrated = Pipeline([("m", CalibratedClassifierCV(model, cv=2))])
    search = fw.SearchCV(calibrated, {"m": [model, calibrated[0]]}, cv=CV, strategy="grid")
    assert np.isfinite(cross_val_score(search, X, y, cv=2, error_score="raise")).all()
    assert list(search.fit(X, y).results_.table().status) == ["complete"] * 2


def test_a_fitted_model_is_cloned_unfitted_unless_it_is_frozen():
    fitted = CatBoostClassifier(**PLAIN, iterations=3).fit(X, y)
    frozen, thawed = cloning.clone([FrozenEstimator(fitted), fitted])
    assert frozen.estimator.is_fitted()
    assert not thawed.is_fitted()


def test_files_that_were_asked_for_are_written(tmp_path):
    model = CatBoostRegressor(**SMALL, iterations=2, train_dir="logs")
    fw.SearchCV(model, {"depth": [2]}, cv=CV).fit(X[["a"]], target)
    assert (tmp_path / "logs" / "learn_error.tsv").exists()


def test_early_stopping_is_catboosts_own_and_the_refit_keeps_what_it_chose_by_the_ceiling():
    model = CatBoostClassifier(**PLAIN, iterations=300)
    search = fw.SearchCV(model, {"depth": [2]}, cv=CV, early_stopping_rounds=5).fit(X, y)
    fold, (train, test) = search.results_.folds().iloc[0], search.splits_[0]
    fit, stop = hold_out(train, 0.1, y[train], None, False, seed=0)
    pool = Pool(X.iloc[stop], y[stop], cat_features=["kind", "rare"])
    plain = clone(model).fit(X.iloc[fit], y[fit], eval_set=pool, early_stopping_rounds=5)
    assert (fold["rounds"], fold["score"]) == (
        plain.tree_count_,
        plain.score(X.iloc[test], y[test]),
    )

    assert search.best_estimator_.tree_count_ == search.best_rounds_ < 200
    for name in ("learning_rate", "leaf_estimation_iterations", "max_ctr_complexity"):
        assert search.best_estimator_.get_all_params()[name] == plain.get_all_params()[name]
    again = clone(search).set_params(initial=[search.best_params_]).fit(X, y)
    assert again.best_params_ == search.best_params_


def test_categories_given_to_fit_reach_shared_fits_and_the_stopping_rows():
    model = CatBoostRegressor(**SMALL, learning_rate=0.2)
    search = fw.SearchCV(model, {"iterations": [5, 30]}, cv=CV, strategy="grid")
    assert search.fit(X, target, cat_features=["kind", "rare"]).results_.n_fits == 2
    search.set_params(early_stopping_rounds=3).fit(X, target, cat_features=["kind", "rare"])
    assert set(search.results_.table().status) == {"complete"}


def test_it_starts_from_a_prior():
    space = fw.default_space(CatBoostRegressor()) | {"iterations": [10], "depth": fw.Int(2, 3)}
    search = fw.SearchCV(CatBoostRegressor(**PLAIN), space, n_iter=2, cv=CV).fit(X, target)
    assert list(search.results_.table().source) == ["prior", "prior"]
