"""What the tests must do in another way on each system."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

IS_WINDOWS = sys.platform == "win32"
#: A fork spares a second of imports, but is safe only on Linux.
PROCESSES = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
#: The exit codes of a process that has called `die`, and of one that `multiprocessing` has killed.
DIED, KILLED = (9, -15) if IS_WINDOWS else (-9, -9)
SLEEPER = [sys.executable, "-S", "-c", "import time; time.sleep(3600)"]
#: The options of `Popen` for a process that has a terminal of its own.
OWN_TERMINAL = (
    {"creationflags": subprocess.CREATE_NEW_CONSOLE} if IS_WINDOWS else {"start_new_session": True}
)

needs_fork = pytest.mark.skipif(IS_WINDOWS, reason="Windows cannot fork")
needs_signals = pytest.mark.skipif(IS_WINDOWS, reason="Windows sends no signal to another process")
needs_size_limit = pytest.mark.skipif(IS_WINDOWS, reason="Windows has no limit on a file's size")


def interrupt():
    """Send this process a Ctrl-C, from any thread."""
    if IS_WINDOWS:
        signal.raise_signal(signal.SIGINT)
    else:
        os.kill(os.getpid(), signal.SIGINT)


def press_ctrl_c():
    """Send a Ctrl-C to all processes of this one's terminal, which must be `OWN_TERMINAL`."""
    os.kill(0, signal.CTRL_C_EVENT if IS_WINDOWS else signal.SIGINT)


def die():
    os.kill(os.getpid(), 9)


def shell_script(name):
    """Return a script's file name on this system, and the arguments that run it."""
    return (
        (f"{name}.bat", ["cmd", "/c", f"{name}.bat"])
        if IS_WINDOWS
        else (f"{name}.sh", ["sh", f"{name}.sh"])
    )


def showing(path):
    """Return a shell command that reads a file, and prints nothing."""
    return f"{'type' if IS_WINDOWS else 'cat'} {Path(path)}>{os.devnull}"
