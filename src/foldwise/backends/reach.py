"""Find the variables of the user's modules that a fit can reach. Only those go to a worker."""

import contextlib
import importlib.machinery
import importlib.util
import sys
import types
from collections.abc import Iterable
from typing import Any

from foldwise.backends.pickling import is_users
from foldwise.fingerprint.bytecode import Import, Uses
from foldwise.fingerprint.packages import is_installed_file

#: With these names, code can read any variable of a module that it refers to, or of its own module.
_READ_ANY = {"vars", "dir", "__dict__", "getmembers", "attrgetter", "eval", "exec"}
_READ_OWN = {"globals", "eval", "exec"}
_IMPORT_ANY = {"import_module", "__import__"}
#: Code that has one of these names may read the command line.
_READ_ARGUMENTS = {"argv", "parse_args", "parse_known_args"}


class Reach:
    """Follows the names in the user's code. It would rather include too much than too little."""

    def __init__(self) -> None:
        #: The names of the attributes that are read in all the code that has been followed.
        self.names = {"__getattr__"}
        #: The modules that a worker will import, or that the code refers to.
        self.modules: set[str] = set()
        self._referenced: set[str] = set()
        self._read_whole: set[str] = set()
        self._reads_any = self._imports_any = self._reads_arguments = self._is_wide = False
        self._globals: set[tuple[str, str]] = set()
        self._returned: set[tuple[str, str]] = set()
        self._followed: dict[int, Any] = {}
        self._sources: set[str] = set()

    @property
    def may_read_arguments(self) -> bool:
        """Whether a fit may read `sys.argv`. Any user's module may parse it on import."""
        return bool(self.modules) or self._reads_arguments

    def follow(self, objects: Iterable[Any]) -> None:
        """Add what the user's modules, classes, functions and other callables refer to."""
        for each in objects:
            if id(each) in self._followed:
                continue
            self._followed[id(each)] = each
            if isinstance(each, types.ModuleType):
                self._referenced.add(each.__name__)
                continue
            if isinstance(name := getattr(each, "__qualname__", None), str) and "<" not in name:
                # The object may pickle as just its name, so its state must go as a module variable.
                self._globals.add((each.__module__, name.partition(".")[0]))
            if isinstance(each, types.FunctionType):
                self._follow_function(each)
            elif isinstance(each, type):
                self.follow(base for base in each.__bases__ if is_users(base.__module__))
            if callable(inner := getattr(each, "__dict__", {}).get("__wrapped__")):
                self.follow([inner])

    def new_variables(self) -> list[tuple[str, str]]:
        """Return the module and name of each variable that became reachable since the last call."""
        for kind in list(self._followed.values()) if "__subclasses__" in self.names else ():
            self.follow(type.__subclasses__(kind) if isinstance(kind, type) else ())
        reached = set(self._globals)
        for module in self._referenced | (self._read_whole if self._is_wide else set()):
            names = _variables_of(module).keys()
            is_whole = self._is_wide and (self._reads_any or module in self._read_whole)
            reached.update((module, name) for name in (names if is_whole else names & self.names))
        new = sorted(pair for pair in reached - self._returned if pair[1] in _variables_of(pair[0]))
        self._returned.update(new)
        self.modules.update(filter(_variables_of, {m for m, _ in reached} | self._referenced))
        return new

    def widen(self) -> bool:
        """Add what the fit only might need, and return whether any of that is new.

        That is whatever it may look up by a computed name, and the code that runs while a worker
        imports the modules.
        """
        before, self._is_wide = (self._is_wide, len(self._referenced)), True
        self._referenced.update(list(sys.modules) if self._imports_any else ())
        packages = {package for module in self.modules for package in _with_packages(module)}
        new = sorted(packages - self._sources)
        self._sources.update(new)
        for module in filter(_variables_of, new):
            self.modules.add(module)
            variables = _variables_of(module)
            uses = _scan_source(variables.get("__spec__"), with_functions=False)
            self.names |= uses.read
            # The import recreates the module's values, and may call the user's functions to do so.
            called = filter(callable, map(variables.get, uses.variables))
            self.follow(f for f in called if is_users(getattr(f, "__module__", None) or "builtins"))
            self._follow_imports_of(uses, variables.get("__package__"))
        return bool(new) or before != (True, len(self._referenced))

    def _follow_function(self, function: types.FunctionType) -> None:
        variables = function.__globals__
        if not is_users(module := variables.get("__name__", "")):
            return
        uses = Uses().scan(function.__code__)
        self._globals.update((module, name) for name in uses.variables)
        if uses.variables & _READ_OWN:
            self._read_whole.add(module)
        if "getattr" not in uses.read:
            passed = (variables.get(name) for name in uses.passed)
            self._read_whole.update(m.__name__ for m in passed if isinstance(m, types.ModuleType))
        self._add_uses(uses, variables.get("__package__"))

    def _add_uses(self, uses: Uses, package: str | None) -> None:
        self.names.update(uses.attributes, uses.strings, *(each.names for each in uses.imports))
        self._reads_any |= uses.computes_names or bool(uses.read & _READ_ANY)
        self._reads_arguments |= bool(uses.read & _READ_ARGUMENTS)
        self._imports_any |= bool(uses.read & _IMPORT_ANY) or {"sys", "modules"} <= uses.read
        self._follow_imports_of(uses, package)

    def _follow_imports_of(self, uses: Uses, package: str | None) -> None:
        for module in {name for each in uses.imports for name in _imported(each, package)}:
            if module in sys.modules:
                self._referenced.add(module)
            elif module not in self._sources and (spec := _users_spec(module)):
                # Only the worker will import this module, so its source is scanned instead.
                self._sources.add(module)
                self._add_uses(_scan_source(spec, with_functions=True), spec.parent)


def _variables_of(name: str) -> dict[str, Any]:
    """Return the variables of a user's module, else {}. cloudpickle sends those of `__main__`."""
    module = sys.modules.get(name)
    if not issubclass(type(module), types.ModuleType) or module is sys.modules["__main__"]:
        return {}
    variables = vars(module)
    return variables if str(variables.get("__file__")).endswith(".py") and is_users(name) else {}


def _with_packages(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: n + 1]) for n in range(len(parts))]


def _imported(statement: Import, package: str | None) -> list[str]:
    """Return the name of every module that an import statement may load."""
    try:
        module = importlib.util.resolve_name("." * statement.level + statement.module, package)
    except ImportError:
        return []
    return [*_with_packages(module), *(f"{module}.{name}" for name in statement.names)]


def _users_spec(module: str) -> importlib.machinery.ModuleSpec | None:
    """Find a module of the user's without importing the packages around it."""
    top, *inner = _with_packages(module)
    spec = None
    with contextlib.suppress(ImportError, ValueError):
        spec = None if top in sys.stdlib_module_names else importlib.util.find_spec(top)
    for name in inner:
        folders = spec and spec.submodule_search_locations
        spec = importlib.machinery.PathFinder.find_spec(name, list(folders)) if folders else None
    is_own = spec and spec.origin and top != "foldwise" and not is_installed_file(top, spec.origin)
    return spec if is_own else None


def _scan_source(spec: Any, with_functions: bool) -> Uses:
    # A file that cannot be read or compiled fails the worker's import, which then says why.
    with contextlib.suppress(Exception):
        return Uses().scan(spec.loader.get_code(spec.name), with_functions)
    return Uses()
