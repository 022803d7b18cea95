"""Racing in which a batch of candidates advances one fold at a time, together."""

import numpy as np

from foldwise.core.candidates import Candidate
from foldwise.core.events import Promoted
from foldwise.core.view import View
from foldwise.schedulers.racing import Racing, drops, is_ready
from foldwise.schedulers.scheduler import Decision, Situation, favourite, pending


class LockStep(Racing):
    def _next_round(self, view: View, situation: Situation) -> list[Decision]:
        batches: dict[int, list[Candidate]] = {}
        for candidate in pending(view):
            batches.setdefault(candidate.batch, []).append(candidate)
        decisions: list[Decision] = []
        for batch in batches.values():
            present = [c for c in batch if c.id not in situation.stragglers]
            if present and all(is_ready(candidate, situation) for candidate in present):
                decisions += self._judge(view, present, whole_batch=len(present) == len(batch))
        promoted = [decision.candidate for decision in decisions if isinstance(decision, Promoted)]
        if promoted:
            decisions.append(self._run(view, view.candidates[min(promoted)]))
        return decisions

    def _judge(self, view: View, candidates: list[Candidate], whole_batch: bool) -> list[Decision]:
        lost: set[int] = set()
        # One that has fallen behind is judged on the folds that it has, and holds nobody back.
        for n_folds in sorted({len(candidate.folds) for candidate in candidates}):
            losers = self._losers(view, [c for c in candidates if len(c.folds) >= n_folds])
            lost |= {id for id in losers if len(view.candidates[id].folds) == n_folds}
        survivors = [candidate for candidate in candidates if candidate.id not in lost]

        tied_rounds = 0
        if len(survivors) == 2 and whole_batch:
            tied_rounds = max(candidate.tied_rounds for candidate in survivors) + 1
            if worse := self._loser_of_long_tie(view, survivors, tied_rounds):
                lost.add(worse.id)
                survivors.remove(worse)

        decisions = drops(lost)
        unopposed = len(survivors) == 1 and view.leader is None
        for survivor in survivors:
            n_folds = view.n_folds if unopposed else len(survivor.folds) + 1
            decisions.append(Promoted(survivor.id, n_folds, tied_rounds))
        return decisions

    def _loser_of_long_tie(
        self, view: View, pair: list[Candidate], tied_rounds: int
    ) -> Candidate | None:
        """Two that the rule cannot tell apart for `num_ties` rounds are parted by their means."""
        if self.rule.num_ties is None or tied_rounds <= self.rule.num_ties:
            return None
        if np.ptp(view.estimates([candidate.id for candidate in pair])) == 0:
            return None
        first, second = pair
        return second if favourite(view, pair) is first else first

    def _losers_to_leader(self, view: View, candidates: list[Candidate]) -> set[int]:
        return {id for candidate in candidates for id in self._losers(view, [candidate])}
