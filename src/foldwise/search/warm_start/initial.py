"""Read the `initial` argument, in any of its forms."""

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from foldwise import checks
from foldwise.core.events import Guided
from foldwise.core.record import Problem, Record
from foldwise.errors import warn
from foldwise.search.options import Options
from foldwise.search.plan import Plan
from foldwise.search.resume import stored
from foldwise.search.resume.evidence import Evidence
from foldwise.search.warm_start import foreign, partial
from foldwise.search.warm_start.foreign import Table
from foldwise.search.warm_start.locating import adapted, is_baseline, locate_loosely
from foldwise.search.warm_start.winner import Winner, winner_of
from foldwise.space import Point, Space
from foldwise.space.values import show
from foldwise.store import Present, Reader

_FEW_CANDIDATES = 10


@dataclass
class Earlier:
    """Earlier work, sorted by how far it can be trusted."""

    #: Searches of the same problem, the newest first. Their scores count.
    records: list[Record] = field(default_factory=list)
    #: Scores of another or an unknown problem. They suggest points to try, but cannot win.
    guides: Guided = field(default_factory=lambda: Guided((), ()))
    #: The points that the user has named, and the guides that are to be scored here. Both are
    #: tried before the strategy proposes any.
    named: list[Point] = field(default_factory=list)
    first: list[Point] = field(default_factory=list)
    #: The named points again, with None for each param that the user left out.
    given: list[Point] = field(default_factory=list)
    #: How many scored points lie outside the space.
    left_out: int = 0
    #: Whether `initial` holds the params of a baseline that lies outside the space.
    names_baseline: bool = False


def read_initial(
    present: Present, options: Options, plan: Plan, evidence: Evidence | None
) -> Earlier:
    """Return what `initial` holds, sorted by how far it can be trusted."""
    space, problem = present.space, present.problem
    initial = getattr(options.initial, "results_", options.initial)
    if initial is None:
        return Earlier()
    if isinstance(record := getattr(initial, "record", None), Record):
        return _from_lineages([[record]], space, problem, options, plan, evidence)
    if isinstance(initial, str | os.PathLike):
        lineages = _stored(initial, present, options, plan)
        return _from_lineages(lineages, space, problem, options, plan, evidence)
    table = _as_table(initial, space, problem)
    table.params = [plan.as_candidate(params) for params in table.params]
    others = [params for params in table.params if not is_baseline(params, space, plan)]
    if table.scores is None:
        pairs = [_completed(space, params, plan) for params in others]
        earlier = Earlier(named=[point for point, _ in pairs], given=[given for _, given in pairs])
    else:
        earlier = _as_guides(table, space)
        earlier.left_out -= len(table.params) - len(others)
        if hasattr(initial, "best_params_"):
            earlier = _with_winner(earlier, Winner(initial.best_params_), space, plan)
    earlier.names_baseline = len(others) < len(table.params)
    return earlier


def _as_table(initial: Any, space: Space, problem: Problem) -> Table:
    if hasattr(initial, "cv_results_"):
        return foreign.from_sklearn(initial, space.names, problem.goal)
    if hasattr(initial, "get_trials") and hasattr(initial, "directions"):
        return foreign.from_study(initial, problem.goal)
    if isinstance(initial, pd.DataFrame):
        return foreign.from_frame(initial, space.names, problem.goal)
    points = [initial] if isinstance(initial, Mapping) else initial
    if isinstance(points, Sequence) and all(isinstance(point, Mapping) for point in points):
        return Table([dict(params) for params in points])
    raise ValueError(
        "initial must be a Results, a store's path, a fitted search, an Optuna study, a DataFrame "
        f"or a list of parameter dicts; got {initial!r}."
    )


def _stored(
    path: str | os.PathLike[str], present: Present, options: Options, plan: Plan
) -> list[list[Record]]:
    """Return the searches that may be of this problem, by lineage, or else the latest search."""
    problem = present.problem
    with contextlib.closing(Reader(path, present=present)) as store, store.transaction():
        headers = store.headers()
        headers = [header for header in headers if header.name == options.name] or headers
        same = [h for h in headers if stored.may_be_same(problem, h.problem, options, plan)]
        same.sort(key=lambda header: not problem.has_fingerprint_of(header.problem))
        lineages = stored.by_lineage(same or headers[:1])[: stored.MOST_CHECKED]
        return [[store.read(h) for h in store.not_superseded(group)] for group in lineages]


def _from_lineages(
    lineages: list[list[Record]],
    space: Space,
    problem: Problem,
    options: Options,
    plan: Plan,
    evidence: Evidence | None,
) -> Earlier:
    difference = ""
    for records in lineages:
        if stored.may_be_same(problem, records[0].problem, options, plan):
            verdict = stored.judge(records, None, problem, evidence)
            # A search without scores passes too, since it has none that could be wrong.
            if not verdict.difference:
                return Earlier(records)
            difference = difference or verdict.difference
    if not lineages:
        return Earlier()
    if not difference and stored.changed_files(last := lineages[0][0].problem, options):
        difference = stored.what_changed(last, problem, options)
    if difference and problem.has_fingerprint_of(lineages[0][0].problem):
        warn(
            f"The scores in initial suggest points to try, but cannot win: {difference}. If they "
            'still hold, pass resume="trust".'
        )
    return guides_from(lineages[0][0], space, problem, plan)


