"""End a fit in this very process once its time is up, without the cost of a worker to kill."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

#: A library may swallow an exception that is raised in its callback, so the alarm repeats.
_REPEAT_SECONDS = 0.2


class TimeIsUp(BaseException):
    """It must pass through a model's own `except Exception`."""


@contextlib.contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Compiled code ends only when it returns to Python, as between trees or epochs.

    Signals exist only on Unix and reach only the main thread. Elsewhere the block runs whole, and
    `TimeIsUp` is raised after it.
    """
    start = time.monotonic()
    can_ring = hasattr(signal, "SIGALRM") and threading.current_thread() is threading.main_thread()
    with _alarm(seconds) if seconds and can_ring else contextlib.nullcontext():
        yield
    if seconds and time.monotonic() - start > seconds:
        raise TimeIsUp


@contextlib.contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    has_rung = False

    def ring(number: int, frame: Any) -> None:
        nonlocal has_rung
        has_rung = True
        raise TimeIsUp

    start, old_handler = time.monotonic(), signal.signal(signal.SIGALRM, ring)
    old_delay, old_interval = signal.setitimer(signal.ITIMER_REAL, seconds, _REPEAT_SECONDS)
    try:
        yield
        signal.setitimer(signal.ITIMER_REAL, 0)
    except BaseException:
        # A library may turn it into another exception, as CatBoost does into KeyboardInterrupt.
        if has_rung:
            raise TimeIsUp from None
        raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, old_handler)
        if old_delay:
            # The user's own alarm goes on, and rings at once if it is overdue.
            delay = max(old_delay - (time.monotonic() - start), 1e-6)
            signal.setitimer(signal.ITIMER_REAL, delay, old_interval)
