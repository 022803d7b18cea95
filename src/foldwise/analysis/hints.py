"""What a user might change before the next search."""

import re
from typing import Any

import numpy as np
import pandas as pd

from foldwise.analysis.rows import Row
from foldwise.analysis.snapshot import Snapshot
from foldwise.core.forecast import STRONG
from foldwise.space import Space
from foldwise.space import values as plain
from foldwise.space.parameters import Listed, Parameter, is_number
from foldwise.text import count

#: The share of a range, at either end, that counts as its edge.
_EDGE = 0.02
_LEAST_TRAINING_RUNS = 5
_SHARES = "subsample|colsample_|max_features|max_samples|ratio|fraction|threshold|dropout|momentum"
_PENALTIES = "alpha|lambda|gamma|l1|l2|regulari|decay|strength|temperature|epsilon|min_"
_COUNTS = r"min_|max_|n_|num_|depth|degree|leaves|layers|size|width|iterations|^[kp]$"
#: A penalty on a tree's leaves has almost no effect at this size.
_TREE_PENALTIES, _NEGLIGIBLE = "reg_alpha|reg_lambda|lambda_l[12]|l2_regularization", 1e-3
#: Patterns for the names of params that cannot go beyond a bound, by the end and the bound.
_NATURAL_BOUNDS = {
    ("lower", 0): f"{_SHARES}|{_PENALTIES}|{_COUNTS}",
    ("lower", 1): _COUNTS,
    ("lower", 2): "min_samples_split|num_leaves|max_leaf_nodes|n_clusters",
    ("upper", 1): _SHARES,
    ("upper", 100): "percentile",
    ("upper", 255): "max_bins",
}


def hints(snapshot: Snapshot, winner: Row) -> list[str]:
    found = _unfinished_ahead(snapshot) + _ceiling(winner)
    found += _opposite_reports(snapshot) or _useless_reports(snapshot)
    return found + _without_short_cut(snapshot) + _edges(snapshot.space, winner)


def _unfinished_ahead(snapshot: Snapshot) -> list[str]:
    """Return a hint if the search ended while an unfinished candidate was ahead of the winner."""
    unfinished = np.array([row.candidate.status == "pending" for row in snapshot.rows])
    ahead = snapshot.sign * (snapshot.estimates - snapshot.estimates[snapshot.best]) > 0
    ahead &= ~(snapshot.misses_limits | snapshot.is_preview)
    if not (n := int((unfinished & ahead & (snapshot.status == "dropped")).sum())):
        return []
    return [
        f"The search ended with {count(n, 'unfinished candidate')} ahead of the winner. Resume it "
        "with a larger budget to finish them."
    ]


def _opposite_reports(snapshot: Snapshot) -> list[str]:
    """Return a hint if training runs report, say, a loss while an accuracy is maximised."""
    scores = (score for row in snapshot.rows for _, score in row.folds.values() if not score.error)
    pairs = [(s.curve.values[-1], s.metrics[snapshot.metric]) for s in scores if s.curve]
    table = pd.DataFrame(pairs, dtype=float)
    if len(pairs) < _LEAST_TRAINING_RUNS or not table.corr("spearman").iloc[0, 1] < -0.8:
        return []
    return [
        "The values that runs report fall as their scores rise, so they do not predict the score "
        "and cannot guide pruning. Report the score itself, or negate what you report."
    ]


def _useless_reports(snapshot: Snapshot) -> list[str]:
    forecast = snapshot.forecast
    if not (forecast and forecast.rungs and forecast.n_whole_runs > _LEAST_TRAINING_RUNS):
        return []
    if forecast.strengths.any():
        return []
    if forecast.relevance < STRONG:
        return [
            "The values that runs report do not predict the score, so the default pruning ends no "
            "run by them. Report the score itself."
        ]
    return [
        f"The values that runs report up to step {forecast.rungs[-1]:g} do not predict the score, "
        "so the default pruning now ends no run by them."
    ]


def _without_short_cut(snapshot: Snapshot) -> list[str]:
    fits = {fit for row in snapshot.rows for fit, s in row.folds.values() if s.without_short_cut}
    if not fits:
        return []
    return [
        f"In {count(len(fits), 'fit')}, each number of trees was fitted on its own, as the first "
        "trees of a larger model predicted otherwise. That cost time, and changed no score."
    ]


def _ceiling(row: Row) -> list[str]:
    n_at_ceiling = sum(score.at_ceiling for _, score in row.folds.values())
    if 2 * n_at_ceiling <= len(row.folds):
        return []
    return [
        f"On {n_at_ceiling} of {count(len(row.folds), 'fold')} the winner reached its ceiling of "
        f"rounds before it could stop early. Raise {row.candidate.levels.rounds_parameter}."
    ]


def _edges(space: Space, row: Row) -> list[str]:
    hints, levels = [], row.candidate.levels
    for dimension, code in zip(space.dimensions, row.point, strict=True):
        # A forest is always grown to the top of its range, where more trees no longer help.
        if dimension.name in (levels.rounds_parameter, levels.prefers_top and levels.parameter):
            continue
        if dimension.name is None or code is None:
            continue
        if (edge := _edge(dimension.parameter, code)) and not _is_natural(dimension.name, *edge):
            value = plain.label(dimension.parameter.value(code))
            where = f"{dimension.name} = {value} is at the {edge[0]} edge of its range."
            hints.append(f"{where} Widen it if you can.")
    return hints


def _edge(parameter: Parameter, code: float) -> tuple[str, Any] | None:
    """Return the end of its range that a value lies at, and the bound there; or None."""
    if parameter.size is not None and parameter.size < 3:
        return None
    at: Any = code
    if isinstance(parameter, Listed):
        low, high = 0, len(parameter.values) - 1
        bounds = [parameter.values[0], parameter.values[-1]]
        if all(map(is_number, parameter.values)):
            at, bounds = parameter.value(code), [min(parameter.values), max(parameter.values)]
            low, high = bounds
        elif parameter.nominal:
            return None
    else:
        low, high = parameter.from_unit(np.array([_EDGE, 1 - _EDGE]))
        bounds = list(map(parameter.value, parameter.from_unit(np.array([0.0, 1.0]))))
    return ("lower", bounds[0]) if at <= low else ("upper", bounds[1]) if at >= high else None


def _is_natural(name: str, end: str, bound: Any) -> bool:
    """Return whether a param's name shows that its range cannot be widened at this bound."""
    if not is_number(bound):
        # None means no limit, as for a depth.
        return bound is None
    own_name = name.rpartition("__")[2]
    if end == "lower" and bound <= _NEGLIGIBLE and re.fullmatch(_TREE_PENALTIES, own_name):
        return True
    # A count of 1 can go no lower, but a weight of 1.0 can.
    if end == "lower" and bound > 0 and type(bound) is not int:
        return False
    pattern = _NATURAL_BOUNDS.get((end, round(bound, 9)))
    return bool(pattern and re.search(pattern, own_name))
