"""Give the user's modules in a worker the state that they have in the search's process.

A worker imports a module afresh from its file, and so would miss `config.TARGET = 7`, a patched
function, or an edit made since the import. So the variables that a fit can reach are sent along,
and each that differs is put in place as soon as the worker has imported its module.
"""

import contextlib
import contextvars
import functools
import inspect
import io
import os
import pickle
import sys
import threading
import types
import warnings
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from foldwise.backends.pickling import cannot_send, dumps, is_users
from foldwise.backends.reach import Reach
from foldwise.fingerprint import fingerprint

_MISSING = object()
_CACHED_FUNCTION = type(functools.cache(len))
#: Other code refers to these objects, so they stay in place and only their content is sent.
_CONTAINERS = (types.CellType, contextvars.ContextVar, threading.local)
#: These modules define locks, pools, log handlers and other objects that hold no data.
_MODULES_WITHOUT_DATA = {
    "_abc", "_thread", "asyncio", "concurrent", "ctypes", "filelock", "logging", "loguru",
    "multiprocessing", "rich", "threading", "tqdm", "weakref",
}  # fmt: skip

#: The attribute names and dict keys that lead from a module to a value.
Keys = tuple[Any, ...]


@dataclass
class Variable:
    """A pickled value, and the path to it from its module."""

    path: Keys
    pickled: bytes
    #: The memory of the value's arrays, kept out of the pickle so that it is not copied.
    buffers: list[Any]
    #: Whether the path leads to a cached function, and the value is its cached result.
    is_result: bool = False


@dataclass
class ModuleState:
    file: str
    variables: list[Variable]
    #: All the module's names, so that a worker can delete those that the user has deleted.
    names: set[str]


def capture(reach: Reach) -> dict[str, ModuleState]:
    """Return the reachable variables by module. Raise if the fit needs data that cannot pickle."""
    collector = _Collector(reach)
    with warnings.catch_warnings(action="ignore"):
        collector.collect_new()
        for name, attributes, error in collector.skipped:
            if reach.names.issuperset(attributes):
                raise cannot_send(f"The variable {name}", error) from error
        while reach.widen():
            collector.collect_new()
    modules = {name: vars(sys.modules[name]) for name in reach.modules}
    return {
        name: ModuleState(variables["__file__"], collector.variables[name], set(variables))
        for name, variables in modules.items()
    }


class _Collector:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self.variables: dict[str, list[Variable]] = defaultdict(list)
        #: For each value that did not pickle: its full name, the attributes on its path, the error.
        self.skipped: list[tuple[str, set[str], Exception]] = []

    def collect_new(self) -> None:
        while new := self._reach.new_variables():
            for module, name in new:
                if name in (members := _members(sys.modules[module])):
                    self._collect(members[name], module, (name,), ())

    def _collect(self, value: Any, module: str, path: Keys, parents: tuple[Any, ...]) -> None:
        """Collect a value, whole or member by member. `parents` are the objects on its path."""
        if any(value is each for each in parents):
            return
        # A pickle of a function or class holds only its name, which says nothing of its state.
        if _is_defined_at(value, module, path[-1]) or type(value) in _CONTAINERS:
            self._reach.follow([value] if isinstance(value, type | types.FunctionType) else [])
        else:
            try:
                self._collect_whole(value, module, path)
                return
            except Exception as error:
                # An object may hold a lock beside its settings. Its members are then sent singly.
                if type(value) is not dict and not is_users(type(value).__module__):
                    self._skip(value, module, path, parents, error)
                    return
            self._reach.follow([] if type(value) is dict else [type(value)])
        for key, member in _members(value).items():
            self._collect(member, module, (*path, key), (*parents, value))

    def _collect_whole(self, value: Any, module: str, path: Keys) -> None:
        met: list[Any] = []
        buffers: list[pickle.PickleBuffer] = []
        is_result = _holds_one_result(value, module)
        self._reach.follow([value] if is_result else [])
        pickled = dumps(value() if is_result else value, met, buffers.append)
        self.variables[module].append(Variable(path, pickled, buffers, is_result))
        self._reach.follow(met)

    def _skip(
        self, value: Any, module: str, path: Keys, parents: tuple[Any, ...], error: Exception
    ) -> None:
        # The worker's own copy has the same functions, as in a `cached_property`, so follow them.
        parts = value if isinstance(value, list | tuple) else _members(value).values()
        self._reach.follow(part for part in parts if isinstance(part, types.FunctionType))
        # Thread-local data is never meant for another thread.
        if _holds_no_data(value) or any(type(each) is threading.local for each in parents):
            return
        # A dict may be read with any key, but an attribute must be named to be read.
        links = zip(parents, path[1:], strict=True)
        named = {key for owner, key in links if type(owner) is not dict and not callable(owner)}
        named |= {path[-1]} if parents and isinstance(parents[-1], type) else set()
        name = ".".join(map(str, [module, *path]))
        self.skipped.append((name, named - {"cell_contents"}, error))


def _holds_no_data(value: Any) -> bool:
    """Return whether the copy that a worker's own import makes is sure to be equivalent."""
    if isinstance(value, list | tuple):
        return all(map(_holds_no_data, value))
    if isinstance(value, io.IOBase):
        return value.closed or not value.readable()
    is_code = hasattr(type(value), "__get__") or (callable(value) and hasattr(value, "__name__"))
    return is_code or type(value).__module__.partition(".")[0] in _MODULES_WITHOUT_DATA


