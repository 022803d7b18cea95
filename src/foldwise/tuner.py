"""`Tuner`: the search loop turned inside out, for those who run the fits themselves."""

import math
import time
import weakref
from collections.abc import Mapping
from typing import Any, Self

from foldwise import checks
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.problem import Problem
from foldwise.core.task import Task, as_scores
from foldwise.errors import describe
from foldwise.results import Results
from foldwise.running import results_on_errors, start_search
from foldwise.search.options import MAX_FOLDS, RUNNING_OPTIONS, Options
from foldwise.search.plan import Plan
from foldwise.space import as_space


class Tuner:
    """Hands out one candidate on one fold at a time, and takes back the scores.

    >>> with Tuner({"x": [1, 2, 3]}, direction="minimize") as tuner:
    ...     while (task := tuner.ask()) is not None:
    ...         tuner.tell(task, (task.params["x"] - 2) ** 2)
    >>> tuner.results.best_params
    {'x': 2}

    `folds` is the number of scores per candidate, and `n_jobs` the number of tasks that you
    mean to run at once. Without it, `ask` runs ahead of your results only as far as it has no
    choice to make, as in a grid or a swarm's generation.
    The other `options` are those of `SearchCV`, less those that say how fits are run.

    A tuner cannot see your code or data. It takes `store` and `initial` to describe the same
    problem if `name`, `direction`, `folds` and `metric` agree: change the name when it is not.
    """

    def __init__(
        self,
        space: Any,
        *,
        direction: str = "maximize",
        folds: int | None = None,
        **options: Any,
    ) -> None:
        known = [name for name in Options.names() if name not in RUNNING_OPTIONS]
        checked = Options.of("Tuner", options, known)
        problem = function_problem(f"tuner:{checked.name!r}", direction, folds, checked.metric)
        self._search = start_search(problem, as_space(space), checked, Plan())
        self._asked_at: dict[int, float] = {}
        # A tuner that is dropped without being closed must not keep its search locked.
        weakref.finalize(self, self._search.close)

    def ask(self) -> Task | None:
        """The next task, or None when the search is over.

        Raises `Waiting` if the choice depends on a task that has not been told yet.
        """
        with results_on_errors(lambda: self.results):
            task = self._search.ask(run_ahead=self._search.options.n_workers == 1)
        if task is None:
            self._search.close()
        else:
            self._asked_at[task.id] = time.perf_counter()
        return task

    def tell(
        self,
        task: Task | int,
        score: float | Mapping[str, float] | None = None,
        *,
        error: BaseException | str | None = None,
    ) -> None:
        """Give a task, or its id, its score, its dict of scores, or the error that it met."""
        id = task.id if isinstance(task, Task) else checks.whole("task, unless a Task,", task, 0)
        if (score is None) == (error is None):
            raise ValueError("Give tell a score, or else error= for a task that failed.")
        outcome: list[LevelScore] | str
        if error is None:
            outcome = [LevelScore(metrics=as_scores(score, self._search.view.goal.metric))]
        else:
            outcome = (
                describe(error) if isinstance(error, BaseException) else str(error) or "Failed"
            )
        with results_on_errors(lambda: self.results):
            self._search.tell(id, outcome, time.perf_counter() - self._asked_at.get(id, math.nan))
        self._asked_at.pop(id, None)

    @property
    def results(self) -> Results:
        """The results so far."""
        return Results(self._search.record)

    def close(self) -> None:
        """Let go of the store. Tasks that are still out are handed out again on resuming."""
        self._search.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def function_problem(identity: str, direction: Any, folds: Any, metric: str | None) -> Problem:
    """The problem of a search that has no estimator."""
    checks.one_of("direction", direction, ["maximize", "minimize"])
    n_folds = 1 if folds is None else checks.whole("folds", folds, 1, MAX_FOLDS)
    return Problem((identity,), Goal(direction, metric), n_folds)
