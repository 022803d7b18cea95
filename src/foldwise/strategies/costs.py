"""What a point is likely to cost, so that Bayes can seek the most gain for each second."""

import math
from collections.abc import Sequence

import numpy as np

from foldwise.strategies.observations import imputed
from foldwise.strategies.protocol import Run
from foldwise.surrogate.prior import Prior

#: An expected gain is divided by this power of the cost.
COST_POWER = 0.7
_RECENT_FITS, _LEAST_FITS = 300, 8
_MOST_CHOICES = 20


class Costs:
    """The priors' costs, corrected by a regression on the measured times if those may steer."""

    def __init__(self, run: Run, priors: Sequence[Prior]) -> None:
        self._run, self._priors = run, priors
        self._weights: np.ndarray | None = None
        #: What comes off the penalty of a point whose preprocessing is in the cache.
        self.saving = 0.0
        if run.reads_times:
            self._regress()

    @property
    def are_known(self) -> bool:
        return bool(self._priors) or self._weights is not None

    def penalty(self, x: np.ndarray) -> np.ndarray:
        """What to take off the log of an expected gain, for rows of the unit cube."""
        measured = 0 if self._weights is None else self._features(x) @ self._weights
        return COST_POWER * (self._by_priors(x) + measured)

    def _by_priors(self, x: np.ndarray) -> np.ndarray:
        return sum((prior.log_cost(x) for prior in self._priors), np.zeros(len(x)))

    def _features(self, x: np.ndarray) -> np.ndarray:
        """The ordered dimensions as they are, and a column for each value of the others."""
        space = self._run.space
        columns = [x[:, ~space.nominal] - 0.5]
        for i in np.flatnonzero(space.nominal):
            parameter = space.dimensions[i].parameter
            places = parameter.to_unit(np.array(parameter.levels(0)[:_MOST_CHOICES]))
            columns.append(np.isclose(x[:, [i]], places))
        return np.hstack(columns)

    def _regress(self) -> None:
        view, seen = self._run.history, set()
        ids, log_seconds, was_cached = [], [], []
        for fit in view.fits[-_RECENT_FITS:]:
            seconds = fit.fit_time + sum(score.score_time for score in fit.scores)
            point = view.candidates[fit.candidate].point
            preprocessing = fit.fold, fit.share, *(point[i] for i in self._run.cached_dimensions)
            # A fit that failed at once is no bargain.
            if fit.share == 1 and seconds > 0 and not fit.scores[-1].error:
                ids.append(fit.candidate)
                log_seconds.append(math.log(seconds))
                was_cached.append(preprocessing in seen)
            seen.add(preprocessing)
        if len(ids) < _LEAST_FITS:
            return
        x = imputed(view.space, view.unit[ids])
        features = np.column_stack([self._features(x), was_cached])
        features -= features.mean(axis=0)
        ridge = features.T @ features + 0.3 * np.eye(features.shape[1])
        weights = np.linalg.solve(ridge, features.T @ (log_seconds - self._by_priors(x)))
        self._weights, self.saving = weights[:-1], COST_POWER * max(-weights[-1], 0)
