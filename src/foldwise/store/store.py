"""Find, read and write the searches in one file."""

import contextlib
import functools
import math
import os
import random
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

from foldwise.core.blobs import Blob
from foldwise.core.record import Record
from foldwise.errors import StoreError
from foldwise.space import Space
from foldwise.store import codec, database, tables
from foldwise.store.codec import Base, Header
from foldwise.store.lock import Lock

#: Seconds between flushes of SQLite's log. A power cut may lose what has not been flushed.
_FLUSH_INTERVAL = 5.0
#: Seconds that a commit waits for the file before the search goes on without it.
_COMMIT_PATIENCE = 10.0
#: Seconds that a process waits for any one other to let go of a search.
TURN_PATIENCE = 10.0
#: It leaves the numbers of the user's own `random` as they were.
_JITTER = random.SystemRandom()

_GIVING_WAY: weakref.WeakValueDictionary[tuple[object, ...], "Store"] = (
    weakref.WeakValueDictionary()
)


class Store:
    """A connection to a store. A writer claims one search and saves it as it goes."""

    def __init__(
        self, path: str | os.PathLike[str], write: bool = False, present: Space | None = None
    ) -> None:
        """The `present` space has the secrets for which stored spaces have only labels."""
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise ValueError(
                f"store must be the path of a file, such as 'search.db'; got {path!r}."
            )
        self.path = Path(path).expanduser().resolve()
        self._db, self._is_copy = database.connect(self.path, write)
        self._write, self._present = write, present
        #: The claimed search, its place in the order of runs, and its events that are written.
        self._search = self._last_run = self._n_written = 0
        self._base: Base | None = None
        self._close_holder: Callable[[], None] = self.close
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
            return tables.read_space(self._db, header.id, self._present)

    def read(self, header: Header, space: Space | None = None) -> Record:
        """`space` must equal the saved one. It brings the real objects in place of their labels."""
        space = space or self.space_of(header)
        with database.decoding(self.path):
            record = tables.read_record(self._db, header, space, self._find_blob)
        record.store = self.path
        if header.id == self._search:
            self._n_written, self._base = len(record.view.log), header.base
        return record

    def not_superseded(self, headers: list[Header]) -> list[Header]:
        """Less the searches of which another one among them has taken over every result."""
        with database.decoding(self.path):
            superseded = {
                base.id
                for base in (header.base for header in headers)
                if base and base.n_superseded == tables.read_checkpoint(self._db, base.id)[0]
            }
        return [header for header in headers if header.id not in superseded]

    def _find_blob(self, digest: str) -> Blob:
        if self._is_copy:
            # The copy of a store of an older format is gone once this connection is closed.
            return Blob(digest, tables.read_blob(self._db, digest))
        return Blob(digest, functools.partial(_read_blob, self.path, digest))

    def wait_and_claim(self, search: int) -> None:
        """Become the one writer of a search. Call this outside any transaction.

        It waits for as long as others keep taking turns, and gives up on one that does not let go.
        """
        if (old := _GIVING_WAY.pop(self._place(search), None)) and old._lock:
            old._close_holder()
        holder, deadline = None, math.inf
        while True:
            with self.transaction():
                if self._claim(search):
                    return
                turn = self._db.execute("SELECT last_run FROM searches WHERE id = ?", (search,))
                if (now := turn.fetchone()) != holder:
                    holder, deadline = now, time.monotonic() + TURN_PATIENCE
            if time.monotonic() > deadline:
                raise StoreError(
                    f"This search is already running on the store {self.path}. Wait for it or "
                    "close its Tuner, read it with fw.load, or give this one another name. To add "
                    "workers, use n_jobs or Dask."
                )
            # Waits of uneven length keep several processes from all coming back at once.
            time.sleep(_JITTER.uniform(0.01, 0.05))

    def give_way(self, close_holder: Callable[[], None]) -> None:
        """Let go of the claimed search, through this function, if this thread claims it again.

        A notebook's cell that is run again still holds its old tuner while it makes the new one.
        """
        self._close_holder = close_holder
        _GIVING_WAY[self._place(self._search)] = self

    def _place(self, search: int) -> tuple[object, ...]:
        return os.getpid(), threading.current_thread(), self.path, search

    def _claim(self, search: int) -> bool:
        lock = Lock(self.path, search)
        if not lock.take():
            return False
        self._search, self._lock = search, lock
        return True

    def _take_turn(self) -> None:
        (latest,) = self._db.execute("SELECT max(last_run) FROM searches").fetchone()
        self._last_run = (latest or 0) + 1

    def release(self) -> None:
        """Give up the claim. Call this inside a transaction."""
        if self._lock is not None:
            self._lock.release(remove=True)
            self._search, self._lock = 0, None

    def create(self, record: Record, base: Record | None) -> None:
        """Add a search and claim it. `base` is the search that it took its first results from."""
        (latest,) = self._db.execute("SELECT max(id) FROM searches").fetchone()
        record.id, record.store = (latest or 0) + 1, self.path
        if not self._claim(record.id):
            raise StoreError(f"Another program holds a lock file beside the store {self.path}.")
        self._base = None if base is None else self._shared_with(base, record)
        self._take_turn()
        tables.write_search(self._db, record.id, record, self._last_run, self._base)
        self._n_written = len(record.view.log)

    def _shared_with(self, base: Record, record: Record) -> Base | None:
        """Without this, each new search of a problem would copy all the results before it."""
        if not any(h.id == base.id and h.lineage == base.lineage for h in self.headers()):
            return None
        assert base.id is not None
        n_events, n_shared = tables.read_checkpoint(self._db, base.id)[0], 0
        stored = tables.read_log(self._db, base.id, n_events)
        for row, event in zip(stored, record.view.log, strict=False):
            if row != (type(event).__name__, codec.dump_event(event)):
                break
            n_shared += 1
        n_results = [sum(len(fit.scores) for fit in r.view.fits) for r in (base, record)]
        same_space = base.view.space.identity() == record.view.space.identity()
        supersedes = (
            same_space and not record.view.space.constraint and n_results[0] <= n_results[1]
        )
        return Base(base.id, n_shared, len(base.view.log) if supersedes else None)

    def resume(self, record: Record) -> None:
        """Note that the claimed search is now the one that was run last."""
        self._take_turn()
        self._write_changes(record, with_header=True)
        self._n_written = len(record.view.log)

    def append(self, record: Record) -> None:
        """Write the claimed search's new events, without making it the one that was run last."""
        self._write_changes(record, with_header=False)

    def _write_changes(self, record: Record, with_header: bool) -> None:
        tables.write_progress(self._db, self._search, record, self._n_written)
        if with_header:
            tables.write_header(self._db, self._search, record, self._last_run, self._base)

    def save(self, record: Record, must: bool = False) -> None:
        """Commit what has changed, together with the state that it led to.

        Another program may hold the file for a long time. That must not end the search, so the
        changes then wait for a later commit, unless they `must` be written now.
        """
        patience = 0 if self._behind else _COMMIT_PATIENCE
        with database.explained(self.path):
            if not must and time.monotonic() - self._flushed_at > _FLUSH_INTERVAL:
                self._flushed_at = time.monotonic()
                database.flush(self._db, self._local)
            self._behind = True
            with contextlib.nullcontext() if must else database.unless_busy(self._db, patience):
                with database.transaction(self._db, "IMMEDIATE"):
                    self._write_changes(record, with_header=must)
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
