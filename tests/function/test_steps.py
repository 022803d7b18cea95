"""Named steps, the budget `max_steps`, and the events of a run that is going on."""

import math
import re

import numpy as np
import pytest
from helpers import NAMES, NETWORK, assert_same, losses, train

import foldwise as fw

ASHA_GRID = {"strategy": "grid", "pruning": "asha"}


def reporting_at(steps):
    def objective(params, trial):
        for step, value in zip(steps, losses(params), strict=False):
            trial.report(value, step)
        return value

    return objective


def test_runs_are_compared_at_equal_steps_however_often_they_report():
    def objective(params, trial):
        floor, every = params["run"]
        for update in range(every, 201, every):
            trial.report(loss := floor + 5 / update**0.5, update)
        return loss

    runs = [(0.2, 20), (0.3, 20), (0.0, 5), (0.25, 5), (-0.1, 100), (3, 100)]
    results = fw.minimize(objective, {"run": runs}, **ASHA_GRID)
    assert results.folds().steps.tolist() == [200, 20, 200, 5, 200, 100]


@pytest.mark.parametrize("pruning", ["auto", "asha", fw.Median(min_runs=1)])
@pytest.mark.parametrize(
    "steps", [range(30), np.arange(1, 31) * 500, (np.arange(1, 31) / 10).tolist()], ids=str
)
def test_any_rising_steps_are_kept_pruned_and_resumed(steps, pruning, tmp_path):
    objective = reporting_at(steps)
    objective.fingerprint = "same"
    options = {"random_state": 0, "pruning": pruning, "store": tmp_path / "a.db"}
    fw.minimize(objective, NETWORK, n_iter=12, **options)
    results = fw.minimize(objective, NETWORK, n_iter=15, **options)
    assert results.id == 1 and results.curves().step[:30].tolist() == list(steps)
    assert set() < set(results.table().pruned_at.dropna()) <= set(steps)
    (ax,) = results.plot("curves").axes
    assert ax.get_xlim()[0] <= steps[0] < steps[-1] <= ax.get_xlim()[1]


def test_a_step_that_is_left_out_follows_the_last_and_a_repeat_is_ignored():
    def objective(params, trial):
        for value, step in [(4, 10), (9, 10), (3, None), (2, 20.5)]:
            trial.report(value, step)
        return 2

    curve = fw.minimize(objective, {"x": [1]}).curves()
    assert (curve.step.tolist(), curve.value.tolist()) == ([10, 11, 20.5], [4, 3, 2])


@pytest.mark.parametrize("steps", [[2, 1], [-1], [math.nan], [math.inf], ["1"]])
def test_a_bad_step_ends_the_search_at_once(steps):
    with pytest.raises(ValueError, match="report's step must") as error:
        fw.minimize(reporting_at(steps), NETWORK)
    assert error.value.results.n_fits == 0


@pytest.mark.parametrize("strategy", [name for name in NAMES if "grid" not in name])
@pytest.mark.parametrize("folds", [None, 3])
def test_max_steps_is_used_up_to_the_last_whole_candidate(strategy, folds):
    objective = train if folds is None else lambda params, fold, trial: train(params, trial)
    results = fw.minimize(objective, NETWORK, folds=folds, strategy=strategy, max_steps=500)
    assert 500 - 30 * (folds or 1) < results.folds().steps.sum() <= 500
    assert results.stop_reason == "max_steps" and "max_steps" in repr(results)


def test_max_steps_is_a_total_over_resumes_and_lifts_the_default_budget(tmp_path):
    options = {"random_state": 0, "strategy": "random"}
    for budget in (200, 200, 900):
        resumed = fw.minimize(train, NETWORK, max_steps=budget, store=tmp_path / "a.db", **options)
    assert_same(resumed, fw.minimize(train, NETWORK, max_steps=900, **options))
    assert len(resumed) > 50


def test_max_steps_holds_and_repeats_with_workers():
    options = {"max_steps": 400, "n_jobs": 2, "random_state": 0}
    first, second = (fw.minimize(train, NETWORK, **options) for _ in range(2))
    assert_same(first, second)
    assert 370 < first.folds().steps.sum() <= 400


