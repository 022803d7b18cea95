"""What holds for every strategy, serially and in parallel."""

import math
import pickle

import numpy as np
import pytest
from helpers import MIXED, NAMES, Calls, assert_same, flaky, loss, run_shuffled
from sklearn.base import clone

import foldwise as fw
from foldwise.strategies import STRATEGIES

pytestmark = pytest.mark.parametrize("strategy", NAMES)
RACING = [None, "paired", "anova", "win_loss"]


def tuner(strategy, **options):
    defaults = {"direction": "minimize", "folds": 4, "max_fits": 70, "random_state": 0}
    return fw.Tuner(MIXED, strategy=strategy, name="run", **defaults | options)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("racing", RACING)
def test_the_promises_about_folds_budgets_and_revisits(strategy, racing, n_jobs):
    objective = Calls(flaky)
    results = run_shuffled(tuner(strategy, racing=racing, n_jobs=n_jobs, max_fits=90), objective, 0)
    table, space = results.table(), fw.Space(MIXED)
    assert results.n_fits == len(objective.calls) == len(results.folds()) <= 90
    assert objective.repeats() == 0
    assert all(space.locate(params) is not None for params, _ in objective.calls)
    assert set(table.status) <= {"complete", "failed"} | ({"dropped"} if racing else set())
    assert ((table.n_folds == 4) == (table.status == "complete")).all()
    assert results.best_score == table[table.status == "complete"]["mean"].min()
    assert results.best_score == np.mean([loss(results.best_params, fold) for fold in range(4)])


@pytest.mark.parametrize("racing", RACING)
def test_the_order_of_results_changes_nothing(strategy, racing):
    runs = [run_shuffled(tuner(strategy, racing=racing, n_jobs=3), flaky, seed) for seed in (1, 2)]
    assert_same(*runs)


@pytest.mark.parametrize("racing", ["auto", "anova"])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_restarts_change_nothing_whatever_the_order_and_the_failures(
    strategy, racing, n_jobs, tmp_path
):
    options = {"racing": racing, "n_jobs": n_jobs}
    whole = run_shuffled(tuner(strategy, **options), flaky, 0)
    for seed in range(100):
        resumed = tuner(strategy, store=tmp_path / "s.db", **options)
        if (results := run_shuffled(resumed, flaky, seed, tells=7)).stop_reason != "interrupted":
            break
    assert_same(results, whole)
    assert_same(fw.load(tmp_path / "s.db"), whole)


def test_a_larger_budget_continues_as_if_it_had_been_there(strategy, tmp_path):
    options = {"strategy": strategy, "random_state": 0}
    whole = fw.minimize(loss, MIXED, n_iter=20, **options)
    first = fw.minimize(loss, MIXED, n_iter=7, store=tmp_path / "s.db", **options)
    assert_same(fw.minimize(loss, MIXED, n_iter=20, store=tmp_path / "s.db", **options), whole)
    continued = fw.minimize(loss, MIXED, n_iter=13, initial=first, strategy=strategy)
    assert continued.table().equals(whole.table())
    assert (first.n_fits, continued.n_fits) == (7, whole.n_fits - 7)
    assert len(first.table()) == 7


def test_maximizing_mirrors_minimizing(strategy):
    options = {"strategy": strategy, "folds": 3, "n_iter": 20, "random_state": 1}
    low = fw.minimize(loss, MIXED, **options)
    high = fw.maximize(lambda params, fold: -loss(params, fold), MIXED, **options)
    assert (high.best_params, high.best_score) == (low.best_params, -low.best_score)
    assert high.table().status.equals(low.table().status)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_small_space_is_exhausted_and_says_so(strategy, n_jobs):
    space = {"a": [0, 1], "b": fw.Int(0, 1), "fixed": ["x"], "one": fw.Int(3, 3)}
    objective = Calls(lambda params, fold: -params["a"] * 2.0 - params["b"])
    tuner = fw.Tuner(
        space, direction="maximize", strategy=strategy, n_iter=5, n_jobs=n_jobs, random_state=0
    )
    results = run_shuffled(tuner, objective, 0)
    assert results.stop_reason == "exhausted"
    assert len(objective.calls) == (3 if strategy == "sequential_grid" else 4)
    assert results.best_score == 0


