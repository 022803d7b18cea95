"""Convert a store of format 3 to format 4. `migration` first brings formats 1 and 2 to 3."""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable
from typing import Any

from foldwise.core import events
from foldwise.core.amend import Told
from foldwise.core.blobs import Blob, Splits
from foldwise.core.view import View
from foldwise.store import codec, tables
from foldwise.store.codec import Ancestry, Header

_KINDS = {
    "is_preview": "Preview",
    "is_forest": "Forest",
    "is_curve": "Rounds",
    "are_thresholds": "Thresholds",
}


def migrate(db: sqlite3.Connection, is_older: bool) -> None:
    """Convert the store. `is_older` means that its searches have just come from format 1 or 2."""

    def find_blob(digest: str) -> Blob:
        return Blob(digest, lambda: tables.read_blob(db, digest))

    for statement in tables.QUEUE_SCHEMA:
        db.execute(statement)
    for id, name, last_run, text in _rows(db, "searches"):
        data = json.loads(text)
        base = data.pop("base", None)
        if is_older or data["parts"] is None:
            data |= {"parts": {}, "has_old_fingerprints": True}
            if splits := data["splits"]:
                rows = (part for split in Splits("", find_blob(splits["blob"])) for part in split)
                data["provenance"]["n_rows"] = 1 + max(int(part.max(initial=0)) for part in rows)
        ancestry = _from_base(base) if base else Ancestry(n_old_tasks=_count_old_tasks(db, id))
        data |= {"ancestry": ancestry._asdict(), "column_sample": [], "files": {}}
        tables.replace_row(db, "searches", id, name, last_run, codec.dumps(data))
    _remove_screenings(db)
    _rewrite(db, "events", "WHERE kind = 'Proposed'", _name_kind_of_levels)
    _rewrite(db, "events", "WHERE kind = 'Issued'", _name_stop_rule)
    _rewrite(db, "checkpoints", "", _update_checkpoint)
    headers = tables.read_headers(db, find_blob)
    n_searches = Counter(header.lineage for header in headers)
    for header in reversed(headers):
        if n_searches[header.lineage] > 1 and header.problem.fingerprints[0].startswith("tuner:"):
            _share_results(db, header, find_blob)


def _from_base(base: dict[str, Any]) -> Ancestry:
    superseded = [] if base["n_superseded"] is None else [(base["id"], base["n_superseded"])]
    return Ancestry(base["id"], base["n_shared"], superseded)


def _count_old_tasks(db: sqlite3.Connection, id: int) -> int:
    """Return the number of tasks that a search issued under format 1 or 2."""
    query = "SELECT kind, data FROM events WHERE search = ? AND kind IN ('Started', 'Issued')"
    # Migrated events come after a `Started` that has no time, and before the first that has one.
    count, is_old = 0, False
    for kind, text in db.execute(f"{query} ORDER BY number", (id,)):
        if kind == "Started" and json.loads(text)["time"] is not None:
            break
        is_old |= kind == "Started"
        count += is_old and kind == "Issued"
    return count


def _rows(db: sqlite3.Connection, table: str, where: str = "") -> list[tuple[Any, ...]]:
    return list(map(tables.checked, db.execute(f"SELECT * FROM {table} {where}")))


def _rewrite(db: sqlite3.Connection, table: str, where: str, change: Callable[[Any], None]) -> None:
    """Apply `change` to the JSON of each row that the `where` clause selects."""
    for *keys, text in _rows(db, table, where):
        change(data := json.loads(text))
        tables.replace_row(db, table, *keys, codec.dumps(data))


def _name_kind_of_levels(proposed: dict[str, Any]) -> None:
    """Replace format 3's flags, one for each kind of level, by the name of the kind."""
    if "parameter" in (levels := proposed.get("levels", {})):
        flagged = [name for flag, name in _KINDS.items() if levels.pop(flag, False)]
        proposed["levels"] = {"kind": next(iter(flagged), "Sizes")} | levels


