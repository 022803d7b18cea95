"""`trial.report`: the rules, what a pruned run teaches, and the promises around it."""

import asyncio
import contextlib
import math
import pickle

import lightgbm
import numpy as np
import optuna
import pytest
from helpers import NAMES, NETWORK, assert_same, jitter, losses, train
from sklearn.datasets import make_regression

import foldwise as fw
from foldwise.core.training_curves import is_kept

ASHA_GRID = {"strategy": "grid", "pruning": "asha"}


def search(objective=train, space=NETWORK, **options):
    return fw.minimize(objective, space, **{"n_iter": 25, "random_state": 0} | options)


def steps_of(curves, **options):
    """How far each of some given curves gets, in their order."""

    def objective(params, trial):
        for value in curves[params["i"]]:
            trial.report(value)
        return value

    results = fw.minimize(objective, {"i": range(len(curves))}, **ASHA_GRID | options)
    return results.folds().steps.tolist()


def test_asha_keeps_the_best_quarter_at_steps_1_4_and_16():
    first = [5] * 29 + [1]
    curves = [first, [6] * 30, [4] + [6] * 29, [4] * 4 + [6] * 26, [4] * 29 + [0], [4.5] * 30]
    assert steps_of(curves) == [30, 1, 4, 16, 30, 1]
    assert steps_of(curves, pruning=fw.ASHA(reduction=2, min_steps=5)) == [30, 5, 5, 10, 30, 20]
    assert steps_of(curves, pruning=None) == [30] * 6


def test_a_run_that_starts_as_slowly_as_the_leader_goes_on():
    slow, fast = [9] * 8 + [1] * 22, [2] * 30
    assert steps_of([slow, fast, fast, fast, [8] * 8 + [0] * 22])[-1] == 30


@pytest.mark.parametrize("seed", range(3))
def test_the_median_rule_ends_runs_where_optunas_does(seed):
    rng = np.random.default_rng(seed)
    curves = (rng.normal(size=(40, 1)) + rng.normal(-1, 1, (40, 12)).cumsum(axis=1)).tolist()

    def objective(trial):
        for step, value in enumerate(curves[trial.number]):
            trial.report(value, step)
            if step < 11 and trial.should_prune():
                raise optuna.TrialPruned
        return value

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner())
    study.optimize(objective, n_trials=40)
    expected = [trial.last_step + 1 for trial in study.trials]
    assert steps_of(curves, pruning="median") == expected
    assert len(set(expected)) > 2


@pytest.mark.parametrize("strategy", NAMES)
@pytest.mark.parametrize("folds", [None, 3])
def test_every_strategy_prunes_and_resumes_exactly(strategy, folds, tmp_path):
    objective = train if folds is None else lambda params, fold, trial: train(params, trial)
    options = {"strategy": strategy, "folds": folds, "n_iter": 16}
    if "grid" in strategy:
        options["space"] = {"x": [0.4, -2, -1, 0, 1, 2], "rate": [1, 0.2]}
        options["pruning"] = "asha"
    whole = search(objective, **options)
    table = whole.table()
    pruned = table[table.pruned_at.notna()]
    assert set(pruned.status) == {"dropped"}
    assert pruned["mean"].isna().all()
    assert whole.best_score == np.mean(
        [losses(whole.best_params, k)[-1] for k in range(folds or 1)]
    )

    def interrupt(event):
        if isinstance(event, fw.events.Pruned):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(
            objective,
            store=tmp_path / "a.db",
            callbacks=[interrupt],
            on_interrupt="raise",
            **options,
        )
    resumed = search(objective, store=tmp_path / "a.db", **options)
    assert_same(resumed, whole)
    assert fw.load(tmp_path / "a.db").curves().equals(whole.curves())


@pytest.mark.parametrize("strategy", ["bayes", "anneal", "swarm"])
def test_pruned_runs_teach_a_strategy_where_to_look(strategy):
    def share_near_the_best(strategy):
        # Bayes spends most candidates on looking elsewhere, once it has found the best place.
        runs = [search(strategy=strategy, n_iter=40, random_state=seed) for seed in range(6)]
        return np.mean([(run.table().param_x[10:] - 0.5).abs() < 0.15 for run in runs])

    assert share_near_the_best(strategy) > 2 * share_near_the_best("random")


def test_maximising_is_the_mirror_image():
    def negated(params, trial):
        for value in losses(params):
            trial.report(-value)
        return -value

    mirrored = fw.maximize(negated, NETWORK, n_iter=25, random_state=0)
    assert mirrored.folds().steps.equals(search().folds().steps)


def test_a_run_is_judged_by_its_own_folds_difficulty():
    results = search(lambda params, fold, trial: train(params, trial), folds=3, n_iter=40)
    first_fits = [c.fits[0] for c in results.record.view.candidates if c.fits[0].stop_rule]
    assert {fit.fold for fit in first_fits if fit.scores} == {0, 1, 2}
    assert {fit.fold for fit in first_fits if not fit.scores} == {0, 1, 2}


