"""Best-first racing under limits, or for several objectives."""

import numpy as np
from scipy import special

from foldwise.core.candidates import Candidate
from foldwise.core.dominance import dominates
from foldwise.core.outcomes import ByFront
from foldwise.core.view import View
from foldwise.schedulers.best_first import BestFirst
from foldwise.schedulers.scheduler import RunFold

#: While nothing meets the limits, a wrong drop could leave the search with no winner. A candidate
#: must then miss them by this many standard errors, which rest on so many degrees of freedom.
_ERRORS_WITHOUT_LEADER, _FREEDOM_WITHOUT_LEADER = 2.0, 8


class ByOutcomes(BestFirst):
    """Drops a candidate whose every level clearly misses a limit, or is clearly dominated.

    That is the paired rule's test on each outcome, at the `alpha` of whichever rule was given.
    """

    def _losers(self, view: View, candidates: list[Candidate]) -> set[int]:
        assert isinstance(view.ranking, ByFront)
        n_errors, least_freedom = -special.ndtri(self.rule.alpha), 1
        if view.leader is None:
            n_errors, least_freedom = max(n_errors, _ERRORS_WITHOUT_LEADER), _FREEDOM_WITHOUT_LEADER
        if (deviations := view.ranking.deviations(least_freedom)) is None:
            return set()
        return {c.id for c in candidates if _has_lost(view, c, n_errors * deviations)}

    def score_to_survive(self, view: View, run: RunFold) -> float | None:
        return None


def _has_lost(view: View, candidate: Candidate, margins: np.ndarray) -> bool:
    ranking, n = view.ranking, len(view.goal.objectives)
    assert isinstance(ranking, ByFront)
    estimates = ranking.by_level[candidate.id]
    estimates = estimates[~np.isnan(estimates[:, 0])]
    # The goal is the mean of these K folds, so doubt shrinks to nothing as k reaches K.
    hopes = estimates + margins * np.sqrt(1 / len(candidate.folds) - 1 / view.n_folds)
    front = ranking.front_scores.mean(axis=1)[:, :n]
    is_dominated = dominates(front, hopes[:, None, :n]).any(axis=1)
    return bool(len(hopes) and (is_dominated | (view.goal.shortfall(hopes) > 0)).all())
