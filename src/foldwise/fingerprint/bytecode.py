"""What a piece of code does and refers to, as its bytecode tells."""

import ast
import bisect
import dis
import inspect
import itertools
import types
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

#: The body of a class stores these, which no edit of them makes behave differently.
_IDLE_NAMES = ("__doc__", "__firstlineno__")
_LOADS, _ATTRIBUTE_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF"), ("LOAD_METHOD", "LOAD_ATTR")


def instructions(code: types.CodeType) -> list[dis.Instruction]:
    return [i for i in dis.get_instructions(code) if i.opname not in ("EXTENDED_ARG", "NOP")]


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


class Import(NamedTuple):
    #: The number of leading dots.
    level: int
    module: str
    names: tuple[str, ...]


@dataclass
class Uses:
    #: Every name of a global variable or of an attribute, and those of each kind that are read.
    names: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    imports: set[Import] = field(default_factory=set)
    #: Variables that it hands on whole, and does not just take an attribute of.
    passed: set[str] = field(default_factory=set)
    #: Whether it calls `getattr` with a name that is not written out.
    computes_names: bool = False

    @property
    def read(self) -> set[str]:
        return self.variables | self.attributes

    def scan(self, code: types.CodeType, with_functions: bool = True) -> "Uses":
        """Take in some code, and the code nested in it; or of that, only what runs at once."""
        self.names.update(code.co_names)
        steps = instructions(code)
        for i, (step, after) in enumerate(itertools.pairwise(steps)):
            if step.opname == "IMPORT_NAME":
                level, names = steps[i - 2].argval, steps[i - 1].argval
                self.imports.add(Import(level, step.argval, names or ()))
            elif step.opname in _LOADS and after.opname not in _ATTRIBUTE_LOADS:
                self.passed.add(step.argval)
            if step.opname in _ATTRIBUTE_LOADS:
                self.attributes.add(step.argval)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                self.variables.add(step.argval)
            if step.opname == "LOAD_GLOBAL" and step.argval == "getattr":
                name = next((s for s in steps[i + 2 :] if s.opname != "LOAD_ATTR"), step)
                self.computes_names |= name.opname != "LOAD_CONST" or _builds_text(steps, name)
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                if with_functions or _runs_at_once(constant):
                    self.scan(constant, with_functions)
            else:
                items = constant if isinstance(constant, tuple | frozenset) else [constant]
                self.strings.update(item for item in items if isinstance(item, str))
        return self


def _builds_text(steps: list[dis.Instruction], constant: dis.Instruction) -> bool:
    """Whether a constant is the start of an expression, as in `"make_" + kind`."""
    rest = steps[steps.index(constant) + 1 :]
    before_call = itertools.takewhile(lambda step: "CALL" not in step.opname, rest)
    return any(i.opname.startswith(("BINARY_OP", "FORMAT", "LOAD_METHOD")) for i in before_call)


def _runs_at_once(code: types.CodeType) -> bool:
    """The body of a class does, and so does a comprehension."""
    return not code.co_flags & inspect.CO_NEWLOCALS or code.co_name.startswith("<")
