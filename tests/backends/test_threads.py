"""Fits side by side in threads, which a booster gets by default."""

import functools
import threading
import time
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostClassifier
from helpers import assert_same
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from systems import interrupt
from threadpoolctl import threadpool_info, threadpool_limits
from xgboost import XGBClassifier

import foldwise as fw
from foldwise.backends import threads
from foldwise.estimator.setup import cores

X, y = make_classification(200, 5, random_state=0)
LIGHTGBM = LGBMClassifier(verbose=-1, subsample=0.7, subsample_freq=1, random_state=0)
BOOSTERS = [LIGHTGBM, XGBClassifier(subsample=0.7), HistGradientBoostingClassifier(random_state=0)]
SPACE = {"max_depth": fw.Int(1, 3), "learning_rate": fw.Real(0.05, 0.5)}
available_cores = cores.available_cores


@pytest.fixture(autouse=True)
def started(monkeypatch):
    """Give each search three cores, and list how those that use threads have divided them."""
    divisions, start = [], threads.Threads.start

    def noting(self, *arguments):
        divisions.append(self._cores)
        start(self, *arguments)

    monkeypatch.setattr(cores, "available_cores", lambda: 3)
    monkeypatch.setattr(cores, "physical_cores", lambda: 2)
    monkeypatch.setattr(threads.Threads, "start", noting)
    return divisions


def search(model=LIGHTGBM, space=SPACE, data=X, **options):
    options = {"scoring": "neg_log_loss", "cv": 3, "n_iter": 5, "random_state": 0} | options
    return fw.SearchCV(model, space, **{"refit": False} | options).fit(data, y)


@pytest.mark.parametrize("model", BOOSTERS, ids=lambda model: type(model).__name__)
def test_scores_are_those_of_plain_fits_and_a_seeded_search_repeats(model, started):
    size = "max_iter" if "max_iter" in model.get_params() else "n_estimators"
    space = {f"m__{name}": values for name, values in (SPACE | {size: fw.Int(3, 30)}).items()}
    pipeline = sklearn.pipeline.Pipeline([("scale", StandardScaler()), ("m", model)])
    first, second = search(pipeline, space), search(pipeline, space)
    assert started == [(1 if size == "max_iter" else 3, 1)] * 2
    assert_same(first.results_, second.results_)
    for row in first.results_.rows[::3]:
        plain = clone(pipeline).set_params(**row.params)
        scores = cross_val_score(plain, X, y, cv=3, scoring="neg_log_loss")[list(row.folds)]
        np.testing.assert_allclose(row.scores("neg_log_loss"), scores, rtol=1e-6)


def test_the_winner_keeps_its_own_threads_and_the_process_its_settings():
    before = list(warnings.filters), threadpool_info(), threading.active_count()
    found = search(refit=True)
    assert found.best_estimator_.n_jobs is None and "n_jobs" not in found.best_params_
    assert (warnings.filters, threadpool_info(), threading.active_count()) == before


@pytest.mark.parametrize(
    "options",
    [
        {"n_jobs": 1},
        {"model": clone(LIGHTGBM).set_params(n_jobs=1)},
        {"model": clone(LIGHTGBM).set_params(num_threads=1)},
        {"model": RandomForestClassifier(3), "space": {"max_depth": [1, 2]}},
        {"model": CatBoostClassifier(3, verbose=0, allow_writing_files=False)},
        {"scoring": make_scorer(lambda y, predicted: (y == predicted).mean())},
        {"subject_to": {"fit_time": (None, 100)}},
        {
            "model": make_pipeline(FunctionTransformer(lambda X: X), LIGHTGBM),
            "space": {"lgbmclassifier__max_depth": [1, 2]},
        },
    ],
)
def test_the_users_own_threads_and_code_are_left_alone(options, started):
    search(**options | {"n_iter": 1})
    assert not started


def test_a_search_in_an_outer_loop_or_under_a_limit_takes_no_more_cores(started):
    (thread := threading.Thread(target=search, kwargs={"n_iter": 1})).start()
    thread.join()
    assert not started
    with threadpool_limits(1):
        assert available_cores() == 1


