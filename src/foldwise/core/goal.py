"""What a search seeks: its objectives, any limits on metrics, and Pareto dominance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foldwise import checks
from foldwise.core.levels import LevelScore

DIRECTIONS = ("maximize", "minimize")
#: The metrics that the search measures itself, if a goal names them.
TIMES = ("fit_time", "score_time")


class Objective(NamedTuple):
    metric: str
    direction: str

    @property
    def sign(self) -> float:
        """The factor that makes a higher score better."""
        return 1.0 if self.direction == "maximize" else -1.0


class Limit(NamedTuple):
    """One bound on the mean of a metric. `sign` is 1 for a lower bound, and -1 for an upper."""

    metric: str
    sign: float
    bound: float

    def __str__(self) -> str:
        return f"{self.metric} {'>=' if self.sign > 0 else '<='} {self.bound:g}"


@dataclass(frozen=True)
class Goal:
    """The objectives and limits. Their values, signed so that higher is better, are *outcomes*."""

    #: These describe the first objective. If the user named no metric, the first result sets it.
    direction: str
    metric: str | None = None
    other_objectives: tuple[Objective, ...] = ()
    limits: tuple[Limit, ...] = ()

    @classmethod
    def of(cls, direction: str, metric: Any, subject_to: Any) -> "Goal":
        """Check the user's arguments, and return their goal."""
        checks.one_of("direction", direction, DIRECTIONS)
        if metric is None:
            return cls(direction, limits=_limits(subject_to))
        first, *others = _objectives(metric, direction)
        return cls(first.direction, first.metric, tuple(others), _limits(subject_to))

    @cached_property
    def objectives(self) -> tuple[Objective, ...]:
        return Objective(self.metric or "", self.direction), *self.other_objectives

    @cached_property
    def _outcomes(self) -> list[Objective | Limit]:
        return [*self.objectives, *self.limits]

    @property
    def sign(self) -> float:
        return self.objectives[0].sign

    @cached_property
    def signs(self) -> dict[str, float]:
        return {objective.metric: objective.sign for objective in self.objectives}

    def sign_of(self, metric: str | None) -> float:
        """Return the factor, 1 or -1, that makes higher better for any metric."""
        return self.signs.get(metric or "", -1.0 if metric in self.times else 1.0)

    @cached_property
    def metrics(self) -> list[str]:
        """The names of the goal's metrics, the objectives first."""
        names = [self.metric, *(each.metric for each in self._outcomes[1:])]
        return [name for name in dict.fromkeys(names) if name is not None]

    @cached_property
    def times(self) -> list[str]:
        return [name for name in TIMES if name in self.metrics]

    @cached_property
    def is_plain(self) -> bool:
        """Whether one score decides, which is neither under a limit nor a measured time."""
        return not (self.other_objectives or self.limits or self.times)

    def shares_scores_with(self, other: "Goal") -> bool:
        """Return whether two goals give the same scores. Limits change only the winner."""
        return (self.objectives, self.times) == (other.objectives, other.times)

    def value(self, score: LevelScore) -> float:
        """Return the first objective, signed so that higher is better, or NaN for a failure."""
        return math.nan if score.error else self.sign * score.metrics[self.metric or ""]

    def outcomes(self, score: LevelScore) -> list[float]:
        """Return the signed objectives and then the signed limit metrics, NaN for a failure."""
        metrics = {} if score.error else score.metrics
        return [o.sign * metrics.get(o.metric, math.nan) for o in self._outcomes]

    def by_metric(self, outcomes: np.ndarray) -> dict[str, Any]:
        """Return the outcomes on the last axis as a dict by metric, in the user's own sign."""
        each = enumerate(self._outcomes)
        # Adding zero turns -0 into 0.
        return {o.metric or "score": o.sign * outcomes[..., i] + 0.0 for i, o in each}

    @cached_property
    def floors(self) -> np.ndarray:
        """The least value of each limit's outcome."""
        floors = np.array([limit.sign * limit.bound for limit in self.limits])
        # The mean of five scores of 0.8 must meet a limit of 0.8, however it was rounded.
        return floors - 1e-12 * np.abs(floors)

    def shortfall(self, outcomes: np.ndarray) -> np.ndarray:
        """Return how far each row of mean outcomes misses the limits, relative to the bounds."""
        missing = np.fmax(self.floors - outcomes[..., len(self.objectives) :], 0)
        return (missing / np.where(self.floors, np.abs(self.floors), 1)).sum(axis=-1)

    def unlimited(self, names: list[str]) -> list[str]:
        """Return the names that have no limit, or else all. One becomes an unnamed objective."""
        return [name for name in names if name not in self.metrics] or names

    def repeatable_metrics(self, score: LevelScore) -> list[str]:
        """Return the metrics that can reveal a changed problem. Times differ on every fit."""
        recorded = [name for name in score.metrics if name not in self.times]
        return [name for name in self.metrics if name in recorded] or recorded

    def covers(self, score: LevelScore) -> bool:
        return score.error is not None or all(name in score.metrics for name in self.metrics)

    def checked(self, score: LevelScore, any_metric: bool = False) -> LevelScore:
        """Return the score, marked as a failure if one of its outcomes is not finite.

        With `any_metric`, the first of several metrics is the objective when none has been named.
        """
        if score.error is not None:
            return score
        names = list(score.metrics)
        for name in self.metrics:
            if name in TIMES and name not in names:
                raise ValueError(
                    f"{name} cannot be measured for this result. Give it in the dict of scores."
                )
            if name not in names and set(names) < set(self.metrics):
                raise ValueError(f"A result must be a dict with {self.metrics}; it lacks {name!r}.")
            checks.one_of("metric" if name in self.signs else "metric in subject_to", name, names)
        free = self.unlimited(names)
        if self.metric is None and not (len(free) == 1 or (free and any_metric)):
            raise ValueError(f"The scores are {names}. Say which one steers, with metric=.")
        for name in [self.metric or free[0], *self.metrics]:
            if not math.isfinite(value := score.metrics[name]):
                subject = "The score" if self.is_plain else f"The metric {name!r}"
                return replace(score, error=f"{subject} is {value}")
        return score


