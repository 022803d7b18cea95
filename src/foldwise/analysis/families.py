"""The table of each model family's best score and cost."""

from typing import Any

import numpy as np
import pandas as pd

from foldwise.analysis.snapshot import Snapshot
from foldwise.space import Point, Space
from foldwise.space import values as plain
from foldwise.space.parameters import Listed

_COLUMNS = ["family", "best_score", "status", "candidate", "best_params"]
_COLUMNS += ["n_candidates", "n_fits", "fit_time"]


def family_table(snapshot: Snapshot) -> pd.DataFrame:
    space = snapshot.space
    members: dict[str, list[int]] = {}
    if space.picks_family:
        members = {name: [] for name in _names(space)}
    names = list(members)
    for i, row in enumerate(snapshot.rows):
        if snapshot.has_champion and not row.is_in_space:
            name = "champion"
        else:
            name = names[int(row.point[0] or 0)] if names else _name_by_objects(space, row.point)
        members.setdefault(name, []).append(i)
    records = [{"family": name} | _record(snapshot, rows) for name, rows in members.items()]
    table = pd.DataFrame(records, columns=_COLUMNS).astype({"candidate": "Int64"})
    table = table.sort_values("best_score", ascending=snapshot.sign < 0, kind="stable")
    # Complete rows go first, since a dropped row's estimate may lie above the winner's score.
    table = table.sort_values("status", key=lambda status: status != "complete", kind="stable")
    return table.reset_index(drop=True)


def _names(space: Space) -> list[str]:
    """Return a name for each family: its model, or else its other params that have one value."""
    names = []
    for number, family in enumerate(space.families):
        fixed = {n: p.values[0] for n, p in family.items() if isinstance(p, Listed) and p.size == 1}
        shown = space.shown(fixed)
        objects = ", ".join(shown[n] for n, value in fixed.items() if not plain.is_data(value))
        names.append(objects or plain.show(shown) or f"family {number}")
    return [name if names.count(name) == 1 else f"{name} ({i})" for i, name in enumerate(names)]


def _name_by_objects(space: Space, point: Point) -> str:
    """Name a point's family by its choices among estimators, such as SVC() or "passthrough"."""
    (family,), params = space.families, space.shown(space.params(point))
    names = [name for name in params if not plain.is_data(getattr(family[name], "values", ()))]
    return ", ".join(plain.label(params[name]) for name in names) or "all"


def _record(snapshot: Snapshot, rows: list[int]) -> dict[str, Any]:
    candidates = {snapshot.rows[i].candidate for i in rows}
    fits = [fit for c in candidates for fit in c.fits if fit.result]
    record: dict[str, Any] = {
        "status": "failed" if "failed" in snapshot.status[rows] else "untried",
        "n_candidates": len(candidates),
        "n_fits": len(fits),
        "fit_time": float(np.nansum([fit.fit_time for fit in fits])),
    }
    scores = snapshot.sign * snapshot.estimates
    if scored := [i for i in rows if not np.isnan(scores[i])]:
        can_win, misses = snapshot.can_win, snapshot.misses_limits
        best = max(scored, key=lambda i: (can_win[i], not misses[i], scores[i]))
        record |= {
            "best_score": snapshot.estimates[best],
            "status": snapshot.rows[best].status,
            "candidate": best,
            "best_params": dict(snapshot.rows[best].params),
        }
    return record
