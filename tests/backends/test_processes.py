"""Real processes: crashes, hangs, Ctrl-C and kill -9."""

import contextlib
import gc
import mmap
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import sklearn
from helpers import MIXED, assert_same, flaky, loss, python, wait_for
from kills import kill_and_resume
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from systems import IS_WINDOWS, OWN_TERMINAL, SLEEPER, die, needs_fork, needs_signals
from threadpoolctl import threadpool_info

import foldwise as fw
from foldwise import system


def alive(processes):
    running = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            running += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return running


def test_a_crash_or_a_hang_fails_only_its_own_fit():
    def objective(params):
        if params["do"] == "segfault":
            signal.raise_signal(signal.SIGSEGV)
        if params["do"] == "kill":
            die()
        if params["do"] == "exit":
            raise SystemExit(3)
        time.sleep(3600 if params["do"] == "hang" else 0.05)
        return len(params["do"])

    space = {"do": ["a", "segfault", "bb", "kill", "hang", "exit", "ccc"]}
    with pytest.warns(fw.FoldwiseWarning, match="4 of 7 candidates failed"):
        results = fw.maximize(objective, space, strategy="grid", n_jobs=2, fit_timeout=4)
    errors = results.folds()["error"].fillna("")
    crash, kill = ("died", "exit code 9") if IS_WINDOWS else ("SIGSEGV", "SIGKILL")
    for error, expected in zip(errors, ["", crash, "", kill, "timed out", "Exit", ""], strict=True):
        assert expected in error and bool(error) == bool(expected)
    assert results.best_params == {"do": "ccc"}


@pytest.mark.filterwarnings("ignore:.*candidates failed")
@pytest.mark.parametrize("strategy", ["bayes", "anneal", "swarm", "grid"])
def test_worker_processes_repeat_a_seeded_search(strategy, monkeypatch):
    """One strategy of each kind, as workers are slow to start. All meet shuffled results too."""
    options = {"strategy": strategy, "folds": 4, "max_fits": 60, "n_jobs": 2, "random_state": 0}
    with_workers = fw.minimize(flaky, MIXED, **options)
    monkeypatch.setattr("foldwise.search.driver.Local", lambda *_: fw.backends.base.Serial())
    assert_same(with_workers, fw.minimize(flaky, MIXED, **options))


def test_fit_timeout_works_without_n_jobs_and_spares_the_start_up():
    with pytest.warns(fw.FoldwiseWarning, match="1 of 2.*timed out"):
        results = fw.maximize(
            lambda p: time.sleep(p["t"]) or 1, {"t": [3600, 0]}, strategy="grid", fit_timeout=0.5
        )
    assert results.best_params == {"t": 0}


def test_workers_get_capped_threads_the_configuration_and_shared_data(monkeypatch):
    # Workers would otherwise inherit the tests' own limit, and need no cap.
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")
    data = np.arange(1e6)

    def objective(params):
        base = data
        while (inner := getattr(base, "base", getattr(base, "obj", None))) is not None:
            base = inner
        mapped = isinstance(base, mmap.mmap)
        return {
            "sum": data.sum(),
            "collects": int(gc.isenabled()),
            "copied": data.flags.owndata or not mapped,
            "threads": max(pool["num_threads"] for pool in threadpool_info()),
            "memory": sklearn.get_config()["working_memory"],
            "pid": os.getpid(),
        }

    with sklearn.config_context(working_memory=77):
        row = fw.maximize(objective, {"x": [0]}, metric="sum", n_jobs=2).folds().iloc[0]
    assert (row["sum"], row["copied"], row["memory"], row["collects"]) == (data.sum(), 0, 77, 1)
    assert row["threads"] <= max(os.cpu_count() // 2, 1) and row["pid"] != os.getpid()
    assert not psutil.pid_exists(int(row["pid"]))


def test_an_estimator_that_overrides_the_thread_cap_is_reported():
    search = fw.SearchCV(RandomForestClassifier(2, n_jobs=999), {"max_depth": [1]}, n_jobs=2)
    with pytest.raises(fw.FoldwiseWarning, match="n_jobs=999 overrides"):
        search.fit(*load_iris(return_X_y=True))


def test_a_workers_error_is_raised_with_its_type_and_traceback():
    with pytest.raises(ZeroDivisionError) as raised:
        fw.minimize(lambda p: 1 / p["x"], {"x": [0]}, n_jobs=2, error_score="raise")
    assert "<lambda>" in raised.value.__notes__[0]


@needs_fork
def test_a_fit_may_print_read_and_fork_and_then_crash():
    def objective(params):
        print("noise", sys.stdin.read())
        if params["crash"] and os.fork():
            os._exit(7)
        time.sleep(3600 * params["crash"])
        return 1

    with pytest.warns(fw.FoldwiseWarning, match="1 of 2.*exit code 7"):
        fw.minimize(objective, {"crash": [False, True]}, n_jobs=2)


@pytest.mark.parametrize("hangs", [False, True])
def test_children_that_leave_the_workers_session_end_with_it(hangs, tmp_path):
    def fork(is_daemon):
        if not os.fork():
            os.setsid()
            if is_daemon and os.fork():
                os._exit(0)
            (tmp_path / str(os.getpid())).touch()
            time.sleep(3600)

    def objective(params):
        for _ in range(3 if IS_WINDOWS else 1):
            (tmp_path / str(subprocess.Popen(SLEEPER, **OWN_TERMINAL).pid)).touch()
        if not IS_WINDOWS:
            fork(is_daemon=False)
            fork(is_daemon=True)
        wait_for(lambda: len(os.listdir(tmp_path)) == 3)
        time.sleep(3600 * hangs)
        return 0

    with pytest.raises(fw.NoWinnerError, match="timed out") if hangs else contextlib.nullcontext():
        fw.minimize(objective, {"x": [0]}, fit_timeout=2 if hangs else 60)
    pids = os.listdir(tmp_path)
    assert len(pids) == 3
    for pid in pids:
        with contextlib.suppress(psutil.NoSuchProcess):
            child = psutil.Process(int(pid))
            wait_for(lambda child=child: not alive([child]))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="caps by the process's cores")
