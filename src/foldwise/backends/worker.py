"""One worker process, replaced whenever a fit kills it or overruns its time."""

import contextlib
import os
import pickle
import re
import threading
import time
import traceback
from concurrent.futures import CancelledError, Future, TimeoutError
from pathlib import Path
from typing import Any

import cloudpickle
import loky
import psutil

from foldwise.backends import janitor
from foldwise.backends.base import Evaluator, Reply, perform
from foldwise.backends.workspace import Workspace, pickled, unpack
from foldwise.errors import SearchError, describe
from foldwise.tuner import Task

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "POLARS_MAX_THREADS",
    # LightGBM, and any estimator with n_jobs=-1, count cores through joblib.
    "LOKY_MAX_CPU_COUNT",
)
CRASHED = "The worker process died"

# loky sets a worker's environment through this process's own, so launches must not overlap.
_launching = threading.Lock()


class Worker:
    """Runs tasks one at a time in a process of its own.

    Each worker has its own executor, because one crash fails every task of a shared one.
    """

    def __init__(self, workspace: Workspace, n_threads: int, timeout: float | None) -> None:
        self._workspace, self._timeout = workspace, timeout
        self._env = {name: _lower(name, n_threads) for name in _THREAD_LIMITS}
        # loky would take a filling cache for a leak, and restart the worker.
        self._env["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e18"
        self._executor: Any = None
        self._pid: int | None = None
        self._lock = threading.Lock()
        self._closed = False

    def _submit(self, function: Any, *arguments: Any) -> Future[Any]:
        with self._lock:
            if self._closed:
                raise CancelledError
            if self._executor is not None:
                return self._executor.submit(function, *arguments)
            with _launching:
                self._executor = loky.ProcessPoolExecutor(
                    1,
                    env=self._env,
                    initializer=_enlist,
                    initargs=(os.getpid(),),
                )
                return self._executor.submit(function, *arguments)

    def prepare(self) -> None:
        """Start the process and load the data, so that neither counts against a fit's time."""
        if self._pid is not None:
            return
        try:
            pid = self._submit(os.getpid).result()
            with self._lock:
                self._pid = pid
                self._workspace.watch(pid, alive=True)
            self._submit(_load, self._workspace.folder).result()
        except CancelledError:
            raise
        except Exception as error:
            self._discard()
            raise SearchError(
                f"A worker could not load the objective or estimator ({describe(error)}). Make "
                "sure that workers can import the same modules as this process."
            ) from error

    def run(self, task: Task) -> Reply:
        packed = pickled(task)
        try:
            self.prepare()
            future = self._submit(_perform, packed)
        except loky.BrokenProcessPool:
            # It died while idle, which is no fault of this task.
            self._discard()
            self.prepare()
            future = self._submit(_perform, packed)
        start = time.perf_counter()
        try:
            return pickle.loads(future.result(self._timeout))
        except TimeoutError:
            cause = f"The fit timed out after fit_timeout={self._timeout:g} seconds"
        except loky.BrokenProcessPool as error:
            codes = re.search(r"\{(.+)\}", str(error))
            cause = f"{CRASHED} ({codes[1] if codes else 'cause unknown'})"
        seconds = time.perf_counter() - start
        self._discard()
        return Reply.failure(task, cause, seconds)

    def _discard(self) -> None:
        with self._lock:
            executor, pid, self._executor, self._pid = self._executor, self._pid, None, None
            if pid is not None:
                janitor.kill(pid)
            if executor is not None:
                executor.shutdown(kill_workers=True)
            if pid is not None:
                self._workspace.watch(pid, alive=False)

    def close(self) -> None:
        """Kill the process. Another thread may be waiting in `run`."""
        self._closed = True
        self._discard()


def _lower(name: str, n_threads: int) -> str:
    own = os.environ.get(name, "")
    return str(min(int(own), n_threads) if own.isdigit() and int(own) else n_threads)


# What follows runs in the worker.

_evaluator: Evaluator


def _enlist(owner: int) -> None:
    if hasattr(os, "setsid"):
        # Ctrl-C now reaches the owner alone, and the fit's own children can be killed as a group.
        os.setsid()
    threading.Thread(target=_follow, args=(owner,), daemon=True).start()


def _follow(owner: int) -> None:
    """Exit with the owner, which may be killed before the janitor has heard of this worker."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(owner)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def _load(folder: Path) -> None:
    global _evaluator
    _evaluator = unpack(folder)


def _perform(packed: bytes) -> bytes:
    task = pickle.loads(packed)
    try:
        reply = perform(_evaluator, task)
    except SystemExit as error:
        reply = Reply.failure(task, describe(error))
    if reply.exception is not None:
        trace = "".join(traceback.format_exception(reply.exception))
        try:
            reply.exception = pickle.loads(cloudpickle.dumps(reply.exception))
        except Exception:
            # Many exceptions cannot be rebuilt from their pickle.
            reply.exception = SearchError(reply.outcomes[0].error)
        reply.exception.add_note(f"In the worker:\n{trace}")
    return cloudpickle.dumps(reply)