def test_workers_are_repeatable_even_for_a_strategy_that_reads_no_scores():
    first, second = (search(strategy="random", n_jobs=2) for _ in range(2))
    assert_same(first, second)
    assert "pruned_at" in first.table()


def guarded(params, trial):
    for value in losses(params):
        with contextlib.suppress(Exception):
            trial.report(value)
    return value


def swallowing(params, trial):
    with contextlib.suppress(BaseException):
        return train(params, trial)
    return -100


def wrapping(params, trial):
    try:
        return train(params, trial)
    except BaseException as error:
        raise RuntimeError("the callback failed") from error


@pytest.mark.parametrize("objective", [guarded, swallowing, wrapping])
def test_a_run_is_pruned_whatever_becomes_of_the_exception(objective):
    assert_same(search(objective), search())


def test_it_ends_training_from_inside_a_frameworks_callback():
    X, y = make_regression(200, 5, noise=5, random_state=0)
    rounds = []

    def objective(params, trial):
        def callback(environment):
            rounds.append(environment.iteration)
            trial.report(environment.evaluation_result_list[0][2])

        settings = params | {"verbose": -1, "num_threads": 1}
        valid = [lightgbm.Dataset(X[150:], y[150:])]
        booster = lightgbm.train(
            settings, lightgbm.Dataset(X[:150], y[:150]), 20, valid, callbacks=[callback]
        )
        return booster.best_score["valid_0"]["l2"]

    results = search(objective, {"learning_rate": fw.Real(0.01, 0.5)}, n_iter=10)
    assert len(rounds) == results.folds().steps.sum() < 200


def test_nan_ends_a_run_that_diverges_and_not_one_whose_metric_starts_undefined():
    nan = math.nan
    curves = [
        [nan, 3, 2, 1, 1, 1, 1],
        [nan, 2, 1, 0, 0, 0, 0],
        [nan, 1, nan, 0, 0, 0, 0],
        [nan] * 7,
    ]
    assert steps_of(curves) == [7, 7, 3, 4]


def test_runs_that_diverge_are_avoided_and_can_be_shown(tmp_path):
    def objective(params, trial):
        for value in losses(params):
            trial.report(math.inf if params["x"] > 0.8 else value)
        return value

    results = search(objective, n_iter=30)
    assert results.best_params["x"] == pytest.approx(0.5, abs=0.15)
    assert np.isinf(results.table().last_value).any()
    assert "Curves" in results.report(tmp_path / "a.html").read_text()


def test_if_every_run_gives_nan_the_search_gives_up():
    def objective(params, trial):
        trial.report(1)
        trial.report(math.nan)
        return math.nan

    with pytest.raises(fw.NoWinnerError, match="The score is nan"):
        search(objective)


def test_a_point_that_the_user_names_is_never_pruned():
    named = [{"x": 0.5, "rate": 1.0}, {"x": -2.0, "rate": 0.1}]
    assert list(search(initial=named).table().status[:2]) == ["complete"] * 2


