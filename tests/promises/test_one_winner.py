"""The summary, the report, the store, `best_params_` and `best_estimator_` describe one model."""

import html
import json

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier
from xgboost.callback import EarlyStopping

import foldwise as fw
from foldwise.cli import main

X, y = load_breast_cancer(return_X_y=True)
X = X[:, :4]
TREE = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3, 9]}
STOPPING = {"early_stopping_rounds": 3}
RATES = {"learning_rate": [0.2, 0.4]}
CASES = {
    "a function": (*TREE, {"refit": lambda table: np.argmin(table["mean_test_score"])}),
    "a rule": (*TREE, {"refit": fw.select_pct_loss("max_depth", limit=50)}),
    "another metric": (
        *TREE,
        {
            "scoring": {"a": "accuracy", "b": lambda m, X, y: -m.max_depth},
            "metric": "a",
            "refit": "b",
        },
    ),
    "a smaller size": (
        LGBMClassifier(verbose=-1),
        {"n_estimators": [2, 20]},
        {"refit": lambda table: 0},
    ),
    "xgboost": (XGBClassifier(early_stopping_rounds=9), RATES, STOPPING),
    "xgboost's callback": (XGBClassifier(callbacks=[EarlyStopping(rounds=3)]), RATES, STOPPING),
    "lightgbm's alias": (
        LGBMClassifier(num_round=400, n_iter_no_change=9, verbose=-1),
        RATES,
        STOPPING,
    ),
    "a pipeline": (
        make_pipeline(HistGradientBoostingClassifier(random_state=0)),
        None,
        STOPPING | {"n_iter": 2},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_everything_names_the_model_that_was_refitted(case, tmp_path, capsys):
    (estimator, space, options), store = CASES[case], tmp_path / "s.db"
    search = fw.SearchCV(estimator, space, strategy="grid", cv=3, store=store, **options)
    for _ in ("first", "resumed"):
        params = search.fit(X, y).best_params_
        rebuilt = clone(estimator).set_params(**params).fit(X, y)
        np.testing.assert_array_equal(rebuilt.predict_proba(X), search.predict_proba(X))
        assert search.cv_results_["params"][search.best_index_] == params
        for results in (search.results_, fw.load(store)):
            assert (results.best_params, results.best_index) == (params, search.best_index_)
            row = results.table().iloc[search.best_index_]
            assert all(row.get(f"param_{name}", value) == value for name, value in params.items())
            for name, value in params.items():
                assert f"  {name} = {fw.space.values.label(value)}\n" in repr(results)
    main(["show", str(store), "--json"])
    assert json.loads(capsys.readouterr().out)[0]["best_params"] == params
    if "early_stopping_rounds" in options:
        assert search.best_rounds_ in params.values() and search.best_rounds_ < 1000
    else:
        assert f"refit chose it over candidate {search.results_.top(1).index[0]}" in repr(
            search.results_
        )


def test_the_report_names_it_too(tmp_path):
    search = fw.SearchCV(XGBClassifier(), n_iter=4, cv=2, random_state=0, **STOPPING).fit(X, y)
    page = html.unescape(search.results_.report(tmp_path / "r.html").read_text("utf-8"))
    assert f'n_estimators</th><td style="min-width: 5rem">{search.best_rounds_}<' in page
    assert ">1000</td>" not in page


def test_a_later_run_without_the_rule_has_its_own_winner(tmp_path):
    estimator, space, options = CASES["a rule"]
    search = fw.SearchCV(estimator, space, strategy="grid", store=tmp_path / "s.db", **options)
    simple = search.fit(X, y).best_params_
    best = search.set_params(refit=True).fit(X, y).best_params_
    assert fw.load(tmp_path / "s.db").best_params == best != simple
