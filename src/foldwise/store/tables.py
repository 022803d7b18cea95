"""The tables of the present format, and how a record goes into them and comes out.

Every row ends in a checksum of its other columns, so that damage is never read as a result.
"""

import json
import sqlite3
import zlib
from collections.abc import Iterable
from typing import Any

from foldwise.core.blobs import Blob
from foldwise.core.record import Checkpoint, Record
from foldwise.core.view import View
from foldwise.space import Space
from foldwise.store import codec
from foldwise.store.codec import Base, FindBlob, Header

SCHEMA = (
    """CREATE TABLE searches (
        id INTEGER PRIMARY KEY, name TEXT, last_run INTEGER NOT NULL, header TEXT NOT NULL,
        checksum INTEGER NOT NULL)""",
    """CREATE TABLE spaces (
        search INTEGER PRIMARY KEY, data TEXT NOT NULL, checksum INTEGER NOT NULL)""",
    """CREATE TABLE events (
        search INTEGER, number INTEGER, kind TEXT NOT NULL, data TEXT NOT NULL,
        checksum INTEGER NOT NULL, PRIMARY KEY (search, number)) WITHOUT ROWID""",
    """CREATE TABLE checkpoints (
        search INTEGER PRIMARY KEY, n_events INTEGER NOT NULL, data TEXT NOT NULL,
        checksum INTEGER NOT NULL)""",
    "CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL)",
)


def _with_checksum(*columns: Any) -> tuple[Any, ...]:
    return *columns, zlib.crc32(ascii(columns).encode())


def _checked(row: tuple[Any, ...]) -> tuple[Any, ...]:
    if _with_checksum(*row[:-1]) != row:
        raise ValueError("A row does not match its checksum.")
    return row[:-1]


def write_header(
    db: sqlite3.Connection, id: int, record: Record, last_run: int, base: Base | None
) -> None:
    _write_blobs(db, codec.blobs_of_problem(record.problem))
    row = _with_checksum(id, record.name, last_run, codec.dump_header(record, base))
    db.execute("REPLACE INTO searches VALUES (?, ?, ?, ?, ?)", row)


def write_search(
    db: sqlite3.Connection, id: int, record: Record, last_run: int, base: Base | None
) -> None:
    write_header(db, id, record, last_run, base)
    space = codec.dumps(record.view.space.dump())
    db.execute("INSERT INTO spaces VALUES (?, ?, ?)", _with_checksum(id, space))
    write_progress(db, id, record, base.n_shared if base else 0)


def write_progress(db: sqlite3.Connection, id: int, record: Record, n_written: int) -> None:
    """Append the events that are new, and replace the checkpoint."""
    log, rows = record.view.log, []
    for number in range(n_written, len(log)):
        event = log[number]
        _write_blobs(db, codec.blobs_of_event(event))
        rows.append(_with_checksum(id, number, type(event).__name__, codec.dump_event(event)))
    db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
    checkpoint = _with_checksum(id, len(log), codec.dumps(vars(record.checkpoint)))
    db.execute("REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", checkpoint)


def _write_blobs(db: sqlite3.Connection, blobs: Iterable[Blob]) -> None:
    for blob in blobs:
        if not db.execute("SELECT 1 FROM blobs WHERE digest = ?", (blob.digest,)).fetchone():
            db.execute("INSERT INTO blobs VALUES (?, ?)", (blob.digest, blob.read()))


def read_headers(db: sqlite3.Connection, find_blob: FindBlob) -> list[Header]:
    """Every search, the one that was run last first."""
    rows = list(map(_checked, db.execute("SELECT * FROM searches ORDER BY last_run DESC")))
    checkpoints = [search for (search,) in db.execute("SELECT search FROM checkpoints")]
    if sorted(id for id, *_ in rows) != sorted(checkpoints):
        raise ValueError("A search is missing.")
    return [codec.restore_header(id, name, text, find_blob) for id, name, _, text in rows]


def read_space(db: sqlite3.Connection, id: int, present: Space | None) -> Space:
    (row,) = db.execute("SELECT * FROM spaces WHERE search = ?", (id,))
    return Space.restore(json.loads(_checked(row)[1]), present)


def read_record(
    db: sqlite3.Connection, header: Header, space: Space, find_blob: FindBlob
) -> Record:
    problem = header.problem
    n_events, checkpoint = read_checkpoint(db, header.id)
    view = View(space, problem.n_folds, problem.goal)
    for kind, text in read_log(db, header.id, n_events):
        view.apply(codec.restore_event(kind, text, space, find_blob))
    return Record(
        header.name,
        problem,
        header.setup,
        header.strategy,
        view,
        Checkpoint(**json.loads(checkpoint)),
        header.lineage,
        header.id,
        header.after_change,
    )


def read_checkpoint(db: sqlite3.Connection, id: int) -> tuple[int, str]:
    """The length of a search's log, and its checkpoint as text."""
    (row,) = db.execute("SELECT * FROM checkpoints WHERE search = ?", (id,))
    _, n_events, checkpoint = _checked(row)
    return n_events, checkpoint


def read_log(db: sqlite3.Connection, id: int, n_events: int) -> list[tuple[str, str]]:
    """The kind and text of a search's first events. The earliest may be kept under its base."""
    rows: list[tuple[Any, ...]] = []
    end = n_events
    while True:
        query = "SELECT * FROM events WHERE search = ? AND number < ? ORDER BY number DESC"
        rows += map(_checked, db.execute(query, (id, end)))
        (header,) = db.execute("SELECT * FROM searches WHERE id = ?", (id,))
        if not (base := json.loads(_checked(header)[3])["base"]):
            break
        id, end = base["id"], min(end, base["n_shared"])
    rows.reverse()
    if [number for _, number, _, _ in rows] != list(range(n_events)):
        raise ValueError("An event is missing.")
    return [(kind, text) for _, _, kind, text in rows]


def read_blob(db: sqlite3.Connection, digest: str) -> bytes:
    (row,) = db.execute("SELECT data FROM blobs WHERE digest = ?", (digest,))
    if Blob.of(row[0]).digest != digest:
        raise ValueError("A blob does not match its digest.")
    return bytes(row[0])
