"""Stamp files and folders, to tell later whether they have changed, and find paths in code."""

import ast
import contextlib
import functools
import hashlib
import os
import re
import types
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any, Literal

from foldwise.fingerprint.bytecode import Uses, source_without_docstrings
from foldwise.fingerprint.code import is_users, references

#: A file's stamp covers its "content", or its size and "time". A folder's covers the "names" in it,
#: or also their sizes and "times".
Kind = Literal["content", "time", "names", "times"]
#: The stamp of a file that was edited while a search was reading it. It matches no real stamp.
EDITED = "content:edited"
#: The hash of a file of more bytes is cached until the file's inode, size or times change.
_LARGE = 1 << 20


def stamp(path: str, kind: str) -> str | None:
    """Return a stamp of this `Kind`, or None if the path is missing or cannot be read."""
    try:
        if kind in ("names", "times"):
            path = path.removesuffix("*") or os.curdir
            names = sorted(name for name in os.listdir(path) if not name.startswith("."))
            times = [stamp(os.path.join(path, name), "time") for name in names if kind == "times"]
            return f"{kind}:{_digest(ascii((names, times)).encode())}"
        if kind == "content" and (log := _wal_of(path)):
            return f"content:{_digest(ascii([stamp(path, 'time'), stamp(log, kind)]).encode())}"
        status = os.stat(path)
        if kind == "time":
            return f"time:{status.st_size} {status.st_mtime_ns}"
        if status.st_size > _LARGE:
            version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            return f"content:{_digest_of_large(os.path.abspath(path), version)}"
        data = Path(path).read_bytes()
    except OSError:
        return None
    if path.endswith(".py"):
        data = ascii(source_without_docstrings(data)).encode()
    return f"content:{_digest(data)}"


def current_stamps(stamps: Mapping[str, str]) -> dict[str, str | None]:
    """Return the current stamp of each path, of the same kind as its old stamp."""
    return {path: stamp(path, old.partition(":")[0]) for path, old in stamps.items()}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


@functools.lru_cache(maxsize=1024)
def _digest_of_large(path: str, version: tuple[int, ...]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _wal_of(path: str) -> str | None:
    """Return the write-ahead log, if any, where an open SQLite database has its latest changes."""
    log = f"{path}-wal"
    return log if os.path.isfile(log) and os.path.getsize(log) else None


def looks_like_path(value: Any) -> bool:
    # A bare word does not count, since it is more likely a key than a folder.
    if isinstance(value, str):
        return len(value) < 1000 and bool(re.search(r"\w[./\\]", value))
    return isinstance(value, PurePath)


def named_in_function(function: Any, met: set[Any]) -> Iterator[str]:
    """Yield the paths among the constants and variables of a function, and of those it calls."""
    if not isinstance(function, types.FunctionType) or function in met or not is_users(function):
        return
    met.add(function)
    for value in [*Uses().scan(function.__code__).strings, *dict(references(function)).values()]:
        yield from [str(value)] if looks_like_path(value) else named_in_function(value, met)


def named_in_script(script: str) -> Iterator[str]:
    """Yield the paths among a shell script's words, or a Python script's imports and constants."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        source = Path(script).read_bytes()
        if not script.endswith(".py"):
            yield from filter(looks_like_path, re.findall(r"[\w./\\-]+", os.fsdecode(source)))
            return
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Constant) and looks_like_path(node.value):
                yield str(node.value)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                package = f"{getattr(node, 'module', None) or ''}."
                up = [os.pardir] * (getattr(node, "level", 0) - 1)
                for alias in node.names:
                    for folder in (os.path.join(os.path.dirname(script), *up), ""):
                        yield from files_of_module(package + alias.name, folder)


def files_of_module(name: str, folder: str) -> Iterator[str]:
    """Yield each file under a folder that importing a dotted name might run."""
    for part in filter(None, name.split(".")):
        folder = os.path.join(folder, part)
        yield f"{folder}.py"
        yield from (os.path.join(folder, file) for file in ("__init__.py", "__main__.py"))
