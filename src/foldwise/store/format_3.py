"""Turn a store of format 3 into format 4. Formats 1 and 2 come here by way of `migration`."""

import json
import sqlite3
from collections import Counter
from typing import Any

from foldwise.core import events
from foldwise.core.amend import Told
from foldwise.core.blobs import Blob
from foldwise.core.splits import Splits
from foldwise.core.view import View
from foldwise.store import codec, tables
from foldwise.store.codec import Ancestry, Header


def migrate(db: sqlite3.Connection, is_older: bool) -> None:
    """`is_older` says that every search has only just come from format 1 or 2."""

    def find_blob(digest: str) -> Blob:
        return Blob(digest, lambda: tables.read_blob(db, digest))

    for statement in tables.QUEUE_SCHEMA:
        db.execute(statement)
    for id, name, last_run, text in map(
        tables.checked, db.execute("SELECT * FROM searches").fetchall()
    ):
        data = json.loads(text)
        base = data.pop("base", None)
        if is_older or data["parts"] is None:
            data |= {"parts": {}, "has_old_fingerprints": True}
            if splits := data["splits"]:
                rows = (part for split in Splits("", find_blob(splits["blob"])) for part in split)
                data["provenance"]["n_rows"] = 1 + max(int(part.max(initial=0)) for part in rows)
        ancestry = _from_base(base) if base else Ancestry(n_old_tasks=_count_old_tasks(db, id))
        data |= {"ancestry": ancestry._asdict(), "column_sample": [], "files": {}}
        row = tables.with_checksum(id, name, last_run, codec.dumps(data))
        db.execute("REPLACE INTO searches VALUES (?, ?, ?, ?, ?)", row)
    headers = tables.read_headers(db, find_blob)
    n_searches = Counter(header.lineage for header in headers)
    for header in reversed(headers):
        if n_searches[header.lineage] > 1 and header.problem.fingerprints[0].startswith("tuner:"):
            _share_results(db, header, find_blob)


def _from_base(base: dict[str, Any]) -> Ancestry:
    superseded = [] if base["n_superseded"] is None else [(base["id"], base["n_superseded"])]
    return Ancestry(base["id"], base["n_shared"], superseded)


def _count_old_tasks(db: sqlite3.Connection, id: int) -> int:
    """A migration knows no times, so its events follow a start without one, up to one with."""
    query = "SELECT kind, data FROM events WHERE search = ? AND kind IN ('Started', 'Issued')"
    count, is_old = 0, False
    for kind, text in db.execute(f"{query} ORDER BY number", (id,)):
        if kind == "Started" and json.loads(text)["time"] is not None:
            break
        is_old |= kind == "Started"
        count += is_old and kind == "Issued"
    return count


def _share_results(db: sqlite3.Connection, header: Header, find_blob: codec.FindBlob) -> None:
    """A queue of format 3 read its other searches anew for each job, and may lack their latest."""
    space = tables.read_space(db, header.id, None)
    view = View(space, header.problem.n_folds, header.problem.goal)
    for row in tables.read_log(db, header.id, range(tables.read_checkpoint(db, header.id)[0])):
        view.apply(codec.restore_event(*row, space, find_blob))
    for fit in view.fits:
        if isinstance(fit.result, events.Scored):
            params = space.shown(space.params(view.candidates[fit.candidate].point))
            tables.write_told(db, header.lineage, Told(params, fit.result, header.id))
