"""Complete a point of which the user has named only some params."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foldwise.space import Point, Space
from foldwise.space.parameters import Parameter, is_number
from foldwise.space.values import native

#: The draws of the other params, if a constraint refuses their first values.
_DRAWS = 4096


def loose_code(parameter: Parameter, value: Any) -> float | None:
    """Return the code of a value from a table, where 3 may be 3.0."""
    value = native(value)
    alike = [value, float(value), int(value)] if is_number(value) else [value]
    found = (parameter.code(v) for v in alike if v is value or v == value)
    return next((code for code in found if code is not None), None)


def completed(
    space: Space, named: Mapping[str, Any], own: Mapping[str, Any]
) -> tuple[Point, Point] | None:
    """Return a feasible point with the named values, and that point with only what they imply.

    The other params are as near as can be to the model's `own`, or else central.
    """
    for number in range(len(space.families)):
        if (given := _given(space, number, named)) is None:
            continue
        nearest = [d.parameter.nearest(own.get(d.name or "")) for d in space.dimensions]
        # The seed is fixed, since each job of a queue must come to the same point.
        draws = np.random.default_rng(0).random((_DRAWS if space.constraint else 0, len(space)))
        for others in (nearest, *space.decode(draws).tolist()):
            point: list[float | None] = []
            for i, dimension in enumerate(space.dimensions):
                code = given.get(i, nearest[i] if others[i] != others[i] else others[i])
                point.append(code if dimension.active(point) else None)
            if space.feasible(tuple(point)):
                return tuple(point), tuple(map(given.get, range(len(space))))
    return None


def _given(space: Space, family: int, named: Mapping[str, Any]) -> dict[int, float] | None:
    """Return the codes that the named values fix in one family, or None if it lacks them."""
    index, given = space.index((float(family),)), {}
    for name, value in named.items():
        code = loose_code(space.dimensions[index[name]].parameter, value) if name in index else None
        if code is not None:
            given[index[name]] = code
        elif value is not None:
            # A table has None where a row leaves a param out.
            return None
    # A parent comes before its conditional params, and must have a value that they all allow.
    allowed = {i: [code] for i, code in given.items()}
    for i in reversed(range(len(space))):
        for parent, codes in space.dimensions[i].needs.items() if i in allowed else ():
            allowed[parent] = [code for code in allowed.get(parent, codes) if code in codes]
    if space.picks_family:
        allowed.setdefault(0, [float(family)])
    return {i: codes[0] for i, codes in allowed.items()} if all(allowed.values()) else None
