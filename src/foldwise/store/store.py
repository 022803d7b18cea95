"""Claim one search of a file, and write it as it goes."""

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
from foldwise.core.problem import Problem
from foldwise.core.record import Record
from foldwise.errors import StoreError
from foldwise.space import Space
from foldwise.store import codec, database, tables
from foldwise.store.codec import Ancestry, Header
from foldwise.store.lazy_view import LazyView, index_of, is_due_an_index
from foldwise.store.lock import Lock
from foldwise.store.reader import Present, Reader

#: Seconds between flushes of SQLite's log. A power cut may lose what has not been flushed.
_FLUSH_INTERVAL = 5.0
#: Seconds that a commit waits for the file before the search goes on without it.
_COMMIT_PATIENCE = 10.0
#: Seconds that a process waits for any one other to let go of a search.
TURN_PATIENCE = 10.0
#: It leaves the numbers of the user's own `random` as they were.
_JITTER = random.SystemRandom()
_GIVING_WAY = weakref.WeakValueDictionary[tuple[object, ...], "Store"]()


class Store(Reader):
    """A connection for writing. It claims one search, and saves that."""

    def __init__(self, path: str | os.PathLike[str], present: Present) -> None:
        super().__init__(path, write=True, present=present)
        #: The claimed search, its place in the order of runs, and its events that are written.
        self._search = self._last_run = self._n_written = self._n_indexed = 0
        self._ancestry = Ancestry()
        #: The claimed search's problem, as the file has it.
        self._problem: Problem | None = None
        self._to_share: list[Told] = []
        self._close_holder: Callable[[], None] = self.close
        self._lock: Lock | None = None
        self._local = database.is_local(self.path)
        self._flushed_at = -math.inf
        self._file = database.file_number(self.path)
        self._log_file: int | None = None
        self._behind = False

    def read_claimed(self, header: Header, space: Space) -> Record:
        """The claimed search, which has yet to take in what `told_since` gives."""
        record = self._read_as_saved(header, space)
        self._n_written, self._ancestry = len(record.view.log), header.ancestry
        if isinstance(record.view, LazyView):
            self._n_indexed = len(record.view.index["event_owners"])
        return record

    def is_own_task(self, id: int) -> bool:
        """Whether the claimed search handed out this id, from before ids were unique in a file."""
        return id < self._ancestry.n_old_tasks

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

    def close_if_reopened(self, close_holder: Callable[[], None]) -> None:
        """Let go of the claimed search, through this function, if this thread claims it again.

        A notebook's cell that is run again still holds its old tuner while it makes the new one.
        """
        self._close_holder = close_holder
        _GIVING_WAY[self._place(self._search)] = self

    def _place(self, search: int) -> tuple[object, ...]:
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

    def _take_turn(self) -> None:
        (latest,) = self._db.execute("SELECT max(last_run) FROM searches").fetchone()
        self._last_run = (latest or 0) + 1

    def release(self) -> None:
        """Give up the claim. Call this inside a transaction."""
        if self._lock is not None:
            self._lock.release(remove=True)
            self._search, self._lock = 0, None

    def create(self, record: Record, base: Record | None, superseded: list[Record]) -> None:
        """Add a search and claim it.

        It took its first results from `base`, and every result of the searches `superseded`.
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
        self._take_turn()
        tables.write_search(self._db, record.id, record, self._last_run, self._ancestry)
        self._n_written, self._problem = len(record.view.log), record.problem

    def _count_shared(self, base: int, record: Record) -> int:
        """Without this, each new search of a problem would copy all the results before it."""
        stored = tables.read_log(self._db, base, range(tables.read_checkpoint(self._db, base)[0]))
        own = ((type(event).__name__, codec.dump_event(event)) for event in record.view.log)
        return sum(itertools.takewhile(bool, map(operator.eq, stored, own)))

    def resume(self, record: Record) -> None:
        """Note that the claimed search is now the one that was run last."""
        self._take_turn()
        self._write_changes(record)
        self._n_written, self._problem = len(record.view.log), record.problem

    def told_since(self, record: Record) -> list[tuple[int, Told]]:
        """What a queue's lineage has been told since it last looked, each with its number."""
        # With a write-ahead log, a reader never has to wait.
        at_once = contextlib.nullcontext() if self._log_file else database.unless_busy(self._db, 0)
        with database.explained(self.path), database.decoding(self.path), at_once:
            return self._told_since(record)
        return []

    def share(self, lineage: str, told: Told) -> None:
        """Call this inside a transaction."""
        tables.write_told(self._db, lineage, told)

    def share_at_next_commit(self, told: Told) -> None:
        self._to_share.append(told)

    def _write_changes(self, record: Record) -> None:
        for told in self._to_share:
            number = tables.write_told(self._db, record.lineage, told)
            # A search that had heard everything need not read its own result back.
            record.checkpoint.n_told += record.checkpoint.n_told == number - 1
        tables.write_progress(self._db, self._search, record, self._n_written)
        if record.problem is not self._problem:
            tables.write_header(self._db, self._search, record, self._last_run, self._ancestry)

    def _keep_in_touch(self) -> None:
        """Connect anew if another process has removed the write-ahead log from under this one.

        That can happen after any code here has opened and closed the file, as a backup does, for
        the system then drops SQLite's locks. The other process has saved what the log held.
        """
        is_gone = self._log_file not in (None, database.file_number(f"{self.path}-wal"))
        if is_gone and database.file_number(self.path) == self._file:
            self._db.close()
            self._connect()
            self._flushed_at, self._log_file = -math.inf, None

    def save(self, record: Record, must: bool = False) -> None:
        """Commit what has changed, together with the state that it led to.

        Another program may hold the file for a long time. That must not end the search, so the
        changes then wait for a later commit, unless they `must` be written now.
        """
        patience = 0 if self._behind else _COMMIT_PATIENCE
        with database.explained(self.path):
            self._keep_in_touch()
            if not must and time.monotonic() - self._flushed_at > _FLUSH_INTERVAL:
                self._flushed_at = time.monotonic()
                database.flush(self._db, self._local)
            self._behind = True
            with contextlib.nullcontext() if must else database.unless_busy(self._db, patience):
                with database.transaction(self._db, "IMMEDIATE"):
                    self._write_changes(record)
                    if must and self._is_queue and is_due_an_index(record.view, self._n_indexed):
                        tables.write_index(self._db, self._search, index_of(record.view))
                self._behind, self._n_written = False, len(record.view.log)
                self._problem, self._to_share = record.problem, []
            self._log_file = self._log_file or database.file_number(f"{self.path}-wal")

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
        self._is_connected = False
        database.disconnect(self._db)
