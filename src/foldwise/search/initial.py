"""Read the `initial` argument, in any of its forms."""

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from foldwise import checks
from foldwise.core.events import Guided
from foldwise.core.problem import Problem
from foldwise.core.record import Record
from foldwise.search import foreign
from foldwise.search.foreign import Table
from foldwise.search.plan import Plan
from foldwise.space import Point, Space
from foldwise.space.parameters import is_number
from foldwise.space.values import native, show
from foldwise.store import Store


@dataclass
class Earlier:
    """Earlier work, sorted by how far it can be trusted."""

    #: Searches of this very problem, the newest first. Their scores count.
    records: list[Record] = field(default_factory=list)
    #: Scores of unknown or other origin, which only guide.
    guides: Guided = field(default_factory=lambda: Guided((), ()))
    #: Points to try before the strategy proposes any.
    first: list[Point] = field(default_factory=list)
    #: How many scored points lie outside the space.
    left_out: int = 0


def read_initial(
    initial: Any, space: Space, problem: Problem, name: str | None, plan: Plan
) -> Earlier:
    """Sort what `initial` holds."""
    initial = getattr(initial, "results_", initial)
    if initial is None:
        return Earlier()
    if isinstance(record := getattr(initial, "record", None), Record):
        return _from_records([record], space, problem)
    if isinstance(initial, str | os.PathLike):
        return _from_records(_stored(initial, problem, name), space, problem)
    table = _as_table(initial, space, problem)
    table.params = [plan.as_candidate(params) for params in table.params]
    if table.scores is None:
        return Earlier(first=[_required(space, params) for params in table.params])
    return _as_guides(table, space)


def _as_table(initial: Any, space: Space, problem: Problem) -> Table:
    if hasattr(initial, "cv_results_"):
        return foreign.from_sklearn(initial, problem.goal)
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


def _stored(path: str | os.PathLike[str], problem: Problem, name: str | None) -> list[Record]:
    with contextlib.closing(Store(path)) as store, store.transaction():
        headers = store.headers()
        headers = [header for header in headers if header.name == name] or headers
        same = [header for header in headers if problem.same_as(header.problem)]
        return [store.read(header) for header in same or headers[:1]]


def _from_records(records: list[Record], space: Space, problem: Problem) -> Earlier:
    if not records or problem.same_as(records[0].problem):
        return Earlier(records)
    view = records[0].view
    scored = [c for c in view.candidates if c.status in ("complete", "dropped")]
    table = Table(
        [view.space.params(view.best_point(candidate)) for candidate in scored],
        view.estimates([candidate.id for candidate in scored]).tolist(),
        # A search in the other direction may seek the same quantity, or its negative.
        direction_known=view.goal.direction == problem.goal.direction,
    )
    return _as_guides(table, space)


def _as_guides(table: Table, space: Space) -> Earlier:
    earlier = Earlier()
    distinct: dict[Point, float] = {}
    for params, score in zip(table.params, table.scores or [], strict=True):
        if (point := _nearest_type(space, params)) is None:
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


def _nearest_type(space: Space, params: dict[str, Any]) -> Point | None:
    """Locate params that went through a table, where 3 becomes 3.0 and None goes missing."""
    if point := space.locate(params):
        return point
    for number, family in enumerate(space.families):
        codes: list[float | None] = [float(number)] if space.picks_family else []
        for dimension in space.dimensions[len(codes) :]:
            code = None
            if dimension.active(codes):
                value = native(params.get(dimension.name or ""))
                alike = [value, float(value), int(value)] if is_number(value) else [value]
                found = (dimension.parameter.code(v) for v in alike if v is value or v == value)
                if (code := next((code for code in found if code is not None), None)) is None:
                    break
            codes.append(code)
        else:
            given = {name for name, value in params.items() if value is not None}
            if given <= family.keys() and space.feasible(tuple(codes)):
                return tuple(codes)
    return None


def _required(space: Space, params: dict[str, Any]) -> Point:
    for name in params:
        checks.one_of("parameter in initial", name, space.names)
    if (point := _nearest_type(space, params)) is None:
        raise ValueError(
            f"initial has the candidate ({show(params)}), which is not in the space. Give every "
            "active parameter, within its range and the constraint, or widen the space."
        )
    return point
