"""The size at which Bayes fits an ensemble, where one fit also scores smaller sizes."""

import math
from typing import Any

import numpy as np

from foldwise.core.candidates import Candidate
from foldwise.core.view import View
from foldwise.space import Point
from foldwise.strategies.protocol import Proposal, Run, State

#: The source of a forest that is the best preview with all its trees.
GROWTH = "growth"
#: A preview has about this share of the trees, or this many if that is more.
_PREVIEW_SHARE, _LEAST_TREES = 0.1, 30
#: The candidates that race before the first forest is grown.
_FIRST_PREVIEWS = 3
#: The shortest wait between two growths, in the fits of so many complete candidates.
_WAIT_IN_CANDIDATES = 6


def size_to_fit(run: Run, point: Point) -> tuple[int, float] | None:
    """The dimension and code of the largest size, or of a forest's preview.

    Fitting only that leaves one parameter fewer to search.
    """
    if (largest := _largest_size(run, point)) is None:
        return None
    return largest[0], _preview_size(run, point, *largest)


def sized(run: Run, point: Point, notes: dict[str, Any]) -> Proposal:
    """A proposal of a point at the size to fit, unless that has been tried."""
    if (largest := _largest_size(run, point)) is not None:
        code = _preview_size(run, point, *largest)
        if new := run.first_new([_with_code(point, largest[0], code)]):
            is_preview = code != largest[1]
            return Proposal(new, dict(notes), [] if is_preview else None, is_preview)
    return Proposal(point, dict(notes))


class OtherSizes:
    """The points that differ only in level from a candidate that stands for all its levels."""

    def __init__(self, view: View) -> None:
        self._space = view.space
        #: By the dimension of the size, and by the rest of a point, the largest size tried.
        self._largest: dict[int, dict[Point, float]] = {}
        for candidate in view.candidates if view.has_many_levels or view.has_previews else ():
            levels = candidate.levels
            if levels.parameter and (levels.are_many or levels.is_preview):
                axis = view.space.index(candidate.point)[levels.parameter]
                rest = _with_code(candidate.point, axis, None)
                size = levels.values[-1] if levels.is_curve else math.inf
                by_rest = self._largest.setdefault(axis, {})
                by_rest[rest] = max(size, by_rest.get(rest, -math.inf))

    def __contains__(self, point: Point) -> bool:
        return any(
            self._space.dimensions[axis].parameter.value(code)
            <= by_rest.get(_with_code(point, axis, None), -math.inf)
            for axis, by_rest in self._largest.items()
            if (code := point[axis]) is not None
        )


def can_be_grown(run: Run, point: Point) -> bool:
    largest = _largest_size(run, point)
    return largest is not None and point[largest[0]] != largest[1]


def growth(state: State, run: Run, at_once: bool = False) -> Proposal | None:
    """The best preview with all its trees, if it is time to grow one."""
    view = run.history
    if not view.has_previews or not (at_once or _is_time_to_grow(state, view)):
        return None
    if (best := _worth_growing(view)) is None:
        return None
    largest = _largest_size(run, best.point)
    if largest is None or (point := run.first_new([_with_code(best.point, *largest)])) is None:
        return None
    state["grown_at"] = len(run.history.fits)
    return Proposal(point, {"source": GROWTH})


def _worth_growing(view: View) -> Candidate | None:
    """The best preview. If another model leads, it must beat half of that family's candidates."""
    if view.leader is None or view.leader.levels.is_forest:
        return view.best_preview
    estimates, family = view.estimates(), view.space.index(view.leader.point)
    judged = [c for c in view.candidates if c.status in ("complete", "dropped")]
    judged = [c for c in judged if not np.isnan(estimates[c.id])]
    others = [
        c.id for c in judged if not c.levels.is_forest and view.space.index(c.point) is family
    ]
    previews = (candidate for candidate in judged if candidate.levels.is_preview)
    best = max(previews, key=lambda candidate: estimates[candidate.id], default=None)
    return best if best and estimates[best.id] >= np.median(estimates[others]) else None


def _is_time_to_grow(state: State, view: View) -> bool:
    """A strategy does not know when the search will end, so it grows a forest soon.

    Each later wait is longer, which keeps the growing to a small share of a long search.
    """
    if (last := state.get("grown_at")) is None:
        return view.iteration >= _FIRST_PREVIEWS
    return len(view.fits) - last >= max(_WAIT_IN_CANDIDATES * view.n_folds, last / 2)


def _largest_size(run: Run, point: Point) -> tuple[int, float] | None:
    # A constraint may tie the size to other parameters.
    if run.space.constraint is not None or (axis := run.size_dimension(point)) is None:
        return None
    parameter = run.space.dimensions[axis].parameter
    return axis, max(parameter.levels(2), key=parameter.value)


def _preview_size(run: Run, point: Point, axis: int, largest: float) -> float:
    """The code of a preview's size, or `largest` if there is to be no preview."""
    if not run.can_preview(point):
        return largest
    parameter = run.space.dimensions[axis].parameter
    most = parameter.value(largest)
    wanted = max(_PREVIEW_SHARE * most, _LEAST_TREES)
    code = min(parameter.levels(100), key=lambda c: abs(np.log(parameter.value(c) / wanted)))
    return code if _LEAST_TREES / 2 <= parameter.value(code) <= most / 3 else largest


def _with_code(point: Point, axis: int, code: float | None) -> Point:
    return (*point[:axis], code, *point[axis + 1 :])
