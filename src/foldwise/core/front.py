"""The ranking of candidates under limits, or by several objectives."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise.core.candidates import Candidate, Fit
from foldwise.core.goal import Goal, dominates, front_of
from foldwise.core.ranking import Ranking
from foldwise.core.training_curves import TrainingCurve, oriented

if TYPE_CHECKING:
    from foldwise.core.view import View

#: The number of recent candidates from which the variance between folds is estimated.
_RECENT = 40


class ByFront(Ranking):
    """Ranks by Pareto front and limits. The last axis of each array holds the goal's outcomes."""

    def __init__(self, goal: Goal, n_folds: int) -> None:
        super().__init__()
        self.goal, self.n_objectives = goal, len(goal.objectives)
        self._shape = n_folds, self.n_objectives + len(goal.limits)
        #: By candidate: levels by folds, with NaN where there is no score.
        self.scores: dict[int, np.ndarray] = {}
        #: The scores of the members of the front.
        self.front_scores = np.empty((0, *self._shape))
        #: By candidate: the sum of squares of its paired differences, and its degrees of freedom.
        self._squares: dict[int, tuple[np.ndarray, int]] = {}
        self._lowest, self._highest = np.inf, -np.inf

    def take(self, view: "View", candidate: Candidate, fit: Fit) -> None:
        shape = len(candidate.levels.values), *self._shape
        scores = self.scores.setdefault(candidate.id, np.full(shape, np.nan))
        for score in fit.scores:
            scores[candidate.levels.index(score.level), fit.fold] = view.goal.outcomes(score)
        if candidate.pruned_fit is None:
            self.estimate(candidate)

    def estimate(self, candidate: Candidate) -> None:
        """Estimate each level's outcomes by paired differences from the nearest complete level."""
        scores = self.scores[candidate.id]
        live = [candidate.levels.index(level) for level in candidate.live_levels]
        estimates = self.by_level[candidate.id] = np.full(scores.shape[::2], np.nan)
        folds = ~np.isnan(scores[live]).any(axis=(0, 2))
        if not live or not folds.any():
            return
        own = scores[live][:, folds]
        estimates[live] = own.mean(axis=1)
        if self.best_complete is not None:
            references = np.concatenate([self.front_scores, self.scores[self.best_complete.id]])
            references = references[~np.isnan(references).any(axis=(1, 2))]
            nearest = references[_nearest(own.mean(axis=1), references[:, folds].mean(axis=1))]
            differences = own - nearest[:, folds]
            if not folds.all():
                estimates[live] = nearest.mean(axis=1) + differences.mean(axis=1)
            if (k := int(folds.sum())) > 1:
                squares = k * differences[self.merits(estimates[live]).argmax()].var(axis=0)
                self._squares[candidate.id] = squares, k - 1
        self._lowest = min(self._lowest, estimates[live, 0].min())
        self._highest = max(self._highest, estimates[live, 0].max())

    def take_pruned(self, view: "View", candidate: Candidate, fit: Fit) -> None:
        """Estimate the objectives, but not the limits, of a pruned candidate.

        The estimate is a front member's mean plus the difference from it at the last step.
        """
        assert fit.curve is not None
        super().take_pruned(view, candidate, fit)
        estimates = self.by_level[candidate.id] = np.full((1, self._shape[1]), np.nan)
        step, n = fit.curve.steps[-1], self.n_objectives
        curves = {i: c.curves().get(fit.fold) for i, (c, _) in enumerate(self.front)}
        members = {i: self._at(curve, step) for i, curve in curves.items() if curve}
        members = {i: values for i, values in members.items() if np.isfinite(values).all()}
        own = self._at(fit.curve, step)
        if not np.isfinite(own).all():
            estimates[0, :n] = -np.inf
        elif members:
            theirs = np.array(list(members.values()))
            is_above = dominates(theirs, own)
            places = np.flatnonzero(is_above if is_above.any() else ~is_above)
            i = places[_nearest(own[None], theirs[places])[0]]
            mean = self.front_scores[list(members)[i]].mean(axis=0)[:n]
            estimates[0, :n] = mean + np.minimum(own - theirs[i], 0)

    def _at(self, curve: TrainingCurve, step: float) -> np.ndarray:
        signs = self.goal.signs.values()
        return np.array([oriented(curve.of(i).at(step), sign) for i, sign in enumerate(signs)])

    def forget(self, candidate: Candidate) -> bool:
        for table in (self.scores, self.by_level, self._squares):
            table.pop(candidate.id, None)
        self.pruned.discard(candidate.id)
        self.front, self.front_scores, self.best_complete = [], self.front_scores[:0], None
        return True

    def consider(self, view: "View", candidate: Candidate) -> None:
        is_first = self.best_complete is None
        shortfall = self._shortfall(candidate)
        if new := [(candidate, level) for level in np.flatnonzero(shortfall == 0).tolist()]:
            members = sorted([*self.front, *new], key=lambda member: member[0].order(member[1]))
            scores = np.array([self.scores[each.id][level] for each, level in members])
            kept = front_of(scores.mean(axis=1)[:, : self.n_objectives])
            self.front, self.front_scores = [members[i] for i in kept], scores[kept]
            self.best_complete = self.winner = self.front[0][0]
        elif (best := self.best_complete) is None or shortfall.min() < self._shortfall(best).min():
            self.best_complete = candidate
        # Until now there was nothing to pair the other candidates' folds with.
        for other in view.candidates if is_first else ():
            if other.id in self.scores and other is not candidate and not other.pruned_fit:
                self.estimate(other)

    def _shortfall(self, candidate: Candidate) -> np.ndarray:
        estimates = self.by_level[candidate.id]
        return np.where(np.isnan(estimates[:, 0]), np.inf, self.goal.shortfall(estimates))

    def outcomes(self, view: "View", ids: Any) -> np.ndarray:
        is_slice, n_outcomes = isinstance(ids, slice), self._shape[1]
        wanted = view.candidates[ids] if is_slice else [view.candidates[i] for i in np.ravel(ids)]
        by_level, unscored = self.by_level, np.full(n_outcomes, np.nan)
        rows = [by_level[c.id][c.best_level] if c.id in by_level else unscored for c in wanted]
        return np.reshape(rows, (-1, n_outcomes)) if is_slice or np.ndim(ids) else rows[0].copy()

    def level_merits(self, candidate: Candidate) -> np.ndarray:
        return np.nan_to_num(self.merits(self.by_level[candidate.id]))

    def merits(self, outcomes: np.ndarray) -> np.ndarray:
        """Return one number per row to rank by. Rows that miss a limit come last, by shortfall.

        With several objectives, a merit is the lead over the front, as a share of their ranges.
        """
        estimates = np.atleast_2d(outcomes)
        merits, lowest, width = estimates[:, 0], self._lowest, self._highest - self._lowest
        if self.n_objectives > 1 and self.front:
            own = estimates[:, : self.n_objectives]
            front = self.front_scores.mean(axis=1)[:, : self.n_objectives]
            leads = (own[:, None] - front) / _ranges(own, front)
            merits, lowest, width = leads.max(axis=2).min(axis=1), -1.0, 1.0
        elif not np.isfinite(lowest):
            lowest, width = 0.0, 1.0
        shortfall = self.goal.shortfall(estimates)
        below_all = lowest - max(width, abs(lowest), 1e-9) * (1e-6 + shortfall)
        return np.where(shortfall > 0, below_all, merits).reshape(outcomes.shape[:-1])

    def deviations(self, least_freedom: int) -> np.ndarray | None:
        """Return the standard deviations of paired differences, or None with too few folds."""
        recent = list(itertools.islice(reversed(self._squares.values()), _RECENT))
        if (freedom := sum(n for _, n in recent)) < least_freedom:
            return None
        return np.sqrt(np.sum([squares for squares, _ in recent], axis=0) / freedom)


def _ranges(*rows: np.ndarray) -> np.ndarray:
    every = np.vstack(rows)
    ranges = np.ptp(every[np.isfinite(every).all(axis=1)], axis=0)
    return np.where(ranges > 0, ranges, 1)


def _nearest(rows: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Return the index of the nearest reference for each row."""
    gaps = np.abs(rows[:, None] - references) / _ranges(rows, references)
    return gaps.sum(axis=2).argmin(axis=1)
