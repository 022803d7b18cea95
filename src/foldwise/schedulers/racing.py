"""The base of the racing schedulers, and `LockStep`, which advances a batch a fold at a time."""

from abc import abstractmethod

import numpy as np

from foldwise.core.candidates import Candidate
from foldwise.core.events import Dropped, MadeFinalist, Promoted
from foldwise.core.view import View
from foldwise.schedulers.rules import Rule
from foldwise.schedulers.scheduler import (
    Decision,
    RunFold,
    Scheduler,
    SchedulerContext,
    favourite,
    first_missing,
    folds_lacking,
    pending,
)

#: The number of recent candidates from which a rule estimates the variance between folds.
_RECENT = 40


class Racing(Scheduler):
    races = True

    def __init__(self, rule: Rule, n_folds: int, seed: int) -> None:
        self.rule, self.first_folds = rule, rule.first_folds(n_folds)
        self.fold_order = list(range(n_folds))
        # The first folds of a time series or a sorted table are not typical of the rest.
        np.random.default_rng(seed).shuffle(self.fold_order)

    @abstractmethod
    def _next_round(self, view: View, context: SchedulerContext) -> list[Decision]:
        """Drop the losers and promote survivors, now that no promised fold is left to issue."""

    def _losers_to_leader(self, view: View, candidates: list[Candidate]) -> set[int]:
        """Return the candidates that lose when each is judged against the leader alone."""
        return self._losers(view, candidates)

    def _run(self, view: View, candidate: Candidate) -> RunFold:
        return first_missing(candidate, self.fold_order)

    def decide(self, view: View, context: SchedulerContext) -> list[Decision]:
        if context.remaining_fits <= view.n_folds:
            return self._spend_last_fits(view, context)
        return self.run_promised(view, context) or self._next_round(view, context)

    def run_promised(self, view: View, context: SchedulerContext) -> list[Decision]:
        if not view.due or context.remaining_fits <= view.n_folds:
            return []
        return [self._run(view, view.candidates[min(view.due)])]

    def _spend_last_fits(self, view: View, context: SchedulerContext) -> list[Decision]:
        """With fits for about one candidate left, spend them on the likeliest winner."""
        candidates = pending(view)
        lost = self._losers_to_leader(view, [c for c in candidates if is_ready(c, context)])
        decisions = drops(lost)
        survivors = (candidate for candidate in candidates if candidate.id not in lost)
        affordable = [c for c in survivors if 0 < folds_lacking(view, c) <= context.remaining_fits]
        if affordable:
            decisions.append(self._run(view, favourite(view, affordable)))
        return decisions

    def wind_up(self, view: View, context: SchedulerContext) -> list[Decision]:
        affordable = [c for c in pending(view) if folds_lacking(view, c) <= context.remaining_fits]
        finalist = next((c for c in affordable if c.id == view.finalist), None)
        decisions: list[Decision] = []
        # There is one finalist, and another only if the first has left the search with no winner.
        if finalist is None and affordable and (view.finalist is None or not view.best_complete):
            finalist = favourite(view, affordable)
            decisions.append(MadeFinalist(finalist.id))
        if finalist is None:
            return []
        if is_ready(finalist, context) and self._losers_to_leader(view, [finalist]):
            decisions.append(Dropped(finalist.id))
        elif folds_lacking(view, finalist):
            decisions.append(self._run(view, finalist))
        return decisions

    def _losers(self, view: View, candidates: list[Candidate]) -> set[int]:
        """Return the candidates that the rule drops when it judges them and the leader together."""
        lost: set[int] = set()
        for rival in {candidate.levels.rival(view) for candidate in candidates}:
            ids = np.array([c.id for c in candidates if c.levels.rival(view) is rival])
            leader = view.scores[rival.id] if rival else None
            lost.update(ids[self.rule.losers(view.scores[ids], leader, recent(view))].tolist())
        return lost

    def score_to_survive(self, view: View, decision: RunFold) -> float | None:
        candidate = view.candidates[decision.candidate]
        if view.leader is None or candidate.n_promised > 1 or candidate.folds:
            return None
        leader = view.scores[view.leader.id]
        margin = self.rule.margin_on_one_fold(leader, recent(view))
        return None if margin is None else float(leader[decision.fold] - margin)


def recent(view: View) -> np.ndarray:
    return view.scores[::-1][:_RECENT]


def is_ready(candidate: Candidate, context: SchedulerContext) -> bool:
    """Return whether a candidate can be judged: its promised folds are in, its batch closed."""
    batch_may_grow = context.batch_is_open and candidate.batch == context.batch
    has_its_folds = len(candidate.folds) >= max(candidate.n_promised, 1) and not candidate.n_awaited
    return has_its_folds and not batch_may_grow


def drops(ids: set[int]) -> list[Decision]:
    return [Dropped(id) for id in sorted(ids)]


class LockStep(Racing):
    def _next_round(self, view: View, context: SchedulerContext) -> list[Decision]:
        batches: dict[int, list[Candidate]] = {}
        for candidate in pending(view):
            batches.setdefault(candidate.batch, []).append(candidate)
        decisions: list[Decision] = []
        for batch in batches.values():
            present = [c for c in batch if c.id not in context.stragglers]
            if present and all(is_ready(candidate, context) for candidate in present):
                decisions += self._judge(view, present, whole_batch=len(present) == len(batch))
        promoted = [decision.candidate for decision in decisions if isinstance(decision, Promoted)]
        if promoted:
            decisions.append(self._run(view, view.candidates[min(promoted)]))
        return decisions

    def _judge(self, view: View, candidates: list[Candidate], whole_batch: bool) -> list[Decision]:
        lost: set[int] = set()
        # A candidate with fewer folds is judged on those that it has, and delays no other.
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
        """Return the one with the lower mean, once a pair has tied for over `num_ties` rounds."""
        if self.rule.num_ties is None or tied_rounds <= self.rule.num_ties:
            return None
        if np.ptp(view.estimates([candidate.id for candidate in pair])) == 0:
            return None
        first, second = pair
        return second if favourite(view, pair) is first else first

    def _losers_to_leader(self, view: View, candidates: list[Candidate]) -> set[int]:
        return {id for candidate in candidates for id in self._losers(view, [candidate])}