def test_curves_have_every_early_step_and_stay_small(tmp_path):
    def objective(params, trial):
        for step in range(1, 100_001):
            trial.report(params["x"] + jitter(step // 1000) + 1 / step)
        return params["x"]

    results = fw.minimize(objective, {"x": [0, 1]}, **ASHA_GRID, store=tmp_path / "a.db")
    first = results.curves().query("candidate == 0")
    assert list(first.step) == [*(s for s in range(1, 100_000) if is_kept(s)), 100_000]
    assert list(first.step[:64]) == list(range(1, 65))
    assert len(first) < 420
    assert results.table().pruned_at[1] == 1008
    assert (tmp_path / "a.db").stat().st_size < 100_000


def test_a_wider_space_keeps_pruned_runs_and_no_pruning_runs_them_whole(tmp_path):
    options = {"store": tmp_path / "a.db", **ASHA_GRID}
    first = search(space={"x": [0.5, 2], "rate": [1]}, **options)
    wider = search(space={"x": [0.5, 2, -2], "rate": [1]}, **options)
    assert (first.n_fits, wider.n_fits, wider.table().pruned_at.count()) == (2, 1, 2)
    whole = search(space={"x": [0.5, 2, -2], "rate": [1]}, **options | {"pruning": None})
    assert (whole.n_fits, set(whole.table().status)) == (2, {"complete"})


@pytest.mark.parametrize("how", ["task", "id", "copy"])
def test_a_tuners_task_reports_as_a_trial_does(how):
    with fw.Tuner(NETWORK, direction="minimize", n_iter=25, random_state=0) as tuner:
        while (task := tuner.ask()) is not None:
            task = pickle.loads(pickle.dumps(task)) if how == "copy" else task
            told = task.id if how == "id" else task
            try:
                score = train(task.params, task)
            except fw.Pruned:
                tuner.tell(told)
            else:
                tuner.tell(told, score)
    assert_same(tuner.results, search())


def test_a_pruned_task_can_be_given_a_score_later():
    with fw.Tuner({"x": [0.5, 2], "rate": [1]}, direction="minimize", **ASHA_GRID) as tuner:
        first = tuner.ask()
        tuner.tell(first, train(first.params, first))
        with pytest.raises(fw.Pruned) as pruned:
            train((second := tuner.ask()).params, second)
        tuner.tell(second, error=pruned.value)
        assert list(tuner.results.table().status) == ["complete", "dropped"]
        tuner.tell(second, -1, overwrite=True)
    assert tuner.results.best_params["x"] == 2


def test_the_summary_the_lines_and_the_plot_show_pruning(capsys):
    results = search(verbose=2)
    n_pruned, n_steps = results.table().pruned_at.count(), results.folds().steps.sum()
    assert f"ended {n_pruned} runs early, and all runs together took {n_steps} steps" in repr(
        results
    )
    assert capsys.readouterr().out.count("when pruned at step") == n_pruned
    assert len(results.curves()) == n_steps
    (ax,) = results.plot("curves").axes
    assert sum(len(c.get_segments()) for c in ax.collections if hasattr(c, "get_segments")) == 24
    with pytest.raises(ValueError, match="from trial.report"):
        search(lambda params: 0.0 + params["x"], n_iter=2).plot("curves")


@pytest.mark.parametrize(
    ("pruning", "message"),
    [
        ("hyperband", "Unknown pruning"),
        (True, "pruning must be"),
        (fw.ASHA(1), "reduction must be"),
    ],
)
def test_bad_pruning_is_refused(pruning, message):
    with pytest.raises(ValueError, match=message):
        search(pruning=pruning)


@pytest.mark.parametrize("value", [{"loss": 1}, "1", np.ones(2)])
def test_report_takes_one_number(value):
    with pytest.raises(TypeError, match="report takes one number"):
        search(lambda params, trial: trial.report(np.ones(1)) or trial.report(value))


def test_a_leader_that_started_fast_and_overfitted_does_not_shut_out_slow_starters():
    def objective(params, trial):
        for step in range(1, 33):
            progress = params["rate"] * step
            trial.report(loss := 0.3 + 0.4 * np.exp(-progress) + 0.03 * progress)
        return loss

    grid = {"rate": [1.0, 0.9, 0.8, 0.7, 0.08]}
    assert fw.minimize(objective, grid, **ASHA_GRID).best_params == {"rate": 0.08}


@pytest.mark.parametrize("goal", [{}, {"subject_to": {"score": (0, None)}}])
def test_an_objective_may_prune_its_own_run(goal):
    def objective(params, trial):
        if params["x"] != 4:
            trial.report(params["x"])
        if params["x"] != 2:
            raise fw.Pruned
        return params["x"]

    with pytest.warns(fw.FoldwiseWarning, match="only once it has reported"):
        results = fw.minimize(objective, {"x": [1, 2, 3, 4]}, strategy="grid", pruning=None, **goal)
    assert list(results.table()["status"]) == ["dropped", "complete", "dropped", "failed"]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_summary_says_when_the_reported_values_run_the_wrong_way(sign):
    def objective(params, trial):
        trial.report(sign * params["x"])
        return params["x"]

    text = repr(fw.maximize(objective, {"x": range(6)}, strategy="grid"))
    assert ("fall as their scores rise" in text) == (sign < 0)


@pytest.mark.parametrize(("search", "sign"), [(fw.maximize, 1), (fw.minimize, -1)])
@pytest.mark.parametrize("pruning", ["asha", fw.Median(min_runs=1)])
def test_reporting_a_loss_for_an_accuracy_does_not_prune_the_best_run(search, sign, pruning):
    def objective(params, trial):
        for epoch in range(1, 9):
            trial.report(sign / (params["x"] ** 3 * (epoch + 1)))
        return sign * params["x"]

    results = search(objective, {"x": range(1, 7)}, strategy="grid", pruning=pruning)
    assert results.best_params == {"x": 6}
    assert "cannot guide pruning" in repr(results)


def test_a_leader_that_overfits_still_prunes_if_it_reports_its_score():
    def objective(params, trial):
        for epoch in range(8):
            trial.report(loss := params["x"] + epoch)
        return loss

    results = fw.minimize(objective, {"x": [0, 10, 20]}, **ASHA_GRID)
    assert list(results.table()["status"]) == ["complete", "dropped", "dropped"]


def test_an_objective_that_prunes_every_run_is_told_so():
    def objective(params, trial):
        trial.report(1)
        raise fw.Pruned

    with pytest.raises(fw.NoWinnerError, match="pruned every run"):
        fw.minimize(objective, {"x": [1, 2]}, strategy="grid")


def test_a_run_is_pruned_from_inside_a_task_group():
    def objective(params, trial):
        async def train():
            for epoch in range(1, 21):
                trial.report(loss := params["x"] + 1 / epoch)
            return loss

        async def main():
            async with asyncio.TaskGroup() as group:
                task = group.create_task(train())
            return task.result()

        return asyncio.run(main())

    results = fw.minimize(objective, {"x": [0.0, 5.0]}, strategy="grid", pruning="asha")
    assert results.table().status.tolist() == ["complete", "dropped"]
