"""Racing by wins and losses, with a Bradley-Terry model (Kuhn 2014)."""

import numpy as np
from scipy import special

from foldwise.schedulers.rules.rule import Rule, common_folds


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
    """Bradley-Terry abilities relative to the player with most wins, and their standard errors.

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
        step = covariance @ (wins - games * chance + leverage * (0.5 - chance)).sum(axis=1)
        longest = np.abs(step).max()
        ability += step / max(1.0, longest / 2)
        if longest < 1e-7:
            break
    return ability, np.sqrt(np.diag(covariance))
