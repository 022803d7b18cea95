"""Read from bytecode what a piece of code does, and which names it uses."""

import ast
import bisect
import dis
import inspect
import itertools
import types
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

#: A class body stores these names, whose values do not affect its behaviour.
_IGNORED_NAMES = ("__doc__", "__firstlineno__")
_LOADS, _ATTRIBUTE_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF"), ("LOAD_METHOD", "LOAD_ATTR")


def instructions(code: types.CodeType) -> list[dis.Instruction]:
    return [i for i in dis.get_instructions(code) if i.opname not in ("EXTENDED_ARG", "NOP")]


def behaviour(code: types.CodeType) -> Iterator[Any]:
    """Yield each instruction with its operand's value: a docstring would renumber the constants."""
    ops = instructions(code)
    ignored = set()
    for load, store in itertools.pairwise(ops):
        if store.opname == "STORE_NAME" and store.argval in _IGNORED_NAMES:
            ignored |= {load.offset, store.offset}
    ops = [op for op in ops if op.offset not in ignored]
    offsets = [op.offset for op in ops]
    for op in ops:
        yield op.opname
        if op.opcode in dis.hasconst:
            yield code.co_consts[op.arg or 0]
        elif op.opcode in dis.hasname:
            yield op.argval
        elif op.opcode in dis.hasjrel:
            yield bisect.bisect_left(offsets, op.argval)
        else:
            yield op.arg


def source_without_docstrings(source: bytes) -> str:
    """Return a module's syntax tree as text, without docstrings or comments."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return repr(source)
    for node in ast.walk(tree):
        kinds = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
        if isinstance(node, kinds) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree)


class Import(NamedTuple):
    #: The number of leading dots.
    level: int
    module: str
    names: tuple[str, ...]


@dataclass
class Uses:
    #: All global and attribute names; then the globals that are read, and the attributes.
    names: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    imports: set[Import] = field(default_factory=set)
    #: The variables that the code uses whole, and not just to read an attribute.
    passed: set[str] = field(default_factory=set)
    #: Whether the code calls `getattr` with a name that is not a literal.
    computes_names: bool = False

    @property
    def read(self) -> set[str]:
        return self.variables | self.attributes

    def scan(self, code: types.CodeType, with_functions: bool = True) -> "Uses":
        """Add what the code and its nested code use. `with_functions` includes function bodies."""
        self.names.update(code.co_names)
        ops = instructions(code)
        for i, (op, after) in enumerate(itertools.pairwise(ops)):
            if op.opname == "IMPORT_NAME":
                level, names = ops[i - 2].argval, ops[i - 1].argval
                self.imports.add(Import(level, op.argval, names or ()))
            elif op.opname in _LOADS and after.opname not in _ATTRIBUTE_LOADS:
                self.passed.add(op.argval)
            if op.opname in _ATTRIBUTE_LOADS:
                self.attributes.add(op.argval)
            elif op.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                self.variables.add(op.argval)
            if op.opname == "LOAD_GLOBAL" and op.argval == "getattr":
                name = next((s for s in ops[i + 2 :] if s.opname != "LOAD_ATTR"), op)
                self.computes_names |= name.opname != "LOAD_CONST" or _builds_text(ops, name)
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                if with_functions or _runs_when_defined(constant):
                    self.scan(constant, with_functions)
            else:
                items = constant if isinstance(constant, tuple | frozenset) else [constant]
                self.strings.update(item for item in items if isinstance(item, str))
        return self


def _builds_text(ops: list[dis.Instruction], constant: dis.Instruction) -> bool:
    """Return whether a constant is the start of an expression, as in `"make_" + kind`."""
    rest = ops[ops.index(constant) + 1 :]
    before_call = itertools.takewhile(lambda op: "CALL" not in op.opname, rest)
    return any(i.opname.startswith(("BINARY_OP", "FORMAT", "LOAD_METHOD")) for i in before_call)


def _runs_when_defined(code: types.CodeType) -> bool:
    """Return whether nested code runs where it is defined, like a class body or a comprehension."""
    return not code.co_flags & inspect.CO_NEWLOCALS or code.co_name.startswith("<")
