"""Propose points at the level that their policy prefers, which leaves one param fewer to search."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from foldwise.core.candidates import Candidate
from foldwise.core.levels import Levels
from foldwise.core.view import View
from foldwise.space import Point, with_codes
from foldwise.strategies.protocol import Proposal, Run, State

#: The "source" note of a successor, such as the full-size forest that follows a preview.
GROWTH = "growth"


def at_preferred_level(run: Run, point: Point, notes: dict[str, Any]) -> Proposal:
    """Return a proposal of a point at its preferred level, unless that has been tried."""
    preferred = run.preferred_level(point)
    if preferred and (new := run.first_new([with_codes(point, preferred)])):
        return Proposal(new, dict(notes), is_preferred=True)
    return Proposal(point, dict(notes))


def has_free_level(run: Run, levels: Levels) -> bool:
    """Return whether the level needs no search. Under a limit, more trees may not be better."""
    goal = run.history.goal
    return goal.is_plain or (levels.spans_range and not goal.other_objectives)


def at_free_level(run: Run, point: Point, notes: dict[str, Any]) -> Proposal:
    """Return a proposal of a point, at its preferred level if the level needs no search."""
    is_free = has_free_level(run, run.own_level(point))
    return at_preferred_level(run, point, notes) if is_free else Proposal(point, dict(notes))


def free_levels(run: Run, point: Point) -> dict[int, float]:
    """Return the preferred code of each of a point's dimensions that needs no search."""
    return run.preferred_level(point) if has_free_level(run, run.own_level(point)) else {}


def searched(run: Run, point: Point) -> np.ndarray:
    """Return a mask of the dimensions that a step from this point may change."""
    free, pairs = free_levels(run, point), enumerate(zip(point, run.space.dimensions, strict=True))
    return np.array(
        [c is not None and d.parameter.size != 1 and i not in free for i, (c, d) in pairs]
    )


def first_new_proposal(
    run: Run, points: Iterable[Point], notes: dict[str, Any] | None = None
) -> Proposal | None:
    """Propose the first point that differs from all candidates in more than a free level."""
    covered = CoveredPoints(run.history)
    for point in points:
        if point not in covered and run.space.feasible(point):
            preferred = free_levels(run, point)
            if new := run.first_new([with_codes(point, preferred)]):
                return Proposal(new, dict(notes or {}), is_preferred=bool(preferred))
    return None


def comparable_ranking(run: Run) -> Iterator[Candidate]:
    """Yield `run.ranking()` without successors, which score higher because of their level."""
    policy = run.history.provisional
    return (c for c in run.ranking() if not (policy and policy.is_successor(c)))


def best_comparable(run: Run) -> Candidate | None:
    return next(comparable_ranking(run), None) or next(iter(run.ranking()), None)


class CoveredPoints:
    """The points that need no fit, as a candidate that differs only in level covers them."""

    def __init__(self, view: View) -> None:
        self._space = view.space
        #: The highest covered values, by the levels' dimensions and then by the rest of the point.
        self._tops: dict[tuple[int, ...], dict[Point, list[tuple[float, ...]]]] = {}
        for candidate in view.candidates if view.has_range_levels or view.provisional else ():
            if covered := candidate.levels.covered:
                axes = tuple(view.space.index(candidate.point)[name] for name in covered)
                rest = with_codes(candidate.point, dict.fromkeys(axes))
                tops = self._tops.setdefault(axes, {}).setdefault(rest, [])
                tops.append(tuple(covered.values()))

    def __contains__(self, point: Point) -> bool:
        parameters = [dimension.parameter for dimension in self._space.dimensions]
        return any(
            all(
                (code := point[axis]) is not None and parameters[axis].value(code) <= top
                for axis, top in zip(axes, tops, strict=True)
            )
            for axes, by_rest in self._tops.items()
            for tops in by_rest.get(with_codes(point, dict.fromkeys(axes)), ())
        )


def propose_successor(
    state: State, run: Run, at_once: bool = False, seconds_a_fit: float | None = None
) -> Proposal | None:
    """Return the successor of the best provisional candidate, if it is time for one."""
    view, policy = run.history, run.history.provisional
    if policy is None or not (at_once or policy.is_due(view, state.get("grown_at"))):
        return None
    if (point := policy.successor(view, seconds_a_fit)) is None or not run.first_new([point]):
        return None
    state["grown_at"] = len(view.fits)
    return Proposal(point, {"source": GROWTH})
