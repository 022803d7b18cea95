"""A running search: it hands out tasks, takes in results, saves, and calls the callbacks."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from foldwise.backends.base import Reply
from foldwise.core import events
from foldwise.core.candidates import Fit
from foldwise.core.events import Event
from foldwise.core.record import Problem
from foldwise.core.reporter import Reporter
from foldwise.core.task import EndedEarly, Failure, Task, TaskOutput
from foldwise.core.training_curves import Report
from foldwise.errors import NotAScore, SearchError, Waiting
from foldwise.search.baseline import BaselineFits
from foldwise.search.budget import Budget
from foldwise.search.chooser import Chooser
from foldwise.search.options import Callback, Observation, Observer, Options
from foldwise.search.plan import Plan
from foldwise.search.resume.begin import begin
from foldwise.search.resume.evidence import Repeat
from foldwise.search.warm_start.reuse import earlier_scores
from foldwise.space import Space

#: The task ids of a store's nth search start at (n - 1) times this.
IDS_PER_SEARCH = 10**9


class Search:
    """Tasks go out through `ask`, and their results come in through `tell`, in any order.

    It commits the log and calls the callbacks only between groups of changes. An error in a
    callback therefore leaves the search intact, and the store's log and checkpoint always agree.
    """

    def __init__(
        self,
        problem: Problem,
        space: Space,
        options: Options,
        plan: Plan,
        repeat: Repeat | None = None,
    ) -> None:
        self.options, self._plan = options, plan
        self.budget = Budget(options, space, problem.n_folds, plan)
        self.record, self.store, self.related = begin(problem, space, options, plan, repeat)
        self.budget.start_clock()
        self.view = self.record.view
        self.chooser = Chooser(self.record, options, plan, self.budget)
        self.first_folds = self.chooser.first_folds
        self._baseline = BaselineFits(self.view, options, self.budget)
        #: Each is called with every event of this run, from `Started` on.
        self.callbacks: list[Callback] = [
            each.observe(self.record, options) if isinstance(each, Observer) else each
            for each in options.callbacks or []
        ]
        #: Those of them that also get each `Reported`.
        self.followers = list(self.callbacks)
        self._errors: list[BaseException] = []
        self._key = self.record.key() if plan.has_trials else None
        #: By name, the models that have been refitted.
        self.models: dict[str, Any] = {}
        #: A few rows of `X`, as an example of those models' input.
        self.example_rows: Any = None
        self._n_delivered = len(self.view.log) - 1
        #: The tasks to hand out again. At first, those that were out when an earlier run broke off.
        self._to_reissue = [id for id in self._ids_out() if id not in self.view.left_out]
        self.first_id = ((self.record.id or 1) - 1) * IDS_PER_SEARCH
        self._is_changing = self._closed = False

    @property
    def halted(self) -> bool:
        return self.chooser.halted

    @property
    def most_fits_to_come(self) -> float:
        """An upper bound on the fits that the budget still allows; it may be infinite."""
        view, n_iter = self.view, self.options.n_iter or math.inf
        candidates = n_iter - (view.iteration - view.iterations_before) + len(view.pending)
        return min(self.budget.remaining_fits(view), candidates * view.n_folds)

    def halt(self) -> None:
        """End the search as soon as it has a winner."""
        self.chooser.halted = True

    def ask(self, run_ahead: bool = False) -> Task | None:
        """Return the next task, or None at the end. Raises `Waiting` if a result is needed first.

        With `run_ahead`, a task that no awaited result could change is returned without waiting.
        """
        view = self.view
        self._call_callbacks()
        if self._to_reissue:
            self.check_open()
            return self.task_for(view.fits[self._to_reissue.pop(0)])
        while view.stop_reason is None:
            self._use_results()
            if not self.halted and (task := self._baseline.next_task(self.chooser.seconds)):
                return task
            if self._baseline.holds_up_search:
                raise Waiting("The baseline has yet to be scored.")
            must_wait = self.chooser.must_wait
            with self._change():
                if not must_wait:
                    choice = self.chooser.choose()
                else:
                    choice = self.chooser.choose_without_results() if run_ahead else None
            if isinstance(choice, str):
                if task := self._baseline.next_task(self.chooser.seconds, choice):
                    return task
                if self._baseline.out and not self.halted:
                    raise Waiting("The baseline has yet to be scored.")
                self.stop(choice)
                self.save()
            # If a callback raises, nobody has received this task, and the next call gives it.
            self._to_reissue = [choice.id] if isinstance(choice, Fit) else []
            self._call_callbacks()
            self._to_reissue = []
            if isinstance(choice, Fit) and not self._answer_from_earlier_work(choice):
                if self._plan.has_trials:
                    # A run that is cut off must be handed out again, to go on from its checkpoint.
                    self.save()
                return self.task_for(choice)
            if choice is None and must_wait:
                raise Waiting(
                    f"Tell the result of task {self.first_id + self._ids_out()[0]} first, or "
                    "release it if it will never come; tuner.pending has each task that is out. To "
                    "have more out at once, give the Tuner n_jobs."
                )
        return None

    def fit_of(self, id: int) -> Fit:
        if 0 <= id < self.first_id:
            raise ValueError(
                f"Task {id} belongs to search {id // IDS_PER_SEARCH + 1} of the store. Use a Tuner "
                "with the space and options of that search."
            )
        if not 0 <= id - self.first_id < len(self.view.fits):
            raise ValueError(f"There is no task {id}. Tell only the tasks that ask() gave.")
        return self.view.fits[id - self.first_id]

    def checked(self, output: TaskOutput) -> TaskOutput:
        """Refuse scores that lack a metric of the goal, and turn a NaN into a failure."""
        if isinstance(output, Failure | EndedEarly):
            return output
        return [self.view.goal.checked(score, self._plan.any_metric) for score in output]

    def retry(self, id: int, output: TaskOutput) -> bool:
        """Hand a task out again after its first crash or outside failure. Return True if so."""
        fit = self.fit_of(id)
        if not isinstance(output, Failure) or not (output.from_outside or output.crashed):
            return False
        if fit.result is not None or fit.id in self.view.retried:
            return False
        self.record_events([events.Retried(fit.id, output.cause, output.out_of_memory)])
        self.release(id)
        return True

    def tell(self, id: int, output: TaskOutput, fit_time: float, reused: bool = False) -> None:
        """Record a task's output, commit it, and act on it."""
        self.record_events([self.result_of(id, output, fit_time, reused)])

    def result_of(
        self, id: int, output: TaskOutput, fit_time: float, reused: bool = False
    ) -> events.Event:
        if (fit := self.fit_of(id)).result is not None:
            raise ValueError(
                f"Task {id} has been told already. To correct its result, pass overwrite=True."
            )
        output = self.checked(output)
        if isinstance(output, Failure) and output.out_of_memory and fit.was_out_of_memory:
            # Twice in a row is no longer chance: the candidate is too large for this machine.
            output = replace(output, from_outside=False)
        return events.result_of(fit.id, fit.candidate, fit.fold, output, fit_time, reused)

    def announce(self, id: int, report: Report) -> None:
        """Tell the followers of a running task's report. Their errors wait until it has ended."""
        if id < self.first_id or not self.is_open or (fit := self.fit_of(id)).result is not None:
            return
        value, *others = report.values
        event = events.Reported(fit.id, fit.candidate, fit.fold, report.step, value, tuple(others))
        self.view.apply(event)
        for callback in self.followers:
            try:
                callback(event)
            except Exception as error:
                self._errors = self._errors or [error]

    def receive(self, reply: Reply) -> None:
        """Take a worker's reply: record it, hand its task out again, or raise its error."""
        if reply.files:
            self.record.problem = self.record.problem.with_files(reply.files)
        if reply.task in self._baseline.out:
            output = self.checked(reply.output)
            self.record_events([self._baseline.result(reply.task, output, reply.fit_time)])
        elif not self.retry(reply.task, reply.output):
            if reply.exception is not None and self._ends_search(reply.exception):
                raise reply.exception
            self.tell(reply.task, reply.output, reply.fit_time)

    def _ends_search(self, error: BaseException) -> bool:
        if self.options.error_score == "raise":
            return True
        # An objective that has never returned a score would waste every other fit in the same way.
        are_scored = (isinstance(fit.result, events.Scored) for fit in self.view.fits)
        return isinstance(error, NotAScore) and not any(are_scored)

    def record_events(self, new: Sequence[Event], use_at_once: bool = False) -> None:
        """Apply events that come from outside the search, commit them, and act on them.

        Results that come `use_at_once` have no place in the order of tasks, and are used at once.
        """
        view = self.view
        with self._change():
            if view.stop_reason is not None:
                view.apply(events.Started(time.time(), view.stop_reason))
            for event in new:
                view.apply(event)
            for event in new:
                if use_at_once and isinstance(event, events.Result):
                    self.chooser.use(view.fits[event.task])
        self._to_reissue = [id for id in self._to_reissue if view.fits[id].result is None]
        self.save()
        self._use_results()
        self._call_callbacks()

    @property
    def tasks_out(self) -> list[Task]:
        """The tasks that have been handed out, and have neither come back nor been released."""
        return [
            self.task_for(self.view.fits[i]) for i in self._ids_out() if i not in self._to_reissue
        ]

    def _ids_out(self) -> list[int]:
        return [fit.id for fit in self.view.awaited.values() if fit.result is None]

    def release(self, id: int) -> None:
        """Have a task that is out, or has failed, handed out again."""
        if isinstance((fit := self.fit_of(id)).result, events.Failed):
            self.record_events([events.Retracted(fit.id)])
        if fit.result is not None:
            raise ValueError(f"Task {id} has been told already, so it cannot be released.")
        if fit.id not in self._to_reissue:
            self.record_events([events.Released(fit.id)])
            self._to_reissue.append(fit.id)

    def close_if_reopened(self) -> None:
        """Close this search if the same thread asks its store for it again."""
        if self.store is not None:
            self.store.close_if_reopened(self.close)

    def conclude(self, event: events.Chosen | events.Blended) -> None:
        """Record the winner or the blend of a search that has ended."""
        with self._change():
            self.view.apply(event)
        self.save()
        self._call_callbacks()

    def stop(self, reason: str) -> None:
        """End this run, unless it has ended already."""
        if self.view.stop_reason is None:
            self.view.apply(events.Stopped(reason, time.time()))

    def close(self, leave_tasks_out: bool = False) -> None:
        """Save, and release the store. A run that has not ended counts as interrupted."""
        if self._closed:
            return
        if leave_tasks_out and self.store is not None:
            stay_out = set(self._ids_out()) - set(self._to_reissue) - self.view.left_out
            if stay_out:
                self.view.apply(events.LeftOut(tuple(sorted(stay_out))))
        self.halt()
        self.stop("interrupted")
        with contextlib.ExitStack() as at_end:
            for callback in self.callbacks:
                if isinstance(callback, Observation):
                    at_end.callback(callback.close, self.models, self.example_rows)
            try:
                if not self._is_changing:
                    self.save(must=True)
                if self.store is not None and not self._plan.is_queue:
                    self.store.load_blobs(self.record)
            finally:
                self._closed = True
                if self.store is not None:
                    self.store.close()
            self._call_callbacks()

    @contextlib.contextmanager
    def _change(self) -> Iterator[None]:
        """Guard a group of changes, so that it is never saved if an error cuts it short."""
        self.check_open()
        self._is_changing = True
        yield
        self._is_changing = False

    @property
    def is_open(self) -> bool:
        return not (self._closed or self._is_changing)

    def check_open(self) -> None:
        if not self.is_open:
            raise SearchError(
                "This search has been closed, by close(), by an error, or by a newer Tuner for the "
                "same search. Make another Tuner to go on."
            )

    def save(self, must: bool = False) -> None:
        """Commit the log. Unless `must` is set, put that off if another program holds the file."""
        self.record.checkpoint.saved_at = time.time()
        self.record.checkpoint.seconds = self.chooser.seconds
        if self.store is not None:
            with self._change():
                self.store.save(self.record, must)

    def _call_callbacks(self) -> None:
        log = self.view.log
        errors, self._errors = self._errors, []
        if not self.callbacks:
            self._n_delivered = len(log)
        while self._n_delivered < len(log):
            self._n_delivered += 1
            event = log[self._n_delivered - 1]
            for callback in self.callbacks:
                try:
                    callback(events.copied(event))
                except BaseException as error:
                    errors.append(error)
        # The error is raised last, so that the other callbacks still get every event.
        if errors:
            raise errors[0]

    def _use_results(self) -> None:
        while fit := self.chooser.next_to_use:
            with self._change():
                self.chooser.use(fit)
            self._call_callbacks()

    def task_for(self, fit: Fit) -> Task:
        candidate = self.view.candidates[fit.candidate]
        point = self.view.point_at(candidate, candidate.levels.index(fit.levels[-1]))
        id, params = self.first_id + fit.id, self.view.space.params(point)
        return Task(
            id,
            params,
            fit.fold,
            fit.levels,
            scores_during_fit=candidate.levels.scored_during_fit,
            stop_rule=fit.stop_rule,
            candidate=candidate.id,
            key=self._key and f"{self._key} {fit.id} {point}",
            is_followed=bool(self.followers and self._key),
            reporter=Reporter(fit.stop_rule, self.view.goal.signs),
        )

    def _answer_from_earlier_work(self, fit: Fit) -> bool:
        """Reuse another search's scores for a fit, at no cost. Return whether there were any."""
        if not (self.related or self.view.has_champion):
            return False
        found, fit_time = earlier_scores(self.related, self.view, fit), math.nan
        candidate, baseline = self.view.candidates[fit.candidate], self.view.baseline
        # The baseline may have its own scores: as a champion, or from a space that it lay outside.
        is_champion = baseline and self.view.has_champion and candidate.point == baseline.point
        if (is_champion or candidate.origin == "baseline") and len(candidate.levels.values) == 1:
            own = self.view.baseline_results().get(fit.fold)
            if own and found is None:
                found, fit_time = [replace(own[1], level=fit.levels[-1])], own[0].fit_time
        if found is None:
            return False
        self.tell(self.first_id + fit.id, found, fit_time, reused=True)
        return True
