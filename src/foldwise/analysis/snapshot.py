"""A search at one moment, as the arrays that analyses and plots work from."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.analysis.landscape import LEAST_CANDIDATES, Landscape
from foldwise.analysis.provenance import has_former_order, metric_name
from foldwise.analysis.rows import Row, all_rows, best_first, mean_outcomes
from foldwise.analysis.tables import param_names, standard_error
from foldwise.core.convergence import is_still_gaining
from foldwise.core.forecast import Forecast
from foldwise.core.goal import front_of
from foldwise.core.levels import ONE_LEVEL
from foldwise.core.ranking import estimates
from foldwise.core.record import Record, StrategyInfo
from foldwise.core.view import View
from foldwise.space import Space
from foldwise.space import values as plain


class Snapshot:
    """The rows of the table and arrays about them. A row is identified by its index."""

    def __init__(
        self, view: View, record: Record | None = None, rows: list[Row] | None = None
    ) -> None:
        self._view, self._record = view, record
        self.strategy = record.strategy if record else StrategyInfo("", {}, "")
        in_former_order = record is not None and has_former_order(record)
        self.rows = all_rows(view, in_former_order) if rows is None else rows
        self.space, self.n_folds, self.goal = view.space, view.n_folds, view.goal
        self.sign, self.metric = view.goal.sign, view.goal.metric or "score"
        #: The metric as people read it, such as "accuracy" for a classifier's own score.
        self.metric_name = metric_name(record) if record else self.metric
        self.status = np.array([row.status for row in self.rows], dtype="U10")
        #: False for a row that the fits of another row scored, such as a smaller ensemble.
        self.fitted = np.array([row.origin != "free" for row in self.rows], dtype=bool)
        #: Rows by folds, where higher is better, with NaN where there is no score.
        self.scores = np.full((len(self.rows), view.n_folds), np.nan)
        for i, row in enumerate(self.rows):
            for fold, (_, score) in row.folds.items():
                self.scores[i, fold] = view.goal.value(score)
        self.is_preview = np.array([not r.candidate.levels.can_win for r in self.rows], dtype=bool)
        #: A mask of the complete rows, without the previews of forests.
        self.can_win = np.array([row.can_win for row in self.rows], dtype=bool)
        self._best_first = best_first(self.rows, self.goal)
        #: The baseline's scores by fold, signed in the same way, and its first error.
        self.baseline_scores = np.full(view.n_folds, np.nan)
        self.baseline_error: str | None = None
        self.baseline_threshold: float | None = None
        for fold, score in view.baseline_scores().items():
            if view.baseline and view.baseline.setup.levels.parameter:
                self.baseline_threshold = score.level
            self.baseline_scores[fold] = view.goal.value(score)
            self.baseline_error = self.baseline_error or score.error
        self.baseline, self.blended = view.baseline, view.blended
        self.stop_reason = view.stop_reason
        self.has_champion, self.earlier_winner = view.has_champion, view.guides.winner
        #: `best` is the complete row with the best mean of the first objective. `winner` is the row
        #: that `refit` chose. Without such a choice it is `best`, or None for several objectives.
        self.best = next(iter(self._best_first), None)
        self.winner = None if self.goal.other_objectives else self.best
        if chosen := view.chosen:
            place = self.place_of(chosen.candidate, chosen.level)
            self.winner = self.best if place is None else place

    @property
    def forecast(self) -> Forecast | None:
        return self._view.forecast

    @cached_property
    def number(self) -> np.ndarray:
        """For each row, the number of the candidate whose fits scored it; -1 for the baseline."""
        rows = list(enumerate(self.rows))
        best = {row.candidate.id: i for i, row in rows if not row.is_extra}
        numbers = [best[row.candidate.id] if row.is_extra else i for i, row in rows]
        return np.where([row.is_in_space for _, row in rows], numbers, -1).astype(int)

    @cached_property
    def seconds(self) -> np.ndarray:
        """For each row, the seconds of all candidates' fits up to its own last one."""
        fits = self._view.fits
        times = (fit.seconds for fit in fits)
        is_own = [fit.result is not None and not fit.result.reused for fit in fits]
        spent = np.append(np.nancumsum(np.fromiter(times, dtype=float) * is_own), 0.0)
        return spent[[max((f.id for f in r.candidate.fits), default=-1) for r in self.rows]]

    @property
    def test_to_train(self) -> float:
        """A fold's validation rows as a share of its training rows; that of k folds if unknown."""
        return self.baseline.setup.test_to_train if self.baseline else 1 / max(self.n_folds - 1, 1)

    def is_baseline(self, row: int) -> bool:
        if self.baseline is None:
            return False
        own = self.rows[row]
        return own.candidate.origin == "baseline" or own.point == self.baseline.point

    def place_of(self, candidate: int, level: float) -> int | None:
        """Return the index of the row for a candidate's id and a level's value, or None."""
        keys = [(row.candidate.id, row.candidate.levels.values[row.level]) for row in self.rows]
        return keys.index((candidate, level)) if (candidate, level) in keys else None

    def standard_error(self, row: int) -> float:
        """Return the standard error of a complete row's mean, or NaN with one fold."""
        return standard_error(self.scores[row])

    def leaders(self, n: int) -> list[int]:
        """Return the n best complete rows, one for each candidate, as its levels are alike."""
        best: dict[tuple[int, int], int] = {}
        for i in self._best_first:
            best.setdefault(self.rows[i].owner, i)
        return list(best.values())[:n]

    @property
    def is_still_gaining(self) -> bool | None:
        return is_still_gaining(self._view)

    @property
    def other_level(self) -> str:
        """The name for rows that another row's fits have scored, such as "smaller ensemble"."""
        free = (row.candidate.levels for row in self.rows if row.origin == "free")
        return next(free, ONE_LEVEL).other_level

    @cached_property
    def names(self) -> "Names":
        return Names(self.space, self.rows)

    @cached_property
    def members(self) -> dict[int, float]:
        """The rows of the blend, with their weights. Empty if none was asked for."""
        if self.blended is None or self.winner is None:
            return {}
        places = {self.place_of(id, level): weight for id, level, weight in self.blended.members}
        return {i: weight for i, weight in places.items() if i is not None} or {self.winner: 1.0}

    @cached_property
    def unit(self) -> np.ndarray:
        """Rows by dimensions, in the unit cube, with NaN where a dimension is inactive."""
        return self.space.encode([row.point for row in self.rows])

    @cached_property
    def outcomes(self) -> np.ndarray:
        """Rows by the goal's outcomes: the means, estimated where folds are lacking."""
        estimated = self._view.ranking.by_level
        means = np.full((len(self.rows), len(self.goal.objectives) + len(self.goal.limits)), np.nan)
        for i, row in enumerate(self.rows):
            if len(row.folds) < self.n_folds and row.candidate.id in estimated:
                means[i] = estimated[row.candidate.id][row.level]
            elif row.folds:
                means[i] = mean_outcomes(self.goal, row.folds)
        scores = (score for row in self.rows for _, score in row.folds.values())
        seen = [self.goal.outcomes(score) for score in scores if not score.error]
        if not seen or self._view.ranking.pruned:
            return means
        # An estimate from paired differences can be impossible, such as a recall below 0.
        return means.clip(np.min(seen, axis=0), np.max(seen, axis=0))

    @cached_property
    def misses_limits(self) -> np.ndarray:
        """A mask of the rows that are infeasible, or are expected to be."""
        if not self.goal.limits:
            return np.zeros(len(self.rows), dtype=bool)
        return self.goal.shortfall(self.outcomes) > 0

    @cached_property
    def front(self) -> list[int]:
        """The complete rows that no other dominates, the best in the first objective first."""
        complete = np.flatnonzero(self.can_win)
        return complete[front_of(self.outcomes[complete, : len(self.goal.objectives)])].tolist()

    @cached_property
    def baseline_outcomes(self) -> np.ndarray | None:
        """The baseline's mean outcomes, or None unless it has a score on every fold."""
        if np.isnan(self.baseline_scores).any():
            return None
        return np.mean(list(map(self.goal.outcomes, self._view.baseline_scores().values())), axis=0)

    @cached_property
    def estimates(self) -> np.ndarray:
        """Means over all folds, estimated where folds are lacking, in the user's own sign."""
        means = estimates(self.scores, self.best)
        if not self.goal.is_plain:
            means = np.where(np.isinf(self.outcomes[:, 0]), np.nan, self.outcomes[:, 0])
        elif self._view.ranking.pruned:
            ids = [row.candidate.id for row in self.rows]
            # Pruned candidates need estimates too, or the poor regions would be missing.
            were_pruned = [row.candidate.pruned_fit is not None for row in self.rows]
            means = np.where(were_pruned, self._view.estimates(ids), means)
            means[np.isinf(means)] = np.nan
        return np.where(self.status == "failed", np.nan, self.sign * means)

    @property
    def _gp_targets(self) -> np.ndarray:
        """The estimates for a surrogate, with NaN for a baseline that is outside the space."""
        return np.where([row.is_in_space for row in self.rows], self.estimates, np.nan)

    @property
    def has_landscape(self) -> bool:
        return bool(np.isfinite(self._gp_targets[self.fitted]).sum() >= LEAST_CANDIDATES)

    @property
    def caution(self) -> str | None:
        """A warning if there are too few candidates to rank the parameters, or else None."""
        scored = int(np.isfinite(self._gp_targets[self.fitted]).sum())
        unit = self.unit[[row.is_in_space for row in self.rows]]
        varied = int((np.ptp(np.nan_to_num(unit, nan=-1), axis=0) > 0).sum())
        if scored >= 3 * varied:
            return None
        return f"{scored} candidates are too few to rank {varied} parameters reliably."

    @cached_property
    def landscape(self) -> Landscape:
        means = self.sign * self._gp_targets
        return Landscape(self.space, self.sign, self.unit, self.scores, means)

    def notes(self, name: str) -> np.ndarray:
        """Return one of the strategy's notes for each row, with None where it is missing."""
        return np.fromiter((row.notes.get(name) for row in self.rows), dtype=object)

    def until(self, number: int) -> "Snapshot":
        rows = [row for row, own in zip(self.rows, self.number, strict=True) if own <= number]
        return Snapshot(self._view, self._record, rows)

    def new_bests(self, times: np.ndarray | None = None) -> list[int]:
        """Return the complete rows that were a new best, in the order of `times` or of numbers."""
        scores = self.sign * self.estimates
        complete = np.flatnonzero(self.can_win)
        times = self.number if times is None else times
        order = complete[np.lexsort((-scores[complete], times[complete]))]
        before = np.maximum.accumulate(np.concatenate([[-np.inf], scores[order]]))[:-1]
        return order[scores[order] > before].tolist()

    def candidates_of(self, rows: list[int]) -> list[int]:
        """Return the ids of the candidates that these rows belong to, in the same order."""
        return list(dict.fromkeys(self.rows[i].candidate.id for i in rows))


class Names:
    def __init__(self, space: Space, rows: list[Row]) -> None:
        ends = {name: name.rpartition("__")[2] for name in param_names(rows, space)}
        counts = Counter(ends.values())
        self._short = {name: end for name, end in ends.items() if end and counts[end] == 1}
        #: The params that have more than one value in the space.
        self.varied = _varied(space)

    def short(self, name: str) -> str:
        """Return a param's name without its pipeline prefix, if that is unambiguous."""
        return self._short.get(name, name)

    def show(self, params: dict[str, Any]) -> str:
        return plain.show({self.short(name): value for name, value in params.items()})


def _varied(space: Space) -> list[str]:
    """Return the params that are searched, or that families fix at different values."""
    searched, fixed = set(), set()
    for dimension in space.dimensions:
        if (parameter := dimension.parameter).size == 1:
            fixed.add((dimension.name, parameter.token(parameter.levels(1)[0])))
        else:
            searched.add(dimension.name)
    n_fixed = Counter(name for name, _ in fixed)
    return [name for name in space.names if name in searched or n_fixed[name] > 1]
