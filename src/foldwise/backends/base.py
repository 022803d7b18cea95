"""The interface of a backend, and the serial backend, which runs tasks in this process."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from foldwise.backends import file_use
from foldwise.backends.inputs import Inputs
from foldwise.backends.time_limit import TimeIsUp, call_within
from foldwise.core.levels import LevelScore
from foldwise.core.task import EndedEarly, Failure, Task, TaskOutput
from foldwise.core.training_curves import Report
from foldwise.errors import SearchError

#: Scores a task at each of its levels. It holds the data, and is sent to each worker once.
Evaluator = Callable[[Task], list[LevelScore] | EndedEarly]
#: Takes a task's id and one of its reports.
OnReport = Callable[[int, Report], None]


@dataclass
class Reply:
    """A task's output, with its timing and the files that it read."""

    task: int
    output: TaskOutput
    fit_time: float = math.nan
    #: The exception that `error_score="raise"` raises.
    exception: BaseException | None = None
    #: A stamp for each newly found input file, and None for a file that proved not to be an input.
    files: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def failure(cls, task: Task, failure: Failure, seconds: float = math.nan) -> "Reply":
        return cls(task.id, failure, seconds, SearchError(failure.cause))


@dataclass
class Work:
    """What a process needs to run tasks."""

    evaluator: Evaluator
    #: Tracks the files that fits read. None if the search does not need them.
    inputs: Inputs | None = None

    def perform(self, task: Task) -> Reply:
        """Run a task and return its reply. An error in the fit becomes a failed output."""
        if self.inputs is None or task.is_check:
            return perform(self.evaluator, task)
        with self.inputs.of_fit(task.params) as files:
            reply = perform(self.evaluator, task)
        # A store may be resumed on another system, and every system reads forward slashes.
        reply.files = {PurePath(path).as_posix(): stamp for path, stamp in files.items()}
        return reply


def perform(evaluator: Evaluator, task: Task) -> Reply:
    start = time.perf_counter()
    try:
        limit = task.time_limit
        scores = call_within(limit, lambda: evaluator(task)) if limit else evaluator(task)
    except TimeIsUp:
        failure = Failure(f"A fit took over {task.time_limit:.2g} seconds, and was given up")
        return Reply.failure(task, failure, time.perf_counter() - start)
    except Exception as error:
        failure = Failure.of(error, task.reporter.n_steps if task.key else None)
        return Reply(task.id, failure, time.perf_counter() - start, error)
    scoring = 0 if isinstance(scores, EndedEarly) else sum(score.score_time for score in scores)
    return Reply(
        task.id, scores, time.perf_counter() - start - scoring - task.reporter.seconds_waited
    )


class Backend(ABC):
    """Runs tasks, and returns their replies in any order."""

    @property
    @abstractmethod
    def n_workers(self) -> int:
        """The number of tasks that can run at once, at this moment."""

    @property
    def capacity(self) -> int:
        """The number of tasks that the backend can hold, running or queued."""
        return 2 * self.n_workers

    @abstractmethod
    def start(self, work: Work, choices: Sequence[Any]) -> None:
        """Prepare to run tasks. `choices` are the objects that their params may hold."""

    @abstractmethod
    def submit(self, task: Task) -> None:
        """Queue a task."""

    @abstractmethod
    def reply(self, wait: bool, on_report: OnReport) -> Reply | None:
        """Return a finished task's reply, or None. With `wait`, block briefly for one.

        Meanwhile, `on_report` gets the reports of the tasks that are followed.
        """

    def expect(self, n_fits: float) -> None:
        """Announce that up to `n_fits` more tasks may be submitted, so that a cluster can grow."""
        return

    def close(self) -> None:
        """End all work at once, and leave no process or file behind."""
        return


class Serial(Backend):
    """Runs each task in this process."""

    n_workers = capacity = 1

    def start(self, work: Work, choices: Sequence[Any]) -> None:
        self._work = work
        self._task: Task | None = None

    def submit(self, task: Task) -> None:
        self._task = task

    def reply(self, wait: bool, on_report: OnReport) -> Reply | None:
        if not wait or self._task is None:
            return None
        task, self._task = self._task, None
        if task.is_followed:
            task.reporter.listeners.append(file_use.apart_from_fit(lambda r: on_report(task.id, r)))
        return self._work.perform(task)
