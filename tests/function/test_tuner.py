import math
import os
import pickle
import signal
import types

import numpy as np
import pytest
from helpers import MIXED, Calls, assert_same, loss, run_shuffled
from scipy import stats

import foldwise as fw

LINE = {"x": fw.Real(0, 1)}


def test_the_default_budget_is_fifty_fits_per_fold():
    assert fw.minimize(loss, MIXED, strategy="random").n_fits == 50
    assert fw.minimize(loss, MIXED, strategy="random", folds=3, racing=None).n_fits == 150
    assert fw.minimize(loss, MIXED, strategy="grid").n_fits == 3**4 * 5


@pytest.mark.parametrize("racing", [None, "paired", "anova", "win_loss"])
@pytest.mark.parametrize("n_jobs", [1, 4])
def test_any_budget_of_fits_ends_with_a_winner(racing, n_jobs):
    for budget in range(5, 40):
        options = {"folds": 5, "racing": racing, "max_fits": budget, "n_jobs": n_jobs}
        options["direction"] = "maximize"
        results = run_shuffled(fw.Tuner(MIXED, strategy="random", **options), loss, budget)
        assert results.has_winner and results.stop_reason == "max_fits"
        assert budget - 5 < results.n_fits <= budget


def test_the_first_budget_reached_stops():
    options = {"strategy": "random", "folds": 2, "racing": None}
    assert fw.minimize(loss, MIXED, n_iter=3, max_fits=99, **options).stop_reason == "n_iter"
    assert fw.minimize(loss, MIXED, n_iter=99, max_fits=6, **options).stop_reason == "max_fits"


@pytest.fixture
def clock(monkeypatch):
    """A clock that advances one second with each fit."""
    now = [0.0]
    monkeypatch.setattr(
        "foldwise.search.budget.time", types.SimpleNamespace(monotonic=lambda: now[0])
    )

    def objective(params, fold):
        now[0] += 1
        return loss(params, fold)

    objective.fingerprint = "ticks"
    return objective


def test_the_time_budget_is_a_total_across_resumes(clock, tmp_path):
    options = {"folds": 1, "store": tmp_path / "s.db", "strategy": "random"}
    spent = [fw.minimize(clock, MIXED, max_time=t, **options).n_fits for t in (5, 5, 8)]
    assert spent == [5, 5, 8]


def test_a_search_that_ran_out_of_time_does_no_more_when_rerun(clock, tmp_path):
    options = {"folds": 5, "store": tmp_path / "s.db", "strategy": "random", "racing": "anova"}
    assert len({fw.minimize(clock, MIXED, max_time=24, **options).n_fits for _ in range(3)}) == 1


def test_no_task_waits_in_line_under_a_deadline(clock, monkeypatch):
    class Line(fw.backends.base.Serial):
        n_workers, capacity, tasks = 2, 4, []

        def submit(self, task):
            self.tasks.append(task)

        def reply(self, wait, on_report):
            lengths.append(len(self.tasks))
            return self._work.perform(self.tasks.pop(0)) if wait else None

    monkeypatch.setattr("foldwise.search.driver.Local", lambda *_: Line())
    for max_time, longest in ((None, 4), (99, 2)):
        lengths = []
        fw.minimize(clock, MIXED, folds=5, n_iter=3, n_jobs=2, racing=None, max_time=max_time)
        assert max(lengths) == longest


def test_n_iter_no_change_stops_a_race_too():
    options = {"strategy": "random", "racing": "anova", "n_iter": 400, "random_state": 0}
    assert len(fw.minimize(loss, MIXED, folds=5, n_iter_no_change=3, **options)) < 20


def test_only_true_from_on_result_stops_the_search():
    assert len(fw.minimize(loss, MIXED, n_iter=3, on_result=lambda results: 17)) == 3


def test_an_objective_cannot_change_the_space():
    space = {"layers": [[8]], "big": [2**60, 2**70]}
    results = fw.minimize(lambda p: p["layers"].append(1) or 0, space, strategy="grid")
    assert results.best_params["layers"] == space["layers"][0] == [8]
    assert results.table().param_big.tolist() == [2**60, 2**70]


