"""Write the evaluator to disk, where workers memory-map its arrays instead of copying them."""

import mmap
import pickle
import sys
import tempfile
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import joblib

from foldwise.backends import janitor, user_modules
from foldwise.backends.base import Work
from foldwise.backends.pickling import pickled
from foldwise.backends.reach import Reach
from foldwise.backends.script import Script
from foldwise.backends.settings import Settings, after_import
from foldwise.models import ADAPTERS, REGISTERED

_LARGE = 1 << 16


def pack(work: Work, choices: Sequence[Any]) -> list[Any]:
    """Return a pickle of the evaluator and this process's state, then the large arrays' buffers.

    `choices` are sent with the tasks, but may use module variables that the evaluator does not.
    """
    # In a process that multiprocessing has spawned, the user's script has another name than
    # __main__, and cloudpickle would take it for a module that a worker can import.
    if (script := sys.modules.get("__mp_main__")) and script.__name__ == "__mp_main__":
        cloudpickle.register_pickle_by_value(script)
    own_buffers: list[pickle.PickleBuffer] = []
    large_buffers: list[memoryview] = []

    def keep_inline(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes >= _LARGE:
            large_buffers.append(raw)
        return raw.nbytes < _LARGE

    met: list[Any] = []
    packed, reach = pickled((work, REGISTERED, Script(met)), met, own_buffers.append), Reach()
    pickled(choices, met, lambda buffer: None)
    reach.follow(met)
    modules = user_modules.capture(reach)
    # The evaluator stays a pickle of its own, since loading it imports the user's modules.
    contents = Settings.of_this_process(reach.may_read_arguments), modules, packed, own_buffers
    return [pickle.dumps(contents, 5, buffer_callback=keep_inline), *large_buffers]


def unpack(folder: Path) -> Work:
    """Load the evaluator in a worker, and apply the search's settings and module variables."""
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
    work, REGISTERED[:], _ = pickle.loads(packed, buffers=own_buffers)
    for adapter in REGISTERED:
        adapter.cap_threads(joblib.cpu_count())
    settings.apply()
    return work


class Workspace:
    """A temporary folder with a packed evaluator, and a janitor for it and for the workers."""

    def __init__(self, parts: Iterable[Iterable[Any]]) -> None:
        """Write the `parts` that `pack` returned, each given as chunks of bytes."""
        self.folder = Path(tempfile.mkdtemp(prefix="foldwise-"))
        #: The name of a variable that every process of this search has in its environment.
        self.mark = f"FOLDWISE_WORKER_{uuid.uuid4().hex.upper()}"
        self._janitor = janitor.start(self.mark, str(self.folder))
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
        # A forked process may hold the pipe open too, so closing it would not signal the end.
        if not self._janitor.stdin.closed:
            self._janitor.communicate(b".\n")
