"""Read the results of stored searches."""

import contextlib
import os
from pathlib import Path
from typing import Any

from foldwise import checks
from foldwise.core.record import Record
from foldwise.errors import EmptyStore, StoreError, warn
from foldwise.results import Results
from foldwise.space import Space, as_space
from foldwise.store import Header, Reader


def load(
    path: str | os.PathLike[str],
    name: str | None = None,
    space: Any = None,
    *,
    id: int | None = None,
) -> Results:
    """Read a search from a store, which may be in use. Opening a store runs no code from it.

    `id` is a search's number in the store, as `foldwise show` lists it. Otherwise the search that
    was run last is read, among those with the `name` if one is given. Choices that are not plain
    data come back as labels; pass the search's `space` to get the objects.
    """
    space = None if space is None else as_space(space)
    with contextlib.closing(Reader(path)) as store, store.transaction():
        headers = _headers(store, name, id)
        record = store.read(headers[0]) if space is None else _with_space(store, headers, space)
    if len({header.name for header in headers}) > 1:
        names = dict.fromkeys(header.name or "" for header in headers)
        warn(f"Read {record.name!r}, which was run last. Pass name= for one of {list(names)}.")
    return Results(record)


def load_all(
    path: str | os.PathLike[str], name: str | None, id: int | None, limit: int | None = None
) -> list[Results]:
    """Return up to `limit` searches that have this name and id, the most recently run first."""
    with contextlib.closing(Reader(path)) as store, store.transaction():
        return [Results(store.read(header)) for header in _headers(store, name, id)[:limit]]


def has_search(path: str | os.PathLike[str], name: str | None, id: int | None) -> bool:
    """Return whether such a search has started. Raise if the file exists but is not a store."""
    if not Path(path).expanduser().exists():
        return False
    try:
        with contextlib.closing(Reader(path)) as store, store.transaction():
            return any(name in (None, h.name or "") and id in (None, h.id) for h in store.headers())
    except EmptyStore:
        return False


def _headers(store: Reader, name: str | None, id: int | None) -> list[Header]:
    headers = store.headers()
    if not headers:
        raise EmptyStore(f"The store {store.path} holds no search yet.")
    if name is not None:
        names = dict.fromkeys(header.name or "" for header in headers)
        if name not in names:
            known = list(filter(None, names))
            advice = checks.suggest(name, known) if known else "Its searches have no names."
            raise StoreError(f"The store {store.path} has no search named {name!r}. {advice}")
        headers = [header for header in headers if (header.name or "") == name]
    if id is not None:
        ids = sorted(header.id for header in headers)
        if checks.whole("id", id, 0) not in ids:
            among = "" if name is None else f" named {name!r}"
            raise StoreError(
                f"The store {store.path} has no search{among} with the id {id}. Use one of {ids}."
            )
        headers = [header for header in headers if header.id == id]
    return headers


def _with_space(store: Reader, headers: list[Header], space: Space) -> Record:
    for header in headers:
        if store.space_of(header, space).identity() == space.identity():
            return store.read(header, space)
    raise ValueError(f"No search in {store.path} has this space. Pass the one searched, or none.")
