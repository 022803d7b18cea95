"""Test whether the winner differs from other rows by more than chance."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from foldwise.analysis.snapshot import Snapshot

#: A dropped candidate is ruled out only when it is at least this many standard errors short.
_LEAST_ERRORS = 4


@dataclass
class _Differences:
    """Each candidate's differences from one complete candidate, over the folds that it has."""

    n_folds: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    #: The pooled variance, or infinity if there is no data for it, and its degrees of freedom.
    pooled: float
    freedom: float


def _differences(scores: np.ndarray, reference: int) -> _Differences:
    difference = scores - scores[reference]
    k = (~np.isnan(difference)).sum(axis=1)
    mean = np.nansum(difference, axis=1) / np.maximum(k, 1)
    squares = np.nansum((difference - mean[:, None]) ** 2, axis=1)
    freedom = int((k - 1)[(k > 1) & (np.nan_to_num(difference) != 0).any(axis=1)].sum())
    pooled = squares.sum() / freedom if freedom else np.inf
    # All the differences share the reference's noise, so they count for fewer (Satterthwaite).
    effective = min(freedom, 4 * freedom / (3 + freedom / max(scores.shape[1] - 1, 1)))
    return _Differences(k, mean, squares / np.maximum(k - 1, 1), pooled, max(effective, 1))


def tied(snapshot: Snapshot, winner: int) -> np.ndarray:
    """Return a mask of the rows that tie with the winner in a paired t-test, two-sided at 5%.

    A row that lacks folds uses the pooled variance, which may have very few degrees of freedom if
    racing dropped most candidates early.
    """
    d = _differences(snapshot.scores, winner)
    complete = d.n_folds == snapshot.n_folds
    error = np.sqrt(np.where(complete, d.variance, d.pooled) / np.maximum(d.n_folds, 1))
    freedom = np.where(complete, snapshot.n_folds - 1, d.freedom)
    close = np.abs(d.mean) <= special.stdtrit(freedom, 0.975) * error
    close &= (snapshot.status != "failed") & (d.n_folds > 0) & ~snapshot.misses_limits
    close[winner] = False
    return close


def optimism(snapshot: Snapshot, winner: int) -> float:
    """Return how much of the winner's mean may be luck: the expected top error among its ties."""
    d = _differences(snapshot.scores, winner)
    rivals = snapshot.candidates_of(np.flatnonzero(tied(snapshot, winner)).tolist())
    if not rivals or not np.isfinite(d.pooled):
        return 0.0
    # A difference has two candidates' errors. Blom's formula gives the expected largest of n.
    error, n = np.sqrt(d.pooled / 2 / snapshot.n_folds), len(rivals) + 1
    return float(error * special.ndtri((n - 0.375) / (n + 0.25)))


def within_reach(snapshot: Snapshot, margin: float) -> np.ndarray:
    """Return a mask of the rows that lack folds, and could end within `margin` of the best.

    Racing drops candidates on weak evidence, so this test is far stricter. It uses the larger of
    two variances, and doubles the allowed error for a row that has only one fold.
    """
    assert snapshot.best is not None
    d = _differences(snapshot.scores, snapshot.best)
    may_win = (snapshot.status != "failed") & ~snapshot.is_preview
    lacking = np.flatnonzero(may_win & (d.n_folds < snapshot.n_folds))
    k, mean = d.n_folds[lacking], d.mean[lacking]
    variance = np.maximum(d.variance[lacking], d.pooled)
    error = np.sqrt(variance * (1 / np.maximum(k, 0.5) - 1 / snapshot.n_folds))
    n_errors = max(_LEAST_ERRORS, special.stdtrit(d.freedom, 0.995)) * np.where(k < 2, 2, 1)
    reach = np.zeros(len(snapshot.rows), dtype=bool)
    reach[lacking] = mean + margin + n_errors * error >= 0
    return reach
