"""When a search waits for a result, and what a slow or hung fit does to the others."""

import contextlib

import pytest
from helpers import MIXED, NAMES, Calls, answer, assert_same, flaky, loss, run_shuffled

import foldwise as fw
from benchmarks.suites.many_workers import simulate

RACING = [None, "paired", "anova", "win_loss"]


def tuner(**options):
    return fw.Tuner(MIXED, **{"direction": "minimize", "folds": 4, "random_state": 0} | options)


def all_on_offer(tuner):
    tasks = []
    with contextlib.suppress(fw.Waiting):
        while (task := tuner.ask()) is not None:
            tasks.append(task)
    return tasks


@pytest.mark.parametrize(
    ("options", "waits"),
    [
        ({}, True),
        ({"random_state": None}, False),
        ({"max_time": 1e6}, False),
        ({"repeatable": False}, False),
        ({"random_state": None, "max_time": 1e6, "repeatable": True}, True),
    ],
)
def test_only_a_repeatable_search_waits_for_its_oldest_task(options, waits):
    with tuner(n_jobs=2, **options) as search:
        _oldest, *others = all_on_offer(search)
        for task in others:
            answer(search, task, loss)
        assert len(others) == 3 and len(all_on_offer(search)) == (0 if waits else 3)


@pytest.mark.parametrize("repeatable", [True, False])
@pytest.mark.parametrize("strategy", ["grid", "random", "space_filling"])
def test_a_search_that_reads_no_scores_never_waits(strategy, repeatable):
    options = {"strategy": strategy, "racing": None, "n_iter": 30, "repeatable": repeatable}
    with tuner(n_jobs=2, **options) as search:
        assert len(all_on_offer(search)) == 120


@pytest.mark.parametrize("budget", [{"n_iter": 40}, {"max_fits": 203}])
def test_without_waiting_failures_still_give_the_same_table_in_any_order(budget):
    def run(most_out, seed):
        with tuner(strategy="random", racing=None, folds=8, n_jobs=2, **budget) as search:
            return run_shuffled(search, flaky, seed, most_out=most_out)

    assert "failed" in set(run(1, 0).table().status)
    for most_out in (2, 5, 99):
        assert_same(run(most_out, most_out), run(1, 0))


@pytest.mark.parametrize("racing", RACING)
@pytest.mark.parametrize("strategy", ["random", "space_filling", "grid"])
def test_a_strategy_that_reads_no_scores_has_the_same_candidates_on_any_workers(strategy, racing):
    def candidates(n_jobs, repeatable):
        options = {"racing": racing, "n_iter": 40, "n_jobs": n_jobs, "repeatable": repeatable}
        results = run_shuffled(tuner(strategy=strategy, **options), flaky, n_jobs, most_out=n_jobs)
        return [row.params for row in results.rows]

    assert candidates(1, True) == candidates(4, True) == candidates(4, False)


@pytest.mark.parametrize("racing", RACING)
@pytest.mark.parametrize("strategy", [name for name in NAMES if name != "sequential_grid"])
@pytest.mark.parametrize("hung", [0, 9])
def test_one_hung_fit_stops_nobody_else(strategy, racing, hung):
    options = {"strategy": strategy, "racing": racing, "n_iter": 16, "n_jobs": 3}
    with tuner(repeatable=False, **options) as search:
        out = []
        while (out := out + all_on_offer(search)) and [task.id for task in out] != [hung]:
            answer(search, out.pop(out[0].id == hung), loss)
        table = search.results.table()
        assert len(table) == 16 and search.results.has_winner
        assert (table.status == "pending").sum() == 1
        answer(search, out[0], loss)
        assert run_shuffled(search, loss, 0).stop_reason == "n_iter"


@pytest.mark.parametrize("racing", ["paired", "anova"])
def test_a_hung_first_fit_does_not_keep_an_endless_search_from_having_a_winner(racing):
    with tuner(racing=racing, max_time=1e6, n_jobs=2) as search:
        out = all_on_offer(search)[1:]
        for _ in range(60):
            answer(search, out.pop(0), loss)
            out += all_on_offer(search)
        assert search.results.has_winner


@pytest.mark.parametrize("racing", RACING)
@pytest.mark.parametrize("strategy", NAMES)
def test_results_used_as_they_arrive_keep_every_promise(strategy, racing, tmp_path):
    objective = Calls(flaky)
    options = {"strategy": strategy, "racing": racing, "max_fits": 70, "n_jobs": 3}
    for seed in range(99):
        search = tuner(repeatable=False, store=tmp_path / "s.db", name="a", **options)
        if (
            results := run_shuffled(search, objective, seed, tells=25)
        ).stop_reason != "interrupted":
            break
    table = results.table()
    assert results.n_fits == len(objective.calls) <= 70 and objective.repeats() == 0
    assert results.best_score == table[table.n_folds == 4]["mean"].min()


def test_sixteen_workers_stay_busy_under_bayes_when_fit_times_vary_widely():
    busy, _, _ = simulate("bayes", 16, seed=0, sigma=1.5, repeatable=False, horizon=30)
    assert busy > 0.9
