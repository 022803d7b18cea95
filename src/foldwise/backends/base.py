"""What a backend is."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from foldwise.errors import SearchError, describe
from foldwise.history import Outcome
from foldwise.tuner import Task

#: Scores a task: an outcome for its params and for each smaller ensemble. It holds the data, and
#: is sent to each worker once.
Evaluator = Callable[[Task], list[Outcome]]


@dataclass
class Reply:
    """What became of a task."""

    task: int
    outcomes: list[Outcome]
    fit_time: float = math.nan
    #: What `error_score="raise"` raises.
    exception: BaseException | None = None

    @classmethod
    def failure(cls, task: Task, cause: str, seconds: float = math.nan) -> "Reply":
        return cls(task.id, [Outcome(error=cause)], seconds, SearchError(cause))


def perform(evaluator: Evaluator, task: Task) -> Reply:
    """Run a task. Its failure is a result like any other."""
    start = time.perf_counter()
    try:
        outcomes = evaluator(task)
    except Exception as error:
        return Reply(task.id, [Outcome(error=describe(error))], time.perf_counter() - start, error)
    scoring = sum(outcome.score_time for outcome in outcomes)
    return Reply(task.id, outcomes, time.perf_counter() - start - scoring)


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
    def start(self, evaluator: Evaluator) -> None:
        """Get ready to run tasks."""

    @abstractmethod
    def submit(self, task: Task) -> None:
        """Queue a task."""

    @abstractmethod
    def reply(self, wait: bool) -> Reply | None:
        """A finished task's reply, or None if there is none yet, even after a short `wait`."""

    def close(self) -> None:
        """End all work at once, and leave no process or file behind."""
        return


class Serial(Backend):
    """Runs each task in this process."""

    n_workers = capacity = 1

    def start(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._task: Task | None = None

    def submit(self, task: Task) -> None:
        self._task = task

    def reply(self, wait: bool) -> Reply | None:
        if not wait or self._task is None:
            return None
        task, self._task = self._task, None
        return perform(self._evaluator, task)
