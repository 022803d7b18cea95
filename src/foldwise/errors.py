"""The exceptions and the warning that foldwise raises, and which failures are worth a retry."""

import errno
import re
import subprocess
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from foldwise.redaction import redact
from foldwise.system import SIGNALS
from foldwise.text import printable

_MOST_CHARACTERS = 2000
#: Each library defines its own memory and network errors, so they are matched by class name.
_MEMORY_ERRORS = "MemoryError", "OutOfMemoryError", "ResourceExhaustedError"
_CLASS_NAMES = re.compile(
    r"\w*Connect(ion)?\w*Error|\w*Timeout(Error)?"
    r"|BrokenPipeError|gaierror|BrokenProcessPool|TerminatedWorkerError|KilledWorker"
)
#: Some libraries raise a generic error with the message of CUDA, C++ or the operating system.
_OUT_OF_MEMORY = re.compile(r"out of memory|bad_alloc|can(no|')t allocate memory", re.IGNORECASE)
_SYSTEM_ERRORS = {
    errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENFILE,
    errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTUNREACH,
}  # fmt: skip
#: The exit codes for SIGKILL and SIGTERM, reported directly and through a shell.
_KILLED_CODES = (-9, -15, 137, 143)


class FoldwiseWarning(UserWarning):
    """The category of every warning that foldwise gives."""


class Waiting(Exception):
    """`Tuner.ask` needs the result of a pending task before it can choose another."""


class Pruned(BaseException):
    """Raised by `report` to end a training run. Like Ctrl-C, `except Exception` misses it."""


class NotAScore(TypeError):
    """An objective or a scorer returned something that is not a score."""


class NotAStep(NotAScore, ValueError):
    """A report's step is no number, or has fallen."""


class SearchError(Exception):
    """A search could not go on. `results` holds what it had finished, if anything."""

    results: Any = None


class NoWinnerError(SearchError, ValueError, TypeError):
    """No candidate has a score on every fold.

    Bad data is a common cause, for which scikit-learn expects a `ValueError` or a `TypeError`.
    """


class StoreError(SearchError):
    """A store cannot be opened, read or written."""


class EmptyStore(StoreError):
    """The file exists, but holds no search yet."""


_PUBLIC_NAMES: dict[type, str] = {NotAScore: "TypeError", NotAStep: "ValueError"}


def warn(message: str) -> None:
    """Give a warning that points at the line of the user's program that called foldwise."""
    frame, level = sys._getframe(1), 2
    # Frames of contextlib and of scikit-learn's method wrappers can lie between foldwise's own.
    skipped = ("foldwise.", "contextlib", "sklearn.")
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(skipped):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(redact(message)), FoldwiseWarning, stacklevel=level)


def describe(error: BaseException) -> str:
    """Return the cause of a failure as the log records it: redacted, and cut to length."""
    text = redact(_without_arguments(error)).strip()
    name = _PUBLIC_NAMES.get(type(error), type(error).__name__)
    cause = f"{name}: {text[:_MOST_CHARACTERS]}" if text else name
    if isinstance(error, subprocess.SubprocessError) and (output := getattr(error, "stderr", None)):
        output = output.decode(errors="replace") if isinstance(output, bytes) else output
        tail = redact(output[-10 * _MOST_CHARACTERS :]).strip()[-_MOST_CHARACTERS:]
        # The last line of stderr usually has the reason. It goes first, as summaries show one line.
        *earlier, last = tail.splitlines() or [""]
        cause = "\n".join([f"{name}: {last}", text[:_MOST_CHARACTERS], *earlier])
    return cause


def _without_arguments(error: BaseException) -> str:
    """Return an error's message without a failed command's arguments, which may be secrets."""
    if isinstance(error, subprocess.CalledProcessError | subprocess.TimeoutExpired):
        words = error.cmd if isinstance(error.cmd, list | tuple) else str(error.cmd).split()
        return str(error).replace(str(error.cmd), str(next(iter(words), "")))
    return str(error)[: 10 * _MOST_CHARACTERS]


def is_from_outside(error: BaseException) -> bool:
    """Return whether an error or its causes concern memory, the network, a disk or a kill."""
    return is_out_of_memory(error) or any(
        any(_CLASS_NAMES.fullmatch(kind.__name__) for kind in type(each).__mro__)
        or (isinstance(each, OSError) and each.errno in _SYSTEM_ERRORS)
        or getattr(each, "returncode", None) in _KILLED_CODES
        for each in _with_causes(error)
    )


def is_out_of_memory(error: BaseException) -> bool:
    return any(
        any(kind.__name__ in _MEMORY_ERRORS for kind in type(each).__mro__)
        or _OUT_OF_MEMORY.search(str(each))
        or (isinstance(each, OSError) and each.errno == errno.ENOMEM)
        for each in _with_causes(error)
    )


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    met = set()
    while error is not None and id(error) not in met:
        met.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def reads_as_outside(cause: str) -> bool:
    """Return what `is_from_outside` would, given only the recorded text of a failure."""
    killed = cause.startswith("The worker process died") and any(s in cause for s in SIGNALS)
    name = cause.partition(":")[0]
    return killed or name in _MEMORY_ERRORS or bool(_CLASS_NAMES.fullmatch(name))
