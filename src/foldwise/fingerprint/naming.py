"""Fingerprint each piece of a problem by name, so that a warning can say what has changed."""

import functools
import types
from collections.abc import Mapping
from typing import Any

from foldwise.fingerprint import code, tables
from foldwise.fingerprint.digest import fingerprint
from foldwise.fingerprint.packages import installed

#: In a dict or an object with up to this many entries, each entry gets its own fingerprint.
_MOST_ENTRIES = 100


def named_parts(name: str, value: Any) -> dict[str, str]:
    """Return fingerprints, keyed by description, of a value and the user's code that it uses."""
    namer = _Namer()
    namer.add(name, value, depth=0)
    return namer.parts


def changed_parts(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Return the parts that changed or, if none did, those that were added or removed."""
    changed = [name for name in new if name in old and old[name] != new[name]]
    return changed or [name for name in {**new, **old} if (name in old) != (name in new)]


class _Namer:
    def __init__(self) -> None:
        self.parts: dict[str, str] = {}
        self._met: dict[int, Any] = {}

    def _note(self, description: str, *values: Any) -> None:
        # Two variables of different functions may have one name.
        self.parts[description] = fingerprint(self.parts.get(description), *values)[:12]

    def add(self, name: str, value: Any, depth: int) -> None:
        is_function = isinstance(value, types.FunctionType) and code.is_users(value)
        is_class = isinstance(value, type) and not installed(value.__module__)
        if is_function or is_class:
            if id(value) not in self._met:
                self._met[id(value)] = value
                (self._add_function if is_function else self._add_class)(value)
        elif isinstance(value, types.MethodType):
            self.add(name, value.__func__, depth)
            self.add(name, value.__self__, depth)
        elif isinstance(value, functools.partial):
            self.add(name, value.func, depth)
            for key, argument in [*enumerate(value.args), *value.keywords.items()]:
                self.add(f"{name}[{key!r}]", argument, depth + 1)
        elif depth < 2 and (entries := _entries(name, value)):
            self.add(name, type(value), depth)
            for path, entry in entries.items():
                self.add(path, entry, depth + 1)
        elif not isinstance(value, type) or depth == 0:
            self._note(f"the {'file' if name.endswith('.py') else 'variable'} {name}", value)

    def _add_function(self, function: types.FunctionType) -> None:
        description = f"the function {function.__qualname__.rpartition('<locals>.')[2]}"
        self._note(description, function.__code__, function.__defaults__, function.__kwdefaults__)
        for name, value in code.references(function):
            self.add(name, value, depth=0)

    def _add_class(self, kind: type) -> None:
        for name, member in code.members(kind).items():
            function = getattr(member, "__func__", None) or getattr(member, "fget", member)
            self.add(f"{kind.__name__}.{name}", function, depth=1)
        for base in kind.__bases__:
            self.add(base.__name__, base, depth=1)


def _entries(name: str, value: Any) -> dict[str, Any]:
    """Return the entries of a dict or plain object, keyed by the expression that reads each."""
    if isinstance(value, dict) and len(value) <= _MOST_ENTRIES:
        plain_keys = all(isinstance(key, str) and key.isidentifier() for key in value)
        return {f"{name}[{key!r}]": entry for key, entry in value.items()} if plain_keys else {}
    if isinstance(value, code.KINDS) or tables.is_table(value):
        return {}
    attributes = getattr(value, "__dict__", {})
    is_plain = not installed(type(value).__module__) or "Namespace" in type(value).__name__
    if not is_plain or len(attributes) > _MOST_ENTRIES:
        return {}
    return {f"{name}.{key}": entry for key, entry in attributes.items()}
