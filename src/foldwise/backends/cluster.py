"""Workers on a Dask cluster.

Each fit runs in a child process of its Dask worker. Dask cannot stop a running task, and blames
a crash on every task that the worker held; a child can be killed, and fails its own fit only.
"""

import asyncio
import contextlib
import queue
import threading
import time
import uuid
from typing import Any

import distributed

from foldwise.backends.base import Backend, Evaluator, Reply
from foldwise.backends.worker import CRASHED, Worker
from foldwise.backends.workspace import Workspace, pack
from foldwise.errors import SearchError, warn
from foldwise.tuner import Task

#: Seconds without any worker before the user is told.
_PATIENCE = 60


class Cluster(Backend):
    """Sends the data to each worker once, also to those that join later."""

    def __init__(self, address: str | None, timeout: float | None) -> None:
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
        self._timeout = timeout
        self._name = f"foldwise-{uuid.uuid4().hex}"
        self._running: dict[Any, Task] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._crashed: set[int] = set()
        self._threads, self._counted_at, self._staffed_at = 0, -float("inf"), time.monotonic()

    @property
    def n_workers(self) -> int:
        if (now := time.monotonic()) - self._counted_at > 1:
            self._threads, self._counted_at = sum(self._client.nthreads().values()), now
            if self._threads:
                self._staffed_at = now
            elif now - self._staffed_at > _PATIENCE:
                self._staffed_at = float("inf")
                warn("The Dask cluster has no workers. The search waits until one joins.")
        return max(self._threads, 1)

    def start(self, evaluator: Evaluator) -> None:
        parts = [bytes(part) for part in pack(evaluator)]
        self._cleanup.callback(self._withdraw)
        self._client.register_plugin(_Sweeper(self._name, self._client.id), name=self._name)
        self._client.register_plugin(_Site(parts, self._timeout), name=self._name)

    def submit(self, task: Task) -> None:
        # In a closure the task reaches the worker as it is; Dask would look inside an argument.
        name = self._name
        future = self._client.submit(
            lambda: _run(name, task), key=f"fit-{uuid.uuid4().hex}", priority=-task.id, pure=False
        )
        self._running[future] = task
        future.add_done_callback(self._done.put)

    def reply(self, wait: bool) -> Reply | None:
        try:
            future = self._done.get(wait, timeout=1)
        except queue.Empty:
            return None
        task = self._running.pop(future)
        try:
            reply = future.result()
        except distributed.KilledWorker:
            return Reply.failure(task, f"{CRASHED} (Dask lost every worker that held this fit)")
        except (distributed.CancelledError, OSError) as error:
            raise SearchError(
                f"The Dask cluster is gone ({error}). Restart it and resume."
            ) from error
        # A node that is being shut down may kill the child first, so one crash proves nothing.
        if (reply.outcomes[0].error or "").startswith(CRASHED) and task.id not in self._crashed:
            self._crashed.add(task.id)
            self.submit(task)
            return None
        return reply

    def _withdraw(self) -> None:
        if self._client.status == "running":
            self._client.cancel(list(self._running))
            # Starting may have failed before both plugins were there.
            with contextlib.suppress(ValueError):
                self._client.unregister_worker_plugin(self._name)
            with contextlib.suppress(ValueError):
                self._client.unregister_scheduler_plugin(self._name)

    def close(self) -> None:
        self._cleanup.close()


class _Site(distributed.WorkerPlugin):
    """One search's data and child processes on one Dask worker."""

    def __init__(self, parts: list[bytes], timeout: float | None) -> None:
        self._parts, self._timeout = parts, timeout

    def setup(self, worker: Any) -> None:
        self._workspace = Workspace(self._parts)
        self._parts = []
        self._children: dict[int, Worker] = {}
        self._lock = threading.Lock()
        self._closed = False

    def run(self, task: Task) -> Reply:
        with self._lock:
            if self._closed:
                raise distributed.Reschedule
            child = self._children.setdefault(
                threading.get_ident(), Worker(self._workspace, 1, self._timeout)
            )
        try:
            return child.run(task)
        finally:
            # This worker is leaving the cluster, and has killed the fit itself.
            if self._closed:
                raise distributed.Reschedule

    def teardown(self, worker: Any) -> None:
        with self._lock:
            self._closed = True
        for child in self._children.values():
            child.close()
        self._workspace.close()


class _Sweeper(distributed.SchedulerPlugin):
    """Withdraws a search from the workers if its client is killed."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self._client = name, client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            self._sweep = asyncio.ensure_future(scheduler.unregister_worker_plugin(None, self.name))
            scheduler.remove_plugin(self.name)


def _run(name: str, task: Task) -> Reply:
    return distributed.get_worker().plugins[name].run(task)
