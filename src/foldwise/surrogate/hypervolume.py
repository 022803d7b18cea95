"""Acquisition for several objectives. Higher is better in each."""

import math

import numpy as np
from scipy import special

from foldwise.surrogate.acquisition import Utility

#: ParEGO's weight on the sum of the objectives, which keeps it from weakly dominated points.
_AUGMENTATION = 0.05


def expected_hypervolume_improvement(
    mean: np.ndarray, deviation: np.ndarray, front: np.ndarray, reference: np.ndarray
) -> Utility:
    """Exact for two independent normal objectives (Emmerich et al. 2016).

    `mean` and `deviation` are objectives by points, and so are the two derivatives. `front` is
    points by objectives, the best in the first objective first.
    """
    front = front[(front > reference).all(axis=1)]
    # What is not yet dominated is cut into strips: each has a left edge, and a floor.
    edges, floors = np.append(front[:, 0], reference[0]), np.append(reference[1], front[:, 1])
    beyond_edges = _expected_excess(mean[0], deviation[0], edges)
    width, width_by_mean, width_by_deviation = np.diff(beyond_edges, prepend=0)
    height, height_by_mean, height_by_deviation = _expected_excess(mean[1], deviation[1], floors)
    by_mean = np.sum([width_by_mean * height, width * height_by_mean], axis=-1)
    by_deviation = np.sum([width_by_deviation * height, width * height_by_deviation], axis=-1)
    return (width * height).sum(axis=-1), by_mean, by_deviation


def _expected_excess(mean: np.ndarray, deviation: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """E[max(Y - bound, 0)] for points by bounds, and its derivatives in the mean and deviation."""
    deviation = np.maximum(deviation, 1e-100)[:, None]
    z = (mean[:, None] - bounds) / deviation
    cdf, pdf = special.ndtr(z), np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)
    return np.array([deviation * (z * cdf + pdf), cdf, pdf])


def chebyshev(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """ParEGO's score for each row of objectives, scaled to a best of 0 (Knowles 2006)."""
    weighted = scores * weights
    return weighted.min(axis=-1) + _AUGMENTATION * weighted.sum(axis=-1)
