"""Workers on a Dask cluster.

Each fit runs in a child process of its Dask worker. Dask cannot stop a running task, and blames
a crash on every task that the worker held; a child can be killed, and fails its own fit only.
"""

import asyncio
import contextlib
import itertools
import math
import queue
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dask.config
import dask.utils
import distributed

from foldwise.backends.base import Backend, OnReport, Reply, Work
from foldwise.backends.worker import CRASHED, TaskReport, Worker
from foldwise.backends.workspace import Workspace, pack
from foldwise.core.task import Failure, Task
from foldwise.core.training_curves import Report, is_kept
from foldwise.errors import SearchError, warn

#: Seconds without any worker before the user is warned.
_PATIENCE = 60
#: The data travels in chunks, since Dask cannot send one value of several gigabytes.
_CHUNK_BYTES = 64 * 2**20
#: Dask's defaults, for a release that has renamed these settings.
_SETTINGS_OF_GROWTH = {"scheduler.unknown-task-duration": "500ms", "adaptive.target-duration": "5s"}

Envs = Sequence[Mapping[str, str]] | None


class Cluster(Backend):
    """Sends the data to each worker once, also to those that join later."""

    def __init__(
        self,
        address: str | None,
        timeout: float | None,
        most_workers: float,
        envs: Envs,
        has_trials: bool,
    ) -> None:
        self._cleanup = contextlib.ExitStack()
        try:
            if address is None:
                self._client = distributed.get_client()
            else:
                self._client = distributed.Client(address, set_as_default=False)
                self._cleanup.callback(self._client.close)
        except (ValueError, OSError) as error:
            raise ValueError(
                f"backend={address or 'dask'!r} found no Dask scheduler ({error}). Start a "
                "distributed.Client first, or give the address of a running scheduler."
            ) from error
        if _is_in_task():
            # The search is itself a Dask task. It frees its thread, or its fits might never run.
            self._cleanup.enter_context(distributed.worker_client())
        self._timeout, self._envs, self._most_workers = timeout, envs, most_workers
        #: Whether each running task needs a unique worker number. Tasks then wait here for one.
        self._numbers_tasks = has_trials or envs is not None
        self._waiting: list[Task] = []
        self._name = f"foldwise-{uuid.uuid4().hex}"
        self._running: dict[Any, Task] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._plugins: list[str] = []
        self._demand = Demand(self._client, self._name, most_workers)
        self._threads, self._counted_at, self._had_workers_at = 0, -math.inf, time.monotonic()

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        """Raise `SearchError` for the many kinds of error that a lost Dask scheduler causes."""
        try:
            yield
        except (Exception, distributed.CancelledError) as error:
            is_lost = isinstance(error, distributed.CancelledError | OSError)
            if not is_lost and self._client.status == "running":
                raise
            raise SearchError("The Dask cluster is gone. Restart it and resume.") from error

    @property
    def n_workers(self) -> int:
        if (now := time.monotonic()) - self._counted_at > 1:
            with self._connected():
                self._threads, self._counted_at = sum(self._client.nthreads().values()), now
            if self._threads:
                self._had_workers_at = now
            elif now - self._had_workers_at > _PATIENCE:
                self._had_workers_at = math.inf
                warn("The Dask cluster has no workers. The search waits until one joins.")
        return max(self._threads, 1)

    def start(self, work: Work, choices: Sequence[Any]) -> None:
        parts = [memoryview(part) for part in pack(work, choices)]
        starts = [range(0, len(part), _CHUNK_BYTES) for part in parts]
        names = [[f"{self._name}-{i}-{start}" for start in each] for i, each in enumerate(starts)]
        self._plugins = [self._name, *itertools.chain(*names)]
        self._cleanup.callback(self._withdraw)
        cleanup = _CleanupPlugin(self._name, self._plugins, self._client.id)
        with self._connected():
            self._client.register_plugin(cleanup, name=self._name)
            for part, part_starts, part_names in zip(parts, starts, names, strict=True):
                for start, name in zip(part_starts, part_names, strict=True):
                    chunk = _Chunk(bytes(part[start : start + _CHUNK_BYTES]))
                    self._client.register_plugin(chunk, name=name)
            self._client.register_plugin(_Runner(names, self._timeout, self._envs), name=self._name)
            self._client.subscribe_topic(self._name, self._take_report)

    def _take_report(self, event: tuple[float, Any]) -> None:
        task, step, *values = event[1]
        self._done.put((task, Report(step, tuple(values))))

    def expect(self, n_fits: float) -> None:
        with self._connected():
            self._demand.update(n_fits, self.n_workers)

    def submit(self, task: Task) -> None:
        if self._numbers_tasks:
            self._waiting.append(task)
            self._send_waiting()
        else:
            self._send(task)

    def _send_waiting(self) -> None:
        taken = {task.worker for task in self._running.values()}
        for number in range(int(min(self._most_workers, self.n_workers))):
            if self._waiting and number not in taken:
                self._send(replace(self._waiting.pop(0), worker=number))

    def _send(self, task: Task) -> None:
        # The task goes in a closure, because Dask would look inside an argument.
        name, key = self._name, f"fit-{uuid.uuid4().hex}"
        with self._connected():
            future = self._client.submit(
                lambda: _run(name, task), key=key, priority=-task.id, pure=False
            )
        self._running[future] = task
        future.add_done_callback(self._done.put)

    def reply(self, wait: bool, on_report: OnReport) -> Reply | None:
        if self._waiting:
            self._send_waiting()
        try:
            future = self._done.get(wait, timeout=1)
        except queue.Empty:
            return None
        if isinstance(future, tuple):
            on_report(*future)
            return None
        task = self._running.pop(future)
        try:
            with self._connected():
                reply = future.result()
        except distributed.KilledWorker:
            cause = f"{CRASHED} (Dask lost every worker that held this fit)"
            return Reply.failure(task, Failure(cause, from_outside=True))
        self._demand.record_fit_time(reply.fit_time)
        return reply

    def _withdraw(self) -> None:
        if self._client.status == "running":
            self._client.cancel(list(self._running))
            self._demand.withdraw()
            # `start` may have failed before it had registered every plugin.
            for name in self._plugins:
                with contextlib.suppress(ValueError):
                    self._client.unregister_worker_plugin(name)
            with contextlib.suppress(ValueError):
                self._client.unregister_scheduler_plugin(self._name)
            with contextlib.suppress(ValueError):
                self._client.unsubscribe_topic(self._name)

    def close(self) -> None:
        self._cleanup.close()


