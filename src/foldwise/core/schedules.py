"""Find the params that set the length of a training run, such as its number of epochs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.space.parameters import is_number

#: Params explain the runs' lengths if they leave at most this share of the variance of their logs.
_UNEXPLAINED = 0.05
#: With fewer runs, some pair of params would explain any lengths.
_LEAST_RUNS_FOR_PAIR = 4


@dataclass(frozen=True)
class Schedule:
    """A run's length is proportional to the product of these params, each to its power."""

    #: The power is 1 for a number of epochs, and -1 for a batch size if steps count batches.
    powers: tuple[tuple[str, int], ...] = ()

    @classmethod
    def of(cls, params: Sequence[Mapping[str, Any]], lengths: Sequence[float]) -> "Schedule":
        """Return one or two params that explain the lengths of these whole runs, or none."""
        if len(set(lengths)) < 2 or not min(lengths):
            return cls()
        names = [name for name in params[0] if all(_is_positive(p.get(name)) for p in params)]
        terms = [(name, power) for name in names for power in (1, -1)]
        logs = [[power * math.log(each[name]) for each in params] for name, power in terms]
        if not logs:
            return cls()
        covariance = np.cov([np.log(lengths), *logs])
        total, shared, between = covariance[0, 0], covariance[0, 1:], covariance[1:, 1:]
        explained = 2 * shared - between.diagonal()
        if explained.max() >= (1 - _UNEXPLAINED) * total:
            return cls((terms[explained.argmax()],))
        by_pair = explained[:, None] + explained - 2 * between
        if len(lengths) >= _LEAST_RUNS_FOR_PAIR and by_pair.max() >= (1 - _UNEXPLAINED) * total:
            return cls(tuple(terms[i] for i in divmod(int(by_pair.argmax()), len(terms))))
        return cls()

    def times_longer(self, params: Mapping[str, Any], other: Mapping[str, Any]) -> float:
        """Return the length of a run with these params, over that of one with the other's."""
        return math.prod(
            (params[name] / other[name]) ** power
            for name, power in self.powers
            if _is_positive(params.get(name)) and _is_positive(other.get(name))
        )


def _is_positive(value: Any) -> bool:
    return is_number(value) and 0 < value < math.inf
