"""Clean up after a search, even one that was killed. Run as a script, with a folder's path.

The owner writes "+pid" for each worker that it starts, and "-pid" for each that has ended, and
"." at the end; if it is killed, the pipe closes. This is a process of its own because a thread in
a worker cannot run while a fit holds the interpreter.
"""

import contextlib
import os
import shutil
import signal
import sys


def kill(pid: int) -> None:
    """End a worker and whatever it started."""
    if hasattr(os, "killpg"):
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    else:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGTERM)


def main(folder: str) -> None:
    for interruption in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interruption, signal.SIG_IGN)
    workers: set[int] = set()
    for line in sys.stdin:
        if line[0] == ".":
            break
        (workers.add if line[0] == "+" else workers.discard)(int(line[1:]))
    for pid in workers:
        kill(pid)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
