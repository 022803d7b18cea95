"""One worker process, replaced whenever a fit kills it or overruns its time.

It is a plain subprocess. `multiprocessing` would need a main guard in the user's script, and
importing loky takes over the start method of the copy inside joblib, which breaks the memory
mapping of every `n_jobs` in the user's program.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from foldwise import system
from foldwise.backends import child
from foldwise.backends.base import Reply
from foldwise.backends.pickling import pickled
from foldwise.backends.workspace import Workspace
from foldwise.core.task import Failure, Task
from foldwise.core.training_curves import Report
from foldwise.errors import SearchError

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

_PIPE_ERRORS = (EOFError, OSError, pickle.UnpicklingError)

#: A task's id, and one of its reports.
TaskReport = tuple[int, Report]


class Worker:
    """Runs tasks one at a time in a process of its own, so that a crash fails no other fit."""

    def __init__(
        self, workspace: Workspace, n_threads: int, timeout: float | None, env: Mapping[str, str]
    ) -> None:
        self._workspace, self._timeout = workspace, timeout
        self._env = {name: _thread_limit(name, n_threads) for name in _THREAD_LIMITS} | dict(env)
        self._env[workspace.mark] = uuid.uuid4().hex
        self._process: Any = None
        self._reaper = threading.Thread()
        self._lock = threading.Lock()
        self._closed = False

    def prepare(self) -> None:
        """Start the process and load the data, so that neither counts against a fit's time."""
        if self._process is not None:
            if self._reaper.is_alive():
                return
            # The process died while idle, which must not fail the next task.
            self.discard()
        with self._lock:
            if self._closed:
                raise SearchError("The search has ended.")
            # Its own process group shields it from Ctrl-C, and lets one kill end its children too.
            self._process = system.start_apart(
                [sys.executable, "-P", "-u", child.__file__, self._workspace.folder, *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | self._env,
            )
            self._workspace.watch(self._process.pid, alive=True)
            self._reaper = threading.Thread(target=self._reap, args=(self._process,), daemon=True)
            self._reaper.start()
        try:
            while self._process.stdout.readline() not in (child.GREETING, b""):
                pass
            cause = pickle.load(self._process.stdout)
        except _PIPE_ERRORS:
            cause = "it died while starting"
        if cause is not None:
            self.discard()
            raise SearchError(
                f"A worker could not load the objective or estimator ({cause}). Make sure "
                "that workers can import the same modules as this process."
            )

    def _reap(self, process: Any) -> None:
        process.wait()
        # Forked children would hold the worker's pipe open, and hide its death.
        system.kill_group(process.pid)
        # At the end of a search, the janitor looks for the processes of all workers at once.
        if not self._closed:
            system.kill_marked(self._workspace.mark, self._env[self._workspace.mark])
        self._workspace.watch(process.pid, alive=False)

    def run(self, task: Task, on_report: Callable[[TaskReport], None]) -> Reply:
        packed = pickled(task)
        self.prepare()
        process, start, timed_out = self._process, time.perf_counter(), threading.Event()

        def stop() -> None:
            timed_out.set()
            system.kill_group(process.pid)

        timer = threading.Timer(self._timeout or 0, stop)
        if self._timeout is not None:
            timer.daemon = True
            timer.start()
        try:
            process.stdin.write(packed)
            process.stdin.flush()
            while isinstance(reply := pickle.load(process.stdout), Report):
                on_report((task.id, reply))
        except _PIPE_ERRORS:
            reply = None
        finally:
            if timer.is_alive():
                timer.cancel()
                timer.join()
        seconds = time.perf_counter() - start
        if reply is None or timed_out.is_set():
            self.discard()
        if reply is not None:
            return reply
        if timed_out.is_set():
            failure = Failure(f"The fit timed out after fit_timeout={self._timeout:g} seconds")
        else:
            how, is_from_outside = system.how_it_ended(process.returncode)
            failure = Failure(f"{CRASHED} ({how})", is_from_outside, crashed=True)
        return Reply.failure(task, failure, seconds)

    def _kill(self) -> None:
        if self._process is not None:
            if self._process.poll() is None:
                system.kill_group(self._process.pid)
            self._reaper.join()

    def discard(self) -> None:
        """End the process and close its pipes. Only the thread that runs tasks may call this."""
        with self._lock:
            self._kill()
            process, self._process = self._process, None
        if process is None:
            return
        process.stdout.close()
        # Closing flushes, which fails if the process died before it had read its task.
        with contextlib.suppress(OSError):
            process.stdin.close()

    def close(self) -> None:
        """Kill the process. Another thread may be waiting in `run`."""
        with self._lock:
            self._closed = True
            self._kill()


def _thread_limit(name: str, n_threads: int) -> str:
    own = os.environ.get(name, "")
    return str(min(int(own), n_threads) if own.isdigit() and int(own) else n_threads)
