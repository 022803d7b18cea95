"""Which candidate is the best, and what each is expected to score over all folds."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise.core.candidates import Candidate, Fit
from foldwise.core.training_curves import oriented

if TYPE_CHECKING:
    from foldwise.core.view import View

#: A candidate, and the index of one of its levels.
Member = tuple[Candidate, int]


class Ranking(ABC):
    """Ranks a view's candidates, by one score or by a front. Only the view changes it."""

    def __init__(self) -> None:
        #: The complete levels that meet the limits and that no other dominates, the best in the
        #: first objective first. One objective has a front of one.
        self.front: list[Member] = []
        #: The leader, or while the front is empty, the complete candidate that misses by least.
        self.best_complete: Candidate | None = None
        #: The best complete candidates among those that can win, and those that cannot.
        self.winner: Candidate | None = None
        self.best_provisional: Candidate | None = None
        #: The candidates whose training run was pruned.
        self.pruned: set[int] = set()
        #: By candidate, the estimated outcomes of each level. Empty if one score decides.
        self.by_level: dict[int, np.ndarray] = {}

    @abstractmethod
    def outcomes(self, view: "View", ids: Any) -> np.ndarray:
        """Return the estimates of the goal's outcomes, along the last axis. NaN is no score."""

    @abstractmethod
    def merits(self, outcomes: np.ndarray) -> np.ndarray:
        """Return one number for each row of outcomes, by which they are ranked."""

    @abstractmethod
    def level_merits(self, candidate: Candidate) -> np.ndarray:
        """Return the merit of each of a candidate's levels."""

    def take(self, view: "View", candidate: Candidate, fit: Fit) -> None:
        """Record the scores of a fit."""
        return

    def take_pruned(self, view: "View", candidate: Candidate, fit: Fit) -> None:
        """Record a pruned training run, from whose curve the candidate's score is estimated."""
        self.pruned.add(candidate.id)

    @abstractmethod
    def consider(self, view: "View", candidate: Candidate) -> None:
        """Let a candidate that has become complete compete for the lead."""

    def forget(self, candidate: Candidate) -> bool:
        """Drop a candidate's scores, and return whether the lead must be decided again."""
        self.pruned.discard(candidate.id)
        return candidate in (self.winner, self.best_provisional)

    def decide_again(self, view: "View") -> None:
        self.front, self.best_complete, self.winner, self.best_provisional = [], None, None, None
        for candidate in view.candidates:
            if candidate.status == "complete":
                self.consider(view, candidate)


class ByScore(Ranking):
    def outcomes(self, view: "View", ids: Any) -> np.ndarray:
        leader = self.best_complete.id if self.best_complete else None
        if not self.pruned or leader is None:
            return estimates(view.scores, leader, ids)[..., None]
        means, pruned = estimates(view.scores, leader), list(self.pruned)
        if forecast := view.forecast:
            gaps = forecast.ends(pruned)[0]
        else:
            curves = (view.first_curves[id][1] for id in pruned)
            gaps = [oriented(curve.values[-1], view.goal.sign) for curve in curves] - means[leader]
        means[pruned] = np.minimum(means[leader] + gaps, np.nextafter(means[leader], -np.inf))
        return means[ids][..., None]

    def merits(self, outcomes: np.ndarray) -> np.ndarray:
        return outcomes[..., 0]

    def level_merits(self, candidate: Candidate) -> np.ndarray:
        assert candidate.level_scores is not None
        return np.nansum(candidate.level_scores, axis=1) / candidate.level_scores.shape[1]

    def consider(self, view: "View", candidate: Candidate) -> None:
        if _beats(view, candidate, self.best_complete):
            self.best_complete, self.front = candidate, [(candidate, candidate.best_level)]
        if not candidate.levels.can_win and _beats(view, candidate, self.best_provisional):
            self.best_provisional = candidate
        elif candidate.levels.can_win and _beats(view, candidate, self.winner):
            self.winner = candidate


def _beats(view: "View", candidate: Candidate, other: Candidate | None) -> bool:
    if other is None:
        return True
    own, theirs = view.scores[[candidate.id, other.id]].mean(axis=1)
    if own == theirs:
        return candidate.order(candidate.best_level) < other.order(other.best_level)
    return bool(own > theirs)


def estimates(scores: np.ndarray, leader: int | None, rows: Any = slice(None)) -> np.ndarray:
    """Return each row's estimated mean: the leader's mean plus the paired difference from it.

    `scores` is candidates by folds. Folds differ in difficulty, so the raw mean of a few would
    mislead. Without a leader, each fold's mean is the reference. A row with no score gives NaN.
    """
    own = scores[rows]
    reference = _mean(scores, axis=0) if leader is None else scores[leader]
    paired = _mean(reference, axis=0) + _mean(own - reference, axis=-1)
    plain = own.mean(axis=-1)
    return np.where(np.isnan(plain), paired, plain)


def _mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Return `np.nanmean`, without its warning for a slice that is all NaN."""
    known = ~np.isnan(values)
    count = known.sum(axis=axis)
    return np.where(known, values, 0).sum(axis=axis) / np.where(count, count, np.nan)
