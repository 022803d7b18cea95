"""Clean up after a search, even one that was killed. Run as a script, with a folder and a mark.

The owner writes "+pid" for each worker that it starts, and "-pid" for each that has ended, and
"." at the end; if it is killed, the pipe closes. This is a process of its own because a thread in
a worker cannot run while a fit holds the interpreter.

A worker has the mark as a variable in its environment, and so has whatever it starts. That finds
a process which has left the worker's group, as a daemon does.
"""

import contextlib
import os
import shutil
import signal
import sys

import psutil


def kill_group(pid: int) -> None:
    """End a worker, and whatever it started that is still among its descendants or in its group."""
    with contextlib.suppress(psutil.Error):
        _kill_all(psutil.Process(pid).children(recursive=True))
    with contextlib.suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(pid, signal.SIGKILL)
        else:
            os.kill(pid, signal.SIGTERM)


def kill_marked(mark: str, value: str | None = None) -> None:
    """End every process that has this variable in its environment, with this value or any."""
    marked = []
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            found = process.environ().get(mark)
            if found is not None and value in (None, found):
                marked.append(process)
    _kill_all(marked)


def _kill_all(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def main(folder: str, mark: str) -> None:
    for interruption in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interruption, signal.SIG_IGN)
    workers: set[int] = set()
    for line in sys.stdin:
        if line[0] == ".":
            break
        if line[0] == "+":
            workers.add(int(line[1:]))
        else:
            workers.discard(int(line[1:]))
    for pid in workers:
        kill_group(pid)
    kill_marked(mark)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
