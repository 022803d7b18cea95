"""The leaders, the front and the limits, as text for the terminal and the report."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foldwise.analysis.snapshot import Snapshot
from foldwise.analysis.tables import standard_error
from foldwise.core.goal import Goal, dominates
from foldwise.space import values as plain
from foldwise.text import rounded, with_error

MOST_LISTED = 8


def pareto_table(snapshot: Snapshot, table: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Return the front's rows of the table, with their params and a column for each metric."""
    rows = [snapshot.rows[i] for i in snapshot.front]
    front = table.loc[snapshot.front].drop(columns=[f"mean_{m}" for m in metrics], errors="ignore")
    for place, metric in enumerate(dict.fromkeys([*snapshot.goal.metrics, *metrics]), start=1):
        name = f"mean_{metric}" if metric in (*table, "params") else metric
        front.insert(place, name, np.array([np.mean(row.scores(metric)) for row in rows]))
    return front.assign(params=[_unshared(row.params) for row in rows])


def _unshared(params: dict[str, Any]) -> dict[str, Any]:
    # Building a model sets params on a choice that is an estimator, so each row needs a copy.
    return {name: copy.deepcopy(v) if hasattr(v, "set_params") else v for name, v in params.items()}


def describe(goal: Goal, outcomes: np.ndarray) -> str:
    means = goal.by_metric(outcomes)
    return ", ".join(f"{name} {mean:.4g}" for name, mean in means.items())


def even_sample(snapshot: Snapshot, most: int = MOST_LISTED) -> list[int]:
    """Return evenly spaced rows of the front, with its two ends and any winner."""
    front = snapshot.front
    places = set(np.linspace(0, len(front) - 1, min(most, len(front))).round().tolist())
    return [row for i, row in enumerate(front) if i in places or row == snapshot.winner]


def limit_facts(snapshot: Snapshot, winner: int) -> list[str]:
    facts = []
    for limit in snapshot.goal.limits:
        scores = np.array(snapshot.rows[winner].scores(limit.metric))
        error = standard_error(scores)
        fact = f"It meets the limit {limit}, with {rounded(scores.mean(), error)}"
        if limit.sign * (scores.mean() - limit.bound) < error and np.ptp(scores):
            fact += f", but by less than its standard error of {rounded(error, error)}"
            fact += ". It may miss on new data"
        facts.append(f"{fact}.")
    return facts


def nearest_miss(snapshot: Snapshot) -> str | None:
    """Return a sentence on the row that misses the limits by least, or None if none misses."""
    if not len(missed := np.flatnonzero(snapshot.status == "infeasible")):
        return None
    nearest = missed[snapshot.goal.shortfall(snapshot.outcomes[missed]).argmin()]
    scores = describe(snapshot.goal, snapshot.outcomes[nearest])
    params = plain.show(snapshot.rows[nearest].shown)
    return f"The nearest miss is candidate {nearest}, with {scores} ({params})."


def no_feasible_candidate(goal: Goal) -> str:
    return f"No candidate meets the limits: {', '.join(map(str, goal.limits))}."


def baseline_name(snapshot: Snapshot) -> str:
    return "champion" if snapshot.has_champion else "untuned model"


def at_threshold(snapshot: Snapshot) -> str:
    """Return the words that follow the baseline's scores, if a threshold was chosen for it."""
    threshold = snapshot.baseline_threshold
    return "" if threshold is None else f" at a threshold of {threshold:.4g}"


def baseline_fact(snapshot: Snapshot) -> str | None:
    """Return a sentence on the baseline if the goal makes a test on one score meaningless."""
    goal, outcomes = snapshot.goal, snapshot.baseline_outcomes
    if goal.is_plain or outcomes is None:
        return None
    fact = f"The {baseline_name(snapshot)} has {describe(goal, outcomes)}{at_threshold(snapshot)}"
    if goal.shortfall(outcomes) > 0:
        return f"{fact}, and so misses the limits."
    if not snapshot.front:
        return f"{fact}, and so meets the limits. Keep it, or widen the space to it."
    if not goal.other_objectives:
        return None
    n = len(goal.objectives)
    n_better = int(dominates(snapshot.outcomes[snapshot.front, :n], outcomes[:n]).sum())
    return f"{fact}, and is dominated by {n_better or 'none'} of the front."


@dataclass(frozen=True)
class Leaders:
    title: str
    columns: list[str]
    rows: list[list[str]]


def leaders_of(snapshot: Snapshot, n: int) -> Leaders:
    """Return the best n rows, or a sample of the front, as text without constant params."""
    title, places = "The leaders", snapshot.leaders(n)
    if snapshot.goal.other_objectives:
        places = even_sample(snapshot, n)
        title = "The front" if len(places) == len(snapshot.front) else "Along the front"
    rows = [snapshot.rows[i] for i in places]
    constant = set(snapshot.space.names) - set(snapshot.names.varied)
    names = [n for n in dict.fromkeys(n for row in rows for n in row.params) if n not in constant]
    metrics, cells = snapshot.goal.metrics, []
    for place, row in zip(places, rows, strict=True):
        by_metric = (np.array(row.scores(metric)) for metric in metrics)
        means = [with_error(scores.mean(), standard_error(scores)) for scores in by_metric]
        params = [plain.label(row.shown[name]) if name in row.params else "" for name in names]
        cells.append([str(place) if row.is_in_space else baseline_name(snapshot), *means, *params])
    columns = ["candidate", snapshot.metric_name, *metrics[1:], *map(snapshot.names.short, names)]
    return Leaders(title, columns, cells)
