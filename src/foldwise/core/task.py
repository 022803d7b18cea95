"""The unit of work, and what may be given back for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise.core.levels import ONE_LEVEL, Level, LevelScore
from foldwise.core.stop_rules import StopRule
from foldwise.core.training_curves import Reported, Reporter, TrainingCurve
from foldwise.errors import NotAScore, describe, is_from_outside
from foldwise.redaction import redact


@dataclass(frozen=True)
class Task:
    """Score `params` on fold number `fold`."""

    id: int
    params: dict[str, Any]
    fold: int
    #: The levels to score, such as ensemble sizes, of which `params` has the last.
    levels: tuple[Level, ...] = ONE_LEVEL.values
    #: Whether it repeats a stored fit, to check that the problem is unchanged.
    is_check: bool = False
    #: Whether the levels are to be scored while the fit passes them, and what may end it sooner.
    is_curve: bool = False
    stop_rule: StopRule | None = None
    #: The seconds after which it is given up.
    time_limit: float | None = None
    #: The number of its candidate, or -1 if it has none; and that of the worker that runs it.
    candidate: int = -1
    worker: int = 0
    reporter: Reporter = field(default_factory=Reporter, compare=False, repr=False)

    def report(self, value: Reported) -> None:
        """Give the value of one more step of training. Raises `Pruned` if the run should end."""
        self.reporter.report(value)


@dataclass(frozen=True)
class EndedEarly:
    """What is left of a run that was pruned."""

    curve: TrainingCurve
    folder: str | None = None


@dataclass(frozen=True)
class Failure:
    """Why a fit gave no score."""

    cause: str
    from_outside: bool = False
    #: Whether it killed its process. One crash proves nothing, so it is tried once more.
    crashed: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "cause", redact(self.cause))

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(describe(error), is_from_outside(error))


#: What became of a task: a score for each level that it reached, a failure, or only a curve.
TaskOutput = Sequence[LevelScore] | Failure | EndedEarly


def as_scores(result: Any, metric: str | None) -> dict[str, float]:
    """Named scores from a number, or from a dict of numbers."""
    named = result if isinstance(result, Mapping) else {metric or "score": result}
    scores = {}
    for name, value in named.items():
        try:
            if isinstance(value, str | bytes) or value is None:
                raise TypeError
            scores[str(name)] = float(value.item() if isinstance(value, np.ndarray) else value)
        except (TypeError, ValueError, RuntimeError):
            raise NotAScore(
                f"A score must be a number, or a dict of numbers; got {result!r}."
            ) from None
    return scores
