"""A surrogate of a whole search, for its predicted scores and the importance of parameters."""

from functools import cached_property

import numpy as np
import pandas as pd

from foldwise.space import Space
from foldwise.strategies.bayes.observations import missing_folds_noise
from foldwise.surrogate.acquisition import ExpectedImprovement
from foldwise.surrogate.gp import GP, Data, Warp, fit_theta, single_threaded

LEAST_CANDIDATES = 3
FAMILY = "(family)"
#: Each parameter's importance costs a prediction per sample, so a wide space gets fewer samples.
_MOST_SAMPLES, _LEAST_SAMPLES, _MOST_VALUES = 1024, 64, 100_000
_MOST_POINTS = 250


class Landscape:
    """A GP of the scores. Unlike that of Bayes, it models poor regions as well as good ones."""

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
        x = self.space.imputed(unit[ids])
        chosen = _far_apart(x)
        x, ids = x[chosen], ids[chosen]
        # The warp is nearly linear for most scores, and the few that diverged are clipped.
        gaps = scores[ids[0]] - scores[ids]
        usual_gap = np.quantile(gaps[gaps > 0], 0.85) if gaps.any() else 0.0
        scores = np.maximum(scores[ids], scores[ids[0]] - 4 * usual_gap)
        self._warp = Warp(scores, quantile=0.9)
        data = Data(x, self._warp(scores), space.nominal, missing_folds_noise(by_fold[ids]))
        with single_threaded():
            # A wide prior lets a parameter with no effect have a huge lengthscale. With few points
            # the likelihood has several local maxima, so the fit is restarted.
            restarts = min(12, 800 // len(x))
            self._gp = GP(data, fit_theta(data, steps=60, prior_widening=2, restarts=restarts))
        self._best = self._gp.predict(data.x)[0].max()

    def _predict(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._gp.predict(self.space.imputed(self.space.encode(self.space.decode(unit))))

    def at(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the mean, the deviation and the expected improvement, in the metric's units."""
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
        parents = set(names[space.parents])
        unit = space.encode(space.decode(base))
        x = space.imputed(unit)
        mean = self._gp.predict(x)[0]

        def effect(name: str) -> float:
            if name in parents:
                return np.mean((self._predict(np.where(names == name, other, base))[0] - mean) ** 2)
            # No other parameter depends on this one, so only its own columns change.
            changed = x.copy()
            for i in np.flatnonzero(names == name).tolist():
                parameter, active = space.dimensions[i].parameter, ~np.isnan(unit[:, i])
                changed[active, i] = parameter.to_unit(parameter.from_unit(other[active, i]))
            return np.mean((self._gp.predict(changed)[0] - mean) ** 2)

        by_name = {name: effect(name) for name in dict.fromkeys(names.tolist())}
        effects = pd.Series(by_name, name="importance").rename_axis("parameter")
        return (effects / (effects.sum() or 1)).sort_values(ascending=False, kind="stable")


def _far_apart(x: np.ndarray) -> list[int]:
    """Return row indices by farthest-point sampling, starting from the first row.

    A search clusters around its best point, and a sample of that cluster would show only noise.
    """
    chosen, distance = [0], np.full(len(x), np.inf)
    while len(chosen) < min(len(x), _MOST_POINTS):
        distance = np.minimum(distance, ((x - x[chosen[-1]]) ** 2).sum(axis=1))
        distance[chosen[-1]] = -1
        chosen.append(int(distance.argmax()))
    return chosen
