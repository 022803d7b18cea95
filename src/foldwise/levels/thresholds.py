"""Decision thresholds: they apply to a fitted model's outputs, so any fit can score them all."""

import math
from collections.abc import Sequence
from typing import Any

from foldwise.core.levels import LevelContext
from foldwise.levels.shared import Shared
from foldwise.space import Point
from foldwise.space.parameters import Listed, is_number

#: So many thresholds divide the range from 0 to 1 into steps of 0.025.
_N_THRESHOLDS = 41
#: A score is flat near its top, but not at a limit, where each step costs in proportion.
_N_THRESHOLDS_UNDER_LIMITS = 101


class Thresholds(Shared):
    other_level = "other threshold"

    @property
    def most(self) -> float:
        return math.inf

    @property
    def cover_range(self) -> bool:
        return not self.required and len(self.values) > 1

    @property
    def covered_up_to(self) -> float | None:
        return math.inf if self.cover_range else None

    def is_level(self, value: Any) -> bool:
        return is_number(value)

    def wanted(self, point: Point, axis: int, context: LevelContext) -> Sequence[float]:
        """Return all that are listed, or an even cover of a range."""
        parameter = context.space.dimensions[axis].parameter
        count = _N_THRESHOLDS_UNDER_LIMITS if context.goal.limits else _N_THRESHOLDS
        codes = parameter.levels(0 if isinstance(parameter, Listed) else count)
        return [parameter.value(code) for code in codes]
