import re

import numpy as np
import pytest
from helpers import MIXED, NAMES, assert_same, flaky, jitter, loss, race
from lightgbm import LGBMClassifier
from scipy import stats
from sklearn.datasets import load_iris

import foldwise as fw
from foldwise.analysis.ties import tied
from foldwise.text import with_error


def noisy(params, fold):
    return -0.01 * abs(params["x"] - 5) + fold + 0.1 * jitter(params["x"], fold)


def test_the_winner_its_error_and_its_ties_agree_with_scipy():
    results = fw.maximize(noisy, {"x": range(12)}, folds=6, strategy="grid")
    scores = results.folds().pivot(index="candidate", columns="fold", values="score").to_numpy()
    best, others = scores[results.best_index], np.delete(scores, results.best_index, axis=0)
    ties = sum(stats.ttest_rel(best, other).pvalue >= 0.05 for other in others)
    assert 1 < ties < 11
    text = repr(results)
    assert f"{best.mean():.2f} ± {stats.sem(best):.2f}" in text
    assert f"cannot tell it from {ties} other candidates" in results._repr_html_()
    assert f"x = {results.best_params['x']}" in text
    assert "exhausted" in text


@pytest.mark.parametrize("spread", [0.5, 3])
def test_after_a_hard_race_a_candidate_as_good_as_the_winner_is_nearly_always_tied(spread):
    """The winner was chosen for its luck, so the coverage is a little under the test's 95%."""
    covered = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        truth = spread * rng.normal(size=10)
        scores = truth[:, None] + 5 * rng.normal(size=4) + rng.normal(size=(10, 4))
        results = race(scores, "paired", random_state=seed)
        winner = results.best_index
        as_good = (truth >= truth[winner]) & (np.arange(10) != winner)
        covered += tied(results.snapshot, winner)[as_good].tolist()
    assert len(covered) > 40 and np.mean(covered) > 0.9


def test_a_variance_from_two_folds_has_one_degree_of_freedom():
    scores = np.array([[0, 0, 0, 0], [-1, -1.1, 5, 5], [-0.5, 3, 3, 3.0]])
    with fw.Tuner({"row": range(3)}, direction="maximize", folds=4, strategy="grid") as tuner:
        tasks = [tuner.ask() for _ in range(12)]
        for task in tasks[:6] + tasks[8:9]:
            tuner.tell(task, scores[task.params["row"], task.fold])
    assert tied(tuner.results.snapshot, 0).tolist() == [False, False, True]


def test_it_counts_the_candidates_and_the_fits():
    results = fw.maximize(noisy, {"x": range(30)}, folds=6, strategy="grid", racing="paired")
    assert f"30 candidates in {len(results.folds())} fits" in repr(results)


def test_failures_that_differ_in_their_numbers_have_one_cause():
    def objective(params):
        if params["x"] > 6:
            raise ValueError(f"{params['x'] / 7} is too high")
        return {0: float("nan")}.get(params["x"], params["x"])

    with pytest.warns(fw.FoldwiseWarning):
        results = fw.maximize(objective, {"x": range(10)}, strategy="grid")
    lines = [line for line in repr(results).splitlines() if "failed:" in line]
    assert [line[0] for line in lines] == ["3", "1"]
    assert "ValueError: 1.0 is too high" in lines[0]


@pytest.mark.parametrize(
    ("parameter", "optimum", "hint"),
    [
        (fw.Real(1e-3, 1, log=True), 0, "lower"),
        (fw.Real(1e-3, 1, log=True), 0.005, None),
        (fw.Int(1, 9), 20, "upper"),
        ([50, 10, 30], 60, "upper"),
        ([50, 10, 30], 30, None),
        ([0, 1], 1, None),
    ],
)
def test_a_winner_on_an_edge_gets_a_hint(parameter, optimum, hint):
    results = fw.minimize(lambda p: abs(p["x"] - optimum), {"x": parameter}, strategy=fw.Grid(9))
    assert f"at the {hint} edge" in repr(results) if hint else "Hint" not in repr(results)


@pytest.mark.parametrize("strategy", NAMES)
def test_a_store_tells_the_same_at_every_moment_of_a_run(strategy, tmp_path):
    store, seen = tmp_path / "search.db", []

    def look(results):
        seen.append(repr(results) + fw.load(store)._repr_html_())

    options = {"folds": 3, "strategy": strategy, "n_iter": 12, "random_state": 0}
    results = fw.minimize(loss, MIXED, store=store, on_result=look, **options)
    assert all("still running" in text for text in seen)
    assert repr(fw.load(store)) == repr(results)
    assert_same(results, fw.minimize(loss, MIXED, **options))


def test_a_search_without_a_winner_can_be_shown():
    with fw.Tuner(MIXED, direction="maximize", folds=3) as tuner:
        assert "No candidate has a score" in repr(tuner.results)
        assert "0 candidates" in tuner.results._repr_html_()
    with pytest.raises(fw.NoWinnerError) as caught:
        fw.minimize(lambda p: flaky({"x": -2}), MIXED)
    assert "20 failed: RuntimeError: too far left" in repr(caught.value.results)


def test_there_is_no_hint_to_widen_a_share_past_one():
    space = {
        "m__subsample": fw.Real(0.5, 1),
        "m__max_features": fw.Real(0.1, 0.5),
        "C": fw.Real(0, 1),
    }
    text = repr(fw.maximize(lambda params: sum(params.values()), space, strategy="grid"))
    assert [name for name in space if f"Hint: {name}" in text] == ["m__max_features", "C"]


@pytest.mark.parametrize(
    ("name", "parameter", "has_hint"),
    [
        ("model__min_samples_leaf", fw.Int(1, 9), False),
        ("min_samples_leaf", fw.Int(2, 9), True),
        ("min_samples_split", [2, 5, 9], False),
        ("n_neighbors", fw.Int(1, 50, log=True), False),
        ("reg_alpha", fw.Real(0, 1), False),
        ("reg_alpha", fw.Real(1e-3, 1, log=True), False),
        ("alpha", fw.Real(1e-3, 1, log=True), True),
        ("min_child_weight", fw.Real(1, 9), True),
    ],
)
def test_there_is_no_hint_to_go_below_a_natural_bound(name, parameter, has_hint):
    results = fw.minimize(lambda params: params[name], {name: parameter}, strategy="grid")
    assert ("lower edge" in repr(results)) == has_hint


@pytest.mark.parametrize(
    ("mean", "error", "text"),
    [
        (0.840168, 0.01, "0.840 ± 0.010"),
        (-53211.7, 1234.0, "-53200 ± 1200"),
        (12.3456, 1.26, "12.3 ± 1.3"),
        (-1e-4, 0.5, "0.00 ± 0.50"),
        (1.23456e-9, 2.34e-11, "1.235e-09 ± 2.3e-11"),
        (0.25, 0.0, "0.25 ± 0"),
        (0.25, np.nan, "0.25"),
    ],
)
def test_a_mean_is_rounded_as_its_error_is(mean, error, text):
    assert with_error(mean, error) == text


def test_free_sizes_are_not_counted_as_candidates_or_as_ties():
    model, (X, y) = LGBMClassifier(verbose=-1), load_iris(return_X_y=True)
    results = fw.SearchCV(model, n_iter=3, cv=2, racing=None, random_state=0).fit(X, y).results_
    assert len(results) > 3
    assert "3 candidates in 6 fits" in repr(results)
    assert re.search(r"from [12] other candidate", results._repr_html_())
