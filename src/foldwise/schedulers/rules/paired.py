"""Race each candidate against the leader, on the same folds."""

import numpy as np
from scipy import special

from foldwise.schedulers.rules.rule import Rule


class Paired(Rule):
    """Drop a candidate once its mean difference from the leader is clearly negative.

    The spread of differences is pooled over recent candidates, so one fold can be enough.

    Parameters
    ----------
    burn_in
        The folds that a candidate gets before it can be dropped.
    alpha
        Drop a candidate when its chance of overtaking the leader falls below this. The default is
        about half a standard error; lower is more careful and slower.
    num_ties
        Drop a candidate that is still behind after this many further folds; None never.
    """

    lock_step = False
    batch_size = 16

    def __init__(self, burn_in: int = 1, alpha: float = 0.3, num_ties: int | None = None) -> None:
        super().__init__(burn_in, alpha, num_ties)

    def losers(self, scores: np.ndarray, leader: np.ndarray | None, past: np.ndarray) -> np.ndarray:
        variance = None if leader is None else _pooled_variance(past - leader)
        if leader is None or variance is None:
            return np.zeros(len(scores), dtype=bool)
        difference = scores - leader
        k = (~np.isnan(difference)).sum(axis=1)
        behind = -np.nansum(difference, axis=1) / k
        rounding = 1e-12 * np.abs(leader).max()
        lost = behind > self._margin(variance, k, len(leader)) + rounding
        if self.num_ties is not None:
            lost |= (behind > rounding) & (k >= (self.burn_in or 1) + self.num_ties)
        return lost

    def margin_on_one_fold(self, leader: np.ndarray, past: np.ndarray) -> float | None:
        variance = _pooled_variance(past - leader)
        return None if variance is None else float(self._margin(variance, 1, len(leader)))

    def _margin(self, variance: float, k: np.ndarray | int, n_folds: int) -> np.ndarray:
        # The goal is the mean of these K folds, so doubt shrinks to nothing as k reaches K.
        return -special.ndtri(self.alpha) * np.sqrt(variance * (1 / k - 1 / n_folds))


def _pooled_variance(differences: np.ndarray) -> float | None:
    """The variance of a difference from fold to fold; None until something shows it."""
    k = (~np.isnan(differences)).sum(axis=1)
    informative = (k >= 2) & (np.nan_to_num(differences) != 0).any(axis=1)
    rows, k = differences[informative], k[informative]
    if not len(rows):
        return None
    deviations = rows - (np.nansum(rows, axis=1) / k)[:, None]
    return float(np.nansum(deviations**2) / (k - 1).sum())
