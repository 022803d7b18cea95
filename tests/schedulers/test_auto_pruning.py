"""The default pruning, which learns how well each step predicts the score."""

import math

import numpy as np
import pytest
from helpers import NETWORK, jitter, losses, train

import foldwise as fw
from foldwise.core.schedules import Schedule

LINE = {"x": fw.Real(0, 1)}


def search(curve_of, space=LINE, score_of=None, **options):
    def objective(params, trial):
        for value in curve_of(params):
            trial.report(value)
        return value if score_of is None else score_of(params)

    options = {"n_iter": 60, "strategy": "random", "random_state": 0} | options
    return fw.minimize(objective, space, **options)


def pruned_at(results, later_than=0):
    return results.table().pruned_at[later_than:].dropna().tolist()


def test_curves_that_predict_their_end_are_pruned_early_and_the_best_is_kept():
    results = search(lambda p: [p["x"] + 1 / step for step in range(1, 21)])
    assert results.best_params["x"] == results.table().param_x.min()
    assert results.folds().steps.sum() < 60 * 20 / 2.5
    # The first report is trusted only once whole runs have borne it out.
    assert pruned_at(results)[0] == 4 and pruned_at(results)[-1] == 1


@pytest.mark.parametrize("seed", range(10))
def test_a_report_from_before_training_prunes_nothing(seed):
    def curve(params):
        return [2 + jitter(params), *(params["x"] + 1 / step for step in range(1, 9))]

    steps = pruned_at(search(curve, random_state=seed))
    assert len(steps) > 30 and 1 not in steps


@pytest.mark.parametrize("seed", range(3))
def test_it_gives_up_the_steps_at_which_the_best_runs_are_behind(seed):
    def curve(params):
        return [3 - params["x"]] * 12 + [params["x"]] * 20

    results = search(curve, random_state=seed)
    assert set(pruned_at(results, later_than=30)) == {18}
    assert results.best_score < 0.1


def test_a_few_runs_finish_however_they_look_and_so_reveal_a_slow_region():
    def curve(params):
        return [2 + params["x"]] * 30 + [params["x"] - 1] if params["slow"] else [params["x"]] * 31

    first = [{"x": 0.1, "slow": False}]
    results = search(curve, LINE | {"slow": [False, True]}, initial=first, n_iter=150)
    assert results.best_params["slow"]
    assert set(results.table().status[[16, 36, 64]]) == {"complete"}


@pytest.mark.parametrize("seed", range(5))
def test_values_that_do_not_predict_the_score_prune_nothing_and_the_summary_says_so(seed):
    def curve(params):
        return [jitter(params) + 1 / step for step in range(1, 21)]

    results = search(curve, score_of=lambda params: params["x"], random_state=seed)
    assert set(results.table().status) == {"complete"}
    assert "do not predict the score" in repr(results)


def test_the_summary_says_when_only_the_last_value_counts():
    results = search(lambda p: [*(2 + jitter(p, step) for step in range(15)), p["x"]], n_iter=150)
    assert "up to step 9 do not predict the score" in repr(results)


def test_another_metric_prunes_once_whole_runs_have_shown_that_it_follows_the_score():
    def curve(params):
        return [100 * params["x"] + 100 / step for step in range(1, 21)]

    results = search(curve, score_of=lambda params: params["x"] ** 2)
    assert set(results.table().status[:5]) == {"complete"}
    assert len(pruned_at(results)) > 30 and "predict" not in repr(results)
    assert results.best_params["x"] == results.table().param_x.min()


def test_the_best_value_counts_as_the_score_itself():
    def curve(params):
        return [params["x"] + abs(step - 10) / 20 for step in range(32)]

    results = search(curve, score_of=lambda params: params["x"], n_iter=5, initial=[{"x": 0.0}])
    assert results.table().status[1] == "dropped"


@pytest.mark.parametrize("strategy", ["grid", "sequential_grid"])
def test_a_grid_is_pruned_only_when_asked(strategy, tmp_path):
    options = {"strategy": strategy, "store": tmp_path / "a.db"}
    space = {"x": [0.5, 1, 2], "rate": [1]}
    assert "dropped" in set(fw.minimize(train, space, pruning="asha", **options).table().status)
    assert set(fw.minimize(train, space, **options).table().status) == {"complete"}


@pytest.mark.parametrize("seed", range(3))
def test_a_longer_schedule_is_not_held_against_a_run(seed):
    def curve(params):
        n = params["epochs"]
        return [params["x"] + 1 - epoch / n + 10 / n for epoch in range(1, n + 1)]

    options = {"space": LINE | {"epochs": fw.Int(4, 40)}, "random_state": seed}
    pruned, whole = search(curve, **options), search(curve, pruning=None, **options)
    assert pruned.best_score < whole.best_score + 0.05
    assert pruned.folds().steps.sum() < 0.6 * whole.folds().steps.sum()


@pytest.mark.parametrize(
    ("length", "powers"),
    [
        (lambda p: p["epochs"] + 1, {("epochs", 1)}),
        (lambda p: p["epochs"] + 50, {("epochs", 1)}),
        (lambda p: math.ceil(5000 / p["batch"]), {("batch", -1)}),
        (lambda p: p["epochs"] * (5000 // p["batch"]), {("epochs", 1), ("batch", -1)}),
        (lambda p: 30 + round(40 * jitter(p)), set()),
        (lambda p: 30, set()),
    ],
)
def test_the_params_that_set_a_runs_length_are_found(length, powers):
    space = fw.Space({"epochs": fw.Int(5, 50), "batch": [16, 64, 256], "kind": ["a"]} | NETWORK)
    params = list(map(space.params, space.points(np.random.default_rng(0).random((12, 5)))))
    assert set(Schedule.of(params, list(map(length, params))).powers) == powers


def test_a_run_that_was_pruned_later_has_a_firmer_estimate():
    results = search(losses, NETWORK, n_iter=40)
    view, table = results.record.view, results.table().dropna(subset="pruned_at")
    gaps, variances = view.forecast.ends(table.candidate.tolist())
    by_step = table.assign(variance=variances).groupby("pruned_at").variance.mean()
    assert len(by_step) > 1 and by_step.iloc[0] > by_step.iloc[-1]
    true_ends = [
        -losses({"x": row.param_x, "rate": row.param_rate})[-1] for row in table.itertuples()
    ]
    assert np.corrcoef(gaps, true_ends)[0, 1] > 0.8