def test_catboost_keeps_to_a_workers_share_of_the_cores(monkeypatch):
    def objective(params):
        import catboost

        model = catboost.CatBoostRegressor(iterations=3, verbose=0, allow_writing_files=False)
        model.fit(np.eye(50), np.arange(50))
        # CatBoost's threads keep the name of the process. Those of polars have their own.
        names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
        return names.count(Path("/proc/self/comm").read_text())

    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert fw.minimize(objective, {"x": [0]}, fit_timeout=60).best_score == 1


TWO_CTRL_CS = """
import systems, threading, time, foldwise as fw
def interrupt(gap):
    for _ in range(2):
        systems.interrupt()
        time.sleep(gap)
for gap in (0, 0.0002, 0.002, 0.01):
    def objective(params):
        if params["n"] == 2:
            threading.Thread(target=interrupt, args=(gap,)).start()
            time.sleep(3600)
        return params["n"]
    try:
        fw.maximize(objective, {"n": range(5)}, strategy="grid", on_interrupt="raise")
    except KeyboardInterrupt as error:
        time.sleep(0.05)
        print(error.results.best_score)
"""


def test_two_ctrl_cs_at_once_still_give_the_results():
    assert python(TWO_CTRL_CS, stdout=subprocess.PIPE).communicate()[0].split() == [b"1.0"] * 4


def test_a_worker_that_cannot_load_the_objective_says_why():
    class Unloadable:
        def __call__(self, params):
            return 0

        def __reduce__(self):
            return int, ("no number",)

    with pytest.raises(fw.SearchError, match="could not load.*no number"):
        fw.minimize(Unloadable(), {"x": [0]}, n_jobs=2)


JOBLIB = """
import joblib, numpy, foldwise as fw
fw.minimize(len, {"x": [0]}, n_jobs=2)
joblib.Parallel(2)(joblib.delayed(len)(data) for data in [numpy.ones(10**6)] * 4)
"""


def test_joblib_still_shares_memory_without_complaint():
    assert python(JOBLIB, stderr=subprocess.PIPE).communicate()[1] == b""


def test_what_cannot_be_sent_is_refused():
    lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot be sent to a worker"):
        fw.minimize(lambda p: lock.locked(), {"x": [0]}, n_jobs=2)


STUCK = """
import helpers, pathlib, re, subprocess, systems, threading, foldwise as fw
folder = pathlib.Path(sys.argv[1])
def press():
    helpers.wait_for((folder / 'press').exists)
    systems.press_ctrl_c()
threading.Thread(target=press, daemon=True).start()
class Model:
    def score(self, n):
        if n >= 3:
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(3600)"])
            (folder / f"stuck{n}").touch()
            re.match("(a*)*b", "a" * 99)  # Never lets go of the interpreter.
        return n
options = {"strategy": "grid", "n_jobs": 2, "store": folder / "s.db"}
print(fw.maximize(lambda p: Model().score(p["n"]), {"n": range(9)}, **options).best_score)
"""


