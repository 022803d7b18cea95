"""The kinds of parameter.

A parameter maps the unit interval onto *codes*: the number itself for a range, and the position
for listed values. Strategies move in the unit interval; the history keeps codes, which are exact.
"""

import ast
import inspect
import linecache
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real as Number
from typing import Any, NoReturn

import numpy as np

from foldwise.space import values as plain

MAX_CHOICES = 100_000
When = Mapping[str, Any] | None


class Parameter(ABC):
    #: How many values there are; None for a continuum.
    size: int | None = None
    #: Whether the values have no order.
    nominal = False

    def __init__(self, when: When) -> None:
        if when is not None and not isinstance(when, Mapping):
            self._refuse(f"when must be a dict such as {{'kernel': ['poly']}}; got {when!r}")
        self.when = {
            parent: list(wanted) if isinstance(wanted, list | set | range | tuple) else [wanted]
            for parent, wanted in (when or {}).items()
        }

    @abstractmethod
    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        """Return the codes at positions in [0, 1]."""

    @abstractmethod
    def to_unit(self, codes: np.ndarray) -> np.ndarray:
        """Return the positions of codes in [0, 1]."""

    @abstractmethod
    def value(self, code: float) -> Any:
        """Return the user's value for a code."""

    @abstractmethod
    def code(self, value: Any) -> float | None:
        """Return the code of a value, or None if the parameter cannot take it."""

    @abstractmethod
    def levels(self, n: int) -> list[float]:
        """Return the codes of a grid: up to `n` from a range, or every listed value."""

    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """Return the constructor's arguments for this parameter, apart from `when`."""

    def nearest(self, value: Any) -> float:
        """Return the code that is nearest to a value, or the central one if none is."""
        code = self.code(value)
        return float(self.from_unit(np.array([0.5]))[0]) if code is None else code

    def token(self, code: float) -> str:
        """Return text that identifies the value of a code in any space."""
        return repr(self.value(code))

    def __repr__(self) -> str:
        shown = [
            f"{name}={value!r}" if name in ("log", "step") else repr(value)
            for name, value in self.arguments().items()
            if name not in ("log", "step") or (value and (name, value) != ("step", 1))
        ]
        when = [f"when={self.when!r}"] if self.when else []
        return f"{type(self).__name__}({', '.join(shown + when)})"

    def _definition(self) -> str:
        return plain.token([self.arguments(), self.when])

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._definition() == other._definition()

    def __hash__(self) -> int:
        return hash(self._definition())

    def _refuse(self, problem: str) -> NoReturn:
        name = _name_being_defined()
        subject = type(self).__name__ + (f" parameter {name!r}" if name else "")
        raise ValueError(f"{subject}: {problem}.")


