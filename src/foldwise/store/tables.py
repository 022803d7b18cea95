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
from foldwise.store.codec import FindBlob, Header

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


def write_header(db: sqlite3.Connection, id: int, record: Record, last_run: int) -> None:
    _write_blobs(db, codec.blobs_of_problem(record.problem))
    row = _with_checksum(id, record.name, last_run, codec.dump_header(record))
    db.execute("REPLACE INTO searches VALUES (?, ?, ?, ?, ?)", row)


def write_search(db: sqlite3.Connection, id: int, record: Record, last_run: int) -> None:
    write_header(db, id, record, last_run)
    space = codec.dumps(record.view.space.dump())
    db.execute("INSERT INTO spaces VALUES (?, ?, ?)", _with_checksum(id, space))
    write_progress(db, id, record, 0)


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


def read_space(db: sqlite3.Connection, id: int) -> Space:
    (row,) = db.execute("SELECT * FROM spaces WHERE search = ?", (id,))
    return Space.restore(json.loads(_checked(row)[1]))


def read_record(
    db: sqlite3.Connection, header: Header, space: Space | None, find_blob: FindBlob
) -> Record:
    """`space` must equal the saved one. It brings the real objects in place of their labels."""
    space, problem = space or read_space(db, header.id), header.problem
    (row,) = db.execute("SELECT * FROM checkpoints WHERE search = ?", (header.id,))
    _, n_events, checkpoint = _checked(row)
    view = View(space, problem.n_folds, problem.goal)
    for row in db.execute("SELECT * FROM events WHERE search = ? ORDER BY number", (header.id,)):
        _, number, kind, text = _checked(row)
        if number != len(view.log):
            raise ValueError("An event is missing.")
        view.apply(codec.restore_event(kind, text, space, find_blob))
    if len(view.log) != n_events:
        raise ValueError("The last events are missing.")
    state = Checkpoint(**json.loads(checkpoint))
    return Record(header.name, problem, header.setup, header.strategy, view, state)


def read_blob(db: sqlite3.Connection, digest: str) -> bytes:
    (row,) = db.execute("SELECT data FROM blobs WHERE digest = ?", (digest,))
    if Blob.of(row[0]).digest != digest:
        raise ValueError("A blob does not match its digest.")
    return bytes(row[0])
