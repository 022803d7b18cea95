"""Let Ctrl-C stop a search only where that loses nothing."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator

#: Signals this many seconds apart are one Ctrl-C. A launcher often forwards to its child the very
#: signal that the terminal has sent to both.
_ECHO = 0.25


class Interrupts:
    """While this is entered, it handles SIGINT in place of Python's default handler."""

    def __enter__(self) -> "Interrupts":
        self._holding = self._held = self._is_over = False
        self._first_at: float | None = None
        self._installed = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if self._installed:
            signal.signal(signal.SIGINT, self._handle)
        return self

    def _handle(self, *_: object) -> None:
        now = time.monotonic()
        if self._is_over or (self._first_at is not None and now - self._first_at < _ECHO):
            return
        self._first_at = now
        if self._held or not self._holding:
            raise KeyboardInterrupt
        self._held = True

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Hold back a Ctrl-C until the end of this block. A second one gets through."""
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
            if self._held:
                self._held = False
                raise KeyboardInterrupt

    def __exit__(self, *_: object) -> None:
        if not self._installed:
            return
        try:
            if self._first_at is not None:
                # An echo that came after this would replace the exception that has the results.
                self._is_over = True
                time.sleep(max(self._first_at + _ECHO - time.monotonic(), 0))
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
