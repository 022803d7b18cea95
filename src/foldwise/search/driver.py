"""The one loop: ask the search for a task, submit it to a backend, and tell the reply."""

import contextlib
import math

from foldwise.backends.base import Backend, Evaluator, Serial
from foldwise.backends.local import Local
from foldwise.errors import Waiting
from foldwise.search.interrupts import Interrupts
from foldwise.search.options import Options
from foldwise.search.search import Search


def open_backend(options: Options) -> Backend:
    if options.backend is not None:
        try:
            from foldwise.backends.cluster import Cluster
        except ImportError as error:
            raise ImportError("backend needs Dask: pip install 'dask[distributed]'.") from error
        address = None if options.backend == "dask" else options.backend
        most_workers = math.inf if options.follows_cluster else options.n_workers
        return Cluster(address, options.fit_timeout, most_workers)
    # Only another process can be stopped in the middle of a fit.
    if options.n_workers > 1 or options.fit_timeout is not None:
        return Local(options.n_workers, options.fit_timeout)
    return Serial()


def drive(search: Search, backend: Backend, evaluator: Evaluator, interrupts: Interrupts) -> None:
    """Run a search until it has no more tasks."""
    options, n_out, started = search.options, 0, False
    while True:
        if options.follows_cluster:
            search.plan_for(backend.n_workers)
        reply, task = backend.reply(wait=False) if n_out else None, None
        # A few tasks wait in line, so that no worker idles while the next is chosen; but a task
        # in line could start after a deadline.
        capacity = backend.n_workers if options.max_time else backend.capacity
        if reply is None and n_out < capacity:
            with contextlib.suppress(Waiting), interrupts.held():
                if (task := search.ask()) is None:
                    return
        if task is not None:
            # A finished search returns at once, without starting any worker.
            if not started:
                backend.start(evaluator)
                started = True
            backend.submit(task)
            n_out += 1
            continue
        if reply is None:
            backend.expect(search.most_fits_to_come)
            reply = backend.reply(wait=True)
        if reply is not None:
            n_out -= 1
            if reply.exception is not None and options.error_score == "raise":
                raise reply.exception
            with interrupts.held():
                search.tell(reply.task, reply.outcome, reply.fit_time)