def test_n_iter_no_change_counts_candidates_since_the_best():
    results = fw.minimize(loss, MIXED, strategy="random", n_iter_no_change=6, random_state=0)
    assert results.stop_reason == "n_iter_no_change"
    assert len(results) - 1 - results.best_index == 6


def test_on_result_sees_each_candidate_and_keeps_its_moment():
    seen = []
    results = fw.minimize(loss, MIXED, n_iter=8, on_result=seen.append)
    assert [len(snapshot.table()) for snapshot in seen] == list(range(1, 9))
    assert [s.best_score for s in seen] == results.table()["mean"].cummin().tolist()


@pytest.mark.parametrize("racing", [None, "paired", "anova"])
def test_on_result_stops_the_search_with_a_winner(racing, tmp_path):
    objective = Calls(loss)
    options = {"folds": 5, "racing": racing, "on_result": lambda r: True, "store": tmp_path / "s"}
    results = fw.minimize(objective, MIXED, random_state=0, **options)
    assert results.stop_reason == "on_result"
    assert (results.table().status == "complete").sum() == 1
    again = fw.minimize(objective, MIXED, resume="trust", **options)
    assert again.n_fits == len(objective.calls) == results.n_fits


def test_several_metrics_are_kept_per_fold():
    def objective(params, fold):
        return {"loss": params["x"] + fold, "size": -params["x"], "fold": math.nan}

    results = fw.minimize(objective, {"x": [2, 1, 3]}, folds=2, metric="loss", strategy="grid")
    assert results.best_params == {"x": 1}
    assert results.folds()["score"].tolist() == [2, 3, 1, 2, 3, 4]
    assert results.folds()["size"].tolist() == [-2, -2, -1, -1, -3, -3]
    assert results.folds()["fold"].tolist() == [0, 1] * 3
    assert results.table()["mean_size"].tolist() == [-2, -1, -3]
    with pytest.raises(ValueError, match="metric="):
        fw.minimize(objective, LINE, folds=2)
    with pytest.raises(ValueError, match="Did you mean 'loss'"):
        fw.minimize(objective, LINE, folds=2, metric="los")


def test_the_table_has_means_and_standard_errors():
    results = fw.minimize(loss, MIXED, folds=5, n_iter=20, random_state=0)
    table, by_candidate = results.table(), results.folds().groupby("candidate")["score"]
    np.testing.assert_allclose(table["mean"], by_candidate.mean())
    np.testing.assert_allclose(table["std_err"], by_candidate.sem())
    top = results.top(2)
    assert top["candidate"].iloc[0] == results.best_index and set(top.status) == {"complete"}
    assert fw.minimize(loss, MIXED, n_iter=3).table()["std_err"].isna().all()
    assert_same(pickle.loads(pickle.dumps(results)), results)


def test_results_pickle_without_their_constraint():
    space = fw.Space(MIXED, constraint=lambda params: params["x"] > 0)
    results = fw.minimize(loss, space, n_iter=3)
    loaded = pickle.loads(pickle.dumps(results))
    assert fw.minimize(loss, space, n_iter=2, initial=loaded).n_fits == 2
    assert_same(loaded, results)


def test_odd_choices_keep_their_values_in_the_table():
    arrays = [np.zeros(2), np.ones(3)]
    space = {"a": arrays, "b": [0, None], "c": [(3,), (3, 3)]}
    results = fw.maximize(lambda p: p["a"].sum() + len(p["c"]), space, strategy="grid")
    assert results.best_params["a"] is arrays[1]
    assert results.table()["param_b"].tolist() == [0, 0, None, None] * 2
    assert results.table()["param_c"].tolist() == [(3,), (3, 3)] * 4


