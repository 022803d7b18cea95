"""Ensemble sizes as levels, and the base class of all policies whose levels share one fit."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.core.levels import LevelContext, Levels
from foldwise.space import Point, Space
from foldwise.space.parameters import Range

#: Each size costs a prediction and a score, so only a few are scored. These are their positions
#: between the smallest size and the fitted one. The best is more likely to be near the top.
_PLACES = np.array([0.35, 0.65, 0.875])
#: Listed sizes are all scored, up to about this many.
_MOST_LISTED = 6


class Shared(Levels):
    """Levels that share one fit. A subclass chooses their values in `wanted`."""

    def wanted(self, point: Point, axis: int, context: LevelContext) -> Sequence[float]:
        """Return the values to score beside the candidate's own, if the strategy names none."""
        raise NotImplementedError

    def is_level(self, value: Any) -> bool:
        """Return whether one of the param's choices can be a level."""
        return type(value) is int and value > 0

    @property
    def most(self) -> float:
        """The exclusive upper bound on the other levels."""
        return self.values[-1]

    def axis(self, space: Space, point: Point) -> int | None:
        axis = space.index(point)[str(self.parameter)]
        values = getattr(space.dimensions[axis].parameter, "values", self.values)
        is_a_condition = any(axis in dimension.needs for dimension in space.dimensions)
        return axis if all(map(self.is_level, values)) and not is_a_condition else None

    def largest(self, space: Space, point: Point) -> dict[int, float]:
        """Return {dimension of the levels: code of its largest value}, or {} if it cannot move."""
        # A constraint may tie the level to other params.
        if space.constraint is not None or (axis := self.axis(space, point)) is None:
            return {}
        parameter = space.dimensions[axis].parameter
        return {axis: max(parameter.levels(2), key=parameter.value)}

    def preferred(self, point: Point, context: LevelContext) -> dict[int, float]:
        return self.largest(context.space, point)

    def planned(
        self, point: Point, asked: Sequence[float] | None, is_preferred: bool, context: LevelContext
    ) -> Levels:
        space, least = context.space, -math.inf if self.least is None else self.least
        if asked == [] or (axis := self.axis(space, point)) is None:
            return replace(self, least=None)
        others = {
            value
            for value in (self.wanted(point, axis, context) if asked is None else asked)
            if least <= value < self.most
            and space.dimensions[axis].parameter.code(value) is not None
            and context.is_new(self.point_at(space, point, value))
        }
        values = tuple(sorted({*self.values, *others}))
        return replace(self, values=values, required=asked is not None, least=None)


class Sizes(Shared):
    def wanted(self, point: Point, axis: int, context: LevelContext) -> Sequence[float]:
        parameter = context.space.dimensions[axis].parameter
        if isinstance(parameter, Range):
            top = float(parameter.to_unit(np.array(point[axis])))
            codes = parameter.from_unit(top * _PLACES).tolist()
        else:
            codes = parameter.levels(0)
        sizes = {parameter.value(code) for code in codes}
        largest_first = sorted((size for size in sizes if 0 < size < self.most), reverse=True)
        return largest_first[:: max(1, len(largest_first) // _MOST_LISTED)]
