"""Give a worker a `__main__` that stands for the user's script.

cloudpickle sends the script's functions and classes by value. `multiprocessing` finds them by name
instead, so a fit could not hand one to a process of its own, as a `DataLoader` or DDP does.
"""

import sys
import types
from importlib.machinery import ModuleSpec
from typing import Any


class Script:
    """Pickle this after the objects that `met` lists. Unpickling installs the module."""

    def __init__(self, met: list[Any]) -> None:
        self._met = met

    def __reduce__(self) -> tuple[Any, ...]:
        script = vars(sys.modules["__main__"])
        met = {id(each) for each in self._met if isinstance(each, type | types.FunctionType)}
        own = {
            name: value
            for name, value in script.items()
            if id(value) in met and value.__module__ == "__main__"
        }
        spec = script.get("__spec__")
        return _install, (own, script.get("__file__"), spec and spec.name)


def _install(own: dict[str, Any], file: str | None, name: str | None) -> None:
    script = types.ModuleType("__main__")
    vars(script).update(own)
    # A process that is spawned imports the script by one of these, as it would without workers.
    script.__spec__ = ModuleSpec(name, None) if name else None
    # A notebook has no file, and `inspect` raises on a module whose `__file__` is None.
    if file is not None:
        script.__file__ = file
    sys.modules["__main__"] = sys.modules["__mp_main__"] = script
