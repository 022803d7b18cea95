"""`Tuner`: the search loop turned inside out, for those who run the fits themselves."""

import math
import os
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any, Self

from foldwise import checks
from foldwise.errors import describe
from foldwise.history import Outcome
from foldwise.record import Problem
from foldwise.results import Results
from foldwise.space import as_space
from foldwise.tuner.engine import Engine
from foldwise.tuner.options import MAX_FOLDS, Options
from foldwise.tuner.task import Task, as_scores


class Tuner:
    """Hands out one candidate on one fold at a time, and takes back the scores.

    >>> with Tuner({"x": [1, 2, 3]}, direction="minimize") as tuner:
    ...     while (task := tuner.ask()) is not None:
    ...         tuner.tell(task, (task.params["x"] - 2) ** 2)
    >>> tuner.results.best_params
    {'x': 2}

    `folds` is the number of scores per candidate, and `n_jobs` the number of tasks that you
    mean to run at once. Without it, `ask` runs ahead of your results only as far as it has no
    choice to make, as in a grid or a swarm's generation. The other options are those of `SearchCV`.

    A tuner cannot see your code or data. It takes `store` and `initial` to describe the same
    problem if `name`, `direction`, `folds` and `metric` agree: change the name when it is not.
    """

    def __init__(
        self,
        space: Any,
        *,
        direction: str = "maximize",
        folds: int | None = None,
        strategy: Any = "bayes",
        racing: Any = "auto",
        n_iter: int | None = None,
        max_fits: int | None = None,
        max_time: float | None = None,
        n_iter_no_change: int | None = None,
        metric: str | None = None,
        initial: Any = None,
        store: str | os.PathLike[str] | None = None,
        name: str | None = None,
        n_jobs: int | None = None,
        on_result: Callable[[Results], Any] | None = None,
        random_state: Any = None,
    ) -> None:
        options = Options.pick(locals())
        problem = function_problem([f"tuner:{name!r}"], direction, folds, metric)
        self._engine = Engine(problem, as_space(space), options)
        self._asked_at: dict[int, float] = {}
        # A tuner that is dropped without being closed must not keep its search locked.
        weakref.finalize(self, self._engine.close, "interrupted")

    def ask(self) -> Task | None:
        """The next task, or None when the search is over.

        Raises `Waiting` if the choice depends on a task that has not been told yet.
        """
        task = self._engine.ask(run_ahead=self._engine.options.n_workers == 1)
        if task is None:
            self._engine.close()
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
        if error is None:
            outcome = Outcome(as_scores(score, self._engine.history.metric))
        else:
            outcome = Outcome(error=describe(error) if isinstance(error, BaseException) else error)
            outcome.error = str(outcome.error) or "Failed"
        self._engine.tell(id, [outcome], time.perf_counter() - self._asked_at.get(id, math.nan))
        self._asked_at.pop(id, None)

    @property
    def results(self) -> Results:
        """The results so far."""
        return self._engine.results

    def close(self) -> None:
        """Let go of the store. Tasks that are still out are handed out again on resuming."""
        self._engine.close("interrupted")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def function_problem(fingerprints: list[str], direction: Any, folds: Any, metric: Any) -> Problem:
    """The problem of a search that has no estimator."""
    checks.one_of("direction", direction, ["maximize", "minimize"])
    if not isinstance(metric, str | None):
        raise ValueError(f"metric must be the name of one of the scores; got {metric!r}.")
    n_folds = 1 if folds is None else checks.whole("folds", folds, 1, MAX_FOLDS)
    return Problem(fingerprints, direction, n_folds, metric)