def test_lightgbm_is_held_to_a_limit_that_its_wrapper_would_ignore(monkeypatch):
    monkeypatch.setattr(cores, "available_cores", available_cores)
    seen, fit = set(), LGBMClassifier.fit

    @functools.wraps(fit)
    def noting(self, *arguments, **keywords):
        seen.add(self.n_jobs)
        return fit(self, *arguments, **keywords)

    monkeypatch.setattr(LGBMClassifier, "fit", noting)
    with threadpool_limits(1):
        search()
    assert seen == {1}


@pytest.mark.parametrize(
    ("n_cores", "cells_per_thread", "division"),
    [(16, 10**6, [(4, 1)]), (16, 100, [(2, 6)]), (2, 100, [])],
)
def test_a_larger_table_gets_more_threads_in_each_fit(
    n_cores, cells_per_thread, division, started, monkeypatch
):
    monkeypatch.setattr(cores, "available_cores", lambda: n_cores)
    monkeypatch.setattr(cores, "CELLS_PER_THREAD", cells_per_thread)
    monkeypatch.setattr(cores, "_LEAST_CELLS_PER_THREAD", cells_per_thread)
    search(clone(LIGHTGBM).set_params(n_estimators=1), n_iter=1)
    assert started == division


def test_a_thread_has_the_settings_of_scikit_learn():
    table = pd.DataFrame(X).add_prefix("x")
    # These constraints go by name, so they work only if the scaler gives a DataFrame.
    model = HistGradientBoostingClassifier(max_iter=3, monotonic_cst={"x0": 1})
    space = {"histgradientboostingclassifier__max_depth": [1, 2]}
    with sklearn.config_context(transform_output="pandas"):
        search(make_pipeline(StandardScaler(), model), space, table, error_score="raise")


def test_ctrl_c_ends_the_fits_that_are_running_and_keeps_none(started, tmp_path):
    def interrupt_soon(event):
        if isinstance(event, fw.events.Issued) and event.task == 0:
            threading.Timer(0.3, interrupt).start()

    endless, n_threads = XGBClassifier(n_estimators=10**7), threading.active_count()
    with pytest.raises(KeyboardInterrupt) as caught:
        search(endless, callbacks=[interrupt_soon], store=tmp_path / "s.db")
    time.sleep(0.05)
    assert started and threading.active_count() == n_threads
    assert caught.value.results.n_fits == 0


def test_a_stored_search_resumes_to_the_same_table(tmp_path):
    def break_off(event):
        if isinstance(event, fw.events.Issued) and event.task == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(store=tmp_path / "s.db", callbacks=[break_off], n_iter=8)
    assert_same(search(store=tmp_path / "s.db", n_iter=8).results_, search(n_iter=8).results_)


def test_a_failed_fit_is_recorded_or_raised():
    space = {"num_leaves": [1, 4]}
    with pytest.warns(fw.FoldwiseWarning, match="1 of 2 candidates failed"):
        assert search(space=space, strategy="grid").best_params_ == {"num_leaves": 4}
    with pytest.raises(Exception, match="num_leaves"):
        search(space=space, strategy="grid", error_score="raise")


def test_preprocessing_in_threads_shows_no_warning_and_keeps_the_filters():
    encode = make_column_transformer((StandardScaler(), [0]), (PCA(), [1, 2, 3]))
    space = {"columntransformer__pca__n_components": [1, 2, 3], "lgbmclassifier__max_depth": [1, 2]}
    model = make_pipeline(encode, clone(LIGHTGBM).set_params(n_estimators=2))
    with warnings.catch_warnings(record=True, action="always") as caught:
        search(model, space, cv=10, strategy="grid", n_iter=None)
    assert not [each for each in caught if "delayed" in str(each.message)]


def test_the_first_candidate_gets_its_folds_at_once_and_no_task_waits_in_line():
    log = search(space=fw.default_space(LIGHTGBM), n_iter=4).results_.record.view.log
    n_unused, most, first = 0, 0, []
    for event in log:
        n_unused += isinstance(event, fw.events.Issued) - isinstance(event, fw.events.Used)
        most = max(most, n_unused)
        first += [event.candidate] if isinstance(event, fw.events.Issued) else []
    assert most == 3 and first[:3] == [0, 0, 0]
