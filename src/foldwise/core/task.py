"""A task, which is the unit of work, and the outputs that it can have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise.core.levels import ONE_LEVEL, Level, LevelScore
from foldwise.core.reporter import Reporter
from foldwise.core.stop_rules import StopRule
from foldwise.core.training_curves import StepValue, TrainingCurve
from foldwise.errors import NotAScore, describe, is_from_outside, is_out_of_memory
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
    #: Whether the levels are scored during the fit, as a validation curve.
    scores_during_fit: bool = False
    stop_rule: StopRule | None = None
    #: False if the search's `early_stopping_rounds` do not apply to it.
    may_stop_early: bool = True
    #: The seconds after which the fit is stopped.
    time_limit: float | None = None
    #: The id of its candidate, or -1 if it has none, and the number of the worker that runs it.
    candidate: int = -1
    worker: int = 0
    #: For an objective that takes a trial: a text that is the same for each attempt at this task.
    key: str | None = None
    #: Whether callbacks wait for its reports.
    is_followed: bool = False
    reporter: Reporter = field(default_factory=Reporter, compare=False, repr=False)

    def report(self, value: StepValue, step: float | None = None) -> None:
        """Report the value at a step, as `Trial.report` does. Raises `Pruned` to end the run."""
        self.reporter.report(value, step)


@dataclass(frozen=True)
class EndedEarly:
    """The output of a training run that was pruned."""

    curve: TrainingCurve
    folder: str | None = None


@dataclass(frozen=True)
class Failure:
    """Why a fit gave no score."""

    cause: str
    from_outside: bool = False
    #: Whether the fit killed its process. One crash may be chance, so the fit is retried once.
    crashed: bool = False
    out_of_memory: bool = False
    #: The steps that a training run had taken, or None if that is not known.
    n_steps: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "cause", redact(self.cause))

    @classmethod
    def of(cls, error: BaseException, n_steps: float | None = None) -> "Failure":
        return cls(describe(error), is_from_outside(error), False, is_out_of_memory(error), n_steps)


#: A task's output: a score for each level that it reached, a failure, or a pruned training curve.
TaskOutput = Sequence[LevelScore] | Failure | EndedEarly


def as_scores(result: Any, metric: str | None) -> dict[str, float]:
    """Return a dict of named scores, given a number or a dict of numbers."""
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
