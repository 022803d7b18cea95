"""Act on a module as soon as it has been imported, before its importer goes on."""

import importlib.abc
import sys
import types
from collections.abc import Callable, Collection
from typing import Any

Action = Callable[[types.ModuleType], None]


def after_import(names: Collection[str], action: Action) -> None:
    """From now on, call `action` with each of these modules once its own code has run."""
    sys.meta_path.insert(0, _Finder(names, action))


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self, names: Collection[str], action: Action) -> None:
        self._names, self._action = names, action

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in self._names:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target)
            if spec is not None:
                spec.loader = spec.loader and _Loader(spec.loader, self._action)
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, action: Action) -> None:
        self._loader, self._action = loader, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: types.ModuleType) -> None:
        self._loader.exec_module(module)
        self._action(module)
