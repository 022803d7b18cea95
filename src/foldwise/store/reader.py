"""Read the searches in one file."""

import contextlib
import functools
import math
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from foldwise.core import amend
from foldwise.core.amend import Told
from foldwise.core.blobs import Blob
from foldwise.core.events import Event, Issued
from foldwise.core.record import Problem, Record
from foldwise.core.view import View
from foldwise.errors import StoreError
from foldwise.fingerprint import fingerprint
from foldwise.space import Space
from foldwise.store import codec, database, tables
from foldwise.store.codec import Header
from foldwise.store.former_options import as_formerly
from foldwise.store.lazy_view import LazyView

#: A job of a queue runs SQLite's integrity check only on a file of up to this many bytes. In a
#: larger file, each row that it reads is still verified by its checksum.
_MOST_CHECKED_BY_JOB = 1 << 20


@dataclass
class Present:
    """The search that is about to run, which stored searches are compared with."""

    space: Space
    problem: Problem
    #: Returns the objects that the problem's fingerprint was made from.
    identity: Callable[[], Sequence[Any]]
    #: The objects that identify the space, the strategy and the rules.
    settings: Sequence[Any]
    #: Whether the store is opened for each job, which must then read no more than it needs.
    is_queue: bool

    @cached_property
    def setup(self) -> str:
        return fingerprint(*self.settings)

    @cached_property
    def _setup_of_format_3(self) -> str:
        former = as_formerly(self.settings)
        return self.setup if former is self.settings else fingerprint(*former)

    @cached_property
    def _old_fingerprints(self) -> tuple[str, str]:
        """The problem's and the setup's fingerprints as formats 1 and 2 made them."""
        identity = fingerprint(*self.identity(), raw_bytecode=True)
        return identity, fingerprint(*as_formerly(self.settings), raw_bytecode=True)

    def upgraded(self, header: Header) -> Header:
        """Give a header of an earlier format the current fingerprints, where its old ones match."""
        if header.setup == self._setup_of_format_3:
            header = replace(header, setup=self.setup)
        if not header.has_old_fingerprints:
            return header
        identity, setup = self._old_fingerprints
        if identity in (stored := header.problem.fingerprints):
            problem = replace(header.problem, fingerprints=(*stored, *self.problem.fingerprints))
            header = replace(header, problem=problem)
        return replace(header, setup=self.setup) if header.setup == setup else header


class Reader:
    def __init__(
        self, path: str | os.PathLike[str], write: bool = False, present: Present | None = None
    ) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise ValueError(
                f"store must be the path of a file, such as 'search.db'; got {path!r}."
            )
        self.path = Path(path).expanduser().resolve()
        self._write, self._present = write, present
        self._is_queue = write and present is not None and present.is_queue
        self._connect()

    def _connect(self) -> None:
        most_checked = _MOST_CHECKED_BY_JOB if self._is_queue else math.inf
        self._db, self._is_copy = database.connect(self.path, self._write, most_checked)
        self._is_connected = True

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Read the file as it is at one moment. A writer also makes other writers wait."""
        mode = "IMMEDIATE" if self._write else "DEFERRED"
        with database.explained(self.path), database.transaction(self._db, mode):
            yield

    def headers(self) -> list[Header]:
        """Return the header of every search, the most recently run first."""
        with database.decoding(self.path):
            headers = tables.read_headers(self._db, self._find_blob)
        return list(map(self._present.upgraded, headers)) if self._present else headers

    def space_of(self, header: Header, given: Space | None = None) -> Space:
        """Return a search's space. Secrets are labels, unless `given` or `present` has them."""
        given = given or (self._present.space if self._present else None)
        with database.decoding(self.path):
            return tables.read_space(self._db, header.id, given.secrets if given else None)

    def read(self, header: Header, space: Space | None = None) -> Record:
        """Return a search, with the late results and corrections told since it last ran.

        `space` must equal the stored space. It supplies the real objects in place of their labels.
        """
        record = self._read_as_saved(header, space)
        with database.decoding(self.path):
            for _, told in self._told_since(record):
                new = amend.events_for_told(record.view, header.id, told, record.view.n_folds)
                # A search takes over the candidates of later searches only when it runs again.
                is_later = told.owner > header.id and any(isinstance(e, Issued) for e in new)
                for event in () if is_later else new:
                    record.view.apply(event)
        return record

    def _read_as_saved(self, header: Header, space: Space | None) -> Record:
        space, problem = space or self.space_of(header), header.problem
        read = functools.partial(self._read_events, header, space)
        with database.decoding(self.path):
            n_events, checkpoint = tables.read_checkpoint(self._db, header.id)
            view = View(space, problem.n_folds, problem.goal)
            if self._is_queue and (index := tables.read_index(self._db, header.id)):
                view = LazyView(space, problem.n_folds, problem.goal, index, read)
            for event in read(range(len(view.log), n_events)):
                view.apply(event)
            return Record(
                header.name,
                problem,
                header.setup,
                header.strategy,
                view,
                codec.restore_checkpoint(checkpoint, view),
                header.lineage,
                header.id,
                header.after_change,
                self.path,
            )

    def _read_events(self, header: Header, space: Space, numbers: Sequence[int]) -> list[Event]:
        with self._connection(header) as db, database.decoding(self.path):
            rows = tables.read_log(db, header.id, numbers)
            return [codec.restore_event(kind, text, space, self._find_blob) for kind, text in rows]

    @contextlib.contextmanager
    def _connection(self, header: Header) -> Iterator[sqlite3.Connection]:
        """Yield the connection, or a new one for a lazy view that is read after `close`."""
        with database.explained(self.path):
            if self._is_connected:
                yield self._db
                return
            with contextlib.closing(Reader(self.path)) as reader, reader.transaction():
                if (header.id, header.lineage) not in [(h.id, h.lineage) for h in reader.headers()]:
                    raise StoreError(f"The store {self.path} has been replaced by another.")
                yield reader._db

    def _told_since(self, record: Record) -> list[tuple[int, Told]]:
        rows = tables.read_told(self._db, record.lineage, record.checkpoint.n_told)
        space = record.view.space
        return [(number, codec.restore_told(text, space, self._find_blob)) for number, text in rows]

    def not_superseded(self, headers: list[Header]) -> list[Header]:
        """Return the headers without the searches whose results were all copied into another."""
        with database.decoding(self.path):
            superseded = {
                id
                for header in headers
                for id, n_events in header.ancestry.superseded
                if n_events == tables.read_checkpoint(self._db, id)[0]
            }
        return [header for header in headers if header.id not in superseded]

    def _find_blob(self, digest: str) -> Blob:
        if self._is_copy:
            # The copy of a store of an older format is gone once this connection is closed.
            return Blob(digest, tables.read_blob(self._db, digest))
        return Blob(digest, functools.partial(_read_blob, self.path, digest))

    def load_blobs(self, record: Record) -> None:
        """Bring a search's saved predictions into memory, so that it no longer needs the file."""
        of_events = (blob for event in record.view.log for blob in codec.blobs_of_event(event))
        for blob in (*codec.blobs_of_problem(record.problem), *of_events):
            with database.explained(self.path), database.decoding(self.path):
                blob.keep(lambda digest: tables.read_blob(self._db, digest))

    def close(self) -> None:
        self._is_connected = False
        self._db.close()


def _read_blob(path: Path, digest: str) -> bytes:
    connection, _ = database.connect(path, write=False)
    with contextlib.closing(connection), database.explained(path), database.decoding(path):
        return tables.read_blob(connection, digest)
