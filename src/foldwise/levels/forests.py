"""Forests: candidates race as previews of few trees, and the best is then grown to full size."""

import math
from collections.abc import Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from foldwise.core.candidates import Candidate
from foldwise.core.levels import LevelContext, Levels
from foldwise.core.view import View
from foldwise.levels.sizes import Sizes
from foldwise.space import Point, Space, with_codes

#: A preview has about this share of the trees, or this many if that is more.
_PREVIEW_SHARE, _LEAST_TREES = 0.1, 30
#: The candidates that race before the first forest is grown.
_FIRST_PREVIEWS = 3
#: The shortest wait between two full-size forests, as the fits of this many complete candidates.
_WAIT_IN_CANDIDATES = 6


class Forest(Sizes):
    prefers_top = True

    def wanted(self, point: Point, axis: int, context: LevelContext) -> Sequence[float]:
        # More trees do not hurt a forest, so on score alone a smaller one could win only by luck.
        wants_small = context.prefers_simpler or not context.goal.is_plain
        return super().wanted(point, axis, context) if wants_small else []

    def preferred(self, point: Point, context: LevelContext) -> dict[int, float]:
        """Return the size of a preview, or the largest if there is to be none."""
        largest = self.largest(context.space, point)
        if not (largest and context.races and context.goal.is_plain and context.affords_two):
            return largest
        ((axis, top),) = largest.items()
        parameter = context.space.dimensions[axis].parameter
        most = parameter.value(top)
        wanted = max(_PREVIEW_SHARE * most, _LEAST_TREES)
        code = min(parameter.levels(100), key=lambda c: abs(np.log(parameter.value(c) / wanted)))
        return {axis: code} if _LEAST_TREES / 2 <= parameter.value(code) <= most / 3 else largest

    def planned(
        self, point: Point, asked: Sequence[float] | None, is_preferred: bool, context: LevelContext
    ) -> Levels:
        if is_preferred and self.can_grow(context.space, point):
            return replace(self, least=None).as_kind(Preview)
        return super().planned(point, asked, is_preferred, context)

    def can_grow(self, space: Space, point: Point) -> bool:
        return with_codes(point, self.largest(space, point)) != point

    def rival(self, view: View) -> Candidate | None:
        # A full-size forest does not race a preview: losing to one could leave no winner.
        return view.winner


class Preview(Forest):
    can_win = False
    notes = MappingProxyType({"preview": True})

    @property
    def covered(self) -> dict[str, float]:
        return self.params_at(math.inf)

    def rival(self, view: View) -> Candidate | None:
        # A preview does not race a full-size forest, which scores higher only by having more trees.
        return view.leader if _other_model_leads(view) else view.ranking.best_provisional

    def copied(
        self, values: tuple[float, ...], space: Space, point: Point, is_asked: bool
    ) -> Levels:
        levels = replace(self, values=values)
        return levels if self.can_grow(space, point) and not is_asked else levels.as_kind(Forest)

    def successor(self, view: View, seconds_a_fit: float | None = None) -> Point | None:
        """Return the best preview with all its trees, or with as many as there is time for."""
        other_leads = _other_model_leads(view)
        best = _competitive_preview(view) if other_leads else view.ranking.best_provisional
        if best is None or not isinstance(best.levels, Forest):
            return None
        if not (largest := best.levels.largest(view.space, best.point)):
            return None
        grown = with_codes(best.point, largest)
        return grown if seconds_a_fit is None else _in_time(view, best, grown, seconds_a_fit)

    def is_successor(self, candidate: Candidate) -> bool:
        return type(candidate.levels) is Forest

    def is_due(self, view: View, n_fits_at_last: int | None) -> bool:
        """Return whether it is time to grow a preview to full size.

        The first is grown soon, since the search may end at any time. Each later wait is longer,
        which keeps full-size forests to a small share of a long search.
        """
        if (last := n_fits_at_last) is None:
            return view.iteration >= _FIRST_PREVIEWS
        return len(view.fits) - last >= max(_WAIT_IN_CANDIDATES * view.n_folds, last / 2)

    def cost_of_successor(self, space: Space, point: Point) -> float:
        sizes = space.dimensions[space.index(point)[str(self.parameter)]].parameter
        return max(map(sizes.value, sizes.levels(2))) / self.values[-1]


def _in_time(view: View, preview: Candidate, grown: Point, seconds_a_fit: float) -> Point:
    """Return `grown` with as many trees as take these seconds, and more than the preview's."""
    times = [fit.fit_time for fit in preview.fits if fit.fit_time > 0]
    if not times:
        return grown
    axis = view.space.index(grown)[str(preview.levels.parameter)]
    sizes, own = view.space.dimensions[axis].parameter, preview.levels.values[-1]
    larger = sorted((c for c in sizes.levels(100) if sizes.value(c) > own), key=sizes.value)
    affordable = [c for c in larger if sizes.value(c) <= own * seconds_a_fit / np.mean(times)]
    return with_codes(grown, {axis: (affordable or larger[:1])[-1]}) if larger else grown


def _other_model_leads(view: View) -> bool:
    return view.leader is not None and not isinstance(view.leader.levels, Forest)


def _competitive_preview(view: View) -> Candidate | None:
    """Return the best preview, if it beats half of the candidates of the leader's family."""
    assert view.leader is not None
    estimates, family = view.estimates(), view.space.index(view.leader.point)
    judged = [c for c in view.candidates if c.status in ("complete", "dropped")]
    judged = [c for c in judged if not np.isnan(estimates[c.id])]
    in_family = (c for c in judged if view.space.index(c.point) is family)
    others = [c.id for c in in_family if not isinstance(c.levels, Forest)]
    previews = (candidate for candidate in judged if isinstance(candidate.levels, Preview))
    best = max(previews, key=lambda candidate: estimates[candidate.id], default=None)
    return best if best and estimates[best.id] >= np.median(estimates[others]) else None
