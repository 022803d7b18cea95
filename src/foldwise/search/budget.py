"""How much a search may spend, and whether it has."""

import math
import time

from foldwise.core.view import View
from foldwise.search.options import Options
from foldwise.space import Space
from foldwise.space.lattice import most_points
from foldwise.strategies import Grid

MAX_CANDIDATES = 1_000_000
DEFAULT_FITS_PER_FOLD = 50
#: If this many candidates fail before any succeeds, the fault is not in their parameters.
MOST_EARLY_FAILURES = 20
_RECENT_FITS = 10


class Budget:
    """The limits of one run. Making one refuses limits that cannot be met."""

    def __init__(self, options: Options, space: Space, n_folds: int, has_budget: bool) -> None:
        self._options, self._started = options, math.nan
        self.most_fits = _most_fits(options, space, n_folds) if has_budget else 0

    def start_clock(self) -> None:
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        """The time that this run has taken."""
        return time.monotonic() - self._started

    def remaining_fits(self, view: View) -> float:
        return self.most_fits - view.n_fits - view.n_out

    def is_out_of_time(self, view: View, seconds: float) -> bool:
        # However short the time, one candidate is tried.
        if self._options.max_time is None or not view.candidates:
            return False
        return seconds >= self._options.max_time

    def seconds_to_finish(self, view: View, n_workers: int) -> float:
        """About how long a candidate takes over its folds after the first. 0 with no time limit."""
        if self._options.max_time is None:
            return 0.0
        recent = (fit for fit in view.fits[-_RECENT_FITS - n_workers :] if fit.share == 1)
        times = [fit.fit_time + sum(score.score_time for score in fit.scores) for fit in recent]
        known = [seconds for seconds in times if not math.isnan(seconds)]
        return math.ceil((view.n_folds - 1) / n_workers) * sum(known) / max(len(known), 1)

    def reason_to_stop_proposing(self, view: View) -> str | None:
        options = self._options
        all_failed = view.leader is None and view.n_failed >= MOST_EARLY_FAILURES
        if all_failed and not options.proposing_strategy.finite:
            return "failed"
        if options.n_iter and view.iteration - view.iterations_before >= options.n_iter:
            return "n_iter"
        if options.n_iter_no_change and view.leader:
            last_gain = max(view.leader.iteration, view.iterations_before)
            if view.iteration - last_gain >= options.n_iter_no_change:
                return "n_iter_no_change"
        return None


def check_length(options: Options, space: Space, n_folds: int) -> None:
    """Refuse a budget that would run out of memory first, if nothing else can end the run."""
    ends_otherwise = options.max_time or options.n_iter_no_change or options.on_result
    if ends_otherwise or options.proposing_strategy.finite:
        return
    size = most_points(space, [d.parameter.size or math.inf for d in space.dimensions])
    allowed = min(options.n_iter or math.inf, _most_fits(options, space, n_folds) / n_folds)
    if min(size, allowed) > MAX_CANDIDATES:
        raise ValueError(
            f"n_iter and max_fits allow {allowed:,.0f} candidates, and the most is "
            f"{MAX_CANDIDATES:,}. Lower one of them, or set max_time."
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
    if options.n_iter is not None or options.max_time is not None:
        return math.inf
    if isinstance(strategy, Grid) and (size := strategy.size(space)) > MAX_CANDIDATES:
        raise ValueError(
            f"The grid has up to {size:,} candidates, and the most without a budget is "
            f"{MAX_CANDIDATES:,}. Use fewer levels, n_iter, max_time or strategy='bayes'."
        )
    return math.inf if strategy.finite else DEFAULT_FITS_PER_FOLD * n_folds