@pytest.mark.parametrize("how", ["Ctrl-C", "terminate", "kill"])
def test_nothing_outlives_a_search_that_is_stopped(tmp_path, how):
    (temporary := tmp_path / "tmp").mkdir()
    env = os.environ | {"TMPDIR": str(temporary)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    owner = python(STUCK, tmp_path, env=env, **pipes, **OWN_TERMINAL)
    wait_for(
        lambda: len(list(tmp_path.glob("stuck*"))) == 2 and fw.load(tmp_path / "s.db").n_fits == 3
    )
    family = psutil.Process(owner.pid).children(recursive=True)
    assert len(family) >= 4 and os.listdir(temporary)
    ((tmp_path / "press").touch if how == "Ctrl-C" else getattr(owner, how))()
    printed, errors = owner.communicate(timeout=90)
    assert b"Traceback" not in errors
    wait_for(lambda: not alive(family))
    assert not os.listdir(temporary)
    assert printed.strip() == (b"2.0" if how == "Ctrl-C" else b"")
    assert fw.load(tmp_path / "s.db").best_score == 2


HOLDER = """
import time, foldwise as fw, helpers
tuner = fw.Tuner(
    helpers.MIXED, direction="maximize", folds=3, racing=None, store=sys.argv[1], name="a"
)
tuner.tell(tuner.ask(), 1.0)
print(tuner.ask().fold, flush=True)
time.sleep(3600)
"""


def test_a_lock_dies_with_its_owner_and_a_half_done_candidate_is_completed(tmp_path, monkeypatch):
    options = {"folds": 3, "racing": None, "store": tmp_path / "s.db", "name": "a"}
    options["direction"] = "maximize"
    monkeypatch.setattr("foldwise.store.store.QUEUE_TIMEOUT", 0.05)
    with python(HOLDER, options["store"], stdout=subprocess.PIPE) as owner:
        try:
            assert int(owner.stdout.readline()) == 1
            with pytest.raises(fw.StoreError, match="already running"):
                fw.Tuner(MIXED, **options)
        finally:
            owner.kill()
    with fw.Tuner(MIXED, n_iter=1, **options) as tuner:
        while (task := tuner.ask()) is not None:
            tuner.tell(task, loss(task.params))
    assert tuner.results.folds()["score"][0] == 1
    assert tuner.results.table().status.tolist() == ["complete"]
    assert os.listdir(tmp_path) == ["s.db"]


@pytest.mark.parametrize(
    ("strategy", "n_jobs"),
    [("bayes", 1), ("adaptive_swarm", 1), ("discrete_anneal", 1), ("bayes", 2)],
)
def test_a_killed_search_resumes_to_the_same_table(strategy, n_jobs, tmp_path):
    assert kill_and_resume(strategy, n_jobs, 2, tmp_path, random.Random(0)) == 2


@needs_signals
@pytest.mark.parametrize("strategy", ["bayes", "swarm"])
def test_an_interrupted_search_resumes_to_the_same_table(strategy, tmp_path):
    assert kill_and_resume(strategy, 1, 4, tmp_path, random.Random(0), signal.SIGINT) == 4


SPAWNED = """
import multiprocessing, foldwise as fw
def objective(params):
    return params["x"]
def search():
    print(fw.minimize(objective, {"x": [1, 2]}, fit_timeout=60).best_score)
if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=search).start()
"""


def test_workers_run_in_a_process_that_multiprocessing_has_spawned(tmp_path):
    (tmp_path / "script.py").write_text(SPAWNED)
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"]).strip() == b"1.0"


def test_the_janitor_goes_on_past_a_process_that_macos_will_not_show(monkeypatch):
    def environ(process):
        if process.pid != sleeper.pid:
            raise SystemError("returned a result with an exception set")
        return {"MARK": "1"}

    with subprocess.Popen(SLEEPER) as sleeper:
        monkeypatch.setattr(psutil.Process, "environ", environ)
        system.kill_marked("MARK")
        assert sleeper.wait(60) != 0


def test_a_worker_that_the_task_manager_ends_has_failed_from_outside(monkeypatch):
    monkeypatch.setattr(system, "IS_WINDOWS", True)
    access_violation = 0xC0000005
    assert system.how_it_ended(1)[1] and not system.how_it_ended(access_violation)[1]
