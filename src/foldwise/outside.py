"""Tell a failure that came from outside, and may pass, from one that a candidate has earned."""

import errno
import re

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
    getattr(errno, name)
    for name in ("ENOMEM", "ENOSPC", "EDQUOT", "EIO", "ESTALE", "EMFILE", "ENFILE", "ENETDOWN")
} | {errno.ENETUNREACH, errno.EHOSTUNREACH}
#: How a process reports SIGKILL and SIGTERM, directly and through a shell.
_KILLED_CODES = (-9, -15, 137, 143)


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
