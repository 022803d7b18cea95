"""The estimator as it was given: its fits, their budget, and the verdict on the winner."""

import contextlib
import re
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from catboost import CatBoostClassifier
from helpers import assert_same
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import foldwise as fw
from benchmarks.suites import baseline as benchmark
from foldwise.backends.time_limit import TimeIsUp, call_within
from foldwise.search import baseline
from foldwise.strategies import STRATEGIES

X, y = make_classification(150, 6, n_informative=3, random_state=0)
OUTSIDE, INSIDE = {"C": fw.Real(0.01, 0.5, log=True)}, {"C": fw.Real(0.01, 10, log=True)}


class Awkward(LogisticRegression):
    """With C=1 it fails, with C=2 it hangs, and with C=3 it meets a failure from outside."""

    def fit(self, X, y):
        if self.C == 1:
            raise RuntimeError("untuned")
        while self.C == 2:
            with contextlib.suppress(Exception):
                time.sleep(0.01)
        if self.C == 3:
            raise MemoryError
        return super().fit(X, y)


def search(model=None, space=OUTSIDE, **options):
    options = {"cv": 3, "scoring": "neg_log_loss", "random_state": 0} | options
    return fw.SearchCV(model or LogisticRegression(C=1.0), space, **options).fit(X, y)


def own_fits(results):
    return [e for e in results.record.view.log if isinstance(e, fw.events.BaselineScored)]


UNTUNED = cross_val_score(LogisticRegression(), X, y, cv=3, scoring="neg_log_loss").mean()


