"""Keep a second process out of a running search, with a lock that dies with its owner."""

import sqlite3
from pathlib import Path


class Lock:
    """An exclusive SQLite transaction on an empty file beside the store.

    The operating system ends it when the process does, however that happens, and it holds over
    a network wherever the store's own locks do. Take and release it inside a write transaction
    on the store, so that nobody opens the file while it is being removed.
    """

    def __init__(self, store: Path, search: int) -> None:
        self._path = _lock_path(store, search)
        self._connection = sqlite3.connect(
            self._path, timeout=0, isolation_level=None, check_same_thread=False
        )

    def take(self) -> bool:
        try:
            self._connection.execute("PRAGMA journal_mode = OFF")
            self._connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            self._connection.close()
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                return False
            raise
        return True

    def release(self, remove: bool) -> None:
        self._connection.close()
        if remove:
            self._path.unlink(missing_ok=True)


def is_taken(store: Path, search: int) -> bool:
    if not _lock_path(store, search).exists():
        return False
    lock = Lock(store, search)
    if free := lock.take():
        lock.release(remove=True)
    return not free


def _lock_path(store: Path, search: int) -> Path:
    return store.with_name(f"{store.name}-lock{search}")
