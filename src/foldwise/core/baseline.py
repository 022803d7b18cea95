"""The estimator as it was given, which the winner is compared with."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from foldwise.core import events
from foldwise.core.candidates import Candidate, Fit
from foldwise.core.goal import Goal
from foldwise.core.levels import LevelScore
from foldwise.space import Point

if TYPE_CHECKING:
    from foldwise.core.view import View

#: The candidate id of a baseline that lies outside the space.
BASELINE_ID = -1

#: For each fold, a fit and its score at one level.
ByFold = dict[int, tuple[Fit, LevelScore]]


@dataclass
class Baseline:
    """The baseline's results. In the space it shares a candidate's; outside it has its own fits."""

    setup: events.BaselineSet
    #: By fold, the results of its own fits.
    results: dict[int, events.BaselineScored] = field(default_factory=dict)
    #: How many of those fits were made within the present budget.
    n_fits: int = 0

    @property
    def point(self) -> Point | None:
        return self.setup.point

    @property
    def has_failed(self) -> bool:
        return any(all(s.error for s in result.scores) for result in self.results.values())

    def set_again(self, setup: events.BaselineSet) -> "Baseline":
        """Return the baseline with a later run's set-up, and the results that still hold."""
        # A baseline may have been given up for being slow, which a champion never is.
        is_retried = setup.is_champion and self.has_failed
        holds = setup.levels == self.setup.levels and not is_retried
        return Baseline(setup, self.results if holds else {}, self.n_fits)

    def take(self, result: events.BaselineScored) -> None:
        self.results[result.fold] = result
        self.n_fits += not result.reused

    def start_run(self, new_budget: bool) -> None:
        """Forget the failures from outside, so that they are retried and cost no budget."""
        to_retry = [fold for fold, result in self.results.items() if result.from_outside]
        for fold in to_retry:
            del self.results[fold]
        self.n_fits = 0 if new_budget else self.n_fits - len(to_retry)

    def results_in(self, view: "View") -> ByFold:
        """Return the results of its own fits and of its candidate, at the best threshold."""
        by_level, name = self._own_by_level(), self.setup.levels.parameter
        candidate = view.find(self.point) if self.point else None
        if self.point and candidate and name:
            own = view.space.params(self.point)
            for place, level in enumerate(candidate.levels.values):
                params = candidate.levels.params_at(level)
                threshold = params.pop(name, None)
                if threshold is not None and all(own[other] == params[other] for other in params):
                    for fold, (fit, score) in candidate.scores_at(place).items():
                        result = fit, replace(score, level=threshold)
                        by_level.setdefault(threshold, {})[fold] = result
        elif self.point:
            by_level[self.setup.levels.values[-1]] |= view.results_at(view.space.key(self.point))
        return self._best_of(by_level, view.goal)

    def _own_by_level(self) -> dict[float, ByFold]:
        levels = self.setup.levels
        by_level: dict[float, ByFold] = {level: {} for level in levels.values}
        for fold, own in self.results.items():
            result = events.Scored(BASELINE_ID, BASELINE_ID, fold, own.scores, own.fit_time)
            fit = Fit(BASELINE_ID, BASELINE_ID, fold, levels.values, result=result)
            for score in own.scores:
                by_level[levels.values[levels.index(score.level)]][fold] = fit, score
        return by_level

    def _best_of(self, by_level: dict[float, ByFold], goal: Goal) -> ByFold:
        """Return the results at the best threshold, which is chosen as for a candidate.

        With several objectives none is best, so the estimator's own threshold is kept, or else the
        nearest one that meets the limits.
        """

        def rank(level: float) -> tuple[float, ...]:
            scores = [score for _, score in by_level[level].values()]
            if not scores or any(score.error for score in scores):
                return np.inf, -len(scores)
            means = np.mean([goal.outcomes(score) for score in scores], axis=0)
            distance = abs(level - self.setup.params[self.setup.levels.parameter or ""])
            loss = 0 if goal.other_objectives else -means[0]
            return -len(scores), float(goal.shortfall(means)), loss, distance

        return by_level[min(by_level, key=rank) if len(by_level) > 1 else next(iter(by_level))]

    def as_candidate(self, n_dimensions: int) -> Candidate:
        """Return a placeholder candidate for the baseline's table row, with no parameter set."""
        levels = self.setup.levels
        point = (None,) * n_dimensions
        return Candidate(
            BASELINE_ID, point, "baseline", 0, 0, levels, (), {}, 0, levels.values, "complete"
        )
