"""Checks of arguments, with errors that name the argument and the remedy."""

import difflib
import functools
import inspect
import math
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
T = TypeVar("T")

#: Keywords of other tuners, each with foldwise's name for it.
_OUR_KEYWORDS = {
    **dict.fromkeys(["param_grid", "param_distributions", "search_spaces"], "space"),
    **dict.fromkeys(["n_trials", "max_evals", "n_calls"], "n_iter"),
    "timeout": "max_time",
    "storage": "store",
    "study_name": "name",
    "seed": "random_state",
    "sampler": "strategy",
    "pruner": "pruning",
}


def whole(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    """Return `value` as an int within [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise ValueError(f"{name} must be a whole number {span}; got {value!r}.")
    return int(value)


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, ends: str = "[]"
) -> float:
    """Return `value` as a finite float in an interval; `ends` gives its brackets."""
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        x = float(value)
        is_high_enough = x >= low if ends[0] == "[" else x > low
        is_low_enough = x <= high if ends[1] == "]" else x < high
        if is_high_enough and is_low_enough:
            return x
    limits = []
    if low > -math.inf:
        limits.append(f" {'at least' if ends[0] == '[' else 'above'} {low:g}")
    if high < math.inf:
        limits.append(f" {'at most' if ends[1] == ']' else 'below'} {high:g}")
    raise ValueError(f"{name} must be a finite number{' and'.join(limits)}; got {value!r}.")


def one_of(name: str, value: Any, known: Iterable[str]) -> str:
    """Return `value`, which must be among the `known` words."""
    known = list(known)
    if not isinstance(value, str) or value not in known:
        raise ValueError(f"Unknown {name} {value!r}. {suggest(value, known)}")
    return value


def suggest(value: Any, known: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest known word, and lists the known words."""
    known = list(known)
    close = difflib.get_close_matches(str(value), known, n=1)
    listing = ", ".join(map(repr, known[:40])) + (", ..." if len(known) > 40 else "")
    return (f"Did you mean {close[0]!r}? " if close else "") + f"Use one of: {listing}."


def suggesting_keywords(function: Callable[P, T]) -> Callable[P, T]:
    """Make the error for a misspelt keyword name the nearest one that the function takes."""
    known = [name for name in inspect.signature(function).parameters if name != "self"]

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> T:
        for name in keywords.keys() - known:
            caller = function.__qualname__.removesuffix(".__init__")
            ours = _OUR_KEYWORDS.get(name)
            remedy = f"Here it is named {ours}." if ours in known else suggest(name, known)
            raise TypeError(f"{caller} has no keyword {name!r}. {remedy}")
        return function(*arguments, **keywords)

    return checked


def switch(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_ | None):
        raise ValueError(f"{name} must be True, False or None; got {value!r}.")
