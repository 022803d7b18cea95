"""Bring the user's own modules, in a worker, to the state that they have in the search's process.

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
#: Other code refers to these, so they stay in place and only their content is sent.
_HOLDERS = (types.CellType, contextvars.ContextVar, threading.local)
#: These define locks, pools, handlers of logs, and other machinery.
_MODULES_WITHOUT_DATA = {
    "_abc", "_thread", "asyncio", "concurrent", "ctypes", "filelock", "logging", "loguru",
    "multiprocessing", "rich", "threading", "tqdm", "weakref",
}  # fmt: skip

#: The attribute names and dict keys that lead from a module to a value.
Keys = tuple[Any, ...]


@dataclass
class Variable:
    """A value, and the way to it from its module: names of attributes, or keys of dicts."""

    path: Keys
    pickled: bytes
    #: The memory of its arrays, which stays apart so that it is not copied.
    buffers: list[Any]
    #: Whether the path leads to a cached function, and the value is the result that it holds.
    is_result: bool = False


@dataclass
class ModuleState:
    file: str
    variables: list[Variable]
    #: All its names, from which a worker tells those that have been deleted.
    names: set[str]


def capture(reach: Reach) -> dict[str, ModuleState]:
    """The variables within reach. Raises if the fit uses one that may hold data and cannot go."""
    taker = _Taker(reach)
    with warnings.catch_warnings(action="ignore"):
        taker.take_new()
        for name, attributes, error in taker.left_behind:
            if reach.names.issuperset(attributes):
                raise cannot_send(f"The variable {name}", error) from error
        while reach.widen():
            taker.take_new()
    modules = {name: vars(sys.modules[name]) for name in reach.modules}
    return {
        name: ModuleState(variables["__file__"], taker.variables[name], set(variables))
        for name, variables in modules.items()
    }


class _Taker:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self.variables: dict[str, list[Variable]] = defaultdict(list)
        #: For each value that did not pickle: its full name, the names that lead to it, and why.
        self.left_behind: list[tuple[str, set[str], Exception]] = []

    def take_new(self) -> None:
        while new := self._reach.new_variables():
            for module, name in new:
                if name in (members := _members(sys.modules[module])):
                    self._take(members[name], module, (name,), ())

    def _take(self, value: Any, module: str, path: Keys, outer: tuple[Any, ...]) -> None:
        """`outer` has the objects that lie on the path to the value."""
        if any(value is each for each in outer):
            return
        # A pickle of a function or class holds only its name, which says nothing of its state.
        if _is_defined_at(value, module, path[-1]) or type(value) in _HOLDERS:
            self._reach.follow([value] if isinstance(value, type | types.FunctionType) else [])
        else:
            try:
                self._take_whole(value, module, path)
                return
            except Exception as error:
                # The worker keeps its own lock, and gets the settings beside it.
                if type(value) is not dict and not is_users(type(value).__module__):
                    self._leave_behind(value, module, path, outer, error)
                    return
            self._reach.follow([] if type(value) is dict else [type(value)])
        for key, member in _members(value).items():
            self._take(member, module, (*path, key), (*outer, value))

    def _take_whole(self, value: Any, module: str, path: Keys) -> None:
        met: list[Any] = []
        buffers: list[pickle.PickleBuffer] = []
        is_result = _holds_one_result(value, module)
        self._reach.follow([value] if is_result else [])
        pickled = dumps(value() if is_result else value, met, buffers.append)
        self.variables[module].append(Variable(path, pickled, buffers, is_result))
        self._reach.follow(met)

    def _leave_behind(
        self, value: Any, module: str, path: Keys, outer: tuple[Any, ...], error: Exception
    ) -> None:
        # The worker's own copy holds the same code, as a `cached_property` does.
        parts = value if isinstance(value, list | tuple) else _members(value).values()
        self._reach.follow(part for part in parts if isinstance(part, types.FunctionType))
        # What a thread holds for itself is never meant for another.
        if _holds_no_data(value) or any(type(each) is threading.local for each in outer):
            return
        # A dict may be read with any key, but an attribute must be named to be read.
        steps = zip(outer, path[1:], strict=True)
        named = {key for owner, key in steps if type(owner) is not dict and not callable(owner)}
        named |= {path[-1]} if outer and isinstance(outer[-1], type) else set()
        name = ".".join(map(str, [module, *path]))
        self.left_behind.append((name, named - {"cell_contents"}, error))


def _holds_no_data(value: Any) -> bool:
    """Whether the one that a worker's own import makes is sure to do as well."""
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
    """Whether a value is a cached function without arguments, such as `get_settings`, in use."""
    if type(value) is not _CACHED_FUNCTION or value.__module__ != module:
        return False
    function: Any = value
    return bool(function.cache_info().currsize) and not inspect.signature(function).parameters


def _with_result(function: Any, result: Any) -> Any:
    """A cached function like this one, which holds `result` until its cache is cleared."""
    first, original = [result], function.__wrapped__
    wrapper = functools.wraps(original)(lambda: first.pop() if first else original())
    cached = functools.cache(wrapper)
    cached()
    return cached


def _cells(function: types.FunctionType) -> dict[str, types.CellType]:
    """The variables that a function of the user's closes over, less the code that it wraps."""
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
            # On another computer, a path that was made from `__file__` is right as it is.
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
                # Its class may belong to a module that is only half imported as yet.
                self._waiting.append((owner, variable))
            else:
                # What cannot be set here, such as a member of an enum, was not set there either.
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
    """The content that was sent, in the worker's own object where that can be done.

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
