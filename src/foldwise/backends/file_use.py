"""Record which files a fit opens, lists or passes to another program, through an audit hook."""

import contextlib
import functools
import importlib.util
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from foldwise import system
from foldwise.fingerprint.files import files_of_module

#: These modules read source files for a warning or a traceback, or they read joblib's cache.
_IGNORED_READERS = ("linecache", "tokenize", "inspect", "traceback", "joblib._store_backends")
_EVENTS = frozenset(
    ("open", "os.listdir", "os.scandir", "os.rename", "os.remove", "sqlite3.connect")
) | {"os.system", "subprocess.Popen"}
#: The name of foldwise's own background threads, whose file use belongs to no fit.
OWN_THREAD = "foldwise"


@dataclass(eq=False)
class FileUse:
    """The paths that one fit has used. A relative path is relative to `folder`."""

    folder: str
    #: The threads that do not belong to the fit.
    other_threads: set[int | None]
    read: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    #: Strings that may be paths, such as a command's arguments. They may be read or written.
    named: set[str] = field(default_factory=set)

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        _install_hook()
        _LISTENERS.append(self)
        try:
            yield
        finally:
            _LISTENERS.remove(self)

    def record(self, event: str, arguments: tuple[Any, ...], caller: str) -> None:
        first = arguments[0]
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT):
            self.written.add(self._path(first))
        elif event == "open" and arguments[2] & os.O_RDWR:
            self.named.add(self._path(first))
        elif event == "open" and caller not in _IGNORED_READERS:
            is_compiled = (path := self._path(first)).endswith(".pyc")
            self.read.add(importlib.util.source_from_cache(path) if is_compiled else path)
        elif event in ("os.listdir", "os.scandir") and not caller.startswith("importlib"):
            self.listed.add(self._path(first))
        elif event in ("os.rename", "os.remove"):
            self.written.update(map(self._path, arguments[: 1 + (event == "os.rename")]))
        elif event == "sqlite3.connect":
            self.named.add(self._path(first))
        elif event == "os.system":
            self._add_command([first], "")
        elif event == "subprocess.Popen":
            _, words, folder, _ = arguments
            self._add_command(words if isinstance(words, list | tuple) else [words], folder or "")

    def _add_command(self, given: Any, folder: Any) -> None:
        whole = list(map(os.fsdecode, given))
        words = list(whole)
        for line in whole:
            # One argument may be a whole shell command.
            with contextlib.suppress(ValueError):
                words += system.words_of(line)
        modules = [name for flag, name in itertools.pairwise(words) if flag == "-m"]
        words += [file for name in modules for file in files_of_module(name, "")]
        folders = ["", *(name for command, name in itertools.pairwise(words) if command == "cd")]
        words += [word.rpartition("=")[2] for word in words]
        for inner, word in itertools.product(folders, set(words) - set(folders)):
            self.named.add(self._path(os.path.join(os.fsdecode(folder), inner, word)))

    def _path(self, given: Any) -> str:
        if os.path.isabs(path := os.fsdecode(given)):
            return os.path.normpath(path)
        try:
            return os.path.relpath(path or ".", self.folder)
        except ValueError:
            # On Windows, no relative path leads to another drive, or to a device such as nul.
            return os.path.abspath(path)


_LISTENERS: list[FileUse] = []
_THREAD = threading.local()


def apart_from_fit(function: Callable[[Any], None]) -> Callable[[Any], None]:
    """Wrap a function that is called in the middle of a fit, but whose files are not the fit's."""

    def wrapped(argument: Any) -> None:
        was_apart, _THREAD.is_apart = getattr(_THREAD, "is_apart", False), True
        try:
            function(argument)
        finally:
            _THREAD.is_apart = was_apart

    return wrapped


@functools.cache
def _install_hook() -> None:
    # Python cannot remove an audit hook, so one is installed for good, and is idle between fits.
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if not _LISTENERS or event not in _EVENTS or getattr(_THREAD, "is_apart", False):
        return
    thread = threading.current_thread()
    for use in list(_LISTENERS):
        if thread.ident not in use.other_threads and thread.name != OWN_THREAD:
            # An error here would fail the user's call. A file descriptor as the path causes one.
            with contextlib.suppress(TypeError, ValueError, OSError):
                use.record(event, arguments, sys._getframe(1).f_globals.get("__name__", ""))
