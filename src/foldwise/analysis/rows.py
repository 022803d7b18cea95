"""A view's candidates as the rows that users see: one for each level."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from foldwise.core.baseline import BASELINE_ID, ByFold
from foldwise.core.candidates import Candidate, Status
from foldwise.core.goal import Goal
from foldwise.core.view import View
from foldwise.space import Point

#: A row is infeasible if it has a score on every fold, and their mean misses a limit.
RowStatus = Status | Literal["infeasible"]


@dataclass(frozen=True, eq=False)
class Row:
    """One level of one candidate, with every result that has arrived, whether used yet or not."""

    candidate: Candidate
    #: The index of the level among the candidate's levels.
    level: int
    point: Point
    #: The params of the row's model, with the number of rounds that early stopping chose.
    params: dict[str, Any]
    status: RowStatus
    #: The fit and score of each fold, in fold order.
    folds: ByFold
    #: Whether this is the candidate's main row. Its other levels were scored by the same fits.
    is_own_level: bool
    #: The params with a label in place of each object or secret.
    shown: dict[str, Any]

    @property
    def can_win(self) -> bool:
        return self.status == "complete" and self.candidate.levels.can_win

    @property
    def is_in_space(self) -> bool:
        """False for the row of a baseline that has no candidate, and so no point."""
        return self.candidate.id != BASELINE_ID

    @property
    def is_extra(self) -> bool:
        """Whether this level was not asked for, and is not the best of its candidate."""
        levels = self.candidate.levels
        if levels.required or self.candidate.positions:
            return False
        if levels.spans_range:
            return not self.is_own_level
        return self.level != self.candidate.best_level % len(levels.values)

    @property
    def order(self) -> tuple[tuple[int, ...], int, int]:
        return self.candidate.order(self.level)

    @property
    def owner(self) -> tuple[int, int]:
        """A key for the candidate as users count them: each level that a grid asked for is one."""
        return self.candidate.id, self.level if self.candidate.levels.required else -1

    @property
    def origin(self) -> str:
        is_free = self.candidate.origin != "initial" and not self.is_own_level
        return "free" if is_free else self.candidate.origin

    @property
    def notes(self) -> dict[str, Any]:
        """The row's extra columns. A strategy's notes apply only to levels that it asked for."""
        asked_for = self.is_own_level or self.candidate.levels.required
        notes = self.candidate.notes if asked_for else {}
        if self.candidate.pruned_fit and (curve := self.candidate.pruned_fit.curve):
            return {**notes, "pruned_at": curve.steps[-1], "last_value": curve.values[-1]}
        return {**notes, **self.candidate.levels.notes}

    @property
    def rounds(self) -> int | None:
        return _rounds(self.folds)

    @property
    def error(self) -> str | None:
        return next((score.error for _, score in self.folds.values() if score.error), None)

    def scores(self, metric: str | None) -> list[float]:
        succeeded = (score for _, score in self.folds.values() if score.error is None)
        return [score.metrics.get(metric or "", np.nan) for score in succeeded]


def mean_outcomes(goal: Goal, folds: ByFold) -> np.ndarray:
    return np.mean([goal.outcomes(score) for _, score in folds.values()], axis=0)


def _rounds(folds: ByFold) -> int | None:
    """Return the median over the folds of the rounds that early stopping chose, rounded up."""
    reached = [score.rounds for _, score in folds.values() if score.rounds and score.metrics]
    return math.ceil(statistics.median(reached)) if reached else None


def _row(view: View, candidate: Candidate, level: int, is_own_level: bool) -> Row:
    folds = dict(sorted(candidate.scores_at(level).items()))
    search_is_over = view.stop_reason not in (None, "interrupted")
    is_running = any(fit.result is None for fit in candidate.fits)
    status: RowStatus = "pending"
    if any(score.error for _, score in folds.values()):
        status = "failed"
    elif len(folds) == view.n_folds:
        misses = view.goal.limits and view.goal.shortfall(mean_outcomes(view.goal, folds)) > 0
        status = "infeasible" if misses else "complete"
    elif search_is_over or (candidate.status != "pending" and not is_running):
        status = "dropped"

    point = view.point_at(candidate, level)
    params = _as_fitted(view, candidate, level, view.space.params(point), folds)
    shown = view.space.shown(params)
    return Row(candidate, level, point, params, status, folds, is_own_level, shown)


def _as_fitted(
    view: View, candidate: Candidate, level: int, params: dict[str, Any], folds: ByFold
) -> dict[str, Any]:
    """Return the params with the changes that early stopping and the refit have made."""
    if candidate.levels.rounds_parameter and (rounds := _rounds(folds)):
        params = params | {candidate.levels.rounds_parameter: rounds}
    chosen, own = view.chosen, (candidate.id, candidate.levels.values[level])
    return params | chosen.changes if chosen and (chosen.candidate, chosen.level) == own else params


def rows_of(view: View, candidates: list[Candidate]) -> list[Row]:
    """Return the rows of these candidates, in the order of the table."""
    rows = []
    for candidate in candidates:
        levels, own = candidate.shown_levels(view.goal)
        rows += [_row(view, candidate, level, level == own) for level in levels]
    return sorted(rows, key=lambda row: row.order)


def all_rows(view: View, in_former_order: bool = False) -> list[Row]:
    """Return every row. The baseline is added last, if it is a champion or beats the others.

    The extra levels follow all the candidates, so that a candidate's row has the number of its id.
    """
    rows = rows_of(view, view.candidates)
    if not in_former_order:
        rows.sort(key=lambda row: row.is_extra)
    if view.baseline is None or (baseline := _baseline_row(view)) is None:
        return rows
    has_row = any(row.can_win and row.point == view.baseline.point for row in rows)
    is_needed = (view.has_champion and not has_row) or _is_ahead(baseline, rows, view.goal)
    return [*rows, baseline] if is_needed else rows


def _baseline_row(view: View) -> Row | None:
    """Return the baseline's row if it may win, has every fold and meets any limits, else None."""
    if view.baseline is None or not view.baseline.setup.can_win:
        return None
    folds = dict(sorted(view.baseline_results().items()))
    if len(folds) < view.n_folds or any(score.error for _, score in folds.values()):
        return None
    if view.goal.shortfall(mean_outcomes(view.goal, folds)) > 0:
        return None
    candidate = view.baseline.as_candidate(len(view.space))
    params = _as_fitted(view, candidate, 0, dict(view.baseline.setup.params), folds)
    return Row(candidate, 0, candidate.point, params, "complete", folds, True, params)


