"""The one loop: ask the search for a task, submit it to a backend, and tell the reply."""

import contextlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from foldwise.backends.base import Backend, Evaluator, Serial, Work
from foldwise.backends.inputs import Inputs
from foldwise.backends.local import Local
from foldwise.backends.threads import Threads
from foldwise.core.record import Problem
from foldwise.core.task import Task, TaskOutput
from foldwise.errors import Waiting
from foldwise.fingerprint.files import named_in_function
from foldwise.search.interrupts import Interrupts, check_interrupts
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.search.search import Search
from foldwise.space import Space
from foldwise.space.values import is_data

MakeEvaluator = Callable[[Problem], Evaluator]


def open_backend(options: Options, plan: Plan) -> Backend:
    if options.backend is not None:
        try:
            from foldwise.backends.cluster import Cluster
        except ImportError as error:
            raise ImportError("backend needs Dask: pip install 'dask[distributed]'.") from error
        address = None if options.backend == "dask" else options.backend
        most_workers = math.inf if options.follows_cluster else options.n_workers
        return Cluster(
            address, options.fit_timeout, most_workers, options.worker_env, plan.has_trials
        )
    # Only another process can be stopped in the middle of a fit, or be given an environment.
    if options.n_workers > 1 or options.fit_timeout is not None or options.worker_env:
        return Local(options.worker_env or [{}] * options.n_workers, options.fit_timeout)
    return Threads(plan.cores) if plan.cores else Serial()


class Workers:
    """A backend that is started only once there is a fit to make."""

    def __init__(
        self, options: Options, space: Space, make_evaluator: MakeEvaluator, plan: Plan
    ) -> None:
        self._make_evaluator, self._plan = make_evaluator, plan
        self._store = options.store
        listed = (getattr(dimension.parameter, "values", ()) for dimension in space.dimensions)
        self._choices = [value for values in listed for value in values if not is_data(value)]
        self._open = lambda: open_backend(options, plan)
        self.backend = self._open()
        self._started_for: Problem | None = None

    def submit(self, problem: Problem, task: Task) -> None:
        if self._started_for is not None and self._started_for.splits != problem.splits:
            # The workers hold the splits of a stored search that then failed its check.
            self.close()
            self.backend, self._started_for = self._open(), None
        if self._started_for is None:
            self.backend.start(Work(self._make_evaluator(problem), self._inputs()), self._choices)
            self._started_for = problem
        self.backend.submit(task)

    def _inputs(self) -> Inputs | None:
        if self._store is None:
            return None
        met: set[Any] = set()
        named = [path for part in self._plan.identity() for path in named_in_function(part, met)]
        return Inputs([Path(self._store).expanduser().resolve(), *self._plan.outputs], named)

    def repeat(self, problem: Problem, task: Task) -> TaskOutput:
        """Make one fit outside any search, and return its output."""
        self.submit(problem, task)
        while (reply := self.backend.reply(True, lambda id, report: None)) is None:
            pass
        check_interrupts()
        return reply.output

    def close(self) -> None:
        self.backend.close()


def drive(search: Search, workers: Workers, interrupts: Interrupts) -> None:
    """Run a search until it has no more tasks."""
    options, n_out = search.options, 0
    while True:
        backend = workers.backend
        if options.follows_cluster:
            search.chooser.plan_for(backend.n_workers)
        reply, task = backend.reply(False, search.announce) if n_out else None, None
        # A few tasks are queued, so that no worker idles while the next is chosen. With `max_time`
        # none is, because a queued task could start after the deadline.
        capacity = backend.n_workers if options.max_time else backend.capacity
        if reply is None and n_out < capacity:
            with contextlib.suppress(Waiting), interrupts.held():
                if (task := search.ask()) is None:
                    return
        if task is not None:
            workers.submit(search.record.problem, task)
            n_out += 1
            continue
        if reply is None:
            backend.expect(search.most_fits_to_come)
            reply = backend.reply(True, search.announce)
        if reply is not None:
            # A fit that Ctrl-C has cut short may still have come back with a score.
            interrupts.check()
            n_out -= 1
            with interrupts.held():
                search.receive(reply)
