"""Carry the process-wide settings that can change a fit from the search to its workers."""

import contextlib
import decimal
import importlib.abc
import pickle
import re
import sys
import types
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
import sklearn

Action = Callable[[types.ModuleType], None]


@dataclass
class Settings:
    arguments: list[str]
    recursion_limit: int
    decimal_context: decimal.Context
    numpy_errors: dict[str, Any]
    pandas_options: dict[str, Any]
    sklearn_config: dict[str, Any]
    #: The name of PyTorch's default dtype, if it has been changed.
    torch_dtype: str | None
    #: Each filter is pickled separately, since a worker may be unable to import its category.
    warning_filters: list[bytes]

    @classmethod
    def of_this_process(cls, with_arguments: bool) -> "Settings":
        torch = sys.modules.get("torch")
        changed = torch is not None and torch.get_default_dtype() != torch.float32
        return cls(
            sys.argv[: None if with_arguments else 1],
            sys.getrecursionlimit(),
            decimal.getcontext(),
            dict(np.geterr()),
            dict(_pandas_options()),
            sklearn.get_config(),
            str(torch.get_default_dtype()).removeprefix("torch.") if torch and changed else None,
            [cloudpickle.dumps(entry) for entry in warnings.filters],
        )

    def apply_before_imports(self) -> None:
        """Apply what the user's modules may read as they are imported."""
        sys.argv[:] = self.arguments
        sys.setrecursionlimit(self.recursion_limit)

    def apply(self) -> None:
        """Apply the other settings. Call this last, because an import may change any of them."""
        decimal.setcontext(self.decimal_context)
        # The modes "call" and "log" need a handler, which stays in the search's process.
        np.seterr(**{k: how for k, how in self.numpy_errors.items() if how not in ("call", "log")})
        own = dict(_pandas_options())
        with warnings.catch_warnings(action="ignore"):
            for name, value in self.pandas_options.items():
                if own.get(name, value) != value:
                    pd.set_option(name, value)
        sklearn.set_config(**self.sklearn_config)
        if self.torch_dtype:
            import torch

            torch.set_default_dtype(getattr(torch, self.torch_dtype))
        filters = []
        for pickled in self.warning_filters:
            # A worker that cannot import a warning's class will never meet that warning.
            with contextlib.suppress(ImportError, AttributeError):
                filters.append(pickle.loads(pickled))
        warnings.resetwarnings()
        for action, message, category, module, line in filters:
            warnings.filterwarnings(
                action, _pattern(message), category, _pattern(module), line, append=True
            )


def _pattern(given: re.Pattern[str] | str | None) -> str:
    """Return a warning filter's regex. Python's default filters hold text that matches exactly."""
    if isinstance(given, str):
        return re.escape(given) + r"\Z"
    return "" if given is None else given.pattern


def _pandas_options() -> Iterator[tuple[str, Any]]:
    """Yield the pandas options that affect results, leaving out those for display."""
    with warnings.catch_warnings(action="ignore"):
        for group in ("compute", "future", "mode"):
            for name in dir(getattr(pd.options, group)):
                yield f"{group}.{name}", pd.get_option(f"{group}.{name}")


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