def _objectives(metric: Any, direction: str) -> list[Objective]:
    names = list(metric) if isinstance(metric, list | tuple | Mapping) else [metric]
    if not names or not all(isinstance(n, str) for n in names) or len(set(names)) < len(names):
        raise ValueError(
            "metric must be the name of one of the scores, a list of different names, or a dict "
            f'that gives each "minimize" or "maximize"; got {metric!r}.'
        )
    if not isinstance(metric, Mapping):
        metric = {name: "minimize" if name in TIMES else direction for name in names}
    directions = (checks.one_of("direction in metric", metric[name], DIRECTIONS) for name in names)
    return list(map(Objective, names, directions))


def _limits(subject_to: Any) -> tuple[Limit, ...]:
    def is_pair(name: Any, ends: Any) -> bool:
        return isinstance(name, str) and isinstance(ends, list | tuple) and len(ends) == 2

    given = {} if subject_to is None else subject_to
    if not isinstance(given, Mapping) or not all(is_pair(*item) for item in given.items()):
        raise ValueError(
            "subject_to must give each metric a pair (low, high), with None for no limit, such as "
            f'{{"recall": (0.8, None)}}; got {subject_to!r}.'
        )
    limits = []
    for name, ends in sorted(given.items()):
        own = [
            Limit(name, sign, checks.number(f"A limit on {name!r} in subject_to", end))
            for sign, end in zip((1.0, -1.0), ends, strict=True)
            if end is not None and end != -sign * math.inf
        ]
        if len(own) == 2 and own[0].bound > own[1].bound:
            raise ValueError(f"subject_to must give {name!r} its low limit first; got {ends!r}.")
        limits += own
    return tuple(limits)


def dominates(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return whether the first is at least as good in every objective, and better in one."""
    return np.logical_and((first >= second).all(axis=-1), (first > second).any(axis=-1))


def front_of(values: np.ndarray) -> np.ndarray:
    """Return the indices of the non-dominated rows, best first by the first objective.

    Of equal rows, only the earliest is included.
    """
    left, front = np.lexsort(-values.T[::-1]), []
    if values.shape[1] == 2:
        second = values[left, 1]
        return left[np.append(True, second[1:] > np.maximum.accumulate(second)[:-1])[: len(left)]]
    while len(left):
        front.append(left[0])
        left = left[(values[left] > values[left[0]]).any(axis=1)]
    return np.array(front, dtype=int)
