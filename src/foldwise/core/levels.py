"""The levels at which one fit can be scored, and the score at one of them."""

import bisect
from dataclasses import dataclass, field

from foldwise.core.blobs import Blob


@dataclass(frozen=True, slots=True)
class Levels:
    """How far a candidate's fits go, and where they are scored on the way.

    The sizes of an ensemble are levels, and any of them may win. A plain fit has one level.
    """

    #: In ascending order. The last is the candidate's own.
    values: tuple[int, ...] = (1,)
    #: The param that holds a level's value, such as "n_estimators".
    parameter: str | None = None
    #: Whether the strategy asked for each level, so that one is due even if a higher one fails.
    required: bool = False
    #: Whether a fit may end below its level, as boosting does with early stopping.
    stops_early: bool = False
    #: Whether they are the sizes of a boosted model, of which each fit scores only a stretch.
    is_curve: bool = False
    #: Whether this is a forest of few trees, which is grown if it beats the others of its kind.
    is_preview: bool = False
    #: The shares of one fold's rows that it is screened on first, smallest first. None can win.
    shares: tuple[float, ...] = ()

    def index(self, reached: int) -> int:
        """The place of the level that a fit was on its way to."""
        return min(bisect.bisect_left(self.values, reached), len(self.values) - 1)


ONE_LEVEL = Levels()


@dataclass(frozen=True, slots=True)
class LevelScore:
    """What a fit scored at one level, in the user's own sign, or why it has no score there."""

    level: int = 1
    metrics: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    train_metrics: dict[str, float] | None = None
    score_time: float = 0.0
    #: Whether a fit that could have stopped early ran out of rounds instead.
    at_ceiling: bool = False
    #: For the validation rows, if they are to be saved.
    predictions: Blob | None = None
    #: A sum over a classifier's outputs for a few rows. It shows a change that accuracy would hide.
    output_sum: float | None = None
