"""What functions and classes depend on. The user's own code is followed; installed code is not."""

import contextlib
import dis
import importlib.util
import itertools
import sys
import types
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foldwise.fingerprint.packages import installed, is_installed_file

KINDS = (types.ModuleType, types.CodeType, types.FunctionType, types.MethodType, property, type)


def parts(item: Any) -> Iterator[Any]:
    if isinstance(item, types.ModuleType):
        yield item.__name__
        if not installed(item.__name__):
            # Whoever is handed a module of the user's may read any setting or call any function.
            yield {name: value for name, value in vars(item).items() if not name.startswith("_")}
    elif isinstance(item, types.CodeType):
        yield from (item.co_code, item.co_consts, item.co_names)
    elif isinstance(item, types.FunctionType):
        yield from _function(item)
    elif isinstance(item, types.MethodType):
        yield from (item.__func__, item.__self__)
    elif isinstance(item, property):
        yield item.fget
    elif installed(item.__module__):
        yield from (item.__module__, item.__qualname__)
    else:
        yield from (item.__qualname__, item.__bases__)
        yield {
            name: value
            for name, value in vars(item).items()
            if callable(value) or not name.startswith(("__", "_abc_"))
        }


@dataclass
class _Uses:
    """What a piece of code, and the code nested in it, refers to."""

    names: set[str] = field(default_factory=set)
    #: Top-level packages that it imports; "." for its own.
    imports: set[str] = field(default_factory=set)
    #: Variables that it counts up, that it appends to, and that it uses in any other way.
    counted: set[str] = field(default_factory=set)
    appended: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)
    #: Variables that it hands on whole, and does not just take an attribute of.
    passed: set[str] = field(default_factory=set)

    def scan(self, code: types.CodeType) -> "_Uses":
        self.names.update(code.co_names)
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for i, (step, after) in enumerate(itertools.pairwise(steps)):
            if step.opname == "IMPORT_NAME":
                level = steps[i - 2].argval
                self.imports.add("." if level else step.argval.partition(".")[0])
            elif step.opname == "BINARY_OP" and after.opname in ("STORE_GLOBAL", "STORE_DEREF"):
                self.counted.add(after.argval)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                attribute = after.argval if after.opname in ("LOAD_METHOD", "LOAD_ATTR") else None
                if attribute in ("append", "extend", "add"):
                    self.appended.add(step.argval)
                elif steps[i - 1].argval != "len":
                    self.read.add(step.argval)
                if attribute is None:
                    self.passed.add(step.argval)
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                self.scan(constant)
        return self

    def variable(self, name: str, value: Any, met: tuple[Any, ...] = ()) -> Iterator[Any]:
        # An objective's own counter or log changes as it runs, while the problem stays the same.
        if name in self.counted and isinstance(value, int | float):
            return
        if name in self.appended - self.read and isinstance(value, list | set | deque):
            return
        if not isinstance(value, types.ModuleType) or installed(value.__name__):
            yield value
        elif value not in met:
            yield value if name in self.passed else value.__name__
            for inner in sorted(self.names & vars(value).keys()):
                yield from self.variable(inner, vars(value)[inner], (*met, value))


def _function(function: types.FunctionType) -> Iterator[Any]:
    uses, module = _Uses().scan(function.__code__), function.__globals__
    # An installed package may hold the objective itself, so at least its own body counts.
    yield function.__code__
    if installed(module.get("__name__", "")):
        yield from (function.__module__, function.__qualname__)
    else:
        yield from (function.__defaults__, function.__kwdefaults__)
        for name in sorted(uses.names & module.keys()):
            yield from uses.variable(name, module[name])
        for name in sorted(uses.imports):
            own = (module.get("__package__") or "").partition(".")[0]
            yield from _sources(own if name == "." else name)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        # A cell is empty until its variable is first assigned.
        with contextlib.suppress(ValueError):
            yield from uses.variable(name, cell.cell_contents)


def _sources(name: str) -> Iterator[bytes]:
    """The text of a package of the user's that a function imports only when it is called."""
    if not name or name == "__main__" or name in sys.stdlib_module_names or name == "foldwise":
        return
    spec = importlib.util.find_spec(name)
    for place in (spec.submodule_search_locations or [spec.origin or ""]) if spec else []:
        if place and not is_installed_file(name, place):
            files = Path(place).rglob("*.py") if Path(place).is_dir() else [Path(place)]
            yield from (file.read_bytes() for file in sorted(files) if file.is_file())
