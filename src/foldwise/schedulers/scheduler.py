"""The scheduler interface, its inputs and decisions, and the scheduler that never drops."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.candidates import Candidate, Rival
from foldwise.core.events import Dropped, MadeFinalist, Promoted, Reopened
from foldwise.core.view import View


@dataclass(frozen=True, slots=True)
class RunFold:
    """Issue a task for this candidate on this fold."""

    candidate: int
    fold: int


#: The other decisions are the events that record them. A list without a `RunFold` means "wait".
Decision = RunFold | Dropped | Promoted | Reopened | MadeFinalist


@dataclass(frozen=True, slots=True)
class SchedulerContext:
    """What a scheduler needs to know that is not in the view."""

    remaining_fits: float = math.inf
    #: The latest batch, and whether more candidates may still join it.
    batch: int = 0
    batch_is_open: bool = False
    #: The candidates whose results are not worth waiting for.
    stragglers: Container[int] = ()
    #: The folds that a survivor gets at once. It grows with the workers, which delay each decision.
    stride: int = 1
    #: Returns what the strategy will compare a candidate with, apart from the leader.
    rival: Callable[[Candidate], Rival | None] = lambda candidate: None


class Scheduler(ABC):
    #: Whether it ever drops a candidate.
    races: bool
    #: The number of folds that a candidate gets before it is first judged.
    first_folds: int
    #: The order in which a candidate gets its folds.
    fold_order: list[int]

    @abstractmethod
    def decide(self, view: View, context: SchedulerContext) -> list[Decision]:
        """Return the next decisions on pending candidates. A `RunFold` comes last, if at all."""

    @abstractmethod
    def run_promised(self, view: View, context: SchedulerContext) -> list[Decision]:
        """Return a fold that is already promised, and so needs no result to choose it."""

    @abstractmethod
    def wind_up(self, view: View, context: SchedulerContext) -> list[Decision]:
        """Return only the decisions that are needed to end with a winner after a deadline."""

    def score_to_survive(self, view: View, decision: RunFold) -> float | None:
        """Return the score on this fold below which the candidate will be dropped, if known."""
        return None

    def can_afford_another(self, view: View, remaining_fits: float) -> bool:
        """Return whether a new candidate could be finished, with fits kept for pending ones."""
        if remaining_fits >= view.n_folds * (len(view.pending) + 1):
            return True
        lacking = sum(folds_lacking(view, candidate) for candidate in pending(view))
        # Most of the folds that racing candidates lack are never spent.
        return remaining_fits >= view.n_folds + (lacking / 4 if self.races else lacking)

    def revive(
        self, view: View, context: SchedulerContext, exhausted: bool = False
    ) -> list[Decision]:
        """Reopen the best dropped candidate, if all those that beat it have failed.

        It is also reopened if they all miss a limit and it may come nearer. Without racing, the
        candidates that an earlier search dropped are also finished once the space is `exhausted`.
        """
        wants_all = exhausted and not self.races
        if view.pending or not (view.leader is None or wants_all):
            return []
        dropped = (c for c in view.candidates if c.status == "dropped" and c.pruned_fit is None)
        affordable = [c for c in dropped if folds_lacking(view, c) <= context.remaining_fits]
        if not affordable:
            return []
        best = favourite(view, affordable)
        if view.best_complete and not wants_all:
            own, nearest = view.goal.shortfall(view.outcomes_of([best.id, view.best_complete.id]))
            if own >= nearest:
                return []
        return [Reopened(best.id, context.batch, view.n_folds)]

    def extra_fold(self, view: View, wanted: Sequence[int]) -> list[Decision]:
        """Return one more fold, outside any race, for the first of these with no task awaited."""
        for candidate in (view.candidates[id] for id in wanted):
            if not candidate.n_awaited:
                run = first_missing(candidate, self.fold_order)
                return [Dropped(candidate.id), run] if candidate.id in view.pending else [run]
        return []


def pending(view: View) -> list[Candidate]:
    """Return the candidates that may still get folds, oldest first."""
    return [view.candidates[id] for id in sorted(view.pending)]


def folds_lacking(view: View, candidate: Candidate) -> int:
    return view.n_folds - len(candidate.folds)


def favourite(view: View, candidates: list[Candidate]) -> Candidate:
    """Return the candidate with the best estimated mean."""
    if len(candidates) == 1:
        return candidates[0]
    merits = view.merits([candidate.id for candidate in candidates])
    return candidates[np.nan_to_num(merits, nan=-np.inf).argmax()]


def first_missing(candidate: Candidate, fold_order: list[int]) -> RunFold:
    return RunFold(candidate.id, next(fold for fold in fold_order if fold not in candidate.folds))


class EveryFold(Scheduler):
    races = False

    def __init__(self, n_folds: int) -> None:
        self.first_folds, self.fold_order = n_folds, list(range(n_folds))

    def run_promised(self, view: View, context: SchedulerContext) -> list[Decision]:
        if not view.due or context.remaining_fits <= 0:
            return []
        return [first_missing(view.candidates[min(view.due)], self.fold_order)]

    decide = wind_up = run_promised