def test_a_space_of_one_point(strategy):
    results = fw.minimize(lambda params: 1.0, {"a": ["only"]}, strategy=strategy)
    assert (results.best_params, results.n_fits) == ({"a": "only"}, 1)


def test_no_configuration_is_refitted(strategy):
    objective = Calls(lambda params: (params["a"] - 3) ** 2 + (params["b"] - 7) ** 2)
    space = {"a": fw.Int(0, 9), "b": fw.Int(0, 9)}
    results = fw.minimize(objective, space, strategy=strategy, n_iter=50, random_state=0)
    assert objective.repeats() == 0
    assert results.n_fits == 50 or "grid" in strategy


def test_constraints_and_families_cost_no_budget(strategy):
    families = [{"a": fw.Int(0, 9), "b": fw.Real(0, 9)}, {"a": [7, 8], "c": fw.Real(0, 1)}]
    space = fw.Space(families, constraint=lambda p: p["a"] + p.get("b", 0) < 8)
    objective = Calls(lambda p: -p["a"] - p.get("b", 0) + p.get("c", 0))
    results = fw.minimize(objective, space, strategy=strategy, n_iter=30, random_state=0)
    assert all(space.constraint(params) for (params,) in objective.calls)
    assert results.n_fits == 30 or "grid" in strategy


def test_nothing_feasible_is_an_error(strategy):
    space = fw.Space({"a": fw.Int(5, 9), "b": [5, 6]}, constraint=lambda p: p["a"] + p["b"] < 10)
    with pytest.raises(ValueError, match="constraint rejects every"):
        fw.minimize(lambda params: 0, space, strategy=strategy)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_if_everything_fails_one_early_error_gives_the_cause(strategy, bad):
    space = {"x": fw.Real(0, 1), "y": fw.Real(0, 1)}
    with pytest.raises(fw.NoWinnerError, match=f"The score is {bad}") as raised:
        fw.maximize(lambda params, fold: bad, space, strategy=strategy, folds=3, n_iter=500)
    assert raised.value.results.n_fits <= 20


@pytest.mark.filterwarnings("ignore:The strategy fell back")
@pytest.mark.parametrize("score", [0.0, -1.0])
def test_a_constant_score_drops_nobody(strategy, score):
    for racing in RACING:
        options = {"strategy": strategy, "racing": racing, "folds": 4, "n_iter": 12}
        results = fw.maximize(lambda params, fold: score, MIXED, **options)
        assert set(results.table().status) == {"complete"}
        assert (results.best_score, results.best_index) == (score, 0)


def test_initial_in_every_form(strategy, tmp_path):
    objective = Calls(loss)
    earlier = fw.minimize(objective, MIXED, strategy="random", n_iter=6, store=tmp_path / "s.db")
    options = {"strategy": strategy, "n_iter": 5, "random_state": 0}
    for trusted in (earlier, tmp_path / "s.db"):
        del objective.calls[6:]
        results = fw.minimize(objective, MIXED, initial=trusted, **options)
        assert objective.calls.pop(6) in objective.calls[:6], "the check"
        assert (results.n_fits, len(results), objective.repeats()) == (5, 11, 0)
        assert results.best_score <= earlier.best_score
    for untrusted in (earlier.table(), [earlier.best_params]):
        objective.calls.clear()
        results = fw.minimize(objective, MIXED, initial=untrusted, **options)
        assert objective.calls[0] == (earlier.best_params,)
        assert results.n_fits == len(results) == 6


def test_a_strategy_only_holds_options(strategy):
    given = STRATEGIES[strategy]()
    before = pickle.dumps(given)
    first = fw.minimize(loss, MIXED, strategy=given, n_iter=12, random_state=0)
    assert pickle.dumps(given) == before
    for twin in (given, clone(given), pickle.loads(before)):
        assert_same(fw.minimize(loss, MIXED, strategy=twin, n_iter=12, random_state=0), first)
