"""A view's candidates as the rows that users see: one for each level."""

import math
import statistics
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from foldwise.core.candidates import Candidate, Fit, Status
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.core.view import View
from foldwise.space import Point

#: A row is infeasible if it has a score on every fold, and their mean misses a limit.
RowStatus = Status | Literal["infeasible"]


@dataclass(frozen=True, eq=False)
class Row:
    """One level of one candidate, with every result that has arrived, whether used yet or not."""

    candidate: Candidate
    #: The level's place among the candidate's levels.
    level: int
    point: Point
    #: Those of the model that the row stands for. Early stopping has a say in its size.
    params: dict[str, Any]
    status: RowStatus
    #: By fold, in fold order.
    folds: dict[int, tuple[Fit, LevelScore]]
    #: Whether it stands for its candidate, whose other levels come free with it.
    is_own_level: bool

    @property
    def order(self) -> tuple[tuple[int, ...], int, int]:
        return self.candidate.order(self.level)

    @property
    def owner(self) -> tuple[int, int]:
        """Its candidate, as users count them: a level is one only if a grid asked for it."""
        return self.candidate.id, self.level if self.candidate.levels.required else -1

    @property
    def origin(self) -> str:
        is_free = self.candidate.origin == "proposed" and not self.is_own_level
        return "free" if is_free else self.candidate.origin

    @property
    def notes(self) -> dict[str, Any]:
        """A strategy's notes are about the levels that it asked for."""
        asked_for = self.is_own_level or self.candidate.levels.required
        notes = self.candidate.notes if asked_for else {}
        if self.candidate.pruned_fit and (curve := self.candidate.pruned_fit.curve):
            return notes | {"pruned_at": curve.steps[-1], "last_value": curve.values[-1]}
        if self.candidate.is_only_screened:
            return notes | {"share_of_rows": self.candidate.screenings[-1].share}
        return notes

    @property
    def rounds(self) -> int | None:
        return _rounds(self.folds)

    @property
    def error(self) -> str | None:
        return next((score.error for _, score in self.folds.values() if score.error), None)

    def scores(self, metric: str | None) -> list[float]:
        sound = (score for _, score in self.folds.values() if score.error is None)
        return [score.metrics.get(metric or "", np.nan) for score in sound]


def mean_outcomes(goal: Goal, folds: dict[int, tuple[Fit, LevelScore]]) -> np.ndarray:
    return np.mean([goal.outcomes(score) for _, score in folds.values()], axis=0)


def _rounds(folds: dict[int, tuple[Fit, LevelScore]]) -> int | None:
    """Under early stopping, the median over the folds of where the fits ended, rounded up."""
    reached = [score.rounds for _, score in folds.values() if score.rounds and score.metrics]
    return math.ceil(statistics.median(reached)) if reached else None


def _row(view: View, candidate: Candidate, level: int, is_own_level: bool) -> Row:
    folds = dict(sorted(candidate.scores_at(level).items()))
    search_is_over = view.stop_reason not in (None, "interrupted")
    is_out = any(fit.result is None for fit in candidate.fits)
    status: RowStatus = "pending"
    if any(score.error for _, score in folds.values()):
        status = "failed"
    elif len(folds) == view.n_folds:
        misses = view.goal.limits and view.goal.shortfall(mean_outcomes(view.goal, folds)) > 0
        status = "infeasible" if misses else "complete"
    elif search_is_over or (candidate.status != "pending" and not is_out):
        status = "dropped"

    point = view.point_at(candidate, level)
    params = view.space.params(point)
    if candidate.levels.rounds_parameter and (rounds := _rounds(folds)):
        params[candidate.levels.rounds_parameter] = rounds
    chosen = view.chosen
    if chosen and (chosen.candidate, chosen.level) == (
        candidate.id,
        candidate.levels.values[level],
    ):
        params |= chosen.changes
    return Row(candidate, level, point, params, status, folds, is_own_level)


def rows_of(view: View, candidates: list[Candidate]) -> list[Row]:
    """In the order of the table."""
    rows = []
    for candidate in candidates:
        levels, own = candidate.shown_levels(view.goal)
        rows += [_row(view, candidate, level, level == own) for level in levels]
    return sorted(rows, key=lambda row: row.order)


def best_row(view: View) -> Row | None:
    """The complete row with the best mean. Only an unused result can beat the leader.

    With several objectives there is no best.
    """
    if view.goal.other_objectives:
        return None
    ids = {fit.candidate for fit in view.arrived.values()}
    if view.leader is not None:
        ids.add(view.leader.id)
    rows = rows_of(view, [view.candidates[id] for id in ids])
    complete = [row for row in rows if row.status == "complete"]
    sign, metric = view.goal.sign, view.goal.metric
    return max(complete, key=lambda row: sign * np.mean(row.scores(metric)), default=None)


def winning_row(view: View) -> Row | None:
    """The row that `refit` chose, or else the best."""
    if view.chosen is None:
        return best_row(view)
    candidate = view.candidates[view.chosen.candidate]
    level = candidate.levels.index(view.chosen.level)
    return _row(view, candidate, level, level == candidate.shown_levels(view.goal)[1])