def _is_ahead(baseline: Row, rows: list[Row], goal: Goal) -> bool:
    """Return whether the baseline is undominated, or best in a metric that `refit` may name."""
    metrics = list(next(iter(baseline.folds.values()))[1].metrics)
    own, *others = (
        np.array([_merit(row, goal, metric) for metric in metrics])
        for row in (baseline, *(row for row in rows if row.can_win))
    )
    matches = ~(np.reshape(others, (-1, len(metrics))) < own)
    is_objective = [metric in goal.signs for metric in metrics]
    return not (matches[:, is_objective].all(axis=1).any() and matches.any(axis=0).all())


def _merit(row: Row, goal: Goal, metric: str | None) -> float:
    return float(goal.sign_of(metric) * np.mean(row.scores(metric)))


def best_first(rows: Sequence[Row], goal: Goal, metric: str | None = None) -> list[int]:
    """Return the indices of the rows that can win, best first by `metric` or the goal's."""
    merits = {i: _merit(r, goal, metric or goal.metric) for i, r in enumerate(rows) if r.can_win}
    in_order = sorted(merits, key=lambda i: (not rows[i].is_in_space, rows[i].order))
    return sorted(in_order, key=lambda i: math.inf if math.isnan(merits[i]) else -merits[i])


def best_row(view: View) -> Row | None:
    """Return the row with the best mean among those that can win; None for several objectives."""
    if view.goal.other_objectives:
        return None
    # Only a result that has not been used yet can beat the view's own winner.
    ids = {fit.candidate for fit in view.arrived.values()}
    if view.winner is not None:
        ids.add(view.winner.id)
    rows = rows_of(view, [view.candidates[id] for id in ids])
    if baseline := _baseline_row(view):
        rows.append(baseline)
    return next((rows[i] for i in best_first(rows, view.goal)), None)


def winning_row(view: View) -> Row | None:
    """Return the row that `refit` chose, or else the best row."""
    if view.chosen is None:
        return best_row(view)
    if view.chosen.candidate == BASELINE_ID:
        return _baseline_row(view)
    candidate = view.candidates[view.chosen.candidate]
    level = candidate.levels.index(view.chosen.level)
    return _row(view, candidate, level, level == candidate.shown_levels(view.goal)[1])
