"""A running search: it hands out tasks, takes in results, saves, and calls the callbacks."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Iterator, Sequence

from foldwise.core import events
from foldwise.core.candidates import Fit
from foldwise.core.levels import LevelScore
from foldwise.core.problem import Problem
from foldwise.core.task import Task
from foldwise.errors import SearchError, Waiting
from foldwise.search.begin import begin
from foldwise.search.budget import Budget
from foldwise.search.chooser import Chooser
from foldwise.search.options import Callback, Options
from foldwise.search.plan import Plan
from foldwise.search.reuse import earlier_scores
from foldwise.space import Space


class Search:
    """Tasks go out through `ask`, and their results come in through `tell`, in any order.

    It commits the log, and calls the callbacks, only between steps. An error in a callback
    therefore leaves the search whole, and the store always holds a log and a checkpoint that agree.
    """

    def __init__(self, problem: Problem, space: Space, options: Options, plan: Plan) -> None:
        self.options, self._plan = options, plan
        self.budget = Budget(options, space, problem.n_folds, plan.has_budget)
        self.record, self._store, self._other_views = begin(problem, space, options, plan)
        self.view = self.record.view
        self._chooser = Chooser(self.record, options, plan, self.budget)
        #: Each is called with every event of this run, from `Started` on.
        self.callbacks: list[Callback] = list(options.callbacks or [])
        self._n_delivered = len(self.view.log) - 1
        #: The tasks that were out when an earlier run ended.
        self._to_reissue = deque(fit for fit in self.view.awaited.values() if fit.result is None)
        self._in_step = self._closed = False

    def plan_for(self, n_workers: int) -> None:
        """Expect this many tasks to run at once from now on."""
        self._chooser.plan_for(n_workers)

    @property
    def halted(self) -> bool:
        return self._chooser.halted

    @property
    def most_fits_to_come(self) -> float:
        """An upper bound on the fits that the budget still allows; it may be infinite."""
        view, n_iter = self.view, self.options.n_iter or math.inf
        candidates = n_iter - (view.iteration - view.iterations_before) + len(view.pending)
        return min(self.budget.remaining_fits(view), candidates * view.n_folds)

    def halt(self) -> None:
        """End the search as soon as it has a winner."""
        self._chooser.halted = True

    def ask(self, run_ahead: bool = False) -> Task | None:
        """The next task, or None at the end. Raises `Waiting` if it depends on one that is out.

        With `run_ahead`, it does not wait where there is no choice to make.
        """
        view = self.view
        self._call_callbacks()
        while self._to_reissue:
            if (fit := self._to_reissue.popleft()).result is None:
                return self._task(fit)
        while view.stop_reason is None:
            self._use_results()
            must_wait = self._chooser.must_wait
            with self._step():
                if not must_wait:
                    choice = self._chooser.choose()
                else:
                    choice = self._chooser.choose_without_results() if run_ahead else None
            if isinstance(choice, str):
                self.stop(choice)
                self._save()
            self._call_callbacks()
            if isinstance(choice, Fit) and not self._answer_from_earlier_work(choice):
                return self._task(choice)
            if choice is None and must_wait:
                oldest = next(fit for fit in view.awaited.values() if fit.result is None)
                raise Waiting(
                    f"Tell the result of task {oldest.id} first. To have more tasks out at once, "
                    "give the Tuner n_jobs."
                )
        return None

    def tell(
        self, id: int, outcome: Sequence[LevelScore] | str, fit_time: float, reused: bool = False
    ) -> None:
        """Record a task's scores, or the error that its fit met. Commit that, and act on it."""
        if not 0 <= id < len(self.view.fits):
            raise ValueError(f"There is no task {id}. Tell only the tasks that ask() gave.")
        if (fit := self.view.fits[id]).result is not None:
            raise ValueError(f"Task {id} has been told already. Tell each task once.")
        if not isinstance(outcome, str):
            outcome = [self.view.goal.checked(score, self._plan.any_metric) for score in outcome]
        with self._step():
            self.view.apply(
                events.result_of(id, fit.candidate, fit.fold, outcome, fit_time, reused)
            )
        self._save()
        self._use_results()
        self._call_callbacks()

    def choose_winner(self, chosen: events.Chosen) -> None:
        with self._step():
            self.view.apply(chosen)

    def stop(self, reason: str) -> None:
        """End this run, unless it has ended already."""
        if self.view.stop_reason is None:
            self.view.apply(events.Stopped(reason, time.time()))

    def close(self) -> None:
        """Save, and let go of the store. A run that has not ended counts as interrupted."""
        if self._closed:
            return
        self.halt()
        self.stop("interrupted")
        try:
            if not self._in_step:
                self._save(last=True)
        finally:
            self._closed = True
            if self._store is not None:
                self._store.close()
        self._call_callbacks()

    @contextlib.contextmanager
    def _step(self) -> Iterator[None]:
        """A group of changes. One that an error cuts short must never reach the store."""
        if self._closed or self._in_step:
            raise SearchError("This search is closed, or an error has ended it. Start another.")
        self._in_step = True
        yield
        self._in_step = False

    def _save(self, last: bool = False) -> None:
        self.record.checkpoint.seconds = self._chooser.seconds
        if self._store is not None:
            with self._step():
                self._store.save(self.record, last)

    def _call_callbacks(self) -> None:
        log = self.view.log
        if not self.callbacks:
            self._n_delivered = len(log)
        while self._n_delivered < len(log):
            self._n_delivered += 1
            event = log[self._n_delivered - 1]
            for callback in self.callbacks:
                callback(event)

    def _use_results(self) -> None:
        while fit := self._chooser.next_to_use:
            with self._step():
                self._chooser.use(fit)
            self._call_callbacks()

    def _task(self, fit: Fit) -> Task:
        candidate = self.view.candidates[fit.candidate]
        point = self.view.point_at(candidate, candidate.levels.index(fit.levels[-1]))
        return Task(fit.id, self.view.space.params(point), fit.fold, fit.levels)

    def _answer_from_earlier_work(self, fit: Fit) -> bool:
        """Tell a fit, at no cost, what another search of the problem has scored already."""
        if not self._other_views:
            return False
        candidate = self.view.candidates[fit.candidate]
        found = earlier_scores(self._other_views, self.view, candidate, fit.fold)
        if found is None:
            return False
        self.tell(fit.id, found, math.nan, reused=True)
        return True
