"""Open a store's file safely, and turn SQLite's errors into messages that say what to do."""

import contextlib
import math
import os
import sqlite3
import urllib.parse
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath

import psutil

from foldwise.errors import EmptyStore, StoreError
from foldwise.store import migration, tables
from foldwise.store.lock import is_taken

FORMAT = 4
#: "FOLD" in ASCII: SQLite keeps it in the header, to tell our files from other databases.
APPLICATION_ID = 0x464F4C44
#: Seconds to wait for another writer.
PATIENCE = 60

# The write-ahead log needs memory shared by all who open the file, which a network cannot give.
# A file system that is not known to be local gets the slower rollback journal.
_LOCAL = {"apfs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "ntfs", "overlay", "tmpfs"}
_LOCAL |= {"xfs", "zfs"}

_ADVICE = {
    "NOTADB": "is not a foldwise store. Give another path",
    "CORRUPT": "is damaged. Restore it from a copy, or give another path",
    "FULL": "cannot grow, because the disk is full. Free some space and run again",
    "IOERR": "cannot be read or written. Check the disk and your quota, and run again",
    "READONLY": "is read-only. Give a path where you may write",
    "CANTOPEN": "cannot be opened. Check that its folder exists and that you may write there",
    "BUSY": "is kept locked by another program. Close that program and run again",
}


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn any SQLite error in the block into a `StoreError` with advice."""
    try:
        yield
    except sqlite3.Error as error:
        kind = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").split("_")[1]
        advice = _ADVICE.get(kind, "cannot be used. Give another path")
        raise StoreError(f"The store {path} {advice}. ({error})") from error


@contextlib.contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn any error from decoding damaged rows in the block into a `StoreError`."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, zlib.error) as error:
        raise StoreError(f"The store {path} {_ADVICE['CORRUPT']}.") from error


@contextlib.contextmanager
def transaction(connection: sqlite3.Connection, mode: str) -> Iterator[None]:
    connection.execute(f"BEGIN {mode}")
    with connection:
        yield


def is_local(path: Path) -> bool:
    """Return whether a file is on a local disk."""
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and nearest.fstype.lower() in _LOCAL and "remote" not in nearest.opts


def file_uri(path: PurePath) -> str:
    # SQLite refuses a host in a URI, so the server of a Windows share goes into the path.
    text = "/" + path.as_posix().removeprefix("/")
    return "file://" + urllib.parse.quote(os.fsencode(text), "/:")


def connect(
    path: Path, write: bool, most_checked: float = math.inf
) -> tuple[sqlite3.Connection, bool]:
    """Return a connection to a store in the current format, and whether it is to a copy in memory.

    A writer migrates a file of an older format, and a reader migrates a copy. Nothing is written to
    a file that is not an intact store of a known format. A writer runs SQLite's integrity check,
    which reads the whole file, only if the file has at most `most_checked` bytes.
    """
    if path.is_dir() or not (write or path.exists()):
        raise StoreError(f"There is no store at {path}. Give the path of a file.")
    if write and path.exists() and not os.access(path, os.W_OK):
        raise StoreError(f"The store {path} {_ADVICE['READONLY']}.")
    # A reader opens for writing where it may, so that it can recover a killed run's journal.
    uri = f"{file_uri(path)}?mode={'rwc' if write else 'rw'}"
    with explained(path), decoding(path), contextlib.ExitStack() as on_error:
        connection = sqlite3.connect(
            uri, uri=True, timeout=PATIENCE, isolation_level=None, check_same_thread=False
        )
        on_error.callback(connection.close)
        with transaction(connection, "DEFERRED"):
            empty = _is_empty(connection, path)
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            is_checked = write and path.stat().st_size <= most_checked
            if is_checked and connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise StoreError(f"The store {path} {_ADVICE['CORRUPT']}.")
        if empty and not write:
            raise EmptyStore(f"The store {path} holds no search yet.")
        is_copy = version < FORMAT and not write
        if is_copy:
            with contextlib.closing(connection) as original:
                connection = sqlite3.connect(":memory:", isolation_level=None)
                on_error.callback(connection.close)
                original.backup(connection)
        if version < FORMAT:
            with transaction(connection, "IMMEDIATE"):
                _bring_up_to_date(connection, path, is_copy)
        on_error.pop_all()
    return connection, is_copy


def _bring_up_to_date(connection: sqlite3.Connection, path: Path, is_copy: bool) -> None:
    # Another process may have created or migrated the store while this one waited for the lock.
    if _is_empty(connection, path):
        for statement in (*tables.SCHEMA, *tables.QUEUE_SCHEMA):
            connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    elif (version := connection.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
        searches = connection.execute("SELECT id FROM searches").fetchall()
        if not is_copy and any(is_taken(path, id) for (id,) in searches):
            raise StoreError(
                f"An older foldwise is running a search on the store {path}, which this one must "
                "convert before it can write. Wait for that search, or give another path."
            )
        migration.migrate(connection, version)
    connection.execute(f"PRAGMA user_version = {FORMAT}")


def _is_empty(connection: sqlite3.Connection, path: Path) -> bool:
    (n_tables,) = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    # SQLite takes a file of one byte for an empty database.
    if not (n_tables or application or version) and path.stat().st_size != 1:
        return True
    if application != APPLICATION_ID:
        raise StoreError(f"The store {path} {_ADVICE['NOTADB']}.")
    if version > FORMAT:
        raise StoreError(
            f"The store {path} has format {version}, and this foldwise reads formats up to "
            f"{FORMAT}. Upgrade foldwise."
        )
    return False


@contextlib.contextmanager
def unless_busy(connection: sqlite3.Connection, seconds: float) -> Iterator[None]:
    """Skip the rest of the block, without an error, if the file stays locked for `seconds`."""
    connection.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")
    try:
        yield
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise
    finally:
        connection.execute(f"PRAGMA busy_timeout = {PATIENCE * 1000}")


def flush(connection: sqlite3.Connection, local: bool) -> None:
    """Set the journal mode that suits the disk, and move the write-ahead log into the main file.

    The mode stays as it is while other connections are using the file.
    """
    with unless_busy(connection, 0):
        mode = connection.execute(f"PRAGMA journal_mode = {'WAL' if local else 'DELETE'}")
        if mode.fetchall() == [("wal",)]:
            connection.execute("PRAGMA synchronous = NORMAL")
            # SQLite opens the write-ahead log at the first read, and cannot flush it before.
            connection.execute("SELECT count(*) FROM searches").fetchall()
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()


def disconnect(connection: sqlite3.Connection) -> None:
    """Close a writer's connection, leaving a single file that opens anywhere, even read-only."""
    with contextlib.closing(connection), contextlib.suppress(sqlite3.Error):
        flush(connection, local=False)


def file_number(path: Path | str) -> int | None:
    """Return a file's inode, which changes if the file is replaced, or None if it is missing."""
    try:
        return os.stat(path).st_ino
    except OSError:
        return None
