"""The exceptions and the warning that foldwise raises, and which failures may pass."""

import errno
import re
import subprocess
import sys
import warnings
from typing import Any

from foldwise.redaction import redact
from foldwise.text import printable

_MOST_CHARACTERS = 2000
#: The signals that an operator, a job scheduler or a kernel short of memory sends.
SIGNALS = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT")
#: Libraries define such errors for themselves, so they are known by the names of their classes.
_CLASS_NAMES = re.compile(
    r"MemoryError|OutOfMemoryError|ResourceExhaustedError|\w*Connect(ion)?\w*Error|\w*Timeout(Error)?"
    r"|BrokenPipeError|gaierror|BrokenProcessPool|TerminatedWorkerError|KilledWorker"
)
#: Others pass on the words of CUDA, C++ or the system in a plain error.
_OUT_OF_MEMORY = re.compile(r"out of memory|bad_alloc|can(no|')t allocate memory", re.IGNORECASE)
_SYSTEM_ERRORS = {
    errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENFILE,
    errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTUNREACH,
}  # fmt: skip
#: How a process reports SIGKILL and SIGTERM, directly and through a shell.
_KILLED_CODES = (-9, -15, 137, 143)


class FoldwiseWarning(UserWarning):
    """Something about a search that its owner should know."""


class Waiting(Exception):
    """`Tuner.ask` needs the result of a pending task before it can choose another."""


class Pruned(BaseException):
    """`report` raises it to end a run. It passes through `except Exception`, as Ctrl-C does."""


class NotAScore(TypeError):
    """An objective or a scorer has returned something that no search could use."""


class SearchError(Exception):
    """A search could not go on. `results` holds what it had finished, if anything."""

    results: Any = None


class NoWinnerError(SearchError, ValueError, TypeError):
    """No candidate has a score on every fold.

    Bad data is a common cause, and scikit-learn expects one of the other two errors for that.
    """


class StoreError(SearchError):
    """A store cannot be opened, read or written."""


class EmptyStore(StoreError):
    """The file is there, and its first search has yet to be written."""


def warn(message: str) -> None:
    """Warn from the line of the user's program that called foldwise."""
    frame, level = sys._getframe(1), 2
    # A context manager of ours, and a method that scikit-learn wraps, have their frames between.
    between = ("foldwise.", "contextlib", "sklearn.")
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(between):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(redact(message)), FoldwiseWarning, stacklevel=level)


def describe(error: BaseException) -> str:
    """The cause of a failure, as the history records it."""
    text = redact(_without_arguments(error)).strip()
    name = "TypeError" if isinstance(error, NotAScore) else type(error).__name__
    cause = f"{name}: {text[:_MOST_CHARACTERS]}" if text else name
    if isinstance(error, subprocess.SubprocessError) and (output := getattr(error, "stderr", None)):
        output = output.decode(errors="replace") if isinstance(output, bytes) else output
        tail = redact(output[-10 * _MOST_CHARACTERS :]).strip()[-_MOST_CHARACTERS:]
        # The reason is usually in the last line, and a summary shows only the first of a cause.
        *earlier, last = tail.splitlines() or [""]
        cause = "\n".join([f"{name}: {last}", text[:_MOST_CHARACTERS], *earlier])
    return cause


def _without_arguments(error: BaseException) -> str:
    """A command's arguments may be secrets that no name gives away."""
    if isinstance(error, subprocess.CalledProcessError | subprocess.TimeoutExpired):
        words = error.cmd if isinstance(error.cmd, list | tuple) else str(error.cmd).split()
        return str(error).replace(str(error.cmd), str(next(iter(words), "")))
    return str(error)[: 10 * _MOST_CHARACTERS]


def is_from_outside(error: BaseException | None) -> bool:
    """Whether an error, or one that led to it, is about memory, the network, a disk or a kill."""
    met = set()
    while error is not None and id(error) not in met:
        met.add(id(error))
        if (
            any(_CLASS_NAMES.fullmatch(kind.__name__) for kind in type(error).__mro__)
            or _OUT_OF_MEMORY.search(str(error))
            or (isinstance(error, OSError) and error.errno in _SYSTEM_ERRORS)
            or getattr(error, "returncode", None) in _KILLED_CODES
        ):
            return True
        error = error.__cause__ or error.__context__
    return False


def reads_as_outside(cause: str) -> bool:
    """The same for a cause of which only the text is left."""
    killed = cause.startswith("The worker process died") and any(s in cause for s in SIGNALS)
    return killed or bool(_CLASS_NAMES.fullmatch(cause.partition(":")[0]))
