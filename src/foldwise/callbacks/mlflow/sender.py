"""A thread that talks to the tracking server, so that the search never waits for it."""

import atexit
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

from foldwise.backends.file_use import OWN_THREAD
from foldwise.errors import describe

Job = Callable[[Any], None]

#: The pause before a retry, in seconds, doubles from the shortest to the longest.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0
#: At exit, a job that has taken this many seconds is abandoned, with the jobs queued after it.
PATIENCE_AT_EXIT = 30.0


class Sender:
    """Runs jobs in order, passing each what `connect` returned. It reconnects after a failure.

    A job replaces any that is still waiting under the same key.
    """

    def __init__(self, connect: Callable[[], Any], after: "Sender | None") -> None:
        self._connect = connect
        self._jobs: dict[Hashable, Job] = {}
        self._changed = threading.Condition()
        self._is_closed = False
        #: When the current job began.
        self._busy_since = time.monotonic()
        #: The latest failure, unless a job has succeeded since.
        self.error: str | None = None
        self._thread = threading.Thread(
            target=self._run, name=OWN_THREAD, args=[after], daemon=True
        )
        self._thread.start()
        atexit.register(self._finish)

    def send(self, key: Hashable, job: Job) -> None:
        with self._changed:
            if not self._jobs:
                self._busy_since = time.monotonic()
            self._jobs[key] = job
            self._changed.notify_all()

    def close(self, seconds: float) -> bool:
        """Wait up to `seconds`, and return whether everything has been sent."""
        deadline = time.monotonic() + seconds
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        while self._is_progressing(seconds) and time.monotonic() < deadline:
            self._thread.join(0.05)
        return not self._jobs

    def _is_progressing(self, patience: float) -> bool:
        return self._thread.is_alive() and time.monotonic() - self._busy_since < patience

    def _finish(self) -> None:
        """At exit, wait for the remaining jobs for as long as the server keeps answering."""
        while self._is_closed and self._is_progressing(PATIENCE_AT_EXIT):
            self._thread.join(0.05)

    def _run(self, after: "Sender | None") -> None:
        if after is not None:
            # Two senders of one search could both create the same MLflow runs.
            after._thread.join()
            del after
        connection, pause = None, _SHORTEST_PAUSE
        while next_job := self._next_job():
            key, job = next_job
            is_last_try = self._is_closed
            try:
                connection = connection or self._connect()
                job(connection)
            except Exception as error:
                connection, self.error = None, describe(error)
                with self._changed:
                    if is_last_try:
                        break
                    self._changed.wait_for(lambda: self._is_closed, pause)
                    self._busy_since = time.monotonic()
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            with self._changed:
                self._busy_since, self.error, pause = time.monotonic(), None, _SHORTEST_PAUSE
                if self._jobs[key] is job:
                    del self._jobs[key]
        atexit.unregister(self._finish)

    def _next_job(self) -> tuple[Hashable, Job] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._is_closed)
            return next(iter(self._jobs.items()), None)