def test_a_failure_is_recorded_with_its_cause_and_never_wins():
    def objective(params):
        return [math.nan, 1.0, None, math.inf][params["i"]] if params["i"] < 4 else 1 / 0

    with pytest.warns(fw.FoldwiseWarning, match="4 of 5 candidates failed"):
        results = fw.maximize(objective, {"i": range(5)}, strategy="grid")
    assert results.best_params == {"i": 1}
    assert results.folds()["error"].iloc[4] == "ZeroDivisionError: division by zero"
    with pytest.raises(TypeError, match="must be a number") as raised:
        fw.maximize(objective, {"i": range(5)}, strategy="grid", error_score="raise")
    assert raised.value.results.best_params == {"i": 1}


@pytest.mark.parametrize("inside_the_tuner", [False, True])
def test_ctrl_c_returns_what_is_done(inside_the_tuner):
    objective = Calls(loss)

    def interrupt(*arguments):
        if len(objective.calls) == 6:
            signal.raise_signal(signal.SIGINT)
        return None if inside_the_tuner else objective(*arguments)

    how = (objective, {"on_result": interrupt}) if inside_the_tuner else (interrupt, {})
    with pytest.warns(fw.FoldwiseWarning, match="Interrupted after 6"):
        results = fw.minimize(how[0], MIXED, **how[1])
    assert results.stop_reason == "interrupted"
    assert results.best_score == min(loss(*call) for call in objective.calls)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ask_waits_only_for_what_it_needs():
    with fw.Tuner(LINE, direction="maximize", strategy=fw.Bayes(n_initial=3), n_iter=4) as tuner:
        tasks = [tuner.ask() for _ in range(3)]
        with pytest.raises(fw.Waiting, match="task 0"):
            tuner.ask()
        for task in reversed(tasks):
            tuner.tell(task.id, task.params["x"])
        last = tuner.ask()
        assert tuner.results.table().status.tolist() == ["complete"] * 3 + ["pending"]
        tuner.tell(last, error=OSError("disk"))
        assert tuner.ask() is tuner.ask() is None
    assert tuner.results.failures() == {"OSError: disk": 1}


def test_a_bad_tell_loses_nothing():
    with fw.Tuner(LINE, direction="maximize", n_iter=2) as tuner:
        task = tuner.ask()
        for arguments, message in [
            ((task, "high"), "must be a number"),
            ((task,), "a score, or else error"),
            ((task, {"a": 1, "b": 2}), "metric="),
            ((7, 1.0), "no task 7"),
        ]:
            with pytest.raises((TypeError, ValueError), match=message):
                tuner.tell(*arguments)
        with pytest.raises(fw.NoWinnerError):
            _ = tuner.results.best_params
        tuner.tell(task, np.float32(2))
        with pytest.raises(ValueError, match="told already"):
            tuner.tell(task, 3.0)
    assert tuner.results.best_score == 2


def test_zero_is_a_seed_like_any_other():
    def xs(seed):
        results = fw.minimize(lambda p: p["x"], LINE, strategy="random", random_state=seed)
        return results.table()["param_x"].tolist()

    assert xs(0) == xs(0) != xs(1)
    assert xs(None) != xs(None)
    assert xs(np.random.RandomState(0)) == xs(np.random.RandomState(0))
    assert stats.kstest(xs(0), "uniform").pvalue > 0.001


def test_a_strategy_that_repeats_itself_is_relocated():
    class Stuck(fw.Strategy):
        def propose(self, state, run):
            return [fw.Proposal(run.space.locate({"x": 0.5}))]

    with pytest.warns(fw.FoldwiseWarning, match="repeating itself"):
        results = fw.minimize(lambda p: p["x"], LINE, strategy=Stuck(), n_iter=3)
    assert results.table()["param_x"].nunique() == 3


def test_a_strategy_that_waits_for_nothing_stalls():
    class Once(fw.Strategy):
        def propose(self, state, run):
            return [] if run.history.candidates else [fw.Proposal(run.relocate())]

    assert fw.minimize(lambda p: p["x"], LINE, strategy=Once()).stop_reason == "stalled"


