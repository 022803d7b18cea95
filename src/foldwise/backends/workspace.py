"""The evaluator on disk, where workers map its arrays in place of copying them."""

import contextlib
import io
import mmap
import os
import pickle
import subprocess
import sys
import tempfile
import types
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import psutil

from foldwise.backends import janitor, user_modules
from foldwise.backends.base import Evaluator
from foldwise.backends.import_hook import after_import
from foldwise.backends.settings import Settings
from foldwise.models import ADAPTERS

_LARGE = 1 << 16


class _Pickler(cloudpickle.Pickler):
    """Notes whether what it pickles involves any code of the user's own."""

    met_users_code = False

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            self.met_users_code |= user_modules.is_users(value.__name__)
        elif callable(value) and isinstance(module := getattr(value, "__module__", None), str):
            self.met_users_code |= user_modules.is_users(module)
        return super().reducer_override(value)


def pack(evaluator: Evaluator) -> list[Any]:
    """One pickle of the evaluator and of this process's state, then the memory of large arrays."""
    # In a process that multiprocessing has spawned, the user's script has another name than
    # __main__, and cloudpickle would take it for a module that a worker can import.
    if (script := sys.modules.get("__mp_main__")) and script.__name__ == "__mp_main__":
        cloudpickle.register_pickle_by_value(script)
    file = io.BytesIO()
    own_buffers: list[pickle.PickleBuffer] = []
    large_buffers: list[memoryview] = []

    def keep_inline(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes >= _LARGE:
            large_buffers.append(raw)
        return raw.nbytes < _LARGE

    pickler = _Pickler(file, 5, own_buffers.append)
    with _explained():
        pickler.dump(evaluator)
    modules = user_modules.capture() if pickler.met_users_code else {}
    # The evaluator stays a pickle of its own, since loading it imports the user's modules.
    contents = Settings.of_this_process(), modules, file.getvalue(), own_buffers
    return [pickle.dumps(contents, 5, buffer_callback=keep_inline), *large_buffers]


def pickled(value: Any) -> bytes:
    with _explained():
        return cloudpickle.dumps(value, 5)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ValueError(
            f"The objective, estimator, data or a choice cannot be sent to a worker ({error}). "
            "Open files, locks and connections inside the function that uses them, or run without "
            "n_jobs, backend and fit_timeout."
        ) from error


def unpack(folder: Path) -> Evaluator:
    """In a worker: the evaluator, with the owner's settings and module variables in force."""
    head, *paths = sorted(folder.glob("part*"))
    buffers = []
    for path in paths:
        with path.open("rb") as file:
            # Pages are shared until someone writes to them, and a write stays in that process.
            buffers.append(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    settings, modules, packed, own_buffers = pickle.loads(head.read_bytes(), buffers=buffers)
    settings.apply_before_imports()
    after_import(set(modules), user_modules.Restorer(modules).restore)
    adapters = {adapter.library: adapter for adapter in ADAPTERS}
    after_import(adapters, lambda module: adapters[module.__name__].cap_threads(joblib.cpu_count()))
    evaluator = pickle.loads(packed, buffers=own_buffers)
    settings.apply()
    return evaluator


class Workspace:
    """A temporary folder with a packed evaluator, and a janitor for it and for the workers."""

    def __init__(self, parts: Iterable[Iterable[Any]]) -> None:
        """Each of the `parts` that `pack` made comes as the chunks of its bytes."""
        self.folder = Path(tempfile.mkdtemp(prefix="foldwise-"))
        #: The name of a variable that every process of this search has in its environment.
        self.mark = f"FOLDWISE_WORKER_{uuid.uuid4().hex.upper()}"
        self._janitor = subprocess.Popen(
            [sys.executable, "-P", janitor.__file__, self.folder, self.mark],
            env=os.environ | {"PYTHONPATH": str(Path(psutil.__file__).parent.parent)},
            stdin=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        try:
            for number, chunks in enumerate(parts):
                with (self.folder / f"part{number:09}").open("wb") as file:
                    file.writelines(chunks)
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
