"""What was tuned, by which metric, when, and with which versions."""

import copy
import datetime
from typing import Any

from foldwise.core import events
from foldwise.core.record import Record

#: The packages whose versions are shown. The others are recorded too.
_PACKAGES = ("python", "foldwise", "sklearn", "xgboost", "lightgbm", "catboost", "torch", "numpy")


def metric_name(record: Record) -> str:
    """Return the objective's metric as people read it, which is "score" only if it has no name."""
    metric = record.view.goal.metric or "score"
    return (metric == "score" and record.problem.provenance.get("metric")) or metric


def provenance_of(record: Record) -> dict[str, Any]:
    # The log of a search that continues another starts with the runs of that other search.
    starts = [e for e in record.view.log if isinstance(e, events.Started)]
    own_start = next((e for e in reversed(starts) if e.new_budget), starts[0])
    times = {"started": own_start.time, "updated": record.checkpoint.saved_at or starts[-1].time}
    dates = {
        name: None if time is None else datetime.datetime.fromtimestamp(time).astimezone()
        for name, time in times.items()
    }
    return dates | copy.deepcopy(record.problem.provenance)


def subject_of(record: Record) -> str:
    """Return the search's name, or else the name of its estimator or objective."""
    facts = record.problem.provenance
    return str(record.name or facts.get("estimator") or facts.get("objective") or "Search")


def describe_origin(record: Record) -> dict[str, str]:
    """Return a line of text, by heading, on what was tuned, when, and with which versions."""
    facts, lines = provenance_of(record), {}
    dates = [f"{v} {facts[v]:%Y-%m-%d %H:%M %Z}" for v in ("started", "updated") if facts[v]]
    if "objective" in facts:
        lines["Objective"] = facts["objective"]
    if "estimator" in facts:
        columns = "" if facts["n_columns"] is None else f" and {facts['n_columns']:,} columns"
        lines["Estimator"] = facts["estimator"]
        lines["Data"] = f"{facts['n_rows']:,} rows{columns}, split by {facts['splitter']}"
    if dates:
        lines["When"] = ", ".join(dates)
    lines["Strategy"] = record.strategy.text
    if versions := facts.get("versions"):
        lines["Versions"] = ", ".join(f"{n} {versions[n]}" for n in _PACKAGES if n in versions)
    return lines


def has_former_order(record: Record) -> bool:
    """Return whether a search began before 0.4, when each level's row followed its candidate's.

    Such a search keeps that order, so that its rows keep the numbers that its reports gave them.
    """
    return record.problem.provenance.get("versions", {}).get("foldwise", "0.3.0") == "0.3.0"
