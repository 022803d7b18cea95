"""Decision thresholds: they apply to a fitted model's outputs, so any fit can score them all."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from foldwise.core.levels import Level, LevelContext, Levels
from foldwise.levels.rounds import Rounds, follows_curves
from foldwise.levels.sizes import Shared
from foldwise.space import Point, Space
from foldwise.space.parameters import Listed, is_number

#: This many thresholds lie 0.025 apart in the range from 0 to 1.
_N_THRESHOLDS = 41
#: A score is flat near its optimum but not at a limit, where a coarse grid loses in proportion.
_N_THRESHOLDS_UNDER_LIMITS = 101
#: A booster with no more sizes than this is scored at them all.
_FEW_SIZES = 6


class Thresholds(Shared):
    other_level = "other threshold"
    most = math.inf

    @property
    def spans_range(self) -> bool:
        return not self.required and len(self.values) > 1

    @property
    def covered(self) -> dict[str, float]:
        return self.params_at(math.inf) if self.spans_range else {}

    def is_level(self, value: Any) -> bool:
        return is_number(value)

    def wanted(self, point: Point, axis: int, context: LevelContext) -> Sequence[float]:
        """Return all listed thresholds, or evenly spaced ones from a range."""
        parameter = context.space.dimensions[axis].parameter
        count = _N_THRESHOLDS_UNDER_LIMITS if context.goal.limits else _N_THRESHOLDS
        codes = parameter.levels(0 if isinstance(parameter, Listed) else count)
        return [parameter.value(code) for code in codes]


@dataclass(frozen=True)
class RoundsAndThresholds(Rounds):
    """A booster's rounds and its threshold. Each level is a pair of a size and a threshold."""

    size_parameter: str = ""

    other_level = "other combination"
    # Each size is scored at every threshold, so only every second size is taken.
    n_above_after_one_fold, n_above, n_below = 1, 1, 1

    @property
    def _rounds(self) -> Rounds:
        return Rounds(self.values[-1][:1], self.size_parameter, least=self.least)

    @property
    def _thresholds(self) -> Thresholds:
        return Thresholds(self.values[-1][1:], self.parameter)

    @property
    def covered(self) -> dict[str, float]:
        return self.params_at((self.values[-1][0], math.inf))

    def size_of(self, level: Level) -> int:
        return level[0]

    def params_at(self, level: Level) -> dict[str, Any]:
        return {self.size_parameter: level[0], str(self.parameter): level[1]}

    def axis(self, space: Space, point: Point) -> int | None:
        return self._thresholds.axis(space, point)

    def preferred(self, point: Point, context: LevelContext) -> dict[int, float]:
        size = self._rounds.preferred(point, context) if follows_curves(context) else {}
        return self._thresholds.preferred(point, context) | size

    def planned(
        self, point: Point, asked: Sequence[float] | None, is_preferred: bool, context: LevelContext
    ) -> Levels:
        thresholds = self._thresholds.planned(point, asked, is_preferred, context)
        if asked is not None or not follows_curves(context):
            return thresholds
        rounds = self._rounds.planned(point, None, is_preferred, context)
        if self.axis(context.space, point) is None or len(rounds.values) == 1:
            return thresholds
        sizes = rounds.values[::-2] if len(rounds.values) > _FEW_SIZES else rounds.values
        pairs = itertools.product(sorted(sizes), thresholds.values)
        new = (pair for pair in pairs if context.is_new(self.point_at(context.space, point, pair)))
        return replace(self, values=tuple(new), least=None)

    def copied(
        self, values: tuple[Level, ...], space: Space, point: Point, is_asked: bool
    ) -> Levels:
        return replace(self, values=values)