def _is_defined_at(value: Any, module: str, key: Any) -> bool:
    if type(value) in (staticmethod, classmethod, property):
        return _is_defined_at(next(iter(_members(value).values())), module, key)
    if not (type(value) is types.FunctionType or issubclass(type(value), type)):
        return False
    in_place = key in (value.__name__, "__func__", "fget", "__wrapped__")
    return value.__module__ == module and in_place


def _holds_one_result(value: Any, module: str) -> bool:
    """Return whether a value is a cached function without arguments that holds its result."""
    if type(value) is not _CACHED_FUNCTION or value.__module__ != module:
        return False
    function: Any = value
    return bool(function.cache_info().currsize) and not inspect.signature(function).parameters


def _with_result(function: Any, result: Any) -> Any:
    """Return a copy of a cached function that gives `result` until its cache is cleared."""
    first, original = [result], function.__wrapped__
    wrapper = functools.wraps(original)(lambda: first.pop() if first else original())
    cached = functools.cache(wrapper)
    cached()
    return cached


def _cells(function: types.FunctionType) -> dict[str, types.CellType]:
    """Return the closure cells of a user's function, except that of the function that it wraps."""
    if not is_users(function.__globals__.get("__name__", "")):
        return {}
    cells, wrapped = {}, vars(function).get("__wrapped__", _MISSING)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name != "__class__" and _members(cell).get("cell_contents") is not wrapped:
            cells[f"<cell {name}>"] = cell
    return cells


def _members(owner: Any) -> dict[Any, Any]:
    if type(owner) is dict:
        return {key: value for key, value in owner.items() if type(key) in (str, int)}
    if type(owner) in (staticmethod, classmethod):
        return {"__func__": owner.__func__}
    if type(owner) is property:
        return {"fget": owner.fget}
    if type(owner) is types.CellType:
        # A cell is empty until its variable is first assigned.
        with contextlib.suppress(ValueError):
            return {"cell_contents": owner.cell_contents}
    if type(owner) is contextvars.ContextVar:
        return {"value": owner.get()} if owner in contextvars.copy_context() else {}
    members = {
        name: value
        for name, value in dict(getattr(owner, "__dict__", {})).items()
        if type(value) is types.FunctionType or not name.startswith("__") or name.isupper()
    }
    if type(owner) is types.FunctionType:
        members["__code__"], members["__defaults__"] = owner.__code__, owner.__defaults__
        members["__kwdefaults__"] = owner.__kwdefaults__
        members |= _cells(owner)
    return members


class Restorer:
    """In a worker, puts the captured variables into each module that has just been imported."""

    def __init__(self, modules: dict[str, ModuleState]) -> None:
        self._not_imported = modules
        self._waiting: list[tuple[types.ModuleType, Variable]] = []

    def restore(self, module: types.ModuleType) -> None:
        state = self._not_imported.pop(module.__name__, None)
        variables = state.variables if state else []
        if state and state.file != module.__file__:
            # On another computer, keep the worker's own paths, which may derive from `__file__`.
            variables = [v for v in variables if not _is_path(vars(module).get(v.path[0]))]
        for name in vars(module).keys() - state.names if state else ():
            if not name.startswith("__"):
                delattr(module, name)
        waiting, self._waiting = self._waiting + [(module, v) for v in variables], []
        for owner, variable in waiting:
            try:
                with warnings.catch_warnings(action="ignore"):
                    value = pickle.loads(variable.pickled, buffers=variable.buffers)
            except Exception:
                # The value's class may be in a module that is still being imported, so retry later.
                self._waiting.append((owner, variable))
            else:
                # The user cannot have changed what cannot be set, such as a member of an enum.
                with contextlib.suppress(Exception):
                    _put(owner, variable, value)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and os.path.isabs(value) and os.path.exists(value)


def _put(owner: Any, variable: Variable, value: Any) -> None:
    path = variable.path
    for key in path[:-1]:
        owner = _members(owner)[key]
    own = _members(owner).get(path[-1], _MISSING)
    merged = _with_result(own, value) if variable.is_result else _merged(own, value)
    if merged is own:
        return
    if type(owner) is dict:
        owner[path[-1]] = merged
    elif type(owner) is contextvars.ContextVar:
        owner.set(merged)
    else:
        setattr(owner, path[-1], merged)


def _merged(own: Any, sent: Any) -> Any:
    """Return the sent value, copied into the worker's own object where that is possible.

    Other variables and defaults may refer to that object, and code may test for it with `is`.
    """
    if own is sent or own is _MISSING or type(own) is not type(sent):
        return sent
    if fingerprint(own, with_generators=True) == fingerprint(sent, with_generators=True):
        return own
    if type(own) is dict:
        entries = {key: _merged(own.get(key, _MISSING), value) for key, value in sent.items()}
        own.clear()
        own.update(entries)
        return own
    if type(own) is tuple and len(own) == len(sent):
        return tuple(map(_merged, own, sent))
    if type(own) is list:
        own[:] = sent
        return own
    return sent
