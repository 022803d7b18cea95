"""Decide which of the files that fits use are their inputs, and so part of the problem."""

import contextlib
import itertools
import os
import stat
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from foldwise.backends.file_use import FileUse
from foldwise.fingerprint import files

#: Past the byte limits, a file is stamped by its size and time instead of its content. Past the
#: limit on files, one stamp covers a whole folder.
_MOST_BYTES_OF_ONE, _MOST_BYTES, _MOST_FILES = 256 << 20, 1 << 30, 1000
#: A file's modification time comes from a clock that may lag by this many seconds.
_TICK = 0.016
_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr")
_INSTALLED = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]), *_SYSTEM)
#: The files that SQLite and the locks keep beside a store have its name, and then one of these.
_SIDECARS = ("-wal", "-shm", "-journal", "-lock")
_SCRIPTS = (".py", ".sh", ".bat", ".cmd", ".ps1")


class Inputs:
    """Tracks the input files of the fits in one process. A file that a fit writes is not one."""

    def __init__(self, left_out: Sequence[Path], named: Iterable[str]) -> None:
        """Ignore the stores and folders in `left_out`, and always consider the paths in `named`.

        `named` are the paths in the fits' code, which compiled code may open unseen by the hook.
        """
        self._left_out, self._named = left_out, set(map(os.path.normpath, named))
        self._started = time.time()
        time.sleep(_TICK)
        self._other_threads: set[int | None] | None = None
        #: By path, the size and time that each input had when it was stamped.
        self._known: dict[str, str | None] = {}
        self._opened: set[str] = set()
        self._decided: set[str] = set()
        self._inside: dict[str, list[str]] = {}
        self._n_bytes = 0

    @contextlib.contextmanager
    def of_fit(self, params: Mapping[str, Any]) -> Iterator[dict[str, str | None]]:
        """Track one fit. Afterwards the dict has a stamp per new input, and None per former one."""
        if self._other_threads is None:
            own = threading.current_thread()
            self._other_threads = {t.ident for t in threading.enumerate() if t is not own}
        use = FileUse(os.getcwd(), self._other_threads)
        use.named |= self._named
        use.named |= {os.path.normpath(v) for v in params.values() if files.looks_like_path(v)}
        changes: dict[str, str | None] = {}
        with use.listening():
            yield changes
        for path in use.written - self._decided:
            self._mark_as_output(path, changes)
        self._opened |= use.read
        waiting = sorted(use.read | use.named | use.listed)
        for path in waiting:
            if path in use.named and path not in self._inside:
                self._inside[path] = self._paths_inside(path, use.folder)
            if self._inside.get(path) and self._is_output_folder(path, use):
                for inside in set(self._inside[path]) - self._opened:
                    self._mark_as_output(inside, changes)
                self._inside[path] = []
            # A script or a folder leads to further files, which then count as named too.
            further = set(self._inside[path]) - use.named if path in use.named else set()
            use.named |= further
            waiting += sorted(further)
            if path not in self._decided:
                self._check(path, use, changes)

    def _mark_as_output(self, path: str, changes: dict[str, str | None]) -> None:
        self._decided.add(path)
        if path in self._known:
            changes[path] = None

    def _is_output_folder(self, path: str, use: FileUse) -> bool:
        """Return whether fits write into this folder. Its older files are then not inputs."""
        if not os.path.isdir(full := os.path.join(use.folder, path)):
            return False
        has_new_file = os.path.getmtime(full) > self._started
        return has_new_file or any(Path(each).is_relative_to(path) for each in use.written)

    def _paths_inside(self, path: str, folder: str) -> list[str]:
        full = os.path.join(folder, path)
        if not os.path.exists(full) or self._is_left_out(full, folder):
            return []
        if path.endswith(_SCRIPTS):
            return list(map(os.path.normpath, files.named_in_script(path)))
        # A parent of the working folder, or a large folder, holds far more than a fit's data.
        if Path(folder).is_relative_to(os.path.normpath(full)):
            return []
        found = (os.path.join(at, name) for at, _, names in os.walk(path) for name in names)
        inside = list(itertools.islice(found, _MOST_FILES + 1))
        return inside if len(inside) <= _MOST_FILES else []

    def _check(self, path: str, use: FileUse, changes: dict[str, str | None]) -> None:
        full = os.path.join(use.folder, path)
        try:
            status = os.stat(full)
        except (OSError, ValueError):
            return
        is_file = stat.S_ISREG(status.st_mode)
        if path in self._known:
            if files.stamp(full, "time") != self._known[path]:
                # A command may write to a file that it is given, but not to its own script.
                is_input = is_file and (path in self._opened or path.endswith(_SCRIPTS))
                changes[path] = files.EDITED if is_input else None
                self._decided.add(path)
            return
        is_output = self._started < status.st_mtime <= time.time() + 1
        if is_output or not (is_file or path in use.listed) or self._is_left_out(full, use.folder):
            self._decided.add(path)
        elif len(self._known) < _MOST_FILES:
            self._add(path, full, self._kind(status.st_size) if is_file else "names", changes)
        else:
            self._decided.add(path)
            folder = os.path.dirname(path) or os.curdir
            if folder not in self._decided and len(self._known) < 2 * _MOST_FILES:
                self._decided.add(folder)
                if not self._is_left_out(full := os.path.dirname(full), use.folder):
                    self._add(os.path.join(folder, "*"), full, "times", changes)

    def _kind(self, size: int) -> files.Kind:
        if size > _MOST_BYTES_OF_ONE or self._n_bytes + size > _MOST_BYTES:
            return "time"
        self._n_bytes += size
        return "content"

    def _add(self, path: str, full: str, kind: files.Kind, changes: dict[str, str | None]) -> None:
        self._known[path] = files.stamp(full, "time")
        changes[path] = files.stamp(full, kind)

    def _is_left_out(self, path: str, working_folder: str) -> bool:
        """Return whether a path is of a package, a cache or settings, or changes in any search."""
        full, project = Path(os.path.normpath(path)), Path(working_folder)
        is_in_project = full.is_relative_to(project)
        parts = full.relative_to(project).parts if is_in_project else full.parts
        # The project may itself be in a system folder, such as /usr/src in a container.
        system = (f for f in _INSTALLED if not (is_in_project and project.is_relative_to(f)))
        return (
            any(map(full.is_relative_to, self._left_out))
            or str(full).startswith(tuple(f"{p}{s}" for p in self._left_out for s in _SIDECARS))
            or full in (project, *(each.parent for each in self._left_out))
            or any(p.startswith((".", "__pycache__")) or p.endswith("-packages") for p in parts)
            or any(map(full.is_relative_to, system))
        )
