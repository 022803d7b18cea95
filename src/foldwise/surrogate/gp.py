"""A Gaussian process, and the warps that prepare scores for it.

Inputs lie in the unit cube. Two values of a nominal dimension are at distance 0 or 1.
"""

import functools
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize
from scipy.linalg import lapack
from threadpoolctl import ThreadpoolController

_ROOT5 = math.sqrt(5)
#: The deviation of the normal prior on the quadratic term's coefficient.
_QUADRATIC_DEVIATION = 0.5
_thread_pools = functools.cache(ThreadpoolController)


def single_threaded() -> AbstractContextManager[object]:
    """Limit BLAS to one thread: more are slower on small matrices, and change the rounding."""
    return _thread_pools().limit(limits=1, user_api="blas")


@dataclass(frozen=True)
class PriorMean:
    """Functions that are added to a GP's trend, each with a normal prior on its weight."""

    #: Maps (n, d) inputs to a column for each function.
    terms: Callable[[np.ndarray], np.ndarray]
    means: np.ndarray
    deviations: np.ndarray
    #: A mask of the dimensions that the functions depend on.
    covered: np.ndarray


@dataclass(frozen=True)
class Data:
    """Observations: `x` is (n, d), `y` is (n,) and standardised, `nominal` is (d,)."""

    x: np.ndarray
    y: np.ndarray
    nominal: np.ndarray
    #: An observation's noise is `noise + noise_scale * extra_noise`.
    noise_scale: np.ndarray
    #: How much to expect, until the data say otherwise, that scores fall towards the bounds. At 0,
    #: there is no such term.
    quadratic_mean: float = 0.0
    prior_mean: PriorMean | None = None

    @functools.cached_property
    def terms(self) -> np.ndarray:
        return self.prior_mean.terms(self.x) if self.prior_mean else np.empty((len(self.x), 0))


