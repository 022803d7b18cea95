"""Which smaller sizes of an ensemble, or other thresholds, are scored along with a candidate."""

import numpy as np

from foldwise.core.levels import Levels
from foldwise.space import Point, Space
from foldwise.space.parameters import Listed, Range, is_number

#: Each size costs a prediction and a score, so a few are enough. These are their places between
#: the smallest size and the fitted one, where the best is likelier to be near the top.
_PLACES = np.array([0.35, 0.65, 0.875])
#: Listed sizes are all scored, up to about this many.
_MOST_LISTED = 6
#: Each size on a curve is this many times the one before. A score is flat near its best size, so
#: finer steps would only cost time.
_STEP = 1.25
_MOST_ON_CURVE = 22
#: So many thresholds divide the range from 0 to 1 into steps of 0.025.
_N_THRESHOLDS = 41
#: A score is flat near its top, but not at a limit, where each step costs in proportion.
_N_THRESHOLDS_UNDER_LIMITS = 101


def shared_dimension(space: Space, own: Levels, point: Point) -> int | None:
    """The dimension of a point's level, if one fit also scores its smaller values."""
    if own.parameter is None:
        return None
    axis = space.index(point)[own.parameter]
    values = getattr(space.dimensions[axis].parameter, "values", own.values)
    are_counts = all(type(value) is int and value > 0 for value in values)
    are_levels = all(map(is_number, values)) if own.are_thresholds else are_counts
    is_a_condition = any(axis in dimension.needs for dimension in space.dimensions)
    return axis if are_levels and not is_a_condition else None


def smaller_sizes(space: Space, point: Point, axis: int) -> list[int]:
    parameter, code = space.dimensions[axis].parameter, point[axis]
    assert code is not None
    if isinstance(parameter, Range):
        top = float(parameter.to_unit(np.array(code)))
        codes = parameter.from_unit(top * _PLACES).tolist()
    else:
        codes = parameter.levels(0)
    sizes = {parameter.value(c) for c in codes}
    largest_first = sorted((s for s in sizes if 0 < s < parameter.value(code)), reverse=True)
    return largest_first[:: max(1, len(largest_first) // _MOST_LISTED)]


def sizes_on_curve(space: Space, point: Point, axis: int) -> list[int]:
    """The parameter's values that are nearest to a geometric series down from the point's size."""
    parameter, code = space.dimensions[axis].parameter, point[axis]
    assert code is not None
    own = parameter.value(code)
    series = own / _STEP ** np.arange(1, _MOST_ON_CURVE)
    if isinstance(parameter, Range):
        codes = parameter.from_unit(parameter.to_unit(series).clip(0, 1)).tolist()
        sizes = {parameter.value(c) for c in codes}
    else:
        listed = np.array([parameter.value(c) for c in parameter.levels(0)])
        sizes = set(listed[np.abs(np.log(listed / series[:, None])).argmin(axis=1)].tolist())
    return sorted(size for size in sizes if 0 < size < own)


def thresholds(space: Space, axis: int, has_limits: bool) -> list[float]:
    """All that are listed, or an even cover of a range."""
    parameter = space.dimensions[axis].parameter
    count = _N_THRESHOLDS_UNDER_LIMITS if has_limits else _N_THRESHOLDS
    codes = parameter.levels(0 if isinstance(parameter, Listed) else count)
    return [parameter.value(code) for code in codes]
