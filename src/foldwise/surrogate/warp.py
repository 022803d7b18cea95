"""Stretch scores so that the surrogate spends its accuracy near the best ones."""

import numpy as np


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
