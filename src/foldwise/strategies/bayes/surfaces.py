"""What Bayes maximises: for one score, under limits, and for several objectives.

`python -m benchmarks fronts --tasks development --set NAME=VALUE` shows what other constants give.
"""

from collections.abc import Callable

import numpy as np

from foldwise.core.goal import front_of
from foldwise.strategies.bayes.observations import Observations
from foldwise.strategies.priors import Priors
from foldwise.strategies.protocol import Run, State
from foldwise.strategies.start import favours_middle
from foldwise.surrogate.acquisition import (
    Acquisition,
    ExpectedImprovement,
    ProbabilityOfImprovement,
    Surface,
    Utility,
    chebyshev,
    expected_hypervolume_improvement,
)
from foldwise.surrogate.gp import GP, Data, PriorMean, Warp, WarpAround, fit_theta

#: The cycle of exploration margins. Each pair is for no noise between folds, and for much noise.
_MARGINS = ((0.0, 0.15), (0.3, 0.7), (0.1, 0.4))
#: How much the surrogate expects scores to fall towards the bounds, as the start's widths do.
QUADRATIC_WITH_FOLDS, QUADRATIC_WITHOUT_FOLDS = 0.9, 0.3
#: The hypervolume's reference point lies this share of the front's range beyond its worst values.
#: At 0.1, a front that starts short hardly grows at its ends.
REFERENCE_MARGIN = 0.5
#: An objective's warp is linear over this many ranges of the front.
LINEAR_RANGES = 3.0
#: The deviation of the prior on each term of a surrogate's trend.
TREND_DEVIATION = 1.0

Term = tuple[list[GP], Callable[[np.ndarray, np.ndarray], Utility]]


def plain_surface(
    state: State, run: Run, seen: Observations, priors: Priors, acquisition: Acquisition
) -> Surface:
    space, step, warp = run.space, state["step"], Warp(seen.known)
    quadratic_mean = QUADRATIC_WITH_FOLDS if favours_middle(run) else QUADRATIC_WITHOUT_FOLDS
    data = seen.data(space, warp, quadratic_mean, priors.mean() if priors.used_at(step) else None)
    gp = _fitted_gp(state, data, step)
    best = gp.predict(data.x[:10])[0].max()
    if len(seen.pending):
        best = max(best, gp.predict(space.imputed(seen.pending))[0].max())
        gp = gp.fantasize(space.imputed(seen.pending))
    target = warp(warp.inverse(best) + acquisition.margin(step))
    target += _exploration_margin(gp, data, step)

    def utility(mean: np.ndarray, deviation: np.ndarray) -> Utility:
        return acquisition.utility(mean[0] - target, deviation[0], step)

    # Only this acquisition is the logarithm of a gain, which can be divided by a cost.
    by_cost = priors.uses_costs_at(step) and isinstance(acquisition, ExpectedImprovement)
    return Surface([gp], utility, priors.cost_penalty if by_cost else None)


def _exploration_margin(gp: GP, data: Data, step: int) -> float:
    """Return how far above the best score to aim, in standard deviations of the warped scores.

    A margin of 0 would refine the first good region for ever, so the margin follows a cycle. Noise
    between folds raises it further: under racing a poor point costs one fold, while a near tie with
    the leader costs every fold and gains nothing.
    """
    fold_noise = (gp.extra_noise * data.noise_scale.mean()) ** 0.5
    without_noise, with_full_noise = _MARGINS[step % len(_MARGINS)]
    return max(without_noise, with_full_noise * min(1, 4 * fold_noise))


def _fitted_gp(cache: State, data: Data, step: int) -> GP:
    """Return a GP. Its hyperparameters are reused from `cache` until 10% of the data is new."""
    theta = cache.get("theta")
    if theta is None or step - cache["fitted_at"] >= len(data.y) / 10:
        start = None if theta is None or len(data.y) < 30 else np.array(theta)
        theta = fit_theta(data, start, 15 if start is None else 10).tolist()
        cache.update(theta=theta, fitted_at=step)
    return GP(data, np.array(theta))


def outcome_surface(
    state: State, run: Run, seen: Observations, acquisition: Acquisition
) -> Surface:
    """Return the objectives' log acquisition plus the log probability of meeting each limit.

    Until some candidate seems to meet the limits, the objectives are left out.
    """
    builder, goal = _Terms(state, run, seen), run.history.goal
    terms = builder.limits()
    if builder.is_feasible.any():
        if len(goal.objectives) == 1:
            terms.insert(0, builder.one_objective(acquisition))
        elif len(goal.objectives) == 2:
            terms.insert(0, builder.two_objectives())
        else:
            terms.insert(0, builder.many_objectives(acquisition))
    ends = np.cumsum([len(gps) for gps, _ in terms])[:-1]

    def utility(mean: np.ndarray, deviation: np.ndarray) -> Utility:
        shares = zip(terms, np.split(mean, ends), np.split(deviation, ends), strict=True)
        parts = [term(own_mean, own_deviation) for (_, term), own_mean, own_deviation in shares]
        values, by_mean, by_deviation = zip(*parts, strict=True)
        return np.sum(values, axis=0), np.vstack(by_mean), np.vstack(by_deviation)

    return Surface([gp for gps, _ in terms for gp in gps], utility)


