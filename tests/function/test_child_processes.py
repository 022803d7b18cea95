"""A trial works in any process that the objective starts."""

import copy
import multiprocessing
import pickle
import socket
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import joblib
import pytest
from helpers import losses, train, wait_for
from systems import needs_fork

import foldwise as fw

SPACE = {"x": [0.4, 2, 0.5], "rate": [1]}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def grid(objective, space=SPACE, **options):
    options = {"strategy": "grid", "pruning": "asha", "error_score": "raise"} | options
    return fw.minimize(objective, space, **options)


def in_executor(params, trial):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(train, params, trial).result()


def in_pool(params, trial):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(train, (params, trial)).get(60)


def forked(*calls):
    context = multiprocessing.get_context("fork")
    children = [context.Process(target=call) for call in calls]
    for child in children:
        child.start()
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0] * len(calls)


def in_fork(params, trial):
    forked(lambda: train(params, trial))
    return losses(params)[-1]


def in_grandchild(params, trial):
    forked(lambda: in_fork(params, trial))
    return losses(params)[-1]


def in_turns(params, trial):
    for step, value in enumerate(losses(params)):
        if step % 10:
            trial.report(value)
        else:
            forked(lambda value=value: trial.report(value))
    return value


def on_two_ranks(params, trial):
    def rank():
        for step, value in enumerate(losses(params), start=1):
            trial.report(value, step)

    forked(rank, rank)
    return losses(params)[-1]


@needs_fork
@pytest.mark.parametrize(
    "objective", [in_executor, in_pool, in_fork, in_grandchild, in_turns, on_two_ranks]
)
def test_forked_children_report_and_are_pruned_without_a_traceback(objective, capfd):
    seen = []
    results, expected = grid(objective, callbacks=[seen.append]), grid(train)
    assert results.curves().equals(expected.curves())
    assert results.table().status.tolist() == ["complete", "dropped", "complete"]
    assert sum(isinstance(event, fw.events.Reported) for event in seen) == 61
    assert "Traceback" not in capfd.readouterr().err


def test_a_new_interpreter_under_a_worker_reports_and_shares_the_folder():
    def objective(params, trial):
        def work():
            (trial.dir / "model").write_text(str(params["x"]))
            return train(params, trial)

        return joblib.Parallel(2)([joblib.delayed(work)()])[0]

    results = grid(objective, fit_timeout=120)
    assert results.curves().equals(grid(train).curves())
    assert (results.best_dir / "model").read_text() == "0.5"


def test_a_launcher_that_fails_because_its_child_was_pruned_counts_as_pruned():
    def objective(params, trial):
        try:
            return train(params, copy.deepcopy(trial))
        except fw.Pruned:
            sys.exit(1)

    assert grid(objective).table().status.tolist() == ["complete", "dropped", "complete"]


def test_nothing_is_left_listening_and_a_late_report_is_refused():
    def objective(params, trial):
        trials.extend([trial, pickle.loads(pickle.dumps(trial))])
        return train(params, trial)

    trials, threads = [], set(threading.enumerate())
    grid(objective)
    wait_for(lambda: set(threading.enumerate()) <= threads)
    for trial in trials:
        with pytest.raises(RuntimeError, match="run has ended"):
            trial.report(0)


def test_a_connection_without_the_key_changes_nothing_and_holds_nothing_up():
    def objective(params, trial):
        remote = copy.deepcopy(trial)
        address = trial._relay._address
        with socket.create_connection(address), socket.create_connection(address) as other:
            other.sendall(b"\0\0\0\4junk")
            return train(params, remote)

    assert grid(objective).curves().equals(grid(train).curves())


SCRIPT = """
import multiprocessing, foldwise as fw

class Model:
    floor = 2

def train(model, trial):
    trial.report(model.floor)
    return model.floor

def objective(params, trial):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply_async(train, (Model(), trial)).get(100)

if __name__ == "__main__":
    results = fw.minimize(objective, {"x": [1]}, fit_timeout=200, error_score="raise")
    print(results.curves().value.tolist())
"""


def test_a_worker_can_hand_the_scripts_functions_and_classes_to_a_spawned_process(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert subprocess.check_output([sys.executable, "script.py"], text=True).strip() == "[2.0]"


def test_threads_may_report_the_same_steps():
    def objective(params, trial):
        for _ in range(2):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(lambda: [trial.report(0, step) for step in (1, 2)]).result()
        return 0

    assert grid(objective, {"x": [1]}).curves().step.tolist() == [1, 2]
