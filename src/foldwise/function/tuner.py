"""`Tuner`: the ask-and-tell interface, for those who run the fits themselves."""

import contextlib
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from foldwise import checks
from foldwise.core import record
from foldwise.core.goal import Goal
from foldwise.core.record import Problem
from foldwise.core.task import Failure, Task, TaskOutput
from foldwise.core.training_curves import Report, by_name
from foldwise.errors import Pruned, Waiting
from foldwise.function.outputs import output_of
from foldwise.function.queue import Queue
from foldwise.results import Results
from foldwise.running import results_on_errors, start_search
from foldwise.search.options import (
    MAX_FOLDS,
    Callback,
    Direction,
    Limits,
    Metric,
    Observer,
    Options,
    Pruning,
    Racing,
    Resume,
    Seed,
    StrategyName,
)
from foldwise.search.plan import Plan
from foldwise.search.search import Search
from foldwise.search.warm_start.initial import required_point
from foldwise.space import as_space
from foldwise.space.values import is_data, token
from foldwise.strategies import Strategy

Score = float | Mapping[str, Any] | tuple[float, ...]


class Tuner:
    """Hands out one candidate on one fold at a time, and takes back the scores.

    Parameters
    ----------
    space
        A dict of parameters, a list of such dicts, or a `Space`.
    direction
        Whether low or high scores are good. It can be left out if `metric` gives each direction.
    folds
        The number of scores for each candidate.
    n_jobs
        The number of tasks that you mean to run at once. Without it, `ask` gives several tasks only
        while they do not depend on pending results, as in a grid or a swarm's generation.
    store, name
        A SQLite file that keeps every result, and this search's name in it. A tuner cannot see your
        code, so it needs the name: the same name, `direction`, `folds` and `metric` mean the same
        problem.
    resume
        "new" starts again, and keeps the stored searches. Otherwise a stored search is resumed.
    pruning
        The rule that ends poor training runs, for tasks that `report` their steps.
    strategy, racing, n_iter, max_fits, max_steps, max_time, n_iter_no_change, metric, subject_to
        As for `minimize`.
    initial, repeatable, on_result, callbacks, random_state
        As for `minimize`.

    Examples
    --------
    >>> with Tuner({"x": [1, 2, 3]}, direction="minimize") as tuner:
    ...     while (task := tuner.ask()) is not None:
    ...         tuner.tell(task, (task.params["x"] - 2) ** 2)
    >>> tuner.results.best_params
    {'x': 2}
    """

    @checks.suggesting_keywords
    def __init__(
        self,
        space: Any,
        *,
        direction: Direction | None = None,
        folds: int | None = None,
        strategy: StrategyName | Strategy = "bayes",
        racing: Racing = "auto",
        pruning: Pruning = "auto",
        n_iter: int | None = None,
        max_fits: int | None = None,
        max_steps: float | None = None,
        max_time: float | None = None,
        n_iter_no_change: int | None = None,
        metric: Metric = None,
        subject_to: Limits = None,
        initial: Any = None,
        store: str | os.PathLike[str] | None = None,
        name: str | None = None,
        resume: Resume = "check",
        n_jobs: int | None = None,
        repeatable: bool | None = None,
        on_result: Callable[[Results], Any] | None = None,
        callbacks: Sequence[Callback | Observer] | None = None,
        random_state: Seed = None,
    ) -> None:
        given = Options.among(locals())
        if given.store is not None and given.name is None:
            raise ValueError(
                "A Tuner with a store needs a name, since nothing else tells its problem from "
                'another. Pass name=, or name="" to go on with a search stored without one.'
            )
        if given.name == "":
            given = given.changed(name=None)
        problem = function_problem(f"tuner:{given.name!r}", _goal(given, direction), folds)
        self._problem = replace(problem, provenance={"versions": record.versions()})
        self._space, self._options = as_space(space), given
        #: The tasks that this tuner has handed out, by id, each with the time of its `ask`.
        self._asked: dict[int, tuple[Task, float]] = {}
        #: Whether the tuner closed its store by itself, because `ask` had no more tasks.
        self._has_ended = False
        self._open()

    def _open(self) -> None:
        plan = Plan(is_queue=True)
        self._search: Search = start_search(self._problem, self._space, self._options, plan)
        self._queue = Queue(self._search)
        self._search.close_if_reopened()
        # A tuner that is dropped without being closed must not keep its search locked.
        weakref.finalize(self, self._search.close)
        self._queue.catch_up()

    @contextlib.contextmanager
    def _changing(self) -> Iterator[Search]:
        """Yield the search for a change, reopening it if `ask` had closed it at its end."""
        if self._has_ended:
            self._options = self._options.changed(resume="check", initial=None)
            self._open()
            self._has_ended = False
        with results_on_errors(lambda: Results(self._search.record)):
            self._queue.catch_up()
            yield self._search

    def ask(self) -> Task | None:
        """Return the next task, or None when the search is over.

        Raises `Waiting` if the choice depends on a task that has not been told yet.
        """
        if self._has_ended:
            return None
        with self._changing() as search:
            task = search.ask(run_ahead=search.options.n_workers == 1)
            if task is None and search.options.store is not None:
                self._has_ended = search.view.stop_reason != "interrupted"
                search.close()
            elif task is not None:
                # A job may get this id and outlive the process, so the task is saved first.
                search.save()
                task.reporter.start_clock()
                if search.followers:
                    task.reporter.listeners.append(_announcer(search, task.id))
                self._asked[task.id] = task, time.perf_counter()
        return task

    def tell(
        self,
        task: Task | int,
        score: Score | None = None,
        *,
        error: BaseException | str | None = None,
        overwrite: bool = False,
    ) -> None:
        """Record the score, the dict of scores or the error of a task, given as a `Task` or an id.

        After an error from outside the fit, such as a `ConnectionError`, the task is handed out
        once more. `overwrite` corrects a result that has been told already. `error=Pruned()` ends a
        training run at its last step; it can be left out if `report` has raised `Pruned`.
        """
        id = self._id_of(task)
        asked, asked_at = self._asked.get(id, (None, math.nan))
        ran = task if isinstance(task, Task) else asked
        output = self._output(score, error, None if overwrite and score is not None else ran)
        with self._changing():
            self._queue.tell(id, output, time.perf_counter() - asked_at, overwrite)
        self._asked.pop(id, None)

    def add(
        self,
        params: Mapping[str, Any],
        score: Score | Sequence[Score],
        *,
        fold: int | None = None,
        overwrite: bool = False,
    ) -> None:
        """Record a result that no task asked for. It can win, and costs no budget.

        With `folds`, give a list with a score for each fold, or one score and its `fold`.
        `overwrite` corrects a result that these params have already.
        """
        point, n_folds = required_point(self._space, dict(params), "params"), self._problem.n_folds
        scores: Any = by_name(score)
        is_list = isinstance(scores, Sequence) or getattr(scores, "ndim", 0) > 0
        folds = range(n_folds) if fold is None else [checks.whole("fold", fold, 0, n_folds - 1)]
        if len(folds) == 1 and is_list and len(scores) > 1:
            # For a single fold, several values can only be one for each objective.
            is_list = not self._problem.goal.other_objectives
        scores = scores if is_list else [scores]
        if len(scores) != len(folds):
            raise ValueError(
                f"score must be a list of {n_folds} scores, one for each fold, or one score with "
                f"fold=; got {score!r}."
            )
        outputs = {k: self._output(s, None, None) for k, s in zip(folds, scores, strict=True)}
        with self._changing():
            self._queue.add(point, outputs, overwrite)

    @property
    def pending(self) -> list[Task]:
        """The tasks that any run of this search has handed out, and that have not been told."""
        self._queue.catch_up()
        return self._search.tasks_out

    def release(self, task: Task | int) -> None:
        """Make the next `ask` hand out a pending or failed task again. Give the task or its id."""
        id = self._id_of(task)
        with self._changing() as search:
            search.release(id)

    def _id_of(self, task: Task | int) -> int:
        search = self._search
        if not isinstance(task, Task):
            id = checks.whole("task, unless a Task,", task, 0)
            return (
                search.first_id + id if search.store and search.store.is_legacy_task_id(id) else id
            )
        if 0 <= (number := task.id - search.first_id) < len(search.view.fits):
            fit = search.view.fits[number]
            own = self._space.params(search.view.candidates[fit.candidate].point)
            if fit.fold != task.fold or any(
                is_data(value) and name in task.params and token(task.params[name]) != token(value)
                for name, value in own.items()
            ):
                raise ValueError(
                    f"Task {task.id} of this search has other params or another fold. Tell a task "
                    "to the search that gave it, or use add(params, score)."
                )
        return task.id

    def _output(
        self, score: Score | None, error: BaseException | str | None, task: Task | None
    ) -> TaskOutput:
        """Turn the arguments of `tell` into a task's output. `task` holds any reported steps."""
        task, goal = task or Task(-1, {}, 0), self._search.view.goal
        if isinstance(error, Pruned) and task.reporter.curve:
            task.reporter.end_here()
        if task.reporter.is_pruned:
            return output_of(task, None, goal)
        if isinstance(error, Pruned):
            raise ValueError(
                "A pruned run's steps are in the task that reported them. Tell that one."
            )
        if (score is None) == (error is None):
            raise ValueError(
                "Give tell a score, or else error= for a task that failed. For one that you pruned "
                "yourself, give error=fw.Pruned()."
            )
        if isinstance(error, BaseException):
            return Failure.of(error, task.reporter.n_steps or None)
        if error is not None:
            return Failure(str(error) or "Failed")
        return output_of(task, score, goal)

    @property
    def results(self) -> Results:
        """The results so far."""
        self._queue.catch_up()
        return Results(self._search.record)

    def close(self) -> None:
        """Close the store. Pending tasks stay pending, and can be told to a later tuner."""
        self._has_ended = False
        self._search.close(leave_tasks_out=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        exits_well = isinstance(error, SystemExit) and not error.code
        if error is None or exits_well or isinstance(error, Waiting):
            self.close()
        else:
            # After a crash, this tuner's pending tasks are to be handed out again.
            self._search.close()


def _announcer(search: Search, id: int) -> Callable[[Report], None]:
    """Return a listener for a task's reports. Those from other threads could race with `ask`."""
    thread = threading.get_ident()

    def announce(report: Report) -> None:
        if threading.get_ident() == thread:
            search.announce(id, report)

    return announce


def _goal(options: Options, direction: str | None) -> Goal:
    if direction is not None:
        return options.goal(direction)
    if options.goal("minimize") != options.goal("maximize"):
        raise ValueError(
            'A Tuner needs a direction: pass direction="minimize" for a loss, or '
            'direction="maximize" for a score.'
        )
    return options.goal()


def function_problem(identity: str, goal: Goal, folds: Any) -> Problem:
    """Return the problem of a search that has no estimator."""
    n_folds = 1 if folds is None else checks.whole("folds", folds, 1, MAX_FOLDS)
    return Problem((identity,), goal, n_folds)
