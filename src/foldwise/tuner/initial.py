"""Read the `initial` argument, in any of its forms."""

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from foldwise import checks
from foldwise.record import Problem, Record
from foldwise.results import Results
from foldwise.space import Point, Space
from foldwise.space.parameters import is_number
from foldwise.space.values import native, show
from foldwise.store import Store

Scored = tuple[dict[str, Any], float]


@dataclass
class Earlier:
    """Earlier work, sorted by how far it can be trusted."""

    #: Searches of this very problem, the newest first. Their scores count.
    records: list[Record] = field(default_factory=list)
    #: Scores of unknown or other origin, where higher is better. They only guide.
    guides: list[tuple[Point, float]] = field(default_factory=list)
    #: Points to try before the strategy proposes any.
    first: list[Point] = field(default_factory=list)
    #: How many scored points lie outside the space.
    left_out: int = 0

    def guide(self, space: Space, scored: list[Scored]) -> "Earlier":
        distinct: dict[Point, float] = {}
        for params, score in scored:
            if (point := _nearest_type(space, params)) is None:
                self.left_out += 1
            elif math.isfinite(score):
                distinct.setdefault(point, score)
        self.guides = sorted(distinct.items(), key=lambda pair: -pair[1])
        # A guide cannot win, so the best one is scored here before anything else.
        self.first += [point for point, _ in self.guides[:1]]
        return self


def read_initial(initial: Any, space: Space, problem: Problem, name: str | None) -> Earlier:
    """Sort what `initial` holds."""
    sign = 1 if problem.direction == "maximize" else -1
    initial = getattr(initial, "results_", initial)
    if initial is None:
        return Earlier()
    if isinstance(initial, Results):
        return _from_records([initial.record], space, problem)
    if isinstance(initial, str | os.PathLike):
        return _from_records(_stored(initial, problem, name), space, problem)
    if hasattr(initial, "cv_results_"):
        table = initial.cv_results_
        steering = [f"mean_test_{m}" for m in (problem.metric, initial.refit, "score")]
        column = _column(steering, list(table))
        # scikit-learn's scores are all higher for better, whichever way this search runs.
        return Earlier().guide(space, list(zip(table["params"], table[column], strict=True)))
    if isinstance(initial, pd.DataFrame):
        return _from_frame(initial, space, problem, sign)
    points = [initial] if isinstance(initial, Mapping) else initial
    if isinstance(points, Sequence) and all(isinstance(point, Mapping) for point in points):
        return Earlier(first=[_required(space, dict(params)) for params in points])
    raise ValueError(
        "initial must be a Results, a store's path, a fitted search, a DataFrame or a list of "
        f"parameter dicts; got {initial!r}."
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
    history = records[0].history
    scored = [
        (history.space.params(candidate.point), float(score))
        for candidate, score in zip(history.candidates, history.estimates(), strict=True)
        if candidate.status in ("complete", "dropped")
    ]
    if history.direction != problem.direction and history.metric == (problem.metric or "score"):
        # The same quantity, sought the other way.
        scored = [(params, -score) for params, score in scored]
    return Earlier().guide(space, scored)


def _column(wanted: list[str], columns: list[Any]) -> str:
    for name in wanted:
        if name in columns:
            return name
    raise ValueError(f"initial has no column of scores. Name one {wanted[-1]!r}; it has {columns}.")


def _from_frame(frame: pd.DataFrame, space: Space, problem: Problem, sign: int) -> Earlier:
    """A table of ours, `cv_results_`, Optuna's trials, or plain columns named as the parameters."""
    columns = {
        name: column
        for name in space.names
        for column in (name, f"params_{name}", f"param_{name}")
        if column in frame
    }
    if not columns:
        raise ValueError(
            f"initial has no column for any of {space.names}; it has {list(frame.columns)}. Name "
            "them as the parameters, with or without 'param_' in front."
        )
    for column, done in (("state", "COMPLETE"), ("status", "complete")):
        if column not in columns.values() and column in frame and (frame[column] == done).any():
            frame = frame[frame[column] == done]
    rows = [
        {name: row[column] for name, column in columns.items() if not _absent(row[column])}
        for row in frame.to_dict("records")
    ]
    metric = problem.metric
    wanted = [f"mean_{metric}", f"mean_test_{metric}", f"values_{metric}", metric or "mean"]
    wanted += ["mean", "mean_test_score", "value", "score"]
    others = [column for column in frame.columns if column not in columns.values()]
    if not others:
        return Earlier(first=[_required(space, params) for params in rows])
    scores = frame[_column(wanted, others)].astype(float) * sign
    return Earlier().guide(space, list(zip(rows, scores, strict=True)))


def _absent(value: Any) -> bool:
    return value is pd.NA or (isinstance(value, float) and math.isnan(value))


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
