"""Find where the params of earlier work lie in this search's space."""

from typing import Any

from foldwise.search.plan import Plan
from foldwise.search.warm_start import partial
from foldwise.space import Point, Space


def adapted(space: Space, params: dict[str, Any]) -> dict[str, Any]:
    """Return params from the default space of another table as params of this one."""
    unsearched = space.implied.keys() - space.names
    return {name: v for name, v in space.with_implied(params).items() if name not in unsearched}


def locate_loosely(space: Space, params: dict[str, Any]) -> Point | None:
    """Return the point of params from a table, where 3 may be 3.0 and None may be missing."""
    if point := space.locate(params := adapted(space, params)):
        return point
    for number, family in enumerate(space.families):
        codes: list[float | None] = [float(number)] if space.picks_family else []
        for dimension in space.dimensions[len(codes) :]:
            code = None
            if dimension.active(codes):
                code = partial.loose_code(dimension.parameter, params.get(dimension.name or ""))
                if code is None:
                    break
            codes.append(code)
        else:
            given = {name for name, value in params.items() if value is not None}
            if given <= family.keys() and space.feasible(tuple(codes)):
                return tuple(codes)
    return None


def is_baseline(params: dict[str, Any], space: Space, plan: Plan) -> bool:
    """Return whether these are the params of a baseline outside the space."""
    if not (setup := plan.baseline) or not setup.can_win or locate_loosely(space, params):
        return False
    return setup.levels.is_same_model(params, setup.params)
