"""What a candidate's mean over all folds is likely to be, when it has had only some."""

from typing import Any

import numpy as np


def estimates(scores: np.ndarray, leader: int | None, rows: Any = slice(None)) -> np.ndarray:
    """For some rows of candidates by folds: the leader's mean plus the paired difference from it.

    Folds differ in difficulty, so the raw mean of a few of them would mislead. Without a leader,
    each fold's mean stands in for it. A row with no score gives NaN.
    """
    own = scores[rows]
    reference = _mean(scores, axis=0) if leader is None else scores[leader]
    paired = _mean(reference, axis=0) + _mean(own - reference, axis=-1)
    plain = own.mean(axis=-1)
    return np.where(np.isnan(plain), paired, plain)


def _mean(values: np.ndarray, axis: int) -> np.ndarray:
    """The mean of what is there, and NaN, without a warning, where nothing is."""
    known = ~np.isnan(values)
    count = known.sum(axis=axis)
    return np.where(known, values, 0).sum(axis=axis) / np.where(count, count, np.nan)


def estimate_of_pruned(value: float, leaders_value: float, leaders_mean: float) -> float:
    """The leader's mean plus the difference between the two at the step where the run ended.

    Its last value alone would rank it by how early it was pruned. It stays below the leader.
    """
    difference = value - leaders_value if np.isfinite(leaders_value) else value - leaders_mean
    return min(leaders_mean + difference, float(np.nextafter(leaders_mean, -np.inf)))
