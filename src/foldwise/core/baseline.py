"""The estimator as it was given, which the winner is compared with."""

from dataclasses import dataclass, field

from foldwise.core.events import BaselineScored
from foldwise.core.levels import LevelScore
from foldwise.space import Point


@dataclass
class Baseline:
    """If it lies in the space, a candidate has its scores. Otherwise it has fits of its own."""

    point: Point | None
    test_to_train: float
    can_win: bool = False
    #: By fold, the results of its own fits.
    scores: dict[int, LevelScore] = field(default_factory=dict)
    #: How many of those fits were made within the present budget.
    n_fits: int = 0
    _to_retry: set[int] = field(default_factory=set)

    def take(self, result: BaselineScored) -> None:
        self.scores[result.fold] = result.score
        self.n_fits += not result.reused
        if result.from_outside:
            self._to_retry.add(result.fold)

    def start_run(self, new_budget: bool) -> None:
        """A failure from outside is forgotten, and costs nothing."""
        for fold in self._to_retry:
            del self.scores[fold]
        self.n_fits = 0 if new_budget else self.n_fits - len(self._to_retry)
        self._to_retry = set()
