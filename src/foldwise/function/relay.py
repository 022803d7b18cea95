"""Let the processes that an objective starts call an object in the objective's own process.

The object stays in one place, so its logic need not know of processes. A connection is opened only
once the relay is pickled or the process forks. It is on the loopback interface, and needs a key.
"""

import contextlib
import os
import secrets
import threading
import weakref
from multiprocessing import AuthenticationError
from multiprocessing.connection import (
    Client,
    Connection,
    Listener,
    answer_challenge,
    deliver_challenge,
)
from typing import Any

from foldwise import system
from foldwise.backends.file_use import OWN_THREAD

_BROKEN = OSError, EOFError, AuthenticationError
_GONE = (
    "This trial's run has ended, or is on another machine. Use a trial only while the objective "
    "runs, in its own process or in one that it has started."
)


class Relay:
    def __init__(self, target: Any) -> None:
        self._target, self._lock = target, threading.RLock()
        self._listener: Listener | None = None
        self._address: Any = None
        self._key = b""
        #: In another process, its connection.
        self._connection: Connection | None = None
        self._connected_pid = 0
        _OPEN.add(self)

    @property
    def is_home(self) -> bool:
        """Whether the object is here. Elsewhere, and once it is closed, calls go by connection."""
        return self._target is not None

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of the object, and return its result or raise its error."""
        with self._lock:
            if self._target is not None:
                return getattr(self._target, method)(*arguments)
            if self._address is None:
                raise RuntimeError(_GONE)
            try:
                # A forked process must not share its parent's connection.
                if self._connection is None or self._connected_pid != os.getpid():
                    self._connection = Client(self._address, authkey=self._key)
                    self._connected_pid = os.getpid()
                self._connection.send((method, arguments))
                result, error = self._connection.recv()
            except _BROKEN:
                raise RuntimeError(_GONE) from None
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        with self._lock:
            _OPEN.discard(self)
            address, self._target, self._address = self._address, None, None
        if self._listener is not None:
            # Closing a socket does not wake the thread that waits on it, but a connection does.
            Client(address).close()

    def __getstate__(self) -> tuple[Any, bytes]:
        self._listen()
        return self._address, self._key

    def __setstate__(self, state: tuple[Any, bytes]) -> None:
        self._address, self._key = state
        self._become_remote()

    def _become_remote(self) -> None:
        self._target, self._lock = None, threading.RLock()
        self._listener = self._connection = None

    def _listen(self) -> None:
        with self._lock:
            if self._target is not None and self._listener is None:
                self._listener = Listener(("127.0.0.1", 0), backlog=128)
                self._address, self._key = self._listener.address, secrets.token_bytes(32)
                _start(self._accept, self._listener)

    def _accept(self, listener: Listener) -> None:
        with listener:
            while (connection := listener.accept()) and self._target is not None:
                _start(self._serve, connection)
            connection.close()

    def _serve(self, connection: Connection) -> None:
        with connection, contextlib.suppress(*_BROKEN):
            # Nothing is unpickled until each side has shown that it has the key.
            deliver_challenge(connection, self._key)
            answer_challenge(connection, self._key)
            while True:
                method, arguments = connection.recv()
                try:
                    answer: tuple[Any, Any] = self.call(method, *arguments), None
                except BaseException as error:
                    answer = None, error
                connection.send(answer)


def _start(function: Any, argument: Any) -> None:
    threading.Thread(target=function, args=[argument], name=OWN_THREAD, daemon=True).start()


#: The relays whose object is in this process.
_OPEN: weakref.WeakSet[Relay] = weakref.WeakSet()


def _before_fork() -> None:
    for relay in list(_OPEN):
        relay._listen()


def _in_forked_child() -> None:
    for relay in list(_OPEN):
        # A copy of the listener would take connections that nobody answers, once the run has ended.
        if relay._listener is not None:
            relay._listener.close()
        relay._become_remote()
    _OPEN.clear()


system.at_fork(before=_before_fork, after_in_child=_in_forked_child)
