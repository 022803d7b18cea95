"""Find, read and write the searches in one file."""

import contextlib
import functools
import math
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from foldwise.core.blobs import Blob
from foldwise.core.record import Record
from foldwise.errors import StoreError
from foldwise.space import Space
from foldwise.store import database, tables
from foldwise.store.codec import Header
from foldwise.store.lock import Lock

#: Seconds between flushes of SQLite's log. A power cut may lose what has not been flushed.
_FLUSH_INTERVAL = 5.0
#: Seconds that a commit waits for the file before the search goes on without it.
_COMMIT_PATIENCE = 10.0


class Store:
    """A connection to a store. A writer claims one search and saves it as it goes."""

    def __init__(self, path: str | os.PathLike[str], write: bool = False) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise ValueError(
                f"store must be the path of a file, such as 'search.db'; got {path!r}."
            )
        self.path = Path(path).expanduser().resolve()
        self._db, self._is_copy = database.connect(self.path, write)
        self._write = write
        #: The claimed search, its place in the order of runs, and its events that are written.
        self._search = self._last_run = self._n_written = 0
        self._lock: Lock | None = None
        self._local = write and database.is_local(self.path)
        self._flushed_at = -math.inf
        self._behind = False

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """See the file at one moment. For a writer, also keep other writers waiting."""
        mode = "IMMEDIATE" if self._write else "DEFERRED"
        with database.explained(self.path), database.transaction(self._db, mode):
            yield

    def headers(self) -> list[Header]:
        """Every search, the one that was run last first."""
        with database.decoding(self.path):
            return tables.read_headers(self._db, self._find_blob)

    def space_of(self, header: Header) -> Space:
        with database.decoding(self.path):
            return tables.read_space(self._db, header.id)

    def read(self, header: Header, space: Space | None = None) -> Record:
        with database.decoding(self.path):
            record = tables.read_record(self._db, header, space, self._find_blob)
        if header.id == self._search:
            self._n_written = len(record.view.log)
        return record

    def _find_blob(self, digest: str) -> Blob:
        if self._is_copy:
            # The copy of a store of an older format is gone once this connection is closed.
            return Blob(digest, tables.read_blob(self._db, digest))
        return Blob(digest, functools.partial(_read_blob, self.path, digest))

    def claim(self, search: int) -> None:
        """Become the one writer of a search."""
        lock = Lock(self.path, search)
        if not lock.take():
            raise StoreError(
                f"This search is already running on the store {self.path}. Wait for it or close "
                "its Tuner, read it with fw.load, or give this one another name. To add workers, "
                "use n_jobs or Dask."
            )
        self._search, self._lock = search, lock
        (latest,) = self._db.execute("SELECT max(last_run) FROM searches").fetchone()
        self._last_run = (latest or 0) + 1

    def release(self) -> None:
        """Give up the claim. Call this inside a transaction."""
        if self._lock is not None:
            self._lock.release(remove=True)
            self._lock = None

    def create(self, record: Record) -> None:
        """Add a search and claim it."""
        (latest,) = self._db.execute("SELECT max(id) FROM searches").fetchone()
        self.claim((latest or 0) + 1)
        tables.write_search(self._db, self._search, record, self._last_run)
        self._n_written = len(record.view.log)

    def resume(self, record: Record) -> None:
        """Note that the claimed search is now the one that was run last."""
        tables.write_header(self._db, self._search, record, self._last_run)
        tables.write_progress(self._db, self._search, record, self._n_written)
        self._n_written = len(record.view.log)

    def save(self, record: Record, last: bool = False) -> None:
        """Commit what has changed, together with the state that it led to.

        Another program may hold the file for a long time. That must not end the search, so the
        changes then wait for a later commit, unless this is the last.
        """
        patience = 0 if self._behind else _COMMIT_PATIENCE
        with database.explained(self.path):
            if not last and time.monotonic() - self._flushed_at > _FLUSH_INTERVAL:
                self._flushed_at = time.monotonic()
                database.flush(self._db, self._local)
            self._behind = True
            with contextlib.nullcontext() if last else database.unless_busy(self._db, patience):
                with database.transaction(self._db, "IMMEDIATE"):
                    tables.write_progress(self._db, self._search, record, self._n_written)
                    if last:
                        tables.write_header(self._db, self._search, record, self._last_run)
                self._behind, self._n_written = False, len(record.view.log)

    def close(self) -> None:
        if self._lock is not None:
            # A store that can no longer be written must not hide the error that said so.
            with contextlib.suppress(sqlite3.Error, OSError):
                self._db.execute("BEGIN IMMEDIATE")
                self.release()
                self._db.rollback()
        if self._lock is not None:
            self._lock.release(remove=False)
            self._lock = None
        if self._write:
            database.disconnect(self._db)
        else:
            self._db.close()


def _read_blob(path: Path, digest: str) -> bytes:
    connection, _ = database.connect(path, write=False)
    with contextlib.closing(connection), database.explained(path), database.decoding(path):
        return tables.read_blob(connection, digest)
