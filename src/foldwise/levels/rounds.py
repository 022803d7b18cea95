"""Boosting rounds: the validation score is computed at a series of sizes during the fit.

The first fit stops adding trees once that score gets worse, or cannot catch the leader's. A size
can win only with a score on every fold, so later fits go just past the best size so far.
"""

from collections.abc import Callable, Sequence

import numpy as np

from foldwise.core.candidates import Candidate
from foldwise.core.levels import Level, LevelContext, Levels, LevelScore
from foldwise.core.stop_rules import BoostingStop, StopRule
from foldwise.core.view import View
from foldwise.levels.sizes import Shared, Sizes
from foldwise.space import Point, Space
from foldwise.space.parameters import Range

#: Each size is this many times the one before. A score is flat near its best size, so a finer
#: series would only cost time.
_SIZE_RATIO, _MOST_SIZES = 1.25, 22


class Rounds(Shared):
    scored_during_fit = True
    spans_range = True
    #: A later fit scores this many sizes above the best so far (after one fold, and after more),
    #: and this many below it.
    n_above_after_one_fold, n_above, n_below = 2, 1, 3

    @property
    def covered(self) -> dict[str, float]:
        return self.params_at(self.values[-1])

    def size_of(self, level: Level) -> int:
        return level

    def still_live(
        self, live: tuple[Level, ...], scores: Sequence[LevelScore]
    ) -> tuple[Level, ...]:
        scored = {score.level for score in scores}
        return tuple(level for level in live if level in scored)

    def best_rounds(self, candidate: Candidate) -> tuple[int, int] | None:
        return self.size_of(self.values[candidate.best_level]), self.size_of(self.values[-1])

    def wanted(self, point: Point, axis: int, context: LevelContext) -> Sequence[float]:
        """Return the param's values that are nearest to a geometric series down from its own."""
        parameter = context.space.dimensions[axis].parameter
        series = self.most / _SIZE_RATIO ** np.arange(1, _MOST_SIZES)
        if isinstance(parameter, Range):
            codes = parameter.from_unit(parameter.to_unit(series).clip(0, 1)).tolist()
            return [parameter.value(code) for code in codes]
        listed = np.array([parameter.value(code) for code in parameter.levels(0)])
        return listed[np.abs(np.log(listed / series[:, None])).argmin(axis=1)].tolist()

    def planned(
        self, point: Point, asked: Sequence[float] | None, is_preferred: bool, context: LevelContext
    ) -> Levels:
        if asked is not None or not follows_curves(context):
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
        planned = [set(fit.levels) for fit in awaited]
        levels = [level for level in candidate.live_levels if all(level in own for own in planned)]
        # The best size within a limit may change with each fold, so under limits all are kept.
        if not levels or context.goal.limits:
            return tuple(levels) or candidate.live_levels, None
        merits = view.ranking.level_merits(candidate)[list(map(self.index, levels))]
        sizes = sorted(set(map(self.size_of, levels)))
        best = sizes.index(self.size_of(levels[merits.argmax()]))
        n_above = self.n_above if n_scored > 1 else self.n_above_after_one_fold
        # A fit that has a stop rule may end at any size, and some size must have every fold.
        keeps_small_sizes = context.prefers_simpler or any(fit.stop_rule for fit in awaited)
        kept = sizes[0 if keeps_small_sizes else max(best - self.n_below, 0) : best + n_above + 1]
        return tuple(level for level in levels if self.size_of(level) in kept), None

    def copied(
        self, values: tuple[float, ...], space: Space, point: Point, is_asked: bool
    ) -> Levels:
        return self.as_kind(Sizes).copied(values, space, point, is_asked)


def follows_curves(context: LevelContext) -> bool:
    """Return whether a fit may stop early because of its validation curve.

    That judges a size by one fold, which only racing allows. With several objectives, every size
    may be on the front.
    """
    return context.races and not (context.goal.other_objectives or context.goal.times)
