"""The statistical tests by which racing drops candidates."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator

from foldwise import checks


class Rule(BaseEstimator, ABC):
    """Decides which candidates get no further fold. Higher scores are better."""

    #: True if a batch advances one fold at a time together; False if its best goes first.
    lock_step: bool = True
    #: The most candidates that race together, for a strategy that ignores scores.
    batch_size: int = 500

    def __init__(
        self, burn_in: int | None = None, alpha: float = 0.05, num_ties: int | None = 10
    ) -> None:
        self.burn_in, self.alpha, self.num_ties = burn_in, alpha, num_ties

    def first_folds(self, n_folds: int) -> int:
        """Check the options, and return how many folds a candidate gets before it is judged."""
        checks.number("alpha", self.alpha, 0, 0.5, "(]")
        if self.num_ties is not None:
            checks.whole("num_ties", self.num_ties)
        least = 2 if self.lock_step else 1
        if self.burn_in is None:
            return min(max(min(3, n_folds - 1), least), n_folds)
        burn_in = checks.whole("burn_in", self.burn_in, least)
        if burn_in >= n_folds > least:
            raise ValueError(
                f"burn_in={burn_in} leaves none of the {n_folds} folds to save; lower it."
            )
        return min(burn_in, n_folds)

    @abstractmethod
    def losers(self, scores: np.ndarray, leader: np.ndarray | None, past: np.ndarray) -> np.ndarray:
        """Return a mask of the rows to drop. `scores` is candidates by folds, NaN if unscored.

        `leader` is the row of the best complete candidate, and `past` holds recent rows.
        """

    def margin_on_one_fold(self, leader: np.ndarray, past: np.ndarray) -> float | None:
        """Return how far a candidate may trail the leader after one fold, or None for no bound."""
        return None


def common_folds(scores: np.ndarray, leader: np.ndarray | None) -> np.ndarray:
    """Return the rows and then the leader's row, on the folds that all of them have."""
    rows = scores if leader is None else np.vstack([scores, leader])
    return rows[:, ~np.isnan(rows).any(axis=0)]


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
        # The target is the mean of these K folds, so the standard error is 0 once k reaches K.
        return -special.ndtri(self.alpha) * np.sqrt(variance * (1 / k - 1 / n_folds))


def _pooled_variance(differences: np.ndarray) -> float | None:
    """Return the variance of paired differences between folds, or None if no row shows it."""
    k = (~np.isnan(differences)).sum(axis=1)
    informative = (k >= 2) & (np.nan_to_num(differences) != 0).any(axis=1)
    rows, k = differences[informative], k[informative]
    if not len(rows):
        return None
    deviations = rows - (np.nansum(rows, axis=1) / k)[:, None]
    return float(np.nansum(deviations**2) / (k - 1).sum())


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


class WinLoss(Rule):
    """Count who beats whom on each fold, and drop those whose ability is clearly below the best.

    Only the order of scores matters, so an outlying fold cannot decide the race.

    Parameters
    ----------
    burn_in, num_ties
        As for `Anova`.
    alpha
        The level of the one-sided interval, from Student's t with one degree of freedom.
    """

    batch_size = 200

    @property
    def quantile(self) -> float:
        """How many standard errors behind a candidate must be."""
        return float(special.stdtrit(1, 1 - self.alpha))

    def losers(self, scores: np.ndarray, leader: np.ndarray | None, past: np.ndarray) -> np.ndarray:
        table = common_folds(scores, leader)
        n, k = table.shape
        if n < 2 or k < 2:
            return np.zeros(len(scores), dtype=bool)
        wins = np.zeros((n, n))
        for fold in table.T:
            wins += (fold[:, None] > fold) + 0.5 * (fold[:, None] == fold)
        np.fill_diagonal(wins, 0)
        lost = wins.sum(axis=1) == 0
        playing = np.flatnonzero(~lost)
        if len(playing) > 1:
            ability, error = abilities(wins[np.ix_(playing, playing)])
            lost[playing] = ability + self.quantile * error < 0
        return lost[: len(scores)]


def abilities(wins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Bradley-Terry abilities relative to whoever won most, and their standard errors.

    Firth's (1993) bias reduction keeps them finite when a player wins every game.
    """
    games = wins + wins.T
    others = np.arange(len(wins)) != wins.sum(axis=1).argmax()
    block = np.ix_(others, others)
    ability, covariance = np.zeros(len(wins)), np.zeros(wins.shape)
    for _ in range(100):
        chance = special.expit(ability[:, None] - ability)
        weight = games * chance * (1 - chance)
        covariance[block] = np.linalg.inv((np.diag(weight.sum(axis=1)) - weight)[block])
        variance = np.diag(covariance)
        leverage = weight * (variance[:, None] + variance - 2 * covariance)
        update = covariance @ (wins - games * chance + leverage * (0.5 - chance)).sum(axis=1)
        longest = np.abs(update).max()
        ability += update / max(1.0, longest / 2)
        if longest < 1e-7:
            break
    return ability, np.sqrt(np.diag(covariance))


RULES: dict[str, type[Rule]] = {"paired": Paired, "anova": Anova, "win_loss": WinLoss}


def as_rule(given: Any, default: str | None) -> Rule | None:
    """Check the `racing` argument, and return its rule, or None to score every fold."""
    if given is None or isinstance(given, Rule):
        return given
    if isinstance(given, bool):
        raise ValueError('racing must be "auto", a rule such as "paired", or None for every fold.')
    name = checks.one_of("racing", given, ["auto", *RULES])
    chosen = default if name == "auto" else name
    return None if chosen is None else RULES[chosen]()
