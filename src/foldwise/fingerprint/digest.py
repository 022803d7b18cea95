"""Hash an object and everything that it holds."""

import copyreg
import functools
import hashlib
import io
import itertools
import json
import logging
import random
import types
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from foldwise.fingerprint import code, tables
from foldwise.fingerprint.packages import installed

_SCALARS = (type(None), bool, int, float, complex, str, bytes, range)
_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)
# The state of these objects changes as a program runs, while the problem stays the same.
_VOLATILE = (np.random.RandomState, random.Random, io.IOBase, logging.Logger)


def fingerprint(*objects: Any, with_generators: bool = False, raw_bytecode: bool = False) -> str:
    """Return a digest that changes when the content of any of the objects does.

    The state of a random generator changes as a program runs, so it counts only `with_generators`.
    `raw_bytecode` lets docstrings count, as they did for the stores of formats 1 and 2.
    """
    digest = hashlib.sha256()
    # Holding each object keeps its id from being reused by a temporary.
    met: dict[int, tuple[int, Any]] = {}
    # Each entry has the items still to hash, and whether their bytecode is hashed raw.
    stack: list[tuple[Iterator[Any], bool]] = [(iter(objects), raw_bytecode)]
    end = object()
    while stack:
        items, raw = stack[-1]
        item = next(items, end)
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
            if isinstance(item, types.FunctionType):
                # An installed function's docstring is not edited, so its raw bytecode will do.
                raw = raw_bytecode or not code.is_users(item)
            stack.append((_parts(item, with_generators, raw), raw))
    return digest.hexdigest()[:32]


def _generator_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state()
    return None if isinstance(generator, random.SystemRandom) else generator.getstate()


def _parts(item: Any, with_generators: bool, raw_bytecode: bool) -> Iterator[Any]:
    if with_generators and isinstance(item, _GENERATORS):
        yield _generator_state(item)
    elif isinstance(item, _VOLATILE):
        return
    elif isinstance(item, np.random.Generator):
        # A chosen seed is short. Entropy from the system is long, and differs in every process.
        seed = getattr(item.bit_generator.seed_seq, "entropy", None)
        yield None if isinstance(seed, int) and seed >= 2**64 else seed
    elif isinstance(item, np.generic | np.dtype | PurePath):
        yield repr(item)
    elif tables.is_table(item):
        yield from tables.parts(item)
    elif type(item) in (list, tuple):
        yield from _items(item)
    elif isinstance(item, dict | types.MappingProxyType):
        yield from itertools.chain.from_iterable(list(item.items()))
    elif isinstance(item, set | frozenset):
        # The order of a set of strings differs between processes.
        yield from sorted(item, key=lambda x: repr(x) if isinstance(x, (*_SCALARS, tuple)) else "")
    elif isinstance(item, code.KINDS):
        yield from code.parts(item, raw_bytecode)
    elif isinstance(item, functools.partial):
        yield from (item.func, item.args, item.keywords)
    elif "__wrapped__" in dir(item) and installed(type(item).__module__):
        # The state of a cache or a compiler that wraps a function is not part of the problem.
        yield item.__wrapped__
    else:
        yield type(item)
        yield from _state(item)


def _items(sequence: Any) -> Any:
    # A long list of plain data is far quicker to hash as one JSON string.
    try:
        return [json.dumps(sequence)] if len(sequence) > 1000 else sequence
    except (TypeError, ValueError, RecursionError):
        return sequence


def _state(item: Any) -> Iterator[Any]:
    try:
        reducer = copyreg.dispatch_table.get(type(item))
        reduced = reducer(item) if reducer else item.__reduce_ex__(4)
    except Exception:
        # Locks, connections and the like have no content to compare.
        yield getattr(item, "__dict__", None)
        return
    if isinstance(reduced, str):
        yield reduced
        return
    for part in reduced[1:]:
        if isinstance(part, Mapping):
            # Upgrading scikit-learn must not keep a half-finished search from resuming.
            yield {key: value for key, value in part.items() if key != "_sklearn_version"}
            if isinstance(part.get("random_state"), np.random.RandomState):
                yield part["random_state"].get_state()
        else:
            yield list(part) if isinstance(part, Iterator) else part
