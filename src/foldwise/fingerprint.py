"""Identify data and code by content, so that scores are reused only for the same problem.

Pickled bytes would not do: they name a function without its body, and they differ between
processes for equal objects.
"""

import contextlib
import dis
import functools
import hashlib
import io
import itertools
import logging
import random
import site
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_SCALARS = (type(None), bool, int, float, complex, str, bytes, range)
# These change as a program runs, while the problem stays the same.
_VOLATILE = (np.random.Generator, np.random.RandomState, random.Random, io.IOBase, logging.Logger)
_COLLECTING = {"append", "extend", "add"}
_BLOCK = 1 << 21


def fingerprint(*objects: Any) -> str:
    """A digest that changes when the content of any of the objects does."""
    digest = hashlib.sha256()
    # Holding each object keeps its id from being reused by a temporary.
    met: dict[int, tuple[int, Any]] = {}
    stack: list[Iterator[Any]] = [iter(objects)]
    end = object()
    while stack:
        item = next(stack[-1], end)
        if item is end:
            stack.pop()
            digest.update(b")")
        elif type(item) in _SCALARS:
            digest.update(f"{item!r},".encode(errors="backslashreplace"))
        elif isinstance(item, memoryview):
            digest.update(item)
        elif id(item) in met:
            digest.update(f"@{met[id(item)][0]},".encode())
        else:
            # Whether equal tuples are one object is an accident of how the program was compiled.
            if not isinstance(item, tuple | frozenset | np.generic | np.dtype):
                met[id(item)] = len(met), item
            digest.update(f"{type(item).__qualname__}(".encode())
            stack.append(_parts(item))
    return digest.hexdigest()[:32]


def _parts(item: Any) -> Iterator[Any]:
    if isinstance(item, _VOLATILE):
        return
    if isinstance(item, np.generic | np.dtype | PurePath):
        yield repr(item)
    elif isinstance(item, np.ndarray):
        yield from _array(item)
    elif sparse.issparse(item):
        rows = item.tocsr()
        yield from (rows.shape, rows.data, rows.indices, rows.indptr)
    elif isinstance(item, pd.DataFrame):
        yield item.index
        for name, column in item.items():
            yield name
            yield from _column(column)
    elif isinstance(item, pd.Series | pd.Index):
        yield from _column(item)
    elif type(item).__module__.startswith("polars.") and hasattr(item, "to_numpy"):
        for column in item.get_columns() if hasattr(item, "get_columns") else [item]:
            yield from (column.name, str(column.dtype))
            yield from _array(column.to_numpy())
    elif type(item) in (list, tuple):
        yield from item
    elif isinstance(item, dict | types.MappingProxyType):
        yield from itertools.chain.from_iterable(list(item.items()))
    elif isinstance(item, set | frozenset):
        yield from sorted(map(fingerprint, item))
    else:
        yield from _code_or_object(item)


def _array(array: np.ndarray) -> Iterator[Any]:
    yield from (str(array.dtype), array.shape)
    if array.dtype.hasobject:
        yield from array.ravel().tolist()
    elif array.size:
        array = np.atleast_1d(np.asarray(array))
        rows = max(1, _BLOCK * len(array) // array.size)
        for start in range(0, len(array), rows):
            yield np.ascontiguousarray(array[start : start + rows]).ravel().view(np.uint8).data


def _column(column: Any) -> Iterator[Any]:
    yield str(column.dtype)
    if isinstance(column.dtype, pd.CategoricalDtype):
        yield from (column.array.categories, column.array.ordered)
        yield from _array(column.array.codes)
    else:
        yield from _array(column.to_numpy())


def _code_or_object(item: Any) -> Iterator[Any]:
    if isinstance(item, types.ModuleType):
        yield item.__name__
    elif isinstance(item, types.CodeType):
        yield from (item.co_code, item.co_consts, item.co_names)
    elif isinstance(item, types.FunctionType):
        yield from _function(item)
    elif isinstance(item, types.MethodType):
        yield from (item.__func__, item.__self__)
    elif isinstance(item, property):
        yield item.fget
    elif isinstance(item, type):
        yield item.__qualname__
        if _installed(item.__module__):
            yield item.__module__
        else:
            yield item.__bases__
            yield {
                name: value
                for name, value in vars(item).items()
                if callable(value) or not name.startswith(("__", "_abc_"))
            }
    elif "__wrapped__" in dir(item):
        yield item.__wrapped__
    else:
        yield type(item)
        yield from _state(item)


def _state(item: Any) -> Iterator[Any]:
    try:
        reduced = item.__reduce_ex__(4)
    except Exception:
        # Locks, connections and the like have no content to compare.
        yield getattr(item, "__dict__", None)
        return
    if isinstance(reduced, str):
        yield reduced
        return
    for part in reduced[1:]:
        if isinstance(part, Mapping):
            # Upgrading scikit-learn must not orphan a search that is half done.
            yield {key: value for key, value in part.items() if key != "_sklearn_version"}
        else:
            yield list(part) if isinstance(part, Iterator) else part


def _function(function: types.FunctionType) -> Iterator[Any]:
    names, tallies = _names(function.__code__)
    if _installed(function.__globals__.get("__name__", "")):
        yield from (function.__module__, function.__qualname__)
        # An installed package may hold the objective itself, so at least its own body counts.
        yield function.__code__
    else:
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        for name in names:
            if name in function.__globals__ and name not in tallies:
                yield from _variable(function.__globals__[name], names)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        # A cell is empty until its variable is first assigned.
        with contextlib.suppress(ValueError):
            if name not in tallies:
                yield from _variable(cell.cell_contents, names)


def _variable(value: Any, names: list[str]) -> Iterator[Any]:
    yield value
    if isinstance(value, types.ModuleType) and not _installed(value.__name__):
        yield {name: vars(value)[name] for name in names if name in vars(value)}


def _names(code: types.CodeType) -> tuple[list[str], set[str]]:
    """The names that code uses, and those of the counters and logs that it keeps."""
    names, tallies = set(code.co_names), set()
    for first, second in itertools.pairwise(dis.get_instructions(code)):
        if first.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            if second.opname in ("LOAD_METHOD", "LOAD_ATTR") and second.argval in _COLLECTING:
                tallies.add(first.argval)
        elif first.opname == "BINARY_OP" and second.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            tallies.add(second.argval)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            inner_names, inner_tallies = _names(constant)
            names.update(inner_names)
            tallies.update(inner_tallies)
    return sorted(names), tallies


@functools.cache
def _installed(module: str) -> bool:
    """Whether a module comes with Python or an installed package, not from the user's project."""
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names or top == "foldwise":
        return True
    if top == "__main__":
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    roots = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("platlib"))
    return file.startswith(roots)
