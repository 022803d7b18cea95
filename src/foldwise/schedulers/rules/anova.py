"""Racing by analysis of variance (Kuhn 2014)."""

import numpy as np
from scipy import special

from foldwise.schedulers.rules.rule import Rule, common_folds


class Anova(Rule):
    """Fit score = candidate + fold, and drop those whose interval lies wholly below the best.

    Parameters
    ----------
    burn_in
        The folds that every candidate gets, at least 2. None means 3, or 2 of 3 folds.
    alpha
        The level of the two-sided interval.
    num_ties
        After this many rounds with exactly two survivors, keep the better; None never.
    """

    @property
    def quantile(self) -> float:
        """How many standard errors behind a candidate must be."""
        return float(special.ndtri(1 - self.alpha / 2))

    def losers(self, scores: np.ndarray, leader: np.ndarray | None, past: np.ndarray) -> np.ndarray:
        table = common_folds(scores, leader)
        n, k = table.shape
        if n < 2 or k < 2:
            return np.zeros(len(scores), dtype=bool)
        means = table.mean(axis=1)
        residuals = table - means[:, None] - table.mean(axis=0) + table.mean()
        error = np.sqrt(2 * (residuals**2).sum() / ((n - 1) * (k - 1)) / k)
        rounding = 1e-12 * np.abs(table).max()
        return (means.max() - means > self.quantile * error + rounding)[: len(scores)]