def guides_from(record: Record, space: Space, problem: Problem, plan: Plan) -> Earlier:
    """Return another problem's scores as guides, with its winner to be scored first."""
    earlier = _scores_as_guides(record, space, problem)
    if record.view.goal.direction != problem.goal.direction:
        return earlier
    return _with_winner(earlier, winner_of(record.view), space, plan)


def _with_winner(earlier: Earlier, winner: Winner | None, space: Space, plan: Plan) -> Earlier:
    if winner is None:
        return earlier
    point, place = winner.locate(space, plan)
    others = [each for each in earlier.first if each != point]
    first = [point, *others] if point and place == point else others
    return replace(earlier, guides=replace(earlier.guides, winner=place), first=first)


def _scores_as_guides(record: Record, space: Space, problem: Problem) -> Earlier:
    """Return a search's scores as guides. One with few scores passes on its own guides."""
    view = record.view
    scored = [c for c in view.candidates if c.status in ("complete", "dropped")]
    same_direction = view.goal.direction == problem.goal.direction
    if len(scored) < min(len(view.guides.points), _FEW_CANDIDATES):
        params = [view.space.params(point) for point in view.guides.points]
        known = view.guides.direction_known and same_direction
        return _as_guides(Table(params, list(view.guides.scores), known), space)
    table = Table(
        [view.space.params(view.best_point(candidate)) for candidate in scored],
        view.estimates([candidate.id for candidate in scored]).tolist(),
        # A search in the other direction may seek the same quantity, or its negative.
        direction_known=same_direction,
    )
    earlier = _as_guides(table, space)
    # The best score may be that of a candidate that cannot win, misses a limit, or is only one end
    # of a front.
    members = view.ranking.front if view.goal.other_objectives else []
    members = members or [(c, c.best_level) for c in filter(None, [view.winner])]
    if view.provisional or not view.goal.is_plain:
        sample = members[:: len(members) // _FEW_CANDIDATES + 1]
        points = (space.locate(view.space.params(view.point_at(*member))) for member in sample)
        earlier.first = list(filter(None, points)) or earlier.first
    return earlier


def _as_guides(table: Table, space: Space) -> Earlier:
    earlier = Earlier()
    distinct: dict[Point, float] = {}
    for params, score in zip(table.params, table.scores or [], strict=True):
        if (point := locate_loosely(space, params)) is None:
            earlier.left_out += 1
        elif math.isfinite(score):
            distinct.setdefault(point, float(score))
    points = sorted(distinct, key=lambda point: -distinct[point])
    scores = tuple(distinct[point] for point in points)
    earlier.guides = Guided(tuple(points), scores, table.direction_known)
    # A guide cannot win, so the best one is scored here before anything else. If the best could
    # be at either end, both ends are, and their scores tell which it is.
    earlier.first = points[:1]
    if not table.direction_known and len(set(scores)) > 1:
        earlier.first.append(points[-1])
    return earlier


def _completed(space: Space, params: dict[str, Any], plan: Plan) -> tuple[Point, Point]:
    """Return the point for params that may be partial, and that point with only what they name."""
    if point := locate_loosely(space, params):
        return point, point
    named = {name: value for name, value in adapted(space, params).items() if name in params}
    _check_names(space, named, "initial")
    if (pair := partial.completed(space, named, plan.own_params())) is None:
        remedy = "Give values within their ranges, conditions and the constraint"
        raise _not_in_space(space, params, "initial", remedy)
    return pair


def required_point(space: Space, params: dict[str, Any], argument: str) -> Point:
    _check_names(space, adapted(space, params), argument)
    if (point := locate_loosely(space, params)) is None:
        remedy = "Give every active parameter, within its range and the constraint"
        raise _not_in_space(space, params, argument, remedy)
    return point


def _check_names(space: Space, params: dict[str, Any], argument: str) -> None:
    for name in params:
        checks.one_of(f"parameter in {argument}", name, space.names)


def _not_in_space(space: Space, params: dict[str, Any], argument: str, remedy: str) -> ValueError:
    return ValueError(
        f"{argument} has the candidate ({show(params)}), which is not in the space"
        f"{_out_of_range(space, params)}. {remedy}, or widen the space."
    )


def _out_of_range(space: Space, params: dict[str, Any]) -> str:
    """Return a clause on the first value that no family of the space allows, if there is one."""
    for name, value in params.items():
        ranges = [family[name] for family in space.families if name in family]
        if ranges and value is not None and all(each.code(value) is None for each in ranges):
            return f": {name} must lie in {ranges[0]!r}"
    return ""
