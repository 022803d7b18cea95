"""Clean up after a search, even one that was killed. The janitor is this file, run as a script.

The search writes "+pid" for each worker that it starts, "-pid" for each that has ended, and "." at
the end; if it is killed, the pipe closes. The janitor is a separate process because a thread in a
worker cannot run while a fit holds the GIL.

The mark is an environment variable that each worker has, and that its children inherit. It finds a
process that has left the worker's process group, as a daemon does.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

if __name__ == "__main__":
    # Importing the whole package would take a second, and hundreds of megabytes.
    sys.path.append(str(Path(__file__).parents[1]))
    import system
else:
    from foldwise import system

#: Windows deletes no file that a process has mapped, and a killed one takes a moment to let go.
_TRIES, _PAUSE = 50, 0.1


def start(mark: str, folder: str = "") -> subprocess.Popen:
    """Start a janitor. It acts once its standard input is closed."""
    return system.start_apart(
        [sys.executable, "-P", __file__, folder, mark],
        env=os.environ | {"PYTHONPATH": str(Path(psutil.__file__).parent.parent)},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        bufsize=0,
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
        system.kill_group(pid)
    system.kill_marked(mark)
    for _ in range(_TRIES if folder else 0):
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            break
        time.sleep(_PAUSE)


if __name__ == "__main__":
    main(*sys.argv[1:])
