"""The levels at which one fit can be scored, and the score at one of them."""

import bisect
from dataclasses import dataclass, field
from typing import Any

from foldwise.core.blobs import Blob
from foldwise.core.steps import TrainingCurve
from foldwise.redaction import redacted


@dataclass(frozen=True, slots=True)
class Levels:
    """How far a candidate's fits go, and where they are scored on the way.

    The sizes of an ensemble are levels, and so are decision thresholds. Any of them may win. A
    plain fit has one level.
    """

    #: In ascending order. The last is the candidate's own.
    values: tuple[float, ...] = (1,)
    #: The param that holds a level's value, such as "n_estimators".
    parameter: str | None = None
    #: Whether the strategy asked for each level, so that one is due even if a higher one fails.
    required: bool = False
    #: Whether early stopping chooses each fit's rounds, and the param that holds their number.
    stops_early: bool = False
    rounds_parameter: str | None = None
    #: Whether they are the sizes of a boosted model, of which each fit scores only a stretch.
    is_curve: bool = False
    #: Whether this is a forest; and one of few trees, which is grown if it does well.
    is_forest: bool = False
    is_preview: bool = False
    #: Whether they are decision thresholds, so that any fit can score them all.
    are_thresholds: bool = False

    @property
    def are_many(self) -> bool:
        """Whether they stand for every value of their param, so that no other is worth a fit."""
        return self.is_curve or (self.are_thresholds and not self.required and len(self.values) > 1)

    def index(self, reached: float) -> int:
        """The place of the level that a fit was on its way to."""
        return min(bisect.bisect_left(self.values, reached), len(self.values) - 1)


ONE_LEVEL = Levels()


@dataclass(frozen=True, slots=True)
class LevelScore:
    """What a fit scored at one level, in the user's own sign, or why it has no score there."""

    level: float = 1
    metrics: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    train_metrics: dict[str, float] | None = None
    score_time: float = 0.0
    #: Under early stopping, the rounds that it predicted with, and whether it ran out of them.
    rounds: int | None = None
    at_ceiling: bool = False
    #: What else there is to say of the fit. Each note is a column of `Results.folds()`.
    notes: dict[str, Any] | None = None
    #: What a training run reported on its way, and the folder that it asked for.
    curve: TrainingCurve | None = None
    folder: str | None = None
    #: For the validation rows, if they are to be saved.
    predictions: Blob | None = None
    #: A sum over a classifier's outputs for a few rows. It shows a change that accuracy would hide.
    output_sum: float | None = None
    #: Whether this size had a fit of its own, because a short cut had failed its check.
    without_short_cut: bool = False

    def __post_init__(self) -> None:
        if self.error or self.notes:
            object.__setattr__(self, "error", redacted(self.error))
            object.__setattr__(self, "notes", redacted(self.notes))
