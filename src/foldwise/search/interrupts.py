"""Handle Ctrl-C, so that it stops a search only at a safe point and is never swallowed."""

import contextlib
import signal
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

#: Signals within this many seconds count as one Ctrl-C. A launcher often forwards to its child the
#: same signal that the terminal has sent to both.
_ECHO = 0.25


class Interrupts:
    """A context manager that handles SIGINT, and calls the handler that it replaced."""

    def __enter__(self) -> "Interrupts":
        self._holding = self._is_over = self._was_called = False
        self._held: tuple[Any, ...] | None = None
        self._last_at: float | None = None
        #: Whether a KeyboardInterrupt has been raised, and has yet to reach the search.
        self.is_pending = False
        self._replaced: Any = _handler()
        if callable(self._replaced):
            signal.signal(signal.SIGINT, self)
            self._listen()
        return self

    def _listen(self) -> None:
        """Have Python write each signal to a socket, which works even if a fit sets a handler."""
        self._sockets = socket.socketpair()
        for end in self._sockets:
            end.setblocking(False)
        # An event loop or an outer search may be listening already.
        if (other := signal.set_wakeup_fd(self._sockets[1].fileno())) != -1:
            signal.set_wakeup_fd(other)

    def __call__(self, *arguments: Any) -> None:
        now, self._was_called = time.monotonic(), True
        if self._is_over or (self._last_at is not None and now - self._last_at < _ECHO):
            return
        self._last_at = now
        if self._holding and self._held is None:
            self._held = arguments
        else:
            self._pass_on(arguments)

    def _pass_on(self, arguments: tuple[Any, ...]) -> None:
        try:
            self._replaced(*arguments)
        except KeyboardInterrupt:
            self.is_pending = True
            raise

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Hold back a Ctrl-C until the end of this block. A second one gets through."""
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
            arguments, self._held = self._held, None
            if arguments is not None:
                self._pass_on(arguments)

    def check(self) -> None:
        """Raise a Ctrl-C again that a model has caught, as `MLPClassifier` does to end its fit."""
        if callable(self._replaced):
            with contextlib.suppress(BlockingIOError):
                if signal.SIGINT in self._sockets[0].recv(1024):
                    self.is_pending |= not self._was_called
                    self._was_called = False
        if self.is_pending:
            raise KeyboardInterrupt

    def check_outer(self) -> None:
        """Pass a Ctrl-C on if this search is itself a fit of another search."""
        if isinstance(self._replaced, Interrupts):
            self._replaced.check()

    def __exit__(self, *_: object) -> None:
        if not callable(self._replaced):
            return
        try:
            if self._last_at is not None:
                # A duplicate signal after this would replace the exception that holds the results.
                self._is_over = True
                time.sleep(max(self._last_at + _ECHO - time.monotonic(), 0))
        finally:
            if (other := signal.set_wakeup_fd(-1)) != self._sockets[1].fileno():
                signal.set_wakeup_fd(other)
            for end in self._sockets:
                end.close()
            if _handler() is self:
                signal.signal(signal.SIGINT, self._replaced)


def check_interrupts() -> None:
    """Call `check` for the search that is running in this thread, if any."""
    if isinstance(handler := _handler(), Interrupts):
        handler.check()


def _handler() -> Any:
    """Return the SIGINT handler, or None outside the main thread, which alone gets signals."""
    is_main = threading.current_thread() is threading.main_thread()
    return signal.getsignal(signal.SIGINT) if is_main else None
