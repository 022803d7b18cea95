"""Boosted fits whose validation curves are watched."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from xgboost import XGBClassifier, XGBRegressor

import foldwise as fw
from foldwise.core.stop_rules import BoostingStop
from foldwise.models import Rows, adapter_for
from foldwise.models.adapter import Curve

X, y = make_classification(400, 6, n_informative=4, n_classes=3, flip_y=0.3, random_state=0)
CV = KFold(3, shuffle=True, random_state=0)
LIGHTGBM = {"verbose": -1, "n_jobs": 1, "random_state": 0, "subsample": 0.7, "subsample_freq": 1}
XGBOOST = {"n_jobs": 1, "random_state": 0, "subsample": 0.7, "max_depth": 3}
MODELS = [
    LGBMClassifier(**LIGHTGBM),
    LGBMClassifier(**LIGHTGBM, objective="multiclassova"),
    LGBMClassifier(**LIGHTGBM, min_split_gain=4),
    LGBMRegressor(**LIGHTGBM),
    LGBMRegressor(**LIGHTGBM, objective="poisson"),
    LGBMRegressor(**LIGHTGBM, reg_sqrt=True),
    XGBClassifier(**XGBOOST),
    XGBRegressor(**XGBOOST, objective="count:poisson"),
    ensemble.HistGradientBoostingClassifier(max_features=0.5, random_state=0),
    ensemble.HistGradientBoostingRegressor(early_stopping=True, n_iter_no_change=1, random_state=0),
    ensemble.GradientBoostingRegressor(subsample=0.5, random_state=0),
    # These find no split in their first round.
    LGBMRegressor(**LIGHTGBM, min_child_samples=300),
    LGBMClassifier(**LIGHTGBM, min_child_samples=300),
]
SPACE = {"n_estimators": fw.Int(5, 400, log=True), "learning_rate": fw.Real(0.1, 0.5, log=True)}


def search(model=MODELS[0], space=SPACE, data=(X, y), **options):
    options = {"scoring": "neg_log_loss", "cv": CV, "n_iter": 6, "random_state": 0} | options
    return fw.SearchCV(model, space, **options).fit(*data)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_each_size_on_a_curve_predicts_as_a_plain_fit_does(model):
    adapter, seen = adapter_for(model), {}
    size_name = adapter.size_name(model)
    table = pd.DataFrame(X).add_prefix("x")
    methods = [m for m in ("predict", "predict_proba", "decision_function") if hasattr(model, m)]

    def visit(size, predict):
        seen[size] = [predict(method, table, size) for method in methods]

    whole = clone(model).set_params(**{size_name: 14})
    adapter.fit_curve(whole, Rows(table, y, {}), Curve([1, 2, 6, 14], visit, 1))
    assert list(seen) == [1, 2, 6, 14]
    for size, outputs in seen.items():
        plain = clone(model).set_params(**{size_name: size}).fit(table, y)
        for method, output in zip(methods, outputs, strict=True):
            # LightGBM's margins are added up a stretch at a time, which rounds in another way.
            rounding = 1e-14 * (method == "decision_function")
            np.testing.assert_allclose(output, getattr(plain, method)(table), 0, rounding)


@pytest.mark.parametrize("odd", [np.inf, -np.inf, np.nan, 0.0])
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_matrix])
def test_lightgbm_sends_values_that_it_never_saw_where_a_plain_fit_does(odd, form):
    table = np.column_stack([np.where(y == 0, np.nan, X[:, 0]), X[:, 1] * (y == 1), X[:, 2] > 1])
    new, seen = table.copy(), []
    new[::2] = odd
    table, new = form(table), form(new)
    model = clone(MODELS[3]).set_params(n_estimators=5)
    curve = Curve([5], lambda size, predict: seen.append(predict("predict", new, size)), 1)
    adapter_for(model).fit_curve(clone(model), Rows(table, y, {}), curve)
    np.testing.assert_array_equal(seen[0], model.fit(table, y).predict(new))


def test_lightgbm_keeps_categories_and_text_labels_on_a_curve():
    table = pd.DataFrame({"x": X[:, 0], "kind": pd.Categorical(np.array(list("zyx"))[y])})
    table.loc[::3, "kind"] = "z"
    labels = np.array(["b", "c", "a"])[y]
    found = search(data=(table, labels), n_iter=2, scoring="balanced_accuracy")
    plain = cross_val_score(
        found.best_estimator_, table, labels, cv=CV, scoring="balanced_accuracy"
    )
    assert found.best_score_ == plain.mean() > 0.6


@pytest.mark.parametrize("model", [MODELS[0], MODELS[6], MODELS[8]], ids=repr)
def test_a_curve_that_turns_is_ended_and_its_best_size_is_a_grid_searchs(model):
    name = adapter_for(model).size_name(model)
    found = search(model, {name: fw.Int(3, 1000, log=True), "learning_rate": [0.3]}, n_iter=1)
    (candidate,) = found.results_.record.view.candidates
    assert max(score.level for fit in candidate.fits for score in fit.scores) < 60
    sizes = [size for size in candidate.levels.values if size < 60]
    grid = {name: sizes, "learning_rate": [0.3]}
    theirs = GridSearchCV(model, grid, scoring="neg_log_loss", cv=CV, refit=False).fit(X, y)
    assert found.best_params_ == theirs.best_params_
    assert found.best_score_ == theirs.best_score_


SIZES = [30, 38, 47, 59, 73, 92, 114, 143]


@pytest.mark.parametrize(
    ("scores", "target", "is_over"),
    [
        # It has fallen since a size of less than half.
        ([1, 2, 3, 4, 3.9, 3.7, 3.4, 3], None, True),
        ([1, 2, 3, 4, 5, 4.9, 4.7, 4.4][:7], None, False),
        # It moves up and down by more than it has fallen.
        ([1, 2, 3, 4, 3, 3.9, 3.2, 3.8], None, False),
        # A score that has not moved has not turned.
        ([0] * 8, None, False),
        # It gains 2 each time that the size grows by 55%, and so may gain 8.8 more by 1,000.
        ([1, 2, 3, 4, 5, 6, 7, 8], 16, False),
        ([1, 2, 3, 4, 5, 6, 7, 8], 17, True),
    ],
)
def test_when_the_stop_rule_ends_a_fit(scores, target, is_over):
    assert BoostingStop(target).should_stop(SIZES[: len(scores)], scores, 1000) == is_over


def test_a_low_learning_rate_is_slow_and_still_wins():
    data = make_friedman1(300, 5, noise=1, random_state=0)
    space = {"n_estimators": fw.Int(10, 1000, log=True), "learning_rate": [1.0, 0.7, 0.01]}
    model = XGBRegressor(**XGBOOST)
    found = search(model, space, data, scoring="r2", n_iter=3)
    first = found.results_.record.view.candidates[0]
    assert found.results_.record.view.space.params(first.point)["learning_rate"] != 0.01
    assert found.best_params_["learning_rate"] == 0.01 and found.best_params_["n_estimators"] > 400


def test_a_fit_that_cannot_catch_the_leader_ends_while_it_is_still_rising():
    data = make_friedman1(400, 5, noise=0.1, random_state=0)
    space = {"n_estimators": fw.Int(10, 1000, log=True), "reg_alpha": fw.Real(1, 300, log=True)}
    model = LGBMRegressor(**LIGHTGBM, num_leaves=4, learning_rate=0.2)
    found = search(model, space, data, scoring="r2", strategy="space_filling", n_iter=30)
    view, cut_short = found.results_.record.view, []
    for fit in view.fits:
        values = [score.metrics["r2"] for score in fit.scores]
        if fit.stop_rule and len(values) < len(fit.levels) and values[-1] == max(values):
            assert values[-1] < fit.stop_rule.target
            cut_short.append(view.candidates[fit.candidate].status)
    assert len(cut_short) >= 3 and set(cut_short) == {"dropped"}


def test_a_dropped_curve_is_one_row_and_every_row_has_a_score():
    results = search(n_iter=12, baseline=False).results_
    table = results.table()
    dropped = table[table.status == "dropped"]
    assert len(dropped) and dropped.iteration.is_unique and set(dropped.origin) == {"proposed"}
    assert (table.origin == "proposed").sum() == 12 and table["mean"].notna().all()
    assert len(results) == len(table)


def test_a_selection_rule_can_choose_a_much_smaller_size():
    space = {"n_estimators": fw.Int(3, 400, log=True), "learning_rate": [0.05]}
    best = search(space=space, n_iter=1).best_params_["n_estimators"]
    rule = fw.select_pct_loss("n_estimators", limit=12)
    assert search(space=space, n_iter=1, refit=rule).best_params_["n_estimators"] < best / 3


def test_without_racing_every_fit_runs_to_its_full_size():
    view = search(racing=None, n_iter=2).results_.record.view
    assert {fit.scores[-1].level for fit in view.fits} == {400}


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_search_of_curves_resumes_to_the_same_table(tmp_path, n_jobs):
    def interrupt(event):
        if isinstance(event, fw.events.Issued) and event.task == 4:
            raise KeyboardInterrupt

    options = {"store": tmp_path / "s.db", "n_jobs": n_jobs}
    with pytest.raises(KeyboardInterrupt):
        search(callbacks=[interrupt], **options)
    resumed = search(**options).results_
    assert_same(resumed, search(n_jobs=n_jobs).results_)
    assert_same(resumed, fw.load(tmp_path / "s.db"))
    assert "failed" not in set(resumed.table().status)


def test_a_grid_after_a_search_of_curves_has_the_table_of_grid_search(tmp_path):
    grid = {"n_estimators": [5, 10, 20, 40, 80, 160], "learning_rate": [0.1, 0.5, 1.0]}
    model, store = MODELS[6], tmp_path / "s.db"
    search(model, grid, store=store, n_iter=3)
    ours = search(model, grid, store=store, strategy="grid", n_iter=None).cv_results_
    theirs = GridSearchCV(model, grid, scoring="neg_log_loss", cv=CV).fit(X, y).cv_results_
    assert ours["params"] == theirs["params"]
    np.testing.assert_array_equal(ours["mean_test_score"], theirs["mean_test_score"])


def test_bayes_tries_no_setting_again_at_another_size():
    space = SPACE | {"learning_rate": [0.1, 0.3], "num_leaves": [4, 16]}
    results = search(space=space, n_iter=None).results_
    assert results.stop_reason == "exhausted" and results.table().iteration.max() == 4
