"""Workers on this computer, which take tasks from one queue."""

import contextlib
import queue
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import joblib

from foldwise.backends.base import Backend, OnReport, Reply, Work
from foldwise.backends.worker import TaskReport, Worker
from foldwise.backends.workspace import Workspace, pack
from foldwise.core.task import Task


class Pool(Backend):
    """Each worker has a thread, which takes tasks from one queue."""

    def __init__(self) -> None:
        self._tasks: list[Task] = []
        self._changed = threading.Condition()
        self._replies: queue.SimpleQueue[Reply | TaskReport | BaseException] = queue.SimpleQueue()
        self._cleanup = contextlib.ExitStack()
        self._closed = False

    def _add(self, worker: Any, number: int) -> None:
        thread = threading.Thread(target=self._serve, args=(worker, number), daemon=True)
        thread.start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(worker.close)

    def _serve(self, worker: Any, number: int) -> None:
        folds: set[int] = set()
        try:
            worker.prepare()
            while (task := self._take(folds)) is not None:
                folds.add(task.fold)
                self._replies.put(worker.run(replace(task, worker=number), self._replies.put))
        except BaseException as error:
            self._replies.put(error)
        finally:
            worker.discard()

    def _take(self, folds: set[int]) -> Task | None:
        """Return the oldest task, preferring folds whose preprocessing this worker has cached."""
        with self._changed:
            self._changed.wait_for(lambda: self._tasks or self._closed)
            if self._closed:
                return None
            cached = (i for i, task in enumerate(self._tasks) if task.fold in folds)
            return self._tasks.pop(next(cached, 0))

    def submit(self, task: Task) -> None:
        with self._changed:
            self._tasks.append(task)
            self._changed.notify()

    def reply(self, wait: bool, on_report: OnReport) -> Reply | None:
        try:
            reply = self._replies.get(wait, timeout=1)
        except queue.Empty:
            return None
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, tuple):
            on_report(*reply)
            return None
        return reply

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._cleanup.close()


class Local(Pool):
    """Each worker is a process."""

    def __init__(self, envs: Sequence[Mapping[str, str]], timeout: float | None) -> None:
        """`envs` has the variables that each worker adds to this process's environment."""
        super().__init__()
        self._envs, self._timeout = envs, timeout

    @property
    def n_workers(self) -> int:
        return len(self._envs)

    def start(self, work: Work, choices: Sequence[Any]) -> None:
        workspace = Workspace([part] for part in pack(work, choices))
        self._cleanup.callback(workspace.close)
        n_threads = max(joblib.cpu_count() // self.n_workers, 1)
        for number, env in enumerate(self._envs):
            self._add(Worker(workspace, n_threads, self._timeout, env), number)