class _Chunk(distributed.WorkerPlugin):
    """A piece of a search's data. As a plugin, it also reaches the workers that join later."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def take(self) -> bytes:
        data, self._data = self._data, b""
        return data


class _Runner(distributed.WorkerPlugin):
    """One search's data and child processes on one Dask worker."""

    def __init__(self, chunk_names: list[list[str]], timeout: float | None, envs: Envs) -> None:
        self._chunk_names, self._timeout, self._envs = chunk_names, timeout, envs

    def setup(self, worker: Any) -> None:
        self._plugins = worker.plugins
        self._workspace: Workspace | None = None
        self._children: dict[int, Worker] = {}
        self._lock = threading.Lock()
        self._closed = False

    def run(self, task: Task, on_report: Callable[[TaskReport], None]) -> Reply:
        with self._lock:
            if self._closed:
                raise distributed.Reschedule
            if self._workspace is None:
                # A worker that joins late may set its plugins up in any order.
                self._workspace = Workspace(
                    (self._plugins[name].take() for name in names) for names in self._chunk_names
                )
            # A process's environment is fixed at its start, so each `env` needs its own child.
            key = task.worker if self._envs else threading.get_ident()
            env = self._envs[task.worker] if self._envs else {}
            if key not in self._children:
                self._children[key] = Worker(self._workspace, 1, self._timeout, env)
            child = self._children[key]
        try:
            return child.run(task, on_report)
        finally:
            # This Dask worker is shutting down and has killed the fit, so another must run it.
            if self._closed:
                raise distributed.Reschedule

    def teardown(self, worker: Any) -> None:
        with self._lock:
            self._closed = True
        for child in self._children.values():
            child.close()
        if self._workspace is not None:
            self._workspace.close()


class _CleanupPlugin(distributed.SchedulerPlugin):
    """Removes a search's plugins from the workers if its client is killed."""

    def __init__(self, name: str, plugins: list[str], client: str) -> None:
        self.name, self._plugins, self._client = name, plugins, client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            removals = (scheduler.unregister_worker_plugin(None, name) for name in self._plugins)
            self._removals = asyncio.gather(*removals, return_exceptions=True)
            scheduler.remove_plugin(self.name)


def _is_in_task() -> bool:
    try:
        distributed.get_worker()
    except ValueError:
        return False
    return True


def _run(name: str, task: Task) -> Reply:
    worker, numbers, sent_at = distributed.get_worker(), itertools.count(1), -math.inf

    def pass_on(message: TaskReport) -> None:
        nonlocal sent_at
        # A flood of events would slow the scheduler for everyone who shares it.
        if is_kept(next(numbers)) or time.monotonic() - sent_at > 1:
            sent_at, report = time.monotonic(), message[1]
            worker.log_event(name, [task.id, report.step, *report.values])

    return worker.plugins[name].run(task, pass_on)


class Demand:
    """Makes an adaptive cluster grow, by submitting placeholder tasks.

    Such a cluster grows with its queue. A search chooses each task late, so its queue is always
    short, and the cluster would stay at one worker. A placeholder asks for a resource that no
    worker has, so it never runs, and counts as queued work.
    """

    def __init__(self, client: Any, name: str, most_threads: float) -> None:
        self._client, self._name, self._most_threads = client, name, most_threads
        self._placeholders: list[Any] = []
        self._seconds, self._n_timed = 0.0, 0
        # Dask's assumed duration of a new task, and the queued work for which it adds a thread.
        self._placeholder_seconds, self._seconds_per_thread = (
            dask.utils.parse_timedelta(dask.config.get(f"distributed.{setting}", default))
            for setting, default in _SETTINGS_OF_GROWTH.items()
        )

    def record_fit_time(self, fit_time: float) -> None:
        if math.isfinite(fit_time):
            self._seconds += fit_time
            self._n_timed += 1

    def update(self, n_fits: float, n_threads: int) -> None:
        """Ask for twice the current threads, or fewer if the remaining fits would not fill them."""
        fit_time = self._seconds / self._n_timed if self._n_timed else self._seconds_per_thread
        threads = min(2 * n_threads, self._most_threads, n_fits)
        seconds = min(n_fits * fit_time, threads * self._seconds_per_thread)
        wanted = math.floor(seconds / self._placeholder_seconds)
        while len(self._placeholders) < wanted:
            key = f"placeholder-{uuid.uuid4().hex}"
            self._placeholders.append(self._client.submit(int, key=key, resources={self._name: 1}))
        # Dask forgets a task once its future is gone.
        del self._placeholders[wanted:]

    def withdraw(self) -> None:
        self._client.cancel(self._placeholders)
        self._placeholders = []
