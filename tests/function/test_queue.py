"""A `Tuner` with a store, as a queue that outlives its processes."""

import contextlib
import os
import random
import sqlite3
import threading
import time

import pytest
import queue_histories
from helpers import assert_same, jitter, run_shuffled
from systems import DIED, KILLED, PROCESSES, die

import foldwise as fw
from foldwise.store import lazy_view

LINE = {"x": fw.Real(0, 1)}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "s.db"


def queue(store, space=LINE, **options):
    defaults = {"direction": "minimize", "name": "run", "n_jobs": 8}
    return fw.Tuner(space, store=store, **defaults | options)


def test_a_store_needs_a_name(store):
    with pytest.raises(ValueError, match="needs a name"):
        fw.Tuner(LINE, direction="maximize", store=store)
    assert not store.exists()


@pytest.mark.parametrize("n_jobs", [None, 8])
def test_tasks_that_are_out_at_a_clean_close_stay_out(store, n_jobs):
    tasks = []
    for _ in range(3):
        with queue(store, n_jobs=n_jobs) as tuner:
            tasks.append(tuner.ask())
    assert [task.id for task in tasks] == [0, 1, 2]
    with queue(store) as tuner:
        assert tuner.pending == tasks
        tuner.tell(1, 0.5)
        tuner.release(tasks[2])
        assert tuner.pending == tasks[:1]
    with queue(store) as tuner:
        assert tuner.ask() == tasks[2] and tuner.ask().id == 3
        assert tuner.results.best_params == tasks[1].params
        with pytest.raises(ValueError, match="told already"):
            tuner.release(1)


def test_only_the_tasks_of_the_tuner_that_crashed_are_given_again(store):
    with queue(store) as tuner:
        kept = tuner.ask()
    with pytest.raises(ZeroDivisionError), queue(store) as tuner:
        lost = tuner.ask()
        raise ZeroDivisionError
    queue(store).close()
    with queue(store) as tuner:
        assert tuner.pending == [kept]
        assert tuner.ask() == lost and tuner.ask().id == 2


def test_a_task_from_before_the_space_was_widened_keeps_its_params(store):
    with queue(store) as tuner:
        early = [tuner.ask() for _ in range(2)]
    with queue(store, {"x": fw.Real(0, 100)}) as tuner:
        late = [tuner.ask() for _ in range(2)]
        assert len({task.id for task in early + late}) == 4
        tuner.tell(early[0].id, 0.1)
        tuner.tell(early[1], 0.2)
        tuner.tell(late[0], 7)
        with pytest.raises(ValueError, match="told already"):
            tuner.tell(early[0], 0.0)
        tuner.tell(early[0], 0.3, overwrite=True)
    for results in (tuner.results, fw.load(store), fw.load(store, id=1)):
        assert (results.best_params, results.best_score) == (early[1].params, 0.2)


def test_a_task_of_another_problem_is_refused(store):
    with (
        queue(store) as tuner,
        queue(store, name="other") as other,
        fw.Tuner(LINE, direction="maximize") as unstored,
    ):
        tuner.ask(), tuner.ask(), unstored.ask()
        with pytest.raises(ValueError, match="belongs to search 2.*'other'"):
            tuner.tell(other.ask(), 1)
        with pytest.raises(ValueError, match="other params"):
            tuner.tell(unstored.ask(), 1)
        with pytest.raises(ValueError, match="no task"):
            tuner.tell(7 * 10**9, 1)


def test_a_cell_that_is_run_again_takes_the_search_over(store):
    old = queue(store)
    task = old.ask()
    with queue(store) as new:
        assert new.ask() == task
        with pytest.raises(fw.SearchError, match="newer Tuner"):
            old.tell(task, 1)


def test_a_busy_search_is_waited_for_but_not_for_ever(store, monkeypatch):
    def take_a_turn():
        try:
            with queue(store) as tuner:
                outcomes.append(tuner.ask().id)
        except fw.StoreError as error:
            outcomes.append(str(error))

    outcomes = []
    with queue(store) as tuner:
        (waiting := threading.Thread(target=take_a_turn)).start()
        time.sleep(0.2)
        tuner.ask()
    waiting.join()
    monkeypatch.setattr("foldwise.store.store.QUEUE_TIMEOUT", 0.05)
    with queue(store):
        (waiting := threading.Thread(target=take_a_turn)).start()
        waiting.join()
    assert outcomes[0] == 1 and "already running" in outcomes[1]


