"""A surrogate of a whole search: what it expects anywhere, and which parameters matter to it."""

from functools import cached_property

import numpy as np
import pandas as pd

from foldwise.space import Space
from foldwise.strategies.bayes.observations import imputed, missing_folds_noise
from foldwise.surrogate.acquisition import ExpectedImprovement
from foldwise.surrogate.gp import GP, Data, fit_theta, single_threaded
from foldwise.surrogate.warp import Warp

LEAST_CANDIDATES = 3
FAMILY = "(family)"
#: Each parameter takes a prediction of every sample, so a wide space gets fewer.
_MOST_SAMPLES, _LEAST_SAMPLES, _MOST_VALUES = 1024, 64, 100_000
_MOST_POINTS = 250


class Landscape:
    """Unlike the search's own surrogate, it cares for poor regions as much as for good ones."""

    def __init__(
        self, space: Space, sign: float, unit: np.ndarray, by_fold: np.ndarray, scores: np.ndarray
    ) -> None:
        """`scores` are the estimated means, where higher is better and a failure is NaN."""
        self.space, self.sign = space, sign
        ids = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
        if len(ids) < LEAST_CANDIDATES:
            raise ValueError(
                f"A surrogate needs {LEAST_CANDIDATES} candidates with a score. Search for longer."
            )
        x = imputed(self.space, unit[ids])
        chosen = _far_apart(x)
        x, ids = x[chosen], ids[chosen]
        # Nearly linear for most scores, while the few that diverged are pulled in.
        gaps = scores[ids[0]] - scores[ids]
        reach = np.quantile(gaps[gaps > 0], 0.85) if gaps.any() else 0.0
        scores = np.maximum(scores[ids], scores[ids[0]] - 4 * reach)
        self._warp = Warp(scores, quantile=0.9)
        data = Data(x, self._warp(scores), space.nominal, missing_folds_noise(by_fold[ids]))
        with single_threaded():
            # A loose prior lets a parameter that does nothing have an endless lengthscale.
            # A few points can be explained in several ways, and one search may find a poor one.
            restarts = min(12, 800 // len(x))
            self._gp = GP(data, fit_theta(data, steps=60, prior_widening=2, restarts=restarts))
        self._best = self._gp.predict(data.x)[0].max()

    def _predict(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._gp.predict(imputed(self.space, self.space.encode(self.space.decode(unit))))

    def at(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, the deviation and the expected improvement, all in the metric's units."""
        mean, deviation = self._predict(unit)
        spread = (self._warp.inverse(mean + deviation) - self._warp.inverse(mean - deviation)) / 2
        mean, best = self._warp.inverse(mean), float(self._warp.inverse(self._best))
        return self.sign * mean, spread, ExpectedImprovement()(mean, spread, best)

    @cached_property
    def importance(self) -> pd.Series:
        """Total-effect indices of the mean (Jansen 1999), scaled to a sum of 1, largest first."""
        space = self.space
        n_samples = int(np.clip(_MOST_VALUES / len(space), _LEAST_SAMPLES, _MOST_SAMPLES))
        base, other = np.random.default_rng(0).random((2, n_samples, len(space)))
        names = np.array([dimension.name or FAMILY for dimension in space.dimensions])
        parents = {names[parent] for dimension in space.dimensions for parent in dimension.needs}
        unit = space.encode(space.decode(base))
        x = imputed(space, unit)
        mean = self._gp.predict(x)[0]

        def effect(name: str) -> float:
            if name in parents:
                return np.mean((self._predict(np.where(names == name, other, base))[0] - mean) ** 2)
            # It switches no other parameter on or off, so only its own columns change.
            changed = x.copy()
            for i in np.flatnonzero(names == name).tolist():
                parameter, active = space.dimensions[i].parameter, ~np.isnan(unit[:, i])
                changed[active, i] = parameter.to_unit(parameter.from_unit(other[active, i]))
            return np.mean((self._gp.predict(changed)[0] - mean) ** 2)

        by_name = {name: effect(name) for name in dict.fromkeys(names.tolist())}
        effects = pd.Series(by_name, name="importance").rename_axis("parameter")
        return (effects / (effects.sum() or 1)).sort_values(ascending=False, kind="stable")


def _far_apart(x: np.ndarray) -> list[int]:
    """The first row, then each time the farthest from those taken.

    A search crowds round its best point, and a sample of that crowd would show only noise.
    """
    chosen, distance = [0], np.full(len(x), np.inf)
    while len(chosen) < min(len(x), _MOST_POINTS):
        distance = np.minimum(distance, ((x - x[chosen[-1]]) ** 2).sum(axis=1))
        distance[chosen[-1]] = -1
        chosen.append(int(distance.argmax()))
    return chosen
