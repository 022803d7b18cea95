"""The program that a worker process runs. Its arguments are the workspace, then `sys.path`.

It reads pickled tasks from its standard input, and answers each on its standard output. The
reports of a task that is followed come before its reply.
"""

import contextlib
import gc
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

#: The replies start after this line. Python's start-up scripts may have printed before it.
GREETING = b"foldwise worker\n"


def main() -> None:
    # Nothing that a fit reads or prints may touch the two pipes.
    tasks, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    folder, *sys.path[:] = sys.argv[1:]
    # A model could catch a KeyboardInterrupt, and pass half a fit off as a whole one.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A pipe may have a narrower encoding than the console, and a print must not fail a fit.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    replies.write(b"\n" + GREETING)

    # Garbage collection during these imports would take a fifth of the start-up time.
    gc.disable()
    from foldwise import system
    from foldwise.backends.pickling import pickled
    from foldwise.backends.workspace import unpack
    from foldwise.errors import describe

    gc.freeze()
    gc.enable()
    # A forked process that kept the pipes open would hide this one's death.
    system.at_fork(after_in_child=lambda: _disconnect(tasks, replies))

    def send(message: Any, pack: Callable[[Any], bytes] = pickled) -> None:
        replies.write(pack(message))
        replies.flush()

    try:
        work = unpack(Path(folder))
    except Exception as error:
        send(describe(error))
        return
    with contextlib.suppress(EOFError, BrokenPipeError):
        send(None)
        while True:
            if (task := pickle.load(tasks)).is_followed:
                task.reporter.listeners.append(lambda report: send(report, pickle.dumps))
            send(_answer(work, task))


def _disconnect(*pipes: Any) -> None:
    with open(os.devnull, "rb") as nothing:
        for pipe in pipes:
            os.dup2(nothing.fileno(), pipe.fileno(), inheritable=False)


def _answer(work: Any, task: Any) -> Any:
    from foldwise.backends.base import Reply
    from foldwise.backends.pickling import pickled
    from foldwise.core.task import Failure
    from foldwise.errors import SearchError, describe

    try:
        reply = work.perform(task)
    except SystemExit as error:
        reply = Reply.failure(task, Failure(describe(error)))
    if reply.exception is not None:
        trace = "".join(traceback.format_exception(reply.exception))
        try:
            reply.exception = pickle.loads(pickled(reply.exception))
        except Exception:
            # Many exceptions cannot be rebuilt from their pickle.
            reply.exception = SearchError(describe(reply.exception))
        reply.exception.add_note(f"In the worker:\n{trace}")
    return reply


if __name__ == "__main__":
    main()
