"""How Bayes uses learnt priors: for its start, its surrogate's mean, and the cost of a point.

`python -m benchmarks replay_search` shows what other values of these constants give.
"""

import numpy as np

from foldwise.space import as_point
from foldwise.strategies.bayes.levels import CoveredPoints, at_preferred_level
from foldwise.strategies.bayes.observations import imputed
from foldwise.strategies.protocol import Proposal, Run
from foldwise.surrogate.gp import PriorMean
from foldwise.surrogate.prior import Prior, gain_for_portfolio

#: The members for each prior, and the most in all.
PORTFOLIO_SIZE, _MOST_MEMBERS = 3, 8
#: For the first member, the score that one unit of log cost is worth. It is to be cheap, so that
#: there is soon an answer.
FIRST_COST_WEIGHT = 0.4
#: An expected gain is divided by this power of the cost.
COST_POWER = 0.7
#: The mean and deviation of the prior on the weight of a learnt mean, in the surrogate's units.
WEIGHT, WEIGHT_DEVIATION = 1.5, 1.0
#: The surrogate's first steps, which all follow the priors.
STEPS_TRUSTED = 4
_N_TABLES, _N_DRAWS = 64, 400
#: The search for a member narrows to these widths around the best so far.
_WIDTHS = (0.2, 0.1)


class Priors:
    """Those of a search, with what its complete curves have shown of the table."""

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
        x = imputed(run.space, view.unit[list(rounds)])
        for prior in self.all:
            prior.observe_sizes(x, sizes, sizes == ceilings)

    @property
    def n_members(self) -> int:
        return min(PORTFOLIO_SIZE * len(self.all), _MOST_MEMBERS)

    @property
    def n_not_covered(self) -> int:
        """The dimensions that no prior knows of, an ensemble's size aside."""
        sizes = {data["size_name"] for data in self._run.history.priors}
        dimensions = zip(self._run.space.dimensions, self._covered, strict=True)
        return sum(
            not (known or d.parameter.size == 1 or d.name in sizes) for d, known in dimensions
        )

    def member(self, number: int) -> Proposal | None:
        """The point that best adds to those tried, on tables that are drawn from a prior.

        The priors take turns. None if the draws hold no new point.
        """
        run, space, prior = self._run, self._run.space, self.all[number % len(self.all)]
        tried = imputed(space, run.history.unit)
        tried = tried[prior.applies(tried)]
        terms = prior.terms(tried)
        # Each table has a mirror image, so that together they average to the prior's mean.
        half = run.rng.normal(size=(terms.shape[1] - 1, _N_TABLES // 2))
        tables = np.vstack([np.ones(_N_TABLES), np.hstack([half, -half])])

        def best_first(draws: np.ndarray) -> np.ndarray:
            x = imputed(space, space.encode(space.decode(draws)))
            scores = prior.terms(x) @ tables
            if len(tried):
                gain = gain_for_portfolio(scores, terms @ tables)
                merit = np.log(gain + 1e-9) - COST_POWER * prior.log_cost(x)
            else:
                # A later family is judged by this point, so it gets its best, whatever the cost.
                cost_weight = 0 if number else FIRST_COST_WEIGHT
                merit = scores.mean(axis=1) - cost_weight * prior.log_cost(x)
            return draws[np.argsort(-merit, kind="stable")]

        draws = np.full((_N_DRAWS, len(space)), 0.5)
        for dimension, places in prior.needs:
            draws[:, dimension] = run.rng.choice(places)
        shape = _N_DRAWS, len(prior.dimensions)
        draws[:, prior.dimensions] = run.rng.random(shape)
        for width in _WIDTHS:
            draws = best_first(draws)
            near = draws[run.rng.integers(10, size=_N_DRAWS)]
            near[:, prior.dimensions] += width * run.rng.normal(size=shape)
            draws = np.vstack([draws, near.clip(0, 1)])
        covered, ranked = CoveredPoints(run.history), space.decode(best_first(draws))
        point = run.first_new(p for p in map(as_point, ranked) if p not in covered)
        return at_preferred_level(run, point, {"source": "prior"}) if point else None

    def steers(self, step: int) -> bool:
        """After the first steps, every other goes without the priors.

        Scores can overrule a prior only where there are some, and a wrong one keeps them away.
        """
        return bool(self.all) and (step <= STEPS_TRUSTED or step % 2 == 0)

    def costs_count(self, step: int) -> bool:
        return self.steers(step) or (bool(self.all) and self._run.has_slow_fits)

    def mean(self) -> PriorMean:
        sample = imputed(self._run.space, self._run.history.unit)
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
        """What to take off the log of an expected improvement."""
        return COST_POWER * np.sum([prior.log_cost(x) for prior in self.all], axis=0)
