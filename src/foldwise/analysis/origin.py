"""When a search ran, and on what."""

import copy
import datetime
from typing import Any

from foldwise.core import events
from foldwise.core.record import Record

#: The packages whose versions are shown. The others are recorded too.
_SHOWN = ("python", "foldwise", "sklearn", "xgboost", "lightgbm", "catboost", "torch", "numpy")


def provenance_of(record: Record) -> dict[str, Any]:
    # A search that continues another has that one's runs at the start of its log.
    starts = [e for e in record.view.log if isinstance(e, events.Started)]
    own_start = next((e for e in reversed(starts) if e.new_budget), starts[0])
    times = {"started": own_start.time, "updated": record.checkpoint.saved_at or starts[-1].time}
    dates = {
        name: None if time is None else datetime.datetime.fromtimestamp(time).astimezone()
        for name, time in times.items()
    }
    return dates | copy.deepcopy(record.problem.provenance)


def subject_of(record: Record) -> str:
    """Its name, or else what it tunes."""
    facts = record.problem.provenance
    return str(record.name or facts.get("estimator") or facts.get("objective") or "Search")


def describe_origin(record: Record) -> dict[str, str]:
    """A line of plain text under each of a few headings."""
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
        lines["Versions"] = ", ".join(f"{n} {versions[n]}" for n in _SHOWN if n in versions)
    return lines
