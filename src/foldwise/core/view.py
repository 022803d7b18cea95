"""The view: a log of events as tables. Applying an event is the only way to change it."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np

from foldwise.core import events
from foldwise.core.baseline import Baseline, ByFold
from foldwise.core.candidates import Candidate, Fit
from foldwise.core.events import Event
from foldwise.core.forecast import Forecast
from foldwise.core.front import ByFront
from foldwise.core.goal import Goal
from foldwise.core.levels import Levels, LevelScore
from foldwise.core.ranking import ByScore, Ranking
from foldwise.core.step_count import StepCount
from foldwise.core.training_curves import GrowingCurve, Report, TrainingCurve
from foldwise.space import Point, Space


class View:
    """What strategies and schedulers read. Its scores are those used so far, and higher is better.

    A candidate with several levels appears once, with the scores of its best level.
    """

    def __init__(self, space: Space, n_folds: int, goal: Goal, log: Iterable[Event] = ()) -> None:
        self.space, self.n_folds, self.goal = space, n_folds, goal
        self.log: list[Event] = []
        self.candidates: list[Candidate] = []
        self.fits: list[Fit] = []
        #: The candidates that are still being scored, and those of them that are due a task now.
        self.pending: set[int] = set()
        self.due: set[int] = set()
        #: The fits whose results have not been used yet, arrived or not, in the order of issue.
        self.awaited: dict[int, Fit] = {}
        #: Those of them whose results have arrived.
        self.arrived: dict[int, Fit] = {}
        #: The tasks that stay out although the run that issued them has ended.
        self.left_out: set[int] = set()
        #: The tasks that have had their one retry, and those that ever lost a result.
        self.retried: set[int] = set()
        self.retracted: set[int] = set()
        #: The tasks whose result is a failure from outside.
        self.failed_from_outside: set[int] = set()
        #: The tasks that have come back within the present budget, reused ones aside.
        self.spent: set[int] = set()
        self.ranking: Ranking = ByScore() if goal.is_plain else ByFront(goal, n_folds)
        #: The level policy of any candidates that cannot win, such as forest previews.
        self.provisional: Levels | None = None
        self.finalist: int | None = None
        self.guides = events.Guided((), ())
        self.priors: tuple[dict[str, Any], ...] = ()
        self.family_defaults: tuple[Point, ...] = ()
        self.baseline: Baseline | None = None
        self.chosen: events.Chosen | None = None
        self.blended: events.Blended | None = None
        self.stop_reason: str | None = None
        #: The candidates that have failed, and the number of levels over all candidates.
        self.failed: set[int] = set()
        self.n_levels = 0
        self.has_range_levels = False
        #: For each candidate, the first training curve that was used, with its fold.
        self.first_curves: dict[int, tuple[int, TrainingCurve]] = {}
        #: The latest iteration, and the last one before the present budget began.
        self.iteration = self.iterations_before = 0
        #: The tasks of the present budget that went to candidates which had been dropped.
        self.n_extra_fits = 0
        self.steps = StepCount()
        self._forecast: Forecast | None = None
        self._forecast_is_current = False
        self._by_key: dict[tuple[str, ...], Candidate] = {}
        self._scores = np.full((16, n_folds), np.nan)
        self._unit = np.empty((16, len(space)))
        self._n_encoded = self._n_unlisted = 0
        for event in log:
            self.apply(event)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        # A constraint is often a lambda, which does not pickle, and results do not need it.
        space = copy.copy(self.space)
        space.constraint = None
        return View, (space, self.n_folds, self.goal, list(self.log))

    @property
    def scores(self) -> np.ndarray:
        """Candidates by folds, with NaN where there is no score."""
        return self._scores[: len(self.candidates)]

    @property
    def unit(self) -> np.ndarray:
        """Candidates by dimensions, in the unit cube, with NaN where a dimension is inactive."""
        if new := self.candidates[self._n_encoded :]:
            self._unit[new[0].id : new[-1].id + 1] = self.space.encode([c.point for c in new])
            self._n_encoded = len(self.candidates)
        return self._unit[: self._n_encoded]

    @property
    def n_fits(self) -> int:
        """The fits that have come back within the present budget, reused ones aside."""
        return len(self.spent) + self._n_unlisted + self.n_baseline_fits

    @property
    def n_steps(self) -> float:
        """The steps of those fits whose results have been used. Each fit counts at least one."""
        return len(self.spent) - len(self.spent & self.arrived.keys()) + self.steps.after_first

    @property
    def n_baseline_fits(self) -> int:
        return self.baseline.n_fits if self.baseline else 0

    @property
    def has_champion(self) -> bool:
        """Whether the baseline wins unless it is clearly beaten."""
        return self.baseline is not None and self.baseline.setup.is_champion

    @property
    def n_out(self) -> int:
        """The number of tasks that have been issued and have not come back."""
        return len(self.awaited) - len(self.arrived)

    @property
    def leader(self) -> Candidate | None:
        """The best complete candidate that meets the limits, by the first objective."""
        return self.ranking.front[0][0] if self.ranking.front else None

    @property
    def best_complete(self) -> Candidate | None:
        """The leader, or if none meets the limits, the complete candidate that misses by least."""
        return self.ranking.best_complete

    @property
    def winner(self) -> Candidate | None:
        """The leader, or if that cannot win, the best of those that can."""
        return self.ranking.winner

    @property
    def leaders(self) -> list[Candidate]:
        """The candidates that have a level on the front."""
        return list(dict.fromkeys(candidate for candidate, _ in self.ranking.front))

    @property
    def forecast(self) -> Forecast | None:
        """What training curves say of a run's end. None unless there is a leader with a curve."""
        if (leader := self.leader) is None or leader.id not in self.first_curves:
            return None
        if not self._forecast_is_current:
            self._forecast, self._forecast_is_current = Forecast(self, leader, self._forecast), True
        return self._forecast

    def merits(self, ids: Any = slice(None)) -> np.ndarray:
        """Return the numbers that rank candidates. If one score decides, they are `estimates`."""
        return self.ranking.merits(self.outcomes_of(ids))

    def outcomes_of(self, ids: Any) -> np.ndarray:
        """Return the estimates of all the goal's outcomes, along the last axis."""
        return self.ranking.outcomes(self, ids)

    def estimates(self, ids: Any = slice(None)) -> np.ndarray:
        """Return the candidates' expected means over all folds, with NaN for one with no score."""
        return self.outcomes_of(ids)[..., 0]

    def find(self, point: Point) -> Candidate | None:
        """Return the candidate that has this point as one of its levels, if any."""
        return self._by_key.get(self.space.key(point))

    def point_at(self, candidate: Candidate, level: int) -> Point:
        """Return the point of a candidate's level at this index."""
        levels = candidate.levels
        if levels.values[level] == levels.values[-1]:
            return candidate.point
        return levels.point_at(self.space, candidate.point, levels.values[level])

    def best_point(self, candidate: Candidate) -> Point:
        return self.point_at(candidate, candidate.best_level)

    def results_at(self, key: tuple[str, ...]) -> ByFold:
        """Return a point's results by fold, whichever level of whichever candidate it is."""
        if candidate := self._by_key.get(key):
            for level in range(len(candidate.levels.values)):
                if self.space.key(self.point_at(candidate, level)) == key:
                    return candidate.scores_at(level)
        return {}

    def baseline_results(self) -> ByFold:
        """Return the baseline's results by fold, at its best threshold."""
        return self.baseline.results_in(self) if self.baseline else {}

    def baseline_scores(self) -> dict[int, LevelScore]:
        return {fold: score for fold, (_, score) in self.baseline_results().items()}

    def finished_event(self, candidate: Candidate) -> events.Finished | None:
        """Return the `Finished` event that is due, if a candidate has just completed or failed."""
        if candidate.status in ("complete", "failed"):
            return None
        if not candidate.live_levels:
            return events.Finished(candidate.id, "failed")
        has_every_fold = len(candidate.folds) == self.n_folds and not candidate.n_awaited
        if has_every_fold and candidate.pruned_fit is None:
            return events.Finished(candidate.id, "complete")
        return None

    def apply(self, event: Event) -> None:
        match event:
            case events.Reported():
                fit = self.fits[event.task]
                fit.so_far = fit.so_far or GrowingCurve()
                fit.so_far.add(Report(event.step, (event.value, *event.others)))
                return
            case events.Issued():
                self._issue(event)
            case events.Scored() | events.Failed() | events.Pruned():
                self._receive(event)
            case events.Used():
                self._use(self.arrived.pop(event.task))
            case events.Proposed():
                self._add(event)
            case events.Finished():
                self._finish(self.candidates[event.candidate], event)
            case events.Dropped():
                self._update(self.candidates[event.candidate], status="dropped")
            case events.Promoted():
                candidate = self.candidates[event.candidate]
                self._update(candidate, n_promised=event.n_folds, tied_rounds=event.tied_rounds)
            case events.Reopened():
                candidate, n_folds = self.candidates[event.candidate], event.n_folds
                self._update(candidate, status="pending", batch=event.batch, n_promised=n_folds)
            case events.Noted():
                candidate = self.candidates[event.candidate]
                _set(candidate, notes=MappingProxyType({**candidate.notes, **event.notes}))
            case events.Retracted():
                self._retract(self.fits[event.task])
            case events.Retried():
                self.retried.add(event.task)
                self.fits[event.task].was_out_of_memory = event.out_of_memory
            case events.LeftOut():
                self.left_out.update(event.tasks)
            case events.Released():
                self.left_out.discard(event.task)
            case events.MadeFinalist():
                self.finalist = event.candidate
            case events.Guided():
                self.guides = event
            case events.Primed():
                self.priors, self.family_defaults = event.priors, event.defaults
            case events.BaselineSet():
                self.baseline = self.baseline.set_again(event) if self.baseline else Baseline(event)
            case events.BaselineScored():
                assert self.baseline is not None
                self.baseline.take(event)
            case events.Started():
                self._start(event)
            case events.Blended():
                self.blended = event
            case events.Stopped():
                self.stop_reason = event.reason
                for fit in self.awaited.values():
                    fit.so_far = None
            case events.Chosen():
                self.chosen = event
        self.log.append(event)

    def _start(self, event: events.Started) -> None:
        self.stop_reason = self.chosen = self.blended = None
        if event.new_budget:
            self.iterations_before, self.spent, self.n_extra_fits = self.iteration, set(), 0
            self._n_unlisted = event.n_unlisted
            self.steps.start_again()
        if self.baseline is not None:
            self.baseline.start_run(event.new_budget)

    def _update(self, candidate: Candidate, **changes: Any) -> None:
        _set(candidate, **changes)
        pending = candidate.status == "pending"
        # A pending candidate has no live level if only one of two failures has been retracted.
        due = pending and candidate.live_levels and len(candidate.folds) < candidate.n_promised
        for ids, belongs in ((self.pending, pending), (self.due, due)):
            if belongs:
                ids.add(candidate.id)
            else:
                ids.discard(candidate.id)

    def _add(self, event: events.Proposed) -> None:
        if len(self.candidates) == len(self._scores):
            more_rows = (0, len(self._scores) + 1), (0, 0)
            self._scores = np.pad(self._scores, more_rows, constant_values=np.nan)
            self._unit = np.pad(self._unit, more_rows)
        candidate = Candidate(
            event.candidate,
            event.point,
            event.origin,
            event.iteration,
            event.batch,
            event.levels,
            event.positions,
            MappingProxyType(event.notes),
            n_promised=event.n_folds,
            live_levels=event.levels.values,
        )
        if (n_levels := len(event.levels.values)) > 1:
            _set(candidate, level_scores=np.full((n_levels, self.n_folds), np.nan))
        self.candidates.append(candidate)
        for level in range(n_levels):
            self._by_key[self.space.key(self.point_at(candidate, level))] = candidate
        self.n_levels += n_levels
        self.has_range_levels |= event.levels.spans_range
        if not event.levels.can_win:
            self.provisional = event.levels
        self.iteration = max(self.iteration, event.iteration)
        self._update(candidate)

    def _issue(self, event: events.Issued) -> None:
        candidate = self.candidates[event.candidate]
        fit = Fit(event.task, event.candidate, event.fold, event.levels, event.stop_rule)
        self.fits.append(fit)
        self.awaited[fit.id] = fit
        candidate.fits.append(fit)
        candidate.folds.add(fit.fold)
        self.n_extra_fits += candidate.status == "dropped"
        n_promised = max(candidate.n_promised, len(candidate.folds))
        self._update(candidate, n_promised=n_promised, n_awaited=candidate.n_awaited + 1)
        if candidate.status == "pending" and candidate.id != self.finalist:
            # The search has been given more time, and is no longer about to end.
            self.finalist = None

    def _receive(self, result: events.Result) -> None:
        fit = self.arrived[result.task] = self.awaited[result.task]
        fit.result, fit.so_far = result, None
        self.left_out.discard(fit.id)
        if fit.failed_from_outside:
            self.failed_from_outside.add(fit.id)
        if not result.reused:
            self.spent.add(fit.id)
        if self.goal.metric is None and isinstance(result, events.Scored):
            first = next(score for score in result.scores if score.error is None)
            self.goal = replace(self.goal, metric=self.goal.unlimited(list(first.metrics))[0])

    def _use(self, fit: Fit) -> None:
        candidate = self.candidates[fit.candidate]
        del self.awaited[fit.id]
        _set(candidate, n_awaited=candidate.n_awaited - 1)
        self.steps.count(fit, is_spent=fit.id in self.spent)
        self._take_scores(candidate, fit)

    def _take_scores(self, candidate: Candidate, fit: Fit) -> None:
        assert fit.result is not None
        if curve := fit.curve:
            self.first_curves.setdefault(candidate.id, (fit.fold, curve))
            self._forecast_is_current = False
        if isinstance(fit.result, events.Pruned):
            _set(candidate, pruned_fit=candidate.pruned_fit or fit)
            self.ranking.take_pruned(self, candidate, fit)
            return
        levels, table, live = candidate.levels, candidate.level_scores, candidate.live_levels
        for score in fit.scores:
            level = levels.index(score.level)
            row = self._scores[candidate.id] if table is None else table[level]
            row[fit.fold] = self.goal.value(score)
            if score.error:
                live = tuple(value for value in live if value != levels.values[level])
        live = levels.still_live(live, fit.scores)
        # A fit that raised could not score its lower levels. Those that the strategy asked for get
        # a fit of their own.
        has_raised = not fit.result.scores
        if has_raised and live and levels.required:
            candidate.folds.discard(fit.fold)
            self._update(candidate, live_levels=live)
        elif has_raised or live is not candidate.live_levels:
            _set(candidate, live_levels=() if has_raised else live)
        self.ranking.take(self, candidate, fit)
        if table is not None:
            self._choose_level(candidate, table)

    def _retract(self, fit: Fit) -> None:
        candidate = self.candidates[fit.candidate]
        fit.result, fit.was_out_of_memory = None, False
        self.steps.forget(fit)
        self.spent.discard(fit.id)
        self.retried.discard(fit.id)
        self.failed_from_outside.discard(fit.id)
        self.retracted.add(fit.id)
        if self.arrived.pop(fit.id, None):
            return
        self.awaited[fit.id] = fit
        self.failed.discard(candidate.id)
        # To undo the result, the candidate is reset and its other results are applied again.
        _set(candidate, n_awaited=candidate.n_awaited + 1)
        _set(candidate, live_levels=candidate.levels.values, pruned_fit=None)
        self._scores[candidate.id] = np.nan
        self.first_curves.pop(candidate.id, None)
        self._forecast, self._forecast_is_current = None, False
        was_leading = self.ranking.forget(candidate)
        if candidate.level_scores is not None:
            candidate.level_scores[:] = np.nan
        for other in candidate.fits:
            candidate.folds.add(other.fold)
            if other.id not in self.awaited:
                self._take_scores(candidate, other)
        self._update(candidate, status="pending")
        if was_leading:
            self.ranking.decide_again(self)

    def _choose_level(self, candidate: Candidate, table: np.ndarray) -> None:
        if candidate.live_levels:
            means = self.ranking.level_merits(candidate)
            live = map(candidate.levels.index, candidate.live_levels)
            _set(candidate, best_level=min(live, key=lambda i: (-means[i], candidate.order(i))))
        self._scores[candidate.id] = table[candidate.best_level]

    def _finish(self, candidate: Candidate, event: events.Finished) -> None:
        self._update(candidate, status=event.status)
        self._forecast_is_current = False
        if event.status == "failed":
            self.failed.add(candidate.id)
        else:
            self.ranking.consider(self, candidate)


def _set(candidate: Candidate, **changes: Any) -> None:
    """Change a candidate, which is frozen so that a strategy cannot."""
    for name, value in changes.items():
        object.__setattr__(candidate, name, value)
