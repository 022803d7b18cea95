"""How much a prediction is worth trying, and the ascent to the best. Higher is better."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special
from sklearn.base import BaseEstimator

from foldwise import checks
from foldwise.surrogate.gp import GP, slopes

Schedule = float | Callable[[int], float]
#: A value to maximise, and its derivatives in the mean and in the deviation.
Utility = tuple[np.ndarray, np.ndarray, np.ndarray]

_SOFTNESS = 0.1
_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
#: ParEGO's weight on the sum of the objectives, which keeps it from weakly dominated points.
_AUGMENTATION = 0.05


class ExponentialDecay(BaseEstimator):
    """A schedule for `trade_off` or `kappa` that moves from `start` towards `limit`.

    At iteration i it is `start + (limit - start) * (1 - exp(-slope * (i - 1)))`.
    """

    def __init__(self, start: float, limit: float = 0.0, slope: float = 0.2) -> None:
        self.start, self.limit, self.slope = start, limit, slope

    def __call__(self, iteration: int) -> float:
        slope = checks.number("slope", self.slope, 0)
        return self.start - (self.limit - self.start) * math.expm1(-slope * (iteration - 1))


def _at(name: str, schedule: Schedule, iteration: int) -> float:
    return checks.number(name, schedule(iteration) if callable(schedule) else schedule)


class Acquisition(BaseEstimator, ABC):
    def margin(self, iteration: int) -> float:
        """Return how far above the best score the target lies, in the metric's units."""
        return 0.0

    @abstractmethod
    def utility(self, gain: np.ndarray, deviation: np.ndarray, iteration: int) -> Utility:
        """Return the value to maximise and its derivatives, given the gain over the target."""

    def log_utility(self, gain: np.ndarray, deviation: np.ndarray, iteration: int) -> Utility:
        """Return the utility on a log scale, so that a limit's log probability can be added."""
        return self.utility(gain, deviation, iteration)

    def __call__(
        self, mean: ArrayLike, deviation: ArrayLike, best: float, iteration: int = 1
    ) -> np.ndarray:
        """Return the acquisition as textbooks define it, without the search's logarithm."""
        gain = np.asarray(mean, dtype=float) - best - self.margin(iteration)
        value = self.utility(gain, np.maximum(deviation, 1e-100), iteration)[0]
        return self._textbook(value, best)

    def _textbook(self, utility: np.ndarray, best: float) -> np.ndarray:
        return np.exp(utility)


class _Improvement(Acquisition):
    def __init__(self, trade_off: Schedule = 0.0) -> None:
        self.trade_off = trade_off

    def margin(self, iteration: int) -> float:
        return _at("trade_off", self.trade_off, iteration)


class ExpectedImprovement(_Improvement):
    """The expected gain over the best score plus `trade_off`. Raise that to explore more."""

    def utility(self, gain: np.ndarray, deviation: np.ndarray, iteration: int) -> Utility:
        # Far from the data the improvement underflows to zero and has no slope to follow, so
        # work with log h(z), h = z Phi(z) + phi(z) (Ament et al. 2023).
        z = gain / deviation
        log_pdf = -0.5 * z * z - _LOG_ROOT_2PI
        low, high = np.minimum(z, -1), np.maximum(z, -1)
        mills = math.sqrt(math.pi / 2) * special.erfcx(-low / math.sqrt(2))
        h_over_pdf = np.where(low < -1e4, 1 / low**2, 1 + low * mills)
        h = high * special.ndtr(high) + np.exp(-0.5 * high * high - _LOG_ROOT_2PI)
        tail = z < -1
        log_h = np.where(tail, log_pdf + np.log(h_over_pdf), np.log(h))
        d_gain = np.where(tail, mills / h_over_pdf, special.ndtr(high) / h)
        d_deviation = np.where(tail, 1 / h_over_pdf, np.exp(log_pdf) / h)
        return log_h + np.log(deviation), d_gain / deviation, d_deviation / deviation


class ProbabilityOfImprovement(_Improvement):
    """The probability of beating the best score by `trade_off`."""

    def utility(self, gain: np.ndarray, deviation: np.ndarray, iteration: int) -> Utility:
        z = gain / deviation
        slope = math.sqrt(2 / math.pi) / special.erfcx(-z / math.sqrt(2)) / deviation
        return special.log_ndtr(z), slope, -z * slope


class ConfidenceBound(Acquisition):
    """The predicted mean plus `kappa` standard deviations. A larger `kappa` explores more."""

    def __init__(self, kappa: Schedule = 2.0) -> None:
        self.kappa = kappa

    def utility(self, gain: np.ndarray, deviation: np.ndarray, iteration: int) -> Utility:
        kappa = _at("kappa", self.kappa, iteration)
        return gain + kappa * deviation, np.ones_like(gain), np.full_like(gain, kappa)

    def log_utility(self, gain: np.ndarray, deviation: np.ndarray, iteration: int) -> Utility:
        # The bound may lie below the best. Above it, asinh is a logarithm plus a constant.
        bound, by_gain, by_deviation = self.utility(gain, deviation, iteration)
        slope = 1 / np.hypot(bound, _SOFTNESS)
        return np.arcsinh(bound / _SOFTNESS), slope * by_gain, slope * by_deviation

    def _textbook(self, utility: np.ndarray, best: float) -> np.ndarray:
        return utility + best


def expected_hypervolume_improvement(
    mean: np.ndarray, deviation: np.ndarray, front: np.ndarray, reference: np.ndarray
) -> Utility:
    """Return the exact value for two independent normal objectives (Emmerich et al. 2016).

    `mean`, `deviation` and the two derivatives have shape (2, n_points). `front` has shape
    (n_members, 2), and is sorted by the first objective, best first.
    """
    front = front[(front > reference).all(axis=1)]
    # The undominated region is cut into strips, each with a left edge and a floor.
    edges, floors = np.append(front[:, 0], reference[0]), np.append(reference[1], front[:, 1])
    beyond_edges = _expected_excess(mean[0], deviation[0], edges)
    width, width_by_mean, width_by_deviation = np.diff(beyond_edges, prepend=0)
    height, height_by_mean, height_by_deviation = _expected_excess(mean[1], deviation[1], floors)
    by_mean = np.sum([width_by_mean * height, width * height_by_mean], axis=-1)
    by_deviation = np.sum([width_by_deviation * height, width * height_by_deviation], axis=-1)
    return (width * height).sum(axis=-1), by_mean, by_deviation


def _expected_excess(mean: np.ndarray, deviation: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return E[max(Y - bound, 0)], points by bounds, and its slopes in the mean and deviation."""
    deviation = np.maximum(deviation, 1e-100)[:, None]
    z = (mean[:, None] - bounds) / deviation
    cdf, pdf = special.ndtr(z), np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)
    return np.array([deviation * (z * cdf + pdf), cdf, pdf])


def chebyshev(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return ParEGO's score (Knowles 2006) for rows of objectives whose best values are 0."""
    weighted = scores * weights
    return weighted.min(axis=-1) + _AUGMENTATION * weighted.sum(axis=-1)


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
