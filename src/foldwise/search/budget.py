"""How much a search may spend, and whether it has."""

import math
import time

from foldwise.core.candidates import Candidate
from foldwise.core.convergence import is_still_gaining
from foldwise.core.view import View
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.space import Space
from foldwise.space.lattice import most_points
from foldwise.strategies import Bayes, Grid

MAX_CANDIDATES = 1_000_000
DEFAULT_FITS_PER_FOLD = 50
#: If this many candidates fail before any succeeds, the fault is not in their parameters.
MOST_EARLY_FAILURES = 20
#: The baseline is skipped if the budget allows fewer complete candidates than this.
LEAST_CANDIDATES_FOR_BASELINE = 5
#: In this last share of the budget, follow-up work comes before new candidates.
FOLLOW_UP_SHARE = 0.2
_RECENT_FITS = 10
#: A fit can end only at its next size, so it plans to use this share of its time.
_USABLE_SHARE = 0.8


class Budget:
    """The limits on one run's fits, time and candidates. Impossible ones raise `ValueError`."""

    def __init__(self, options: Options, space: Space, n_folds: int, plan: Plan) -> None:
        self._options, self._started = options, math.nan
        self._n_workers = plan.n_workers(options)
        self.most_fits = _most_fits(options, space, n_folds) if plan.has_budget else 0
        n_allowed = min(options.n_iter or math.inf, self.most_fits / n_folds)
        self._affords_baseline = bool(plan.baseline) and n_allowed >= LEAST_CANDIDATES_FOR_BASELINE
        if plan.has_budget and plan.baseline and plan.baseline.is_champion:
            _check_room_for_champion(self.most_fits, n_folds)
        has_own_end = options.n_iter or options.max_fits or options.max_time
        is_judged = n_folds > 1 and isinstance(options.proposing_strategy, Bayes)
        self._may_converge = plan.may_converge and is_judged and not has_own_end

    def start_clock(self) -> None:
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        """The time that this run has taken."""
        return time.monotonic() - self._started

    def has_baseline(self, view: View) -> bool:
        if view.baseline is None:
            return False
        is_named = view.baseline.setup.is_named and self.most_fits >= 2 * view.n_folds
        return self._affords_baseline or is_named or view.has_champion

    def remaining_fits(self, view: View) -> float:
        """Return the fits that are left for candidates.

        All the baseline's fits are set aside, even if it fails, so that their timing decides
        nothing.
        """
        left = self.fits_for_successor(view)
        # Previews cannot win, so the last fits are kept for the best one's successor.
        return left - min(max(left, 0), view.n_folds) if view.provisional else left

    def fits_for_successor(self, view: View) -> float:
        return min(self._by_max_fits(view), self._by_max_steps(view))

    def _by_max_fits(self, view: View) -> float:
        return self.most_fits - view.n_fits - view.n_out - self._kept_for_baseline(view)

    def _by_max_steps(self, view: View) -> float:
        """Return how many more runs could be whole, since only a whole run can win."""
        if self._options.max_steps is None:
            return math.inf
        left = (self._options.max_steps - view.n_steps) // view.steps.longest - len(view.awaited)
        if view.best_complete is not None:
            return left
        if not view.n_steps:
            # The length of a run is not yet known, so none waits in line for a worker.
            left = min(left, self._n_workers - len(view.awaited))
        # However few the steps, one candidate is finished.
        lacking = (view.n_folds - len(view.candidates[id].folds) for id in view.pending)
        return max(left, min(lacking, default=0 if view.candidates else view.n_folds))

    def tighter_limit(self, view: View) -> str:
        """Return the name of the option that allows fewer further fits."""
        return "max_steps" if self._by_max_steps(view) < self._by_max_fits(view) else "max_fits"

    def _kept_for_baseline(self, view: View) -> int:
        if not self.has_baseline(view) or (baseline := view.baseline) is None:
            return 0
        candidate = view.find(baseline.point) if baseline.point else None
        if candidate and (candidate.origin == "baseline" or candidate.status == "complete"):
            return 0
        is_whole = len(baseline.results) == view.n_folds
        was_over = not baseline.n_fits and (baseline.has_failed or is_whole)
        return 0 if was_over else view.n_folds - baseline.n_fits

    def is_near_end(self, view: View, seconds: float) -> bool:
        is_short_of_fits = self.remaining_fits(view) < FOLLOW_UP_SHARE * self.most_fits
        return is_short_of_fits or self.is_out_of_time(view, seconds / (1 - FOLLOW_UP_SHARE))

    def can_finish(self, view: View, candidate: Candidate, seconds: float) -> bool:
        """Return whether the budget for follow-up work allows a candidate's missing folds."""
        n_lacking = view.n_folds - len(candidate.folds)
        times = [fit.fit_time for fit in candidate.fits if not math.isnan(fit.fit_time)]
        if self.is_out_of_time(view, seconds + n_lacking * min(times, default=0)):
            return False
        if n_lacking > self.remaining_fits(view):
            return False
        # A search that ended before its budget did may add that share to the fits that it made.
        n_all = view.n_fits - view.n_baseline_fits + view.n_out + n_lacking
        most_extra_fits = max(FOLLOW_UP_SHARE * n_all, view.n_folds)
        return view.n_extra_fits + n_lacking <= most_extra_fits or self.is_near_end(view, seconds)

    def is_out_of_time(self, view: View, seconds: float) -> bool:
        # However short the time, one candidate is tried.
        max_time = self._options.max_time
        return max_time is not None and bool(view.candidates) and seconds >= max_time

    def seconds_to_finish(self, view: View, n_workers: int) -> float:
        """Estimate the time for a candidate's folds after the first. 0 without `max_time`."""
        if self._options.max_time is None:
            return 0.0
        recent = view.fits[-_RECENT_FITS - n_workers :]
        times = [fit.seconds for fit in recent]
        known = [seconds for seconds in times if not math.isnan(seconds)]
        return math.ceil((view.n_folds - 1) / n_workers) * sum(known) / max(len(known), 1)

    def seconds_for_fit(self, view: View, n_workers: int, seconds: float) -> float | None:
        """Return how long a fit may take. Until there is a winner, all its folds must have time."""
        if self._options.max_time is None:
            return None
        left = max(self._options.max_time - seconds, 0)
        return left if view.winner else _USABLE_SHARE * left / math.ceil(view.n_folds / n_workers)

    def seconds_for_successor(self, view: View, n_workers: int) -> float:
        """Estimate the time for the successor of a leader that cannot win. 0 without `max_time`."""
        leader = view.leader
        if self._options.max_time is None or leader is None or leader is view.winner:
            return 0.0
        if any(map(leader.levels.is_successor, view.candidates[leader.id :])):
            return 0.0
        times_larger = leader.levels.cost_of_successor(view.space, leader.point)
        seconds = sum(fit.fit_time for fit in leader.fits if not math.isnan(fit.fit_time))
        return times_larger * seconds / min(n_workers, view.n_folds)

    def reason_to_stop_proposing(self, view: View) -> str | None:
        options = self._options
        all_failed = view.best_complete is None and len(view.failed) >= MOST_EARLY_FAILURES
        if all_failed and not options.proposing_strategy.finite:
            return "failed"
        if options.n_iter and view.iteration - view.iterations_before >= options.n_iter:
            return "n_iter"
        if options.n_iter_no_change and view.best_complete:
            leaders = view.leaders or [view.best_complete]
            last_gain = max(view.iterations_before, *(leader.iteration for leader in leaders))
            if view.iteration - last_gain >= options.n_iter_no_change:
                return "n_iter_no_change"
        elif self._may_converge and view.goal.is_plain and is_still_gaining(view) is False:
            return "converged"
        return None


