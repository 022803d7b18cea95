"""Clean up after a search, even one that was killed. Run as a script, with a folder and a mark.

The search writes "+pid" for each worker that it starts, "-pid" for each that has ended, and "." at
the end; if it is killed, the pipe closes. The janitor is a separate process because a thread in a
worker cannot run while a fit holds the GIL.

The mark is an environment variable that each worker has, and that its children inherit. It finds a
process that has left the worker's process group, as a daemon does.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil


def kill_group(pid: int) -> None:
    """Kill a worker, its descendants and its process group."""
    with contextlib.suppress(psutil.Error):
        _kill_all(psutil.Process(pid).children(recursive=True))
    with contextlib.suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(pid, signal.SIGKILL)
        else:
            os.kill(pid, signal.SIGTERM)


def kill_marked(mark: str, value: str | None = None) -> None:
    """Kill every process that has the environment variable `mark`, with `value` if given."""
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


def start(mark: str, folder: str = "") -> subprocess.Popen:
    """Start a janitor. It acts once its standard input is closed."""
    return subprocess.Popen(
        [sys.executable, "-P", __file__, folder, mark],
        env=os.environ | {"PYTHONPATH": str(Path(psutil.__file__).parent.parent)},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )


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
    if folder:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
