"""Decide when the baseline gets its fits, and how long each may take.

No decision reads its scores, so its tasks stay out of the task order. It is fitted late, when there
is a winner to compare it with and the candidates have shown how long a fit takes. A champion is
fitted first and with no time limit, since no winner can be chosen without it.
"""

import math

from foldwise.core.events import BaselineScored
from foldwise.core.levels import LevelScore
from foldwise.core.task import EndedEarly, Failure, Task, TaskOutput
from foldwise.core.view import View
from foldwise.search.budget import LEAST_CANDIDATES_FOR_BASELINE, Budget
from foldwise.search.options import Options

#: A long search scores the baseline after this many fits per fold, in case it is interrupted later.
_FITS_PER_FOLD_BEFORE = 20
#: A baseline fit may take this multiple of the slowest fit so far, and at least so many seconds.
_TIMES_SLOWEST, _LEAST_SECONDS = 4, 2.0
#: A search that stops for one of these reasons has no time left for the baseline.
_URGENT_STOPS = ("on_result", "max_time")


class BaselineFits:
    """Hands out the baseline's tasks. Their ids lie below those of candidates and of checks."""

    def __init__(self, view: View, options: Options, budget: Budget) -> None:
        self._view, self._options, self._budget = view, options, budget
        #: By id, the tasks that have not come back.
        self.out: dict[int, Task] = {}

    @property
    def holds_up_search(self) -> bool:
        """Whether no candidate may be fitted until the tasks that are out have come back."""
        return bool(self.out) and self._view.has_champion

    def next_task(self, seconds: float, reason_to_stop: str | None = None) -> Task | None:
        """Return a baseline task if one is due. `reason_to_stop` is given at the search's end."""
        view, most_seconds = self._view, self._options.max_time or math.inf
        if view.has_champion:
            return None if (fold := self._fold()) is None else self._task(fold, None)
        if not (self._budget.has_baseline(view) and view.best_complete) or seconds >= most_seconds:
            return None
        is_due = reason_to_stop not in _URGENT_STOPS if reason_to_stop else self._is_due(seconds)
        if not is_due or self._budget.remaining_fits(view) < 0 or (fold := self._fold()) is None:
            return None
        share_of_time = most_seconds / (LEAST_CANDIDATES_FOR_BASELINE * view.n_folds)
        return self._task(fold, min(self._time_limit(), share_of_time))

    def _task(self, fold: int, limit: float | None) -> Task:
        assert self._view.baseline is not None
        levels = self._view.baseline.setup.levels
        params = levels.params_at(levels.values[-1])
        stops = levels.stops_early or not self._view.has_champion
        task = Task(-2 - fold, params, fold, levels.values, may_stop_early=stops, time_limit=limit)
        self.out[task.id] = task
        return task

    def result(self, id: int, output: TaskOutput, fit_time: float) -> BaselineScored:
        task = self.out.pop(id)
        assert not isinstance(output, EndedEarly)
        if isinstance(output, Failure):
            score = LevelScore(task.levels[-1], error=output.cause)
            return BaselineScored(task.fold, score, fit_time, from_outside=output.from_outside)
        return BaselineScored(task.fold, output[-1], fit_time, lower_scores=tuple(output[:-1]))

    def _is_due(self, seconds: float) -> bool:
        view, fits_per_fold = self._view, self._view.n_fits / self._view.n_folds
        assert view.baseline is not None
        if view.baseline.point is not None:
            candidate = view.find(view.baseline.point)
            if candidate is None or candidate.status != "dropped":
                return False
        is_half_over = seconds >= (self._options.max_time or math.inf) / 2
        least = LEAST_CANDIDATES_FOR_BASELINE / 2 if is_half_over else _FITS_PER_FOLD_BEFORE
        return fits_per_fold >= least

    def _fold(self) -> int | None:
        """Return a fold to fit. The first runs alone, so that a bad model fails or hangs once."""
        assert self._view.baseline is not None
        if len(self._view.baseline.results) == self._view.n_folds:
            return None
        known = self._view.baseline_scores()
        has_failed = self._view.baseline.has_failed or any(s.error for s in known.values())
        if has_failed or (self.out and not known):
            return None
        taken = {*known, *self._view.baseline.results, *(task.fold for task in self.out.values())}
        return next((fold for fold in range(self._view.n_folds) if fold not in taken), None)

    def _time_limit(self) -> float:
        times = (fit.seconds for fit in self._view.fits)
        slowest = max((seconds for seconds in times if not math.isnan(seconds)), default=0)
        return max(_TIMES_SLOWEST * slowest, _LEAST_SECONDS)
