"""The rows of a view: candidates, and the fits that score them. Only the view changes them."""

import bisect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from foldwise.core.events import Failed, Origin, Pruned, Result
from foldwise.core.goal import Goal
from foldwise.core.levels import Levels, LevelScore
from foldwise.core.stop_rules import StopRule
from foldwise.core.training_curves import GrowingCurve, TrainingCurve
from foldwise.space import Point

Status = Literal["pending", "complete", "dropped", "failed"]


@dataclass(slots=True, eq=False)
class Fit:
    """A task that has been issued, with its result once that has arrived."""

    id: int
    candidate: int
    fold: int
    levels: tuple[float, ...]
    stop_rule: StopRule | None = None
    result: Result | None = None
    #: Whether it is being retried because it ran out of memory.
    was_out_of_memory: bool = False
    #: What it has reported while it runs. That is only shown, and decides nothing.
    so_far: GrowingCurve | None = None

    @property
    def fit_time(self) -> float:
        return math.nan if self.result is None else self.result.fit_time

    @property
    def seconds(self) -> float:
        """The time spent on fitting and scoring, or NaN if that is not known."""
        return self.fit_time + sum(score.score_time for score in self.scores)

    @property
    def failed_from_outside(self) -> bool:
        return isinstance(self.result, Failed) and self.result.from_outside

    @property
    def curve(self) -> TrainingCurve | None:
        if isinstance(self.result, Pruned):
            return self.result.curve
        return self.scores[-1].curve if self.scores else None

    @property
    def scores(self) -> tuple[LevelScore, ...]:
        """The score at each level. A fit that raised has only an error, at its highest level."""
        if self.result is None or isinstance(self.result, Pruned):
            return ()
        error = getattr(self.result, "error", None)
        return self.result.scores or (LevelScore(self.levels[-1], error=error),)


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """One point of the space, and its progress according to the results used so far."""

    id: int
    point: Point
    origin: Origin
    iteration: int
    #: The group of candidates that it began racing with.
    batch: int
    levels: Levels
    positions: tuple[tuple[int, ...], ...]
    notes: Mapping[str, Any]
    #: The number of folds that it gets before it is next judged.
    n_promised: int
    #: The levels that can still be completed.
    live_levels: tuple[float, ...]
    status: Status = "pending"
    tied_rounds: int = 0
    fits: list[Fit] = field(default_factory=list)
    #: The folds that need no further task.
    folds: set[int] = field(default_factory=set)
    #: The number of its fits whose results have not been used yet.
    n_awaited: int = 0
    #: With several levels: their scores as levels by folds, and the index of the best level.
    level_scores: np.ndarray | None = None
    best_level: int = -1
    #: The fit whose training run was pruned. The candidate can then never be completed.
    pruned_fit: Fit | None = None

    def curves(self) -> dict[int, TrainingCurve]:
        """Return the training curves that have arrived, by fold."""
        return {fit.fold: curve for fit in self.fits if (curve := fit.curve)}

    def order(self, level: int) -> tuple[tuple[int, ...], int, int]:
        """Return the sort key of the level at this index, for the table and for breaking ties."""
        # The candidate's own level has the last index, but sorts before the smaller ones.
        among_levels = (level + 1) % len(self.levels.values)
        return self.positions[level] if self.positions else (), self.id, among_levels

    def scores_at(self, level: int) -> dict[int, tuple[Fit, LevelScore]]:
        """Return the results that have arrived for the level at this index, by fold."""
        level %= len(self.levels.values)
        found = {}
        for fit in self.fits:
            scores = fit.scores
            # A fit may have hundreds of scores, sorted by level, so a binary search is used.
            i = bisect.bisect_left(scores, level, key=lambda s: self.levels.index(s.level))
            if i < len(scores) and self.levels.index(scores[i].level) == level:
                found[fit.fold] = fit, scores[i]
        return found

    def shown_levels(self, goal: Goal) -> tuple[list[int], int]:
        """Return the indices of the levels that get a table row, and the index of the main one.

        Of levels that cover a whole range, only the best, complete and failed ones get a row.
        """
        places = range(len(self.levels.values))
        if not self.levels.spans_range:
            return list(places), places[-1]
        values: dict[int, list[float]] = {}
        for fit in self.fits:
            for score in fit.scores:
                values.setdefault(self.levels.index(score.level), []).append(goal.value(score))
        failed = {place for place, row in values.items() if math.isnan(sum(row))}
        scored = {place: row for place, row in values.items() if place not in failed}
        if not scored:
            return sorted(failed) or [places[-1]], max(failed, default=places[-1])
        best = min(scored, key=lambda i: (-len(scored[i]), -sum(scored[i]), self.order(i)))
        if not goal.is_plain and self.best_level in scored:
            best = self.best_level
        assert self.level_scores is not None
        complete = {
            place for place, row in scored.items() if len(row) == self.level_scores.shape[1]
        }
        return sorted({best} | complete | failed), best


class Rival(NamedTuple):
    """The candidate that another must come within `slack` of, to change a strategy's course."""

    candidate: int
    slack: float = 0.0
