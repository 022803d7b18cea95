"""Pickle what goes to a worker, and note which of the user's code it leads to."""

import io
import os
import pickle
import types
from collections.abc import Callable
from typing import Any

import cloudpickle

from foldwise.fingerprint.packages import installed, installed_from_folders

OnBuffer = Callable[[pickle.PickleBuffer], Any] | None


def is_users(module: str) -> bool:
    return not installed(module) or module.partition(".")[0] in installed_from_folders()


class _Pickler(cloudpickle.Pickler):
    met: list[Any]

    def reducer_override(self, value: Any) -> Any:
        if value is os.environ:
            # A worker has an environment of its own, and this one may hold any secret.
            return getattr, (os, "environ")
        module = getattr(value, "__module__", None) if callable(value) else None
        module = value.__name__ if isinstance(value, types.ModuleType) else module
        if isinstance(module, str) and is_users(module):
            self.met.append(value)
        return super().reducer_override(value)


def dumps(value: Any, met: list[Any], on_buffer: OnBuffer = None) -> bytes:
    """Pickle a value, and add to `met` each module, class and function of the user's in it."""
    file = io.BytesIO()
    pickler = _Pickler(file, 5, on_buffer)
    pickler.met = met
    pickler.dump(value)
    return file.getvalue()


def pickled(value: Any, met: list[Any] | None = None, on_buffer: OnBuffer = None) -> bytes:
    """Pickle a value as `dumps` does, but raise an error that tells the user what to do."""
    met = [] if met is None else met
    try:
        return dumps(value, met, on_buffer)
    except Exception as error:
        what = _culprit(met) or "The objective, estimator, data or a choice"
        raise cannot_send(what, error) from error


def cannot_send(what: str, error: Exception) -> ValueError:
    return ValueError(
        f"{what} cannot be sent to a worker ({error}). Open files, locks and connections inside "
        "the function that uses them, or run without n_jobs, backend and fit_timeout."
    )


def _culprit(met: list[Any]) -> str | None:
    """Describe the global variable that kept a function of the user's script from pickling."""
    for function in reversed([each for each in met if isinstance(each, types.FunctionType)]):
        for name in function.__code__.co_names if function.__module__ == "__main__" else ():
            try:
                dumps(function.__globals__.get(name), [], lambda buffer: None)
            except Exception:
                return f"The variable {name}"
    return None