def test_progress_is_shown_on_request_only(capsys):
    fw.minimize(loss, MIXED, n_iter=3)
    assert capsys.readouterr() == ("", "")
    results = fw.minimize(loss, MIXED, n_iter=3, verbose=1)
    bar = capsys.readouterr().err
    assert "3/3" in bar and f"best score {results.best_score:.6g}" in bar
    fw.minimize(loss, MIXED, folds=3, n_iter=12, verbose=2)
    assert len(capsys.readouterr().out.splitlines()) == 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "baeys"}, "strategy 'baeys'. Did you mean 'bayes'"),
        ({"strategy": fw.Bayes}, r"Bayes\(\)"),
        ({"racing": "annova"}, "Did you mean 'anova'"),
        ({"racing": fw.Anova(burn_in=1)}, "burn_in"),
        ({"racing": fw.Anova(burn_in=5)}, "burn_in=5"),
        ({"racing": fw.Paired(alpha=2)}, "alpha"),
        ({"max_fits": 4}, "max_fits=4.*at least 5"),
        ({"n_iter": 0}, "n_iter"),
        ({"n_iter": 10**6 + 1}, "1,000,001 candidates.*max_time"),
        ({"max_fits": 10**9}, "200,000,000 candidates"),
        ({"n_iter": 2.5}, "n_iter"),
        ({"max_time": -1}, "max_time"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"resume": True}, "resume"),
        ({"repeatable": "yes"}, "repeatable"),
        ({"callbacks": print}, "callbacks must be a list"),
        ({"n_iters": 3}, "Did you mean 'n_iter'"),
        ({"error_score": 0}, "error_score.*could win"),
        ({"backend": "ray"}, "backend"),
        ({"fit_timeout": 0}, "fit_timeout"),
        ({"random_state": -1}, "random_state"),
        ({"folds": 10**9}, "folds"),
        ({"initial": 3}, "initial"),
        ({"initial": [{"y": 1}]}, "'y'"),
        ({"initial": [{"x": 7.0}]}, "not in the space: x must lie in Real"),
        ({"strategy": fw.Bayes(acquisition="ei")}, "acquisition"),
        ({"strategy": fw.Bayes(fw.ConfidenceBound("2"))}, "kappa"),
        ({"strategy": fw.Anneal(radius=(0.2, 0.1))}, "radius"),
        ({"strategy": fw.DiscreteAnneal(t0="hot")}, "t0"),
        ({"strategy": fw.Swarm(n_particles=2)}, "n_particles"),
        ({"strategy": fw.AdaptiveSwarm(prob_shift=1)}, "prob_shift"),
        ({"strategy": fw.Grid({"y": 2})}, "levels"),
        ({"strategy": fw.SequentialGrid([["y"]])}, "stages"),
    ],
)
def test_bad_options_are_refused_before_any_fit_or_file(options, message, tmp_path):
    objective = Calls(lambda params, fold: 0)
    with pytest.raises((ValueError, TypeError), match=message):
        fw.minimize(objective, LINE, **{"folds": 5, "store": tmp_path / "s.db"} | options)
    assert not objective.calls and not os.listdir(tmp_path)


def test_a_vast_grid_is_refused_under_a_vast_budget_too():
    with pytest.raises(ValueError, match="allow 1,000,000,000 candidates"):
        fw.minimize(len, dict.fromkeys("abcdef", range(100)), strategy="grid", n_iter=10**9)


def test_a_vast_budget_is_allowed_where_something_else_ends_the_search():
    assert len(fw.minimize(lambda p: p["x"], {"x": [1, 2]}, n_iter=10**9)) == 2
    assert fw.minimize(lambda p: p["x"], LINE, n_iter=10**9, on_result=lambda r: True).has_winner


def test_an_objective_with_the_wrong_signature_is_refused():
    with pytest.raises(ValueError, match=r"objective\(params, fold\)"):
        fw.minimize(lambda params: 0, LINE, folds=3)
