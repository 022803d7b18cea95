"""Find what functions and classes depend on. The user's code is followed; installed code is not."""

import contextlib
import importlib.util
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from foldwise.fingerprint.bytecode import Uses, behaviour, source_without_docstrings
from foldwise.fingerprint.packages import installed, is_installed_file

KINDS = (types.ModuleType, types.CodeType, types.FunctionType, types.MethodType, property, type)


def parts(item: Any, raw_bytecode: bool) -> Iterator[Any]:
    if isinstance(item, types.ModuleType):
        yield item.__name__
        if not installed(item.__name__):
            # Code that is given a user's module may read any of its settings or call any function.
            yield {name: value for name, value in vars(item).items() if not name.startswith("_")}
    elif isinstance(item, types.CodeType):
        yield from (
            (item.co_code, item.co_consts, item.co_names) if raw_bytecode else behaviour(item)
        )
    elif isinstance(item, types.FunctionType):
        # An installed package may hold the objective itself, so at least its own body counts.
        yield item.__code__
        if is_users(item):
            yield from (item.__defaults__, item.__kwdefaults__)
        else:
            yield from (item.__module__, item.__qualname__)
        yield from (value for _, value in references(item))
    elif isinstance(item, types.MethodType):
        yield from (item.__func__, item.__self__)
    elif isinstance(item, property):
        yield item.fget
    elif installed(item.__module__):
        yield from (item.__module__, item.__qualname__)
    else:
        yield from (item.__qualname__, item.__bases__, members(item))


def is_users(function: types.FunctionType) -> bool:
    return not installed(function.__globals__.get("__name__", ""))


def members(kind: type) -> dict[str, Any]:
    """Return what a class itself defines, except the `__annotate` functions of Python 3.14."""
    return {
        name: value
        for name, value in vars(kind).items()
        if (callable(value) or not name.startswith(("__", "_abc_")))
        and not name.startswith("__annotate")
    }


def _variable(
    uses: Uses, path: str, value: Any, met: tuple[Any, ...] = ()
) -> Iterator[tuple[str, Any]]:
    """Yield a variable. For a user's module, also yield those of its variables that are used."""
    if not isinstance(value, types.ModuleType) or installed(value.__name__):
        yield path, value
    elif value not in met:
        yield path, value if path.rpartition(".")[2] in uses.passed else value.__name__
        for inner in sorted(uses.names & vars(value).keys()):
            yield from _variable(uses, f"{path}.{inner}", vars(value)[inner], (*met, value))


def references(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each variable, function and module that a function uses."""
    uses, module = Uses().scan(function.__code__), function.__globals__
    if is_users(function):
        for name in sorted(uses.names & module.keys()):
            yield from _variable(uses, name, module[name])
        own_package = (module.get("__package__") or "").partition(".")[0]
        packages = {"." if each.level else each.module.partition(".")[0] for each in uses.imports}
        for name in sorted(packages):
            yield from _sources(own_package if name == "." else name)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        # A cell is empty until its variable is first assigned.
        with contextlib.suppress(ValueError):
            yield from _variable(uses, name, cell.cell_contents)


def _sources(name: str) -> Iterator[tuple[str, str]]:
    """Yield the source files of a user's package that is imported inside a function."""
    if not name or name == "__main__" or name in sys.stdlib_module_names or name == "foldwise":
        return
    spec = importlib.util.find_spec(name)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    # Transformers lists a `Path` among its locations.
    for place in map(str, places):
        if place and not is_installed_file(name, place):
            files = Path(place).rglob("*.py") if Path(place).is_dir() else [Path(place)]
            for file in sorted(filter(Path.is_file, files)):
                relative = file.relative_to(Path(place).parent).as_posix()
                yield relative, source_without_docstrings(file.read_bytes())
