"""Lock one search of a store, and save it as it runs."""

import contextlib
import itertools
import math
import operator
import os
import random
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable

from foldwise.core.amend import Told
from foldwise.core.record import Problem, Record
from foldwise.errors import StoreError
from foldwise.space import Space
from foldwise.store import codec, database, tables
from foldwise.store.codec import Ancestry, Header
from foldwise.store.lazy_view import LazyView, dump_index, needs_new_index
from foldwise.store.lock import Lock
from foldwise.store.reader import Present, Reader

#: Seconds between flushes of the write-ahead log. A power cut may lose what is not yet flushed.
_FLUSH_INTERVAL = 5.0
#: Seconds that a commit waits for a locked file, before the search goes on and commits later.
_COMMIT_TIMEOUT = 10.0
#: Seconds that a process waits for any one other process to release a search.
QUEUE_TIMEOUT = 10.0
#: A separate generator, so that waiting does not advance the user's own `random`.
_JITTER = random.SystemRandom()
_CLOSED_IF_REOPENED = weakref.WeakValueDictionary[tuple[object, ...], "Store"]()


class Store(Reader):
    """A connection for writing. It claims (locks) one search, and saves that search."""

    def __init__(self, path: str | os.PathLike[str], present: Present) -> None:
        super().__init__(path, write=True, present=present)
        #: The claimed search's id and `last_run`, and how many events are written and indexed.
        self._search = self._last_run = self._n_written = self._n_indexed = 0
        self._ancestry = Ancestry()
        #: The claimed search's problem, as last written to the file.
        self._problem: Problem | None = None
        self._to_share: list[Told] = []
        self._close_holder: Callable[[], None] = self.close
        self._lock: Lock | None = None
        self._local = database.is_local(self.path)
        self._flushed_at = -math.inf
        self._file = database.file_number(self.path)
        self._wal_file: int | None = None
        self.has_unsaved = False

    def read_claimed(self, header: Header, space: Space) -> Record:
        """Return the claimed search as saved, without the results that `told_since` returns."""
        record = self._read_as_saved(header, space)
        self._n_written, self._ancestry = len(record.view.log), header.ancestry
        if isinstance(record.view, LazyView):
            self._n_indexed = len(record.view.index["event_owners"])
        return record

    def is_legacy_task_id(self, id: int) -> bool:
        """Return whether the claimed search issued this id back when ids were not unique."""
        return id < self._ancestry.n_old_tasks

    def wait_and_claim(self, search: int) -> None:
        """Become the one writer of a search. Call this outside any transaction.

        It waits while the lock keeps changing hands, and raises if one holder keeps it too long.
        """
        if (old := _CLOSED_IF_REOPENED.pop(self._claim_key(search), None)) and old._lock:
            old._close_holder()
        holder, deadline = None, math.inf
        while True:
            with self.transaction():
                if self._claim(search):
                    return
                turn = self._db.execute("SELECT last_run FROM searches WHERE id = ?", (search,))
                if (now := turn.fetchone()) != holder:
                    holder, deadline = now, time.monotonic() + QUEUE_TIMEOUT
            if time.monotonic() > deadline:
                raise StoreError(
                    f"This search is already running on the store {self.path}. Wait for it or "
                    "close its Tuner, read it with fw.load, or give this one another name. To add "
                    "workers, use n_jobs or Dask."
                )
            # A random wait keeps several processes from all retrying at the same moment.
            time.sleep(_JITTER.uniform(0.01, 0.05))

    def close_if_reopened(self, close_holder: Callable[[], None]) -> None:
        """Have `close_holder` called if this thread claims the same search again.

        A notebook cell that is run again still holds its old tuner while it makes the new one.
        """
        self._close_holder = close_holder
        _CLOSED_IF_REOPENED[self._claim_key(self._search)] = self

    def _claim_key(self, search: int) -> tuple[object, ...]:
        return os.getpid(), threading.current_thread(), self.path, search

    def _claim(self, search: int) -> bool:
        try:
            lock = Lock(self.path, search)
            if not lock.take():
                return False
        except OSError as error:
            raise StoreError(
                f"The store {self.path} cannot be locked. Give a path in a folder where you may "
                f"write, on a disk that has file locks. ({error})"
            ) from error
        self._search, self._lock = search, lock
        return True

    def _mark_as_run_last(self) -> None:
        (latest,) = self._db.execute("SELECT max(last_run) FROM searches").fetchone()
        self._last_run = (latest or 0) + 1

    def release(self) -> None:
        """Give up the claim. Call this inside a transaction."""
        if self._lock is not None:
            self._lock.release(remove=True)
            self._search, self._lock = 0, None

    def create(self, record: Record, base: Record | None, superseded: list[Record]) -> None:
        """Add a search and claim it.

        Its first results were copied from `base`, and it has every result of those `superseded`.
        """
        own = {(header.id, header.lineage) for header in self.headers()}
        lengths = [
            (id, tables.read_checkpoint(self._db, id)[0])
            for source in superseded
            if (id := source.id) and (id, source.lineage) in own and source.store == self.path
        ]
        self._ancestry, self._n_indexed = Ancestry(superseded=lengths), 0
        if base is not None and base.id is not None and (base.id, base.lineage) in own:
            n_shared = self._count_shared(base.id, record)
            self._ancestry = Ancestry(base.id, n_shared, lengths)
        (latest,) = self._db.execute("SELECT max(id) FROM searches").fetchone()
        record.id, record.store = (latest or 0) + 1, self.path
        if not self._claim(record.id):
            raise StoreError(f"Another program holds a lock file beside the store {self.path}.")
        self._mark_as_run_last()
        tables.write_search(self._db, record.id, record, self._last_run, self._ancestry)
        self._n_written, self._problem = len(record.view.log), record.problem

    def _count_shared(self, base: int, record: Record) -> int:
        """Return how many first events the record shares with `base`, so they are stored once."""
        stored = tables.read_log(self._db, base, range(tables.read_checkpoint(self._db, base)[0]))
        own = ((type(event).__name__, codec.dump_event(event)) for event in record.view.log)
        return sum(itertools.takewhile(bool, map(operator.eq, stored, own)))

    def resume(self, record: Record) -> None:
        """Save the claimed search, and mark it as the most recently run."""
        self._mark_as_run_last()
        self._write_changes(record)
        self._n_written, self._problem = len(record.view.log), record.problem

    def told_since(self, record: Record) -> list[tuple[int, Told]]:
        """Return the numbered results told to the record's lineage since it last read them."""
        # With a write-ahead log a reader never waits. Without one, a locked file is skipped.
        no_wait = contextlib.nullcontext() if self._wal_file else database.unless_busy(self._db, 0)
        with database.explained(self.path), database.decoding(self.path), no_wait:
            return self._told_since(record)
        return []

    def share(self, lineage: str, told: Told) -> None:
        """Write a result for the other searches of a lineage. Call this inside a transaction."""
        tables.write_told(self._db, lineage, told)

    def share_at_next_commit(self, told: Told) -> None:
        self._to_share.append(told)

    def _write_changes(self, record: Record) -> None:
        for told in self._to_share:
            number = tables.write_told(self._db, record.lineage, told)
            # A search that has read all earlier results need not read its own back.
            record.checkpoint.n_told += record.checkpoint.n_told == number - 1
        tables.write_progress(self._db, self._search, record, self._n_written)
        if record.problem is not self._problem:
            tables.write_header(self._db, self._search, record, self._last_run, self._ancestry)

    def _reconnect_if_needed(self) -> None:
        """Reconnect if another process has removed this connection's write-ahead log.

        That can happen after any code in this process opens and closes the file, as a backup does,
        because the system then drops SQLite's locks. The other process has saved the log's content.
        """
        is_gone = self._wal_file not in (None, database.file_number(f"{self.path}-wal"))
        if is_gone and database.file_number(self.path) == self._file:
            self._db.close()
            self._connect()
            self._flushed_at, self._wal_file = -math.inf, None

    def save(self, record: Record, must: bool = False) -> None:
        """Commit the new events together with the checkpoint.

        Another program may lock the file for a long time. That must not end the search, so the
        changes then wait for a later commit, unless they `must` be written now.
        """
        patience = 0 if self.has_unsaved else _COMMIT_TIMEOUT
        with database.explained(self.path):
            self._reconnect_if_needed()
            if not must and time.monotonic() - self._flushed_at > _FLUSH_INTERVAL:
                self._flushed_at = time.monotonic()
                database.flush(self._db, self._local)
            self.has_unsaved, n_told = True, record.checkpoint.n_told
            with contextlib.nullcontext() if must else database.unless_busy(self._db, patience):
                with database.transaction(self._db, "IMMEDIATE"):
                    self._write_changes(record)
                    if must and self._is_queue and needs_new_index(record.view, self._n_indexed):
                        tables.write_index(self._db, self._search, dump_index(record.view))
                self.has_unsaved, self._n_written = False, len(record.view.log)
                self._problem, self._to_share = record.problem, []
            if self.has_unsaved:
                # Another search may now take the numbers of the results that were rolled back.
                record.checkpoint.n_told = n_told
            self._wal_file = self._wal_file or database.file_number(f"{self.path}-wal")

    def close(self) -> None:
        if self._lock is not None:
            # A failure here must not hide the earlier error that the store cannot be written.
            with contextlib.suppress(sqlite3.Error, OSError):
                self._db.execute("BEGIN IMMEDIATE")
                self.release()
                self._db.rollback()
        if self._lock is not None:
            self._lock.release(remove=False)
            self._lock = None
        self._is_connected = False
        database.disconnect(self._db)
