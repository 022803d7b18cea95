"""Show a Dask scheduler the work that a search has not submitted yet.

An adaptive cluster grows by the work that is queued. A search chooses each task late, so its queue
is always short, and the cluster would stay at one worker. So it submits placeholders, which ask
for a resource that no worker has. They never run, and count as queued work.
"""

import math
import uuid
from typing import Any

import dask.config
import dask.utils


class Demand:
    def __init__(self, client: Any, name: str, most_threads: float) -> None:
        self._client, self._name, self._most_threads = client, name, most_threads
        self._placeholders: list[Any] = []
        self._seconds, self._n_timed = 0.0, 0
        # Dask's guess at the length of a task that never ran, and the work that earns a thread.
        self._unknown, self._per_thread = (
            dask.utils.parse_timedelta(dask.config.get(f"distributed.{setting}"))
            for setting in ("scheduler.unknown-task-duration", "adaptive.target-duration")
        )

    def note(self, fit_time: float) -> None:
        if math.isfinite(fit_time):
            self._seconds += fit_time
            self._n_timed += 1

    def update(self, n_fits: float, n_threads: int) -> None:
        """Ask for twice the present threads, or fewer if the fits to come would not fill them."""
        fit_time = self._seconds / self._n_timed if self._n_timed else self._per_thread
        threads = min(2 * n_threads, self._most_threads, n_fits)
        seconds = min(n_fits * fit_time, threads * self._per_thread)
        wanted = math.floor(seconds / self._unknown)
        while len(self._placeholders) < wanted:
            key = f"placeholder-{uuid.uuid4().hex}"
            self._placeholders.append(self._client.submit(int, key=key, resources={self._name: 1}))
        # Dask forgets a task once its future is gone.
        del self._placeholders[wanted:]

    def withdraw(self) -> None:
        self._client.cancel(self._placeholders)
        self._placeholders = []
