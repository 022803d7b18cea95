"""The evaluator on disk, where workers map its arrays in place of copying them."""

import mmap
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import sklearn

from foldwise.backends import janitor
from foldwise.backends.base import Evaluator

_LARGE = 1 << 16


def pack(evaluator: Evaluator) -> list[Any]:
    """The pickled evaluator, then the memory of its large arrays."""
    buffers: list[memoryview] = []

    def keep_inline(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes >= _LARGE:
            buffers.append(raw)
        return raw.nbytes < _LARGE

    head = pickled((evaluator, sklearn.get_config()), keep_inline)
    return [head, *buffers]


def pickled(value: Any, buffer_callback: Any = None) -> bytes:
    try:
        return cloudpickle.dumps(value, 5, buffer_callback)
    except Exception as error:
        raise ValueError(
            f"The objective, estimator, data or a choice cannot be sent to a worker ({error}). "
            "Open files, locks and connections inside the function that uses them, or run without "
            "n_jobs, backend and fit_timeout."
        ) from error


def unpack(folder: Path) -> Evaluator:
    """In a worker: the evaluator, with the owner's scikit-learn settings in force."""
    head, *paths = sorted(folder.glob("part*"))
    buffers = []
    for path in paths:
        with path.open("rb") as file:
            # Pages are shared until someone writes to them, and a write stays in that process.
            buffers.append(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    evaluator, config = pickle.loads(head.read_bytes(), buffers=buffers)
    sklearn.set_config(**config)
    return evaluator


class Workspace:
    """A temporary folder with a packed evaluator, and a janitor for it and for the workers."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="foldwise-"))
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__, self.folder],
            stdin=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        try:
            for number, part in enumerate(parts):
                (self.folder / f"part{number:09}").write_bytes(part)
        except BaseException:
            self.close()
            raise

    def watch(self, pid: int, alive: bool) -> None:
        """Tell the janitor that a worker has started or ended."""
        assert self._janitor.stdin is not None
        self._janitor.stdin.write(f"{'+' if alive else '-'}{pid}\n".encode())

    def close(self) -> None:
        assert self._janitor.stdin is not None
        # A process forked from this one may hold the pipe open too, so say that this is the end.
        if not self._janitor.stdin.closed:
            self._janitor.communicate(b".\n")
