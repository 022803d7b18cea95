"""Choose a search's next task, by consulting its scheduler, its proposer and its budget."""

from collections.abc import Iterable
from dataclasses import replace

from foldwise.core import events
from foldwise.core.candidates import Fit
from foldwise.core.events import Event
from foldwise.core.record import Record
from foldwise.core.stop_rules import BoostingStop
from foldwise.schedulers import Decision, RunFold, SchedulerContext, scheduler_for
from foldwise.schedulers.scheduler import first_missing, folds_lacking, pending
from foldwise.search.budget import Budget
from foldwise.search.options import Options
from foldwise.search.ordering import ordering_for
from foldwise.search.plan import Plan
from foldwise.search.proposer import Proposer


class Chooser:
    """Records each decision as an event. It does no I/O, and calls none of the user's callbacks."""

    def __init__(self, record: Record, options: Options, plan: Plan, budget: Budget) -> None:
        self._view, self._checkpoint = record.view, record.checkpoint
        self._options, self._plan, self._budget = options, plan, budget
        self._problem = record.problem
        self._scheduler = scheduler_for(options.rule, self._view, self._checkpoint.seed)
        self._proposer = Proposer(record, options, plan)
        self.first_folds = self._scheduler.first_folds
        self._seconds_before = self._checkpoint.seconds
        self.plan_for(plan.n_workers(options))
        #: Whether `on_result` has asked the search to end.
        self.halted = False
        #: Whether a candidate has been dropped since the present choice began.
        self._has_dropped = False

    def plan_for(self, n_workers: int) -> None:
        """Expect this many tasks to run at once from now on."""
        self._proposer.run.n_workers = n_workers
        drops = self._scheduler.races or self._plan.prunes(self._options)
        # A window of one task per worker stalls them all behind a slow fit, and a wider one acts
        # on old results. Many workers need the wider one (`python -m benchmarks many_workers`). A
        # few threads lose more by it than they gain (`replay_search --workers 2`).
        window = n_workers if self._plan.cores else 3 * n_workers - 2
        self._ordering = ordering_for(self._options, drops, window)

    @property
    def seconds(self) -> float:
        """The time spent, over all runs."""
        return self._seconds_before + self._budget.seconds

    @property
    def must_wait(self) -> bool:
        return self._ordering.must_wait(self._view, self._checkpoint.blocked)

    @property
    def next_to_use(self) -> Fit | None:
        return self._ordering.next_to_use(self._view, self._checkpoint.blocked)

    def use(self, fit: Fit) -> None:
        """Let a result steer decisions, and finish or drop its candidate if that is now due."""
        self._checkpoint.blocked = False
        self._record(events.Used(fit.id))
        candidate = self._view.candidates[fit.candidate]
        if finished := self._view.finished_event(candidate):
            self._record(finished)
        elif candidate.pruned_fit and candidate.status == "pending":
            self._record(events.Dropped(candidate.id))

    def choose(self) -> Fit | str | None:
        """Issue a fit, or return the reason to stop. After None, check `must_wait` and retry."""
        view, run = self._view, self._proposer.run
        self._has_dropped, run.may_wait = False, True
        fit = self._within_budget()
        has_idle_worker = 0 < view.n_out < run.n_workers
        if not (fit or self._has_dropped or self._ordering.lets_workers_idle) and has_idle_worker:
            run.may_wait = False
            fit = self._within_budget()
        if not (fit or self._has_dropped):
            fit = self._finish_successor() or self._follow_up(at_end=True)
        if fit or self._has_dropped:
            return fit
        self._checkpoint.blocked = bool(view.awaited)
        return None if view.awaited else self._reason_to_stop()

    def choose_without_results(self) -> Fit | None:
        """Issue a fit that no awaited result could change, if there is one."""
        fit = self._carry_out(self._scheduler.run_promised(self._view, self._scheduler_context()))
        needs_scores = self._options.n_iter_no_change or self._reason_to_wind_up()
        if fit or needs_scores or not (self._proposer.batch_can_grow and self._add_candidate()):
            return fit
        return self._carry_out(self._scheduler.run_promised(self._view, self._scheduler_context()))

    def _within_budget(self) -> Fit | None:
        view, scheduler, proposer = self._view, self._scheduler, self._proposer
        if self._reason_to_wind_up():
            return self._wind_up()
        while True:
            fit = self._carry_out(scheduler.decide(view, self._scheduler_context()))
            # Callbacks see a dropped candidate, and may stop the search, before another starts.
            if fit or self._has_dropped:
                return fit
            if self._is_near_end and (fit := self._follow_up(at_end=False)):
                return fit
            if self._add_candidate():
                continue
            if proposer.batch_is_open:
                proposer.close_batch()
                continue
            exhausted = self._checkpoint.ended and not self._options.proposing_strategy.finite
            if not (revival := scheduler.revive(view, self._scheduler_context(), bool(exhausted))):
                return None
            self._carry_out(revival)

    def _wind_up(self) -> Fit | None:
        self._proposer.close_batch()
        if self._must_end and self._view.best_complete:
            return None
        self._carry_out(self._scheduler.revive(self._view, self._scheduler_context()))
        return self._carry_out(self._scheduler.wind_up(self._view, self._scheduler_context()))

    def _finish_successor(self) -> Fit | None:
        """With nothing else to do, issue a fit for the successor of a leader that cannot win."""
        view, n_left = self._view, self._budget.fits_for_successor(self._view)
        if view.provisional is None or view.leader is view.winner:
            return None
        if view.winner and self._must_end:
            return None
        successors = list(filter(view.provisional.is_successor, pending(view)))
        if not (successors or view.awaited) and n_left >= view.n_folds:
            if (event := self._proposer.leaders_successor(self._seconds_for_fit)) is None:
                return None
            self._record(event)
            successors = [view.candidates[event.candidate]]
        for candidate in successors:
            is_alone = all(fit.candidate == candidate.id for fit in view.awaited.values())
            if is_alone and 0 < folds_lacking(view, candidate) <= n_left:
                return self._carry_out([first_missing(candidate, self._scheduler.fold_order)])
        return None

    @property
    def _is_near_end(self) -> bool:
        """Whether follow-up work now comes first. It never cuts into a grid or an open batch."""
        if not self._plan.follow_ups or self._options.proposing_strategy.finite:
            return False
        is_near_end = self._budget.is_near_end(self._view, self.seconds)
        return is_near_end and not self._proposer.batch_is_open

    def _follow_up(self, at_end: bool) -> Fit | None:
        """Issue a fit of the follow-up work. Work beyond the budget is issued only `at_end`."""
        view, can_finish = self._view, self._budget.can_finish
        if at_end and ((view.awaited and view.pending) or view.winner is None or self._must_end):
            return None
        for work in (work for work in self._plan.follow_ups if at_end or work.is_within_budget):
            wanted = work.wanted(view, self._problem)
            if work.is_within_budget:
                wanted = [i for i in wanted if can_finish(view, view.candidates[i], self.seconds)]
            if fit := self._carry_out(self._scheduler.extra_fold(view, wanted)):
                return fit
        return None

    def _add_candidate(self) -> bool:
        view = self._view
        if not self._scheduler.can_afford_another(view, self._budget.remaining_fits(view)):
            return False
        may_propose = self._budget.reason_to_stop_proposing(view) is None
        if event := self._proposer.next_candidate(may_propose):
            self._record(event)
        self._record_notes()
        return event is not None

    def _scheduler_context(self) -> SchedulerContext:
        view, ordering = self._view, self._ordering
        if self._proposer.run.may_wait:
            stragglers = ordering.stragglers(view)
        else:
            stragglers = {fit.candidate for fit in view.awaited.values()}
        return SchedulerContext(
            self._budget.remaining_fits(view),
            self._checkpoint.batch,
            self._proposer.batch_is_open,
            stragglers,
            stride=max(1, ordering.window // 8),
            rival=self._proposer.rival,
        )

    def _carry_out(self, decisions: Iterable[Decision]) -> Fit | None:
        view = self._view
        for decision in decisions:
            if isinstance(decision, RunFold):
                view.apply(self._issue(decision))
                return view.fits[-1]
            self._has_dropped |= isinstance(decision, events.Dropped)
            self._record(decision)
        return None

    def _issue(self, decision: RunFold) -> events.Issued:
        view, candidate = self._view, self._view.candidates[decision.candidate]
        levels, stop_rule = candidate.levels.next_fit(
            view,
            candidate,
            lambda: self._scheduler.score_to_survive(view, decision),
            self._proposer.level_context,
        )
        if isinstance(stop_rule, BoostingStop):
            stop_rule = replace(stop_rule, seconds=self._seconds_for_fit)
        pruner = self._options.pruner
        # Only a proposed candidate's first training run is pruned. Racing judges its later folds,
        # and a candidate that the user named is trained in full.
        if pruner and view.first_curves and candidate.origin == "proposed":
            has_score = any(fit.id not in view.awaited for fit in candidate.fits)
            stop_rule = None if has_score else pruner.thresholds(view, candidate, decision.fold)
        return events.Issued(len(view.fits), candidate.id, decision.fold, levels, stop_rule)

    def _record(self, event: Event) -> None:
        """Apply an event, and tell the strategy if it has ended a candidate's race."""
        view, leaving = self._view, None
        if isinstance(event, events.Dropped | events.Finished) and event.candidate in view.pending:
            leaving = view.candidates[event.candidate]
        view.apply(event)
        if leaving:
            self._proposer.observe(leaving)
            self._record_notes()

    def _record_notes(self) -> None:
        for note in self._proposer.take_notes():
            self._view.apply(note)

    def _reason_to_wind_up(self) -> str | None:
        if self.halted:
            return "on_result"
        # A race is ended early enough for its best candidate to get all its folds in time.
        view, n_workers = self._view, self._proposer.run.n_workers
        reserve = self._budget.seconds_to_finish(view, n_workers) if view.pending else 0
        reserve += self._budget.seconds_for_successor(view, n_workers)
        return "max_time" if self._budget.is_out_of_time(view, self.seconds + reserve) else None

    @property
    def _seconds_for_fit(self) -> float | None:
        n_workers = self._proposer.run.n_workers
        return self._budget.seconds_for_fit(self._view, n_workers, self.seconds)

    @property
    def _must_end(self) -> bool:
        """Whether a search that has a winner may make no further fit."""
        return self.halted or self._budget.is_out_of_time(self._view, self.seconds)

    def _reason_to_stop(self) -> str:
        view, deadline = self._view, self._reason_to_wind_up()
        if view.pending:
            return deadline or self._budget.tighter_limit(view)
        if view.best_complete is None and view.failed:
            return "failed"
        if self._checkpoint.ended and not self.halted:
            return self._checkpoint.ended
        if reason := deadline or self._budget.reason_to_stop_proposing(view):
            return reason
        affordable = self._scheduler.can_afford_another(view, self._budget.remaining_fits(view))
        return "stalled" if affordable else self._budget.tighter_limit(view)