def test_added_results_win_and_teach_and_cost_no_budget(store):
    with queue(store, n_iter=2, n_jobs=None, random_state=0) as tuner:
        for x in (0.0, 0.2, 0.4, 0.6, 0.8, 1.0):
            tuner.add({"x": x}, (x - 0.45) ** 2)
        assert tuner.results.best_params == {"x": 0.4}
        with pytest.raises(ValueError, match="overwrite=True"):
            tuner.add({"x": 0.4}, 9)
        with pytest.raises(ValueError, match="not in the space"):
            tuner.add({"x": 7}, 9)
        results = run_shuffled(tuner, lambda params, fold: (params["x"] - 0.45) ** 2, 0)
    assert (results.n_fits, len(results)) == (2, 8)
    assert results.table().source[6:].tolist() == ["acquisition"] * 2
    assert_same(fw.load(store), results)


def test_a_result_added_on_one_fold_is_finished_by_tasks():
    with fw.Tuner({"x": [1, 2]}, direction="maximize", folds=3, strategy="grid") as tuner:
        with pytest.raises(ValueError, match="list of 3 scores"):
            tuner.add({"x": 1}, 5)
        tuner.add({"x": 1}, [5, 5, 5])
        tuner.add({"x": 2}, 9, fold=1)
        results = run_shuffled(tuner, lambda params, fold: 0, 0)
    assert results.n_fits == 2 and results.table()["mean"].tolist() == [5, 3]


@pytest.mark.parametrize("stored", [False, True])
def test_a_slip_can_be_corrected_after_the_end_and_its_victims_race_again(stored, store):
    def run(tuner, slip):
        while (task := tuner.ask()) is not None:
            tuner.tell(task, slip if task.id == 0 else task.params["n"] + 0.1 * (task.id % 3))

    options = {"folds": 4, "strategy": "grid", "racing": "paired", "n_jobs": None}
    with queue(store if stored else None, {"n": [5, 1, 3]}, **options) as tuner:
        run(tuner, slip=-500)
        assert tuner.results.best_params == {"n": 5}
        assert "dropped" in tuner.results.table().status.tolist()
        with pytest.raises(ValueError, match="overwrite=True"):
            tuner.tell(0, 5)
        tuner.tell(0, 5, overwrite=True)
        run(tuner, slip=None)
    assert tuner.results.best_params == {"n": 1}
    assert tuner.results.n_fits == len(tuner.results.folds())
    if stored:
        assert_same(fw.load(store), tuner.results)


def test_a_failure_can_be_overwritten_and_one_from_outside_is_given_again():
    with fw.Tuner({"x": [1]}, direction="maximize") as tuner:
        tuner.tell(task := tuner.ask(), error=ConnectionError())
        assert tuner.ask() == task
        tuner.tell(task, error="spilt the sample")
        assert tuner.ask() is None and not tuner.results.has_winner
        tuner.tell(task, 4, overwrite=True)
        assert tuner.ask() is None
    assert (tuner.results.best_score, tuner.results.stop_reason) == (4, "exhausted")


N_TASKS = 60


def work(store, jobs, seed):
    """Take turns as a cluster's jobs would: submit a task as a file, or report on any such file."""
    rng = random.Random(seed)
    while True:
        with queue(store, strategy=fw.Bayes(n_initial=40), n_iter=N_TASKS) as tuner:
            try:
                if (task := tuner.ask()) is None:
                    return
                (jobs / f"{task.id} {task.params['x']!r}").touch()
            except fw.Waiting:
                pass
            if rng.random() < 0.15:
                die()
            out = {task.id for task in tuner.pending}
            for id, x in (job.name.split() for job in jobs.iterdir()):
                if int(id) in out and rng.random() < 0.3:
                    tuner.tell(int(id), float(x))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_eight_processes_share_a_queue_while_some_are_killed(store, tmp_path):
    (jobs := tmp_path / "jobs").mkdir()
    rng, codes = random.Random(0), []

    is_fork = PROCESSES.get_start_method() == "fork"

    def start():
        process = PROCESSES.Process(target=work, args=(store, jobs, rng.random()))
        process.start()
        return process

    processes = [start() for _ in range(8)]
    while processes:
        time.sleep(0.02)
        # A process that is spawned takes seconds to start, so with endless kills none would work.
        if rng.random() < 0.1 and (is_fork or (os.listdir(jobs) and codes.count(KILLED) < 4)):
            rng.choice(processes).kill()
        for process in [process for process in processes if not process.is_alive()]:
            processes.remove(process)
            codes.append(KILLED if process.exitcode == DIED else process.exitcode)
            processes += [start()] if codes[-1] == KILLED else []
    assert set(codes) == {0, KILLED} and codes.count(KILLED) >= 3
    table = fw.load(store).table()
    assert fw.load(store).id == 1 and table.status.tolist() == ["complete"] * N_TASKS
    assert table["mean"].tolist() == table.param_x.tolist()
    assert len(os.listdir(jobs)) == N_TASKS