def test_no_run_waits_in_line_before_the_length_of_one_is_known():
    tuner = fw.Tuner(NETWORK, direction="minimize", max_steps=70, n_jobs=2)
    tasks = tuner.ask(), tuner.ask()
    with pytest.raises(fw.Waiting):
        tuner.ask()
    for task in tasks:
        tuner.tell(task, train(task.params, task))
    assert tuner.ask() is None


@pytest.mark.parametrize("folds", [1, 3])
def test_however_few_the_steps_one_candidate_is_finished(folds):
    results = fw.minimize(lambda p, k, trial: train(p, trial), NETWORK, folds=folds, max_steps=5)
    assert (results.n_fits, results.has_winner) == (folds, True)


@pytest.mark.filterwarnings("ignore:.*candidates failed")
@pytest.mark.parametrize("n_epochs", [0, 10])
def test_steps_from_zero_failed_runs_and_silent_runs_all_count(n_epochs):
    taken = []

    def objective(params, trial):
        for epoch in range(n_epochs):
            taken.append(trial.report(params["x"], epoch))
            if epoch == 4 and trial.id % 2:
                raise RuntimeError
        return params["x"]

    results = fw.minimize(objective, NETWORK, max_steps=70, pruning=None, strategy="random")
    assert (len(taken), results.n_fits) == ((70, 9) if n_epochs else (0, 70))


def test_a_tuner_has_max_steps_and_reports_to_its_callbacks():
    seen = []
    with fw.Tuner(
        NETWORK, direction="minimize", max_steps=100, pruning=None, callbacks=[seen.append]
    ) as tuner:
        while (task := tuner.ask()) is not None:
            tuner.tell(task, train(task.params, task))
    assert sum(isinstance(event, fw.events.Reported) for event in seen) == 90


@pytest.mark.parametrize("option", ["max_steps", "keep_dirs"])
def test_options_for_training_runs_are_checked(option):
    with pytest.raises(ValueError, match=f"{option} needs an objective that uses its trial"):
        fw.minimize(lambda params: 0, NETWORK, **{option: 3})
    with pytest.raises(ValueError, match=option):
        fw.minimize(train, NETWORK, **{option: 0})


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_callbacks_get_each_report_while_its_run_goes_on(n_jobs, tmp_path):
    def objective(params, trial):
        from helpers import wait_for

        for step, value in enumerate(losses(params)[:5]):
            trial.report(value, step)
            wait_for((tmp_path / f"{trial.id} {step}").exists)
        return value

    def answer(event):
        if isinstance(event, fw.events.Reported):
            seen.append((event.candidate, event.fold, event.step, event.value))
            (tmp_path / f"{event.candidate} {event.step}").touch()

    seen = []
    results = fw.minimize(objective, NETWORK, n_iter=6, n_jobs=n_jobs, callbacks=[answer])
    assert sorted(seen) == list(results.curves().itertuples(index=False))
    assert not any(isinstance(event, fw.events.Reported) for event in results.record.view.log)


def test_a_callbacks_error_fails_no_run_and_loses_no_result():
    def broken(event):
        if isinstance(event, fw.events.Reported):
            raise KeyError("broken")

    with pytest.raises(KeyError, match="broken") as error:
        fw.minimize(train, NETWORK, callbacks=[broken])
    assert error.value.results.table().status.tolist() == ["complete"]


def test_a_file_that_a_callback_reads_is_no_input_of_the_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (notes := tmp_path / "notes.txt").write_text("a")
    results = fw.minimize(
        train, NETWORK, n_iter=1, store="a.db", callbacks=[lambda _: notes.read_text()]
    )
    assert results.record.problem.files == {}


def test_the_bar_and_the_live_report_show_a_run_that_has_not_ended(tmp_path, capsys):
    def objective(params, trial):
        trial.report(0.125, 7)
        shown.extend([capsys.readouterr().err, (tmp_path / "live.html").read_text("utf-8")])
        return 0.125

    shown, live = [], fw.LiveReport(tmp_path / "live.html", every=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("foldwise.callbacks.live_report._PAUSE_IN_DRAWINGS", 0)
        fw.minimize(objective, {"x": [1]}, max_steps=7, verbose=1, callbacks=[live])
    assert re.search(r"0/7 .*0.125 at step 7", shown[0]) and "Curves" in shown[1]
