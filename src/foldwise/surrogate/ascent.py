"""Climb an acquisition function from several starts at once."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from foldwise.surrogate.acquisition import Utility
from foldwise.surrogate.gp import GP, slopes


def ascend(
    gp: GP,
    utility: Callable[[np.ndarray, np.ndarray], Utility],
    starts: np.ndarray,
    movable: np.ndarray,
    penalty: Callable[[np.ndarray], np.ndarray] | None = None,
    steps: int = 12,
) -> np.ndarray:
    """Improve the `movable` entries of each row of `starts`, within the unit cube.

    `penalty` is a function of the rows, which is taken off their utility.

    The rows are independent, so one optimiser works on their sum and shares each prediction.
    """
    x = starts.copy()
    if not movable.any():
        return x
    # In lengthscale units the surface is about as steep in every direction.
    scale = np.broadcast_to(np.minimum(gp.scale, 1.0), x.shape)[movable]

    varied = movable.sum(axis=0) > 0

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        x[movable] = free * scale
        mean, deviation, d_mean, d_deviation = gp.predict_with_gradients(x)
        value, by_mean, by_deviation = utility(mean, deviation)
        gradient = by_mean[:, None] * d_mean + by_deviation[:, None] * d_deviation
        if penalty:
            value, gradient = value - penalty(x), gradient - slopes(penalty, x, varied)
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
