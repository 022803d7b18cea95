import pickle
import random

import numpy as np
import pytest
from helpers import NAMES, assert_same
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_regression
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier

import foldwise as fw

X, y = load_breast_cancer(return_X_y=True)
X = X[:, :6]
TREE = DecisionTreeClassifier(random_state=0)
GRID = {"max_depth": [1, 2, 3, 4, 6], "min_samples_leaf": [1, 10, 40]}
ORDER = "max_depth", "-min_samples_leaf"


def table(means, search=fw.maximize, name="depth"):
    """A search whose every candidate has a standard error of 1."""
    return search(
        lambda p, fold: means[p[name]] + (-1, 1)[fold],
        {name: list(means)},
        folds=2,
        strategy="grid",
    )


def by_hand(grid_search, simplicity, margin=None):
    results, k = grid_search.cv_results_, grid_search.n_splits_
    best, means = grid_search.best_index_, results["mean_test_score"]
    margin = margin or results["std_test_score"][best] / np.sqrt(k - 1)
    near = [p for p, m in zip(results["params"], means, strict=True) if m >= means[best] - margin]
    return min(near, key=simplicity)


def test_one_standard_error_in_either_direction():
    means = {1: 7, 2: 9.1, 3: 10, 4: 9.5, 5: 8.9}
    assert table(means).select_one_std_err("depth") == {"depth": 2}
    assert table(means).select_one_std_err("-depth") == {"depth": 4}
    assert table(means).select_one_std_err(lambda p: abs(p["depth"] - 5)) == {"depth": 4}
    assert table({1: 12, 2: 10.9, 3: 10}, fw.minimize).select_one_std_err("depth") == {"depth": 2}


def test_percent_loss_minds_the_sign_and_the_limit():
    assert table({1: 98, 2: 98.1, 3: 100}).select_pct_loss("depth") == {"depth": 2}
    assert table({1: -100, 2: 96, 3: 100}).select_pct_loss("depth", limit=5) == {"depth": 2}
    assert table({1: -103, 2: -101, 3: -100}).select_pct_loss("depth") == {"depth": 2}


def test_tied_best_scores_in_any_order_of_rows():
    for seed in range(10):
        means = [(9, 10), (5, 10), (3, 9.5), (None, 10), (1, 2)]
        random.Random(seed).shuffle(means)
        assert table(dict(means)).select_one_std_err("depth") == {"depth": 3}
        assert table(dict(means)).select_one_std_err("-depth") == {"depth": None}


def test_words_are_simpler_in_the_order_listed_and_an_inactive_parameter_is_simplest():
    assert table({"linear": 9.5, "a": 10}).select_one_std_err("depth") == {"depth": "linear"}
    space = {"kind": ["poly", "linear"], "degree": fw.Int(2, 3, when={"kind": ["poly"]})}
    results = fw.maximize(lambda p: 1, space, strategy="grid")
    assert results.select_pct_loss("degree") == {"kind": "linear"}


@pytest.mark.parametrize("racing", ["paired", "anova", "win_loss", None])
@pytest.mark.parametrize("seed", range(2))
def test_as_refit_it_chooses_as_if_nothing_had_been_dropped(racing, seed):
    cv = KFold(6, shuffle=True, random_state=seed)
    truth = GridSearchCV(TREE, GRID, cv=cv).fit(X, y)
    for rule, margin in (
        (fw.select_one_std_err(*ORDER), None),
        (fw.select_pct_loss(*ORDER, limit=3), 0.03 * truth.best_score_),
    ):
        search = fw.SearchCV(TREE, GRID, strategy="grid", racing=racing, cv=cv, refit=rule)
        search.set_params(random_state=seed).fit(X, y)
        expected = by_hand(truth, lambda p: (p["max_depth"], -p["min_samples_leaf"]), margin)
        assert search.best_params_ == expected
        index = truth.cv_results_["params"].index(expected)
        assert search.best_score_ == pytest.approx(truth.cv_results_["mean_test_score"][index])
        assert search.best_estimator_.max_depth == expected["max_depth"]


def test_results_that_cannot_fit_say_which_dropped_candidates_might_qualify():
    def objective(params, fold):
        return 10 + fold - 0.1 * (params["depth"] - 3) ** 2 + 0.01 * (fold * params["depth"] % 3)

    options = {"folds": 5, "strategy": "grid", "racing": "paired", "random_state": 0}
    results = fw.maximize(objective, {"depth": [3, 1, 2, 4]}, **options)
    with pytest.warns(fw.FoldwiseWarning, match="2 candidates at least as simple.*: 1, 2. "):
        assert results.select_one_std_err("depth") == {"depth": 3}
    assert results.select_one_std_err(lambda p: p["depth"] != 3) == {"depth": 3}


@pytest.mark.parametrize("strategy", NAMES)
def test_finishing_survives_a_restart_and_is_done_once(strategy, tmp_path):
    options = {"strategy": strategy, "racing": "paired", "n_iter": 10, "random_state": 1}
    plain = fw.SearchCV(TREE, GRID, **options).fit(X, y).results_
    dropped = [row.params for row in plain.rows if row.status == "dropped"]
    rule, calls = fw.select_pct_loss(lambda params: params not in dropped, limit=1), []

    class Interrupted(DecisionTreeClassifier):
        fingerprint = "tree"

        def fit(self, X, y, check_input=True):
            calls.append(1)
            if len(calls) == plain.n_fits + 2:
                raise KeyboardInterrupt
            return super().fit(X, y)

    whole = fw.SearchCV(TREE, GRID, refit=rule, **options).fit(X, y)
    assert whole.results_.n_fits > plain.n_fits + 2
    search = clone(whole).set_params(estimator=Interrupted(random_state=0), store=tmp_path / "s.db")
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    for _ in range(2):
        assert_same(search.fit(X, y).results_, whole.results_)
    assert len(calls) == whole.results_.n_fits + 5, "the interrupted fit, two refits and two checks"


def test_smaller_ensembles_are_finished_on_workers_too():
    X, y = make_regression(150, 4, noise=40, random_state=0)
    model = GradientBoostingRegressor(random_state=0)
    grid = {"n_estimators": [5, 10, 20, 40], "max_depth": [1, 2, 3], "learning_rate": [0.1, 0.4]}
    truth = GridSearchCV(model, grid).fit(X, y)
    search = fw.SearchCV(model, grid, strategy="grid", racing="paired", random_state=0)
    search.set_params(refit=fw.select_one_std_err(*grid))
    for n_jobs in (None, 2):
        fitted = clone(search).set_params(n_jobs=n_jobs).fit(X, y)
        truth.best_index_ = truth.cv_results_["params"].index(fitted.results_.best_params)
        assert fitted.best_params_ == by_hand(truth, lambda p: [p[name] for name in grid])
    assert pickle.loads(pickle.dumps(search)).refit == search.refit


def test_bad_rules_are_refused_before_any_fit():
    with pytest.raises(ValueError, match="order must say what is simpler"):
        fw.select_one_std_err()
    with pytest.raises(ValueError, match="limit"):
        fw.select_pct_loss("depth", limit=-1)
    with pytest.raises(ValueError, match="max_depth"):
        fw.SearchCV(TREE, GRID, refit=fw.select_one_std_err("max_dept")).fit(X, y)
    with pytest.raises(ValueError, match="One fold gives no standard error"):
        fw.minimize(lambda p: p["x"], {"x": [1, 2]}).select_one_std_err("x")