class _Terms:
    """Builds the terms of `outcome_surface`: each has GPs, and a log utility of their outputs."""

    def __init__(self, state: State, run: Run, seen: Observations) -> None:
        self._run, self._seen, self._goal = run, seen, run.history.goal
        self._step, self._caches = state["step"], state.setdefault("surrogates", {})
        self._x, self._pending = run.space.imputed(seen.unit), run.space.imputed(seen.pending)
        self._objectives = seen.outcomes[:, : len(self._goal.objectives)]
        self.is_feasible = np.isfinite(seen.outcomes).all(axis=1)
        self.is_feasible &= self._goal.shortfall(seen.outcomes) == 0
        #: Whether each pending point is expected to meet the limits.
        self._pending_is_feasible = np.ones(len(self._pending), dtype=bool)

    def _surrogate(self, name: str, scores: np.ndarray, warp: Callable) -> tuple[GP, np.ndarray]:
        """Return a GP, and the warped scores of the feasible points (predicted if pending)."""
        is_known, has_failed = np.isfinite(scores), scores == -np.inf
        y = np.zeros(len(scores))
        y[is_known] = warp(scores[is_known])
        y[has_failed] = y[is_known].min() - 0.5
        rows, nominal = is_known | has_failed, self._run.space.nominal
        noise_scale = self._seen.noise_scale[rows]
        data = Data(self._x[rows], y[rows], nominal, noise_scale, prior_mean=_trend(nominal))
        gp = _fitted_gp(self._caches.setdefault(name, {}), data, self._step)
        means = y[self.is_feasible]
        if not len(self._pending):
            return gp, means
        expected = gp.predict(self._pending)[0][self._pending_is_feasible]
        return gp.fantasize(self._pending), np.append(means, expected)

    def limits(self) -> list[Term]:
        columns = self._seen.outcomes.T[len(self._goal.objectives) :]
        pairs = zip(self._goal.limits, self._goal.floors, columns, strict=True)
        terms = []
        for limit, floor, scores in pairs:
            if len(known := scores[np.isfinite(scores)]):
                warp = WarpAround(known, floor, float(np.median(np.abs(known - floor))))
                gp, _ = self._surrogate(str(limit), scores, warp)
                self._pending_is_feasible &= gp.predict(self._pending)[0] >= warp(floor)
                terms.append(self._above(gp, float(warp(floor)), ProbabilityOfImprovement()))
        return terms

    def _above(self, gp: GP, target: float, acquisition: Acquisition) -> Term:
        def utility(mean: np.ndarray, deviation: np.ndarray) -> Utility:
            return acquisition.log_utility(mean[0] - target, deviation[0], self._step)

        return [gp], utility

    def one_objective(self, acquisition: Acquisition) -> Term:
        scores = self._objectives[:, 0]
        best, known = scores[self.is_feasible].max(), scores[np.isfinite(scores)]
        gaps = np.abs(known - best)
        width = float(np.quantile(gaps[gaps > 0], 0.25)) if gaps.any() else 0
        warp = WarpAround(known, best, width)
        gp, means = self._surrogate("objective", scores, warp)
        trade_off = warp(best + acquisition.margin(self._step)) - warp(best)
        return self._above(gp, float(means.max() + trade_off), acquisition)

    def _bests_and_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the front's best values and ranges. A range of 0 falls back to best - median."""
        feasible = self._objectives[self.is_feasible]
        front = feasible[front_of(feasible)]
        known = self._objectives[np.isfinite(self._objectives).all(axis=1)]
        fallback = known.max(axis=0) - np.median(known, axis=0)
        ranges = np.where(np.ptp(front, axis=0), np.ptp(front, axis=0), fallback)
        return front.max(axis=0), np.where(ranges, ranges, 1)

    def two_objectives(self) -> Term:
        gps, columns = [], []
        each = zip(self._objectives.T, *self._bests_and_ranges(), strict=True)
        for i, (scores, best, width) in enumerate(each):
            warp = WarpAround(scores[np.isfinite(scores)], best, LINEAR_RANGES * width)
            gp, means = self._surrogate(f"objective {i}", scores, warp)
            gps.append(gp)
            columns.append(means)
        front = (means := np.column_stack(columns))[front_of(means)]
        # The warped scores are standardised, so a narrow front still gets room to grow.
        reference = front.min(axis=0) - REFERENCE_MARGIN * np.maximum(np.ptp(front, axis=0), 1)

        def utility(mean: np.ndarray, deviation: np.ndarray) -> Utility:
            gain, by_mean, by_deviation = expected_hypervolume_improvement(
                mean, deviation, front, reference
            )
            gain = np.maximum(gain, 1e-200)
            return np.log(gain), by_mean / gain, by_deviation / gain

        return gps, utility

    def many_objectives(self, acquisition: Acquisition) -> Term:
        """Return ParEGO's term: one score, from weights that are drawn anew for each proposal."""
        bests, ranges = self._bests_and_ranges()
        weights = self._run.rng.dirichlet(np.ones(len(bests)))
        scores = chebyshev((self._objectives - bests) / ranges, weights)
        gp, means = self._surrogate("objectives", scores, Warp(scores[np.isfinite(scores)], 0.5))
        return self._above(gp, float(means.max()), acquisition)


def _trend(nominal: np.ndarray) -> PriorMean | None:
    """Return a prior mean with a slope along each ordered param, and one shared curvature.

    A size, a time or a recall mostly rises or falls along a param. So unlike a single score, an
    outcome is not expected to peak in the middle of a range.
    """
    if not (n := int((~nominal).sum())):
        return None

    def terms(x: np.ndarray) -> np.ndarray:
        centred = x[:, ~nominal] - 0.5
        return np.column_stack([centred, 4 / n**0.5 * (centred**2).sum(axis=1)])

    return PriorMean(terms, np.zeros(n + 1), np.full(n + 1, TREND_DEVIATION), ~nominal)
