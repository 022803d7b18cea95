"""Racing in which the most promising candidate always gets the next fold."""

import numpy as np
from scipy import special

from foldwise.core.candidates import Candidate
from foldwise.core.events import Promoted
from foldwise.core.front import ByFront
from foldwise.core.goal import dominates
from foldwise.core.view import View
from foldwise.schedulers.racing import Racing, drops, is_ready, recent
from foldwise.schedulers.scheduler import (
    Decision,
    RunFold,
    SchedulerContext,
    favourite,
    first_missing,
    pending,
)

#: While nothing meets the limits, a wrong drop could leave the search with no winner. A candidate
#: must then miss them by this many standard errors, estimated with this many degrees of freedom.
_ERRORS_WITHOUT_LEADER, _FREEDOM_WITHOUT_LEADER = 2.0, 8


class BestFirst(Racing):
    def _next_round(self, view: View, context: SchedulerContext) -> list[Decision]:
        if view.best_complete is None:
            return self._find_first_leader(view, context)
        ready = [candidate for candidate in pending(view) if is_ready(candidate, context)]
        lost = self._losers(view, ready)
        lost -= {id for id in lost if self._is_undecided(view, id, context)}
        decisions = drops(lost)
        if survivors := [candidate for candidate in ready if candidate.id not in lost]:
            best = favourite(view, survivors)
            if context.stride > 1:
                n_folds = min(len(best.folds) + context.stride, view.n_folds)
                decisions.append(Promoted(best.id, n_folds))
            decisions.append(self._run(view, best))
        return decisions

    def _is_undecided(self, view: View, id: int, context: SchedulerContext) -> bool:
        """Return whether a candidate is neither clearly above nor clearly below its rival."""
        rival, own = context.rival(view.candidates[id]), view.scores[[id]]
        if rival is None or view.leader is None or not view.goal.is_plain:
            return False
        other, slack = rival
        leader, theirs = view.scores[view.leader.id], view.scores[other]
        # On a fold that the rival lacks, it keeps its mean distance from the leader.
        expected = leader + view.estimates(other) - leader.mean()
        target = np.where(np.isnan(theirs), expected, theirs) - slack
        if not np.isfinite(target).all():
            return False
        both_ways = np.vstack([own, 2 * target - own])
        return not self.rule.losers(both_ways, target, recent(view)).any()

    def _find_first_leader(self, view: View, context: SchedulerContext) -> list[Decision]:
        """Give every fold to the best of the first batch, so that there is a leader to race."""
        candidates = [c for c in pending(view) if c.id not in context.stragglers]
        if not candidates or any(c.n_promised == view.n_folds for c in candidates):
            return []
        first_batch = [c for c in candidates if c.batch == candidates[0].batch]
        may_grow = context.batch_is_open and candidates[0].batch == context.batch
        if len(view.candidates) == 1 and not may_grow:
            # It has no rival, so workers need not wait for its first result.
            return [Promoted(0, view.n_folds), self._run(view, candidates[0])]
        if not all(is_ready(candidate, context) for candidate in first_batch):
            return []
        best = favourite(view, [c for c in candidates if is_ready(c, context)])
        return [Promoted(best.id, view.n_folds), self._run(view, best)]

    def _run(self, view: View, candidate: Candidate) -> RunFold:
        # Candidates start on different folds, or one fold's quirks would steer the search.
        start = candidate.id % view.n_folds if view.best_complete else 0
        return first_missing(candidate, self.fold_order[start:] + self.fold_order[:start])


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

    def score_to_survive(self, view: View, decision: RunFold) -> float | None:
        return None


def _has_lost(view: View, candidate: Candidate, margins: np.ndarray) -> bool:
    ranking, n = view.ranking, len(view.goal.objectives)
    assert isinstance(ranking, ByFront)
    estimates = ranking.by_level[candidate.id]
    estimates = estimates[~np.isnan(estimates[:, 0])]
    # The target is the mean of these K folds, so the standard error is 0 once all are scored.
    upper_bounds = estimates + margins * np.sqrt(1 / len(candidate.folds) - 1 / view.n_folds)
    front = ranking.front_scores.mean(axis=1)[:, :n]
    is_dominated = dominates(front, upper_bounds[:, None, :n]).any(axis=1)
    misses_limit = view.goal.shortfall(upper_bounds) > 0
    return bool(len(upper_bounds) and (is_dominated | misses_limit).all())
