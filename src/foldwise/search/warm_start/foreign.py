"""Read earlier work that other tools have made: scikit-learn's searches, studies and tables."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from foldwise.core.goal import Goal


@dataclass
class Table:
    params: list[dict[str, Any]]
    #: None for points that have not been scored.
    scores: list[float] | None = None
    #: Whether higher scores are sure to be better. If not, that is only the likelier reading.
    direction_known: bool = True


def from_sklearn(search: Any, names: list[str], goal: Goal) -> Table:
    """Read a fitted scikit-learn search, whose scores are always higher for better."""
    table = search.cv_results_
    wanted = [f"mean_test_{metric}" for metric in (goal.metric, search.refit, "score")]
    params, scores = list(table["params"]), list(table[_column(wanted, list(table))])
    if "n_resources" not in table:
        return Table(params, scores)
    resource = getattr(search, "resource", None)
    if resource not in names:
        params = [{name: v for name, v in row.items() if name != resource} for row in params]
    return _after_halving(params, scores, list(table["iter"]))


def _after_halving(
    params: list[dict[str, Any]], scores: list[float], iterations: list[int]
) -> Table:
    """Return a halving search's rows, the last iteration first, with comparable scores.

    Scores on few rows or trees differ from later ones by more than the params do. So each earlier
    iteration is shifted, until its best score lies just below the best of the next.
    """
    order = sorted(range(len(params)), key=lambda row: -iterations[row])
    shifted, ceiling = list(scores), None
    for _, group in itertools.groupby(order, key=iterations.__getitem__):
        if not (rows := [row for row in group if math.isfinite(scores[row])]):
            continue
        best = max(scores[row] for row in rows)
        ceiling = best if ceiling is None else math.nextafter(ceiling, -math.inf)
        for row in rows:
            shifted[row] = ceiling - (best - scores[row])
    return Table([params[row] for row in order], [shifted[row] for row in order])


def from_study(study: Any, goal: Goal) -> Table:
    """Read the complete trials of an Optuna study, signed by the study's own direction."""
    names = study.metric_names or []
    if len(study.directions) > 1 and goal.metric not in names:
        raise ValueError(
            f"initial is a study with {len(study.directions)} objectives. Name them with "
            "study.set_metric_names, and give one of those names as metric=."
        )
    objective = names.index(goal.metric) if goal.metric in names else 0
    sign = 1 if study.directions[objective].name == "MAXIMIZE" else -1
    trials = [trial for trial in study.get_trials() if trial.state.name == "COMPLETE"]
    return Table([t.params for t in trials], [sign * t.values[objective] for t in trials])


def from_frame(frame: pd.DataFrame, names: list[str], goal: Goal) -> Table:
    """Read a foldwise table, `cv_results_`, Optuna's trials, or columns named as the params."""
    columns = {
        name: column
        for name in names
        for column in (name, f"params_{name}", f"param_{name}")
        if column in frame
    }
    if not columns:
        raise ValueError(
            f"initial has no column for any of {names}; it has {list(frame.columns)}. Name "
            "them as the parameters, with or without 'param_' in front."
        )
    others = [column for column in frame.columns if column not in columns.values()]
    for column, done in (("state", "COMPLETE"), ("status", "complete")):
        if column in others and (frame[column] == done).any():
            frame = frame[frame[column] == done]
    params = [
        {name: row[column] for name, column in columns.items() if not _absent(row[column])}
        for row in frame.to_dict("records")
    ]
    if not others:
        return Table(params)
    column = _score_column(others, goal.metric)
    scores = frame[column].astype(float)
    if {"iter", "n_resources"} <= set(others):
        return _after_halving(params, scores.tolist(), frame["iter"].tolist())
    if column.startswith("mean_test_"):
        return Table(params, scores.tolist())
    known = column == "mean" and frame.attrs.get("direction") == goal.direction
    return Table(params, (goal.sign * scores).tolist(), direction_known=known)


def _score_column(columns: list[Any], metric: str | None) -> str:
    prefixes = ("mean_", "mean_test_", "value_", "values_", "")
    wanted = [prefix + metric for prefix in prefixes] if metric else []
    wanted += ["mean", "mean_test_score", "value"]
    # Optuna adds the name of a study's metric to that of its column.
    named = [c for c in columns if str(c).startswith(("value_", "values_"))]
    if len(named) == 1:
        wanted += named
    return _column([*wanted, "score"], columns)


def _column(wanted: list[str], columns: list[Any]) -> str:
    for name in wanted:
        if name in columns:
            return name
    raise ValueError(f"initial has no column of scores. Name one {wanted[-1]!r}; it has {columns}.")


def _absent(value: Any) -> bool:
    return value is pd.NA or (isinstance(value, float) and math.isnan(value))
