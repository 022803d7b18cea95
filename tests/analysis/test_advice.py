"""Names, numbers, hints and remedies that people read."""

import ast
import html
import itertools
import re

import numpy as np
import pytest
from catboost import CatBoostRegressor
from helpers import python
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBRegressor

import foldwise as fw
from foldwise.analysis.comparison import _judged
from foldwise.analysis.estimate import Estimate

X, y = make_classification(200, 5, flip_y=0.2, random_state=0)
TREE, DEPTHS = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2]}


def summary(model, space=DEPTHS, y=y, **options):
    return repr(fw.SearchCV(model, space, strategy="grid", cv=2, **options).fit(X, y).results_)


class OwnScore(Pipeline):
    def score(self, X, y):
        return 1


def profit(model, X, y):
    return model.score(X, y)


@pytest.mark.parametrize(
    ("model", "space", "scoring", "name"),
    [
        (TREE, DEPTHS, None, "accuracy"),
        (Ridge(), {"alpha": [1]}, None, "r2"),
        (make_pipeline(Ridge()), {"ridge__alpha": [1]}, None, "r2"),
        (OwnScore([("m", Ridge())]), {"m__alpha": [1]}, None, "score"),
        (make_pipeline(Ridge()), {"ridge": [Ridge(), CatBoostRegressor(iterations=3)]}, None, "r2"),
        (CatBoostRegressor(iterations=3), {"depth": [1]}, None, "r2"),
        (KMeans(), {"n_clusters": [2]}, None, "score"),
        (TREE, DEPTHS, profit, "profit"),
        (TREE, DEPTHS, lambda model, X, y: 1, "score"),
        (TREE, DEPTHS, make_scorer(mean_absolute_error, greater_is_better=False), "neg_mean_abs"),
    ],
)
def test_the_metric_is_named(model, space, scoring, name):
    assert summary(model, space, scoring=scoring).startswith(f"Best {name}")


def test_the_name_reaches_the_lines_the_store_and_the_plots_but_not_the_keys(tmp_path, capsys):
    search = fw.SearchCV(TREE, DEPTHS, store=tmp_path / "s.db", verbose=2).fit(X, y)
    assert "complete accuracy 0." in capsys.readouterr().out
    loaded = fw.load(tmp_path / "s.db")
    assert "Best accuracy" in repr(loaded) and loaded.plot().axes[0].get_ylabel() == "accuracy"
    assert "mean_test_score" in search.cv_results_ and loaded.metric == "score"


def test_a_choice_of_xgboost_is_shown_by_the_params_that_are_set():
    model = XGBRegressor(n_estimators=2, max_depth=1)
    text = summary(make_pipeline(Ridge()), {"ridge": [model]})
    assert "max_depth=1" in text and "booster=None" not in text


def test_accuracy_on_a_rare_class_gets_a_hint():
    rare = np.arange(200) % 25 == 0
    assert "rarest class has 4% of the rows" in summary(TREE, y=rare)
    assert "rarest" not in summary(TREE) + summary(TREE, y=rare, scoring="roc_auc")


@pytest.mark.parametrize(
    "model",
    [
        GradientBoostingRegressor(loss="quantile", n_estimators=3),
        LGBMRegressor(objective="quantile", n_estimators=3),
        XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.9, n_estimators=3),
        CatBoostRegressor(loss_function="Quantile:alpha=0.9", iterations=3),
    ],
)
def test_r2_for_a_quantile_gets_a_hint(model):
    assert "mean_pinball_loss" in summary(model)
    assert "pinball" not in summary(model, scoring="neg_mean_absolute_error")


class Mine(LGBMClassifier):
    pass


def test_lost_shared_fits_get_a_hint_with_the_remedy():
    sizes = {"n_estimators": [2, 4]}
    assert "Mine is a subclass" in summary(Mine(verbose=-1), sizes)
    assert "give make_scorer a function" in summary(LGBMClassifier(), sizes, scoring=profit)
    others = summary(LGBMClassifier(), sizes) + summary(Mine(n_estimators=2, verbose=-1))
    assert "a fit of its own" not in others