def _name_stop_rule(issued: dict[str, Any]) -> None:
    if "watch" in issued:
        issued["stop_rule"] = issued.pop("watch")
    elif (thresholds := issued.pop("bars", None)) is not None:
        issued["stop_rule"] = {"steps": []} | ({} if "fronts" in thresholds else thresholds)


def _update_checkpoint(checkpoint: dict[str, Any]) -> None:
    for proposal in (each for each in checkpoint["queue"] if "is_preview" in each):
        proposal["is_preferred"] = proposal.pop("is_preview")


def _remove_screenings(db: sqlite3.Connection) -> None:
    """Remove format 3's screening fits, which used a share of the rows and were in no table."""
    query = """SELECT 1 FROM events WHERE kind = 'Proposed' AND data LIKE '%"shares":%'"""
    if not db.execute(query).fetchone():
        return
    rows = _rows(db, "searches")
    checkpoints = {id: tables.read_checkpoint(db, id) for id, *_ in rows}
    # Logs share their first events, so all are read before any is written.
    logs = {id: tables.read_log(db, id, range(n)) for id, (n, _) in checkpoints.items()}
    for id, name, last_run, text in rows:
        old = [(kind, json.loads(data)) for kind, data in logs[id]]
        if not any("shares" in data.get("levels", ()) for kind, data in old if kind == "Proposed"):
            continue
        new = _without_screenings(old)
        header, checkpoint = json.loads(text), json.loads(checkpoints[id][1]) | {"blocked": False}
        header["ancestry"] |= {"base": None, "n_shared": 0}
        db.execute("DELETE FROM events WHERE search = ?", (id,))
        tables.replace_row(db, "searches", id, name, last_run, codec.dumps(header))
        tables.replace_row(db, "checkpoints", id, len(new), codec.dumps(checkpoint))
        for number, (kind, data) in enumerate(new):
            tables.replace_row(db, "events", id, number, kind, codec.dumps(data))


def _without_screenings(log: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Return a log without its screening fits, which still count in `n_fits`.

    A candidate that was only screened keeps its share of the rows as a note.
    """
    new: list[tuple[str, Any]] = []
    tasks: dict[int, int] = {}
    shares: dict[int, float] = {}
    start: dict[str, Any] = {}
    for kind, data in log:
        if kind == "Started" and data.get("new_budget"):
            start = data
        elif kind == "Proposed" and data.get("levels", {}).pop("shares", None):
            data["n_folds"] = 1
        elif kind == "Issued" and "share" in data:
            shares[data["candidate"]] = data["share"]
        elif kind == "Issued":
            tasks[data["task"]] = len(tasks)
            shares.pop(data["candidate"], None)
        elif "share" in data:
            start["n_unlisted"] = start.get("n_unlisted", 0) + 1
        if "task" not in data:
            new.append((kind, data))
        elif data["task"] in tasks:
            new.append((kind, data | {"task": tasks[data["task"]]}))
    notes = ({"candidate": id, "notes": {"share_of_rows": share}} for id, share in shares.items())
    return [*new, *(("Noted", data) for data in notes)]


def _share_results(db: sqlite3.Connection, header: Header, find_blob: codec.FindBlob) -> None:
    """Copy a job queue's scores into the table `told`, for the other searches of its lineage.

    In format 3, a queue reread those searches for each job, so it may lack their latest results.
    """
    space = tables.read_space(db, header.id, None)
    view = View(space, header.problem.n_folds, header.problem.goal)
    for row in tables.read_log(db, header.id, range(tables.read_checkpoint(db, header.id)[0])):
        view.apply(codec.restore_event(*row, space, find_blob))
    for fit in view.fits:
        if isinstance(fit.result, events.Scored):
            params = space.shown(space.params(view.candidates[fit.candidate].point))
            tables.write_told(db, header.lineage, Told(params, fit.result, header.id))
