"""Bring the user's own modules, in a worker, to the state that they have in the search's process.

A worker imports a module afresh from its file, and so would miss `config.TARGET = 7`, a patched
function, or an edit made since the import. So the modules' variables are sent along, and each
that differs is put in place as soon as the worker has imported its module.
"""

import contextlib
import contextvars
import functools
import inspect
import os
import pickle
import sys
import threading
import types
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cloudpickle

from foldwise.fingerprint import fingerprint
from foldwise.fingerprint.packages import installed, installed_from_folders

_MISSING = object()
_CACHED_FUNCTION = type(functools.cache(len))
#: Other code refers to these, so they stay in place and only their content is sent.
_HOLDERS = (types.CellType, contextvars.ContextVar, threading.local)


@dataclass
class Variable:
    """A value, and the way to it from its module: names of attributes, or keys of dicts."""

    path: tuple[Any, ...]
    pickled: bytes
    #: The memory of its arrays, which stays apart so that it is not copied.
    buffers: list[Any]
    #: Whether the path leads to a cached function, and the value is the result that it holds.
    is_result: bool = False


def is_users(module: str) -> bool:
    return not installed(module) or module.partition(".")[0] in installed_from_folders()


@dataclass
class ModuleState:
    file: str
    variables: list[Variable]
    #: All its names, from which a worker tells those that have been deleted.
    names: set[str]


def capture() -> dict[str, ModuleState]:
    """The variables of each of the user's modules. cloudpickle sends those of `__main__`."""
    states = {}
    with warnings.catch_warnings(action="ignore"):
        for name, module in list(sys.modules.items()):
            is_module = issubclass(type(module), types.ModuleType)
            if is_module and module is not sys.modules["__main__"] and is_users(name):
                file = str(vars(module).get("__file__"))
                if file.endswith(".py"):
                    variables = list(_variables_inside(module, name, (), ()))
                    states[name] = ModuleState(file, variables, set(vars(module)))
    return states


def _variables_inside(
    owner: Any, module: str, path: tuple[Any, ...], outer: tuple[int, ...]
) -> Iterator[Variable]:
    if id(owner) in outer:
        return
    for key, value in _members(owner).items():
        # A pickle of a function or class holds only its name, which says nothing of its state.
        by_parts = _is_defined_at(value, module, key) or type(value) in _HOLDERS
        if not by_parts:
            buffers: list[pickle.PickleBuffer] = []
            try:
                is_result = _holds_one_result(value, module)
                pickled = cloudpickle.dumps(value() if is_result else value, 5, buffers.append)
                yield Variable((*path, key), pickled, buffers, is_result)
            except Exception:
                # The worker keeps its own lock or connection, and gets the settings beside it.
                by_parts = type(value) is dict or is_users(type(value).__module__)
        if by_parts:
            yield from _variables_inside(value, module, (*path, key), (*outer, id(owner)))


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
    cached = functools.cache(
        functools.wraps(original)(lambda: first.pop() if first else original())
    )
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
    if type(own) is list:
        own[:] = sent
        return own
    return sent