def check_length(options: Options, space: Space, n_folds: int) -> None:
    """Refuse a budget that would run out of memory first, if nothing else can end the run."""
    strategy = options.proposing_strategy
    ends_otherwise = options.max_time or options.n_iter_no_change or options.on_result
    if ends_otherwise or options.max_steps or (strategy.finite and not isinstance(strategy, Grid)):
        return
    sizes = [dimension.parameter.size or math.inf for dimension in space.dimensions]
    size = strategy.size(space) if isinstance(strategy, Grid) else most_points(space, sizes)
    allowed = min(options.n_iter or math.inf, _most_fits(options, space, n_folds) / n_folds)
    if min(size, allowed) > MAX_CANDIDATES:
        raise ValueError(
            f"n_iter and max_fits allow {allowed:,.0f} candidates, and the most is "
            f"{MAX_CANDIDATES:,}. Lower one of them, or set max_time."
        )


def _check_room_for_champion(most_fits: float, n_folds: int) -> None:
    if most_fits < 2 * n_folds:
        raise ValueError(
            f"max_fits={most_fits} cannot score both the estimator as it was given and a "
            f"candidate, as refit=keep_unless_beaten() needs. Give at least {2 * n_folds}."
        )


def _most_fits(options: Options, space: Space, n_folds: int) -> float:
    strategy = options.proposing_strategy
    if options.max_fits is not None:
        if options.max_fits < n_folds:
            raise ValueError(
                f"max_fits={options.max_fits} cannot score one candidate on all {n_folds} folds. "
                f"Give at least {n_folds}."
            )
        return options.max_fits
    if options.n_iter or options.max_time or options.max_steps:
        return math.inf
    if isinstance(strategy, Grid) and (size := strategy.size(space)) > MAX_CANDIDATES:
        raise ValueError(
            f"The grid has up to {size:,} candidates, and the most without a budget is "
            f"{MAX_CANDIDATES:,}. Use fewer levels, n_iter, max_time or strategy='bayes'."
        )
    return math.inf if strategy.finite else DEFAULT_FITS_PER_FOLD * n_folds
