"""What a backend is."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from foldwise.backends.inputs import Inputs
from foldwise.backends.time_limit import TimeIsUp, call_within
from foldwise.core.levels import LevelScore
from foldwise.core.task import EndedEarly, Failure, Task, TaskOutput
from foldwise.errors import SearchError

#: Scores a task at each of its levels. It holds the data, and is sent to each worker once.
Evaluator = Callable[[Task], list[LevelScore] | EndedEarly]


@dataclass
class Reply:
    """What became of a task."""

    task: int
    output: TaskOutput
    fit_time: float = math.nan
    #: What `error_score="raise"` raises.
    exception: BaseException | None = None
    #: A stamp for each file that is newly known to be an input, and None for one that is not.
    files: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def failure(cls, task: Task, failure: Failure, seconds: float = math.nan) -> "Reply":
        return cls(task.id, failure, seconds, SearchError(failure.cause))


@dataclass
class Work:
    """What a process needs to run tasks."""

    evaluator: Evaluator
    #: None if nobody will ask which files the fits have read.
    inputs: Inputs | None = None

    def perform(self, task: Task) -> Reply:
        """Run a task. Its failure is a result like any other."""
        if self.inputs is None or task.is_check:
            return perform(self.evaluator, task)
        with self.inputs.of_fit(task.params) as files:
            reply = perform(self.evaluator, task)
        reply.files = files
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
        return Reply(task.id, Failure.of(error), time.perf_counter() - start, error)
    scoring = 0 if isinstance(scores, EndedEarly) else sum(score.score_time for score in scores)
    return Reply(task.id, scores, time.perf_counter() - start - scoring)


class Backend(ABC):
    """Runs tasks, and returns their replies in any order."""

    @property
    @abstractmethod
    def n_workers(self) -> int:
        """How many tasks can run at once just now."""

    @property
    def capacity(self) -> int:
        """How many tasks it can hold, running or in line."""
        return 2 * self.n_workers

    @abstractmethod
    def start(self, work: Work, choices: Sequence[Any]) -> None:
        """Get ready to run tasks, whose params may hold these objects."""

    @abstractmethod
    def submit(self, task: Task) -> None:
        """Queue a task."""

    @abstractmethod
    def reply(self, wait: bool) -> Reply | None:
        """A finished task's reply, or None if there is none yet, even after a short `wait`."""

    def expect(self, n_fits: float) -> None:
        """Learn that up to this many tasks may follow those submitted. A cluster may then grow."""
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

    def reply(self, wait: bool) -> Reply | None:
        if not wait or self._task is None:
            return None
        task, self._task = self._task, None
        return self._work.perform(task)