def _name_being_defined() -> str | None:
    """Return the dict key under which the caller defines a parameter, if its source is found."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("foldwise."):
        frame = frame.f_back
    if frame is None or (place := inspect.getframeinfo(frame, 0).positions) is None:
        return None
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except SyntaxError:
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                here = (value.lineno, value.col_offset) == (place.lineno, place.col_offset)
                if here and isinstance(key, ast.Constant):
                    return str(key.value)
    return None


def is_number(value: Any) -> bool:
    """Return whether a value is a finite number, and not a bool."""
    return isinstance(value, Number) and not isinstance(value, bool) and math.isfinite(value)


class Range(Parameter):
    """Numbers between two bounds. With a step, each value owns a cell of the unit interval."""

    def __init__(self, low: Any, high: Any, log: bool, step: Any, when: When) -> None:
        if not (is_number(low) and is_number(high) and math.isfinite(high - low)):
            self._refuse(f"low and high must be finite numbers; got {low!r} and {high!r}")
        if low > high:
            self._refuse(f"low={low} is above high={high}; swap them")
        if log and low <= 0:
            self._refuse(f"a log scale needs low above 0, not {low}; raise low or drop log=True")
        if step is not None and not (is_number(step) and step > 0):
            self._refuse(f"step must be a number above 0; got {step!r}")
        if step is not None and low < high and step > (high - low) * (1 + 1e-9):
            self._refuse(f"step={step} is wider than the range {low} to {high}; lower it")
        super().__init__(when)
        self.low, self.high, self.step = map(plain.native, (low, high, step))
        self.log = bool(log)
        self._last = self.high
        ends = self.low, self.high
        if step is not None:
            # Rounding to the decimals of `low` and `step` gives 0.3, not 0.30000000000000004.
            exponents = (Decimal(repr(x)).as_tuple().exponent for x in (self.low, self.step))
            self._decimals = max(0, *(-int(exponent) for exponent in exponents))
            self.size = math.floor((high - low) / step + 1e-9) + 1
            self._last = min(high, round(self.low + (self.size - 1) * self.step, self._decimals))
            ends = low - (min(step, low) if log else step) / 2, self._last + step / 2
        self._start, self._stop = (math.log(end) if log else float(end) for end in ends)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        x = self._start + unit * (self._stop - self._start)
        x = np.exp(x) if self.log else x
        if self.step is None:
            # One value inside the range is by far the commonest case, and needs no correction.
            if x.size == 1 and self.low < x.item() < self.high and 0 < unit.item() < 1:
                return x + 0.0
            x = np.where(unit <= 0, self.low, np.where(unit >= 1, self.high, x))
        return self._snap(x)

    def _snap(self, x: np.ndarray) -> np.ndarray:
        if self.step is not None:
            x = np.round(self.low + np.rint((x - self.low) / self.step) * self.step, self._decimals)
        # Adding zero turns -0.0, which would be a candidate of its own, into 0.0.
        return np.minimum(np.maximum(x, self.low), self._last) + 0.0

    def to_unit(self, codes: np.ndarray) -> np.ndarray:
        return ((np.log(codes) if self.log else codes) - self._start) / (self._stop - self._start)

    def code(self, value: Any) -> float | None:
        if not is_number(value):
            return None
        code = float(self._snap(np.array(float(value))))
        return code if math.isclose(code, value, rel_tol=1e-12) else None

    def nearest(self, value: Any) -> float:
        is_near = is_number(value)
        return float(self._snap(np.array(float(value)))) if is_near else super().nearest(value)

    def levels(self, n: int) -> list[float]:
        if self.size is not None and n >= self.size:
            return self._snap(self.low + self.step * np.arange(self.size, dtype=float)).tolist()
        if n == 1:
            return self.from_unit(np.array([0.5])).tolist()
        x = (np.geomspace if self.log else np.linspace)(float(self.low), float(self._last), n)
        if self.step is None:
            x[1:-1] = [float(f"{level:.15g}") for level in x[1:-1]]
        else:
            x = self.low + np.floor((x - self.low) / self.step + 1e-9) * self.step
        return np.unique(self._snap(x)).tolist()

    def arguments(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high, "log": self.log, "step": self.step}


class Real(Range):
    """Real numbers from `low` to `high`, ends included.

    `log=True` searches evenly in the logarithm, and `step` allows only `low`, `low + step`, ...
    `when={"kernel": ["poly"]}` makes the parameter exist only for those values of another.
    """

    def __init__(
        self,
        low: float,
        high: float,
        *,
        log: bool = False,
        step: float | None = None,
        when: When = None,
    ) -> None:
        if step is None and is_number(low) and low == high:
            # A range of one value is a range with one step.
            step = max(1, abs(low) * 1e-9)
        super().__init__(low, high, log, step, when)

    def value(self, code: float) -> float:
        return float(code)


class Int(Range):
    """Whole numbers from `low` to `high`, ends included.

    `log`, `step` and `when` are as for `Real`.
    """

    def __init__(
        self, low: int, high: int, *, log: bool = False, step: int = 1, when: When = None
    ) -> None:
        for name, x in (("low", low), ("high", high), ("step", step)):
            if not is_number(x) or x != int(x):
                self._refuse(f"{name} must be a whole number, not {x!r}; use Real for fractions")
            if abs(x) > 2**52:
                self._refuse(f"{name} must be within 2**52 of zero; list larger values in Ordinal")
        super().__init__(int(low), int(high), log, int(step), when)

    def value(self, code: float) -> int:
        return int(code)


class Listed(Parameter):
    """Values given one by one. Equal values count once."""

    def __init__(self, values: Iterable[Any], *, when: When = None) -> None:
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            self._refuse(f"give a list of values, such as [{values!r}]")
        if isinstance(values, set | frozenset):
            self._refuse("a set has no repeatable order; give a list")
        distinct: dict[str, Any] = {}
        for count, value in enumerate(values):
            if count == MAX_CHOICES:
                self._refuse(f"there are over {MAX_CHOICES:,} values; use Int or Real for a range")
            token = plain.token(value)
            # Objects can differ in ways that no token shows, as two open files do.
            while token in distinct and not plain.interchangeable(distinct[token], value):
                token += "'"
            distinct.setdefault(token, plain.native(value))
        if not distinct:
            self._refuse("the list of values is empty; give at least one")
        super().__init__(when)
        self.values = list(distinct.values())
        self.size = len(distinct)
        self._tokens = list(distinct)
        self._codes = {token: float(index) for index, token in enumerate(distinct)}
        self._edges = np.linspace(0, 1, self.size + 1)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._edges[1:-1], unit, side="right").astype(float)

    def to_unit(self, codes: np.ndarray) -> np.ndarray:
        index = codes.astype(int)
        return (self._edges[index] + self._edges[index + 1]) / 2

    def value(self, code: float) -> Any:
        return plain.unshared(self.values[int(code)])

    def token(self, code: float) -> str:
        return self._tokens[int(code)]

    def code(self, value: Any) -> float | None:
        if not plain.is_data(value):
            # An object is still the same choice after the objective has fitted or changed it.
            for index, own in enumerate(self.values):
                if own is value:
                    return float(index)
        return self._codes.get(plain.token(value))

    def levels(self, n: int) -> list[float]:
        return list(self._codes.values())

    def arguments(self) -> dict[str, Any]:
        return {"values": self.values}


class Ordinal(Listed):
    """Values in a meaningful order: neighbours in the list are expected to score alike.

    `when` is as for `Real`.
    """


class Choice(Listed):
    """Unordered values of any type, as a plain list in a space is. `when` is as for `Real`."""

    nominal = True


class Weighted(Listed):
    """Ordered values of unequal probability: a discrete distribution."""

    def __init__(self, values: Sequence[Any], weights: list[float], *, when: When = None) -> None:
        super().__init__(values, when=when)
        self.weights = weights
        self._edges = np.cumsum([0, *weights]) / np.sum(weights)

    def arguments(self) -> dict[str, Any]:
        return {"values": self.values, "weights": self.weights}


class Quantiles(Parameter):
    """A continuous distribution, as evenly spaced quantiles, so that it is plain data."""

    def __init__(self, quantiles: list[float], *, when: When = None) -> None:
        super().__init__(when)
        self._quantiles = np.array(quantiles)
        self._unit = np.linspace(0, 1, len(quantiles))

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return np.interp(unit, self._unit, self._quantiles)

    def to_unit(self, codes: np.ndarray) -> np.ndarray:
        return np.interp(codes, self._quantiles, self._unit)

    def value(self, code: float) -> float:
        return float(code)

    def code(self, value: Any) -> float | None:
        inside = is_number(value) and self._quantiles[0] <= value <= self._quantiles[-1]
        return float(value) if inside else None

    def levels(self, n: int) -> list[float]:
        # The far tails are no use in a grid, so it takes the medians of n equally likely bins.
        return np.unique(self.from_unit((np.arange(n) + 0.5) / n)).tolist()

    def arguments(self) -> dict[str, Any]:
        return {"quantiles": self._quantiles.tolist()}

    def __repr__(self) -> str:
        return f"Quantiles({self._quantiles[0]:.4g} to {self._quantiles[-1]:.4g})"


KINDS: dict[str, type[Parameter]] = {
    kind.__name__: kind for kind in (Real, Int, Ordinal, Choice, Weighted, Quantiles)
}