@pytest.mark.parametrize("sizes", [fw.Int(5, 200), [5, 20, 200]], ids=["range", "list"])
@pytest.mark.parametrize("racing", ["auto", None])
def test_a_candidate_has_one_number_everywhere(sizes, racing, capsys):
    events, space = [], {"n_estimators": sizes, "learning_rate": fw.Real(0.05, 0.9)}
    options = {"n_iter": 6, "cv": 3, "racing": racing, "scoring": "neg_log_loss", "verbose": 2}
    search = fw.SearchCV(LGBMClassifier(n_jobs=1), space, callbacks=[events.append], **options)
    table = search.set_params(baseline=False).fit(X, y).results_.table()
    proposed = [event for event in events if isinstance(event, fw.events.Proposed)]
    rates = {event.candidate: event.params["learning_rate"] for event in proposed}
    assert len(table) > 6 and table.param_learning_rate[:6].to_dict() == rates
    lines = re.findall(r"^ +(\d+) .*learning_rate=([\d.]+)", capsys.readouterr().out, re.M)
    assert {int(n): float(rate) for n, rate in lines} == pytest.approx(rates, rel=1e-3)
    assert search.best_index_ == next(e for e in events if type(e) is fw.events.Chosen).candidate


@pytest.mark.parametrize(("setting", "is_silent"), [("", True), ("verbosity=1", False)])
def test_lightgbm_prints_only_if_asked(setting, is_silent, tmp_path):
    script = f"""
import foldwise as fw, lightgbm, sklearn.datasets, sklearn.pipeline
model = sklearn.pipeline.make_pipeline(lightgbm.LGBMClassifier({setting}))
X, y = sklearn.datasets.load_iris(return_X_y=True)
fw.SearchCV(model, n_iter=5, cv=2, blend=True).fit(X, y).predict(X)
"""
    with (tmp_path / "out").open("w") as out:
        assert python(script, stdout=out).wait() == 0
    assert (not (tmp_path / "out").read_text()) == is_silent


def fails_by_value(params):
    raise ValueError(f"{params['x']} is bad")


@pytest.mark.parametrize(
    ("objective", "remedy"),
    [
        (lambda trial: trial.suggest_float("x", 0, 1), "written for Optuna"),
        (lambda params, trial: trial.suggest_int("x", 0, 1), "written for Optuna"),
        (lambda params: params["y"], "failed in the same way.*traceback"),
        (fails_by_value, "put one in initial"),
    ],
)
def test_a_search_that_gives_up_has_the_remedy_that_fits(objective, remedy):
    with pytest.raises(fw.NoWinnerError, match=remedy):
        fw.minimize(objective, {"x": fw.Real(0, 1)})


def test_another_tuners_keyword_gets_ours():
    with pytest.raises(TypeError, match=r"SearchCV has no keyword 'param_grid'.*named space"):
        fw.SearchCV(TREE, param_grid=DEPTHS)
    with pytest.raises(TypeError, match="named n_iter"):
        fw.minimize(len, DEPTHS, n_trials=3)


@pytest.mark.parametrize("strategy", ["bayes", "anneal", "swarm", "space_filling"])
def test_the_first_candidate_has_the_first_value_of_each_choice(strategy):
    space = {f"column_{i}": ["keep", "drop"] for i in range(24)} | {"x": fw.Real(0, 2)}
    first = fw.minimize(len, space, strategy=strategy, n_iter=1).best_params
    assert set(first.values()) == {"keep", 1.0}


@pytest.fixture
def slow_clock(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(
        "foldwise.search.budget.Budget.seconds", property(lambda _: next(ticks) / 9)
    )


def test_with_only_max_time_the_bar_shows_the_share_that_is_spent(slow_clock, capsys):
    fw.minimize(lambda _: -0.0, {"x": fw.Real(0, 1)}, strategy="random", max_time=9, verbose=1)
    assert re.search(r"100%.*<00:00, best score 0\]", capsys.readouterr().err)


def test_on_a_short_budget_a_live_report_draws_only_at_the_end(slow_clock, tmp_path):
    path, pages = tmp_path / "live.html", []
    callbacks = [fw.LiveReport(path, every=0), lambda event: pages.append(path.read_text("utf-8"))]
    fw.minimize(lambda params: params["x"], {"x": fw.Real(0, 1)}, max_time=9, callbacks=callbacks)
    assert not any("<img" in page for page in pages) and "<img" in path.read_text("utf-8")


def test_an_end_of_an_interval_keeps_its_sign():
    assert "within noise (95% interval -0.0003 to +0.028)" in _judged(
        Estimate(0.02, (-3e-4, 0.028))
    )


def test_params_that_hold_an_object_can_still_be_pasted(tmp_path):
    space = {"ridge": [XGBRegressor(n_estimators=2)], "ridge__max_depth": [1]}
    results = fw.SearchCV(make_pipeline(Ridge()), space, strategy="grid").fit(X, y).results_
    page = html.unescape(results.report(tmp_path / "r.html").read_text("utf-8"))
    code = re.search("<pre>params = (.*)</pre>", page, re.DOTALL)[1]
    assert ast.literal_eval(code) == {"ridge__max_depth": 1} and "XGBRegressor" in code
