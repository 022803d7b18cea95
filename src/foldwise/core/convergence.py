"""Whether more search is likely to help, judged by what its later half has gained.

`python -m benchmarks default_stop` shows what other values of these constants cost and save.
"""

import numpy as np

from foldwise.core.view import View

#: A search is judged once it has had the fits of this many complete candidates, and of so many more
#: for each dimension of the space.
LEAST_CANDIDATES, CANDIDATES_PER_DIMENSION = 12, 1.5
#: A gain is clear if it is more than this many standard errors of the paired difference.
STANDARD_ERRORS = 2.0
#: One fold has no standard error. Its gain is clear above this share of the lead over the median.
_SHARE_OF_LEAD = 0.01


def is_long_enough(n_fits: int, n_folds: int, n_dimensions: int) -> bool:
    return n_fits >= n_folds * (LEAST_CANDIDATES + CANDIDATES_PER_DIMENSION * n_dimensions)


def is_clear(gains: np.ndarray) -> bool:
    """Return whether the gains on two or more folds are beyond their noise."""
    return bool(gains.mean() > STANDARD_ERRORS * gains.std(ddof=1) / len(gains) ** 0.5)


def is_still_gaining(view: View) -> bool | None:
    """Return whether the winner clearly beats that of halfway. None if it is too soon to tell."""
    n_fits = len(view.spent) - sum(fit.id in view.spent for fit in view.arrived.values())
    n_dimensions = sum(dimension.parameter.size != 1 for dimension in view.space.dimensions)
    if view.winner is None or not is_long_enough(n_fits, view.n_folds, n_dimensions):
        return None
    halfway = len(view.fits) - len(view.awaited) - n_fits / 2
    complete = (c for c in view.candidates if c.status == "complete" and c.levels.can_win)
    if not (earlier := [c.id for c in complete if c.fits[-1].id < halfway]):
        return None
    scores, winners = view.scores[earlier], view.scores[view.winner.id]
    gains = winners - scores[scores.mean(axis=1).argmax()]
    if view.n_folds == 1:
        return bool(gains[0] > _SHARE_OF_LEAD * (winners[0] - np.median(scores)))
    return is_clear(gains)
