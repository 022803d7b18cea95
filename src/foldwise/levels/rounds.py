"""Boosting rounds: the validation score is watched at a series of sizes while the fit goes on.

The first fit stops adding trees once that score gets worse, or cannot catch the leader's. A size
can win only with a score on every fold, so later fits go just past the best size so far.
"""

from collections.abc import Callable, Sequence

import numpy as np

from foldwise.core.candidates import Candidate
from foldwise.core.levels import LevelContext, Levels
from foldwise.core.stop_rules import BoostingStop, StopRule
from foldwise.core.view import View
from foldwise.levels.shared import Shared
from foldwise.levels.sizes import Sizes
from foldwise.space import Point, Space
from foldwise.space.parameters import Range

#: Each size is this many times the one before. A score is flat near its best size, so finer steps
#: would only cost time.
_STEP, _MOST_SIZES = 1.25, 22
#: How many sizes above the best a fit goes after one fold, and after more.
_ABOVE_AFTER_ONE_FOLD, _ABOVE = 2, 1
#: How many sizes below the best are still scored.
_BELOW = 3


class Rounds(Shared):
    scored_during_fit = True

    @property
    def cover_range(self) -> bool:
        return True

    @property
    def covered_up_to(self) -> float | None:
        return self.values[-1]

    def wanted(self, point: Point, axis: int, context: LevelContext) -> Sequence[float]:
        """Return the param's values that are nearest to a geometric series down from its own."""
        parameter = context.space.dimensions[axis].parameter
        series = self.most / _STEP ** np.arange(1, _MOST_SIZES)
        if isinstance(parameter, Range):
            codes = parameter.from_unit(parameter.to_unit(series).clip(0, 1)).tolist()
            return [parameter.value(code) for code in codes]
        listed = np.array([parameter.value(code) for code in parameter.levels(0)])
        return listed[np.abs(np.log(listed / series[:, None])).argmin(axis=1)].tolist()

    def planned(
        self, point: Point, asked: Sequence[float] | None, is_preferred: bool, context: LevelContext
    ) -> Levels:
        # Ending a fit early judges a size by one score, and only a search that races allows that.
        if asked is not None or not (context.races and context.goal.is_plain):
            return self.as_kind(Sizes).planned(point, asked, is_preferred, context)
        levels = super().planned(point, asked, is_preferred, context)
        return levels if len(levels.values) > 1 else levels.as_kind(Sizes)

    def next_fit(
        self,
        view: View,
        candidate: Candidate,
        score_to_survive: Callable[[], float | None],
        context: LevelContext,
    ) -> tuple[tuple[float, ...], StopRule | None]:
        awaited = [fit for fit in candidate.fits if fit.id in view.awaited]
        if not (n_scored := len(candidate.fits) - len(awaited)):
            return candidate.live_levels, BoostingStop(score_to_survive())
        sizes = [s for s in candidate.live_levels if all(s in fit.levels for fit in awaited)]
        if not sizes:
            return candidate.live_levels, None
        assert candidate.level_scores is not None
        best = int(np.nansum(candidate.level_scores[list(map(self.index, sizes))], axis=1).argmax())
        above = _ABOVE if n_scored > 1 else _ABOVE_AFTER_ONE_FOLD
        # A fit that is still being watched may end at any size, and some size must have every fold.
        keeps_small_sizes = context.prefers_simpler or any(fit.stop_rule for fit in awaited)
        return tuple(
            sizes[0 if keeps_small_sizes else max(best - _BELOW, 0) : best + above + 1]
        ), None

    def copied(
        self, values: tuple[float, ...], space: Space, point: Point, is_asked: bool
    ) -> Levels:
        return self.as_kind(Sizes).copied(values, space, point, is_asked)
