"""Propose points at the level that their policy prefers, which leaves one param fewer to search."""

import math
from typing import Any

from foldwise.core.view import View
from foldwise.space import Point
from foldwise.strategies.protocol import Proposal, Run, State

#: The source of a candidate that is the successor of a provisional one.
GROWTH = "growth"


def sized(run: Run, point: Point, notes: dict[str, Any]) -> Proposal:
    """Return a proposal of a point at its preferred level, unless that has been tried."""
    preferred = run.preferred_level(point)
    if preferred and (new := run.first_new([_with_code(point, *preferred)])):
        return Proposal(new, dict(notes), is_preferred=True)
    return Proposal(point, dict(notes))


class OtherSizes:
    """The points that differ only in level from a candidate that covers that level."""

    def __init__(self, view: View) -> None:
        self._space = view.space
        #: By the dimension of the level, and by the rest of a point, the largest level covered.
        self._largest: dict[int, dict[Point, float]] = {}
        for candidate in view.candidates if view.has_many_levels or view.provisional else ():
            if (top := candidate.levels.covered_up_to) is not None:
                axis = view.space.index(candidate.point)[str(candidate.levels.parameter)]
                rest = _with_code(candidate.point, axis, None)
                by_rest = self._largest.setdefault(axis, {})
                by_rest[rest] = max(top, by_rest.get(rest, -math.inf))

    def __contains__(self, point: Point) -> bool:
        return any(
            self._space.dimensions[axis].parameter.value(code)
            <= by_rest.get(_with_code(point, axis, None), -math.inf)
            for axis, by_rest in self._largest.items()
            if (code := point[axis]) is not None
        )


def growth(state: State, run: Run, at_once: bool = False) -> Proposal | None:
    """Return the successor of the best provisional candidate, if it is time for one."""
    view, policy = run.history, run.history.provisional
    if policy is None or not (at_once or policy.is_due(view, state.get("grown_at"))):
        return None
    if (point := policy.successor(view)) is None or not run.first_new([point]):
        return None
    state["grown_at"] = len(view.fits)
    return Proposal(point, {"source": GROWTH})


def _with_code(point: Point, axis: int, code: float | None) -> Point:
    return (*point[:axis], code, *point[axis + 1 :])
