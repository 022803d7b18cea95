"""Interrupt a fit in the current thread when its time is up, which needs no worker process."""

import ctypes
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

#: A library may swallow an exception that is raised in its callback, so it is raised again.
REPEAT_SECONDS = 0.2


class TimeIsUp(BaseException):
    """A `BaseException`, so that a model's own `except Exception` does not catch it."""


def raise_in_thread(thread: int, error: type[BaseException] | None) -> None:
    """Make a thread raise `error` when it next runs Python code. None cancels a pending error."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread), None if error is None else ctypes.py_object(error)
    )


def call_within(seconds: float, function: Callable[[], T]) -> T:
    """Return the function's result, or raise `TimeIsUp`.

    Compiled code is interrupted only when it returns to Python, as it does between trees or epochs.
    """
    thread, lock = threading.get_ident(), threading.Lock()
    is_over, is_late = threading.Event(), threading.Event()

    def wait_and_raise() -> None:
        while not is_over.wait(REPEAT_SECONDS if is_late.is_set() else seconds):
            with lock:
                if not is_over.is_set():
                    is_late.set()
                    raise_in_thread(thread, TimeIsUp)

    try:
        try:
            threading.Thread(target=wait_and_raise, daemon=True).start()
            result = function()
        finally:
            with lock:
                is_over.set()
                raise_in_thread(thread, None)
    except BaseException:
        is_over.set()
        # A library may turn the error into one of its own.
        if not is_late.is_set():
            raise
    if is_late.is_set():
        raise TimeIsUp
    return result
