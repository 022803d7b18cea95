"""How strategies use learnt priors: for the start, a surrogate's mean, and the choice of a step.

`python -m benchmarks replay_search` shows what other values of these constants give.
"""

import numpy as np

from foldwise.space import as_point
from foldwise.strategies.levels import CoveredPoints, at_preferred_level
from foldwise.strategies.protocol import Proposal, Run
from foldwise.surrogate.gp import PriorMean
from foldwise.surrogate.prior import Prior, gain_for_portfolio

#: The number of portfolio points for each prior, and the most for all priors together.
PORTFOLIO_SIZE, _MOST_MEMBERS = 3, 8
#: The score that one unit of log cost is worth in the first portfolio point. That point should be
#: cheap, so that there is soon a winner.
FIRST_COST_WEIGHT = 0.4
#: An expected gain is divided by this power of the cost.
COST_POWER = 0.7
#: The mean and deviation of the prior on the weight of a learnt mean, in the surrogate's units.
WEIGHT, WEIGHT_DEVIATION = 1.5, 1.0
#: A step of an annealer or a swarm is drawn in proportion to exp(this times the prior's score).
STEP_WEIGHT = 3.0
#: This many of a strategy's first steps all use the priors.
STEPS_TRUSTED = 4
_N_DATASETS, _N_DRAWS = 64, 400
#: The search for a portfolio point draws around its best so far, at each of these widths.
_WIDTHS = (0.2, 0.1)


class Priors:
    """A search's priors, adapted to its dataset by the best rounds of its complete candidates."""

    def __init__(self, run: Run) -> None:
        self._run, view = run, run.history
        self.all = run.cached("priors", lambda: [Prior(data) for data in view.priors])
        self._covered = np.zeros(len(run.space), dtype=bool)
        for prior in self.all:
            self._covered[prior.dimensions] = True
        if not self.all:
            return
        complete = (c for c in view.candidates if c.status == "complete")
        rounds = {c.id: pair for c in complete if (pair := c.levels.best_rounds(c))}
        sizes, ceilings = np.reshape(list(rounds.values()), (-1, 2)).T
        x = run.space.imputed(view.unit[list(rounds)])
        for prior in self.all:
            prior.observe_sizes(x, sizes, sizes == ceilings)

    @property
    def n_members(self) -> int:
        return min(PORTFOLIO_SIZE * len(self.all), _MOST_MEMBERS)

    @property
    def n_not_covered(self) -> int:
        """The number of searched dimensions that no prior covers, apart from ensemble sizes."""
        sizes = {data["size_name"] for data in self._run.history.priors}
        dimensions = zip(self._run.space.dimensions, self._covered, strict=True)
        return sum(
            not (known or d.parameter.size == 1 or d.name in sizes) for d, known in dimensions
        )

    def member(self, number: int, low: np.ndarray, high: np.ndarray) -> Proposal | None:
        """Propose the point that adds most to those tried, on datasets simulated from a prior.

        The priors are used in rotation. `low` and `high` are the corners of the box to search, in
        the unit cube. Return None if the draws hold no new point.
        """
        run, space, prior = self._run, self._run.space, self.all[number % len(self.all)]
        tried = space.imputed(run.history.unit)
        tried = tried[prior.applies(tried)]
        terms = prior.terms(tried)
        # The simulated datasets come in mirrored pairs, so that they average to the prior's mean.
        half = run.rng.normal(size=(terms.shape[1] - 1, _N_DATASETS // 2))
        datasets = np.vstack([np.ones(_N_DATASETS), np.hstack([half, -half])])

        def best_first(draws: np.ndarray) -> np.ndarray:
            x = space.imputed(space.encode(space.decode(draws)))
            scores = prior.terms(x) @ datasets
            if len(tried):
                gain = gain_for_portfolio(scores, terms @ datasets)
                merit = np.log(gain + 1e-9) - COST_POWER * prior.log_cost(x)
            else:
                # This point decides a later family's standing, so its cost is ignored.
                cost_weight = 0 if number else FIRST_COST_WEIGHT
                merit = scores.mean(axis=1) - cost_weight * prior.log_cost(x)
            return draws[np.argsort(-merit, kind="stable")]

        draws = np.tile((low + high) / 2, (_N_DRAWS, 1))
        for dimension, places in prior.needs:
            draws[:, dimension] = run.rng.choice(places)
        shape = _N_DRAWS, len(prior.dimensions)
        low, high = (corner[prior.dimensions].clip(0, 1) for corner in (low, high))
        draws[:, prior.dimensions] = low + (high - low) * run.rng.random(shape)
        for width in _WIDTHS:
            draws = best_first(draws)
            near = draws[run.rng.integers(10, size=_N_DRAWS)]
            moved = near[:, prior.dimensions] + width * run.rng.normal(size=shape)
            near[:, prior.dimensions] = moved.clip(low, high)
            draws = np.vstack([draws, near])
        covered, ranked = CoveredPoints(run.history), space.decode(best_first(draws))
        point = run.first_new(p for p in map(as_point, ranked) if p not in covered)
        return at_preferred_level(run, point, {"source": "prior"}) if point else None

    def used_at(self, step: int) -> bool:
        """Return whether a step uses the priors. After the first few, every other step does.

        A wrong prior would keep the search away from the very points that could overrule it.
        """
        return bool(self.all) and (step <= STEPS_TRUSTED or step % 2 == 0)

    def uses_costs_at(self, step: int) -> bool:
        return self.used_at(step) or (bool(self.all) and self._run.has_slow_fits)

    def log_weights(self, unit: np.ndarray, step: int) -> np.ndarray:
        """Return how much to favour each of a step's possible points, for its score and cost."""
        weights, x = np.zeros(len(unit)), self._run.space.imputed(unit)
        for prior in self.all if self.used_at(step) else ():
            if (applies := prior.applies(x)).any():
                # A prior compares a model's settings, and must not rank that model above another.
                own = STEP_WEIGHT * prior.terms(x)[:, 0] - COST_POWER * prior.log_cost(x)
                weights += (own - own[applies].mean()) * applies
        return weights

    def mean(self) -> PriorMean:
        sample = self._run.space.imputed(self._run.history.unit)
        means, deviations, tops = [], [], []
        for prior in self.all:
            terms = prior.terms(sample)
            means += [WEIGHT, *[0.0] * (terms.shape[1] - 1)]
            deviations += [WEIGHT_DEVIATION, *[WEIGHT] * (terms.shape[1] - 1)]
            tops.append(terms[prior.applies(sample), 0].max(initial=0))

        def all_terms(x: np.ndarray) -> np.ndarray:
            blocks = [prior.terms(x) for prior in self.all]
            # A prior compares a model's settings, and must not rank that model above another.
            for prior, block, top in zip(self.all, blocks, tops, strict=True):
                block[:, 0] -= top * prior.applies(x)
            return np.hstack(blocks)

        return PriorMean(all_terms, np.array(means), np.array(deviations), self._covered)

    def cost_penalty(self, x: np.ndarray) -> np.ndarray:
        """Return the amount to subtract from the log of each row's expected improvement."""
        return COST_POWER * np.sum([prior.log_cost(x) for prior in self.all], axis=0)
