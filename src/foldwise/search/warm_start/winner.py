"""The winner of an earlier search of another problem, which this search is compared with."""

from dataclasses import dataclass, field
from typing import Any, Literal

from foldwise.core.baseline import BASELINE_ID
from foldwise.core.view import View
from foldwise.search.plan import Plan
from foldwise.search.warm_start.locating import is_baseline, locate_loosely
from foldwise.space import Point, Space
from foldwise.space.values import is_data, label, token, without_arguments

Place = Point | Literal["baseline", "outside"]


@dataclass(frozen=True)
class Winner:
    params: dict[str, Any]
    #: What its refit changed, such as the rounds at which it stopped early.
    changes: dict[str, Any] = field(default_factory=dict)

    def locate(self, space: Space, plan: Plan) -> tuple[Point | None, Place]:
        """Return its point in the space, and where its scores are to come from."""
        # The default space of another table may have searched a param that this one leaves fixed.
        fixed = (space.implied.keys() - space.names) & self.params.keys()
        is_same_model = all(self.params[name] == space.implied[name] for name in fixed)
        point = locate_loosely(space, self.params) if is_same_model else None
        # A champion is sure to be scored. Another baseline may not be, so the point comes first.
        may_be_baseline = plan.baseline and (plan.baseline.is_champion or point is None)
        if may_be_baseline and (is_baseline(self.params, space, plan) or self._is_given(plan)):
            return point, "baseline"
        return point, point or "outside"

    def _is_given(self, plan: Plan) -> bool:
        own, params = plan.own_params(), self.params | self.changes
        return all(name in own and _key(own[name]) == _key(params[name]) for name in params)


def _key(value: Any) -> str:
    """Return what a value is compared by. A store knows an object only by its class and label."""
    return token(value) if is_data(value) else without_arguments(label(value))


def winner_of(view: View) -> Winner | None:
    if (chosen := view.chosen) is None:
        best = None if view.goal.other_objectives else view.winner
        return Winner(view.space.params(view.best_point(best))) if best else None
    if chosen.candidate == BASELINE_ID:
        return Winner(view.baseline.setup.params, chosen.changes) if view.baseline else None
    candidate = view.candidates[chosen.candidate]
    point = view.point_at(candidate, candidate.levels.index(chosen.level))
    return Winner(view.space.params(point), chosen.changes)
