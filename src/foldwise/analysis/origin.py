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


def describe_origin(record: Record) -> list[str]:
    """A few lines of plain text."""
    facts = provenance_of(record)
    first = "Search" if record.id is None else f"Search {record.id}"
    for verb in ("started", "updated"):
        if facts[verb] is not None:
            first += f", {verb} {facts[verb]:%Y-%m-%d %H:%M %Z}"
    lines = [first]
    if "objective" in facts:
        lines.append(f"Objective: {facts['objective']}")
    if "estimator" in facts:
        columns = "" if facts["n_columns"] is None else f" and {facts['n_columns']:,} columns"
        lines.append(f"Estimator: {facts['estimator']}, on {facts['n_rows']:,} rows{columns}")
        lines.append(f"Splitter: {facts['splitter']}")
    lines.append(f"Strategy: {record.strategy.text}")
    if versions := facts.get("versions"):
        shown = [f"{name} {versions[name]}" for name in _SHOWN if name in versions]
        lines.append(f"Versions: {', '.join(shown)}")
    return lines
