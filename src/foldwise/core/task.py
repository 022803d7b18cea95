"""The unit of work, and what may be given back for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.levels import ONE_LEVEL, LevelScore
from foldwise.core.watch import Watch
from foldwise.errors import describe
from foldwise.outside import is_from_outside


@dataclass(frozen=True)
class Task:
    """Score `params` on fold number `fold`."""

    id: int
    params: dict[str, Any]
    fold: int
    #: The levels to score, such as ensemble sizes, of which `params` has the last.
    levels: tuple[float, ...] = ONE_LEVEL.values
    #: Whether it repeats a stored fit, to check that the problem is unchanged.
    is_check: bool = False
    #: Whether the levels are to be scored while the fit passes them, and what may end it sooner.
    is_curve: bool = False
    watch: Watch | None = None
    #: Below 1, it is a screening on this share of the fold's training rows.
    share: float = 1.0
    #: The seconds after which it is given up.
    time_limit: float | None = None


@dataclass(frozen=True)
class Failure:
    """Why a fit gave no score."""

    cause: str
    from_outside: bool = False
    #: Whether it killed its process. One crash proves nothing, so it is tried once more.
    crashed: bool = False

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(describe(error), is_from_outside(error))


#: What became of a task: a score for each level that it reached, or a failure.
Outcome = Sequence[LevelScore] | Failure


def as_scores(result: Any, metric: str | None) -> dict[str, float]:
    """Named scores from a number, or from a dict of numbers."""
    named = result if isinstance(result, Mapping) else {metric or "score": result}
    scores = {}
    for name, value in named.items():
        try:
            if isinstance(value, str | bytes) or value is None:
                raise TypeError
            scores[str(name)] = float(value.item() if isinstance(value, np.ndarray) else value)
        except (TypeError, ValueError):
            raise TypeError(
                f"A score must be a number, or a dict of numbers; got {result!r}."
            ) from None
    return scores
