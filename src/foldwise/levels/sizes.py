"""Ensemble sizes: after one fit, the first k members are scored as an ensemble of size k."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.levels import LevelContext
from foldwise.levels.shared import Shared
from foldwise.space import Point
from foldwise.space.parameters import Range

#: Each size costs a prediction and a score, so a few are enough. These are their places between
#: the smallest size and the fitted one, where the best is likelier to be near the top.
_PLACES = np.array([0.35, 0.65, 0.875])
#: Listed sizes are all scored, up to about this many.
_MOST_LISTED = 6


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
