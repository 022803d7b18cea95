"""All that differs between Linux, macOS and Windows.

The janitor imports this file without the package, so it may need only psutil.
"""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import psutil

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

IS_WINDOWS = sys.platform == "win32"
#: The signals that an operator, a job scheduler or a kernel short of memory sends.
SIGNALS = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT")
#: The exit codes that Windows gives a process which another has ended: Task Manager and taskkill,
#: `os.kill` and psutil with the number of a signal, PowerShell, and a console that is closed.
_ENDED_ON_WINDOWS = (1, 2, 9, 15, 0xFFFFFFFF, 0xC000013A)


def start_apart(arguments: list[Any], **options: Any) -> subprocess.Popen:
    """Start a process in a group of its own, which the terminal's Ctrl-C does not reach."""
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP
        return subprocess.Popen(arguments, creationflags=flags, **options)
    return subprocess.Popen(arguments, start_new_session=True, **options)


def how_it_ended(exit_code: int) -> tuple[str, bool]:
    """Describe how a process of foldwise's died, and return whether someone else ended it."""
    if IS_WINDOWS:
        return f"exit code {exit_code}", exit_code in _ENDED_ON_WINDOWS
    name = next((each.name for each in signal.Signals if each == -exit_code), None)
    return name or f"exit code {exit_code}", name in SIGNALS


def kill_group(pid: int) -> None:
    """Kill a process, its descendants, and the process group that it leads."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        _kill_all([*process.children(recursive=True), process])
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def kill_marked(mark: str, value: str | None = None) -> None:
    """Kill every process that has the environment variable `mark`, with `value` if given."""
    marked = []
    for pid in psutil.pids():
        # On macOS, psutil raises SystemError for some of the system's own processes.
        with contextlib.suppress(psutil.Error, OSError, SystemError):
            process = psutil.Process(pid)
            found = process.environ().get(mark)
            if found is not None and value in (None, found):
                marked.append(process)
    _kill_all(marked)


def _kill_all(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def words_of(command: str) -> list[str]:
    """Return the words of a shell command. On Windows, a backslash is part of a path."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    if IS_WINDOWS:
        words.escape, words.quotes = "", '"'
    return list(words)


def at_fork(**hooks: Callable[[], object]) -> None:
    """Register the hooks of `os.register_at_fork`, where a process can fork."""
    if not IS_WINDOWS:
        os.register_at_fork(**hooks)


def try_to_lock(file: IO[bytes]) -> bool:
    """Lock an open file until it is closed or its process dies. Return False if it is taken."""
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def replace_file(draft: Path, target: Path) -> None:
    """Give the target the draft's content, in one step if the system allows that."""
    try:
        draft.replace(target)
    except PermissionError:
        if not IS_WINDOWS:
            raise
        # Windows cannot replace a file that a reader has open, but can write to it.
        shutil.copyfile(draft, target)


@contextlib.contextmanager
def on_few_cores(n_cores: int) -> Iterator[None]:
    """Make the process seem to have only so many cores. Only Linux can, and others do nothing."""
    if sys.platform != "linux":
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:n_cores])
    try:
        yield
    finally:
        # The threads that were started meanwhile have inherited the affinity.
        for thread in psutil.Process().threads():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores)
