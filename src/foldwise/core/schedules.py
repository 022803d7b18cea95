"""Find the params that set the length of a training run, such as its number of epochs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import linregress

from foldwise.space.parameters import is_number

#: Params explain the runs' lengths if they account for this share of the variance.
_EXPLAINED = 0.95
#: With fewer runs, some pair of params, or some straight line, would explain any lengths.
_LEAST_RUNS = 4


@dataclass(frozen=True)
class Schedule:
    """A run's length is proportional to the product of these params, each to its power."""

    #: The power is 1 for a number of epochs, and -1 for a batch size if steps count batches.
    powers: tuple[tuple[str, int], ...] = ()
    #: What is added to a single param, for a part of the run whose length is fixed.
    offset: float = 0.0

    @classmethod
    def of(cls, params: Sequence[Mapping[str, Any]], lengths: Sequence[float]) -> "Schedule":
        """Return one or two params that explain the lengths of these whole runs, or none."""
        names = [name for name in params[0] if all(_is_positive(p.get(name)) for p in params)]
        if len(set(lengths)) < 2 or 0 in lengths or not names:
            return cls()
        values = np.array([[each[name] for each in params] for name in names], dtype=float)
        terms = [(name, power) for power in (1, -1) for name in names]
        covariance = np.cov([np.log(lengths), *np.log(values), *-np.log(values)])
        total, shared, between = covariance[0, 0], covariance[0, 1:], covariance[1:, 1:]
        explained = 2 * shared - between.diagonal()
        if explained.max() >= _EXPLAINED * total:
            return cls((terms[explained.argmax()],))
        if len(lengths) < _LEAST_RUNS:
            return cls()
        by_pair = explained[:, None] + explained - 2 * between
        if by_pair.max() >= _EXPLAINED * total:
            return cls(tuple(terms[i] for i in divmod(int(by_pair.argmax()), len(terms))))
        for name, row in zip(names, values, strict=True):
            if np.ptp(row) and (line := linregress(row, lengths)).rvalue >= _EXPLAINED**0.5:
                return cls(((name, 1),), float(line.intercept / line.slope))
        return cls()

    def times_longer(self, params: Mapping[str, Any], other: Mapping[str, Any]) -> float:
        """Return the length of a run with these params, over that of one with the other's."""
        times = 1.0
        for name, power in self.powers:
            pair = [
                each[name] + self.offset for each in (params, other) if is_number(each.get(name))
            ]
            if len(pair) == 2 and all(map(_is_positive, pair)):
                times *= (pair[0] / pair[1]) ** power
        return times


def _is_positive(value: Any) -> bool:
    return is_number(value) and 0 < value < math.inf
