"""The searches in `stores/format2_unfinished.db`, which 0.2.0 began and did not finish.

`stores/format3_strategies.db` has `tuner(name, strategy=name)` for each annealer and swarm, which
0.3.0 stopped after 22 results. Each takes a store, and the number of results
after which it is interrupted.
"""

import contextlib
import math
from unittest import mock

from helpers import flaky, run_shuffled
from lightgbm import LGBMRegressor
from sequences import COARSE
from sklearn.datasets import load_diabetes, load_iris
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeRegressor

import foldwise as fw

X, y = load_diabetes(return_X_y=True)
X, y = X[:120], y[:120]


def tuner(name, **options):
    def run(store, stop_after=math.inf):
        given = {"direction": "minimize", "folds": 5, "n_iter": 20, "random_state": 3} | options
        return run_shuffled(fw.Tuner(COARSE, store=store, name=name, **given), flaky, 0, stop_after)

    return run


def search_cv(name, model, space, **options):
    def run(store, stop_after=math.inf):
        fit, calls = type(model).fit, []

        def interrupted_fit(*arguments, **keywords):
            calls.append(None)
            if len(calls) > stop_after:
                raise KeyboardInterrupt
            return fit(*arguments, **keywords)

        search = fw.SearchCV(model, space, cv=3, store=store, name=name, random_state=0, **options)
        patch = mock.patch.object(type(model), "fit", interrupted_fit)
        with patch, contextlib.suppress(KeyboardInterrupt):
            search.fit(X, y)
        return search.results_

    return run


BOOSTER = GradientBoostingRegressor(random_state=0)
SEARCHES = {
    "bayes": tuner("bayes", n_jobs=2),
    "anneal": tuner("anneal", strategy=fw.Anneal(cooling_coef=0.25), racing="win_loss"),
    "swarm": tuner("swarm", strategy="swarm", racing=fw.Anova(num_ties=1), n_jobs=2),
    "sizes": search_cv(
        "sizes", BOOSTER, {"n_estimators": [2, 9, 5], "max_depth": [1, 2, 3]}, strategy="grid"
    ),
    "stages": search_cv(
        "stages",
        BOOSTER,
        {"n_estimators": [2, 9, 5], "max_depth": [1, 2, 3]},
        strategy=fw.SequentialGrid([["n_estimators", "max_depth"]]),
    ),
    "stopping": search_cv(
        "stopping",
        LGBMRegressor(verbose=-1, n_jobs=1, min_child_samples=5),
        {"learning_rate": [0.1, 0.9]},
        strategy="grid",
        early_stopping_rounds=2,
    ),
}
STOP_AFTER = {"bayes": 19, "anneal": 31, "swarm": 27, "sizes": 4, "stages": 4, "stopping": 4}


def queue_tuner(store, high):
    """`format2_ids.db` has two tasks out with a `high` of 1, and then two with 100."""
    options = {"name": "lab", "strategy": "random", "n_jobs": 3, "random_state": 0}
    return fw.Tuner({"x": fw.Real(0, high)}, direction="maximize", store=store, **options)


def search_with_unseeded_splits(store):
    """The third search of `format2_ids.db`."""
    options = {"cv": KFold(3, shuffle=True), "scoring": lambda model, X, y: model.score(X, y)}
    search = fw.SearchCV(Ridge(), {"alpha": [1, 2]}, strategy="grid", store=store, **options)
    return search.fit(*load_iris(return_X_y=True))


def bowl_search(objective, store, n_iter):
    """`stores/format2_function.db` has this search of `loss`, with 5 candidates."""
    space = fw.Space(COARSE, constraint=lambda params: params["n"] > 1)
    return fw.minimize(objective, space, n_iter=n_iter, store=store, random_state=0)


def screened_search(store, name, **options):
    """`stores/format3_screened.db` has this search, with its least sample lowered to 20 rows.

    "whole" ran to its end, and "cut" was interrupted in a screening.
    """
    space = {"max_depth": fw.Int(1, 9), "min_samples_leaf": fw.Int(1, 30)}
    options |= {"cv": 3, "n_iter": 12, "store": store, "name": name, "random_state": 0}
    search = fw.SearchCV(DecisionTreeRegressor(random_state=0), space, **options)
    return search.fit(*load_diabetes(return_X_y=True)).results_
