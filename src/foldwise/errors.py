"""The exceptions and the warning that foldwise raises."""

import sys
import warnings
from typing import Any


class FoldwiseWarning(UserWarning):
    """Something about a search that its owner should know."""


class Waiting(Exception):
    """`Tuner.ask` needs the result of a pending task before it can choose another."""


class SearchError(Exception):
    """A search could not go on. `results` holds what it had finished, if anything."""

    results: Any = None


class NoWinnerError(SearchError, ValueError, TypeError):
    """No candidate has a score on every fold.

    Bad data is a common cause, and scikit-learn expects one of the other two errors for that.
    """


class StoreError(SearchError):
    """A store cannot be opened, read or written."""


def warn(message: str) -> None:
    """Warn from the line of the user's program that called foldwise."""
    frame, level = sys._getframe(1), 2
    # A context manager of ours, and a method that scikit-learn wraps, have their frames between.
    between = ("foldwise.", "contextlib", "sklearn.")
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(between):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FoldwiseWarning, stacklevel=level)


def describe(error: BaseException) -> str:
    """The cause of a failure, as the history records it."""
    text = str(error).strip()
    return f"{type(error).__name__}: {text[:2000]}" if text else type(error).__name__