@pytest.mark.parametrize("space", [OUTSIDE, INSIDE], ids=["outside", "inside"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_search_but_a_grid_scores_it_within_its_budget(strategy, space):
    results = search(space=space, strategy=strategy, max_fits=30).results_
    is_grid = "grid" in strategy
    assert results.baseline_score == (None if is_grid else UNTUNED)
    assert ("untuned model" in repr(results)) != is_grid
    assert results.n_fits <= 30
    assert ("baseline" in set(results.table().origin)) == (space is INSIDE and not is_grid)


def test_outside_the_space_it_changes_no_candidate_and_cannot_win():
    space = {"C": fw.Real(1e-4, 1e-3, log=True)}
    with pytest.warns(fw.FoldwiseWarning, match="as you gave it scores .* widen the space"):
        with_it = search(space=space, n_iter=6, cv=10)
    without = search(space=space, n_iter=6, baseline=False, cv=10)
    assert_same(with_it.results_, without.results_)
    assert with_it.results_.n_fits == without.results_.n_fits + 10
    assert without.results_.baseline_score is None
    untuned = with_it.results_.baseline_score
    assert with_it.best_score_ < untuned
    assert f"Gain over the untuned model ({untuned:.4f}): -0." in repr(with_it.results_)
    assert "Keep that model" in repr(with_it.results_)


def test_inside_the_space_it_is_one_of_the_candidates_and_may_win():
    fitted = search(
        LogisticRegression(C=0.01), {"C": fw.Real(1e-9, 0.01)}, n_iter=5, strategy="random"
    )
    table = fitted.results_.table()
    assert list(table.origin) == ["proposed"] * 4 + ["baseline"]
    assert fitted.best_params_ == {"C": 0.01}
    assert "It is the untuned model" in repr(fitted.results_)
    assert not own_fits(fitted.results_)


def test_a_whole_number_is_not_taken_for_the_same_real_one():
    results = search(LogisticRegression(C=1), INSIDE, n_iter=5).results_
    assert len(own_fits(results)) == 3


def test_if_a_strategy_proposed_it_only_its_missing_folds_are_fitted():
    space = {"C": [1e-4, 0.1, 1.0, 3.0]}
    initial = [{"C": value} for value in reversed(space["C"])]
    results = search(LogisticRegression(C=1e-4), space, initial=initial).results_
    (n_folds,) = results.table().query("param_C == 1e-4").n_folds
    assert len(own_fits(results)) == 3 - n_folds > 0
    assert results.baseline_score < results.best_score


@pytest.mark.parametrize("budget", [{"n_iter": 4}, {"max_fits": 14}, {"max_time": 1e-9}])
def test_a_small_budget_goes_without(budget):
    results = search(**budget).results_
    assert results.baseline_score is None
    assert "untuned" not in repr(results)


def test_a_long_search_has_it_before_it_is_stopped():
    stopped = search(max_fits=10**6, strategy="random", on_result=lambda r: r.n_fits > 70)
    assert stopped.results_.baseline_score == UNTUNED


def test_a_search_by_time_has_it_from_half_time(monkeypatch):
    fits = []
    monkeypatch.setattr("foldwise.search.budget.Budget.seconds", property(lambda _: 10 * len(fits)))
    note = [lambda event: isinstance(event, fw.events.Scored) and fits.append(event)]
    results = search(max_time=300, callbacks=note).results_
    assert (results.stop_reason, results.baseline_score) == ("max_time", UNTUNED)


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize(("C", "cause"), [(1, "RuntimeError: untuned"), (2, "A fit took over")])
def test_one_that_fails_or_hangs_costs_one_fit_and_ends_nothing(C, cause, n_jobs, monkeypatch):
    monkeypatch.setattr(baseline, "_LEAST_SECONDS", 0.3)
    results = search(Awkward(C=C), n_iter=5, error_score="raise", n_jobs=n_jobs).results_
    assert (results.baseline_score, results.stop_reason) == (None, "n_iter")
    assert len(own_fits(results)) == 1
    assert f"The untuned model has no score. {cause}" in repr(results)


def test_an_svm_that_never_returns_to_python_is_given_up(monkeypatch):
    monkeypatch.setattr(baseline, "_LEAST_SECONDS", 0.1)
    model, space = SVC(kernel="poly", gamma=1.0, degree=1, C=1e6), {"C": fw.Real(1e-7, 1e-6)}
    results = (
        fw.SearchCV(model, space, n_iter=5, cv=3).fit(*load_breast_cancer(return_X_y=True)).results_
    )
    assert "was given up" in repr(results)


def test_a_slow_catboost_is_given_up_and_not_taken_for_ctrl_c(monkeypatch):
    monkeypatch.setattr(baseline, "_LEAST_SECONDS", 0.1)
    model = CatBoostClassifier(thread_count=1, iterations=10**6, depth=2)
    results = search(model, {"iterations": [3], "eta": fw.Real(0.1, 0.3)}, n_iter=5).results_
    assert results.stop_reason == "n_iter"
    assert "was given up" in repr(results)


def test_a_time_limit_ends_code_in_any_thread_and_nothing_after_it():
    def swallow_once():
        with contextlib.suppress(TimeIsUp):
            while True:
                time.sleep(0.001)
        while True:
            time.sleep(0.001)

    def overrun():
        with pytest.raises(TimeIsUp):
            call_within(0.05, swallow_once)
        for seconds in np.linspace(0, 0.002, 100):
            with contextlib.suppress(TimeIsUp):
                call_within(0.001, lambda seconds=seconds: time.sleep(seconds))
            time.sleep(0.001)
        return True

    with ThreadPoolExecutor(1) as pool:
        assert overrun() and pool.submit(overrun).result()


def test_a_store_keeps_it_for_a_resume_another_strategy_and_a_wider_space(tmp_path):
    store = tmp_path / "a.db"
    first = search(n_iter=5, store=store).results_
    assert fw.load(store).baseline_score == UNTUNED
    assert search(n_iter=5, store=store).results_.n_fits == first.n_fits
    wider = search(space=INSIDE, n_iter=5, store=store, strategy="random", racing=None).results_
    assert wider.baseline_score == UNTUNED
    assert all(fit.result.reused for fit in wider.record.view.find((1.0,)).fits)
    assert all(event.reused for event in own_fits(wider))


def test_a_failure_from_outside_is_tried_again_on_resuming(tmp_path):
    for n_tried in (1, 2):
        results = search(Awkward(C=3), n_iter=5, store=tmp_path / "a.db").results_
        assert len(own_fits(results)) == n_tried


@pytest.mark.parametrize("space", [OUTSIDE, INSIDE], ids=["outside", "inside"])
def test_a_search_that_is_broken_off_at_any_fit_resumes_to_the_same_results(space, tmp_path):
    whole = search(space=space, max_fits=18).results_
    for n in range(8, 18):
        seen = []

        def break_off(event, seen=seen, n=n):
            seen += [event] * isinstance(event, fw.events.Scored | fw.events.BaselineScored)
            if len(seen) == n:
                seen.append(None)
                raise KeyboardInterrupt

        options = {"space": space, "max_fits": 18, "store": tmp_path / f"{n}.db"}
        with contextlib.suppress(KeyboardInterrupt):
            search(**options, callbacks=[break_off])
        resumed = search(**options).results_
        assert_same(resumed, whole)
        assert (resumed.n_fits, resumed.baseline_score) == (whole.n_fits, UNTUNED)


def test_one_fold_gives_no_verdict():
    results = search(cv=ShuffleSplit(1, random_state=0), n_iter=5).results_
    assert "One fold cannot tell" in repr(results)


def test_the_report_has_the_verdict(tmp_path):
    model = KNeighborsClassifier(1)
    fitted = search(model, {"n_neighbors": fw.Int(9, 30)}, n_iter=5, cv=10)
    page = fitted.results_.report(tmp_path / "a.html").read_text("utf-8")
    assert re.search(r"untuned model \(.*\): \+[\d.]+, which is beyond noise", page)
    assert clone(fitted).baseline is True


def test_on_noise_the_winner_is_ahead_and_is_seldom_said_to_beat_it():
    runs = [benchmark.on_noise("neighbours", seed, n_rows=90, n_iter=8) for seed in range(20)]
    assert np.mean([gain > 0 for gain in runs]) > 0.6
    assert sum(gain.interval[0] > 0 for gain in runs) <= 1


def test_baseline_must_be_a_bool():
    with pytest.raises(ValueError, match="baseline must be True or False"):
        search(baseline=LogisticRegression())
