"""Racing in which the most promising candidate always gets the next fold."""

from foldwise.core.candidates import Candidate
from foldwise.core.events import Promoted
from foldwise.core.view import View
from foldwise.schedulers.racing import Racing, drops, is_ready
from foldwise.schedulers.scheduler import (
    Decision,
    RunFold,
    Situation,
    favourite,
    first_missing,
    pending,
)


class BestFirst(Racing):
    def _next_round(self, view: View, situation: Situation) -> list[Decision]:
        if view.best_complete is None:
            return self._find_first_leader(view, situation)
        ready = [candidate for candidate in pending(view) if is_ready(candidate, situation)]
        lost = self._losers(view, ready)
        decisions = drops(lost)
        if survivors := [candidate for candidate in ready if candidate.id not in lost]:
            best = favourite(view, survivors)
            if situation.stride > 1:
                n_folds = min(len(best.folds) + situation.stride, view.n_folds)
                decisions.append(Promoted(best.id, n_folds))
            decisions.append(self._run(view, best))
        return decisions

    def _find_first_leader(self, view: View, situation: Situation) -> list[Decision]:
        """There is nobody to race against until the best of the first batch has every fold."""
        candidates = [c for c in pending(view) if c.id not in situation.stragglers]
        if not candidates or any(c.n_promised == view.n_folds for c in candidates):
            return []
        first_batch = [c for c in candidates if c.batch == candidates[0].batch]
        if not all(is_ready(candidate, situation) for candidate in first_batch):
            return []
        best = favourite(view, [c for c in candidates if is_ready(c, situation)])
        return [Promoted(best.id, view.n_folds), self._run(view, best)]

    def _losers_to_leader(self, view: View, candidates: list[Candidate]) -> set[int]:
        return self._losers(view, candidates)

    def _run(self, view: View, candidate: Candidate) -> RunFold:
        # If all met the leader on the same fold first, that fold's quirks would steer the search.
        start = candidate.id % view.n_folds if view.best_complete else 0
        return first_missing(candidate, self.fold_order[start:] + self.fold_order[:start])