def test_a_task_that_always_fails_from_outside_does_not_take_every_job(store):
    given = []
    for _ in range(7):
        with queue(store) as tuner:
            given.append(tuner.ask().id)
        with queue(store) as tuner:
            tuner.tell(
                given[-1], **{"error": ConnectionError()} if given[-1] == 0 else {"score": 1}
            )
    assert given == [0, 0, 0, 0, 1, 2, 3]
    with queue(store) as tuner:
        tuner.release(0)
        tuner.tell(task := tuner.ask(), 0.5)
    assert (task.id, tuner.results.best_score, tuner.results.failures()) == (0, 0.5, {})


def test_a_job_with_the_old_space_tells_the_widened_search_too(store):
    wide = {"x": fw.Real(0, 100)}
    with queue(store) as tuner:
        early = tuner.ask()
    with queue(store, wide) as tuner:
        tuner.tell(tuner.ask(), 2)
        with pytest.raises(ValueError, match="belongs to search 1"):
            tuner.release(early)
    with queue(store) as tuner:
        tuner.tell(early, 0.01)
    with queue(store, wide) as tuner:
        assert (tuner.results.id, tuner.results.best_score) == (2, 0.01)


def test_a_point_that_two_searches_have_out_can_be_told_by_both_jobs(store):
    with queue(store, {"x": [1, 2]}, strategy="grid") as tuner:
        early = tuner.ask()
    with queue(store, {"x": [1, 2, 3]}, strategy="grid") as tuner:
        late = tuner.ask()
        tuner.tell(early, 5)
        tuner.tell(late, 5)
    assert (late.params, tuner.results.best_score) == (early.params, 5)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_history_holds_what_it_was_told(seed):
    assert queue_histories.check(seed).total() == queue_histories.N_STEPS


def test_a_queue_in_which_everything_failed_has_one_budget(store):
    for _ in range(4):
        with queue(store, n_iter=2) as tuner:
            if task := tuner.ask():
                tuner.tell(task, error="bad path")
    with queue(store, n_iter=2) as tuner:
        tuner.release(1)
        assert (tuner.results.id, len(tuner.results), tuner.ask().id) == (1, 2, 1)


def test_a_correction_reaches_a_tuner_that_is_open(store):
    with queue(store) as old:
        old.tell(task := old.ask(), 0.1)
        with queue(store, {"x": fw.Real(0, 2)}) as new:
            new.tell(task, 0.7, overwrite=True)
            assert old.results.best_score == 0.7
            old.tell(task, error="contaminated", overwrite=True)
            assert not new.results.has_winner


@pytest.mark.parametrize("strategy", ["bayes", "anneal", "swarm"])
def test_an_index_changes_no_task_and_spares_most_of_the_log(strategy, tmp_path, monkeypatch):
    def jobs(store):
        for _ in range(40):
            with queue(store, strategy=strategy, folds=3, n_jobs=1, random_state=0) as tuner:
                tuner.tell(
                    task := tuner.ask(), jitter(task.params, task.fold) + 3 * task.params["x"]
                )
        return tuner.results

    whole = jobs(tmp_path / "whole.db")
    monkeypatch.setattr(lazy_view, "_LEAST_EVENTS", 10)
    monkeypatch.setattr(lazy_view, "_RENEWAL", 10)
    indexed = jobs(tmp_path / "indexed.db")
    events = indexed.record.view.log.items
    assert events.count(None) > len(events) / 2
    assert_same(indexed, whole)


def test_a_candidate_gets_no_new_fold_while_one_of_its_two_failures_stands():
    with queue(None, {"x": [1, 2]}, folds=9, strategy="grid", n_jobs=1) as tuner:
        first, second = tuner.ask(), tuner.ask()
        tuner.tell(first, error="spilt"), tuner.tell(second, error="spilt")
        tuner.release(first)
        assert tuner.ask() == first and tuner.ask().params == {"x": 2}


def test_a_commit_that_a_reader_blocks_loses_no_result_of_another_search(store, monkeypatch):
    monkeypatch.setattr("foldwise.store.database.is_local", lambda path: False)
    monkeypatch.setattr("foldwise.store.store._COMMIT_TIMEOUT", 0.05)
    with queue(store) as tuner:
        tuner.add({"x": 0.9}, 9.0)
    with queue(store) as first, queue(store, {"x": fw.Real(0, 2)}) as second:
        with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM searches").fetchall()
            first.add({"x": 0.1}, 1.0)
        second.add({"x": 0.2}, 2.0)
        first.add({"x": 0.3}, 3.0)
    assert sorted(fw.load(store, id=1).table()["mean"]) == [1, 2, 3, 9]
