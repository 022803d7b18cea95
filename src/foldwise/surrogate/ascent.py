"""Maximise an acquisition function by gradient ascent, from several starts at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from foldwise.surrogate.acquisition import Utility
from foldwise.surrogate.gp import GP, slopes


@dataclass(frozen=True)
class Surface:
    """An acquisition function over the unit cube."""

    gps: list[GP]
    #: Maps means and deviations of shape (n_gps, n_points) to values and their derivatives.
    utility: Callable[[np.ndarray, np.ndarray], Utility]
    #: A function of the points, which is subtracted from their utility.
    penalty: Callable[[np.ndarray], np.ndarray] | None = None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        mean, deviation = np.stack([gp.predict(x) for gp in self.gps], axis=1)
        return self.utility(mean, deviation)[0] - (self.penalty(x) if self.penalty else 0)

    def with_gradient(self, x: np.ndarray, varied: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        predictions = zip(*(gp.predict_with_gradients(x) for gp in self.gps), strict=True)
        mean, deviation, d_mean, d_deviation = map(np.array, predictions)
        value, by_mean, by_deviation = self.utility(mean, deviation)
        gradient = (by_mean[..., None] * d_mean + by_deviation[..., None] * d_deviation).sum(axis=0)
        if self.penalty:
            return value - self.penalty(x), gradient - slopes(self.penalty, x, varied)
        return value, gradient


def ascend(
    surface: Surface, starts: np.ndarray, movable: np.ndarray, steps: int = 12
) -> np.ndarray:
    """Improve the `movable` entries of each row of `starts`, within the unit cube.

    The rows are independent, so one optimiser works on their sum and shares each prediction.
    """
    x = starts.copy()
    if not movable.any():
        return x
    # In lengthscale units the surface is about as steep in every direction.
    shortest = np.min([gp.scale for gp in surface.gps], axis=0)
    scale = np.broadcast_to(np.minimum(shortest, 1.0), x.shape)[movable]

    varied = movable.sum(axis=0) > 0

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        x[movable] = free * scale
        value, gradient = surface.with_gradient(x, varied)
        return -value.sum(), -gradient[movable] * scale

    found = optimize.minimize(
        loss,
        x[movable] / scale,
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(0, 1 / scale),
        options={"maxfun": steps, "ftol": 1e-5},
    )
    x[movable] = np.where(found.x >= 1 / scale, 1, found.x * scale)
    return x
