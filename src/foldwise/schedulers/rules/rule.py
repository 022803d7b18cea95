"""What a racing rule is."""

from abc import ABC, abstractmethod

import numpy as np
from sklearn.base import BaseEstimator

from foldwise import checks


class Rule(BaseEstimator, ABC):
    """Decides which candidates get no further fold. Higher scores are better."""

    #: True if a batch advances one fold at a time together; False if its best goes first.
    lock_step: bool = True
    #: The most candidates that race together, for a strategy that ignores scores.
    batch_size: int = 500

    def __init__(
        self, burn_in: int | None = None, alpha: float = 0.05, num_ties: int | None = 10
    ) -> None:
        self.burn_in, self.alpha, self.num_ties = burn_in, alpha, num_ties

    def first_folds(self, n_folds: int) -> int:
        """Check the options, and return how many folds a candidate gets before it is judged."""
        checks.number("alpha", self.alpha, 0, 0.5, "(]")
        if self.num_ties is not None:
            checks.whole("num_ties", self.num_ties)
        least = 2 if self.lock_step else 1
        if self.burn_in is None:
            return min(max(min(3, n_folds - 1), least), n_folds)
        burn_in = checks.whole("burn_in", self.burn_in, least)
        if burn_in >= n_folds > least:
            raise ValueError(
                f"burn_in={burn_in} leaves none of the {n_folds} folds to save; lower it."
            )
        return min(burn_in, n_folds)

    @abstractmethod
    def losers(self, scores: np.ndarray, leader: np.ndarray | None, past: np.ndarray) -> np.ndarray:
        """A mask over the rows of `scores`, which is candidates by folds, NaN where unscored.

        `leader` is the row of the best complete candidate, and `past` holds recent rows.
        """

    def margin_on_one_fold(self, leader: np.ndarray, past: np.ndarray) -> float | None:
        """How far behind the leader a candidate with one fold may be. None for any distance."""
        return None


def common_folds(scores: np.ndarray, leader: np.ndarray | None) -> np.ndarray:
    """The rows, then the leader's, on the folds that all of them have."""
    rows = scores if leader is None else np.vstack([scores, leader])
    return rows[:, ~np.isnan(rows).any(axis=0)]