def prior(d: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and deviations of the normal prior on theta.

    Theta holds the logs of d lengthscales, the signal variance, the noise and the extra noise.
    Lengthscales grow with the root of d, as distances in the cube do (Hvarfner et al. 2024).
    """
    centre = np.log([*[0.35 * math.sqrt(d)] * d, 1.0, 1e-3, 0.2])
    return centre, np.array([*[1.0] * d, 1.0, 3.0, 1.0])


def _bounds(d: int) -> np.ndarray:
    return np.log([*[(0.01, 100.0)] * d, (0.05, 100.0), (1e-7, 2.0), (1e-3, 10.0)])


def _distance(a: np.ndarray, b: np.ndarray, nominal: np.ndarray, scale: np.ndarray) -> np.ndarray:
    numeric = ~nominal
    u, v = (a[:, numeric] - 0.5) / scale[numeric], (b[:, numeric] - 0.5) / scale[numeric]
    squared = (u * u).sum(axis=1)[:, None] + (v * v).sum(axis=1) - 2 * u @ v.T
    for i in np.flatnonzero(nominal):
        squared += (a[:, [i]] != b[:, i]) / scale[i] ** 2
    return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)


def _matern(r: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the correlation at distance r, and minus twice its derivative in r squared."""
    s = _ROOT5 * r
    decay = np.exp(-s)
    linear = (1 + s) * decay
    return linear + s * s * decay / 3, linear * (5 / 3)


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    """Factor a matrix, adding jitter if nearly equal points make it numerically singular."""
    for jitter in (0.0, 1e-8, 1e-6, 1e-4, 1e-2):
        jittered = matrix + jitter * np.eye(len(matrix)) if jitter else matrix
        factor, status = lapack.dpotrf(jittered, lower=True)
        if status == 0:
            return factor
    raise np.linalg.LinAlgError("the covariance matrix is not positive definite")


def slopes(
    function: Callable[[np.ndarray], np.ndarray], x: np.ndarray, varied: np.ndarray
) -> np.ndarray:
    """Return a function's gradient at each row, by central differences where `varied`."""
    steps = 1e-3 * np.eye(x.shape[1])[varied]
    shifted = x + np.stack([steps, -steps])[:, :, None, :]
    above, below = function(shifted.reshape(-1, x.shape[1])).reshape(2, len(steps), len(x))
    gradient = np.zeros(x.shape)
    gradient[:, varied] = (above - below).T / 2e-3
    return gradient


class GP:
    """The posterior at fixed hyperparameters. Unless given, its trend is estimated.

    The trend is a constant, plus a quadratic that peaks in the middle. People centre a range on
    the values that they think good, and a flat mean would send the search to corner after corner.
    The terms of a prior mean are added to these.
    """

    def __init__(self, data: Data, theta: np.ndarray, trend: np.ndarray | None = None) -> None:
        self.data, self.theta = data, theta
        self.scale = np.exp(theta[:-3])
        self.signal, self.noise, self.extra_noise = np.exp(theta[-3:])
        distance = _distance(data.x, data.x, data.nominal, self.scale)
        self._correlation, self._slope = _matern(distance)
        noise = self.noise + self.extra_noise * data.noise_scale
        self._factor = _cholesky(self.signal * self._correlation + np.diag(noise))
        self._inverse_factor = lapack.dtrtri(self._factor, lower=True)[0]
        numeric, learnt = ~data.nominal, data.prior_mean
        self._curvature = (
            -4 * bool(data.quadratic_mean) * numeric / math.sqrt(max(numeric.sum(), 1))
        )
        self._means, self._precisions = np.array(
            [[0, data.quadratic_mean], [0, _QUADRATIC_DEVIATION**-2]]
        )
        if learnt:
            self._means = np.append(self._means, learnt.means)
            self._precisions = np.append(self._precisions, learnt.deviations**-2)
        if trend is None:
            # Generalised least squares counts a cluster of good points once. Their plain average
            # would make unexplored corners look better than they are.
            columns = [np.ones(len(noise)), self._quadratic(data.x), data.terms]
            basis = self._inverse_factor @ np.column_stack(columns)
            pull = basis.T @ (self._inverse_factor @ data.y) + self._precisions * self._means
            trend = np.linalg.solve(basis.T @ basis + np.diag(self._precisions), pull)
        self.trend, (self.mean, self.coefficient), self.weights = trend, trend[:2], trend[2:]
        plain_trend = self.mean + self.coefficient * self._quadratic(data.x)
        self._residual = data.y - plain_trend - data.terms @ self.weights
        self._alpha = lapack.dpotrs(self._factor, self._residual, lower=True)[0]

    def _quadratic(self, x: np.ndarray) -> np.ndarray:
        return (x - 0.5) ** 2 @ self._curvature

    def _trend(self, x: np.ndarray) -> np.ndarray:
        return self.mean + self.coefficient * self._quadratic(x) + self._learnt_trend(x)

    def _learnt_trend(self, x: np.ndarray) -> np.ndarray:
        learnt = self.data.prior_mean
        return learnt.terms(x) @ self.weights if learnt else np.zeros(len(x))

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and standard deviation of the noiseless function at each row."""
        k = self.signal * _matern(_distance(x, self.data.x, self.data.nominal, self.scale))[0]
        return self._trend(x) + k @ self._alpha, self._deviation(k @ self._inverse_factor.T)

    def _deviation(self, whitened: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(self.signal - (whitened * whitened).sum(axis=1), 1e-12))

    def predict_with_gradients(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the mean, the deviation, and their gradients in x (0 for nominal dimensions)."""
        correlation, slope = _matern(_distance(x, self.data.x, self.data.nominal, self.scale))
        k = self.signal * correlation
        whitened = k @ self._inverse_factor.T
        deviation = self._deviation(whitened)
        per_dimension = self.signal * ~self.data.nominal / self.scale**2

        def gradient(weights: np.ndarray) -> np.ndarray:
            pull = slope * weights
            return (pull @ self.data.x - pull.sum(axis=1)[:, None] * x) * per_dimension

        d_deviation = -gradient(whitened @ self._inverse_factor) / deviation[:, None]
        d_mean = gradient(self._alpha) + 2 * self.coefficient * self._curvature * (x - 0.5)
        if learnt := self.data.prior_mean:
            d_mean += slopes(self._learnt_trend, x, learnt.covered & ~self.data.nominal)
        return self._trend(x) + k @ self._alpha, deviation, d_mean, d_deviation

    def fantasize(self, x: np.ndarray) -> "GP":
        """Return the GP as if the rows of x had scored as predicted: same mean, less variance."""
        y = np.concatenate([self.data.y, self.predict(x)[0]])
        noise_scale = np.concatenate([self.data.noise_scale, np.zeros(len(x))])
        more = replace(self.data, x=np.vstack([self.data.x, x]), y=y, noise_scale=noise_scale)
        return GP(more, self.theta, self.trend)

    def log_likelihood(self) -> tuple[float, np.ndarray]:
        """Return the log marginal likelihood and its gradient (Rasmussen and Williams, 5.9)."""
        x, y, nominal = self.data.x, self.data.y, self.data.nominal
        value = -0.5 * self._residual @ self._alpha - np.log(np.diag(self._factor)).sum()
        value -= 0.5 * self._precisions @ (self.trend - self._means) ** 2
        w = np.outer(self._alpha, self._alpha) - self._inverse_factor.T @ self._inverse_factor
        m = w * self._slope
        # This is the sum of m * (x_i - x_j)^2 over all pairs, without an (n, n, d) array.
        spread = 2 * (m.sum(axis=1) @ (x * x) - (x * (m @ x)).sum(axis=0))
        for i in np.flatnonzero(nominal):
            spread[i] = (m * (x[:, [i]] != x[:, i])).sum()
        by_scale = self.signal * spread / self.scale**2
        by_signal = self.signal * (w * self._correlation).sum()
        by_extra_noise = self.extra_noise * (np.diag(w) @ self.data.noise_scale)
        gradient = np.array([*by_scale, by_signal, self.noise * np.trace(w), by_extra_noise])
        return float(value) - 0.5 * len(y) * math.log(2 * math.pi), 0.5 * gradient


def fit_theta(
    data: Data,
    start: np.ndarray | None = None,
    steps: int = 30,
    prior_widening: float = 1,
    restarts: int = 0,
) -> np.ndarray:
    """Return the most probable hyperparameters, searching from `start` or the prior's centre.

    Each restart searches again from a point near that centre.
    """
    d = data.x.shape[1]
    centre, width = prior(d)
    width[:d] *= prior_widening

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = GP(data, theta).log_likelihood()
        z = (theta - centre) / width
        return 0.5 * z @ z - value, z / width - gradient

    others = centre + np.random.default_rng(0).normal(size=(restarts, len(centre)))
    options = {"maxfun": steps, "ftol": 1e-4}
    searches = (
        optimize.minimize(loss, x, jac=True, method="L-BFGS-B", bounds=_bounds(d), options=options)
        for x in (centre if start is None else start, *others)
    )
    return min(searches, key=lambda search: search.fun).x


class Warp:
    """Standardised -log(gap to the best + s), where s is a quantile of the gaps.

    A few terrible candidates would otherwise flatten the differences among the good ones.
    """

    def __init__(self, scores: np.ndarray, quantile: float = 0.25) -> None:
        self._best = scores.max()
        gaps = self._best - scores
        self._shift = float(np.quantile(gaps[gaps > 0], quantile)) if gaps.any() else 1.0
        # A loss that diverged to 1e200 is an outlier even as a logarithm, so there is a floor.
        depths = np.log1p(gaps[gaps > 0] / self._shift) if gaps.any() else np.zeros(1)
        median, upper = np.quantile(depths, [0.5, 0.75])
        self._floor = -3 * max(min(upper, 2 * median), np.log(2))
        raw = self._raw(scores)
        self._centre, self._width = raw.mean(), raw.std() or 1.0

    def _raw(self, scores: np.ndarray) -> np.ndarray:
        gap = (self._best - scores) / self._shift
        # Above the best score the warp continues as its tangent, so any target can be warped.
        return np.maximum(-np.log1p(np.maximum(gap, 0)) - np.minimum(gap, 0), self._floor)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return (self._raw(scores) - self._centre) / self._width

    def inverse(self, warped: np.ndarray) -> np.ndarray:
        raw = warped * self._width + self._centre
        return self._best - self._shift * (np.expm1(-np.minimum(raw, 0)) - np.maximum(raw, 0))


class WarpAround:
    """A standardised asinh: linear within `width` of a centre, and logarithmic on either side.

    Near a limit or a front, scores that are too good matter as little as those that are too bad.
    """

    def __init__(self, scores: np.ndarray, centre: float, width: float) -> None:
        self._centre, self._width = centre, width or float(np.ptp(scores)) or 1.0
        raw = np.arcsinh((scores - centre) / self._width)
        # A loss that diverged to 1e200 is an outlier even as a logarithm, so values are clipped.
        self._clip_at = 3 * max(float(np.quantile(np.abs(raw), 0.75)), 1.0)
        raw = raw.clip(-self._clip_at, self._clip_at)
        self._mean, self._deviation = raw.mean(), raw.std() or 1.0

    def __call__(self, scores: np.ndarray | float) -> np.ndarray:
        raw = np.arcsinh((scores - self._centre) / self._width).clip(-self._clip_at, self._clip_at)
        return (raw - self._mean) / self._deviation
