"""What a piece of code does, apart from its docstrings and its place in a file."""

import ast
import bisect
import dis
import itertools
import types
from collections.abc import Iterator
from typing import Any

#: The body of a class stores these, which no edit of them makes behave differently.
_IDLE_NAMES = ("__doc__", "__firstlineno__")


def instructions(code: types.CodeType) -> list[dis.Instruction]:
    return [
        step for step in dis.get_instructions(code) if step.opname not in ("EXTENDED_ARG", "NOP")
    ]


def behaviour(code: types.CodeType) -> Iterator[Any]:
    """Each instruction with the value that it uses, since a docstring renumbers the constants."""
    steps = instructions(code)
    idle = set()
    for load, store in itertools.pairwise(steps):
        if store.opname == "STORE_NAME" and store.argval in _IDLE_NAMES:
            idle |= {load.offset, store.offset}
    steps = [step for step in steps if step.offset not in idle]
    offsets = [step.offset for step in steps]
    for step in steps:
        yield step.opname
        if step.opcode in dis.hasconst:
            yield code.co_consts[step.arg or 0]
        elif step.opcode in dis.hasname:
            yield step.argval
        elif step.opcode in dis.hasjrel:
            yield bisect.bisect_left(offsets, step.argval)
        else:
            yield step.arg


def source_without_docstrings(source: bytes) -> str:
    """A module's syntax tree as text, which has no comments either."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return repr(source)
    for node in ast.walk(tree):
        kinds = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
        if isinstance(node, kinds) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree)
