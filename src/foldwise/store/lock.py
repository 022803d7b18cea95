"""Keep a second process out of a running search, with a lock that ends when its owner dies."""

import sqlite3
import weakref
from pathlib import Path

from foldwise import system


class _SqliteLock:
    """A lock by an exclusive transaction on an empty file, as earlier releases took it."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)

    def take(self) -> bool:
        try:
            self._db.execute("PRAGMA journal_mode = OFF")
            self._db.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                return False
            raise
        return True

    def close(self) -> None:
        self._db.close()


class _SystemLock:
    """The system's own lock. SQLite's ends if any handle on the file is closed, as in a backup."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        _OPEN.add(self)

    def take(self) -> bool:
        return system.try_to_lock(self._file)

    def close(self) -> None:
        self._file.close()


_OPEN: weakref.WeakSet[_SystemLock] = weakref.WeakSet()


def _close_all() -> None:
    # A forked child that kept a file open would hold its lock after the owner's death.
    for lock in list(_OPEN):
        lock.close()


system.at_fork(after_in_child=_close_all)


class Lock:
    """A lock on an empty file beside the store. The operating system ends it with the process.

    Take and release it inside a write transaction on the store, so that nobody opens the file while
    it is being removed.
    """

    def __init__(self, store: Path, search: int, kind: type = _SystemLock) -> None:
        self._path = _lock_path(store, search)
        self._lock = kind(self._path)

    def take(self) -> bool:
        if not (is_free := self._lock.take()):
            self._lock.close()
        return is_free

    def release(self, remove: bool) -> None:
        self._lock.close()
        if remove:
            self._path.unlink(missing_ok=True)


def is_taken(store: Path, search: int) -> bool:
    """Return whether a search is locked, by this release of foldwise or by an earlier one."""
    if not _lock_path(store, search).exists():
        return False
    for kind in (_SystemLock, _SqliteLock):
        if not (lock := Lock(store, search, kind)).take():
            return True
        lock.release(remove=kind is _SqliteLock)
    return False


def _lock_path(store: Path, search: int) -> Path:
    return store.with_name(f"{store.name}-lock{search}")
