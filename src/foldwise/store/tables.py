"""The tables of the current format, and the functions that write and read their rows.

Every row ends in a checksum of its other columns, so that damage is never read as a result.
"""

import itertools
import json
import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

from foldwise.core.amend import Told
from foldwise.core.blobs import Blob
from foldwise.core.record import Record
from foldwise.space import Space
from foldwise.store import codec
from foldwise.store.codec import Ancestry, FindBlob, Header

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
QUEUE_SCHEMA = (
    """CREATE TABLE told (
        number INTEGER PRIMARY KEY, lineage TEXT NOT NULL, data TEXT NOT NULL,
        checksum INTEGER NOT NULL)""",
    """CREATE TABLE indexes (
        search INTEGER PRIMARY KEY, data BLOB NOT NULL, checksum INTEGER NOT NULL)""",
)


def with_checksum(*columns: Any) -> tuple[Any, ...]:
    return *columns, zlib.crc32(ascii(columns).encode())


def checked(row: tuple[Any, ...]) -> tuple[Any, ...]:
    if with_checksum(*row[:-1]) != row:
        raise ValueError("A row does not match its checksum.")
    return row[:-1]


def replace_row(db: sqlite3.Connection, table: str, *columns: Any) -> None:
    db.execute(f"REPLACE INTO {table} VALUES ({'?, ' * len(columns)}?)", with_checksum(*columns))


def write_header(
    db: sqlite3.Connection, id: int, record: Record, last_run: int, ancestry: Ancestry
) -> None:
    _write_blobs(db, codec.blobs_of_problem(record.problem))
    replace_row(db, "searches", id, record.name, last_run, codec.dump_header(record, ancestry))


def write_search(
    db: sqlite3.Connection, id: int, record: Record, last_run: int, ancestry: Ancestry
) -> None:
    write_header(db, id, record, last_run, ancestry)
    space = codec.dumps(record.view.space.dump())
    db.execute("INSERT INTO spaces VALUES (?, ?, ?)", with_checksum(id, space))
    write_progress(db, id, record, ancestry.n_shared)


def write_progress(db: sqlite3.Connection, id: int, record: Record, n_written: int) -> None:
    """Append the events that are new, and replace the checkpoint."""
    log, rows = record.view.log, []
    for number in range(n_written, len(log)):
        event = log[number]
        _write_blobs(db, codec.blobs_of_event(event))
        rows.append(with_checksum(id, number, type(event).__name__, codec.dump_event(event)))
    db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
    replace_row(db, "checkpoints", id, len(log), codec.dump_checkpoint(record))


def _write_blobs(db: sqlite3.Connection, blobs: Iterable[Blob]) -> None:
    for blob in blobs:
        if not db.execute("SELECT 1 FROM blobs WHERE digest = ?", (blob.digest,)).fetchone():
            db.execute("INSERT INTO blobs VALUES (?, ?)", (blob.digest, blob.read()))


def read_headers(db: sqlite3.Connection, find_blob: FindBlob) -> list[Header]:
    """Return the header of every search, the most recently run first."""
    rows = list(map(checked, db.execute("SELECT * FROM searches ORDER BY last_run DESC")))
    checkpoints = [search for (search,) in db.execute("SELECT search FROM checkpoints")]
    if sorted(id for id, *_ in rows) != sorted(checkpoints):
        raise ValueError("A search is missing.")
    return [codec.restore_header(id, name, text, find_blob) for id, name, _, text in rows]


def read_space(db: sqlite3.Connection, id: int, secrets: dict[str, Any] | None) -> Space:
    (row,) = db.execute("SELECT * FROM spaces WHERE search = ?", (id,))
    return Space.restore(json.loads(checked(row)[1]), secrets)


def read_checkpoint(db: sqlite3.Connection, id: int) -> tuple[int, str]:
    """Return the length of a search's log, and its checkpoint as text."""
    (row,) = db.execute("SELECT * FROM checkpoints WHERE search = ?", (id,))
    _, n_events, checkpoint = checked(row)
    return n_events, checkpoint


def read_log(db: sqlite3.Connection, id: int, numbers: Sequence[int]) -> list[tuple[str, str]]:
    """Return the kind and text of a search's events with these ascending numbers.

    Events that it shares with its base search (see `Ancestry`) are read from that search's rows.
    """
    rows: list[tuple[Any, ...]] = []
    query = "SELECT * FROM events WHERE search = ? AND number >= ? AND number < ? ORDER BY number"
    spans = [numbers] if isinstance(numbers, range) else [range(n, n + 1) for n in numbers]
    end = max((span.stop for span in spans), default=0)
    while True:
        found = (db.execute(query, (id, span.start, min(span.stop, end))) for span in spans)
        rows[:0] = map(checked, itertools.chain.from_iterable(found))
        if len(rows) >= len(numbers):
            break
        (header,) = db.execute("SELECT * FROM searches WHERE id = ?", (id,))
        if (ancestry := Ancestry(**json.loads(checked(header)[3])["ancestry"])).base is None:
            break
        id, end = ancestry.base, min(end, ancestry.n_shared)
    if [number for _, number, _, _ in rows] != list(numbers):
        raise ValueError("An event is missing.")
    return [(kind, text) for _, _, kind, text in rows]


def write_told(db: sqlite3.Connection, lineage: str, told: Told) -> int:
    """Append a result that a `Tuner` was told, and return its number."""
    (latest,) = db.execute("SELECT max(number) FROM told").fetchone()
    row = with_checksum((latest or 0) + 1, lineage, codec.dump_told(told))
    db.execute("INSERT INTO told VALUES (?, ?, ?, ?)", row)
    return row[0]


def read_told(db: sqlite3.Connection, lineage: str, after: int) -> list[tuple[int, str]]:
    """Return the number and text of each result of a lineage that is numbered above `after`."""
    query = "SELECT * FROM told WHERE number > ? AND lineage = ? ORDER BY number"
    return [(n, text) for n, _, text in map(checked, db.execute(query, (after, lineage)))]


def write_index(db: sqlite3.Connection, id: int, data: bytes) -> None:
    db.execute("REPLACE INTO indexes VALUES (?, ?, ?)", (id, data, zlib.crc32(data, id)))


def read_index(db: sqlite3.Connection, id: int) -> bytes | None:
    """Return a search's index, or None if it is missing or damaged: the log can replace it."""
    rows = db.execute("SELECT data, checksum FROM indexes WHERE search = ?", (id,)).fetchall()
    return next((data for data, checksum in rows if zlib.crc32(data, id) == checksum), None)


def read_blob(db: sqlite3.Connection, digest: str) -> bytes:
    (row,) = db.execute("SELECT data FROM blobs WHERE digest = ?", (digest,))
    if Blob.of(row[0]).digest != digest:
        raise ValueError("A blob does not match its digest.")
    return bytes(row[0])
