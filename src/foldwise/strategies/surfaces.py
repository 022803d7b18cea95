"""What Bayes maximises when one score decides, and how it fits a surrogate for any goal."""

import numpy as np

from foldwise.strategies.observations import Observations, imputed
from foldwise.strategies.priors import Priors
from foldwise.strategies.protocol import Run, State
from foldwise.surrogate.acquisition import Acquisition, ExpectedImprovement, Utility
from foldwise.surrogate.ascent import Surface
from foldwise.surrogate.gp import GP, Data, fit_theta
from foldwise.surrogate.warp import Warp

#: The cycle of exploration margins: each one's value without noise between folds, and with much.
_MARGINS = ((0.0, 0.15), (0.3, 0.7), (0.1, 0.4))


def plain_surface(
    state: State, run: Run, seen: Observations, priors: Priors, acquisition: Acquisition
) -> Surface:
    space, step, warp = run.space, state["step"], Warp(seen.known)
    data = seen.data(space, warp, priors.mean() if priors.steers(step) else None)
    gp = fitted(state, data, step)
    best = gp.predict(data.x[:10])[0].max()
    if len(seen.awaited):
        best = max(best, gp.predict(imputed(space, seen.awaited))[0].max())
        gp = gp.fantasize(imputed(space, seen.awaited))
    target = warp(warp.inverse(best) + acquisition.margin(step))
    target += _exploration_margin(gp, data, step)

    def utility(mean: np.ndarray, deviation: np.ndarray) -> Utility:
        return acquisition.utility(mean[0] - target, deviation[0], step)

    # Only this acquisition is the logarithm of a gain, which can be divided by a cost.
    by_cost = priors.costs_count(step) and isinstance(acquisition, ExpectedImprovement)
    return Surface([gp], utility, priors.cost_penalty if by_cost else None)


def _exploration_margin(gp: GP, data: Data, step: int) -> float:
    """How far above the best to aim, in standard deviations of the warped scores.

    Aiming at the best itself polishes the first good region for ever, so the aim goes round a
    cycle. Noise between folds raises it further: under racing a poor point costs one fold, while a
    near tie with the leader costs every fold and gains nothing.
    """
    fold_noise = (gp.extra_noise * data.noise_scale.mean()) ** 0.5
    without_noise, with_full_noise = _MARGINS[step % len(_MARGINS)]
    return max(without_noise, with_full_noise * min(1, 4 * fold_noise))


def fitted(memory: State, data: Data, step: int) -> GP:
    """Its hyperparameters stay in `memory` until a tenth of the data is new."""
    theta = memory.get("theta")
    if theta is None or step - memory["fitted_at"] >= len(data.y) / 10:
        start = None if theta is None or len(data.y) < 30 else np.array(theta)
        theta = fit_theta(data, start, 15 if start is None else 10).tolist()
        memory.update(theta=theta, fitted_at=step)
    return GP(data, np.array(theta))
